// The part of CUPTI's binary interface that dmabench uses. It is the same in CUDA 12 and 13.
#pragma once
#include <cstdint>

namespace cupti {

// KERNEL is CUPTI's CONCURRENT_KERNEL, which does not make kernels wait for one another.
enum Kind : uint32_t { COPY = 1, MEMSET = 2, KERNEL = 10, PEER_COPY = 22 };

constexpr int NO_MORE_RECORDS = 12;
constexpr uint32_t FLUSH_FORCED = 1;

// How the records of copies and memsets begin. Those of kernels share only the kind.
struct Record {
  uint32_t kind, unused;
  uint64_t bytes;
};

}  // namespace cupti
