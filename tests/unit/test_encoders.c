/* Runs the device's encoders on odd sizes and padded strides, between guard bytes and with poisoned
 * scratch. A PNG and a WebP's alpha are read back, and a JPEG must be libjpeg-turbo's.
 * SMALTI_TEST_TRIALS and SMALTI_TEST_SEED vary the run. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <webp/decode.h>

#include "server/codecs/device.h"
#include "tests/support/guard.h"
#include "tests/support/rig.h"

static sm_buffer encode(sm_lane *lane, const sm_codec *codec, const sm_image *host,
                        sm_encoding how) {
    sm_image image;
    sm_buffer file = {0};
    sm_lane_import(lane, &image, host);
    const size_t held = guarded.peak = guarded.held;
    const bool may_decline = codec == &sm_webp && host->shape.alpha; /* where that is costly */
    if ((!sm_device_encode(lane, codec, &image, &how, &file) && !may_decline) ||
        !sm_lane_wait(lane))
        rig_die("the encoder declines: %s", lane->error.detail);
    sm_lane_reset(lane);
    if (guarded.breached ||
        guarded.peak - held > sm_device_encoding_scratch(lane->backend, codec, host->shape))
        rig_die("the encoder doesn't keep to its memory");
    return file;
}

static void check(sm_bytes file, const sm_image *expected) {
    sm_header header;
    sm_image actual;
    sm_error error;
    if (!sm_probe(file, SIZE_MAX, &header, &error) ||
        !sm_decode(file, &header, &actual, NULL, &error))
        rig_die("%s", error.detail);
    for (int y = 0; y < expected->shape.height; y++)
        if (memcmp(sm_row(&actual, y), sm_row(expected, y), sm_row_size(expected->shape)) != 0)
            rig_die("row %d differs", y);
    sm_image_free(&actual);
}

static void expect_equal(sm_buffer a, sm_buffer b, const char *problem) {
    if (a.size != b.size || memcmp(a.data, b.data, a.size) != 0)
        rig_die("%s", problem);
    sm_buffer_free(&a);
    sm_buffer_free(&b);
}

static void spoil_padding(const sm_image *image) {
    const size_t used = sm_row_size(image->shape);
    for (int y = 0; y < image->shape.height; y++)
        rig_noise(sm_row(image, y) + used, image->stride - used);
}

static void try_jpeg(sm_lane *lane, const sm_image *image) {
    const sm_encoding how = {.quality = rig_between(1, 97), .full_chroma = rig_between(0, 1)};
    sm_buffer expected = {0};
    if (!sm_encode(&sm_jpeg, image, &how, &expected, &lane->error))
        rig_die("%s", lane->error.detail);
    expect_equal(encode(lane, &sm_jpeg, image, how), expected, "the JPEG is not libjpeg-turbo's");
}

/* Noise would be declined at higher qualities. */
static void try_webp(sm_lane *lane, const sm_image *image) {
    const sm_encoding how = {.quality = rig_between(1, 50)};
    const sm_shape s = image->shape;
    const sm_buffer file = encode(lane, &sm_webp, image, how);
    if (file.size == 0)
        return;
    int width, height;
    uint8_t *rgba = WebPDecodeRGBA(file.data, file.size, &width, &height);
    if (!rgba || width != s.width || height != s.height)
        rig_die("libwebp cannot read the WebP");
    for (int i = 0; s.alpha && i < width * height; i++) {
        const double alpha =
            sm_sample(sm_row(image, i / width), s.dtype, (i % width + 1) * s.channels - 1);
        if (rgba[4 * (size_t)i + 3] != lround(alpha * UINT8_MAX / sm_dtype_peak(s.dtype)))
            rig_die("the WebP's alpha differs");
    }
    WebPFree(rgba);
    spoil_padding(image);
    expect_equal(file, encode(lane, &sm_webp, image, how),
                 "the WebP depends on padding, on scratch or on chance");
}

static void try_picture(sm_lane *lane) {
    static const int largest[][2] = {{9, 9}, {200, 150}, {9000, 4}, {5, 2000}};
    const int *sides = largest[rig_between(0, SM_COUNT(largest) - 1)];
    sm_shape shape = {rig_between(1, sides[0]), rig_between(1, sides[1]), rig_between(1, 4),
                      rig_between(0, 2) ? SM_U8 : SM_U16, false};
    shape.alpha = shape.channels % 2 == 0;
    const size_t stride = sm_tight_stride(shape) + SM_ROW_ALIGN * (size_t)rig_between(0, 2);
    sm_image image = {shape, stride, sm_host_alloc(stride * shape.height)};
    rig_stretches(image.data, (int)stride * shape.height);
    sm_buffer first = encode(lane, &sm_png, &image, (sm_encoding){0});
    check(sm_buffer_bytes(&first), &image);

    spoil_padding(&image);
    expect_equal(first, encode(lane, &sm_png, &image, (sm_encoding){0}),
                 "the PNG depends on padding, on scratch or on chance");
    if (shape.width >= 8) /* narrower ones are declined */
        try_jpeg(lane, &image);
    if (rig_between(0, 1))
        try_webp(lane, &image);
    sm_image_free(&image);
}

int main(void) {
    const int pictures = 12 * rig_setting("SMALTI_TEST_TRIALS", 3);
    rig device;
    rig_open(&device, sm_cuda_backend(), 0);
    guard_lane(&device.lane);
    rig_seed(rig_setting("SMALTI_TEST_SEED", 1));
    for (int i = 0; i < pictures; i++)
        try_picture(&device.lane);
    rig_close(&device);
    printf("%d pictures agree\n", pictures);
    return 0;
}
