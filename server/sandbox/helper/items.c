#include "server/sandbox/helper/items.h"

#include <math.h>

#include "kernels/base/bytes.h"
#include "server/codecs/boxes.h"

static uint32_t number(sm_bytes box, size_t at, int size) {
    return (uint32_t)sm_number_at(box, at, size, true);
}

/* A full box begins with a byte for its version, and three for flags. */
static sm_bytes after_version(sm_bytes box) {
    return box.size >= 4 ? sm_skip(box, 4) : (sm_bytes){0};
}

static sm_bytes find_in_meta(sm_bytes file, const char *type) {
    return sm_find_box(after_version(sm_find_box(file, "meta")), type);
}

static sm_bytes properties_of(sm_bytes file) {
    return sm_find_box(find_in_meta(file, "iprp"), "ipco");
}

bool sm_is_part(sm_bytes file, uint32_t item) {
    const sm_bytes references = find_in_meta(file, "iref");
    const int size = number(references, 0, 1) ? 4 : 2;
    for (sm_bytes rest = after_version(references), box; (box = sm_take_box(&rest, "dimg")).data;)
        for (size_t at = size + 2; at < box.size; at += size)
            if (number(box, at, size) == item)
                return true;
    return false;
}

bool sm_has_only_greys(sm_bytes file) {
    enum { HEVC_CHROMA = 16, AV1_FLAGS = 2, AV1_MONOCHROME = 0x10 };
    int pictures = 0, greys = 0;
    for (sm_bytes rest = properties_of(file), box; (box = sm_take_box(&rest, "hvcC")).data;
         pictures++)
        greys += (number(box, HEVC_CHROMA, 1) & 3) == 0;
    for (sm_bytes rest = properties_of(file), box; (box = sm_take_box(&rest, "av1C")).data;
         pictures++)
        greys += (number(box, AV1_FLAGS, 1) & AV1_MONOCHROME) != 0;
    return pictures > 0 && greys == pictures;
}

/* Transforms */

typedef enum { CROP, TURN, MIRROR, NO_TRANSFORM } kind;

/* A place in the box that gives each item its properties. */
typedef struct {
    sm_bytes links, properties;
    size_t at;
    uint32_t item, links_left;
    int link_size;
    sm_bytes transform; /* the one that the link before `at` names */
} cursor;

static cursor first_link(sm_bytes file) {
    const sm_bytes links = sm_find_box(find_in_meta(file, "iprp"), "ipma");
    return (cursor){links, properties_of(file), 8, .link_size = 1 + (number(links, 3, 1) & 1)};
}

/* Properties are numbered from 1. */
static kind find_property(cursor *c, uint32_t index) {
    static const char *const types[] = {[CROP] = "clap", [TURN] = "irot", [MIRROR] = "imir"};
    sm_bytes rest = c->properties;
    for (uint32_t i = 1; i < index && rest.size > 0; i++)
        rest = sm_skip(rest, SM_MIN(SM_MAX(number(rest, 0, 4), 8), rest.size));
    for (kind k = 0; index > 0 && k < NO_TRANSFORM; k++) {
        if (rest.size >= 8 && memcmp(rest.data + 4, types[k], 4) == 0) {
            c->transform = sm_find_box(rest, types[k]);
            return k;
        }
    }
    return NO_TRANSFORM;
}

static kind next_transform(cursor *c) {
    const int item_size = number(c->links, 0, 1) ? 4 : 2;
    kind found = NO_TRANSFORM;
    while (found == NO_TRANSFORM && c->at + c->link_size <= c->links.size) {
        if (c->links_left == 0) {
            c->item = number(c->links, c->at, item_size);
            c->links_left = number(c->links, c->at + item_size, 1);
            c->at += item_size + 1;
        } else {
            const uint32_t essential = 1U << (8 * c->link_size - 1);
            found = find_property(c, number(c->links, c->at, c->link_size) & ~essential);
            c->links_left--;
            c->at += c->link_size;
        }
    }
    return found;
}

void sm_hide_transforms(uint8_t *copy, size_t size) {
    const sm_bytes file = {copy, size};
    for (cursor c = first_link(file); next_transform(&c) != NO_TRANSFORM;)
        if (!sm_is_part(file, c.item))
            memset(copy + (c.links.data - copy) + c.at - c.link_size, 0, c.link_size);
}

/* The picture so far: where its first pixel is coded, and a step along each of its axes. */
typedef struct {
    sm_point origin;
    struct axis {
        sm_point step;
        int length;
    } axes[2];
} view;

static void advance(view *v, int axis, int steps) {
    v->origin.x += steps * v->axes[axis].step.x;
    v->origin.y += steps * v->axes[axis].step.y;
}

static void reverse(view *v, int axis) {
    sm_point *step = &v->axes[axis].step;
    advance(v, axis, v->axes[axis].length - 1);
    *step = (sm_point){-step->x, -step->y};
}

static void turn_anticlockwise(view *v) {
    reverse(v, 0);
    *v = (view){v->origin, {v->axes[1], v->axes[0]}};
}

/* The box has four fractions: the sides, and how far their middles lie from the picture's. */
static bool crop(view *v, sm_bytes box, int axis) {
    const int whole = v->axes[axis].length;
    const double length = rint((double)number(box, 8 * axis, 4) / number(box, 4 + 8 * axis, 4)),
                 shift =
                     (double)(int32_t)number(box, 16 + 8 * axis, 4) / number(box, 20 + 8 * axis, 4),
                 start = floor(shift + (whole - length) / 2);
    if (!(length >= 1 && start > -length && start < whole))
        return false;
    advance(v, axis, (int)SM_MAX(start, 0));
    v->axes[axis].length = (int)(SM_MIN(start + length, whole) - SM_MAX(start, 0));
    return true;
}

bool sm_read_framing(sm_bytes file, uint32_t item, int width, int height, sm_framing *framing) {
    static const int orientations[2][2][2] = {{{1, 2}, {4, 3}}, {{5, 8}, {6, 7}}};
    view v = {.axes = {{{1, 0}, width}, {{0, 1}, height}}};
    kind k;
    for (cursor c = first_link(file); (k = next_transform(&c)) != NO_TRANSFORM;) {
        if (c.item != item)
            continue;
        if (k == CROP && !(crop(&v, c.transform, 0) && crop(&v, c.transform, 1)))
            return false;
        for (uint32_t turns = k == TURN ? number(c.transform, 0, 1) & 3 : 0; turns > 0; turns--)
            turn_anticlockwise(&v);
        if (k == MIRROR)
            reverse(&v, !(number(c.transform, 0, 1) & 1));
    }
    const bool transposed = v.axes[0].step.x == 0;
    const struct axis across = v.axes[transposed], down = v.axes[!transposed];
    const bool from_right = across.step.x < 0, from_bottom = down.step.y < 0;
    *framing = (sm_framing){v.origin.x - from_right * (across.length - 1),
                            v.origin.y - from_bottom * (down.length - 1), across.length,
                            down.length, orientations[transposed][from_bottom][from_right]};
    return true;
}
