#include "kernels/primitives/gaussian.h"

#include "kernels/primitives/separable.h"

typedef struct {
    int side, radius;
    const double *bell; /* by the distance from the middle */
} axis;

static int radius_of(sm_shape shape, double sigma) {
    return (int)rint(2 * (shape.dtype == SM_U8 ? 3 : 4) * sigma + 1) / 2;
}

static sm_weight_layout layout_of(int radius, int side) {
    return (sm_weight_layout){SM_MIN(2 * radius + 1, side), radius};
}

/* Beyond an edge the picture is mirrored about its last pixel. */
static int mirrored(int at, int side) {
    while (side > 1 && (at < 0 || at >= side))
        at = at < 0 ? -at : 2 * (side - 1) - at;
    return side > 1 ? at : 0;
}

static int fill_weights(const void *context, int index, int taps, double *weights) {
    const axis *a = context;
    const int start = SM_CLAMP(index - a->radius, 0, a->side - taps);
    for (int k = -a->radius; k <= a->radius; k++)
        weights[mirrored(index + k, a->side) - start] += a->bell[SM_MAX(k, -k)];
    return start;
}

void sm_plan_gaussian(sm_call *call, sm_shape shape, double sigma) {
    const int radius = radius_of(shape, sigma);
    sm_plan_separable(call, shape, shape, layout_of(radius, shape.width),
                      layout_of(radius, shape.height));
}

/* OpenCV's weights for these types are whole parts, with each error carried inwards. */
static void round_bell(double *bell, int radius, double parts) {
    double carried = 0;
    bell[0] = 1;
    for (int k = radius; k > 0; k--) {
        const double wanted = bell[k] * parts + carried;
        carried = wanted - rint(wanted);
        bell[k] = rint(wanted) / parts;
        bell[0] -= 2 * bell[k];
    }
}

sm_bell sm_bell_of(sm_shape shape, double sigma) {
    sm_bell bell = {radius_of(shape, sigma), {1}};
    double total = 1;
    for (int k = 1; k <= bell.radius; k++)
        total += 2 * (bell.weights[k] = exp(-k * k / (2 * sigma * sigma)));
    for (int k = 0; k <= bell.radius; k++)
        bell.weights[k] /= total;
    if (shape.dtype == SM_U8 || shape.dtype == SM_U16)
        round_bell(bell.weights, bell.radius, sm_dtype_peak(shape.dtype) + 1);
    return bell;
}

void sm_gaussian(sm_lane *lane, const sm_image *to, const sm_image *from, double sigma) {
    const sm_shape shape = to->shape;
    const sm_bell bell = sm_bell_of(shape, sigma);
    const int radius = bell.radius;
    const uint64_t mark = sm_lane_mark(lane);
    /* An opaque pixel counts exactly once, so it gets the colours that it would without alpha. */
    const sm_separable s = {*to, *from, .alpha_unit = (float)sm_dtype_peak(shape.dtype)};
    sm_run_separable(lane, s,
                     (sm_weighting){layout_of(radius, shape.width), fill_weights,
                                    &(axis){shape.width, radius, bell.weights}},
                     (sm_weighting){layout_of(radius, shape.height), fill_weights,
                                    &(axis){shape.height, radius, bell.weights}});
    sm_lane_release(lane, mark);
}
