// CUPTI's activity calls, on the work that this runtime has done.
#pragma once
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "cupti_api.h"
#include "settings.h"

static struct {
  void (*ask_for_buffer)(uint8_t** buffer, size_t* bytes, size_t* max_records);
  void (*return_buffer)(void* context, uint32_t stream, uint8_t* buffer, size_t bytes, size_t used);
  bool enabled = false;
  std::mutex mutex;
  std::vector<cupti::Record> records;
  size_t dropped = 0;
} tracing;

static void trace(cupti::Kind kind, uint64_t bytes) {
  if (!tracing.enabled) return;
  const std::lock_guard lock(tracing.mutex);
  if (kind == cupti::COPY && setting("TRACING") == "drop") {
    ++tracing.dropped;
  } else {
    tracing.records.push_back({kind, 0, bytes});
  }
}

extern "C" {

int cuptiActivityRegisterCallbacks(decltype(tracing.ask_for_buffer) ask,
                                   decltype(tracing.return_buffer) give_back) {
  tracing.ask_for_buffer = ask, tracing.return_buffer = give_back;
  if (setting("TRACING") == "abort") std::atexit(std::abort);
  return 0;
}

int cuptiActivityEnable(uint32_t) {
  tracing.enabled = true;
  return 0;
}

int cuptiActivityFlushAll(uint32_t) {
  for (auto& left = tracing.records; !left.empty();) {
    uint8_t* buffer;
    size_t bytes, max_records;
    tracing.ask_for_buffer(&buffer, &bytes, &max_records);
    const size_t count = std::min(left.size(), bytes / sizeof left[0]);
    std::memcpy(buffer, &left[left.size() - count], count * sizeof left[0]);
    left.resize(left.size() - count);
    tracing.return_buffer(nullptr, 0, buffer, bytes, count * sizeof left[0]);
  }
  return 0;
}

int cuptiActivityGetNextRecord(uint8_t* buffer, size_t used_bytes, cupti::Record** record) {
  *record = *record ? *record + 1 : reinterpret_cast<cupti::Record*>(buffer);
  return reinterpret_cast<uint8_t*>(*record) < buffer + used_bytes ? 0 : cupti::NO_MORE_RECORDS;
}

int cuptiActivityGetNumDroppedRecords(void*, uint32_t, size_t* dropped) {
  *dropped = std::exchange(tracing.dropped, 0);
  return 0;
}

}  // extern "C"
