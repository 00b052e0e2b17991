// The kernel for small transposes. It has far less set-up than tiles.cu, which matters while a
// transfer takes only microseconds.
//
// The transfer is a set of matrices, whose rows are contiguous in the source and whose columns are
// contiguous in the destination. A block loads a piece of some rows into shared memory, in aligned
// vectors. It then stores their columns, one ELEMENT a thread.
#include "memory.cuh"
#include "walk.cuh"

constexpr int BANK_BYTES = ELEMENT < 4 ? 4 : ELEMENT;

struct Plan {
  Index height, width;  // of a matrix
  Modulus tile_rows;    // the last tile along each axis may be shorter
  Index tile_columns;
  Modulus tiles_down, tiles_across;
  Index src_row_stride, dst_column_stride;
  Index shared_pitch;                   // equals src_row_stride modulo BANK_BYTES
  Modulus row_vectors;                  // the threads that load one row
  Index rows_at_once, columns_at_once;  // that a block has whole teams of threads for
  Walk<2> matrices;                     // has at most one axis, unless MANY_AXES
};

// The part of a matrix that one block moves.
struct Tile {
  Index origin[2];  // its first element's offsets
  u32 rows, row_bytes;
  u32 shared_origin;  // with room before it for the start of the first vector
};

DMA_INLINE Tile tile_of(const Plan& plan, const u8* src, Index block) {
  const Index band = plan.tiles_down.quotient(block);  // of columns, counted over all matrices
  const Index first_row = plan.tiles_down.remainder(block) * plan.tile_rows.value;
  const Index first_column = plan.tiles_across.remainder(band) * plan.tile_columns;
  Tile tile;
  tile.rows = u32(smaller(plan.tile_rows.value, plan.height - first_row));
  tile.row_bytes = u32(smaller(plan.tile_columns, plan.width - first_column)) * ELEMENT;
  tile.origin[DST] = first_row * ELEMENT + first_column * plan.dst_column_stride;
  tile.origin[SRC] = first_column * ELEMENT + first_row * plan.src_row_stride;
  Index matrix = plan.tiles_across.quotient(band);
  if (MANY_AXES) {
    plan.matrices.locate(matrix, tile.origin);
  } else {
    plan.matrices.add_axis(0, matrix, tile.origin);
  }
  tile.shared_origin = 16 + (ELEMENT < 4 ? (u32(u64(src)) + u32(tile.origin[SRC])) % 4 : 0);
  return tile;
}

DMA_INLINE void load_rows(const Memory& memory, const Plan& plan, const Tile& tile, const u8* src) {
  const u32 teams = u32(plan.rows_at_once), team = u32(plan.row_vectors.quotient(threadIdx.x));
  const int lane = int(threadIdx.x - team * u32(plan.row_vectors.value));
  const u32 rows = team < teams ? tile.rows : 0;
  Vector vectors[IN_FLIGHT];
  int starts[IN_FLIGHT];  // from the row's first element
  bool wanted[IN_FLIGHT];
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const u32 row = team + k * teams;
    const Index first = tile.origin[SRC] + row * plan.src_row_stride;
    starts[k] = lane * 16 - int((u32(u64(src)) + u32(first)) % 16);
    wanted[k] = row < rows && starts[k] < int(tile.row_bytes);
    vectors[k] = memory.load_if<16>(wanted[k], src + Offset(first + starts[k]));
  }
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const int place = tile.shared_origin + (team + k * teams) * u32(plan.shared_pitch) + starts[k];
#pragma unroll
    for (int at = 0; at < 16; at += BANK_BYTES) {
      if (wanted[k]) memory.store_shared(place + at, part_of<BANK_BYTES>(vectors[k], at));
    }
  }
}

DMA_INLINE void store_columns(const Memory& memory, const Plan& plan, const Tile& tile, u8* dst) {
  const u32 teams = u32(plan.columns_at_once), team = u32(plan.tile_rows.quotient(threadIdx.x));
  const u32 row = threadIdx.x - team * u32(plan.tile_rows.value);
  if (team >= teams || row >= tile.rows) return;
  const u32 start = tile.shared_origin + row * u32(plan.shared_pitch);
  dst += Offset(tile.origin[DST] + row * ELEMENT + team * plan.dst_column_stride);
#pragma unroll 1
  for (u32 at = start + team * ELEMENT; at < start + tile.row_bytes; at += teams * ELEMENT) {
    memory.store(dst, memory.load_shared<ELEMENT>(at));
    dst += Offset(teams * plan.dst_column_stride);
  }
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Tile tile = tile_of(plan, src, block);
  load_rows(memory, plan, tile, src);
  __syncthreads();
  store_columns(memory, plan, tile, dst);
}

constexpr bool USES_SHARED = true;
#include "entry.cuh"
