/* Small helpers that compile as C11 and as CUDA, for the host and for the device. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SM_BEGIN_C extern "C" {
#define SM_END_C }
#else
#define SM_BEGIN_C
#define SM_END_C
#endif

/* Marks arithmetic that both back ends compile, so that it is written once. */
#ifdef __CUDACC__
#define SM_SHARED static inline __host__ __device__
#else
#define SM_SHARED static inline
#endif

/* Compiles a loop for AVX2 as well as the baseline; the loader picks one. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SM_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define SM_VECTORISED
#endif

/* Before a loop of up to 25 turns over an array that is to live in registers. */
#ifdef __CUDA_ARCH__
#define SM_UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define SM_UNROLLED
#else
#define SM_UNROLLED _Pragma("GCC unroll 25")
#endif

#define SM_INLINE static inline __attribute__((always_inline))
#define SM_PRINTF(string, first) __attribute__((format(printf, string, first)))

#define SM_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define SM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SM_CLAMP(value, low, high) SM_MIN(SM_MAX(value, low), high)
#define SM_CEIL_DIV(value, unit) (((value) + (unit)-1) / (unit))
#define SM_ROUND_UP(value, unit) (SM_CEIL_DIV(value, unit) * (unit))

#define SM_KIB ((size_t)1 << 10)
#define SM_MIB ((size_t)1 << 20)

/* Bytes that someone else owns. */
typedef struct {
    const uint8_t *data;
    size_t size;
} sm_bytes;
