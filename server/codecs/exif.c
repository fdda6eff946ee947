#include "server/codecs/exif.h"

#include <stdio.h>
#include <strings.h>
#include <tiff.h>

#include "kernels/base/bytes.h"
#include "server/codecs/stated.h"

enum { INTEROPERABILITY = 0xa005, INDEX = 1, GAMMA = 0xa500, TIME_ZONE = 0x9011 }; /* tags */
enum { SRGB = 1, ADOBE_RGB = 2, UNCALIBRATED = 0xffff }; /* only some cameras write the 2 */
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

typedef struct {
    char text[48];
} label;

/* Without the spaces that cameras pad with. What is not printable ASCII becomes a question mark. */
static label label_of(const sm_directory *d, int name) {
    const sm_tag tag = sm_find_tag(d, name);
    label l = {""};
    size_t size = 0;
    for (size_t i = 0;
         tag.type == TIFF_ASCII && i < SM_MIN(tag.count, sizeof l.text - 1) && tag.data[i]; i++)
        l.text[size++] = (char)(tag.data[i] >= ' ' && tag.data[i] <= '~' ? tag.data[i] : '?');
    while (size > 0 && l.text[size - 1] == ' ')
        l.text[--size] = '\0';
    return l;
}

/* A 0 in the pattern stands for any digit. */
static bool has_form(const char *text, const char *pattern) {
    while (*pattern && (*pattern == '0' ? *text >= '0' && *text <= '9' : *text == *pattern))
        text++, pattern++;
    return !*pattern && !*text;
}

/* Many models begin with their maker's name. A clock that was never set gives zeros or spaces. */
static void read_capture(const sm_directory *d, sm_capture *to) {
    const sm_directory camera = sm_child_directory(d, TIFFTAG_EXIFIFD, 0);
    const label make = label_of(d, TIFFTAG_MAKE), model = label_of(d, TIFFTAG_MODEL),
                zone = label_of(&camera, TIME_ZONE);
    const bool repeats = strncasecmp(model.text, make.text, strcspn(make.text, " ")) == 0;
    snprintf(to->camera, sizeof to->camera, "%s%s%s", repeats ? "" : make.text,
             !repeats && *model.text ? " " : "", model.text);
    label time = label_of(&camera, EXIFTAG_DATETIMEORIGINAL);
    if (!has_form(time.text, "0000:00:00 00:00:00") || *time.text == '0')
        return;
    time.text[4] = time.text[7] = '-';
    time.text[10] = 'T';
    const bool zoned = has_form(zone.text, "+00:00") || has_form(zone.text, "-00:00");
    snprintf(to->time, sizeof to->time, "%.19s%.6s", time.text, zoned ? zone.text : "");
}

void sm_read_exif_directory(const sm_directory *d, sm_header *header) {
    const double orientation = sm_value_of(d, TIFFTAG_ORIENTATION);
    if (orientation >= 1 && orientation <= 8)
        header->orientation = (int)orientation;
    read_resolution(d, header);
    read_colour(d, header);
    read_capture(d, &header->capture);
}

void sm_read_exif(sm_bytes exif, sm_header *header) {
    const sm_directory first =
        sm_first_directory(sm_has_at(exif, 0, "Exif\0\0") ? sm_skip(exif, 6) : exif);
    sm_read_exif_directory(&first, header);
}

void sm_read_boxed_exif(sm_bytes box, sm_header *header) {
    const size_t start = 4 + (size_t)sm_number_at(box, 0, 4, true);
    if (start < box.size)
        sm_read_exif(sm_skip(box, start), header);
}
