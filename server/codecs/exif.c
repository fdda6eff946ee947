#include "server/codecs/exif.h"

#include <tiff.h>

#include "kernels/base/bytes.h"
#include "server/codecs/stated.h"

enum { INTEROPERABILITY = 0xa005, INDEX = 1, GAMMA = 0xa500 }; /* tags */
enum { SRGB = 1, ADOBE_RGB = 2, UNCALIBRATED = 0xffff };       /* only some cameras write the 2 */
enum { LONGEST_TABLE = 4096 };

static void read_resolution(const sm_directory *d, sm_header *header) {
    const double unit = sm_value_of(d, TIFFTAG_RESOLUTIONUNIT);
    if (unit != RESUNIT_NONE)
        sm_state_resolution(header, sm_value_of(d, TIFFTAG_XRESOLUTION),
                            sm_value_of(d, TIFFTAG_YRESOLUTION),
                            unit == RESUNIT_CENTIMETER ? SM_CENTIMETRE : SM_INCH);
}

/* DCF's "option file". */
static bool is_adobe_rgb(const sm_directory *camera) {
    const sm_directory rules = sm_child_directory(camera, INTEROPERABILITY, 0);
    const sm_tag index = sm_find_tag(&rules, INDEX);
    const double space = sm_value_of(camera, EXIFTAG_COLORSPACE);
    return space == ADOBE_RGB ||
           (space == UNCALIBRATED && index.count >= 3 && memcmp(index.data, "R03", 3) == 0);
}

static sm_chromaticity point_at(sm_tag tag, size_t index) {
    return (sm_chromaticity){sm_tag_value(tag, 2 * index), sm_tag_value(tag, 2 * index + 1)};
}

/* The tag has one table for all channels, or one for each, with an entry for each sample value. */
static void read_transfer(sm_tag tag, uint16_t tables[3][LONGEST_TABLE], sm_curve curves[3]) {
    const size_t each = tag.count % 3 ? tag.count : tag.count / 3,
                 count = SM_MIN(each, LONGEST_TABLE);
    for (size_t c = 0; tag.type == TIFF_SHORT && count >= 2 && c < 3; c++) {
        for (size_t i = 0; i < count; i++)
            tables[c][i] = (uint16_t)sm_tag_value(
                tag, c * each % tag.count + (i * (each - 1) + count / 2 - 1) / (count - 1));
        curves[c] = (sm_curve){.table = tables[c], .count = (int)count};
    }
}

/* Without a curve, the gamma is TIFF's default. */
static void read_calibration(const sm_directory *d, double gamma, sm_header *header) {
    const sm_tag white = sm_find_tag(d, TIFFTAG_WHITEPOINT),
                 corners = sm_find_tag(d, TIFFTAG_PRIMARYCHROMATICITIES);
    uint16_t tables[3][LONGEST_TABLE];
    sm_colour_space space = sm_srgb;
    sm_set_gamma(&space, gamma > 0 ? gamma : 2.2);
    read_transfer(sm_find_tag(d, TIFFTAG_TRANSFERFUNCTION), tables, space.curves);
    if (corners.count == 6)
        space.primaries =
            (sm_primaries){white.count == 2 ? point_at(white, 0) : space.primaries.white,
                           point_at(corners, 0), point_at(corners, 1), point_at(corners, 2)};
    sm_state_colour(header, &space);
}

static void read_colour(const sm_directory *d, sm_header *header) {
    const sm_directory camera = sm_child_directory(d, TIFFTAG_EXIFIFD, 0);
    if (is_adobe_rgb(&camera)) {
        sm_colour_space adobe = sm_srgb;
        adobe.primaries.green = (sm_chromaticity){0.21, 0.71};
        sm_set_gamma(&adobe, 563.0 / 256);
        sm_state_colour(header, &adobe);
    } else if (sm_value_of(&camera, EXIFTAG_COLORSPACE) != SRGB) {
        read_calibration(d, sm_value_of(&camera, GAMMA), header);
    }
}

void sm_read_exif_directory(const sm_directory *d, sm_header *header) {
    const double orientation = sm_value_of(d, TIFFTAG_ORIENTATION);
    if (orientation >= 1 && orientation <= 8)
        header->orientation = (int)orientation;
    read_resolution(d, header);
    read_colour(d, header);
}

void sm_read_exif(sm_bytes exif, sm_header *header) {
    const sm_directory first =
        sm_first_directory(sm_has_at(exif, 0, "Exif\0\0") ? sm_skip(exif, 6) : exif);
    sm_read_exif_directory(&first, header);
}
