// The calls that copy and set memory. Each is held to HIP's rules, and queued.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "links.h"
#include "state.h"
#include "tracing.h"

namespace {

int copy(const Box& box, Stream* stream) {
  if (box.kind != COPY_BY_ADDRESS) return INVALID_DIRECTION;
  if (!box.width_bytes || !box.rows || !box.planes) return INVALID_VALUE;
  const auto start = [](const Box::Side& side, size_t plane, size_t row) {
    return static_cast<char*>(side.address) +
           (plane * side.rows_per_plane + row) * side.pitch_bytes;
  };
  bool pageable = false;
  for (const Box::Side& side : {box.dst, box.src}) {
    const char* end = start(side, box.planes - 1, box.rows - 1) + box.width_bytes;
    const auto reach = memory.reach(start(side, 0, 0), end - start(side, 0, 0));
    if (!side.address || reach == Memory::OUTSIDE) return INVALID_VALUE;
    pageable |= reach == Memory::PAGEABLE;
  }
  if (pageable && stream->capture) return CAPTURE_UNSUPPORTED;
  if (stream->device != current_device) return INVALID_HANDLE;
  const int from = memory.device_of(start(box.src, 0, 0)),
            to = memory.device_of(start(box.dst, 0, 0));
  const size_t bytes = box.width_bytes * box.rows * box.planes;
  const Crossing crossing(stream, {from, to}, bytes, memory.peers.count({to, from}));
  stream->add([=] {
    trace(cupti::COPY, bytes);
    for (size_t plane = 0; plane < box.planes; ++plane) {
      for (size_t row = 0; row < box.rows; ++row) {
        std::memcpy(start(box.dst, plane, row), start(box.src, plane, row), box.width_bytes);
      }
    }
    crossing.finish(start(box.dst, 0, 0));
  });
  if (pageable) stream->finish();
  return SUCCESS;
}

// AMD's test of a side's bounds, which a width of 0 skips.
bool whole_planes_hold(const Box::Side& side, const Box& box) {
  const size_t plane_bytes = side.width_bytes * side.rows_per_plane;
  const size_t allocated_bytes = memory.bytes_around(static_cast<char*>(side.address));
  if (!plane_bytes || !allocated_bytes) return true;
  return allocated_bytes / plane_bytes * plane_bytes >= box.width_bytes * box.rows * box.planes;
}

int copy_pitched(const Box& box, Stream* stream) {
  for (const Box::Side& side : {box.dst, box.src}) {
    if (side.pitch_bytes < box.width_bytes || side.pitch_bytes >= MAX_PITCH_BYTES) {
      return INVALID_PITCH;
    }
    if (side.array || side.position[0] || side.position[1] || side.position[2])
      return NOT_SUPPORTED;
    if (side.pitch_bytes < side.width_bytes) return INVALID_PITCH;
    if (side.rows_per_plane < box.rows || !whole_planes_hold(side, box)) return INVALID_VALUE;
  }
  return copy(box, stream);
}

int copy_run(char* dst, char* src, size_t bytes, int kind, Stream* stream) {
  return bytes ? copy({{nullptr, {}, src}, {nullptr, {}, dst}, bytes, 1, 1, kind}, stream)
               : SUCCESS;
}

template <class Unit>
int set(char* dst, size_t pitch_bytes, Unit value, size_t bytes, size_t rows, Stream* stream) {
  if (!bytes || !rows) return SUCCESS;
  if ((uintptr_t(dst) | pitch_bytes | bytes) % sizeof value || pitch_bytes < bytes ||
      memory.reach(dst, (rows - 1) * pitch_bytes + bytes) != Memory::INSIDE) {
    return INVALID_VALUE;
  }
  if (stream->device != current_device) return INVALID_HANDLE;
  stream->add([=] {
    trace(cupti::MEMSET, bytes * rows);
    for (size_t row = 0; row < rows; ++row) {
      std::fill_n(reinterpret_cast<Unit*>(dst + row * pitch_bytes), bytes / sizeof value, value);
    }
  });
  return SUCCESS;
}

template <class Unit>
int set_run(char* dst, Unit value, size_t count, Stream* stream) {
  return set(dst, count * sizeof value, value, count * sizeof value, 1, stream);
}

template <class Unit>
int set_wide(char* dst, size_t pitch_bytes, Unit value, size_t width, size_t rows, Stream* stream) {
  introduced_in(BATCHES_VERSION);
  // AMD's starts a thread for each element of `width` bytes, in groups of 16. Each then writes if
  // its number is under `width`.
  const size_t threads = (std::max<size_t>(width / sizeof value, 1) + 15) / 16 * 16;
  size_t bytes = std::min(width, threads) * sizeof value;
  if (setting("WIDTHS") == "elements") bytes = width * sizeof value;
  if (setting("WIDTHS") == "bytes") bytes = width;
  return set(dst, pitch_bytes, value, bytes, rows, stream);
}

}  // namespace

extern "C" {

int hipMemcpyAsync(char* dst, char* src, size_t bytes, int kind, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  return copy_run(dst, src, bytes, kind, stream);
}

int hipMemcpy2DAsync(char* dst, size_t dst_pitch, char* src, size_t src_pitch, size_t width_bytes,
                     size_t rows, int kind, Stream* stream) {
  ENTER;
  const auto side = [&](char* address, size_t pitch_bytes) {
    return Box::Side{nullptr, {}, address, pitch_bytes, 0, rows};
  };
  return copy_pitched({side(src, src_pitch), side(dst, dst_pitch), width_bytes, rows, 1, kind},
                      stream);
}

int hipMemcpy3DAsync(const Box* box, Stream* stream) {
  ENTER;
  return copy_pitched(*box, stream);
}

int hipMemcpyBatchAsync(char** dsts, char** srcs, size_t* sizes, size_t count, void* attributes,
                        size_t*, size_t attribute_count, size_t* failed, Stream* stream) {
  ENTER;
  introduced_in(BATCHES_VERSION);
  if (!count || !stream || attributes || attribute_count) return INVALID_VALUE;
  // Backwards, because no order is promised.
  for (size_t k = count; k--;) {
    *failed = k;
    if (const int error = copy_run(dsts[k], srcs[k], sizes[k], COPY_BY_ADDRESS, stream))
      return error;
  }
  return SUCCESS;
}

int hipMemsetD8Async(char* dst, uint8_t value, size_t count, Stream* stream) {
  ENTER;
  return set_run(dst, value, count, stream);
}

int hipMemsetD16Async(char* dst, uint16_t value, size_t count, Stream* stream) {
  ENTER;
  return set_run(dst, value, count, stream);
}

int hipMemsetD32Async(char* dst, int value, size_t count, Stream* stream) {
  ENTER;
  return set_run(dst, value, count, stream);
}

int hipMemset2DAsync(char* dst, size_t pitch, int value, size_t bytes, size_t rows,
                     Stream* stream) {
  ENTER;
  const bool on_host = memory.device_of(dst) == ANY_DEVICE;
  if (fault.action == "first-row" && on_host && pitch != bytes) rows = 1;
  return set(dst, pitch, uint8_t(value), bytes, rows, stream);
}

int hipMemsetD2D16Async(char* dst, size_t pitch, uint16_t value, size_t width, size_t rows,
                        Stream* stream) {
  ENTER;
  return set_wide(dst, pitch, value, width, rows, stream);
}

int hipMemsetD2D32Async(char* dst, size_t pitch, uint32_t value, size_t width, size_t rows,
                        Stream* stream) {
  ENTER;
  return set_wide(dst, pitch, value, width, rows, stream);
}

}  // extern "C"
