/* The few passes that a back end supplies, from which all seven operations are made.
 *
 * Every pass takes minima of unsigned integers. XOR with `flip` turns the other orders into that
 * one: flipping the sign bit orders signed samples, and flipping all bits makes the minimum a
 * maximum. Floats first become integer keys. Whatever lies outside the source never wins. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Rows of bytes, aligned and padded as an image's are. */
typedef struct {
    uint8_t *data;
    size_t stride;
    int size; /* of a row, without its padding */
    int rows;
} sm_plane;

typedef struct {
    sm_plane to, from; /* they don't overlap, and need not be the same size */
    int sample, pixel; /* sizes in bytes */
    uint64_t flip;     /* one sample's mask, repeated */
} sm_pass;

/* An offset in pixels. */
typedef struct {
    int x, y;
} sm_tap;

/* The taps first + i * step, for i below `length`. */
typedef struct {
    sm_tap first;
    sm_tap step; /* (1, 0), or (-1, 1), (0, 1), (1, 1) */
    int length;
} sm_line;

enum { SM_SHORTEST_LINE = 4, SM_SPAN_LEVELS = 8 /* 2^8 exceeds the widest run */ };

/* A tap of level k stands for the 2^k pixels from it on. Those of each level follow the last's. */
typedef struct {
    sm_tap *taps;
    int ends[SM_SPAN_LEVELS];
} sm_spans;

typedef struct {
    /* Each pixel becomes the least along a line, at a cost that doesn't grow with its length. */
    void (*line)(sm_lane *lane, const sm_pass *pass, sm_line line);

    /* Each pixel becomes the least of a list of taps and, with `keep`, of what it was. */
    void (*taps)(sm_lane *lane, const sm_pass *pass, const sm_tap *taps, int count, bool keep);

    /* The same for spans, without a table in memory; false if they reach too far. May be NULL. */
    bool (*spans)(sm_lane *lane, const sm_pass *pass, const sm_spans *spans, bool keep);

    /* Applies sm_float_key, or with `back` sm_key_float, to each sample. May work in place. */
    void (*keys)(sm_lane *lane, const sm_pass *pass, bool dilate, bool back);

    /* Applies SM_SUBTRACT to each sample; alpha comes from `original`. `to` may be `a` or `b`. */
    void (*subtract)(sm_lane *lane, const sm_image *to, const sm_image *a, const sm_image *b,
                     const sm_image *original);
} sm_passes;

extern const sm_passes sm_passes_cpu, sm_passes_cuda;

static inline bool sm_plane_alloc(sm_lane *lane, sm_plane *plane, int size, int rows) {
    plane->stride = SM_ROUND_UP((size_t)size, SM_ROW_ALIGN);
    plane->size = size;
    plane->rows = rows;
    plane->data = (uint8_t *)sm_lane_alloc(lane, plane->stride * rows);
    return plane->data != NULL;
}

/* The bits of a float of `size` bytes as a key whose unsigned order puts the winner first. NaN
 * loses to every number, and only the outside, all ones, loses to NaN. */
SM_SHARED uint64_t sm_float_key(uint64_t bits, int size, bool dilate) {
    const uint64_t ones = size == 4 ? UINT32_MAX : UINT64_MAX, sign = ones ^ (ones >> 1);
    const uint64_t infinity = size == 4 ? 0x7f800000 : 0x7ff0000000000000;
    if ((bits & ~sign) > infinity)
        return ones - 1;
    bits ^= dilate ? sign : 0;
    return bits ^ (bits & sign ? ones : sign);
}

/* The way back. The outside becomes the largest finite value, or its negative, as in OpenCV. */
SM_SHARED uint64_t sm_key_float(uint64_t key, int size, bool dilate) {
    const uint64_t ones = size == 4 ? UINT32_MAX : UINT64_MAX, sign = ones ^ (ones >> 1);
    const uint64_t infinity = size == 4 ? 0x7f800000 : 0x7ff0000000000000;
    if (key == ones - 1)
        return size == 4 ? 0x7fc00000 : 0x7ff8000000000000;
    const uint64_t bits = key == ones ? infinity - 1 : key ^ (key & sign ? sign : ones);
    return bits ^ (dilate ? sign : 0);
}

/* a - b in a type `Wide` that holds it, saturated if `dtype` is an integer type. */
#define SM_SUBTRACT(dtype, Wide, a, b)                                                             \
    (sm_dtype_is_float(dtype) ? (Wide)(a) - (Wide)(b)                                              \
                              : SM_CLAMP((Wide)(a) - (Wide)(b), (Wide)sm_dtype_floor(dtype),       \
                                         (Wide)sm_dtype_peak(dtype)))

SM_END_C
