// What differs between NVRTC, hipRTC and a host compiler. Run-time compilers have no system
// headers.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;

#if defined(__CUDACC__) || defined(__HIP__)
#define DMA_INLINE __device__ inline __attribute__((always_inline))
#define DMA_OUTLINE __device__ inline __attribute__((noinline))
DMA_INLINE void atomic_add(u64* target, u64 amount) { atomicAdd(target, amount); }
DMA_INLINE void atomic_max(u64* target, u64 candidate) { atomicMax(target, candidate); }
#else
#define DMA_INLINE inline __attribute__((always_inline))
#define DMA_OUTLINE inline
DMA_INLINE void atomic_add(u64* target, u64 amount) {
  __atomic_fetch_add(target, amount, __ATOMIC_RELAXED);
}
DMA_INLINE void atomic_max(u64* target, u64 candidate) {
  u64 seen = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (seen < candidate && !__atomic_compare_exchange_n(target, &seen, candidate, true,
                                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}
#endif

// Before a loop that is short on a GPU. NVRTC would unroll it, and take far longer to compile.
#ifdef __CUDA_ARCH__
#define DMA_ROLLED _Pragma("unroll 1")
#else
#define DMA_ROLLED
#endif

// Without this, indexing a kernel's arguments may copy them all to local memory.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define DMA_IN_PLACE __grid_constant__
#else
#define DMA_IN_PLACE
#endif

template <class T>
DMA_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
DMA_INLINE T larger(T a, T b) {
  return a < b ? b : a;
}
