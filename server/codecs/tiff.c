/* libtiff on files in memory, writing TIFF, and the codec's entry. */
#include "server/codecs/tiff.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/adapt.h"

static _Thread_local char complaint[200];
static _Thread_local bool strict;

const char *sm_tiff_complaint(void) {
    return complaint;
}

void sm_tiff_heed_warnings(void) {
    strict = true;
}

void sm_tiff_forgive(void) {
    strict = false;
    *complaint = '\0';
}

static void on_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    if (!*complaint)
        vsnprintf(complaint, sizeof complaint, format, arguments);
}

/* After these it makes pixels up. */
static void on_warning(const char *module, const char *format, va_list arguments) {
    static const char *const losses[] = {"Premature EOF", "remature end", "bad Huffman code",
                                         "bad arithmetic code", "instead of RST"};
    char text[sizeof complaint];
    (void)module;
    vsnprintf(text, sizeof text, format, arguments);
    for (int i = 0; i < SM_COUNT(losses) && !*complaint; i++)
        if (strict || strstr(text, losses[i]))
            memcpy(complaint, text, sizeof text);
}

static void take_over_messages(void) {
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(on_warning);
}

static sm_bytes contents(const sm_tiff_file *f) {
    return f->written ? sm_buffer_bytes(f->written) : f->bytes;
}

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t wanted) {
    sm_tiff_file *f = handle;
    const sm_bytes all = contents(f);
    const size_t size = f->at < all.size ? SM_MIN(all.size - f->at, (size_t)wanted) : 0;
    if (size > 0)
        memcpy(to, all.data + f->at, size);
    f->at += size;
    return (tmsize_t)size;
}

static tmsize_t write_bytes(thandle_t handle, void *from, tmsize_t size) {
    sm_tiff_file *f = handle;
    sm_buffer *to = f->written;
    const size_t end = f->at + size;
    if (!to || (end > to->capacity && !sm_buffer_reserve(to, 2 * end)))
        return -1;
    if (f->at > to->size)
        memset(to->data + to->size, 0, f->at - to->size);
    memcpy(to->data + f->at, from, size);
    to->size = SM_MAX(to->size, end);
    f->at = end;
    return size;
}

static toff_t size_of(thandle_t handle) {
    return contents(handle).size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    sm_tiff_file *f = handle;
    return f->at = offset + (whence == SEEK_CUR ? f->at : whence == SEEK_END ? size_of(f) : 0);
}

static int close_file(thandle_t handle) {
    (void)handle;
    return 0;
}

static int map(thandle_t handle, void **base, toff_t *size) {
    const sm_tiff_file *f = handle;
    *base = (void *)f->bytes.data;
    *size = f->bytes.size;
    return !f->written;
}

TIFF *sm_tiff_open(sm_tiff_file *file, const char *mode) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take_over_messages);
    sm_tiff_forgive();
    return TIFFClientOpen("TIFF", mode, file, read_bytes, write_bytes, seek, close_file, size_of,
                          map, NULL);
}

/* Group 4 as scanners write it: in one strip, and with 0 for white. */
static void set_fax_fields(TIFF *tiff, sm_shape shape) {
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, shape.height);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_CCITTFAX4);
}

static void set_sample_fields(TIFF *tiff, sm_shape shape, const sm_encoding *how) {
    const bool real = sm_dtype_is_float(shape.dtype), colour = shape.channels >= 3;
    const uint16_t extra = shape.alpha ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED;
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, shape.channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * sm_dtype_size(shape.dtype));
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 real                              ? SAMPLEFORMAT_IEEEFP
                 : sm_dtype_floor(shape.dtype) < 0 ? SAMPLEFORMAT_INT
                                                   : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (int)SM_MAX(1, 256 * SM_KIB / sm_row_size(shape)));
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    TIFFSetField(tiff, TIFFTAG_ZIPQUALITY, how->small ? 9 : 1);
    TIFFSetField(tiff, TIFFTAG_PREDICTOR, real ? PREDICTOR_NONE : PREDICTOR_HORIZONTAL);
    if (shape.channels % 2 == 0)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &extra);
}

static void set_fields(TIFF *tiff, sm_shape shape, const sm_encoding *how) {
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, shape.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, shape.height);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    if (how->bilevel)
        set_fax_fields(tiff, shape);
    else
        set_sample_fields(tiff, shape, how);
    if (how->resolution.x > 0) {
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, how->resolution.x);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, how->resolution.y);
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
    }
    if (how->profile.size)
        TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)how->profile.size, how->profile.data);
}

static size_t largest_file(sm_shape shape) {
    return sm_image_size(shape) + sm_image_size(shape) / 512 + 4 * SM_KIB;
}

static void *fill_row(uint8_t *to, const sm_image *image, int y, bool bilevel) {
    if (!bilevel)
        return memcpy(to, sm_row(image, y), sm_row_size(image->shape));
    sm_pack_bits(to, image, y);
    for (int i = 0; i < SM_CEIL_DIV(image->shape.width, 8); i++)
        to[i] = (uint8_t)~to[i];
    return to;
}

static bool encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    sm_tiff_file file = {.written = to};
    uint8_t *row = malloc(sm_row_size(image->shape)); /* the predictor works in place */
    TIFF *tiff = row && sm_buffer_reserve(to, largest_file(image->shape) + how->profile.size)
                     ? sm_tiff_open(&file, sm_image_size(image->shape) > INT32_MAX ? "w8" : "w")
                     : NULL;
    bool ok = tiff;
    if (ok)
        set_fields(tiff, image->shape, how);
    for (int y = 0; ok && y < image->shape.height && !sm_is_cancelled(how->cancel); y++)
        ok = TIFFWriteScanline(tiff, fill_row(row, image, y, how->bilevel), y, 0) == 1;
    ok = ok && TIFFFlush(tiff);
    if (tiff)
        TIFFClose(tiff);
    free(row);
    return ok || sm_fail_memory(error);
}

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "II*\0") || sm_has_at(file, 0, "MM\0*") ||
           sm_has_at(file, 0, "II+\0") || sm_has_at(file, 0, "MM\0+");
}

/* libtiff holds a strip and its compressed form, and libdeflate has tables. */
static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    return largest_file(shape) + 3 * (size_t)sm_row_size(shape) +
           how->bilevel * (sm_image_size(shape) / 4 + 16 * (size_t)shape.width) +
           (how->small ? 10 : 2) * SM_MIB;
}

/* Each row is one call, in which zlib's best level may manage only 500 bytes a millisecond. */
static bool encodes_apart(sm_shape shape, const sm_encoding *how) {
    return (size_t)sm_row_size(shape) > (how->small ? 32 * SM_KIB : 4 * SM_MIB);
}

const sm_codec sm_tiff = {
    .name = "tiff",
    .title = "TIFF",
    .sandbox = SM_SANDBOXED,
    .media_type = "image/tiff",
    .extensions = {"tif"},
    .dtypes = (1U << SM_DTYPE_COUNT) - 1,
    .alpha = true,
    .bands = true,
    .bilevel = true,
    .profiles = SM_RGB_PROFILES | SM_GREY_PROFILES,
    .max_side = SM_MAX_SIDE,
    .recognises = recognises,
    .probe = sm_tiff_probe,
    .decode = sm_tiff_decode,
    .encode = encode,
    .encoding_memory = encoding_memory,
    .encodes_apart = encodes_apart,
};
