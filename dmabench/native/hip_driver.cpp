// HIP's functions behind the Driver's signatures. A process has one HIP runtime.
#include "driver.h"
#include "hip_api.h"

namespace {

struct {
  const char* (*error_name)(int code);
  int (*copy)(u64 dst, u64 src, size_t bytes, int kind, Stream);
  int (*copy_2d)(u64 dst, size_t dst_pitch, u64 src, size_t src_pitch, size_t width_bytes,
                 size_t rows, int kind, Stream);
  int (*copy_3d)(const hip::Box*, Stream);
  int (*set_2d_8)(u64 dst, size_t pitch_bytes, int value, size_t width_bytes, size_t rows, Stream);
  decltype(Driver::set_2d_16) set_2d_16;
  decltype(Driver::set_2d_32) set_2d_32;
  decltype(Driver::batch_with_fail_index) batch;
  int (*get_device)(int* number);
  int (*set_device)(int number);
  int (*pointer_attributes)(hip::PointerAttributes*, u64 address);
} runtime;

int error_name(int code, const char** name) {
  *name = runtime.error_name(code);
  return hip::SUCCESS;
}

int copy(u64 dst, u64 src, size_t bytes, Stream stream) {
  return runtime.copy(dst, src, bytes, hip::COPY_BY_ADDRESS, stream);
}

int copy_2d(const Copy2d* plane, Stream stream) {
  return runtime.copy_2d(plane->dst.address, plane->dst.pitch_bytes, plane->src.address,
                         plane->src.pitch_bytes, plane->width_bytes, plane->rows,
                         hip::COPY_BY_ADDRESS, stream);
}

int copy_3d(const Copy3d* given, Stream stream) {
  const auto side = [](const Copy3d::Side& side) {
    hip::Box::Side pitched{};
    pitched.address = reinterpret_cast<void*>(side.address);
    pitched.pitch_bytes = side.pitch_bytes;
    // Given any other width, HIP refuses a copy that needs the allocation's last, partial plane.
    pitched.width_bytes = 0;
    pitched.rows_per_plane = side.rows_per_plane;
    return pitched;
  };
  const hip::Box box{side(given->src), side(given->dst), given->width_bytes,
                     given->rows,      given->planes,    hip::COPY_BY_ADDRESS};
  return runtime.copy_3d(&box, stream);
}

int set_2d_8(u64 dst, size_t pitch_bytes, u8 value, size_t count, size_t rows, Stream stream) {
  return runtime.set_2d_8(dst, pitch_bytes, value, count, rows, stream);
}

int set_2d_16(u64 dst, size_t pitch_bytes, u16 value, size_t count, size_t rows, Stream stream) {
  return runtime.set_2d_16(dst, pitch_bytes, value, count * sizeof value, rows, stream);
}

int set_2d_32(u64 dst, size_t pitch_bytes, u32 value, size_t count, size_t rows, Stream stream) {
  return runtime.set_2d_32(dst, pitch_bytes, value, count * sizeof value, rows, stream);
}

// HIP takes no attributes.
int batch(u64* dsts, u64* srcs, size_t* sizes, size_t count, BatchAttributes*, size_t* starts,
          size_t, Stream stream) {
  size_t failed = 0;
  return runtime.batch(dsts, srcs, sizes, count, nullptr, starts, 0, &failed, stream);
}

// It gives only the first answer, the type of memory. The range is an optional short cut.
int pointer_attributes(unsigned, int*, void** answers, u64 address) {
  hip::PointerAttributes attributes{};
  const int code = runtime.pointer_attributes(&attributes, address);
  *static_cast<unsigned*>(answers[0]) = attributes.type;
  return code;
}

// HIP has no stack of contexts, so a context here is a device's number plus one.
int current_context(void** context) {
  int number = 0;
  const int code = runtime.get_device(&number);
  *context = reinterpret_cast<void*>(i64(number) + 1);
  return code;
}

int push_context(void* context) { return runtime.set_device(reinterpret_cast<i64>(context) - 1); }

// The caller passes what current_context gave it.
int pop_context(void** before) { return push_context(*before); }

}  // namespace

Driver hip_driver(const Addresses& addresses, bool widths_in_bytes) {
  Driver driver = Driver{}.with(addresses);
  const auto adapt = [](auto& function, auto& kept, auto adapter) {
    kept = reinterpret_cast<std::remove_reference_t<decltype(kept)>>(
        reinterpret_cast<void*>(function));
    if (function) function = adapter;
  };
  adapt(driver.error_name, runtime.error_name, error_name);
  adapt(driver.copy, runtime.copy, copy);
  adapt(driver.copy_2d, runtime.copy_2d, copy_2d);
  adapt(driver.copy_3d, runtime.copy_3d, copy_3d);
  adapt(driver.set_2d_8, runtime.set_2d_8, set_2d_8);
  adapt(driver.batch, runtime.batch, batch);
  adapt(driver.current_context, runtime.get_device, current_context);
  adapt(driver.push_context, runtime.set_device, push_context);
  adapt(driver.pointer_attributes, runtime.pointer_attributes, pointer_attributes);
  driver.pop_context = pop_context;
  if (widths_in_bytes) {
    adapt(driver.set_2d_16, runtime.set_2d_16, set_2d_16);
    adapt(driver.set_2d_32, runtime.set_2d_32, set_2d_32);
  }
  return driver;
}
