#include "server/codecs/boxes.h"

#include "kernels/base/bytes.h"

enum { TO_THE_END = 0, WIDE = 1 }; /* in place of a size */
enum { MOST_BRANDS = 64 };

sm_bytes sm_take_box(sm_bytes *rest, const char *type) {
    while (rest->size >= 8) {
        const sm_bytes box = *rest;
        uint64_t size = sm_number_at(box, 0, 4, true);
        const size_t head = size == WIDE ? 16 : 8;
        if (size == WIDE)
            size = (uint64_t)sm_number_at(box, 8, 4, true) << 32 | sm_number_at(box, 12, 4, true);
        size = size == TO_THE_END ? box.size : SM_MIN(size, box.size);
        if (size < head)
            break;
        *rest = sm_skip(box, size);
        if (memcmp(box.data + 4, type, 4) == 0)
            return (sm_bytes){box.data + head, size - head};
    }
    return *rest = (sm_bytes){0};
}

/* A version's number lies between the main brand and the others. */
bool sm_has_brand(sm_bytes file, const char *brand) {
    const sm_bytes brands = sm_has_at(file, 4, "ftyp") ? sm_find_box(file, "ftyp") : (sm_bytes){0};
    for (size_t i = 0; i < SM_MIN(brands.size / 4, MOST_BRANDS); i++)
        if (i != 1 && memcmp(brands.data + 4 * i, brand, 4) == 0)
            return true;
    return false;
}
