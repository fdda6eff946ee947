/* Fuzzes the device's PNG decoder against the host's, on poisoned memory. Whatever it accepts must
 * be a file that the host accepts, with the same pixels; and it must accept sound files.
 *
 *     test_png [FILE...]
 *
 * It must accept each FILE too. SMALTI_TEST_TRIALS and SMALTI_TEST_SEED vary the run. */
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/device.h"
#include "server/codecs/png.h"
#include "tests/support/decoding.h"
#include "tests/support/guard.h"
#include "tests/support/rig.h"

enum { MUTANTS = 5, MOST_BYTES = 150000 };

typedef struct {
    int width, height, depth, type;
    size_t size; /* of its filtered rows */
    uint8_t palette[768], transparency[256];
    int palette_size, transparency_size;
} picture;

static void append(sm_buffer *to, const void *data, size_t size) {
    if (!sm_buffer_append(to, data, size))
        rig_die("out of memory");
}

/* Files */

static picture random_picture(void) {
    static const int kinds[][3] = {
        {0, 1, 1}, {0, 2, 1}, {0, 4, 1}, {0, 8, 1}, {0, 16, 1}, {2, 8, 3},  {2, 8, 3}, {2, 16, 3},
        {3, 1, 1}, {3, 2, 1}, {3, 4, 1}, {3, 8, 1}, {4, 8, 2},  {4, 16, 2}, {6, 8, 4}, {6, 16, 4}};
    static int turn;
    const int *kind = kinds[turn++ % SM_COUNT(kinds)];
    picture p = {rig_any_scale(turn % 5 ? 1 : 500, 3000), .depth = kind[1], .type = kind[0]};
    const int row = 1 + SM_CEIL_DIV(p.width * kind[1] * kind[2], 8);
    p.height = turn % 5 ? rig_between(1, SM_MIN(MOST_BYTES / row, 300)) : MOST_BYTES / row;
    p.size = (size_t)row * p.height;
    p.palette_size = p.type == 3 ? 3 * rig_between(1, 1 << p.depth) : 0;
    if (p.type < 4 && rig_between(0, 1))
        p.transparency_size = p.type == 3 ? rig_between(1, p.palette_size / 3) : 2 * kind[2];
    rig_noise(p.palette, sizeof p.palette);
    if (p.type == 3)
        rig_noise(p.transparency, sizeof p.transparency);
    return p;
}

/* Any bytes are some picture's, as long as each row begins with a filter. */
static uint8_t *random_rows(const picture *p) {
    uint8_t *rows = malloc(p->size);
    const int only = rig_between(-5, 4);
    rig_stretches(rows, (int)p->size);
    for (size_t at = 0; at < p->size; at += p->size / p->height)
        rows[at] = (uint8_t)(only < 0 ? rig_between(0, 4) : only);
    return rows;
}

/* It changes its manner, and flushes, at a few places. */
static size_t by_zlib(uint8_t *to, size_t room, const uint8_t *rows, size_t size) {
    static const int flushes[] = {Z_BLOCK, Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH};
    z_stream z = {.next_in = (Bytef *)rows, .next_out = to, .avail_out = (uInt)room};
    deflateInit2(&z, 6, Z_DEFLATED, rig_between(0, 1) ? 15 : rig_between(9, 15), rig_between(7, 9),
                 Z_DEFAULT_STRATEGY);
    for (int parts = rig_between(0, 1) ? 1 : rig_between(2, 5); parts > 0; parts--) {
        deflateParams(&z, rig_between(0, 9), rig_between(0, 1) ? 0 : rig_between(0, Z_FIXED));
        z.avail_in =
            parts > 1 ? rig_between(0, (int)(size - z.total_in)) : (int)(size - z.total_in);
        deflate(&z, parts > 1 ? flushes[rig_between(0, 3)] : Z_FINISH);
    }
    deflateEnd(&z);
    return z.total_out;
}

/* Fixed codes throughout, in a stream that is long enough for runs to resume them. */
static size_t by_fixed_codes(uint8_t *to, size_t room, const uint8_t *rows, size_t size) {
    z_stream z = {
        .next_in = (Bytef *)rows, .avail_in = (uInt)size, .next_out = to, .avail_out = (uInt)room};
    deflateInit2(&z, 1, Z_DEFLATED, 15, 9, Z_FIXED);
    deflate(&z, Z_FINISH);
    deflateEnd(&z);
    return z.total_out;
}

static size_t by_libdeflate(uint8_t *to, size_t room, const uint8_t *rows, size_t size) {
    struct libdeflate_compressor *c = libdeflate_alloc_compressor(rig_between(1, 10));
    const size_t made = libdeflate_zlib_compress(c, rows, size, to, room);
    libdeflate_free_compressor(c);
    return made;
}

static sm_bytes random_stream(const picture *p) {
    const size_t room = 2 * p->size + SM_KIB;
    uint8_t *rows = random_rows(p), *stream = malloc(room);
    const bool fixed = p->size > MOST_BYTES / 2 && rig_between(0, 1);
    for (size_t at = 0; fixed && at < p->size; at++)
        rows[at] = at % (p->size / p->height) ? (uint8_t)rig_between(-2, 9) : rows[at];
    const size_t size = (fixed               ? by_fixed_codes
                         : rig_between(0, 3) ? by_zlib
                                             : by_libdeflate)(stream, room, rows, p->size);
    free(rows);
    return (sm_bytes){stream, size};
}

static void write_chunk(sm_buffer *to, const char *name, const uint8_t *data, size_t size) {
    uint8_t number[4];
    sm_write_big32(number, (uint32_t)size);
    append(to, number, 4);
    append(to, name, 4);
    append(to, data, size);
    sm_write_big32(number, libdeflate_crc32(0, to->data + to->size - size - 4, size + 4));
    append(to, number, 4);
}

static sm_buffer file_of(const picture *p, sm_bytes stream) {
    uint8_t header[13] = {[8] = (uint8_t)p->depth, (uint8_t)p->type};
    sm_buffer file = {0};
    sm_write_big32(header, p->width);
    sm_write_big32(header + 4, p->height);
    append(&file, SM_PNG_SIGNATURE, strlen(SM_PNG_SIGNATURE));
    write_chunk(&file, "IHDR", header, sizeof header);
    if (p->palette_size)
        write_chunk(&file, "PLTE", p->palette, p->palette_size);
    if (p->transparency_size)
        write_chunk(&file, "tRNS", p->transparency, p->transparency_size);
    for (size_t at = 0, size; at < stream.size; at += size) {
        size = rig_any_scale(1, 1 << 16);
        write_chunk(&file, "IDAT", stream.data + at, size = SM_MIN(size, stream.size - at));
    }
    write_chunk(&file, "IEND", header, 0);
    return file;
}

/* A stream that still inflates gets the Adler-32 of what it now gives, so that only the decoder's
 * other checks stand between it and a picture. */
static void mend_adler(const picture *p, uint8_t *stream, size_t size) {
    struct libdeflate_decompressor *d = libdeflate_alloc_decompressor();
    uint8_t *rows = malloc(2 * p->size);
    size_t read, made;
    if (size > SM_ZLIB_HEADER + 4 &&
        libdeflate_deflate_decompress_ex(d, stream + SM_ZLIB_HEADER, size - SM_ZLIB_HEADER - 4,
                                         rows, 2 * p->size, &read, &made) == LIBDEFLATE_SUCCESS)
        sm_write_big32(stream + SM_ZLIB_HEADER + read, libdeflate_adler32(1, rows, made));
    free(rows);
    libdeflate_free_decompressor(d);
}

static sm_bytes mutant_of(const picture *p, sm_bytes stream) {
    uint8_t *bytes = memcpy(malloc(stream.size), stream.data, stream.size);
    const int size = (int)stream.size, kind = rig_between(0, 7);
    const int at = rig_between(0, rig_between(0, 2) ? size - 1 : SM_MIN(size - 1, 90));
    const int length = rig_any_scale(1, size - at), from = rig_between(0, size - length);
    if (kind < 4)
        bytes[at] ^= (uint8_t)(1 << rig_between(0, 7));
    else if (kind == 4)
        rig_noise(bytes + at, length);
    else if (kind == 5)
        memset(bytes + at, rig_between(0, 1) * UINT8_MAX, length);
    else if (kind == 6)
        memcpy(bytes + at, stream.data + from, length);
    mend_adler(p, bytes, size);
    return (sm_bytes){bytes, kind == 7 ? at + 1 : size};
}

/* Trials */

static bool try_file(sm_lane *lane, sm_bytes file) {
    return try_decoder(decode_on_lane, lane, file, SIZE_MAX);
}

static bool try_stream(sm_lane *lane, const picture *p, sm_bytes stream) {
    sm_buffer file = file_of(p, stream);
    const bool accepted = try_file(lane, sm_buffer_bytes(&file));
    sm_buffer_free(&file);
    return accepted;
}

/* try_file holds the decoder to this plan. */
static void check_growth(const sm_backend *backend) {
    const sm_header small = {.codec = &sm_png, .shape = {2000, 1000, 3, SM_U8, false}};
    const sm_header large = {.codec = &sm_png, .shape = {5000, 4000, 3, SM_U8, false}};
    if (sm_device_decoding_scratch(backend, (sm_bytes){NULL, 30 * SM_MIB}, &large) >
        10 * sm_device_decoding_scratch(backend, (sm_bytes){NULL, 3 * SM_MIB}, &small))
        rig_die("the decoder's memory grows faster than the picture");
}

int main(int argc, char **argv) {
    const int files = argc > 1 ? 0 : 16 * rig_setting("SMALTI_TEST_TRIALS", 3);
    int sound = 0, mutants = 0;
    rig device;
    rig_open(&device, sm_cuda_backend(), 0);
    guard_lane(&device.lane);
    check_growth(device.lane.backend);
    rig_seed(rig_setting("SMALTI_TEST_SEED", 1));
    for (int i = 1; i < argc; i++) {
        const sm_bytes file = rig_read_file(argv[i]);
        if (!try_file(&device.lane, file))
            rig_die("the device declines %s", argv[i]);
        free((void *)file.data);
    }
    for (int i = 0; i < files; i++) {
        const picture p = random_picture();
        const sm_bytes stream = random_stream(&p);
        sound += try_stream(&device.lane, &p, stream);
        for (int j = 0; j < MUTANTS; j++) {
            const sm_bytes mutant = mutant_of(&p, stream);
            mutants += try_stream(&device.lane, &p, mutant);
            free((void *)mutant.data);
        }
        free((void *)stream.data);
    }
    rig_close(&device);
    printf("%d of %d sound files and %d of %d mutated files agree; the rest were declined\n",
           sound + argc - 1, files + argc - 1, mutants, files * MUTANTS);
    return 10 * sound < 9 * files || (files > 0 && mutants == 0);
}
