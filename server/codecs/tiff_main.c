/* Which of a TIFF's pictures is the main one. Camera raw is TIFF too, with a preview first. */
#include "kernels/base/bytes.h"
#include "server/codecs/tiff.h"

enum { MOST_SEARCHED = 16, LINEAR_RAW = 34892 };

static bool is_main(const sm_directory *d) {
    const uint32_t kind = (uint32_t)SM_MIN(sm_value_of(d, TIFFTAG_SUBFILETYPE), UINT32_MAX);
    return d->at && !(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) &&
           sm_value_of(d, TIFFTAG_OSUBFILETYPE) != OFILETYPE_REDUCEDIMAGE;
}

/* If all are marked as reduced, the first is all that there is. */
static sm_directory search(sm_directory first) {
    sm_directory d = first;
    for (int i = 0; d.at && i < MOST_SEARCHED; i++, d = sm_next_directory(&d)) {
        if (is_main(&d))
            return d;
        for (int j = 0; j < MOST_SEARCHED; j++) {
            const sm_directory child = sm_child_directory(&d, TIFFTAG_SUBIFD, j);
            if (is_main(&child))
                return child;
        }
    }
    return first;
}

static bool holds_sensor_data(const sm_directory *d) {
    const double meaning = sm_value_of(d, TIFFTAG_PHOTOMETRIC);
    return meaning == PHOTOMETRIC_CFA || meaning == LINEAR_RAW;
}

bool sm_tiff_find_page(sm_bytes file, int index, sm_directory *found, sm_error *error) {
    const sm_directory first = sm_first_directory(file);
    const bool canon = first.at >= 16 && sm_has_at(file, 8, "CR\2\0");
    *found = first;
    for (int i = 0; i < index && found->at; i++)
        *found = sm_next_directory(found);
    if (index == 0 || !found->at)
        *found = search(first);
    return !(canon || sm_find_tag(&first, TIFFTAG_DNGVERSION).count || holds_sensor_data(found)) ||
           sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "the file is camera raw, such as DNG; develop it, and send a TIFF or a JPEG");
}
