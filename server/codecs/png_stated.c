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

static void read_code_points(sm_bytes chunk, sm_header *header) {
    if (chunk.size == 4 && sm_has_at(chunk, 2, "\0\1")) /* RGB, in its full range */
        sm_state_code_points(header, chunk.data[0], chunk.data[1]);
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
