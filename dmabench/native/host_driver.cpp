// The CPU backend's Driver: CUDA's copy and memset calls, carried out on host memory.
#include <algorithm>
#include <cstring>

#include "driver.h"

namespace {

constexpr int SUCCESS = 0, INVALID_VALUE = 1;

template <class Work>
int enqueue(Stream stream, Work work) {
  if (stream) {
    static_cast<Recording*>(stream)->push_back(work);
  } else {
    work();
  }
  return SUCCESS;
}

u8* at(u64 address) { return reinterpret_cast<u8*>(address); }

bool legal_pitch(size_t pitch_bytes, size_t width_bytes) {
  return pitch_bytes >= width_bytes && pitch_bytes <= HOST_MAX_PITCH_BYTES;
}

int error_name(int, const char** name) {
  *name = "an invalid value";
  return SUCCESS;
}

int copy(u64 dst, u64 src, size_t bytes, Stream stream) {
  return enqueue(stream, [=] { std::memcpy(at(dst), at(src), bytes); });
}

int copy_3d(const Copy3d* given, Stream stream) {
  const Copy3d box = *given;
  for (const Copy3d::Side& side : {box.dst, box.src}) {
    if (!legal_pitch(side.pitch_bytes, box.width_bytes)) return INVALID_VALUE;
    if (side.rows_per_plane < box.rows) return INVALID_VALUE;
  }
  return enqueue(stream, [box] {
    for (size_t plane = 0; plane < box.planes; ++plane) {
      for (size_t row = 0; row < box.rows; ++row) {
        const auto start = [&](const Copy3d::Side& side) {
          return at(side.address) + (plane * side.rows_per_plane + row) * side.pitch_bytes;
        };
        std::memcpy(start(box.dst), start(box.src), box.width_bytes);
      }
    }
  });
}

int copy_2d(const Copy2d* given, Stream stream) {
  const auto flat = [&](const Copy2d::Side& side) {
    return Copy3d::at(side.address, side.pitch_bytes, given->rows);
  };
  const Copy3d box{flat(given->src), flat(given->dst), given->width_bytes, given->rows, 1};
  return copy_3d(&box, stream);
}

template <class Unit>
int set_2d(u64 dst, size_t pitch_bytes, Unit value, size_t count, size_t rows, Stream stream) {
  if (dst % sizeof value) return INVALID_VALUE;
  if (rows > 1 && (pitch_bytes % sizeof value || !legal_pitch(pitch_bytes, count * sizeof value))) {
    return INVALID_VALUE;
  }
  return enqueue(stream, [=] {
    for (size_t row = 0; row < rows; ++row) {
      std::fill_n(reinterpret_cast<Unit*>(dst + row * pitch_bytes), count, value);
    }
  });
}

template <class Unit>
int set(u64 dst, Unit value, size_t count, Stream stream) {
  return set_2d(dst, 0, value, count, 1, stream);
}

int batch(u64* dsts, u64* srcs, size_t* sizes, size_t count, BatchAttributes*, size_t*, size_t,
          Stream stream) {
  // Backwards, because a driver promises no order within a batch.
  while (count--) copy(dsts[count], srcs[count], sizes[count], stream);
  return SUCCESS;
}

}  // namespace

Driver host_driver() {
  Driver driver{};
  driver.error_name = error_name;
  driver.copy = copy, driver.copy_2d = copy_2d, driver.copy_3d = copy_3d, driver.batch = batch;
  driver.set_8 = set<u8>, driver.set_16 = set<u16>, driver.set_32 = set<u32>;
  driver.set_2d_8 = set_2d<u8>, driver.set_2d_16 = set_2d<u16>, driver.set_2d_32 = set_2d<u32>;
  return driver;
}
