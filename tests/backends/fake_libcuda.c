/* Just enough of libcuda for a backend to list its GPUs and reach its first compile.
 *
 * FAKE_CUDA_VERSION  what cuDriverGetVersion gives, such as 13000; 0 fails, as the toolkit's stub
 * does FAKE_CUDA_GPUS     their architectures, such as "70 90" FAKE_CUDA_INIT     "fail", "abort"
 * or "hang"
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOT_INITIALIZED = 3, STUB_LIBRARY = 34, DRIVER_MISMATCH = 803 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static int gpus[4], count;

int cuDriverGetVersion(int* version) {
  *version = atoi(getenv("FAKE_CUDA_VERSION"));
  return *version ? 0 : STUB_LIBRARY;
}

int cuInit(unsigned flags) {
  const char* how = getenv("FAKE_CUDA_INIT");
  if (!strcmp(how, "abort")) abort();
  if (!strcmp(how, "hang")) sleep(60);
  if (!strcmp(how, "fail")) return DRIVER_MISMATCH;
  count = sscanf(getenv("FAKE_CUDA_GPUS"), "%d %d %d %d", gpus, gpus + 1, gpus + 2, gpus + 3);
  return 0;
}

int cuDeviceGetCount(int* answer) {
  *answer = count;
  return count > 0 ? 0 : NOT_INITIALIZED;
}

int cuDeviceGet(int* device, int number) {
  *device = number;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = 0;
  if (attribute == CAPABILITY_MAJOR) *value = gpus[device] / 10;
  if (attribute == CAPABILITY_MINOR) *value = gpus[device] % 10;
  return 0;
}

int cuDeviceGetName(char* name, int bytes, int device) {
  snprintf(name, bytes, "no GPU");
  return 0;
}

int cuDeviceGetPCIBusId(char* text, int bytes, int device) {
  snprintf(text, bytes, "0000:%02x:00.0", device);
  return 0;
}

/* NVRTC asks for the driver's cache of kernels, and does without it. */
int cuGetExportTable(void) { return NOT_INITIALIZED; }

/* The HIP backend probes its 2-D memsets as it starts. */
int cuMemAlloc_v2(void** address, size_t bytes) { return !(*address = calloc(bytes, 1)); }

int cuStreamCreate(void** stream, unsigned flags) {
  *stream = &count;
  return 0;
}

int cuMemcpyAsync(void* dst, const void* src, size_t bytes, void* stream) {
  memcpy(dst, src, bytes);
  return 0;
}

/* These succeed and do nothing. */
int cuDeviceGetUuid(void) { return 0; }
int cuDeviceGetUuid_v2(void) { return 0; }
int cuDeviceTotalMem_v2(void) { return 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuStreamSynchronize(void) { return 0; }
int cuStreamDestroy_v2(void) { return 0; }
int cuMemsetD8Async(void) { return 0; }
int cuMemsetD2D16Async(void) { return 0; }
int cuMemsetD2D32Async(void) { return 0; }
int cuMemFree_v2(void) { return 0; }
int cuCtxSynchronize(void) { return 0; }
