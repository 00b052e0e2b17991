// A backend's copy and fill functions, with the signatures of the CUDA driver API.
#pragma once
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "portable.h"

constexpr int UNIFIED_MEMORY = 4;

// CUDA_MEMCPY2D
struct Copy2d {
  struct Side {
    size_t x_bytes, y;
    int memory_type;
    void* host;
    u64 address;
    void* array;
    size_t pitch_bytes;
  } src, dst;
  size_t width_bytes, rows;

  static Side at(u64 address, size_t pitch_bytes) {
    return {0, 0, UNIFIED_MEMORY, nullptr, address, nullptr, pitch_bytes};
  }
};

// CUDA_MEMCPY3D
struct Copy3d {
  struct Side {
    size_t x_bytes, y, z, level;
    int memory_type;
    void* host;
    u64 address;
    void *array, *reserved;
    size_t pitch_bytes, rows_per_plane;
  } src, dst;
  size_t width_bytes, rows, planes;

  static Side at(u64 address, size_t pitch_bytes, size_t rows_per_plane) {
    return {0,       0,       0,       0,           UNIFIED_MEMORY, nullptr,
            address, nullptr, nullptr, pitch_bytes, rows_per_plane};
  }
};

// CUmemcpyAttributes
struct BatchAttributes {
  int source_order = 1;  // in stream order
  int location_hints[4] = {};
  unsigned flags = 0;
};

using Stream = void*;
using Addresses = std::map<std::string, u64>;

// A table of one driver's functions. Each returns 0 or an error code; those that it lacks are null.
struct Driver {
  int (*error_name)(int code, const char** name);
  int (*copy)(u64 dst, u64 src, size_t bytes, Stream);
  int (*copy_2d)(const Copy2d*, Stream);
  int (*copy_3d)(const Copy3d*, Stream);
  int (*set_8)(u64 dst, u8, size_t count, Stream);
  int (*set_16)(u64 dst, u16, size_t count, Stream);
  int (*set_32)(u64 dst, u32, size_t count, Stream);
  int (*set_2d_8)(u64 dst, size_t pitch_bytes, u8, size_t count, size_t rows, Stream);
  int (*set_2d_16)(u64 dst, size_t pitch_bytes, u16, size_t count, size_t rows, Stream);
  int (*set_2d_32)(u64 dst, size_t pitch_bytes, u32, size_t count, size_t rows, Stream);
  int (*batch)(u64* dsts, u64* srcs, size_t* sizes, size_t count, BatchAttributes*,
               size_t* attribute_starts, size_t attributes, Stream);
  int (*batch_with_fail_index)(u64* dsts, u64* srcs, size_t* sizes, size_t count, BatchAttributes*,
                               size_t* attribute_starts, size_t attributes, size_t* failed, Stream);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream, void** arguments,
                void** extra);
  int (*current_context)(void** context);
  int (*push_context)(void* context);
  int (*pop_context)(void** context);
  int (*pointer_attributes)(unsigned count, int* attributes, void** answers, u64 address);
  void* context;  // of the device; a caller's thread may have another, or none

  // A copy with these members, by name, replaced.
  Driver with(const Addresses& addresses) const;

  // Whether the driver knows the memory at every one of these addresses: none is pageable.
  bool knows_all(const u64* addresses, size_t count) const;

  void check(int code, const char* call) const {
    if (code) fail(code, call);
  }
  [[noreturn]] void fail(int code, const char* call) const;
};

// The same functions, with the same restrictions, on host memory. They work at once on the null
// stream; any other stream is a Recording, which keeps them for replay.
constexpr i64 HOST_MAX_PITCH_BYTES = (1LL << 31) - 1;
using Recording = std::vector<std::function<void()>>;
Driver host_driver();

// From the addresses of HIP's own functions. Its 16 and 32-bit 2-D memsets may count either way.
Driver hip_driver(const Addresses& addresses, bool widths_in_bytes);

// A kernel launch with all but its two buffers decided.
struct Launch {
  static constexpr size_t MAX_ARGUMENT_BYTES = 4096;

  Driver driver;
  u64 function;
  unsigned blocks, threads, shared_bytes;
  std::string arguments;

  void operator()(u64 stream) const;
  // For arguments that begin with the destination and the source, as offsets from these.
  void on_buffers(u64 dst, u64 src, u64 stream) const;
  // The same, for a kernel whose Plan begins with two addresses, such as those of index lists.
  void with_lists(u64 dst_list, u64 src_list, u64 dst, u64 src, u64 stream) const;
};
