/* An engine that uses all of dmabench.h, and does every pattern. Its parameters plant faults. */
#define _POSIX_C_SOURCE 200809L
#include <dmabench.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char version[64];

static int is_set(const dmabench_job* job, const char* name, const char* text) {
  const char* given = dmabench_param(job, name);
  return given && strcmp(given, text) == 0;
}

static int misbehave(const dmabench_job* job, const char* step) {
  if (is_set(job, "abort", step)) abort();
  while (is_set(job, "hang", step)) pause();
  if (is_set(job, "skip", step)) return dmabench_skip(job, "not today");
  if (is_set(job, "error", step)) return dmabench_error(job, "the ring is full");
  return is_set(job, "status", step) ? 7 : 0;
}

static void move_chunk(const dmabench_job* job, const dmabench_chunk* chunk) {
  unsigned char* dst = job->dst.base + chunk->dst_offset;
  if (job->op == DMABENCH_COPY) {
    memcpy(dst, job->src.base + chunk->src_offset, (size_t)chunk->bytes);
    return;
  }
  for (int64_t at = 0; at < chunk->bytes; at += job->itemsize) {
    memcpy(dst + at, job->value, (size_t)job->itemsize);
  }
}

DMABENCH_EXPORT int whole(const dmabench_job* job) {
  dmabench_row row = DMABENCH_ROW_INIT;
  if (job->state != job->dst.first) return dmabench_error(job, "the state is not this buffer's");
  row.total_bytes = 0;
  row.value = job->value;
  row.value_bytes = job->value ? job->itemsize : 0;
  for (dmabench_chunk chunk = DMABENCH_CHUNK_INIT; dmabench_next_chunk(job, &chunk);) {
    row.dst_offset = chunk.dst_offset;
    row.src_offset = chunk.src_offset;
    row.bytes = chunk.bytes;
    row.total_bytes += chunk.bytes;
    dmabench_record(job, &row);
    move_chunk(job, &chunk);
  }
  return misbehave(job, "run");
}

static int start(const dmabench_job* job) {
  if (*version) return dmabench_error(job, "started twice");
  snprintf(version, sizeof version, "1.2 on %s %d", job->backend, job->device);
  return 0;
}

static int prepare(const dmabench_job* job, void** state) {
  *state = job->dst.first;
  return misbehave(job, "prepare");
}

static int wait_for_it(const dmabench_job* job) { return misbehave(job, "wait"); }

static int release(const dmabench_job* job) {
  return job->state == job->dst.first ? misbehave(job, "release") : 1;
}

static int stop(const dmabench_job* job) {
  fprintf(stderr, "stopped on %s\n", job->backend);
  return 0;
}

DMABENCH_STEPS(whole) {
  steps->version = version;
  steps->start = start;
  steps->prepare = prepare;
  steps->wait = wait_for_it;
  steps->release = release;
  steps->stop = stop;
}

static void describe_side(char* text, const dmabench_side* side) {
  sprintf(text + strlen(text), " [%s %d %d %ld %ld %ld %ld]", side->memory, side->on_host,
          side->device, (long)side->buffer_bytes, (long)side->offset,
          (long)(side->first - side->base), (long)side->strides[0]);
}

/* Gives its job as the reason for a skip. */
DMABENCH_EXPORT int describe(const dmabench_job* job) {
  char text[1000];
  const char* piece = dmabench_param(job, "piece");
  sprintf(text, "%s %s %d stream=%d recording=%d op=%d %dx%ldx%ld piece=%s", job->name,
          job->backend, job->device, job->stream != NULL, job->recording, job->op, job->rank,
          (long)job->shape[0], (long)job->itemsize, piece ? piece : "none");
  describe_side(text, &job->dst);
  describe_side(text, &job->src);
  dmabench_staged(job, 1);
  return dmabench_skip(job, text);
}

DMABENCH_STEPS(describe) {
  steps->start = start;
  steps->stop = stop;
}
