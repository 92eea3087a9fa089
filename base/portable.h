// Function attributes for code that is compiled for both the CPU and the GPU. NVRTC reads this file
// too.
#pragma once

#ifdef __CUDACC_RTC__
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
#define INFINITY __longlong_as_double(0x7ff0000000000000)
#define NAN __longlong_as_double(0x7ff8000000000000)
#define PORTABLE static __device__ __forceinline__
#define PORTABLE_OUTLINED static __device__ __noinline__
// On the GPU, constant memory is faster than literals: one load fetches two doubles, while a double
// literal takes two instructions.
#define CONSTANT __constant__
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// A function called from a VECTORIZED function must be inlined to be compiled for the same
// instruction set.
#define INLINED static inline __attribute__((always_inline))

#ifdef __CUDACC__
#define PORTABLE static __host__ __device__ __forceinline__
#define PORTABLE_OUTLINED [[maybe_unused]] static __host__ __device__ inline
#else
#define PORTABLE INLINED
#define PORTABLE_OUTLINED static inline
#endif

#ifdef __CUDA_ARCH__
#define CONSTANT static constexpr __device__
#else
#define CONSTANT static const
#endif
#endif

#if defined(__CUDA_ARCH__)
#define UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

// VECTORIZED compiles a function once for each SIMD width, and the dynamic loader picks the widest
// that the CPU supports. It is off under ThreadSanitizer, which crashes because the loader picks
// before the sanitizer has started. It is also off under Clang 14, which gives such a function no
// symbol that another file can link to.
#if !defined(__x86_64__) || defined(__SANITIZE_THREAD__) ||                                        \
    (defined(__clang__) && __clang_major__ <= 14)
#define VECTORIZED
#elif !defined(__clang__) && __GNUC__ >= 12
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#endif
