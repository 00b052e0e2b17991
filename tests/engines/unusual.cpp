// Engines that use threads, throw, loop or record in odd ways. Each does a 2-D copy of bytes.
#include <dmabench.h>

#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

dmabench_row row_numbered(const dmabench_job* job, int64_t number) {
  dmabench_row row = DMABENCH_ROW_INIT;
  row.dst_offset = job->dst.offset + number * job->dst.strides[0];
  row.src_offset = job->src.offset + number * job->src.strides[0];
  row.bytes = job->shape[1];
  return row;
}

void copy_rows(const dmabench_job* job, int64_t first, int64_t step, bool recorded) {
  for (int64_t number = first; number < job->shape[0]; number += step) {
    const dmabench_row row = row_numbered(job, number);
    if (recorded) dmabench_record(job, &row);
    memcpy(job->dst.base + row.dst_offset, job->src.base + row.src_offset, row.bytes);
  }
}

}  // namespace

DMABENCH_EXPORT const int table[4] = {};

DMABENCH_EXPORT int threaded(const dmabench_job* job) {
  std::vector<std::thread> threads;
  for (int k = 0; k < 4; ++k) threads.emplace_back(copy_rows, job, k, 4, true);
  for (std::thread& thread : threads) thread.join();
  return 0;
}

// Each run also records a wrong row through the jobs of the first run and of the last one.
DMABENCH_EXPORT int recording_in_old_jobs(const dmabench_job* job) {
  static const dmabench_job *first = job, *last = job;
  const dmabench_row row = row_numbered(job, -1);
  for (const dmabench_job* old : {first, last}) {
    if (old != job) dmabench_record(old, &row);
  }
  last = job;
  copy_rows(job, 0, 1, true);
  return 0;
}

// One row for the whole transfer, in which the parameters replace cells.
DMABENCH_EXPORT int one_row(const dmabench_job* job) {
  dmabench_row row = row_numbered(job, 0);
  row.rows = job->shape[0] / 2, row.planes = 2;
  row.dst_pitch = job->dst.strides[0], row.dst_plane_pitch = row.rows * row.dst_pitch;
  row.src_pitch = job->src.strides[0], row.src_plane_pitch = row.rows * row.src_pitch;
  row.total_bytes = job->shape[0] * job->shape[1];
#define REPLACE(cell)                                \
  if (const char* text = dmabench_param(job, #cell)) \
  row.cell = *text ? std::atoll(text) : DMABENCH_EMPTY
  REPLACE(size);
  REPLACE(dst_offset);
  REPLACE(bytes);
  REPLACE(rows);
  REPLACE(src_pitch);
  REPLACE(dst_plane_pitch);
  REPLACE(total_bytes);
  REPLACE(value_bytes);
  dmabench_record(job, &row);
  copy_rows(job, 0, 1, false);
  return 0;
}

DMABENCH_EXPORT int counting_in_slices(const dmabench_job* job) {
  for (int64_t number = 0; number < job->shape[0]; ++number) {
    dmabench_row row = row_numbered(job, number);
    row.slice = number, row.total_bytes = row.bytes;
    dmabench_record(job, &row);
  }
  copy_rows(job, 0, 1, false);
  return 0;
}

DMABENCH_EXPORT int looping(const dmabench_job* job) {
  const dmabench_row row = row_numbered(job, 0);
  for (;;) dmabench_record(job, &row);
}

DMABENCH_EXPORT int looping_until_told(const dmabench_job* job) {
  const dmabench_row row = row_numbered(job, 0);
  while (!dmabench_record(job, &row)) {
  }
  return 1;
}

DMABENCH_EXPORT int hanging(const dmabench_job*) {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

DMABENCH_EXPORT int with_bad_steps(const dmabench_job*) { return 0; }

DMABENCH_STEPS(with_bad_steps) {
  steps->version = "1";
  throw std::runtime_error("no licence");
}

DMABENCH_EXPORT int throwing(const dmabench_job*) { throw std::out_of_range("no such channel"); }

DMABENCH_EXPORT int throwing_a_number(const dmabench_job*) { throw 5; }

DMABENCH_EXPORT int failing_in_a_thread(const dmabench_job* job) {
  std::thread(dmabench_error, job, "a bad \xff byte").join();
  copy_rows(job, 0, 1, true);
  return 0;
}

DMABENCH_EXPORT int recording_only_when_told(const dmabench_job* job) {
  static int64_t unrecorded_runs = 0;
  if (dmabench_param(job, "report")) {
    return dmabench_skip(job, std::to_string(unrecorded_runs).c_str());
  }
  unrecorded_runs += !job->recording;
  copy_rows(job, 0, 1, job->recording);
  return 0;
}
