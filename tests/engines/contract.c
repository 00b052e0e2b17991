#include <dmabench.h>

int my_engine(const dmabench_job* job) {
  if (job->op != DMABENCH_COPY || job->rank != 1) return dmabench_skip(job, "1-D copies only");
  for (int64_t i = 0; i < job->shape[0]; ++i) {
    dmabench_row row = DMABENCH_ROW_INIT;
    row.dst_offset = job->dst.offset + i * job->dst.strides[0];
    row.src_offset = job->src.offset + i * job->src.strides[0];
    row.bytes = job->itemsize;
    row.total_bytes = (i + 1) * job->itemsize;
    dmabench_record(job, &row);
    memcpy(job->dst.base + row.dst_offset, job->src.base + row.src_offset, job->itemsize);
  }
  return 0;
}
