#include "kernels/primitives/pyramid.h"

#include "kernels/primitives/pass.h"

SM_PASS(double_pixels, sm_double_pixel, sm_rescaling)
SM_PASS(halve_pixels, sm_halve_pixel, sm_rescaling)

void sm_double_plane(sm_lane *lane, const sm_image *to, const sm_image *grey) {
    double_pixels(lane, &(sm_rescaling){*to, *grey}, sm_pixels(to->shape, 8));
}

void sm_halve_plane(sm_lane *lane, const sm_image *to, const sm_image *from) {
    halve_pixels(lane, &(sm_rescaling){*to, *from}, sm_pixels(to->shape, 8));
}
