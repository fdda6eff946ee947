/* TGA. stb_image reads the pixels, and overlooks two things that the header says of them. */
#include "server/codecs/bytes.h"
#include "server/codecs/stb.h"

enum { MAPPED = 1, KIND = 2, WIDTH = 12, HEIGHT = 14, DEPTH = 16, FLAGS = 17 };
enum { ALPHA_BITS = 15, FROM_THE_RIGHT = 16 };
enum { MIRRORED = 2 }; /* in EXIF */

/* It has no signature, so every field of its header must make sense. */
static bool recognises(sm_bytes file) {
    if (file.size <= FLAGS)
        return false;
    const int kind = file.data[KIND] & ~8, depth = file.data[DEPTH];
    return kind >= 1 && kind <= 3 && file.data[MAPPED] == (kind == 1) &&
           sm_number_at(file, WIDTH, 2, false) && sm_number_at(file, HEIGHT, 2, false) &&
           (depth == 15 || (depth % 8 == 0 && depth >= 8 && depth <= 32)) && file.data[FLAGS] < 64;
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    header->orientation = file.data[FLAGS] & FROM_THE_RIGHT ? MIRRORED : SM_UPRIGHT;
    header->density = 128 / 2; /* the longest run */
    return sm_stb_probe(file, header, error);
}

/* Many files with alpha don't declare it, so it counts as padding only if it is also all zeros. */
static void reveal(const sm_image *image, const sm_watch *watch) {
    const int step = image->shape.channels, size = sm_row_size(image->shape);
    for (int y = 0; y < image->shape.height && !sm_watch_is_over(watch); y++)
        for (int i = step - 1; i < size; i += step)
            if (sm_row(image, y)[i])
                return;
    for (int y = 0; y < image->shape.height && !sm_watch_is_over(watch); y++)
        for (int i = step - 1; i < size; i += step)
            sm_row(image, y)[i] = UINT8_MAX;
}

static bool decode(sm_bytes file, const sm_image *to, const sm_watch *watch, sm_error *error) {
    if (!sm_stb_decode(file, to, watch, error))
        return false;
    if (to->shape.alpha && !(file.data[FLAGS] & ALPHA_BITS))
        reveal(to, watch);
    return true;
}

const sm_codec sm_tga = {
    .name = "tga", .title = "TGA", .recognises = recognises, .probe = probe, .decode = decode};
