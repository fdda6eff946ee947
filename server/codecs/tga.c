/* TGA. stb_image reads the pixels, and overlooks what else the file says of them. */
#include "kernels/base/bytes.h"
#include "server/codecs/adapt.h"
#include "server/codecs/stated.h"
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

/* Version 2 has a footer, which may point to an extension area. */
static void read_gamma(sm_bytes file, sm_header *header) {
    enum { FOOTER = 26, GAMMA = 478 };
    if (file.size < FOOTER || !sm_has_at(file, file.size - FOOTER + 8, "TRUEVISION-XFILE"))
        return;
    const size_t area = sm_number_at(file, file.size - FOOTER, 4, false);
    const double above = sm_number_at(file, area + GAMMA, 2, false),
                 below = sm_number_at(file, area + GAMMA + 2, 2, false);
    if (area == 0 || above == 0 || below == 0)
        return;
    sm_colour_space space = sm_srgb;
    sm_set_gamma(&space, above / below);
    sm_state_colour(header, &space);
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    header->orientation = file.data[FLAGS] & FROM_THE_RIGHT ? MIRRORED : SM_UPRIGHT;
    header->density = 128 / 2; /* the longest run */
    if (!sm_stb_probe(file, header, error))
        return false;
    read_gamma(file, header);
    return true;
}

static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    if (!sm_stb_decode(file, header, to, cancel, error))
        return false;
    if (to->shape.alpha && !(file.data[FLAGS] & ALPHA_BITS))
        sm_reveal(to, cancel);
    return true;
}

const sm_codec sm_tga = {.name = "tga",
                         .title = "TGA",
                         .sandbox = SM_SANDBOXED,
                         .recognises = recognises,
                         .probe = probe,
                         .decode = decode};
