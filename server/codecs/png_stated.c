/* What a PNG's chunks state of its colour and resolution. */
#include <libdeflate.h>

#include "kernels/base/bytes.h"
#include "server/codecs/exif.h"
#include "server/codecs/png.h"
#include "server/codecs/stated.h"

enum { LARGEST_PROFILE = 4 << 20 };

static void read_profile(sm_bytes chunk, sm_buffer *to) {
    const uint8_t *name_end = chunk.size ? memchr(chunk.data, 0, chunk.size - 1) : NULL;
    struct libdeflate_decompressor *inflater = name_end ? libdeflate_alloc_decompressor() : NULL;
    if (inflater && sm_buffer_reserve(to, SM_MIN(LARGEST_PROFILE, 1032 * chunk.size))) {
        chunk = sm_skip(chunk, name_end + 2 - chunk.data);
        if (libdeflate_zlib_decompress(inflater, chunk.data, chunk.size, to->data, to->capacity,
                                       &to->size) != LIBDEFLATE_SUCCESS)
            to->size = 0;
        sm_buffer_trim(to);
    }
    libdeflate_free_decompressor(inflater);
}

/* The primaries of ITU-T H.273, by their code. */
static const sm_primaries coded_primaries[] = {
    [1] = {SM_D65, {0.64, 0.33}, {0.30, 0.60}, {0.15, 0.06}},
    [4] = {{0.310, 0.316}, {0.67, 0.33}, {0.21, 0.71}, {0.14, 0.08}},
    [5] = {SM_D65, {0.64, 0.33}, {0.29, 0.60}, {0.15, 0.06}},
    [6] = {SM_D65, {0.630, 0.340}, {0.310, 0.595}, {0.155, 0.070}},
    [7] = {SM_D65, {0.630, 0.340}, {0.310, 0.595}, {0.155, 0.070}},
    [8] = {{0.310, 0.316}, {0.681, 0.319}, {0.243, 0.692}, {0.145, 0.049}},
    [9] = {SM_D65, {0.708, 0.292}, {0.170, 0.797}, {0.131, 0.046}},
    [11] = {{0.314, 0.351}, {0.680, 0.320}, {0.265, 0.690}, {0.150, 0.060}},
    [12] = {SM_D65, {0.680, 0.320}, {0.265, 0.690}, {0.150, 0.060}},
    [22] = {SM_D65, {0.630, 0.340}, {0.295, 0.605}, {0.155, 0.077}},
};

/* Likewise its transfer functions, but for those of high dynamic range, which no curve holds. */
static const sm_curve coded_curves[] = {
    [1] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [4] = {.gamma = 2.2},
    [5] = {.gamma = 2.8},
    [6] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [7] = {1 / 0.45, 0.1115, 4, .knee = 0.0913},
    [8] = {.gamma = 1},
    [13] = SM_SRGB_CURVE,
    [14] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [15] = {1 / 0.45, 0.099, 4.5, .knee = 0.081},
    [17] = {.gamma = 2.6},
};

static void read_code_points(sm_bytes chunk, sm_header *header) {
    if (chunk.size != 4 || !sm_has_at(chunk, 2, "\0\1")) /* RGB, in its full range */
        return;
    const int primaries = chunk.data[0], transfer = chunk.data[1];
    if (primaries >= SM_COUNT(coded_primaries) || coded_primaries[primaries].white.y == 0 ||
        transfer >= SM_COUNT(coded_curves) || coded_curves[transfer].gamma == 0)
        return;
    const sm_curve curve = coded_curves[transfer];
    sm_state_colour(header, &(sm_colour_space){coded_primaries[primaries], {curve, curve, curve}});
}

static double fraction_at(sm_bytes chunk, size_t index) {
    return sm_number_at(chunk, 4 * index, 4, true) / 1e5;
}

static sm_chromaticity point_at(sm_bytes chunk, size_t index) {
    return (sm_chromaticity){fraction_at(chunk, 2 * index), fraction_at(chunk, 2 * index + 1)};
}

static void read_calibration(sm_bytes gamma, sm_bytes points, sm_header *header) {
    sm_colour_space space = sm_srgb;
    const bool has_gamma = gamma.size == 4 && fraction_at(gamma, 0) > 0,
               has_points = points.size == 32;
    if (has_gamma)
        sm_set_gamma(&space, 1 / fraction_at(gamma, 0));
    if (has_points)
        space.primaries = (sm_primaries){point_at(points, 0), point_at(points, 1),
                                         point_at(points, 2), point_at(points, 3)};
    if (has_gamma || has_points)
        sm_state_colour(header, &space);
}

/* The order is the standard's. */
void sm_png_read_statements(const sm_png_chunks *png, sm_header *header) {
    read_code_points(png->code_points, header);
    if (!sm_knows_colour(header))
        read_profile(png->profile, &header->profile);
    if (png->srgb.size == 1)
        sm_state_colour(header, &sm_srgb);
    read_calibration(png->gamma, png->chromaticities, header);
    if (png->resolution.size == 9 && png->resolution.data[8] == 1)
        sm_state_resolution(header, sm_number_at(png->resolution, 0, 4, true),
                            sm_number_at(png->resolution, 4, 4, true), SM_METRE);
    sm_read_exif(png->exif, header);
}
