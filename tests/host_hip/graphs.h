// The calls that capture a stream's work as a graph, and replay it.
#pragma once
#include <utility>

#include "state.h"

namespace {

// AMD's runtime instantiates a graph by recursion, with about this much stack for each node.
[[gnu::noinline]] void visit_nodes(size_t count) {
  volatile char frame[160];
  frame[0] = 0;
  if (count) visit_nodes(count - 1);
  frame[1] = frame[0];  // keeps the frame alive across the call
}

}  // namespace

extern "C" {

int hipStreamBeginCapture(Stream* stream, int mode) {
  ENTER;
  if (stream->capture) return INVALID_VALUE;
  stream->is_capture_strict = mode != RELAXED_CAPTURE;
  strict_captures += stream->is_capture_strict;
  return answer(&stream->capture, new Graph);
}

int hipStreamIsCapturing(Stream* stream, int* status) {
  ENTER;
  return answer(status, int(stream && stream->capture));
}

int hipThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return SUCCESS;
}

int hipStreamEndCapture(Stream* stream, Graph** graph) {
  ENTER;
  strict_captures -= std::exchange(stream->is_capture_strict, false);
  return stream->capture ? answer(graph, std::exchange(stream->capture, nullptr)) : INVALID_VALUE;
}

int hipGraphInstantiateWithFlags(Graph** runnable, const Graph* graph, unsigned long long) {
  visit_nodes(graph->size());
  return answer(runnable, new Graph(*graph));
}

int hipGraphLaunch(const Graph* runnable, Stream* stream) {
  ENTER;
  // One place in the queue, however many nodes it has.
  stream->add([nodes = *runnable] {
    for (const Work& work : nodes) work();
  });
  return SUCCESS;
}

int hipGraphDestroy(Graph* graph) {
  delete graph;
  return SUCCESS;
}

int hipGraphExecDestroy(Graph* runnable) { return hipGraphDestroy(runnable); }

}  // extern "C"
