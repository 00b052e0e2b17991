// A stand-in for libcuda.so.1 that has no device, since Realm's CUDA build does not load without
// one.

#include <string.h>

enum { SUCCESS = 0, NO_DEVICE = 100 };

static int no_device(void) { return NO_DEVICE; }

static int describe_error(int error, const char** text) {
  *text = "CUDA_ERROR_NO_DEVICE";
  return SUCCESS;
}

int cuGetProcAddress(const char* name, void** function, int version, unsigned long long flags) {
  *function = strstr(name, "cuGetError") ? (void*)describe_error : (void*)no_device;
  return SUCCESS;
}

int cuStreamSynchronize(void* stream) { return NO_DEVICE; }
