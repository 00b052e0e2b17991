// All the loads and stores of the fused kernels. In an audit build each byte carries the address
// that it was loaded from, through registers and shared memory, and each store is recorded.
#pragma once
#include "../portable.h"

#define BUILD_TIMED 0
#define BUILD_AUDIT 1
#define BUILD_FAULTY 2
#define AUDITED (BUILD != BUILD_TIMED)

#if AUDITED
#include "store_faults.h"
#else
struct Audit;
#endif

constexpr int MAX_SHARED_BYTES = 48 * 1024;
extern __shared__ uint4 block_shared[];

// Four bytes of data and, in an audit build, the address that each was loaded from.
struct Word {
  u32 bits;
#if AUDITED
  i64 origins[4];
#endif
};

// The data of one load or store.
template <int BYTES>
struct Piece {
  Word words[(BYTES + 3) / 4];
};
using Vector = Piece<16>;

DMA_INLINE u32 bytes_from(const Word& low, const Word& high, u32 first) {
  return u32((u64(high.bits) << 32 | low.bits) >> 8 * first);
}

// Each nibble of `selector` picks one of the eight bytes of `low` and `high`.
DMA_INLINE Word permute(const Word& low, const Word& high, u32 selector) {
  Word word;
#ifdef __CUDA_ARCH__
  word.bits = __byte_perm(low.bits, high.bits, selector);
#else
  // HIP's __byte_perm goes through memory.
  word.bits = 0;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    word.bits |= (bytes_from(low, high, selector >> 4 * k & 7) & 255) << 8 * k;
  }
#endif
#if AUDITED
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const u32 pick = selector >> 4 * k & 7;
    const auto within = [pick](const Word& from) {
      const i64 a = from.origins[0], b = from.origins[1], c = from.origins[2], d = from.origins[3];
      return pick & 2 ? (pick & 1 ? d : c) : (pick & 1 ? b : a);
    };
    const i64 in_low = within(low), in_high = within(high);
    word.origins[k] = pick & 4 ? in_high : in_low;
  }
#endif
  return word;
}

// The four bytes that begin `first` bytes into `low`.
DMA_INLINE Word shifted(const Word& low, const Word& high, u32 first) {
  Word word = permute(low, high, 0x3210 + 0x1111 * first);
#ifndef __CUDA_ARCH__
  word.bits = bytes_from(low, high, first);  // the same, in one instruction
#endif
  return word;
}

// BYTES bytes of a vector. `first` must be a compile-time constant, or it spills to local memory.
template <int BYTES>
DMA_INLINE Piece<BYTES> part_of(const Vector& vector, int first) {
  Piece<BYTES> piece;
#pragma unroll
  for (int k = 0; k < (BYTES + 3) / 4; ++k) piece.words[k] = vector.words[first / 4 + k];
  if (first % 4) piece.words[0] = shifted(piece.words[0], Word{}, first % 4);
  return piece;
}

template <int BYTES>
DMA_INLINE Piece<BYTES> read_piece(const u8* address) {
  Piece<BYTES> piece{};
  if constexpr (BYTES == 16) {
    const uint4 raw = *reinterpret_cast<const uint4*>(address);
    piece.words[0].bits = raw.x, piece.words[1].bits = raw.y;
    piece.words[2].bits = raw.z, piece.words[3].bits = raw.w;
  } else if constexpr (BYTES == 8) {
    const uint2 raw = *reinterpret_cast<const uint2*>(address);
    piece.words[0].bits = raw.x, piece.words[1].bits = raw.y;
  } else if constexpr (BYTES == 4) {
    piece.words[0].bits = *reinterpret_cast<const u32*>(address);
  } else if constexpr (BYTES == 2) {
    piece.words[0].bits = *reinterpret_cast<const u16*>(address);
  } else {
    piece.words[0].bits = *address;
  }
  return piece;
}

template <int BYTES>
DMA_INLINE void write_piece(u8* address, const Piece<BYTES>& piece) {
  const Word* words = piece.words;
  if constexpr (BYTES == 16) {
    *reinterpret_cast<uint4*>(address) =
        make_uint4(words[0].bits, words[1].bits, words[2].bits, words[3].bits);
  } else if constexpr (BYTES == 8) {
    *reinterpret_cast<uint2*>(address) = make_uint2(words[0].bits, words[1].bits);
  } else if constexpr (BYTES == 4) {
    *reinterpret_cast<u32*>(address) = words[0].bits;
  } else if constexpr (BYTES == 2) {
    *reinterpret_cast<u16*>(address) = u16(words[0].bits);
  } else {
    *address = u8(words[0].bits);
  }
}

template <int BYTES>
DMA_INLINE void set_origins(Piece<BYTES>& piece, i64 first) {
#if AUDITED
#pragma unroll
  for (int k = 0; k < BYTES; ++k) piece.words[k / 4].origins[k % 4] = first + k;
#endif
}

#if AUDITED
DMA_OUTLINE void record_store(const Audit& audit, u8* address, int bytes, const Word* words) {
#if BUILD == BUILD_FAULTY
  for (int k = 0; k < bytes; ++k) {
    const Word& word = words[k / 4];
    faulty_store(audit, address + k, u8(word.bits >> 8 * (k % 4)), word.origins[k % 4]);
  }
#else
  count_bytes(audit, address, bytes);
  tally_store<false>(audit, address, bytes, [&](i64 k) { return words[k / 4].origins[k % 4]; });
#endif
}
#endif

// Asks L2 to fetch FETCH_BYTES at once: a tile's strips may be short, and the next tile needs the
// rest.
#if FETCH_BYTES == 256 && __CUDA_ARCH__ >= 800
#define LOAD "ld.global.L2::256B"
#elif FETCH_BYTES == 128 && __CUDA_ARCH__ >= 800
#define LOAD "ld.global.L2::128B"
#elif READ_ONCE && __CUDA_ARCH__ >= 700  // no other load needs the line, so it may leave first
#define LOAD "ld.global.L1::no_allocate"
#else
#define LOAD "ld.global"
#endif

// From Hopper on, one thread can hand a whole run of shared memory to a copy unit.
#if __CUDA_ARCH__ >= 900
#define HAS_BULK_STORES 1
#else
#define HAS_BULK_STORES 0
#endif

// A kernel's access to global and shared memory.
struct Memory {
  const Audit* audit;

  template <int BYTES>
  DMA_INLINE Piece<BYTES> load(const u8* address) const {
    Piece<BYTES> piece{};
#ifdef __CUDA_ARCH__
    Word* words = piece.words;
    if constexpr (BYTES == 16) {
      asm(LOAD ".v4.u32 {%0, %1, %2, %3}, [%4];"
          : "=r"(words[0].bits), "=r"(words[1].bits), "=r"(words[2].bits), "=r"(words[3].bits)
          : "l"(address));
    } else if constexpr (BYTES == 8) {
      asm(LOAD ".v2.u32 {%0, %1}, [%2];" : "=r"(words[0].bits), "=r"(words[1].bits) : "l"(address));
    } else if constexpr (BYTES == 4) {
      asm(LOAD ".u32 %0, [%1];" : "=r"(words[0].bits) : "l"(address));
    } else
#endif
      piece = read_piece<BYTES>(address);
    set_origins(piece, i64(address));
    return piece;
  }

  // Origins are set outside the branch, so that the compiler need keep only the first.
  template <int BYTES>
  DMA_INLINE Piece<BYTES> load_if(bool wanted, const u8* address) const {
    Piece<BYTES> piece{};  // if uninitialised, it would reuse the last load's register and stall
    if (wanted) piece = load<BYTES>(address);
    set_origins(piece, wanted ? i64(address) : -BYTES);
    return piece;
  }

  template <int BYTES>
  DMA_INLINE void store(u8* address, const Piece<BYTES>& piece) const {
#if BUILD != BUILD_FAULTY
    write_piece(address, piece);
#endif
#if AUDITED
    if (BUILD == BUILD_FAULTY || in_window(*audit, address, BYTES)) {
      const Piece<BYTES> addressable = piece;
      record_store(*audit, address, BYTES, addressable.words);
    }
#endif
  }

  template <int BYTES>
  DMA_INLINE Piece<BYTES> load_shared(u32 offset) const {
    Piece<BYTES> piece = read_piece<BYTES>(shared() + offset);
#if AUDITED
#pragma unroll
    for (int k = 0; k < BYTES; ++k) piece.words[k / 4].origins[k % 4] = origins()[offset + k];
#endif
    return piece;
  }

  template <int BYTES>
  DMA_INLINE void store_shared(u32 offset, const Piece<BYTES>& piece) const {
    write_piece(shared() + offset, piece);
#if AUDITED
#pragma unroll
    for (int k = 0; k < BYTES; ++k) origins()[offset + k] = piece.words[k / 4].origins[k % 4];
#endif
  }

  // Each thread that has stored to shared memory calls this, before the barrier.
  DMA_INLINE static void offer_shared_to_bulk_stores() {
#if HAS_BULK_STORES
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  }

  // Copies from shared to global memory. All three arguments are multiples of 16.
  DMA_INLINE void start_bulk_store(u8* address, u32 offset, u32 bytes) const {
#if HAS_BULK_STORES && !AUDITED
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(address),
                 "r"(u32(__cvta_generic_to_shared(shared() + offset))), "r"(bytes)
                 : "memory");
#else
    for (u32 at = 0; at < bytes; at += 16) store(address + at, load_shared<16>(offset + at));
#endif
  }

  // Waits until the bulk stores have read shared memory, which is freed when the block ends.
  DMA_INLINE static void await_bulk_stores() {
#if HAS_BULK_STORES
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
#endif
  }

  DMA_INLINE static u8* shared() { return reinterpret_cast<u8*>(block_shared); }

#if AUDITED
  // Origins are eight times the size of their data, so they are kept in global memory.
  DMA_INLINE i64* origins() const {
    return audit->shared_origins + i64(blockIdx.x) * MAX_SHARED_BYTES;
  }
#endif
};

// A store that covers part of a sector is cheaper when the rest of it is already in L2.
DMA_INLINE void prefetch_sector(const u8* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}
