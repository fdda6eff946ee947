#include "server/codecs/directory.h"

#include <tiff.h>

#include "kernels/base/bytes.h"

/* Of the types that are unsigned, or bytes. */
static const uint8_t sizes[] = {
    [TIFF_BYTE] = 1,      [TIFF_ASCII] = 1, [TIFF_SHORT] = 2, [TIFF_LONG] = 4, [TIFF_RATIONAL] = 8,
    [TIFF_UNDEFINED] = 1, [TIFF_IFD] = 4,   [TIFF_LONG8] = 8, [TIFF_IFD8] = 8};

static uint64_t read_wide(const uint8_t *from, int size, bool big_endian) {
    if (size < 8)
        return sm_read_number(from, size, big_endian);
    return (uint64_t)sm_read_number(from + 4 * !big_endian, 4, big_endian) << 32 |
           sm_read_number(from + 4 * big_endian, 4, big_endian);
}

static uint64_t number_at(const sm_directory *d, size_t at, int size) {
    return at < d->file.size && d->file.size - at >= (size_t)size
               ? read_wide(d->file.data + at, size, d->big_endian)
               : 0;
}

static sm_directory moved(sm_directory d, uint64_t to) {
    d.at = to < d.file.size ? to : 0;
    return d;
}

sm_directory sm_first_directory(sm_bytes file) {
    sm_directory d = {file, sm_has_at(file, 0, "MM"), 4, 0};
    if (number_at(&d, 2, 2) == TIFF_VERSION_BIG)
        d.word = 8;
    return d.big_endian || sm_has_at(file, 0, "II") ? moved(d, number_at(&d, d.word, d.word)) : d;
}

static int count_size(const sm_directory *d) {
    return d->word == 8 ? 8 : 2;
}

static size_t entry_count(const sm_directory *d) {
    return d->at ? SM_MIN(number_at(d, d->at, count_size(d)), UINT16_MAX) : 0;
}

static size_t entry_at(const sm_directory *d, size_t index) {
    return d->at + count_size(d) + index * (4 + 2 * d->word);
}

sm_directory sm_next_directory(const sm_directory *d) {
    return moved(*d, d->at ? number_at(d, entry_at(d, entry_count(d)), d->word) : 0);
}

sm_directory sm_child_directory(const sm_directory *d, int tag, size_t index) {
    return moved(*d,
                 (uint64_t)SM_MIN(sm_tag_value(sm_find_tag(d, tag), index), (double)d->file.size));
}

/* Values that fit in an offset lie in its place. */
static sm_tag read_entry(const sm_directory *d, size_t at) {
    const int type = (int)number_at(d, at + 2, 2);
    const uint64_t count = number_at(d, at + 4, d->word),
                   size = type < SM_COUNT(sizes) ? sizes[type] : 0;
    if (size == 0 || count > d->file.size)
        return (sm_tag){0};
    at += 4 + d->word;
    if (count * size > (size_t)d->word)
        at = number_at(d, at, d->word);
    return at <= d->file.size && count * size <= d->file.size - at
               ? (sm_tag){d->file.data + at, count, type, d->big_endian}
               : (sm_tag){0};
}

sm_tag sm_find_tag(const sm_directory *d, int tag) {
    for (size_t i = 0, count = entry_count(d); i < count && entry_at(d, i) < d->file.size; i++)
        if (number_at(d, entry_at(d, i), 2) == (uint64_t)tag)
            return read_entry(d, entry_at(d, i));
    return (sm_tag){0};
}

double sm_tag_value(sm_tag tag, size_t index) {
    if (index >= tag.count)
        return 0;
    const uint8_t *value = tag.data + index * sizes[tag.type];
    if (tag.type != TIFF_RATIONAL)
        return (double)read_wide(value, sizes[tag.type], tag.big_endian);
    const double below = sm_read_number(value + 4, 4, tag.big_endian);
    return below > 0 ? sm_read_number(value, 4, tag.big_endian) / below : 0;
}
