/* Writing AVIF through libheif. Nothing is freed, since the helper ends with the file. */
#include <stdio.h>

#include "server/sandbox/helper/codecs.h"
#include "server/sandbox/helper/libheif.h"

/* libaom's, from 0 to 9. */
#define FAST_SPEED "8"
#define SMALL_SPEED "6"

static bool check(struct heif_error e, sm_error *error) {
    if (e.code == heif_error_Memory_allocation_error)
        return sm_fail_memory(error);
    return e.code == heif_error_Ok ||
           sm_fail(error, SM_UNENCODABLE,
                   "libheif cannot write the AVIF (%.200s); ask for format=webp", e.message);
}

/* Lossy coding would smear the colour of a wholly transparent pixel. */
static bool add_plane(struct heif_image *to, enum heif_channel channel, const sm_image *from, int c,
                      sm_error *error) {
    const sm_shape s = from->shape;
    int stride = 0;
    if (!check(libheif.image_add_plane(to, channel, s.width, s.height, 8), error))
        return false;
    uint8_t *row = libheif.image_get_plane(to, channel, &stride);
    for (int y = 0; y < s.height; y++, row += stride) {
        const uint8_t *pixel = sm_row(from, y);
        for (int x = 0; x < s.width; x++, pixel += s.channels)
            row[x] = s.channels % 2 || pixel[s.channels - 1] ? pixel[c] : 0;
    }
    return true;
}

static bool make_image(struct heif_image **to, const sm_image *from, sm_bytes profile,
                       sm_error *error) {
    const sm_shape s = from->shape;
    const int colours = s.channels < 3 ? 1 : 3;
    bool ok =
        check(libheif.image_create(s.width, s.height,
                                   colours == 1 ? heif_colorspace_monochrome : heif_colorspace_RGB,
                                   colours == 1 ? heif_chroma_monochrome : heif_chroma_444, to),
              error);
    for (int c = 0; ok && c < s.channels; c++)
        ok = add_plane(*to,
                       c == colours   ? heif_channel_Alpha
                       : colours == 1 ? heif_channel_Y
                                      : heif_channel_R + c,
                       from, c, error);
    return ok &&
           (!profile.size ||
            check(libheif.image_set_raw_color_profile(*to, "prof", profile.data, profile.size),
                  error));
}

/* An encoder that lacks one of these settings does without it. */
static bool find_encoder(struct heif_context *context, struct heif_encoder **encoder,
                         const sm_encoding *how, sm_error *error) {
    char threads[16];
    if (libheif.context_get_encoder_for_format(context, heif_compression_AV1, encoder).code)
        return sm_fail(error, SM_UNENCODABLE,
                       "the server's libheif has no encoder for AVIF; ask for format=webp, or "
                       "install libheif-plugin-aomenc there");
    snprintf(threads, sizeof threads, "%d", SM_MIN(sm_helper_threads, 4));
    libheif.encoder_set_parameter(*encoder, "threads", threads);
    libheif.encoder_set_parameter(*encoder, "speed", how->small ? SMALL_SPEED : FAST_SPEED);
    libheif.encoder_set_parameter(*encoder, "chroma", how->full_chroma ? "444" : "420");
    return check(libheif.encoder_set_lossy_quality(*encoder, how->quality), error);
}

/* Says that the samples are sRGB in full range, which libheif's versions leave open in different
 * ways. A profile goes before that. */
static struct heif_encoding_options *options_for(struct heif_image *image) {
    struct heif_encoding_options *options = libheif.encoding_options_alloc();
    struct heif_color_profile_nclx *nclx = libheif.nclx_color_profile_alloc();
    nclx->color_primaries = heif_color_primaries_ITU_R_BT_709_5;
    nclx->transfer_characteristics = heif_transfer_characteristic_IEC_61966_2_1;
    nclx->matrix_coefficients = heif_matrix_coefficients_ITU_R_BT_601_6;
    nclx->full_range_flag = true;
    libheif.image_set_nclx_color_profile(image, nclx);
    options->output_nclx_profile = nclx;
    options->macOS_compatibility_workaround = false; /* a grid of one tile */
    options->macOS_compatibility_workaround_no_nclx_profile = false;
    return options;
}

static struct heif_error append(struct heif_context *context, const void *data, size_t size,
                                void *buffer) {
    (void)context;
    const bool ok = sm_buffer_append(buffer, data, size);
    return (struct heif_error){ok ? heif_error_Ok : heif_error_Memory_allocation_error,
                               .message = ""};
}

bool sm_avif_encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    struct heif_encoder *encoder;
    struct heif_image *planes;
    if (!sm_check_libheif("AVIF", error))
        return false;
    struct heif_context *context = libheif.context_alloc();
    return find_encoder(context, &encoder, how, error) &&
           make_image(&planes, image, how->profile, error) &&
           check(libheif.context_encode_image(context, planes, encoder, options_for(planes), NULL),
                 error) &&
           check(libheif.context_write(context, &(struct heif_writer){1, append}, to), error);
}
