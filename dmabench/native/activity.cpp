// Counts CUPTI's activity records; see activity.h.
#include "activity.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>

#include "cupti_api.h"

namespace {

constexpr size_t BUFFER_BYTES = 4 << 20;

void* cupti_library;
std::atomic<u64> copies, memsets, launches, bytes, dropped;

template <class... Arguments>
auto function_named(const char* name) {
  void* const found = dlsym(cupti_library, name);
  if (!found) throw std::runtime_error(std::string("CUPTI has no ") + name);
  return reinterpret_cast<int (*)(Arguments...)>(found);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  if (const int code = function_named<Arguments...>(name)(arguments...)) {
    const char* meaning = "an unknown error";
    function_named<int, const char**>("cuptiGetResultString")(code, &meaning);
    throw std::runtime_error(std::string(name) + " answered " + meaning);
  }
}

int (*next_record)(u8*, size_t, cupti::Record**);
int (*dropped_records)(void*, u32, size_t*);

// Reading CUPTI's count resets it. If it cannot be read, assume that a record was lost.
void count_dropped(void* context, u32 stream) {
  size_t lost = 0;
  dropped += dropped_records(context, stream, &lost) ? 1 : lost;
}

// With no buffer, CUPTI drops the records and says so.
void give_buffer(u8** buffer, size_t* size_bytes, size_t* max_records) {
  *buffer = static_cast<u8*>(std::calloc(1, BUFFER_BYTES));
  *size_bytes = *buffer ? BUFFER_BYTES : 0;
  *max_records = 0;
}

void take_buffer(void* context, u32 stream, u8* buffer, size_t, size_t used_bytes) {
  cupti::Record* record = nullptr;
  int code = cupti::NO_MORE_RECORDS;
  while (used_bytes && !(code = next_record(buffer, used_bytes, &record))) {
    switch (record->kind) {
      case cupti::COPY:
      case cupti::PEER_COPY: ++copies, bytes += record->bytes; break;
      case cupti::MEMSET: ++memsets, bytes += record->bytes; break;
      case cupti::KERNEL: ++launches; break;
    }
  }
  if (code != cupti::NO_MORE_RECORDS) ++dropped;
  count_dropped(context, stream);
  std::free(buffer);
}

}  // namespace

void start_activity(const std::string& library) {
  cupti_library = dlopen(library.c_str(), RTLD_NOW);
  if (!cupti_library) throw std::runtime_error(dlerror());
  next_record = function_named<u8*, size_t, cupti::Record**>("cuptiActivityGetNextRecord");
  dropped_records = function_named<void*, u32, size_t*>("cuptiActivityGetNumDroppedRecords");
  call("cuptiActivityRegisterCallbacks", give_buffer, take_buffer);
  for (const u32 kind : {cupti::COPY, cupti::PEER_COPY, cupti::MEMSET, cupti::KERNEL}) {
    call("cuptiActivityEnable", kind);
  }
}

std::map<std::string, u64> activity_so_far(bool flush) {
  if (flush) {
    call("cuptiActivityFlushAll", cupti::FLUSH_FORCED);
    count_dropped(nullptr, 0);
  }
  return {{"copies", copies},
          {"memsets", memsets},
          {"launches", launches},
          {"bytes", bytes},
          {"dropped", dropped}};
}
