// The part of HIP's binary interface that dmabench uses, so that it builds with no ROCm.
#pragma once
#include <cstddef>

namespace hip {

enum Error {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_CONFIGURATION = 9,
  INVALID_PITCH = 12,
  INVALID_DIRECTION = 21,
  INSUFFICIENT_DRIVER = 35,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  INVALID_IMAGE = 200,
  PEER_UNSUPPORTED = 217,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  NOT_READY = 600,
  ILLEGAL_ADDRESS = 700,
  PEER_ALREADY_ENABLED = 704,
  PEER_NOT_ENABLED = 705,
  ALREADY_REGISTERED = 712,
  NOT_REGISTERED = 713,
  LAUNCH_FAILURE = 719,
  NOT_SUPPORTED = 801,
  CAPTURE_UNSUPPORTED = 900,
  UNKNOWN = 999,
};

inline const char* error_name(int code) {
  switch (code) {
    case SUCCESS: return "hipSuccess";
    case INVALID_VALUE: return "hipErrorInvalidValue";
    case OUT_OF_MEMORY: return "hipErrorOutOfMemory";
    case INVALID_CONFIGURATION: return "hipErrorInvalidConfiguration";
    case INVALID_PITCH: return "hipErrorInvalidPitchValue";
    case INVALID_DIRECTION: return "hipErrorInvalidMemcpyDirection";
    case INSUFFICIENT_DRIVER: return "hipErrorInsufficientDriver";
    case NO_DEVICE: return "hipErrorNoDevice";
    case INVALID_DEVICE: return "hipErrorInvalidDevice";
    case INVALID_IMAGE: return "hipErrorInvalidImage";
    case PEER_UNSUPPORTED: return "hipErrorPeerAccessUnsupported";
    case INVALID_HANDLE: return "hipErrorInvalidHandle";
    case NOT_FOUND: return "hipErrorNotFound";
    case NOT_READY: return "hipErrorNotReady";
    case ILLEGAL_ADDRESS: return "hipErrorIllegalAddress";
    case PEER_ALREADY_ENABLED: return "hipErrorPeerAccessAlreadyEnabled";
    case PEER_NOT_ENABLED: return "hipErrorPeerAccessNotEnabled";
    case ALREADY_REGISTERED: return "hipErrorHostMemoryAlreadyRegistered";
    case NOT_REGISTERED: return "hipErrorHostMemoryNotRegistered";
    case LAUNCH_FAILURE: return "hipErrorLaunchFailure";
    case NOT_SUPPORTED: return "hipErrorNotSupported";
    case CAPTURE_UNSUPPORTED: return "hipErrorStreamCaptureUnsupported";
    case UNKNOWN: return "hipErrorUnknown";
    default: return nullptr;
  }
}

enum Attribute {
  L2_CACHE_SIZE = 19,
  MANAGED_MEMORY = 24,
  MAX_PITCH = 58,
  WARP_SIZE = 87,
  MEMORY_POOLS_SUPPORTED = 88,
  VIRTUAL_MEMORY_SUPPORTED = 89,
};

enum EventFlag : unsigned { EVENT_DISABLE_TIMING = 2, EVENT_DISABLE_SYSTEM_FENCE = 0x20000000 };

enum CompilerResult { COMPILED = 0, COMPILATION_FAILED = 6, COMPILER_INTERNAL_ERROR = 11 };

constexpr int COPY_BY_ADDRESS = 4;  // hipMemcpyDefault

// hipMemcpy3DParms
struct Box {
  struct Side {
    void* array;
    size_t position[3];
    void* address;
    size_t pitch_bytes, width_bytes, rows_per_plane;
  } src, dst;
  size_t width_bytes, rows, planes;
  int kind;
};

// hipPointerAttribute_t
struct PointerAttributes {
  enum Type { UNREGISTERED, HOST, DEVICE, MANAGED } type;
  char unused_rest[28];
};

// hipDeviceProp_tR0600
struct Properties {
  char name[256];
  char unused_identity[32];
  size_t memory_bytes;
  char unused_limits[864];
  char architecture[256];
  char unused_rest[56];
};
static_assert(offsetof(Properties, architecture) == 1160 && sizeof(Properties) == 1472);

}  // namespace hip
