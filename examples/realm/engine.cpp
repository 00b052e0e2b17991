// Realm, the runtime under Legion, as an engine. It wraps the job's buffers as external instances,
// and moves each pattern with one IndexSpace::copy.

#include <dmabench.h>
#include <realm.h>
#include <realm/cuda/cuda_access.h>

#include <memory>
#include <string>
#include <vector>

// From the driver, which Realm loads. Declaring it here spares a build without a GPU the toolkit.
extern "C" int cuStreamSynchronize(void* stream);

namespace {

using namespace Realm;
using Axes = std::vector<int>;

// What is kept from `prepare` to `release`.
struct Transfer {
  IndexSpaceGeneric space;
  std::vector<CopySrcDstField> src{1}, dst{1};
  Event done;
};

int start(const dmabench_job* job) {
  const std::string backend = job->backend, device = std::to_string(job->device);
  // Standard output is buffered, so Realm's last words there would be lost when it aborts.
  std::vector<const char*> words = {"realm", "-logfile", "stderr", "-ll:csize", "16"};
  if (backend == "cuda") {
    // Only the pools for staging are used, and small ones let a new worker start sooner.
    words.insert(words.end(), {"-ll:gpu_ids", device.c_str(), "-ll:fsize", "16", "-ll:zsize", "16",
                               "-ll:ib_fsize", "1024", "-ll:ib_zsize", "128"});
  } else if (backend == "cpu") {
    words.insert(words.end(), {"-level", "gpu=6"});  // no complaint that there is no GPU
  } else {
    return dmabench_error(job, "this engine needs the cpu or the cuda backend");
  }
  int count = words.size();
  words.push_back(nullptr);
  auto argv = const_cast<char**>(words.data());
  return Runtime().init(&count, &argv) ? 0 : dmabench_error(job, "Realm did not start");
}

std::unique_ptr<ExternalInstanceResource> resource_of(const dmabench_side& side) {
  if (!side.on_host) {
    return std::make_unique<ExternalCudaMemoryResource>(side.device, side.base, side.buffer_bytes);
  }
  if (std::string(side.memory) == "pinned") {
    return std::make_unique<ExternalCudaPinnedHostResource>(side.base, side.buffer_bytes);
  }
  return std::make_unique<ExternalMemoryResource>(side.base, side.buffer_bytes);
}

// An instance with one field in one affine piece.
template <int N>
RegionInstance wrap(const dmabench_side& side, const Axes& axes, Rect<N, long long> box, int size) {
  auto* piece = new AffineLayoutPiece<N, long long>;  // the layout owns it
  piece->bounds = box;
  piece->offset = side.offset;
  for (int k = 0; k < N; ++k) piece->strides[k] = axes.empty() ? size : side.strides[axes[k]];

  InstanceLayout<N, long long> layout;
  layout.space = box;
  layout.bytes_used = side.buffer_bytes;
  layout.alignment_reqd = 1;
  layout.fields[0] = {0, 0, size};
  layout.piece_lists.resize(1);
  layout.piece_lists[0].pieces.push_back(piece);

  const auto resource = resource_of(side);
  RegionInstance instance;
  RegionInstance::create_external_instance(instance, resource->suggested_memory(), layout,
                                           *resource, ProfilingRequestSet())
      .external_wait();
  return instance;
}

// Realm's rank is a template argument, so this counts up to that of `axes`.
template <int N = 1>
Transfer* describe(const dmabench_job* job, const Axes& axes) {
  if constexpr (N < REALM_MAX_DIM) {
    if (axes.size() > N) return describe<N + 1>(job, axes);
  }
  Rect<N, long long> box;
  for (int k = 0; k < N; ++k) {
    box.lo[k] = 0;
    box.hi[k] = axes.empty() ? 0 : job->shape[axes[k]] - 1;
  }
  const int size = job->itemsize;
  auto* transfer = new Transfer;
  transfer->space = box;
  transfer->dst[0].set_field(wrap(job->dst, axes, box, size), 0, size);
  if (job->op == DMABENCH_COPY) {
    transfer->src[0].set_field(wrap(job->src, axes, box, size), 0, size);
  } else {
    transfer->src[0].set_fill(job->value, size);
  }
  return transfer;
}

int prepare(const dmabench_job* job, void** state) {
  if (dmabench_is_indexed(job)) return dmabench_skip(job, "this adapter has no index lists");
  Axes axes;  // innermost first, as Realm has them, and without those of length 1
  for (int axis = job->rank - 1; axis >= 0; --axis) {
    if (job->shape[axis] == 1) continue;
    if (job->dst.strides[axis] < 0 || job->src.strides[axis] < 0) {
      return dmabench_skip(job, "Realm's strides are unsigned");
    }
    axes.push_back(axis);
  }
  if (axes.size() > REALM_MAX_DIM) return dmabench_skip(job, "more axes than REALM_MAX_DIM");
  for (const dmabench_side* side : {&job->dst, &job->src}) {
    if (side->base && !resource_of(*side)->suggested_memory().exists()) {
      return dmabench_skip(job, "Realm was not started on this buffer's device");
    }
  }
  *state = describe(job, axes);
  return 0;
}

int wait_until_done(const dmabench_job* job) {
  static_cast<Transfer*>(job->state)->done.external_wait();
  return 0;
}

int release(const dmabench_job* job) {
  const std::unique_ptr<Transfer> transfer(static_cast<Transfer*>(job->state));
  transfer->dst[0].inst.destroy();
  if (job->op == DMABENCH_COPY) transfer->src[0].inst.destroy();
  return 0;
}

int stop(const dmabench_job*) {
  Runtime::get_runtime().shutdown();
  return Runtime::get_runtime().wait_for_shutdown();
}

}  // namespace

DMABENCH_EXPORT int realm(const dmabench_job* job) {
  // Realm copies on streams of its own, so it must not start before the job's is idle.
  if (job->stream && cuStreamSynchronize(job->stream) != 0) {
    return dmabench_error(job, "cuStreamSynchronize failed");
  }
  auto* transfer = static_cast<Transfer*>(job->state);
  transfer->done = transfer->space.copy(transfer->src, transfer->dst, ProfilingRequestSet());
  return 0;
}

DMABENCH_STEPS(realm) {
  steps->version = Runtime::get_library_version();
  steps->start = start;
  steps->prepare = prepare;
  steps->wait = wait_until_done;
  steps->release = release;
  steps->stop = stop;
}
