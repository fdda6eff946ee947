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

bool sm_item_is(sm_bytes file, uint32_t item, const char *type) {
    const sm_bytes list = find_in_meta(file, "iinf");
    const size_t head = number(list, 0, 1) ? 8 : 6;
    sm_bytes rest = list.size > head ? sm_skip(list, head) : (sm_bytes){0};
    for (sm_bytes box; (box = sm_take_box(&rest, "infe")).data;) {
        const int size = number(box, 0, 1) > 2 ? 4 : 2;
        if (number(box, 4, size) == item && box.size >= 10U + size)
            return memcmp(box.data + 6 + size, type, 4) == 0;
    }
    return false;
}

/* Takes a number of up to 8 bytes off `rest`, which is left empty if it is too short. */
static uint64_t take_number(sm_bytes *rest, unsigned size) {
    uint64_t value = 0;
    for (; size > 0 && rest->size > 0; size--, *rest = sm_skip(*rest, 1))
        value = value << 8 | *rest->data;
    return value;
}

sm_bytes sm_item_data(sm_bytes file, uint32_t item) {
    enum { IN_FILE, IN_IDAT };
    sm_bytes rest = find_in_meta(file, "iloc");
    const uint64_t version = take_number(&rest, 4) >> 24, sizes = take_number(&rest, 2);
    const unsigned id_size = version < 2 ? 2 : 4, index_size = version ? sizes & 15 : 0;
    for (take_number(&rest, id_size); rest.size > 0;) {
        const uint64_t id = take_number(&rest, id_size);
        const uint64_t method = take_number(&rest, version ? 2 : 0),
                       other_file = take_number(&rest, 2);
        uint64_t start = take_number(&rest, sizes >> 4 & 15), size = 0;
        const uint64_t extents = take_number(&rest, 2);
        for (uint64_t i = 0; i < extents && rest.size > 0; i++) {
            take_number(&rest, index_size);
            start += take_number(&rest, sizes >> 12);
            size = take_number(&rest, sizes >> 8 & 15);
        }
        if (id != item)
            continue;
        const sm_bytes from = method == IN_IDAT ? find_in_meta(file, "idat") : file;
        if (extents == 1 && method <= IN_IDAT && !other_file && start < from.size &&
            size <= from.size - start)
            return (sm_bytes){from.data + start, size};
        break;
    }
    return (sm_bytes){0};
}

sm_item_list sm_parts_of(sm_bytes file, uint32_t item) {
    const sm_bytes references = find_in_meta(file, "iref");
    const int size = number(references, 0, 1) ? 4 : 2;
    for (sm_bytes rest = after_version(references), box; (box = sm_take_box(&rest, "dimg")).data;)
        if (number(box, 0, size) == item && box.size >= size + 2U)
            return (sm_item_list){sm_skip(box, size + 2), (int)number(box, size, 2), size};
    return (sm_item_list){0};
}

uint32_t sm_item_at(sm_item_list list, int index) {
    return number(list.ids, (size_t)index * list.id_size, list.id_size);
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

/* Properties */

/* A place in the box that gives each item its properties. */
typedef struct {
    sm_bytes links, properties;
    size_t at;
    uint32_t item, links_left;
    int link_size;
    uint32_t index; /* of the property that the link before `at` names, from 1 */
} cursor;

static cursor first_link(sm_bytes file) {
    const sm_bytes links = sm_find_box(find_in_meta(file, "iprp"), "ipma");
    return (cursor){links, properties_of(file), 8, .link_size = 1 + (number(links, 3, 1) & 1)};
}

static bool next_link(cursor *c) {
    const int item_size = number(c->links, 0, 1) ? 4 : 2;
    for (; c->links_left == 0 && c->at < c->links.size; c->at += item_size + 1) {
        c->item = number(c->links, c->at, item_size);
        c->links_left = number(c->links, c->at + item_size, 1);
    }
    if (c->at + c->link_size > c->links.size)
        return false;
    const uint32_t essential = 1U << (8 * c->link_size - 1);
    c->index = number(c->links, c->at, c->link_size) & ~essential;
    c->links_left--;
    c->at += c->link_size;
    return true;
}

/* The contents of the property that the link names, if it is of this type; or none. */
static sm_bytes linked(const cursor *c, const char *type) {
    sm_bytes rest = c->properties;
    for (uint32_t i = 1; i < c->index && rest.size > 0; i++)
        rest = sm_skip(rest, SM_MIN(SM_MAX(number(rest, 0, 4), 8), rest.size));
    return c->index > 0 && rest.size >= 8 && memcmp(rest.data + 4, type, 4) == 0
               ? sm_find_box(rest, type)
               : (sm_bytes){0};
}

sm_bytes sm_find_property(sm_bytes file, uint32_t item, const char *type, const char *prefix) {
    for (cursor c = first_link(file); next_link(&c);) {
        const sm_bytes box = c.item == item ? linked(&c, type) : (sm_bytes){0};
        if (box.data && box.size >= strlen(prefix) && memcmp(box.data, prefix, strlen(prefix)) == 0)
            return box;
    }
    return (sm_bytes){0};
}

/* Transforms */

typedef enum { CROP, TURN, MIRROR, NO_TRANSFORM } kind;
static const char *const transforms[] = {[CROP] = "clap", [TURN] = "irot", [MIRROR] = "imir"};

static kind next_transform(cursor *c, sm_bytes *box) {
    while (next_link(c))
        for (kind k = 0; k < NO_TRANSFORM; k++)
            if ((*box = linked(c, transforms[k])).data)
                return k;
    return NO_TRANSFORM;
}

bool sm_has_transforms(sm_bytes file, uint32_t item) {
    bool found = false;
    for (kind k = 0; k < NO_TRANSFORM; k++)
        found |= sm_find_property(file, item, transforms[k], "").data != NULL;
    return found;
}

void sm_hide_transforms(uint8_t *copy, size_t size) {
    const sm_bytes file = {copy, size};
    sm_bytes box;
    for (cursor c = first_link(file); next_transform(&c, &box) != NO_TRANSFORM;)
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
    sm_bytes box;
    for (cursor c = first_link(file); (k = next_transform(&c, &box)) != NO_TRANSFORM;) {
        if (c.item != item)
            continue;
        if (k == CROP && !(crop(&v, box, 0) && crop(&v, box, 1)))
            return false;
        for (uint32_t turns = k == TURN ? number(box, 0, 1) & 3 : 0; turns > 0; turns--)
            turn_anticlockwise(&v);
        if (k == MIRROR)
            reverse(&v, !(number(box, 0, 1) & 1));
    }
    const bool transposed = v.axes[0].step.x == 0;
    const struct axis across = v.axes[transposed], down = v.axes[!transposed];
    const bool from_right = across.step.x < 0, from_bottom = down.step.y < 0;
    *framing = (sm_framing){v.origin.x - from_right * (across.length - 1),
                            v.origin.y - from_bottom * (down.length - 1), across.length,
                            down.length, orientations[transposed][from_bottom][from_right]};
    return true;
}
