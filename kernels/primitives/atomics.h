/* Whole numbers that many threads change at once, for both back ends. None orders other memory. */
#pragma once

#ifdef __CUDA_ARCH__
#define SM_PEEK(at) (*(volatile uint32_t *)(at))
#define SM_POKE(at, value) (*(volatile uint32_t *)(at) = (value))
#define SM_SWAP_IF(at, expected, value) (atomicCAS(at, expected, value) == (expected))
#define SM_ADD_TO(at, value) atomicAdd(at, value)
#define SM_SET_BITS(at, bits) atomicOr(at, bits)
#else
#define SM_PEEK(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define SM_POKE(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define SM_SWAP_IF(at, expected, value) __sync_bool_compare_and_swap(at, expected, value)
#define SM_ADD_TO(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define SM_SET_BITS(at, bits) __atomic_fetch_or(at, bits, __ATOMIC_RELAXED)
#endif
