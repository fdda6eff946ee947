/* The image type, the same in host and device memory. */
#pragma once

#include "kernels/base/error.h"

SM_BEGIN_C

typedef enum { SM_U8, SM_S8, SM_U16, SM_S16, SM_S32, SM_F32, SM_F64, SM_DTYPE_COUNT } sm_dtype;

/* X(tag, C type) for each sample type. */
#define SM_EACH_DTYPE(X)                                                                           \
    X(SM_U8, uint8_t)                                                                              \
    X(SM_S8, int8_t)                                                                               \
    X(SM_U16, uint16_t)                                                                            \
    X(SM_S16, int16_t)                                                                             \
    X(SM_S32, int32_t)                                                                             \
    X(SM_F32, float)                                                                               \
    X(SM_F64, double)

enum {
    SM_MAX_CHANNELS = 4,
    SM_MAX_SIDE = 1 << 20, /* so that an offset within a row, even doubled, fits an int */
    SM_ROW_ALIGN = 16,
};

typedef struct {
    int width, height, channels;
    sm_dtype dtype;
    bool alpha; /* the last channel is opacity, not premultiplied */
} sm_shape;

/* Channels are interleaved. Each row starts on a multiple of SM_ROW_ALIGN and owns the bytes up to
 * the next one. Kernels may read and overwrite that padding, which holds anything at all, other
 * clients' pixels included: it must never reach a result. */
typedef struct {
    sm_shape shape;
    size_t stride;
    uint8_t *data;
} sm_image;

SM_SHARED int sm_dtype_size(sm_dtype dtype) {
    return dtype <= SM_S8 ? 1 : dtype <= SM_S16 ? 2 : dtype <= SM_F32 ? 4 : 8;
}

SM_SHARED bool sm_dtype_is_float(sm_dtype dtype) {
    return dtype >= SM_F32;
}

/* The value of white, and of opaque. */
SM_SHARED double sm_dtype_peak(sm_dtype dtype) {
    switch (dtype) {
    case SM_U8:
        return UINT8_MAX;
    case SM_S8:
        return INT8_MAX;
    case SM_U16:
        return UINT16_MAX;
    case SM_S16:
        return INT16_MAX;
    case SM_S32:
        return INT32_MAX;
    default:
        return 1;
    }
}

/* The lowest value of an integer type. */
SM_SHARED double sm_dtype_floor(sm_dtype dtype) {
    return dtype == SM_U8 || dtype == SM_U16 ? 0 : -sm_dtype_peak(dtype) - 1;
}

SM_SHARED int sm_colours(sm_shape shape) {
    return shape.channels - shape.alpha;
}

SM_SHARED bool sm_same_shape(sm_shape a, sm_shape b) {
    return a.width == b.width && a.height == b.height && a.channels == b.channels &&
           a.dtype == b.dtype && a.alpha == b.alpha;
}

SM_SHARED int sm_pixel_size(sm_shape shape) {
    return shape.channels * sm_dtype_size(shape.dtype);
}

SM_SHARED int sm_row_size(sm_shape shape) {
    return shape.width * sm_pixel_size(shape);
}

/* The smallest stride that a shape can have, and the bytes that it then takes. */
SM_SHARED size_t sm_tight_stride(sm_shape shape) {
    return SM_ROUND_UP((size_t)sm_row_size(shape), SM_ROW_ALIGN);
}

SM_SHARED size_t sm_image_size(sm_shape shape) {
    return sm_tight_stride(shape) * shape.height;
}

SM_SHARED uint8_t *sm_row(const sm_image *image, int y) {
    return image->data + (size_t)y * image->stride;
}

/* Sample `index` of a row. A double holds every value of every type exactly. */
SM_SHARED double sm_sample(const uint8_t *row, sm_dtype dtype, int index) {
    switch (dtype) {
#define SM_CASE(tag, T)                                                                            \
    case tag:                                                                                      \
        return ((const T *)row)[index];
        SM_EACH_DTYPE(SM_CASE)
#undef SM_CASE
    default:
        return 0;
    }
}

/* `value` must be within the type's range. */
SM_SHARED void sm_set_sample(uint8_t *row, sm_dtype dtype, int index, double value) {
    switch (dtype) {
#define SM_CASE(tag, T)                                                                            \
    case tag:                                                                                      \
        ((T *)row)[index] = (T)value;                                                              \
        break;
        SM_EACH_DTYPE(SM_CASE)
#undef SM_CASE
    default:
        break;
    }
}

const char *sm_dtype_name(sm_dtype dtype);

/* An image in host memory with the tight stride and undefined pixels. */
bool sm_image_alloc(sm_image *image, sm_shape shape, sm_error *error);
void sm_image_free(sm_image *image);

SM_END_C
