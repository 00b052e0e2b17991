/* The interface of an engine in a shared library. It is C99 and C++, with nothing to link.
 *
 *   #include <dmabench.h>
 *
 *   DMABENCH_EXPORT int my_engine(const dmabench_job* job) { ... return 0; }
 *
 *   cc -shared -fPIC -I"$(dmabench include-dir)" mine.c -o libmine.so
 *   dmabench check --path ./libmine.so:my_engine
 *
 * Each struct starts with its size, and gains fields only at its end or in its reserved words, so
 * a library that is built with this header loads in every later release.
 */
#ifndef DMABENCH_H
#define DMABENCH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Gives a function its plain name in the library, even in C++ or with -fvisibility=hidden. */
#ifdef __cplusplus
#define DMABENCH_EXPORT extern "C" __attribute__((visibility("default")))
extern "C" {
#else
#define DMABENCH_EXPORT __attribute__((visibility("default")))
#endif

#define DMABENCH_MAX_RANK 32
#define DMABENCH_EMPTY INT64_MIN /* a cell of a row that has no number */

enum { DMABENCH_COPY = 1, DMABENCH_FILL = 2 };

/* A source or a destination. Offsets and strides are in bytes; a stride may be negative or 0. */
typedef struct dmabench_side {
  size_t size;            /* of the fields that dmabench has filled; the reserved words are 0 */
  unsigned char* base;    /* the buffer's start, a multiple of 256; the sides may share it */
  unsigned char* first;   /* element [0, 0, ...], which is at base + offset */
  int64_t offset;         /* of that element */
  const int64_t* strides; /* one for each axis */
  int64_t buffer_bytes;   /* the buffer's length */
  const char* memory;     /* "device", "pool", "pinned", "pageable" or "managed" */
  int on_host;            /* whether it is host memory, as all is on the cpu backend */
  int device;             /* whose memory it is; that differs from the job's between two GPUs */
  /* The side's index list, on the host and on the job's device; NULL if it has none. Place i on
   * axis 0 lies at offset + indices[i] * strides[0], and -1 on either side leaves it out. */
  const int64_t *indices, *device_indices; /* shape[0] entries, aligned to 8 bytes */
  uint64_t reserved[22];
} dmabench_side;

/* One operation in the ledger: a run of bytes, repeated over rows and planes. */
typedef struct dmabench_row {
  size_t size;
  int64_t dst_offset, src_offset, bytes; /* a memset has no src_offset */
  int64_t rows, dst_pitch, src_pitch;
  int64_t planes, dst_plane_pitch, src_plane_pitch;
  int64_t total_bytes; /* the engine's own counter after this operation */
  int64_t slice;       /* where this changes, the counter starts again from 0 */
  const void* value;   /* the bytes that a memset repeats */
  int64_t value_bytes;
} dmabench_row;

/* A row with every cell empty. An empty `rows` or `planes` means 1. */
#define DMABENCH_ROW_INIT \
  {sizeof(dmabench_row),  \
   DMABENCH_EMPTY,        \
   DMABENCH_EMPTY,        \
   DMABENCH_EMPTY,        \
   1,                     \
   DMABENCH_EMPTY,        \
   DMABENCH_EMPTY,        \
   1,                     \
   DMABENCH_EMPTY,        \
   DMABENCH_EMPTY,        \
   DMABENCH_EMPTY,        \
   DMABENCH_EMPTY,        \
   NULL,                  \
   0}

/* What the functions below call. It is not for an engine's own use. */
typedef struct dmabench_calls {
  size_t size;
  int (*record)(void* context, const dmabench_row* row);
  void (*staged)(void* context, int64_t bytes);
  int (*skip)(void* context, const char* reason);
  int (*error)(void* context, const char* text);
  const char* (*param)(void* context, const char* name);
} dmabench_calls;

/* One run of one pattern. For `start` and `stop` it has only a backend and a device. */
typedef struct dmabench_job {
  size_t size;
  const dmabench_calls* calls;
  void* context;
  const char* backend;        /* "cpu", "cuda", "hip" or "hip-on-cuda" */
  int device;                 /* it is the thread's current one */
  int recording;              /* 0 while dmabench_record does nothing */
  void* stream;               /* a CUstream or a hipStream_t; NULL on cpu */
  void* state;                /* what `prepare` left */
  const char* name;           /* the pattern's */
  int op;                     /* DMABENCH_COPY or DMABENCH_FILL */
  int rank;                   /* from 0 to DMABENCH_MAX_RANK */
  const int64_t* shape;       /* a length may be 0 */
  int64_t itemsize;           /* from 1 to 4,096 bytes */
  const unsigned char* value; /* a fill's element, in host memory; NULL in a copy */
  dmabench_side dst;
  dmabench_side src; /* in a fill its base is NULL, its strides are 0 and its memory is "" */
} dmabench_job;

/* Adds a row to the ledger, from any thread. Call it before you issue the operation.
 * It returns 0, or 1 once the ledger has stalled: the engine may then as well return. */
static inline int dmabench_record(const dmabench_job* job, const dmabench_row* row) {
  if (__builtin_expect(job->recording, 0)) {
    /* Only this copy escapes, so the compiler can leave the row unbuilt in a timed run. */
    const dmabench_row copy = *row;
    return job->calls->record(job->context, &copy);
  }
  return 0;
}

/* Tells --profiler of one copy or memset that is no part of the transfer. */
static inline void dmabench_staged(const dmabench_job* job, int64_t bytes) {
  if (job->recording) job->calls->staged(job->context, bytes);
}

/* Return this to skip a pattern that the engine cannot express. The reason is copied. */
static inline int dmabench_skip(const dmabench_job* job, const char* reason) {
  return job->calls->skip(job->context, reason);
}

/* Return this to end the case as `crashed`, in your own words. The text is copied. */
static inline int dmabench_error(const dmabench_job* job, const char* text) {
  return job->calls->error(job->context, text);
}

/* The text of a --param, or NULL if it was not given. */
static inline const char* dmabench_param(const dmabench_job* job, const char* name) {
  return job->calls->param(job->context, name);
}

/* Whether either side has an index list. */
static inline int dmabench_is_indexed(const dmabench_job* job) {
  return job->dst.indices || job->src.indices;
}

/* A piece of the pattern that is contiguous on both sides, and lies within one entry of any index
 * lists. To visit them all, in C order:
 *
 *   for (dmabench_chunk chunk = DMABENCH_CHUNK_INIT; dmabench_next_chunk(job, &chunk);) ...
 */
typedef struct dmabench_chunk {
  int64_t dst_offset, src_offset;   /* from each base; in a fill, src_offset is DMABENCH_EMPTY */
  int64_t bytes;                    /* whole elements */
  int64_t index[DMABENCH_MAX_RANK]; /* of its first element; on axis 0, its place in any lists */
  int outer_axes;                   /* how many axes lie outside a chunk */
} dmabench_chunk;

#define DMABENCH_CHUNK_INIT {0, 0, 0, {0}, 0}

/* Moves to the start of the first place on axis 0, from `place` on, that no list leaves out. */
static inline int dmabench_listed_place_(const dmabench_job* job, dmabench_chunk* chunk,
                                         int64_t place) {
  for (; place < job->shape[0]; ++place) {
    const int64_t to = job->dst.indices ? job->dst.indices[place] : place;
    const int64_t from = job->src.indices ? job->src.indices[place] : place;
    if (to < 0 || from < 0) continue;
    chunk->index[0] = place;
    chunk->dst_offset = job->dst.offset + to * job->dst.strides[0];
    if (job->op == DMABENCH_COPY) chunk->src_offset = job->src.offset + from * job->src.strides[0];
    return 1;
  }
  return 0;
}

static inline int dmabench_first_chunk_(const dmabench_job* job, dmabench_chunk* chunk) {
  const int is_copy = job->op == DMABENCH_COPY, listed = dmabench_is_indexed(job);
  for (int axis = 0; axis < job->rank; ++axis) {
    if (job->shape[axis] == 0) return 0;
  }
  chunk->dst_offset = job->dst.offset;
  chunk->src_offset = is_copy ? job->src.offset : DMABENCH_EMPTY;
  chunk->bytes = job->itemsize;
  for (chunk->outer_axes = job->rank; chunk->outer_axes > listed; --chunk->outer_axes) {
    const int axis = chunk->outer_axes - 1;
    const int is_packed = job->dst.strides[axis] == chunk->bytes &&
                          (!is_copy || job->src.strides[axis] == chunk->bytes);
    if (!is_packed && job->shape[axis] > 1) break;
    chunk->bytes *= job->shape[axis];
  }
  return !listed || dmabench_listed_place_(job, chunk, 0);
}

/* Moves to the first chunk, or to the next. It returns 0 when there is none. */
static inline int dmabench_next_chunk(const dmabench_job* job, dmabench_chunk* chunk) {
  if (chunk->bytes == 0) return dmabench_first_chunk_(job, chunk);
  for (int axis = chunk->outer_axes - 1; axis >= 0; --axis) {
    if (axis == 0 && dmabench_is_indexed(job)) {
      return dmabench_listed_place_(job, chunk, chunk->index[0] + 1);
    }
    const int64_t steps = chunk->index[axis] + 1 < job->shape[axis] ? 1 : -chunk->index[axis];
    chunk->index[axis] += steps;
    chunk->dst_offset += steps * job->dst.strides[axis];
    chunk->src_offset += steps * job->src.strides[axis];
    if (steps == 1) return 1;
  }
  return 0;
}

/* The optional steps around an engine's run function. Each returns as that function does.
 * Only the run function and `wait` are timed. */
typedef struct dmabench_steps {
  size_t size;
  const char* version; /* of the engine, for the results; it is read after `start` */
  /* Once in a process, even if several engines share the function. */
  int (*start)(const dmabench_job* job);
  /* For a pattern at these addresses. Jobs have *state as their `state` until `release`. */
  int (*prepare)(const dmabench_job* job, void** state);
  /* After each run, with the same job: until the work is done, or queued on job->stream. */
  int (*wait)(const dmabench_job* job);
  /* When the addresses change or the case ends, while the buffers still exist. */
  int (*release)(const dmabench_job* job);
  /* At the process's clean exit. */
  int (*stop)(const dmabench_job* job);
  uint64_t reserved[25];
} dmabench_steps;

/* Gives an engine its steps, in the body that follows:
 *
 *   DMABENCH_STEPS(my_engine) {
 *     steps->version = "1.2";
 *     steps->prepare = prepare;
 *   }
 */
#define DMABENCH_STEPS(engine)                                            \
  DMABENCH_EXPORT void dmabench_steps_of_##engine(dmabench_steps* steps); \
  DMABENCH_EXPORT void dmabench_steps_of_##engine(dmabench_steps* steps)

#ifdef __cplusplus
}
#endif
#endif
