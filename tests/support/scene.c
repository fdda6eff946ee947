#include "tests/support/scene.h"

#include <math.h>

#include "tests/support/rig.h"

enum { BLOTCH = 5 }; /* pixels across */

static sm_shape any_layout(int width, int height, sm_dtype dtype) {
    const int channels = rig_between(1, SM_MAX_CHANNELS);
    return (sm_shape){width, height, channels, dtype, channels % 2 == 0 && rig_between(0, 2)};
}

sm_shape scene_shape(void) {
    static const int largest[][2] = {{9, 9}, {70, 70}, {330, 200}, {4400, 20}, {40, 1500}};
    const int *sides = largest[rig_between(0, SM_COUNT(largest) - 1)];
    const int width = rig_between(1, sides[0]), height = rig_between(1, sides[1]);
    return any_layout(width, height,
                      rig_between(0, 2) ? rig_between(0, SM_DTYPE_COUNT - 1) : SM_U8);
}

sm_shape scene_view_shape(void) {
    const int width = rig_between(70, 110), height = rig_between(70, 110);
    sm_shape shape = any_layout(width, height, rig_between(0, 1) ? SM_U8 : SM_U16);
    shape.alpha = shape.channels % 2 == 0;
    return shape;
}

static double any_sample(sm_dtype dtype) {
    static const double oddities[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-42, 3e38, -3e38};
    const double low = sm_dtype_floor(dtype), range = sm_dtype_peak(dtype) - low + 1;
    if (!sm_dtype_is_float(dtype))
        return low + (double)(rig_random() % (uint64_t)range);
    return rig_between(0, 20000) ? rig_between(-300000, 300000) / 1000.0
                                 : oddities[rig_between(0, SM_COUNT(oddities) - 1)];
}

/* Opaque and wholly transparent pixels have ways of their own, so they are common. */
static double any_alpha(sm_dtype dtype) {
    const int kind = rig_between(0, 3);
    const double peak = sm_dtype_peak(dtype);
    return kind == 0 ? 0 : kind == 1 ? peak : kind == 2 ? peak * rig_fraction() : any_sample(dtype);
}

static double any_in_channel(sm_shape shape, int channel) {
    return channel < sm_colours(shape) ? any_sample(shape.dtype) : any_alpha(shape.dtype);
}

void scene_paint_specks(const sm_image *image, const sm_image *base) {
    const sm_shape shape = image->shape;
    const int rarity = rig_between(0, 2) ? rig_any_scale(1, 2000) : 0;
    const double colour = rig_between(0, 3) ? any_sample(shape.dtype) : 0;
    const double alpha = rig_between(0, 1) ? any_alpha(shape.dtype) : sm_dtype_peak(shape.dtype);
    for (int y = 0; y < shape.height; y++) {
        for (int i = 0; i < shape.width * shape.channels; i++) {
            const int c = i % shape.channels;
            const double ground = base ? sm_sample(sm_row(base, y), shape.dtype, i)
                                  : c < sm_colours(shape) ? colour
                                                          : alpha;
            sm_set_sample(sm_row(image, y), shape.dtype, i,
                          rig_between(0, rarity) ? ground : any_in_channel(shape, c));
        }
    }
}

/* From 0 to 1: random at the whole points, and bilinear between them. */
static double lightness(uint64_t plane, double x, double y) {
    const double left = floor(x), top = floor(y);
    double sum = 0;
    for (int i = 0; i < 4; i++) {
        const int column = (int)left + i % 2, row = (int)top + i / 2;
        const uint64_t bits = rig_scrambled(plane + (uint64_t)(column * 4096 + row));
        sum += (1 - fabs(x - column)) * (1 - fabs(y - row)) * (double)(bits >> 56) / UINT8_MAX;
    }
    return sum;
}

static void paint_tinted(uint8_t *row, sm_shape shape, int x, double light) {
    const double peak = sm_dtype_peak(shape.dtype);
    for (int c = 0; c < sm_colours(shape); c++)
        sm_set_sample(row, shape.dtype, x * shape.channels + c, peak * light * (1 - 0.1 * c));
    if (shape.alpha)
        sm_set_sample(row, shape.dtype, (x + 1) * shape.channels - 1,
                      rig_between(0, 50) ? peak : any_alpha(shape.dtype));
}

void scene_paint_view(const sm_image *image, uint64_t plane) {
    const double angle = 0.2 * rig_fraction(), scale = (1 + 0.1 * rig_fraction()) / BLOTCH;
    const double c = scale * cos(angle), s = scale * sin(angle), shift = 2 * rig_fraction();
    for (int y = 0; y < image->shape.height; y++)
        for (int x = 0; x < image->shape.width; x++)
            paint_tinted(sm_row(image, y), image->shape, x,
                         lightness(plane, c * x - s * y + shift, s * x + c * y));
}
