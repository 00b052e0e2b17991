// The loads and stores of the host's fused path, in a timed and an audited version.
#pragma once
#include <cstring>
#include <utility>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "fused/store_faults.h"

// The timed version: ordinary loads and stores.
class PlainMemory {
 public:
  using Cell = u8;
  typedef u8 Vector __attribute__((vector_size(16)));

  explicit PlainMemory(bool streaming) : streaming_(streaming) {}

  ~PlainMemory() {
#ifdef __SSE2__
    if (streaming_) _mm_sfence();
#endif
  }

  DMA_INLINE bool claim(const u8*, const u8*) { return true; }

  DMA_INLINE static void load(Cell* cells, const u8* src, i64 bytes) {
    std::memcpy(cells, src, bytes);
  }

  DMA_INLINE static Vector load_vector(const u8* src) {
    Vector vector;
    std::memcpy(&vector, src, 16);
    return vector;
  }

  // Byte k of the result is byte Pick::at(k) of the 32 in `low` and `high`.
  template <class Pick>
  DMA_INLINE static Vector shuffle(Vector low, Vector high) {
    return shuffled<Pick>(low, high, std::make_integer_sequence<int, 16>{});
  }

  DMA_INLINE void store(u8* dst, const Cell* cells, i64 bytes) const {
#ifdef __SSE2__
    if (bytes >= 128 && streaming_) return stream(dst, cells, bytes);
#endif
    std::memcpy(dst, cells, bytes);
  }

  DMA_INLINE void copy(u8* dst, const u8* src, i64 bytes) const { store(dst, src, bytes); }
  DMA_INLINE void store_value(u8* dst, const u8* value, i64 bytes) const {
    store(dst, value, bytes);
  }

 private:
  template <class Pick, int... K>
  DMA_INLINE static Vector shuffled(Vector low, Vector high, std::integer_sequence<int, K...>) {
#ifdef __clang__
    return __builtin_shufflevector(low, high, Pick::at(K)...);
#else
    return __builtin_shuffle(low, high, Vector{u8(Pick::at(K))...});
#endif
  }

#ifdef __SSE2__
  // Whole cache lines go past the cache, which saves reading them first. Each is loaded before the
  // one ahead of it is stored: a load waits for a store with the same low address bits.
  static void stream(u8* dst, const u8* src, i64 bytes) {
    struct Line {
      __m128i quarters[4];
    };
    const auto load_line = [&](i64 at) {
      const auto* from = reinterpret_cast<const __m128i*>(src + at);
      return Line{{_mm_loadu_si128(from), _mm_loadu_si128(from + 1), _mm_loadu_si128(from + 2),
                   _mm_loadu_si128(from + 3)}};
    };
    const auto store_line = [&](i64 at, const Line& line) {
      for (int k = 0; k < 4; ++k)
        _mm_stream_si128(reinterpret_cast<__m128i*>(dst + at) + k, line.quarters[k]);
    };
    i64 done = -u64(dst) & 63;
    if (done) std::memcpy(dst, src, done);
    Line line = load_line(done);
    for (; done + 128 <= bytes; done += 64) {
      const Line next = load_line(done + 64);
      store_line(done, line);
      line = next;
    }
    store_line(done, line);
    done += 64;
    if (done < bytes) std::memcpy(dst + done, src + done, bytes - done);
  }
#endif

  const bool streaming_;
};

// The audited version: each byte carries the address that it was loaded from, and each store is
// recorded.
class AuditedMemory {
 public:
  using Cell = u64;  // the origin, then the byte
  struct Vector {
    Cell cells[16];
  };

  AuditedMemory(const Audit& audit, bool streaming) : audit_(audit), plain_(streaming) {}

  // A task is run only for the windows that it claims to reach; a store elsewhere is a stray.
  bool claim(const u8* begin, const u8* end) {
    claimed_begin_ = begin, claimed_end_ = end;
    return audit_.fault.kind != NO_FAULT || in_window(audit_, begin, end - begin);
  }

  static void load(Cell* cells, const u8* src, i64 bytes) {
    for (i64 k = 0; k < bytes; ++k) cells[k] = u64(src + k) << 8 | src[k];
  }

  static Vector load_vector(const u8* src) {
    Vector vector;
    load(vector.cells, src, 16);
    return vector;
  }

  template <class Pick>
  static Vector shuffle(const Vector& low, const Vector& high) {
    Vector vector;
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k)
      vector.cells[k] = (Pick::at(k) < 16 ? low : high).cells[Pick::at(k) % 16];
    return vector;
  }

  __attribute__((noinline)) void store(u8* dst, const Cell* cells, i64 bytes) const {
    const auto byte_of = [&](i64 k) { return u8(cells[k]); };
    if (record<false>(dst, bytes, byte_of, [&](i64 k) { return i64(cells[k] >> 8); })) {
      for (i64 k = 0; k < bytes; ++k) dst[k] = byte_of(k);
    }
  }

  __attribute__((noinline)) void copy(u8* dst, const u8* src, i64 bytes) const {
    if (record<true>(
            dst, bytes, [&](i64 k) { return src[k]; }, [&](i64 k) { return i64(src + k); })) {
      plain_.copy(dst, src, bytes);
    }
  }

  __attribute__((noinline)) void store_value(u8* dst, const u8* value, i64 bytes) const {
    if (record<true>(dst, bytes, [&](i64 k) { return value[k]; }, [](i64) { return 0LL; })) {
      plain_.copy(dst, value, bytes);
    }
  }

 private:
  // Records a store. False if a fault is planted, in which case faulty_store has made the store.
  template <bool ONE_RUN, class Bytes, class Origins>
  bool record(u8* dst, i64 bytes, Bytes byte_of, Origins origin_of) const {
    if (audit_.fault.kind != NO_FAULT) {
      for (i64 k = 0; k < bytes; ++k) faulty_store(audit_, dst + k, byte_of(k), origin_of(k));
      return false;
    }
    if (dst < claimed_begin_ || dst + bytes > claimed_end_) {
      count_errors(audit_.report->stray, dst - audit_.dst, bytes);
    }
    count_bytes(audit_, dst, bytes);
    tally_store<ONE_RUN>(audit_, dst, bytes, origin_of);
    return true;
  }

  const Audit& audit_;
  const PlainMemory plain_;
  const u8 *claimed_begin_ = nullptr, *claimed_end_ = nullptr;
};
