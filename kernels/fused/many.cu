// The kernel for several unrelated copies in one launch. Each TEAM of threads works on one of them,
// as a block of elements.cu would. With TABLE, the copies are listed in device memory.
#include "memory.cuh"
#include "walk.cuh"

// Together these fill the 4 KiB that every driver allows for arguments.
constexpr int MAX_COPIES = 32;
constexpr int POOLED_AXES = 126;

struct Copy {
  i64 dst, src;  // from the launch's own pointers
  u32 first_team, units;
  u32 first_axis;
  u16 rank, width;
};

struct PooledAxis {
  u64 steps[2];
  DivisorOf<u32> length;
};

#if TABLE
// The table has the number of each team's copy, then the copies, and then their axes.
struct Plan {
  const u8* table;  // each launch sets it
  u64 unused;
  u64 copies_offset, axes_offset;

  DMA_INLINE Copy copy_of(u32 team) const {
    const u32 number = reinterpret_cast<const u32*>(table)[team];
    return reinterpret_cast<const Copy*>(table + copies_offset)[number];
  }
  DMA_INLINE const PooledAxis& axis(u32 k) const {
    return reinterpret_cast<const PooledAxis*>(table + axes_offset)[k];
  }
};
#else
struct Plan {
  Copy copies[MAX_COPIES];  // unused ones start past the last team
  PooledAxis axes[POOLED_AXES];

  DMA_INLINE Copy copy_of(u32 team) const {
    int found = 0;
#pragma unroll
    for (int k = 1; k < MAX_COPIES; ++k) found += team >= copies[k].first_team;
    return copies[found];
  }
  DMA_INLINE const PooledAxis& axis(u32 k) const { return axes[k]; }
};
#endif

template <int BYTES>
DMA_INLINE void move(const Memory& memory, u8* dst, const u8* src, u32 first, u32 units,
                     const u64 (&offsets)[IN_FLIGHT][2]) {
  Piece<BYTES> pieces[IN_FLIGHT];
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    pieces[k] = memory.load_if<BYTES>(first + k * TEAM < units, src + i64(offsets[k][SRC]));
  }
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) {
    if (first + k * TEAM < units) memory.store(dst + i64(offsets[k][DST]), pieces[k]);
  }
}

DMA_INLINE void run_block(const Memory& memory, const Plan& plan, u8* dst, const u8* src,
                          Index block) {
  constexpr int TEAMS = THREADS / TEAM;
  const u32 team = TEAMS > 1 ? block * TEAMS + threadIdx.x / TEAM : block;
  const u32 member = TEAMS > 1 ? threadIdx.x % TEAM : threadIdx.x;
  const Copy copy = plan.copy_of(team);

  const u32 first = (team - copy.first_team) * (TEAM * IN_FLIGHT) + member;
  u32 numbers[IN_FLIGHT];
  u64 offsets[IN_FLIGHT][2] = {};
#pragma unroll
  for (int k = 0; k < IN_FLIGHT; ++k) numbers[k] = first + k * TEAM;
#pragma unroll 1
  for (u32 a = copy.first_axis; a < copy.first_axis + copy.rank; ++a) {
    const PooledAxis& axis = plan.axis(a);
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k) {
      offsets[k][DST] += numbers[k] * axis.steps[DST];
      offsets[k][SRC] += numbers[k] * axis.steps[SRC];
      numbers[k] = axis.length.quotient(numbers[k]);
    }
  }

  dst += copy.dst, src += copy.src;
  switch (copy.width) {
    case 16: return move<16>(memory, dst, src, first, copy.units, offsets);
    case 8: return move<8>(memory, dst, src, first, copy.units, offsets);
    case 4: return move<4>(memory, dst, src, first, copy.units, offsets);
    case 2: return move<2>(memory, dst, src, first, copy.units, offsets);
    default: return move<1>(memory, dst, src, first, copy.units, offsets);
  }
}

constexpr bool USES_SHARED = false;
#include "entry.cuh"
