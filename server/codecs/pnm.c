/* PBM, PGM and PPM: read in binary or ASCII with any maximum, written in binary. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "kernels/base/bytes.h"
#include "server/codecs/codec.h"

typedef struct {
    const uint8_t *at, *end;
    bool ascii, bitmap;
    int maximum;
    sm_shape shape;
} reader;

static bool recognises(sm_bytes file) {
    return file.size >= 3 && file.data[0] == 'P' && file.data[1] >= '1' && file.data[1] <= '6' &&
           (isspace(file.data[2]) || file.data[2] == '#');
}

static void skip_comment(reader *r) {
    if (r->at < r->end && *r->at == '#')
        while (r->at < r->end && *r->at != '\n' && *r->at != '\r')
            r->at++;
}

/* The next number, of up to `digits` digits and at most INT_MAX, or -1 if there is none. */
static int take_number(reader *r, int digits) {
    for (skip_comment(r); r->at < r->end && isspace(*r->at); skip_comment(r))
        r->at++;
    int64_t number = -1;
    for (; digits > 0 && r->at < r->end && isdigit(*r->at); digits--, r->at++)
        number = SM_MIN(SM_MAX(number, 0) * 10 + (*r->at - '0'), INT_MAX);
    return (int)number;
}

static size_t binary_row_size(const reader *r) {
    return r->bitmap ? SM_CEIL_DIV((size_t)r->shape.width, 8)
                     : (size_t)r->shape.width * sm_pixel_size(r->shape);
}

static bool read_header(reader *r, sm_bytes file, sm_error *error) {
    const int kind = file.data[1] - '1';
    *r = (reader){file.data + 2, file.data + file.size, .ascii = kind < 3, .bitmap = kind % 3 == 0};
    r->shape.width = take_number(r, INT_MAX);
    r->shape.height = take_number(r, INT_MAX);
    r->maximum = r->bitmap ? 1 : take_number(r, INT_MAX);
    r->shape.channels = kind % 3 == 2 ? 3 : 1;
    r->shape.dtype = r->maximum > UINT8_MAX ? SM_U16 : SM_U8;
    if (r->shape.width < 0 || r->shape.height < 0 || r->maximum < 1 || r->maximum > UINT16_MAX)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the PNM header needs a width, a height and a maximum from 1 to 65535");
    return true;
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    reader r;
    const bool ok = read_header(&r, file, error);
    header->shape = r.shape;
    header->density = 8;
    return ok;
}

/* One blank ends the header. CRLF counts as one, unless the samples need its second byte. */
static bool find_samples(reader *r) {
    const size_t needed = binary_row_size(r) * r->shape.height;
    skip_comment(r);
    const size_t left = r->end - r->at;
    if (left < needed + 1)
        return false;
    r->at += left > needed + 1 && r->at[0] == '\r' && r->at[1] == '\n' ? 2 : 1;
    return true;
}

static bool read_row(reader *r, uint8_t *row) {
    const sm_dtype dtype = r->shape.dtype;
    const int size = sm_dtype_size(dtype), count = r->shape.width * r->shape.channels;
    const uint32_t peak = (uint32_t)sm_dtype_peak(dtype), maximum = r->maximum;
    if (!r->ascii && maximum == peak) {
        sm_copy_big_endian(row, r->at, binary_row_size(r), size);
        return true;
    }
    for (int i = 0; i < count; i++) {
        const int value = r->ascii    ? take_number(r, r->bitmap ? 1 : INT_MAX)
                          : r->bitmap ? r->at[i / 8] >> (7 - i % 8) & 1
                                      : (int)sm_read_number(r->at + i * size, size, true);
        if (value < 0)
            return false;
        const uint32_t scaled = (SM_MIN((uint32_t)value, maximum) * peak + maximum / 2) / maximum;
        sm_set_sample(row, dtype, i, r->bitmap ? peak - scaled : scaled);
    }
    return true;
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)header;
    reader r;
    if (!read_header(&r, file, error))
        return false;
    bool whole = r.ascii || find_samples(&r);
    for (int y = 0; whole && y < r.shape.height; y++) {
        whole = read_row(&r, sm_row(to, y)) && !sm_is_cancelled(cancel);
        r.at += r.ascii ? 0 : binary_row_size(&r);
    }
    return whole || sm_fail(error, SM_DAMAGED_IMAGE,
                            "the PNM's samples end before its %dx%d pixels do; send the whole file",
                            r.shape.width, r.shape.height);
}

static bool encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    const sm_shape shape = image->shape;
    const size_t row_size = sm_row_size(shape);
    char header[64];
    const int size =
        snprintf(header, sizeof header, "P%d\n%d %d\n%.0f\n", shape.channels == 1 ? 5 : 6,
                 shape.width, shape.height, sm_dtype_peak(shape.dtype));
    if (!sm_buffer_reserve(to, size + row_size * shape.height))
        return sm_fail_memory(error);
    sm_buffer_append(to, header, size);
    for (int y = 0; y < shape.height && !sm_is_cancelled(how->cancel); y++, to->size += row_size)
        sm_copy_big_endian(to->data + to->size, sm_row(image, y), row_size,
                           sm_dtype_size(shape.dtype));
    return true;
}

static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    (void)how;
    return sm_image_size(shape) + SM_KIB;
}

const sm_codec sm_pnm = {
    .name = "pnm",
    .title = "PNM",
    .media_type = "image/x-portable-anymap",
    .extensions = {"pnm", "pgm", "ppm"},
    .dtypes = 1U << SM_U8 | 1U << SM_U16,
    .max_side = SM_MAX_SIDE,
    .recognises = recognises,
    .probe = probe,
    .decode = decode,
    .encode = encode,
    .encoding_memory = encoding_memory,
};
