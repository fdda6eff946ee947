/* The operation that warps one picture into another's frame. */
#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/match.h"
#include "kernels/primitives/warp.h"

enum { BLACK, OTHER };

const char *const sm_fills[] = {"black", "other", NULL};

static bool fills_with_other(const sm_call *call) {
    return sm_args_get(&call->args, "fill")->integer == OTHER;
}

bool sm_plan_align(sm_call *call, sm_error *error) {
    const sm_shape image = call->inputs[SM_IMAGE].shape, other = call->inputs[SM_SCENE].shape;
    const sm_shape fill = fills_with_other(call) ? other : image;
    const bool alpha = image.alpha || fill.alpha;
    call->output.shape =
        (sm_shape){other.width, other.height, SM_MAX(sm_colours(image), sm_colours(fill)) + alpha,
                   SM_MAX(image.dtype, fill.dtype), alpha};
    return sm_plan_matching(call, error);
}

static void refuse(const sm_match_measurements *t, sm_error *error) {
    const bool capped = t->found[0] > t->keypoints[0] || t->found[1] > t->keypoints[1];
    sm_error_set(error, SM_MISMATCHED_INPUTS,
                 "`image` and `other` don't seem to show the same thing: they have %d and %d "
                 "keypoints, and no "
                 "homography fits their %d matches; send pictures that overlap, or %s",
                 t->keypoints[0], t->keypoints[1], t->count,
                 capped ? "raise max_keypoints" : "lower the detector's threshold");
}

void sm_run_align(sm_call *call, sm_lane *lane) {
    const sm_match_measurements *t = sm_find_matches(call, lane);
    if (t && t->inliers == 0)
        refuse(t, &lane->error);
    if (!t || t->inliers == 0 || !call->output.data)
        return;
    const sm_homography back = sm_invert_homography(&t->homography);
    sm_warp w = {.to = call->output, .from = call->inputs[SM_IMAGE]};
    if (fills_with_other(call))
        w.fill = call->inputs[SM_SCENE];
    for (int i = 0; i < SM_COUNT(w.back); i++)
        w.back[i] = (float)back.m[i];
    sm_run_warp(lane, &w);
}
