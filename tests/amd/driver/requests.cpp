#include "requests.h"

#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace emulator {
namespace {

constexpr u64 kDoorbellsBytes = 2 * kPageBytes;

// Converts to a reference to whichever struct a request takes.
struct Untyped {
  void* pointer;

  template <class T>
  operator T&() const {
    return *static_cast<T*>(pointer);
  }
  template <class T>
  T& as() const {
    return *this;
  }
};

int describe_apertures(Machine& machine, kfd_ioctl_get_process_apertures_new_args& arguments) {
  constexpr u64 kLastOffset = 0xffffffff, kFirstAddress = 1 << 24, kLastAddress = (1ull << 47) - 1;
  auto* all =
      reinterpret_cast<kfd_process_device_apertures*>(arguments.kfd_process_device_apertures_ptr);
  const u32 room = arguments.num_of_nodes;
  arguments.num_of_nodes = machine.gpus.size();
  for (u32 k = 0; k < std::min(room, arguments.num_of_nodes); ++k) {
    all[k] = {.lds_base = kLdsAperture,
              .lds_limit = kLdsAperture + kLastOffset,
              .scratch_base = kScratchAperture,
              .scratch_limit = kScratchAperture + kLastOffset,
              .gpuvm_base = kFirstAddress,
              .gpuvm_limit = kLastAddress,
              .gpu_id = machine.gpus[k].id,
              .pad = 0};
  }
  return 0;
}

int read_clocks(kfd_ioctl_get_clock_counters_args& arguments) {
  arguments.gpu_clock_counter = arguments.cpu_clock_counter = clock_ticks();
  arguments.system_clock_counter = arguments.gpu_clock_counter;
  arguments.system_clock_freq = kTicksPerSecond;
  return 0;
}

int allocate(Machine& machine, kfd_ioctl_alloc_memory_of_gpu_args& arguments) {
  return machine.buffers.allocate(arguments, machine.gpu_with_id(arguments.gpu_id));
}

int free_buffer(Machine& machine, const kfd_ioctl_free_memory_of_gpu_args& arguments) {
  const Buffer& buffer = machine.buffers.at(arguments.handle);
  if (buffer.gpu_address) {
    for (Gpu& gpu : machine.gpus) gpu.pages.unmap(buffer.gpu_address, buffer.size);
  }
  return machine.buffers.free(arguments.handle);
}

// Unmapping takes a struct of the same layout.
int set_mapped(Machine& machine, kfd_ioctl_map_memory_to_gpu_args& arguments, bool mapped) {
  const Buffer& buffer = machine.buffers.at(arguments.handle);
  const auto* ids = reinterpret_cast<u32*>(arguments.device_ids_array_ptr);
  if (!buffer.gpu_address) return EINVAL;
  for (const u32 id : std::span(ids, arguments.n_devices)) {
    PageTable& pages = machine.gpu_with_id(id).pages;
    mapped ? pages.map(buffer.mapping()) : pages.unmap(buffer.gpu_address, buffer.size);
  }
  arguments.n_success = arguments.n_devices;
  return 0;
}

int report_free_memory(Machine& machine, kfd_ioctl_get_available_memory_args& arguments) {
  const Gpu& gpu = machine.gpu_with_id(arguments.gpu_id);
  arguments.available = gpu.memory_bytes - gpu.allocated_bytes;
  return 0;
}

// The file holds the buffer's handle, which libdrm.cpp reads back.
int export_buffer(ExportDmabufArguments& arguments) {
  const int file = arguments.dmabuf_fd = memfd_create("emulated-dmabuf", MFD_CLOEXEC);
  return write(file, &arguments.handle, sizeof arguments.handle) < 0 ? errno : 0;
}

int share_pages(Machine& machine, const kfd_ioctl_svm_args& arguments) {
  u8* const host = reinterpret_cast<u8*>(arguments.start_addr);
  for (const auto [type, value] : std::span(arguments.attrs, arguments.nattr)) {
    switch (type) {
      case KFD_IOCTL_SVM_ATTR_ACCESS:
      case KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE:
        machine.gpu_with_id(value).pages.map({.start = arguments.start_addr,
                                              .size = arguments.size,
                                              .host = host,
                                              .is_process_memory = true});
        break;
      case KFD_IOCTL_SVM_ATTR_SET_FLAGS:
        if (value & KFD_IOCTL_SVM_FLAG_GPU_RO) stop("read-only shared pages");
        break;
      // The pages never move, and are always coherent.
      case KFD_IOCTL_SVM_ATTR_CLR_FLAGS:
      case KFD_IOCTL_SVM_ATTR_GRANULARITY:
      case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
      case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: break;
      default: stop("unknown SVM attribute " + hex(type));
    }
  }
  return 0;
}

// The runtime asks this about the address of a memory fault.
int describe_shared_page(Machine& machine, kfd_ioctl_svm_args& arguments) {
  for (auto& [type, value] : std::span(arguments.attrs, arguments.nattr)) {
    switch (type) {
      case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
      case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: value = KFD_IOCTL_SVM_LOCATION_UNDEFINED; break;
      case KFD_IOCTL_SVM_ATTR_SET_FLAGS: value = KFD_IOCTL_SVM_FLAG_HOST_ACCESS; break;
      case KFD_IOCTL_SVM_ATTR_ACCESS:
        try {
          machine.gpu_with_id(value).pages.find(arguments.start_addr, Access::kRead);
        } catch (const MemoryFault&) {
          type = KFD_IOCTL_SVM_ATTR_NO_ACCESS;
        }
        break;
      default: stop("unknown SVM attribute " + hex(type));
    }
  }
  return 0;
}

// SVM, shared virtual memory, lets a GPU reach the process's own pages at the same addresses.
int handle_svm(Machine& machine, kfd_ioctl_svm_args& arguments) {
  void* const start = reinterpret_cast<void*>(arguments.start_addr);
  if (msync(start, arguments.size, MS_ASYNC)) return EFAULT;  // not all of it is mapped
  switch (arguments.op) {
    case KFD_IOCTL_SVM_OP_SET_ATTR: return share_pages(machine, arguments);
    case KFD_IOCTL_SVM_OP_GET_ATTR: return describe_shared_page(machine, arguments);
  }
  stop("unknown SVM operation " + hex(arguments.op));
}

// How images are tiled, which no copy of plain memory depends on.
int describe_no_tiles(kfd_ioctl_get_tile_config_args& arguments) {
  arguments.num_tile_configs = arguments.num_macro_tile_configs = 0;
  return 0;
}

int create_queue(Machine& machine, kfd_ioctl_create_queue_args& arguments) {
  const u32 type = arguments.queue_type;
  const bool is_sdma = type == KFD_IOC_QUEUE_TYPE_SDMA || type == KFD_IOC_QUEUE_TYPE_SDMA_XGMI;
  if (!is_sdma && type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) stop("unknown queue type " + hex(type));
  const auto make = is_sdma ? make_sdma_queue : make_compute_queue;
  const u32 id = machine.queues.empty() ? 0 : machine.queues.rbegin()->first + 1;
  try {
    auto queue = make(machine.gpu_with_id(arguments.gpu_id), machine.events, arguments);
    machine.queues[arguments.queue_id = id] = std::move(queue);
  } catch (const MemoryFault&) {
    return EFAULT;
  }
  // Nothing reads a doorbell, but the runtime maps them, and needs their offset to be aligned.
  const u64 doorbells = machine.buffers.reserve(2 * kDoorbellsBytes) + kDoorbellsBytes;
  arguments.doorbell_offset = doorbells / kDoorbellsBytes * kDoorbellsBytes;
  return 0;
}

int update_queue(Machine& machine, const kfd_ioctl_update_queue_args& arguments) {
  const auto found = machine.queues.find(arguments.queue_id);
  if (found == machine.queues.end()) return EINVAL;
  found->second->is_active = arguments.queue_percentage && arguments.ring_base_address;
  return 0;
}

int destroy_queue(Machine& machine, const kfd_ioctl_destroy_queue_args& arguments) {
  return machine.queues.erase(arguments.queue_id) ? 0 : EINVAL;
}

}  // namespace

int handle_request(Machine& machine, unsigned long request, void* untyped) {
  // A render node is the same file here, and its requests have the same numbers.
  if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE) stop("unknown kind of request " + hex(request));
  // The size is ignored, since some structs have grown from one release to the next.
#define NUMBER(name) _IOC_NR(AMDKFD_IOC_##name)
  const Untyped arguments{untyped};
  Events& events = machine.events;
  switch (_IOC_NR(request)) {
    case NUMBER(CREATE_EVENT): return events.create(arguments);
    case NUMBER(DESTROY_EVENT):
      return events.destroy(arguments.as<kfd_ioctl_destroy_event_args>().event_id);
    case NUMBER(SET_EVENT): return events.set(arguments.as<kfd_ioctl_set_event_args>().event_id);
    case NUMBER(RESET_EVENT):
      return events.reset(arguments.as<kfd_ioctl_reset_event_args>().event_id);
    case NUMBER(WAIT_EVENTS): return events.wait(arguments);
    case NUMBER(GET_CLOCK_COUNTERS): return read_clocks(arguments);
  }
  const Machine::Lock lock(machine);
  switch (_IOC_NR(request)) {
    case NUMBER(GET_VERSION):
      arguments.as<kfd_ioctl_get_version_args>() = {kKfdMajorVersion, kKfdMinorVersion};
      return 0;
    case NUMBER(GET_PROCESS_APERTURES_NEW): return describe_apertures(machine, arguments);
    case NUMBER(ALLOC_MEMORY_OF_GPU): return allocate(machine, arguments);
    case NUMBER(FREE_MEMORY_OF_GPU): return free_buffer(machine, arguments);
    case NUMBER(MAP_MEMORY_TO_GPU): return set_mapped(machine, arguments, true);
    case NUMBER(UNMAP_MEMORY_FROM_GPU): return set_mapped(machine, arguments, false);
    case NUMBER(AVAILABLE_MEMORY): return report_free_memory(machine, arguments);
    case NUMBER(SVM): return handle_svm(machine, arguments);
    case NUMBER(GET_TILE_CONFIG): return describe_no_tiles(arguments);
    case kExportDmabufRequest: return export_buffer(arguments);
    case NUMBER(CREATE_QUEUE): return create_queue(machine, arguments);
    case NUMBER(UPDATE_QUEUE): return update_queue(machine, arguments);
    case NUMBER(DESTROY_QUEUE): return destroy_queue(machine, arguments);
    case NUMBER(SET_XNACK_MODE): {  // retrying after a page fault: off, and only that can be set
      int& enabled = arguments.as<kfd_ioctl_set_xnack_mode_args>().xnack_enabled;
      if (enabled > 0) return EPERM;
      enabled = 0;
      return 0;
    }
    case kRuntimeEnableRequest:
      // Otherwise the runtime would write a core file of the GPU after each memory fault.
      arguments.as<RuntimeEnableArguments>().capabilities = kDriverDumpsCore;
      return 0;
    // These have nothing to set up: there are no caches or traps, a wave has its own scratch
    // memory, and a GPU has its page table from the start.
    case NUMBER(SET_MEMORY_POLICY):
    case NUMBER(SET_TRAP_HANDLER):
    case NUMBER(SET_SCRATCH_BACKING_VA):
    case NUMBER(ACQUIRE_VM): return 0;
  }
  stop("unknown driver request " + hex(_IOC_NR(request)));
}

}  // namespace emulator
