#include "kernels/primitives/pyramid.h"

#include "kernels/primitives/gaussian.h"
#include "kernels/primitives/pass.h"

SM_PASS(double_pixels, sm_double_pixel, sm_rescaling)
SM_PASS(halve_pixels, sm_halve_pixel, sm_rescaling)

void sm_double_plane(sm_lane *lane, const sm_image *to, const sm_image *grey) {
    double_pixels(lane, &(sm_rescaling){*to, *grey}, sm_pixels(to->shape, 8));
}

void sm_halve_plane(sm_lane *lane, const sm_image *to, const sm_image *from) {
    halve_pixels(lane, &(sm_rescaling){*to, *from}, sm_pixels(to->shape, 8));
}

void sm_blur_plane(sm_lane *lane, const sm_plane_blur *b, double sigma) {
    static __typeof__(sm_blur_plane_cuda) *const at_once[] = {NULL, SM_IF_CUDA(sm_blur_plane_cuda)};
    const sm_bell bell = sm_bell_of(b->to.shape, sigma);
    if (at_once[lane->backend->id] && bell.radius <= SM_PLANE_RADIUS) {
        at_once[lane->backend->id](lane, b, bell.weights, bell.radius);
        return;
    }
    sm_gaussian(lane, &b->to, &b->from, sigma);
    if (b->half.data)
        sm_halve_plane(lane, &b->half, &b->to);
}
