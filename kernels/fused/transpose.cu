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
  Walk<2> matrices;
};

// Where in shared memory a row's first element lies. The start of its vector fits before it.
DMA_INLINE u32 shared_row(const Plan& plan, const u8* src, u32 row) {
  return 16 + u32(u64(src) % BANK_BYTES) + row * u32(plan.shared_pitch);
}

DMA_INLINE void load_rows(const Memory& memory, const Plan& plan, const u8* src, u32 rows,
                          u32 columns) {
  const u32 teams = u32(plan.rows_at_once), team = u32(plan.row_vectors.quotient(threadIdx.x));
  const int lane = int(threadIdx.x - team * u32(plan.row_vectors.value));
  Vector vectors[IN_FLIGHT];
  int starts[IN_FLIGHT];  // from the row's first element
  bool wanted[IN_FLIGHT];
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    const u32 row = team + k * teams;
    const u8* first = src + Offset(row * plan.src_row_stride);
    starts[k] = lane * 16 - int(u64(first) % 16);
    wanted[k] = team < teams && row < rows && starts[k] < int(columns * ELEMENT);
    vectors[k] = memory.load_if<16>(wanted[k], first + starts[k]);
  }
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    if (!wanted[k]) continue;
    const u32 place = shared_row(plan, src, team + k * teams) + starts[k];
#pragma unroll
    for (int at = 0; at < 16; at += BANK_BYTES) {
      memory.store_shared(place + at, part_of<BANK_BYTES>(vectors[k], at));
    }
  }
}

DMA_INLINE void store_columns(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                              u32 rows, u32 columns) {
  const u32 teams = u32(plan.columns_at_once), team = u32(plan.tile_rows.quotient(threadIdx.x));
  const u32 row = threadIdx.x - team * u32(plan.tile_rows.value);
  if (team >= teams || row >= rows) return;
  const u32 start = shared_row(plan, src, row), end = start + columns * ELEMENT;
  dst += Offset(row * ELEMENT + team * plan.dst_column_stride);
#pragma unroll 1
  for (u32 place = start + team * ELEMENT; place < end; place += teams * ELEMENT) {
    memory.store(dst, memory.load_shared<ELEMENT>(place));
    dst += Offset(teams * plan.dst_column_stride);
  }
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  const Index band = plan.tiles_down.quotient(block);  // of columns, counted over all matrices
  const Index first_row = plan.tiles_down.remainder(block) * plan.tile_rows.value;
  const Index first_column = plan.tiles_across.remainder(band) * plan.tile_columns;
  const u32 rows = u32(smaller(plan.tile_rows.value, plan.height - first_row));
  const u32 columns = u32(smaller(plan.tile_columns, plan.width - first_column));

  Index origin[2];
  origin[DST] = first_row * ELEMENT + first_column * plan.dst_column_stride;
  origin[SRC] = first_column * ELEMENT + first_row * plan.src_row_stride;
  plan.matrices.locate(plan.tiles_across.quotient(band), origin);
  src += Offset(origin[SRC]);
  load_rows(memory, plan, src, rows, columns);
  __syncthreads();
  store_columns(memory, plan, dst + Offset(origin[DST]), src, rows, columns);
}

constexpr bool USES_SHARED = true;
#include "entry.cuh"
