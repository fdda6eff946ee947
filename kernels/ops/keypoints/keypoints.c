/* The operation that lists or draws a picture's keypoints. */
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "kernels/base/base64.h"
#include "kernels/base/text.h"
#include "kernels/ops/keypoints/features.h"
#include "kernels/primitives/draw.h"

enum { ARRAY, BASE64, NONE };
enum { TEXT_OF_A_KEYPOINT = 128, TEXT_OF_A_VALUE = 11 };

const char *const sm_descriptor_forms[] = {"array", "base64", "none", NULL};

static const sm_field keypoint_members[] = {
    {"x", "number", .help = "Its centre, in pixels from the left."},
    {"y", "number", .help = "Its centre, in pixels from the top."},
    {"size", "number", .help = "Its diameter, in pixels."},
    {"angle", "number", .help = "Its direction, in degrees clockwise."},
    {"response", "number", .help = "Its strength."},
    {"octave", "integer", .help = "The octave in which it was found, from 0; SIFT's begin at -1."},
    {"laplacian", "integer", .help = "1 for a dark blob, and -1 for a bright one."},
    {0},
};

const sm_field sm_keypoint_result[] = {
    {"count", "integer", .help = "How many keypoints are listed."},
    {"found", "integer", .help = "How many were found, before max_keypoints was applied."},
    {"keypoints", "array",
     .help = "x, y, size, angle, response, octave and laplacian of each, the strongest first.",
     .items = SM_EACH("keypoint", "object", .members = keypoint_members)},
    {"descriptors", "array", .help = "One for each keypoint, or all as one string of base64.",
     .optional = true, .items = SM_EACH(.type = "array", .items = SM_EACH(.type = "number")),
     .or_type = "string"},
    {0},
};

/* The descriptors follow the keypoints. */
typedef struct {
    int count, found, length;
    sm_keypoint keypoints[];
} measurements;

const sm_detector *sm_detector_of(const sm_call *call) {
#ifndef SM_WITHOUT_SURF
    const int at = sm_param_find(call->op->params, "detector");
    const char *name =
        at < 0 ? call->op->name : call->op->params[at].choices[call->args.values[at].integer];
    if (strcmp(name, "surf") == 0)
        return &sm_surf_detector;
#endif
    (void)call;
    return &sm_sift_detector;
}

bool sm_check_feature_inputs(const sm_call *call, sm_error *error) {
    for (int i = SM_IMAGE; i <= SM_SCENE && sm_call_has(call, i); i++)
        if (!sm_check_picture(call->inputs[i].shape, call->op->inputs[i].name, error))
            return false;
    const sm_shape image = call->inputs[SM_IMAGE].shape, mask = call->inputs[SM_SEARCH_MASK].shape;
    return !sm_call_has(call, SM_SEARCH_MASK) ||
           (mask.width == image.width && mask.height == image.height) ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`mask` is %dx%d and `image` is %dx%d; send a mask of that size", mask.width,
                   mask.height, image.width, image.height);
}

static const sm_image *mask_of(const sm_call *call, int input) {
    return input == SM_IMAGE && sm_call_has(call, SM_SEARCH_MASK) ? &call->inputs[SM_SEARCH_MASK]
                                                                  : NULL;
}

sm_feature_limits sm_limits_for(const sm_call *call, int input) {
    return sm_detector_of(call)->limits(&call->args, call->inputs[input].shape,
                                        mask_of(call, input));
}

sm_features sm_detect_in(const sm_call *call, sm_lane *lane, int input, sm_describing_for purpose) {
    return sm_detector_of(call)->detect(lane, &call->args, &call->inputs[input],
                                        mask_of(call, input), purpose);
}

static int form_of(const sm_call *call) {
    return call->scalars_only ? NONE : sm_args_get(&call->args, "descriptors")->integer;
}

static size_t text_of(const sm_call *call, size_t count, size_t length) {
    return count * (TEXT_OF_A_KEYPOINT + (form_of(call) == NONE ? 0 : length * TEXT_OF_A_VALUE));
}

bool sm_plan_keypoints(sm_call *call, sm_error *error) {
    const sm_feature_limits most = sm_limits_for(call, SM_IMAGE);
    call->output.shape = sm_drawing_shape(call->inputs[SM_IMAGE].shape, (sm_shape){0});
    call->scratch = most.scratch + sm_drawing_scratch(call->output.shape);
    call->host_scratch = SM_DRAWING_HOST_SCRATCH + most.host_scratch +
                         (size_t)most.count * (sizeof(sm_keypoint) + most.length * sizeof(float));
    call->text = text_of(call, most.count, most.length);
    call->work = most.work;
    return sm_check_feature_inputs(call, error);
}

/* A keypoint is a circle and its radius. */
static sm_stroke stroke_at(const void *keypoints, int index) {
    const sm_keypoint *k = (const sm_keypoint *)keypoints + index / 2;
    const float radius = k->size / 2, angle = k->angle * (float)(M_PI / 180);
    const sm_ink ink = k->laplacian > 0 ? SM_SKY : SM_ORANGE;
    return index % 2 ? (sm_stroke){k->x, k->y, radius * cosf(angle), radius * sinf(angle), 0, ink}
                     : (sm_stroke){k->x, k->y, 0, 0, radius, ink};
}

void sm_run_keypoints(sm_call *call, sm_lane *lane) {
    const sm_features f =
        sm_detect_in(call, lane, SM_IMAGE, form_of(call) == NONE ? SM_UNDESCRIBED : SM_TO_LIST);
    const size_t keypoints = f.count * sizeof *f.keypoints;
    const size_t descriptors =
        f.descriptors ? (size_t)f.count * f.length * sizeof *f.descriptors : 0;
    measurements *t = sm_call_make_measurements(call, lane, sizeof *t + keypoints + descriptors);
    if (!t)
        return;
    *t = (measurements){f.count, f.found, f.length};
    call->text = text_of(call, f.count, f.length);
    sm_lane_copy(lane, t->keypoints, f.keypoints, keypoints);
    sm_lane_copy(lane, t->keypoints + f.count, f.descriptors, descriptors);
    if (call->output.data && sm_lane_wait(lane))
        sm_draw(lane, &call->output, sm_call_canvas(call), &(sm_image){0},
                (sm_strokes){2 * t->count, stroke_at, t->keypoints});
}

json_t *sm_report_keypoints(const sm_call *call) {
    const measurements *t = call->measurements;
    return json_pack("{sisi}", "count", t->count, "found", t->found);
}

static bool write_keypoint(sm_buffer *to, const sm_keypoint *k) {
    static const char *const names[] = {
        "{\"x\":",        ",\"y\":",      ",\"size\":",     ",\"angle\":",
        ",\"response\":", ",\"octave\":", ",\"laplacian\":"};
    const float values[] = {k->x, k->y, k->size, k->angle, k->response, k->octave, k->laplacian};
    bool ok = true;
    for (int i = 0; ok && i < SM_COUNT(names); i++)
        ok = sm_write_text(to, names[i]) && sm_write_fixed(to, values[i], i < 5 ? 4 : 0);
    return ok && sm_write_text(to, "}");
}

static bool write_arrays(sm_buffer *to, const float *values, int count, int length, int decimals,
                         const sm_cancel_token *cancel) {
    bool ok = sm_write_text(to, "[");
    for (int i = 0; ok && i < count; i++) {
        for (int k = 0; ok && k < length; k++)
            ok = sm_write_text(to, k   ? ","
                                   : i ? ",["
                                       : "[") &&
                 sm_write_fixed(to, *values++, decimals);
        ok = ok && sm_write_text(to, "]") && sm_may_list(cancel, i);
    }
    return ok && sm_write_text(to, "]");
}

bool sm_list_keypoints(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const measurements *t = call->measurements;
    const float *descriptors = (const float *)(t->keypoints + t->count);
    const size_t values = form_of(call) == NONE ? 0 : (size_t)t->count * t->length;
    bool ok = sm_write_text(to, ",\"keypoints\":[");
    for (int i = 0; ok && i < t->count; i++)
        ok = sm_may_list(cancel, i) && sm_write_text(to, i ? "," : "") &&
             write_keypoint(to, &t->keypoints[i]);
    if (form_of(call) == NONE)
        return ok && sm_write_text(to, "]");
    if (form_of(call) == ARRAY)
        return ok && sm_write_text(to, "],\"descriptors\":") &&
               write_arrays(to, descriptors, t->count, t->length, sm_detector_of(call)->decimals,
                            cancel);
    return ok && sm_write_text(to, "],\"descriptors\":\"") &&
           sm_write_base64(to, (sm_bytes){(const uint8_t *)descriptors, values * sizeof(float)},
                           cancel) &&
           sm_write_text(to, "\"");
}
