// The memory that the driver allocates.
//
// It all lies in one sparse file, which is also what the runtime gets when it opens the driver's
// devices. So the runtime's own mmap of a buffer's offset works as it does on the real driver, and
// the host reaches a buffer only where the runtime has mapped it.
#pragma once

#include <map>

#include "gpu.h"
#include "kfd.h"

namespace emulator {

struct Buffer {
  u64 gpu_address, size, file_offset;
  u8* host;        // the emulator's own view
  u32 flags;       // KFD_IOC_ALLOC_MEM_FLAGS_*
  Gpu* residence;  // whose memory it takes up, or null for the host's

  Mapping mapping() const {
    return {gpu_address, size, host, bool(flags & KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE)};
  }
};

class Buffers {
 public:
  Buffers();

  int file() const { return file_; }

  // Whether `descriptor` leads to that file, however it was opened or copied. It needs no lock.
  bool is_file(int descriptor) const;

  // The offset of new zeroes in the file.
  u64 reserve(u64 bytes);

  // These return 0 or an errno.
  int allocate(kfd_ioctl_alloc_memory_of_gpu_args& arguments, Gpu& gpu);
  int free(u64 handle);

  const Buffer& at(u64 handle) const;

 private:
  const int file_;
  u64 used_bytes_ = kPageBytes, last_handle_ = 0;
  std::map<u64, Buffer> by_handle_;
};

}  // namespace emulator
