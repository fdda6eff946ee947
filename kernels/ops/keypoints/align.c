/* The operation that warps one picture into another's frame. */
#include <jansson.h>

#include "kernels/ops/keypoints/match.h"
#include "kernels/ops/keypoints/refine.h"
#include "kernels/primitives/warp.h"

enum { BLACK, OTHER };
enum { REFUSE, KEEP };

static const char *const fills[] = {"black", "other", NULL};
static const char *const failures[] = {"error", "keep", NULL};

static const sm_param params[] = {
    SM_MATCH_PARAMS,
    {"fill", SM_PARAM_CHOICE, "black", "What goes where the warped picture doesn't reach.",
     .choices = fills},
    {"refine", SM_PARAM_BOOLEAN, "false",
     .help = "Improves the alignment to a fraction of a pixel, by comparing the pixels themselves. "
             "It needs no keypoints if the pictures are nearly in place."},
    {"on_failure", SM_PARAM_CHOICE, "error",
     "With keep, a picture that cannot be aligned stays where it is.", .choices = failures},
    {0},
};

static const sm_field result[] = {
    {"aligned", "boolean", .help = "False if on_failure=keep has left the picture where it was."},
    SM_MATCH_FIELDS,
    {0},
};

static const char *const examples[] = {
    "max_keypoints=40&fill=other" SM_EAGER_DETECTOR,
    "max_keypoints=20&detector=sift&layers=1&sigma=1&model=similarity&refine&on_failure=keep",
    NULL};

static int choice(const sm_call *call, const char *name) {
    return sm_args_get(&call->args, name)->integer;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape image = call->inputs[SM_IMAGE].shape, other = call->inputs[SM_SCENE].shape;
    const sm_shape fill = choice(call, "fill") == OTHER ? other : image;
    const bool alpha = image.alpha || fill.alpha;
    call->output.shape =
        (sm_shape){other.width, other.height, SM_MAX(sm_colours(image), sm_colours(fill)) + alpha,
                   SM_MAX(image.dtype, fill.dtype), alpha};
    if (!sm_plan_matching(call, error))
        return false;
    if (choice(call, "refine"))
        sm_plan_refining(call);
    return true;
}

static void refuse(const sm_call *call, const sm_match_measurements *t, sm_error *error) {
    const bool capped = t->found[0] > t->keypoints[0] || t->found[1] > t->keypoints[1];
    sm_error_set(
        error, SM_MISMATCHED_INPUTS,
        "`image` and `other` don't seem to show the same thing: they have %d and %d "
        "keypoints, and no homography fits their %d matches; send pictures that overlap, or %s%s",
        t->keypoints[0], t->keypoints[1], t->count,
        capped ? "raise max_keypoints" : "lower the detector's threshold",
        choice(call, "refine") ? "; nor do their pixels agree nearby"
                               : "; if they are nearly in place, try refine=true");
}

static void run(sm_call *call, sm_lane *lane) {
    sm_match_measurements *t = sm_find_matches(call, lane);
    sm_refining refining;
    const bool refines = choice(call, "refine");
    if (!t)
        return;
    if (refines)
        sm_begin_refining(&refining, call, lane, choice(call, "model"));
    if (sm_fit_matches(t, call, lane) && refines)
        t->fitted = sm_finish_refining(&refining, t->fitted, &t->homography);
    if (!sm_lane_ok(lane))
        return;
    if (!t->fitted && choice(call, "on_failure") == REFUSE)
        refuse(call, t, &lane->error);
    const sm_homography back =
        t->fitted ? sm_invert_homography(&t->homography) : sm_scaling(1, 0, 0);
    sm_warp w = {.to = call->output, .from = call->inputs[SM_IMAGE]};
    if (choice(call, "fill") == OTHER)
        w.fill = call->inputs[SM_SCENE];
    if (w.to.data)
        sm_run_warp(lane, w, &back);
}

static json_t *report(const sm_call *call) {
    json_t *members = sm_report_match(call);
    json_object_set_new(members, "aligned",
                        json_boolean(((const sm_match_measurements *)call->measurements)->fitted));
    return members;
}

const sm_op sm_op_align = {
    .name = "align",
    .summary = "Warps a picture into the frame of another view of the same thing.",
    .inputs = {[SM_IMAGE] = {"image", "The picture to warp.", true},
               [SM_SCENE] = {"other", "The picture to lay it on.", true},
               [SM_SEARCH_MASK] = SM_SEARCH_MASK_INPUT},
    .params = params,
    .result = result,
    .examples = examples,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
    .list = sm_list_matches,
};
