#include "kernels/primitives/warp.h"

#include "kernels/primitives/pass.h"

SM_PASS(warp_pixels, sm_warp_pixel, sm_warp)

void sm_run_warp(sm_lane *lane, sm_warp w, const sm_homography *back) {
    for (int i = 0; i < SM_COUNT(w.back); i++)
        w.back[i] = (float)back->m[i];
    warp_pixels(lane, &w, sm_pixels(w.to.shape, SM_WARP_WORK));
}
