/* NumPy's array file, shaped (H, W) or (H, W, C), in either order and either byte order. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/codec.h"

enum { LONGEST_HEADER = 10000, HEADER_ALIGN = 64 }; /* NumPy's own */

static const char *const codes[SM_DTYPE_COUNT] = {"u1", "i1", "u2", "i2", "i4", "f4", "f8"};

typedef struct {
    sm_shape shape;
    bool fortran, big_endian, boolean;
    sm_bytes samples;
} array;

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "\x93NUMPY");
}

/* The text of the value that a key has in the header's dictionary, or NULL. */
static const char *value_of(const char *dictionary, const char *key) {
    const char *at = strstr(dictionary, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : NULL;
}

static bool read_type(array *a, const char *descr, sm_error *error) {
    a->big_endian = *descr == '>';
    const char *code = descr + strspn(descr, "<>|=");
    const int length = (int)strcspn(code, "'\"");
    a->boolean = length == 2 && strncmp(code, "b1", 2) == 0;
    for (int i = 0; length == 2 && i < SM_DTYPE_COUNT; i++) {
        a->shape.dtype = i;
        if (a->boolean || strncmp(code, codes[i], 2) == 0)
            return true;
    }
    return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "the NPY array holds `%.*s` (a kind and its bytes: i8 is int64); use astype() "
                   "to make it uint8, int8, uint16, int16, int32, float32 or float64",
                   SM_MIN(length, 16), code);
}

static bool read_sides(array *a, const char *tuple, sm_error *error) {
    int sides[4] = {0, 0, 1}, count = 0;
    for (tuple += strspn(tuple, "( "); count < 4 && *tuple >= '0' && *tuple <= '9'; count++) {
        char *end;
        const long side = strtol(tuple, &end, 10);
        sides[count] = (int)SM_MIN(side, INT_MAX);
        tuple = end + strspn(end, "L, ");
    }
    if (*tuple != ')' || count < 2 || count > 3 || sides[2] < 1 || sides[2] > SM_MAX_CHANNELS)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the NPY array is no image; shape it (H, W), or (H, W, C) with C up to 4");
    a->shape.height = sides[0];
    a->shape.width = sides[1];
    a->shape.channels = sides[2];
    return true;
}

static bool read_header(array *a, sm_bytes file, sm_error *error) {
    *a = (array){0};
    const size_t start = sm_has_at(file, 6, "\1") ? 10 : 12;
    const size_t length =
        file.size < start ? SIZE_MAX : sm_read_number(file.data + 8, (int)start - 8, false);
    char dictionary[LONGEST_HEADER + 1];
    if (length > LONGEST_HEADER || length > file.size - start)
        return sm_fail(error, SM_DAMAGED_IMAGE, "the NPY header is cut short or too long");
    memcpy(dictionary, file.data + start, length);
    dictionary[length] = '\0';
    a->samples = sm_skip(file, start + length);

    const char *descr = value_of(dictionary, "descr"), *sides = value_of(dictionary, "shape");
    const char *order = value_of(dictionary, "fortran_order");
    if (!descr || !sides || !order)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the NPY header lacks descr, fortran_order or shape");
    a->fortran = *order == 'T';
    return read_type(a, descr, error) && read_sides(a, sides, error);
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    array a;
    const bool ok = read_header(&a, file, error);
    header->shape = a.shape;
    header->density = 1;
    return ok;
}

static void gather_row(const array *a, uint8_t *row, size_t y) {
    const size_t width = a->shape.width, height = a->shape.height, channels = a->shape.channels;
    const size_t size = sm_dtype_size(a->shape.dtype);
    for (size_t x = 0; x < width; x++) {
        for (size_t c = 0; c < channels; c++) {
            const size_t index =
                a->fortran ? (c * width + x) * height + y : (y * width + x) * channels + c;
            const uint8_t *sample = a->samples.data + index * size;
            for (size_t i = 0; i < size; i++)
                *row++ = a->boolean ? -(*sample != 0) : sample[a->big_endian ? size - 1 - i : i];
        }
    }
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)header;
    array a;
    if (!read_header(&a, file, error))
        return false;
    const size_t row_size = sm_row_size(a.shape);
    if (a.samples.size < row_size * a.shape.height)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the NPY has %zu bytes of samples and needs %zu; send the whole file",
                       a.samples.size, row_size * a.shape.height);
    for (int y = 0; y < a.shape.height && !sm_is_cancelled(cancel); y++) {
        if (a.fortran || a.big_endian || a.boolean)
            gather_row(&a, sm_row(to, y), y);
        else
            memcpy(sm_row(to, y), a.samples.data + y * row_size, row_size);
    }
    return true;
}

static bool encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    const sm_shape shape = image->shape;
    char depth[16] = "", dictionary[2 * HEADER_ALIGN], header[2 * HEADER_ALIGN + 1];
    if (shape.channels > 1)
        snprintf(depth, sizeof depth, ", %d", shape.channels);
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '%c%s', 'fortran_order': False, 'shape': (%d, %d%s), }",
             sm_dtype_size(shape.dtype) == 1 ? '|' : '<', codes[shape.dtype], shape.height,
             shape.width, depth);
    const int size = 2 * HEADER_ALIGN, text = size - 10;
    snprintf(header, sizeof header, "\x93NUMPY\1%c%c%c%-*.*s\n", 0, text, 0, text - 1, text - 1,
             dictionary);

    const size_t row_size = sm_row_size(shape);
    if (!sm_buffer_reserve(to, size + row_size * shape.height))
        return sm_fail_memory(error);
    sm_buffer_append(to, header, size);
    for (int y = 0; y < shape.height && !sm_is_cancelled(how->cancel); y++)
        sm_buffer_append(to, sm_row(image, y), row_size);
    return true;
}

static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    (void)how;
    return sm_image_size(shape) + SM_KIB;
}

const sm_codec sm_npy = {
    .name = "npy",
    .title = "NPY",
    .media_type = "application/x-npy",
    .extensions = {"npy"},
    .dtypes = (1U << SM_DTYPE_COUNT) - 1,
    .alpha = true,
    .bands = true,
    .max_side = SM_MAX_SIDE,
    .recognises = recognises,
    .probe = probe,
    .decode = decode,
    .encode = encode,
    .encoding_memory = encoding_memory,
};
