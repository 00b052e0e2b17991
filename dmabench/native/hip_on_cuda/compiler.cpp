// libhiprtc for NVIDIA GPUs. NVRTC takes the same arguments, and answers with the same codes.
#include <dlfcn.h>

#include <initializer_list>

#include "../hip_api.h"

namespace {

void* open_nvrtc() {
  for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) {
      if (void* library = dlopen(name, RTLD_NOW | only_if_loaded)) return library;
    }
  }
  return nullptr;
}

template <class... Arguments>
int nvrtc(const char* name, Arguments... arguments) {
  static void* const library = open_nvrtc();
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function) return hip::COMPILER_INTERNAL_ERROR;
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

}  // namespace

extern "C" {

int hiprtcVersion(int* major, int* minor) { return nvrtc("nvrtcVersion", major, minor); }

int hiprtcCreateProgram(void** program, const char* source, const char* name, int header_count,
                        const char** headers, const char** header_names) {
  return nvrtc("nvrtcCreateProgram", program, source, name, header_count, headers, header_names);
}

int hiprtcCompileProgram(void* program, int option_count, const char** options) {
  return nvrtc("nvrtcCompileProgram", program, option_count, options);
}

int hiprtcGetProgramLogSize(void* program, size_t* bytes) {
  return nvrtc("nvrtcGetProgramLogSize", program, bytes);
}

int hiprtcGetCodeSize(void* program, size_t* bytes) {
  return nvrtc("nvrtcGetCUBINSize", program, bytes);
}

int hiprtcGetProgramLog(void* program, char* log) {
  return nvrtc("nvrtcGetProgramLog", program, log);
}

int hiprtcGetCode(void* program, char* code) { return nvrtc("nvrtcGetCUBIN", program, code); }
int hiprtcDestroyProgram(void** program) { return nvrtc("nvrtcDestroyProgram", program); }

}  // extern "C"
