#include "server/codecs/exif.h"

#include "kernels/orientation.h"
#include "server/codecs/bytes.h"

enum { TIFF_HEADER = 8, ENTRY = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };

int sm_exif_orientation(sm_bytes exif) {
    if (sm_has_at(exif, 0, "Exif\0\0"))
        exif = sm_skip(exif, 6);
    const bool big = sm_has_at(exif, 0, "MM");
    if (exif.size < TIFF_HEADER || !(big || sm_has_at(exif, 0, "II")))
        return SM_UPRIGHT;
    size_t at = sm_read_number(exif.data + 4, 4, big);
    if (at + 2 > exif.size)
        return SM_UPRIGHT;
    uint32_t entries = sm_read_number(exif.data + at, 2, big);
    for (at += 2; entries > 0 && at + ENTRY <= exif.size; entries--, at += ENTRY) {
        const uint8_t *entry = exif.data + at;
        if (sm_read_number(entry, 2, big) != ORIENTATION_TAG)
            continue;
        const int size = sm_read_number(entry + 2, 2, big) == TYPE_LONG ? 4 : 2;
        const uint32_t value = sm_read_number(entry + 8, size, big);
        return value >= 1 && value <= 8 ? (int)value : SM_UPRIGHT;
    }
    return SM_UPRIGHT;
}
