// The part of libdrm that AMD's runtime uses: a GPU's name, and the mappings of hipMemMap.
#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <fcntl.h>
#include <unistd.h>
#include <xf86drm.h>

#include "machine.h"

// libdrm leaves these two types to its implementation.
struct amdgpu_device {
  emulator::Gpu& gpu;
  int descriptor;
};

struct amdgpu_bo {
  emulator::Gpu& gpu;
  emulator::u64 handle;
};

namespace emulator {
namespace {

// The GPU of each descriptor that was opened as a render node. It needs the machine's lock.
auto& render_nodes = *new std::map<int, Gpu*>;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int drmOpenRender(int minor) {
  Machine& machine = Machine::get();
  const Machine::Lock lock(machine);
  for (Gpu& gpu : machine.gpus) {
    if (gpu.render_minor != u32(minor)) continue;
    const int descriptor = fcntl(machine.buffers.file(), F_DUPFD_CLOEXEC, 0);
    render_nodes[descriptor] = &gpu;
    return descriptor;
  }
  errno = ENOENT;
  return -1;
}

int drmClose(int descriptor) { return close(descriptor); }

int amdgpu_device_initialize(int descriptor, u32* major, u32* minor, amdgpu_device_handle* device) {
  const Machine::Lock lock(Machine::get());
  if (!render_nodes.contains(descriptor)) return -EBADF;
  *major = 3, *minor = 0;
  *device = new amdgpu_device{*render_nodes[descriptor], fcntl(descriptor, F_DUPFD_CLOEXEC, 0)};
  return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device) {
  close(device->descriptor);
  delete device;
  return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device) { return device->descriptor; }

const char* amdgpu_get_marketing_name(amdgpu_device_handle device) {
  return device->gpu.name.c_str();
}

int amdgpu_query_gpu_info(amdgpu_device_handle, amdgpu_gpu_info* info) {
  *info = {};
  info->family_id = AMDGPU_FAMILY_AI;
  info->gpu_counter_freq = kTicksPerSecond / 1000;
  return 0;
}

int amdgpu_bo_import(amdgpu_device_handle device, amdgpu_bo_handle_type type, u32 descriptor,
                     amdgpu_bo_import_result* result) {
  if (type != amdgpu_bo_handle_type_dma_buf_fd) stop("unknown kind of import " + hex(type));
  u64 handle;
  if (pread(descriptor, &handle, sizeof handle, 0) != sizeof handle) return -EBADF;
  const Machine::Lock lock(Machine::get());
  *result = {new amdgpu_bo{device->gpu, handle}, Machine::get().buffers.at(handle).size};
  return 0;
}

int amdgpu_bo_export(amdgpu_bo_handle buffer, amdgpu_bo_handle_type type, u32* handle) {
  if (type != amdgpu_bo_handle_type_kms) stop("unknown kind of export " + hex(type));
  *handle = buffer->handle;
  return 0;
}

int amdgpu_bo_free(amdgpu_bo_handle buffer) {
  delete buffer;
  return 0;
}

int amdgpu_bo_cpu_map(amdgpu_bo_handle, void**) { stop("unknown request amdgpu_bo_cpu_map"); }

int amdgpu_bo_va_op(amdgpu_bo_handle imported, u64 offset, u64 size, u64 address, u64 flags,
                    u32 operation) {
  const Machine::Lock lock(Machine::get());
  const Buffer& buffer = Machine::get().buffers.at(imported->handle);
  if (offset + size > buffer.size) return -EINVAL;
  if (operation == AMDGPU_VA_OP_UNMAP) {
    imported->gpu.pages.unmap(address, size);
  } else if (operation != AMDGPU_VA_OP_MAP) {
    stop("unknown operation on addresses " + hex(operation));
  } else if (flags & AMDGPU_VM_PAGE_READABLE) {
    const bool is_writable = flags & AMDGPU_VM_PAGE_WRITEABLE;
    imported->gpu.pages.map({address, size, buffer.host + offset, is_writable});
  }
  return 0;
}

int drmCommandWriteRead(int, unsigned long command, void* data, unsigned long) {
  if (command != DRM_AMDGPU_GEM_MMAP) stop("unknown DRM request " + hex(command));
  auto& arguments = *static_cast<drm_amdgpu_gem_mmap*>(data);
  const Machine::Lock lock(Machine::get());
  arguments.out.addr_ptr = Machine::get().buffers.at(arguments.in.handle).file_offset;
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace emulator
