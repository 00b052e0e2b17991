// The fused path's ledger: what an audit build records of its stores, and how that is judged.
// A store is assigned to a chunk by the address that it really went to.
#pragma once
#include "oracle.h"

// What has been stored into one chunk. All zeros means nothing.
struct Tally {
  u64 bytes;
  u64 position_sum;  // of each byte's place in the chunk: a duplicate cannot hide a hole
  // Each byte's origin implies where the chunk starts in the source. These hold FAR_AWAY plus the
  // highest such start, and FAR_AWAY minus the lowest.
  u64 src_above, src_below;
};

constexpr int TOTAL_LANES = 64;

// The errors that an audit found, and the count of bytes stored.
struct AuditReport {
  ErrorCount stray;                               // by destination offset
  ErrorCount missing, duplicate, uneven, source;  // by chunk
  struct {
    u64 bytes, rest_of_cache_line[7];
  } totals[TOTAL_LANES];  // one counter would make all threads queue
};

// A fault to plant in the kernel's stores; see store_faults.h.
struct StoreFault {
  i64 kind, begin, end;
  u8* unmapped;
};

// The state of an audit, for one window of chunks. A large transfer is run once for each window, to
// bound the memory for tallies. The windows' ranges [begin, end) together cover every address.
struct Audit {
  u8* dst;
  const u8* src;  // null for fills
  Tally* tallies;
  AuditReport* report;
  i64* shared_origins;  // the origins of the bytes in shared memory, for each block
  i64 first_chunk, chunks, begin, end;
  i64 item_chunks;  // the share of one judging thread
  StoreFault fault;
  Layout layout;
};

DMA_INLINE u64 sum_below(u64 n) { return n & 1 ? n * (n >> 1) : (n >> 1) * (n - 1); }

DMA_INLINE bool in_window(const Audit& audit, const u8* address, i64 bytes) {
  const i64 offset = address - audit.dst;
  return offset < audit.end && offset + bytes > audit.begin;
}

DMA_INLINE void count_bytes(const Audit& audit, const u8* address, i64 bytes) {
  const i64 offset = address - audit.dst;
  const i64 inside = smaller(offset + bytes, audit.end) - larger(offset, audit.begin);
  if (inside > 0)
    atomic_add(&audit.report->totals[(offset >> 12) & (TOTAL_LANES - 1)].bytes, inside);
}

// Records a store of `bytes` bytes; origin_of(k) is the address that the k-th was loaded from.
// With ONE_RUN, the origins are known to be consecutive.
template <bool ONE_RUN, class Origins>
DMA_INLINE void tally_store(const Audit& audit, const u8* address, i64 bytes, Origins origin_of) {
  const i64 offset = address - audit.dst;
  const auto written = [&](const Chunk& chunk, i64 from, i64 to) {
    Tally& tally = audit.tallies[chunk.number - audit.first_chunk];
    atomic_add(&tally.bytes, to - from);
    const u64 positions = sum_below(to - chunk.dst) - sum_below(from - chunk.dst);
    if (positions) atomic_add(&tally.position_sum, positions);
    if (!audit.src) return true;
    i64 low = FAR_AWAY, high = -FAR_AWAY;
    DMA_ROLLED
    for (i64 at = from; at < (ONE_RUN ? from + 1 : to); ++at) {
      const i64 start = origin_of(at - offset) - i64(audit.src) - (at - chunk.dst);
      low = smaller(low, start), high = larger(high, start);
    }
    atomic_max(&tally.src_above, FAR_AWAY + high);
    atomic_max(&tally.src_below, FAR_AWAY - low);
    return true;
  };
  const auto gap = [&](i64 from, i64 to) {
    count_errors(audit.report->stray, from, to - from);
    return true;
  };
  const i64 begin = larger(offset, audit.begin), end = smaller(offset + bytes, audit.end);
  if (begin < end) split_range(audit.layout, begin, end, written, gap);
}

// Checks that each chunk of one thread's share got every byte once, from the right source.
DMA_INLINE void judge_tallies(const Audit& audit, i64 item) {
  const i64 begin = item * audit.item_chunks;
  const i64 end = smaller(begin + audit.item_chunks, audit.chunks);
  const u64 bytes = audit.layout.chunk_bytes;
  AuditReport& report = *audit.report;
  Chunk chunk = chunk_numbered(audit.layout, audit.first_chunk + begin);
  DMA_ROLLED
  for (i64 k = begin; k < end; ++k, chunk = chunk_after(audit.layout, chunk)) {
    const Tally tally = audit.tallies[k];
    if (tally.bytes != bytes) {
      count_errors(tally.bytes < bytes ? report.missing : report.duplicate, chunk.number, 1);
    } else if (tally.position_sum != sum_below(bytes)) {
      count_errors(report.uneven, chunk.number, 1);
    }
    const bool right_source = tally.src_above == u64(FAR_AWAY + chunk.src) &&
                              tally.src_below == u64(FAR_AWAY - chunk.src);
    if (audit.src && tally.bytes && !right_source) count_errors(report.source, chunk.number, 1);
  }
}
