/* The operation that matches two pictures' keypoints. */
#include "kernels/ops/keypoints/match.h"

#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/keypoints/neighbours.h"
#include "kernels/ops/keypoints/remembered.h"
#include "kernels/primitives/draw.h"

enum { TEXT_OF_A_MATCH = 112 };
enum { STROKES = 3, MOST_DRAWN = 300 }; /* more lines would hide the pictures */

#ifdef SM_WITHOUT_SURF
const char *const sm_detectors[] = {"sift", NULL};
#else
const char *const sm_detectors[] = {"surf", "sift", NULL};
#endif
const char *const sm_motions[] = {"homography", "affine", "similarity", "translation", NULL};

static const sm_param params[] = {SM_MATCH_PARAMS, {0}};
static const char *const examples[] = {"max_keypoints=150" SM_EAGER_DETECTOR, NULL};

const sm_field sm_pair_members[] = {
    {"from", "array", .help = "x and y in image.", .items = SM_EACH(.type = "number"), .length = 2},
    {"to", "array", .help = "x and y in other.", .items = SM_EACH(.type = "number"), .length = 2},
    {"distance", "number", .help = "How far apart the two descriptors are; lower is more alike."},
    {"inlier", "boolean", .help = "Whether it fits the homography."},
    {0},
};

static const sm_field result[] = {SM_MATCH_FIELDS, {0}};

/* The table has SURF's own parameters, those of both detectors, and SIFT's own. */
static bool check_detector(const sm_call *call, sm_error *error) {
    const sm_param *all = call->op->params;
    const bool sift = sm_detector_of(call) == &sm_sift_detector;
    const int first = sift ? 0 : sm_param_find(all, "max_keypoints") + 1,
              end = sm_param_find(all, sift ? "layers" : "descriptors");
    for (int i = first; i < end; i++)
        if (call->args.values[i].given)
            return sm_fail(error, SM_BAD_PARAMETER, "`%s` needs detector=%s", all[i].name,
                           sift ? "surf" : "sift");
    return true;
}

bool sm_plan_matching(sm_call *call, sm_error *error) {
    const sm_feature_limits from = sm_limits_for(call, SM_IMAGE),
                            to = sm_limits_for(call, SM_SCENE);
    const size_t held = (size_t)from.count *
                        (from.length * sizeof(float) + sizeof(sm_keypoint) + sizeof(sm_neighbour));
    call->scratch = SM_MAX(from.scratch, to.scratch) + held + sm_neighbours_scratch(from, to);
    call->host_scratch = 2 * sizeof(sm_match) * ((size_t)from.count + to.count) +
                         from.host_scratch + to.host_scratch;
    call->text = (size_t)from.count * TEXT_OF_A_MATCH;
    call->work = from.work + to.work + (double)from.count * to.count * to.length / 32;
    return check_detector(call, error) && sm_check_feature_inputs(call, error);
}

static bool plan(sm_call *call, sm_error *error) {
    call->output.shape =
        sm_drawing_shape(call->inputs[SM_IMAGE].shape, call->inputs[SM_SCENE].shape);
    const bool ok = sm_plan_matching(call, error);
    call->scratch = SM_MAX(call->scratch, sm_drawing_scratch(call->output.shape));
    return ok;
}

/* Fills the measurements with the matches that pass the ratio test. */
static void pair_up(sm_match_measurements *t, sm_lane *lane, const sm_features *a,
                    const sm_features *b, float ratio) {
    const size_t keypoints = ((size_t)a->count + b->count) * sizeof(sm_keypoint),
                 size = a->count * sizeof(sm_neighbour);
    sm_neighbour *on_lane = sm_lane_alloc(lane, size);
    sm_keypoint *from = on_lane ? sm_host_alloc(keypoints + size) : NULL;
    if (!from) {
        if (on_lane)
            (void)sm_fail_memory(&lane->error);
        return;
    }
    sm_keypoint *to = from + a->count;
    sm_neighbour *neighbours = (sm_neighbour *)(to + b->count);
    sm_find_neighbours(lane, on_lane, a, b, ratio);
    sm_lane_copy(lane, from, a->keypoints, a->count * sizeof *from);
    sm_lane_copy(lane, to, b->keypoints, b->count * sizeof *to);
    sm_lane_copy(lane, neighbours, on_lane, size);
    const bool ok = sm_lane_wait(lane);
    for (int i = 0; ok && i < a->count; i++)
        if (neighbours[i].index >= 0)
            t->matches[t->count++] =
                (sm_match){from[i], to[neighbours[i].index], neighbours[i].distance,
                           neighbours[i].distinctive, false};
    sm_host_free(from);
}

sm_match_measurements *sm_find_matches(sm_call *call, sm_lane *lane) {
    const uint64_t mark = sm_lane_mark(lane);
    const sm_features from = sm_detect_in(call, lane, SM_IMAGE, SM_TO_MATCH),
                      to = sm_recall_scene(call, lane, sm_param_find(call->op->params, "ratio"));
    sm_match_measurements *t =
        sm_call_make_measurements(call, lane, sizeof *t + from.count * sizeof *t->matches);
    if (!t)
        return NULL;
    *t = (sm_match_measurements){.keypoints = {from.count, to.count},
                                 .found = {from.found, to.found}};
    if (from.count > 0 && to.count >= 2)
        pair_up(t, lane, &from, &to, (float)sm_args_get(&call->args, "ratio")->numbers[0]);
    sm_lane_release(lane, mark);
    t->oriented = from.oriented;
    call->text = (size_t)t->count * TEXT_OF_A_MATCH;
    return sm_lane_go_on(lane) ? t : NULL;
}

bool sm_fit_matches(sm_match_measurements *t, const sm_call *call, sm_lane *lane) {
    const sm_fitting fitting = {t->matches,
                                t->count,
                                sm_args_get(&call->args, "model")->integer,
                                sm_args_get(&call->args, "tolerance")->numbers[0],
                                t->oriented,
                                call->inputs[SM_IMAGE].shape,
                                call->inputs[SM_SCENE].shape,
                                .cancel = lane->cancel};
    t->inliers = sm_fit_homography(&fitting, &t->homography);
    t->fitted = t->inliers > 0;
    const double bias = sm_detector_of(call)->bias;
    const sm_homography unbias = sm_scaling(1, -bias, -bias);
    t->homography = sm_conjugate(&t->homography, &unbias);
    return sm_lane_go_on(lane);
}

static sm_stroke stroke_at(const void *strokes, int index) {
    return ((const sm_stroke *)strokes)[index];
}

static void run(sm_call *call, sm_lane *lane) {
    sm_match_measurements *t = sm_find_matches(call, lane);
    if (!t || !sm_fit_matches(t, call, lane) || !call->output.data)
        return;
    const float shift = (float)call->inputs[SM_IMAGE].shape.width;
    sm_stroke strokes[STROKES * MOST_DRAWN];
    int count = 0;
    for (const sm_match *m = t->matches; m < t->matches + t->count && count < SM_COUNT(strokes);
         m++) {
        if (!m->inlier)
            continue;
        const sm_keypoint a = m->from, b = m->to;
        strokes[count++] = (sm_stroke){a.x, a.y, b.x + shift - a.x, b.y - a.y, 0, SM_GREEN};
        strokes[count++] = (sm_stroke){a.x, a.y, 0, 0, a.size / 6, SM_ORANGE};
        strokes[count++] = (sm_stroke){b.x + shift, b.y, 0, 0, b.size / 6, SM_ORANGE};
    }
    sm_draw(lane, &call->output, sm_call_canvas(call), &call->inputs[SM_SCENE],
            (sm_strokes){count, stroke_at, strokes});
}

json_t *sm_report_match(const sm_call *call) {
    const sm_match_measurements *t = call->measurements;
    const double *m = t->homography.m, scale = fabs(m[8]) > 1e-12 ? m[8] : 1;
    json_t *rows = t->fitted ? json_array() : json_null();
    for (int i = 0; t->fitted && i < 9; i += 3)
        json_array_append_new(rows,
                              json_pack("[fff]", m[i] / scale, m[i + 1] / scale, m[i + 2] / scale));
    return json_pack("{sisis[ii]s[ii]so}", "count", t->count, "inliers", t->inliers, "keypoints",
                     t->keypoints[0], t->keypoints[1], "found", t->found[0], t->found[1],
                     "homography", rows);
}

static bool write_point(sm_buffer *to, const char *before, const sm_keypoint *k) {
    return sm_write_text(to, before) && sm_write_fixed(to, k->x, 4) && sm_write_text(to, ",") &&
           sm_write_fixed(to, k->y, 4);
}

bool sm_list_matches(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const sm_match_measurements *t = call->measurements;
    bool ok = sm_write_text(to, ",\"matches\":[");
    for (const sm_match *m = t->matches; ok && m < t->matches + t->count; m++)
        ok = sm_may_list(cancel, m - t->matches) &&
             write_point(to, m > t->matches ? ",{\"from\":[" : "{\"from\":[", &m->from) &&
             write_point(to, "],\"to\":[", &m->to) && sm_write_text(to, "],\"distance\":") &&
             sm_write_fixed(to, m->distance, 7) &&
             sm_write_text(to, m->inlier ? ",\"inlier\":true}" : ",\"inlier\":false}");
    return ok && sm_write_text(to, "]");
}

const sm_op sm_op_match = {
    .name = "match",
    .summary = "Matches two pictures' keypoints, and finds the homography between them.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture.", true},
               [SM_SCENE] = {"other", "The picture to find it in.", true},
               [SM_SEARCH_MASK] = SM_SEARCH_MASK_INPUT},
    .params = params,
    .result = result,
    .examples = examples,
    .measures = true,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run, run},
    .report = sm_report_match,
    .list = sm_list_matches,
};
