// The calls on streams and events.
#pragma once
#include <algorithm>
#include <chrono>
#include <thread>

#include "links.h"
#include "state.h"

namespace {

size_t open_events = 0;

void flush_caches() {
  std::this_thread::sleep_for(std::chrono::milliseconds(number("FLUSH_MS", 0)));
}

}  // namespace

extern "C" {

int hipStreamCreateWithFlags(Stream** stream, unsigned) {
  ENTER;
  return answer(stream, streams.emplace_back(new Stream{current_device}));
}

// The object stays, since events and other streams may still refer to it.
int hipStreamDestroy(Stream* stream) {
  ENTER;
  const auto found = std::find(streams.begin(), streams.end(), stream);
  if (found == streams.end()) return INVALID_HANDLE;
  stream->finish();
  streams.erase(found);
  return SUCCESS;
}

int hipStreamSynchronize(Stream* stream) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  stream = or_default(stream);
  if (stream->capture) return CAPTURE_UNSUPPORTED;
  stream->finish();
  return SUCCESS;
}

int hipStreamQuery(Stream* stream) {
  ENTER;
  stream->start_in_background();
  return NOT_READY;
}

int hipEventCreateWithFlags(Event** event, unsigned flags) {
  ENTER;
  if (flags & ~(EVENT_DISABLE_TIMING | EVENT_DISABLE_SYSTEM_FENCE)) return INVALID_VALUE;
  ++open_events;
  return answer(event, new Event{current_device, flags});
}

int hipEventCreate(Event** event) { return hipEventCreateWithFlags(event, 0); }

int hipEventQuery(const Event* event) {
  ENTER;
  if (capture_forbids()) return CAPTURE_UNSUPPORTED;
  return event->is_pending() ? NOT_READY : SUCCESS;
}

int hipEventDestroy(Event* event) {
  ENTER;
  --open_events;
  if (event->is_pending()) {
    event->stream->add([event] { delete event; });
  } else {
    delete event;
  }
  return SUCCESS;
}

int hipEventRecord(Event* event, Stream* stream) {
  ENTER;
  stream = or_default(stream);
  if (event->device != stream->device) return INVALID_HANDLE;
  const auto time = event->milliseconds = std::make_shared<double>();
  stream->add([event, stream, time, issued = latest_milliseconds] {
    if (!(event->flags & EVENT_DISABLE_SYSTEM_FENCE)) flush_caches();
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    stream->milliseconds = std::max(stream->milliseconds, issued);
    *time = has_own_clock() ? stream->milliseconds
                            : std::chrono::duration<double, std::milli>(now).count();
  });
  event->stream = stream, event->position = stream->queued();
  return SUCCESS;
}

int hipStreamWaitEvent(Stream* stream, const Event* event, unsigned) {
  ENTER;
  if (event->stream) stream->waits.push_back({stream->queued(), event->position, event->stream});
  stream->add([stream, time = event->milliseconds] {
    if (time) stream->milliseconds = std::max(stream->milliseconds, *time);
  });
  return SUCCESS;
}

int hipEventElapsedTime(float* milliseconds, const Event* start, const Event* end) {
  ENTER;
  for (const Event* event : {start, end}) {
    if (!event->stream || event->flags & EVENT_DISABLE_TIMING) return INVALID_HANDLE;
    if (event->device != start->device) return INVALID_HANDLE;
    if (event->is_pending()) return NOT_READY;
  }
  return answer(milliseconds, float(*end->milliseconds - *start->milliseconds));
}

}  // extern "C"
