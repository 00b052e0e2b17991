// The Driver's table of functions, and kernel launches through it; see driver.h.
#include "driver.h"

#include <cstring>
#include <stdexcept>

namespace {

// Makes the driver's context the thread's own for as long as it lives.
class InContext {
 public:
  explicit InContext(const Driver& driver) : driver_(driver) {
    if (driver.context) driver.check(driver.current_context(&before_), "context query");
    if (before_ != driver.context)
      driver.check(driver.push_context(driver.context), "context switch");
  }
  ~InContext() {
    if (before_ != driver_.context) driver_.pop_context(&before_);
  }

 private:
  const Driver& driver_;
  void* before_ = nullptr;
};

}  // namespace

Driver Driver::with(const Addresses& addresses) const {
  Driver driver = *this;
  const auto take = [&](const char* name, auto& function) {
    const auto found = addresses.find(name);
    if (found != addresses.end()) std::memcpy(&function, &found->second, sizeof function);
  };
  take("error_name", driver.error_name);
  take("copy", driver.copy);
  take("copy_2d", driver.copy_2d);
  take("copy_3d", driver.copy_3d);
  take("set_8", driver.set_8);
  take("set_16", driver.set_16);
  take("set_32", driver.set_32);
  take("set_2d_8", driver.set_2d_8);
  take("set_2d_16", driver.set_2d_16);
  take("set_2d_32", driver.set_2d_32);
  take("batch", driver.batch);
  take("batch_with_fail_index", driver.batch_with_fail_index);
  take("launch", driver.launch);
  take("current_context", driver.current_context);
  take("push_context", driver.push_context);
  take("pop_context", driver.pop_context);
  take("pointer_attributes", driver.pointer_attributes);
  take("context", driver.context);
  return driver;
}

bool Driver::knows_all(const u64* addresses, size_t count) const {
  // CU_POINTER_ATTRIBUTE_MEMORY_TYPE, which is 0 for pageable memory; RANGE_START_ADDR; RANGE_SIZE.
  int attributes[] = {2, 11, 12};
  unsigned type = 0;
  u64 start = 0, bytes = 0;
  void* answers[] = {&type, &start, &bytes};
  const InContext entered(*this);
  for (size_t k = 0; k < count; ++k) {
    if (addresses[k] - start < bytes) continue;  // in the same allocation as the last
    check(pointer_attributes(3, attributes, answers, addresses[k]), "pointer query");
    if (!type) return false;
  }
  return true;
}

void Driver::fail(int code, const char* call) const {
  const char* name = nullptr;
  error_name(code, &name);
  throw std::runtime_error(std::string("the driver answered a ") + call + " with " +
                           (name ? name : "an unknown error") + " (" + std::to_string(code) + ")");
}

namespace {

void launch_with(const Launch& launch, const void* arguments, u64 stream) {
  void* list[] = {const_cast<void*>(arguments)};
  const Driver& driver = launch.driver;
  const InContext entered(driver);
  const int code =
      driver.launch(reinterpret_cast<void*>(launch.function), launch.blocks, 1, 1, launch.threads,
                    1, 1, launch.shared_bytes, reinterpret_cast<Stream>(stream), list, nullptr);
  driver.check(code, "kernel launch");
}

}  // namespace

void Launch::operator()(u64 stream) const { launch_with(*this, arguments.data(), stream); }

void Launch::on_buffers(u64 dst, u64 src, u64 stream) const { with_lists(0, 0, dst, src, stream); }

void Launch::with_lists(u64 dst_list, u64 src_list, u64 dst, u64 src, u64 stream) const {
  constexpr int PLAN = 4;  // its first word in the Arguments of kernels/fused/entry.cuh
  alignas(16) u64 placed[MAX_ARGUMENT_BYTES / 8];
  std::memcpy(placed, arguments.data(), arguments.size());
  placed[0] += dst;
  placed[1] += src;
  if (dst_list) placed[PLAN] = dst_list, placed[PLAN + 1] = src_list;
  launch_with(*this, placed, stream);
}
