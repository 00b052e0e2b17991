#include "buffers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace emulator {
namespace {

constexpr u64 kFileBytes = u64{1} << 60;  // so that no offset need be used twice

}  // namespace

Buffers::Buffers() : file_(memfd_create("emulated-gpu-memory", MFD_CLOEXEC)) {
  if (file_ < 0 || ftruncate(file_, kFileBytes)) stop("cannot make the file of GPU memory");
}

bool Buffers::is_file(int descriptor) const {
  struct stat own, other;
  if (fstat(file_, &own) || fstat(descriptor, &other)) return false;
  return own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

u64 Buffers::reserve(u64 bytes) {
  const u64 offset = used_bytes_;
  used_bytes_ += (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  return offset;
}

int Buffers::allocate(kfd_ioctl_alloc_memory_of_gpu_args& arguments, Gpu& gpu) {
  if (arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM) stop("a ring that is mapped twice");
  Buffer buffer{arguments.va_addr, arguments.size, 0, nullptr, arguments.flags, nullptr};
  if (arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) {
    if (buffer.size > gpu.memory_bytes - gpu.allocated_bytes) return ENOMEM;
    buffer.residence = &gpu;
  }
  if (arguments.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
    buffer.host = reinterpret_cast<u8*>(arguments.mmap_offset);
  } else {
    buffer.file_offset = arguments.mmap_offset = reserve(buffer.size);
    void* view =
        mmap(nullptr, buffer.size, PROT_READ | PROT_WRITE, MAP_SHARED, file_, buffer.file_offset);
    if (view == MAP_FAILED) return ENOMEM;
    buffer.host = static_cast<u8*>(view);
  }
  if (buffer.residence) gpu.allocated_bytes += buffer.size;
  by_handle_[arguments.handle = ++last_handle_] = buffer;
  return 0;
}

int Buffers::free(u64 handle) {
  const Buffer buffer = at(handle);
  by_handle_.erase(handle);
  if (buffer.residence) buffer.residence->allocated_bytes -= buffer.size;
  if (!buffer.file_offset) return 0;
  munmap(buffer.host, buffer.size);
  const int discard = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  return fallocate(file_, discard, buffer.file_offset, buffer.size) ? errno : 0;
}

const Buffer& Buffers::at(u64 handle) const {
  const auto found = by_handle_.find(handle);
  if (found == by_handle_.end()) stop("no buffer has the handle " + hex(handle));
  return found->second;
}

}  // namespace emulator
