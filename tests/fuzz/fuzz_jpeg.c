/* A JPEG on its way to a device: the header, the packed scan, and then each thread's work in turn.
 * Whatever that route accepts, libjpeg-turbo must accept too, with the same pixels. */
#include "kernels/codecs/jpeg/packed_scan.h"
#include "kernels/codecs/jpeg/pixels.h"
#include "server/codecs/jpeg.h"
#include "tests/fuzz/fuzz.h"

static void *zeros(size_t count, size_t size) {
    void *block = calloc(count, size);
    REQUIRE(block);
    return block;
}

/* Each piece is walked from a guess as well, as on the device, where it must stay in bounds. */
static bool read_coefficients(const sm_jpeg_stream *s, int16_t *coefficients) {
    sm_jpeg_state *exits = zeros(s->piece_count, sizeof *exits);
    sm_jpeg_counts *before = zeros(s->piece_count + 1, sizeof *before);
    for (uint32_t piece = 0; piece < s->piece_count; piece++) {
        sm_jpeg_walk(s, piece, &exits[piece], NULL, NULL);
        exits[piece] = piece > 0 ? exits[piece - 1] : 0;
        before[piece + 1] = before[piece];
        sm_jpeg_walk(s, piece, &exits[piece], &before[piece + 1], NULL);
    }
    bool sound = true;
    for (uint32_t piece = 0; piece < s->piece_count; piece++)
        sound &= sm_jpeg_write_piece(s, piece, exits, before, coefficients);
    free(exits);
    free(before);
    return sound;
}

static void compare(sm_bytes file, sm_shape shape, const sm_jpeg_frame *f,
                    const sm_jpeg_planes *planes) {
    sm_image expected;
    sm_error error;
    REQUIRE(sm_image_alloc(&expected, shape, &error));
    REQUIRE(sm_jpeg_decode(file, &expected, NULL, &error));
    for (int y = 0; y < f->height; y++) {
        for (int x = 0; x < f->width; x++) {
            const uint32_t pixel = sm_jpeg_pixel(f, f->across, f->down, planes, (sm_point){x, y});
            for (int c = 0; c < f->components; c++)
                REQUIRE(sm_row(&expected, y)[x * f->components + c] == (uint8_t)(pixel >> 8 * c));
        }
    }
    sm_image_free(&expected);
}

static void decode(sm_bytes file, sm_shape shape, const sm_jpeg_frame *f, const sm_jpeg_stream *s) {
    int16_t *coefficients = zeros(s->blocks, SM_JPEG_BLOCK * sizeof *coefficients);
    uint8_t *samples = zeros(s->blocks, SM_JPEG_BLOCK);
    const sm_jpeg_planes planes = sm_jpeg_planes_in(f, samples);
    bool sound = read_coefficients(s, coefficients);
    for (int i = 0; i < (int)s->blocks; i++)
        sound &= sm_jpeg_restore_block(f, i, coefficients + i * SM_JPEG_BLOCK, &planes);
    if (sound)
        compare(file, shape, f, &planes);
    free(coefficients);
    free(samples);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const sm_bytes file = {data, size};
    sm_header header;
    sm_error error;
    sm_jpeg_scan scan;
    sm_jpeg_stream stream;
    sm_buffer packed_scan = {0};
    if (sm_probe(file, FUZZ_MAX_PIXELS, &header, &error) && header.plain) {
        REQUIRE(sm_jpeg_read_scan(file, &scan));
        if (sm_jpeg_pack(&scan, &packed_scan, &stream))
            decode(file, header.shape, &scan.frame, &stream);
    }
    sm_buffer_free(&packed_scan);
    sm_buffer_free(&header.profile);
    return 0;
}
