/* SURF (Bay, Ess, Tuytelaars and Van Gool) as a detector with the results of OpenCV's CPU code.
 * This folder is all that `make SURF=0` leaves out. */
#include "kernels/ops/keypoints/surf/params.h"
#include "kernels/ops/keypoints/surf/routines.h"
#include "kernels/primitives/grey.h"

enum { THRESHOLD, OCTAVES, EXTENDED, UPRIGHT, LAYERS, MAX_KEYPOINTS };
enum { KEYPOINT_WORK = 1 << 14 }; /* of orienting and describing one of the usual size */

/* No two peaks are neighbours, and each octave has a quarter of the cells of the one before. */
static size_t most_found(const sm_value *args, sm_shape shape) {
    return (size_t)shape.width * shape.height / 3 * ((args[LAYERS].integer + 1) / 2) + 1;
}

static size_t quads_size(sm_shape shape) {
    return sizeof(uint32_t) * shape.width * SM_ROUND_UP(shape.height, 4);
}

static sm_feature_limits limits(const sm_args *given, sm_shape shape, bool masked) {
    const sm_value *args = given->values;
    const size_t found = most_found(args, shape),
                 layer = sizeof(float) * shape.width * shape.height;
    sm_feature_limits most = {(int)SM_MIN(found, (size_t)args[MAX_KEYPOINTS].integer),
                              .length = 64 << args[EXTENDED].integer};
    /* Sorting takes a second copy of the keypoints, once the responses are gone. */
    most.scratch =
        SM_MIB +
        (1 + masked) * (sm_image_size(sm_grey_shape(shape, SM_GREY_8)) + sm_integral_size(shape)) +
        found * sizeof(sm_keypoint) + (args[LAYERS].integer + 2) * layer + quads_size(shape) +
        most.count * (SM_DESCRIBING_SCRATCH + sizeof(sm_keypoint) + most.length * sizeof(float));
    most.work = (double)layer * (args[LAYERS].integer + 2) * 2 + (double)most.count * KEYPOINT_WORK;
    return most;
}

/* Returns how many keypoints it has put in `found`, in any order. */
static int find(sm_lane *lane, const sm_surf_routines *routines, const sm_value *args,
                sm_integral picture, const sm_image *mask, sm_keypoint *found) {
    const uint64_t mark = sm_lane_mark(lane);
    sm_octave o = {picture, .layers = args[LAYERS].integer,
                   .threshold = (float)args[THRESHOLD].numbers[0]};
    sm_image allowed;
    if (mask && sm_make_grey(lane, &allowed, mask, SM_GREY_MASK))
        o.mask = sm_make_integral(lane, &allowed);
    o.responses =
        sm_lane_alloc(lane, sizeof(float) * picture.width * picture.height * (o.layers + 2));
    int *count = sm_lane_alloc(lane, sizeof *count);
    sm_lane_fill(lane, count, 0, sizeof *count);
    const int side = SM_MIN(picture.width, picture.height);
    for (; o.octave < args[OCTAVES].integer && sm_filter_size(o.octave, 2) < side &&
           sm_lane_go_on(lane);
         o.octave++) {
        o.columns = picture.width >> o.octave;
        o.rows = picture.height >> o.octave;
        for (int layer = 0; layer < o.layers + 2; layer++)
            o.filters[layer] = sm_filter_of(o.octave, layer);
        routines->search(lane, &o, found, count);
    }
    const int total = sm_lane_read_count(lane, count);
    sm_lane_release(lane, mark);
    return total;
}

static sm_describing describing_of(const sm_value *args, sm_integral picture) {
    sm_describing d = {picture, .upright = args[UPRIGHT].integer,
                       .length = 64 << args[EXTENDED].integer};
    for (int i = -6, index = 0; i <= 6; i++) {
        for (int j = -6; j <= 6; j++) {
            if (i * i + j * j > 36)
                continue;
            d.offsets[index][0] = (int8_t)i;
            d.offsets[index][1] = (int8_t)j;
            d.weights[index++] = (float)exp(-(i * i + j * j) / (2 * 2.5 * 2.5));
        }
    }
    /* OpenCV's two middle taps are 1, a little more than the Gaussian's. */
    for (int i = 0; i < SM_COUNT(d.taps); i++)
        d.taps[i] = i == 9 || i == 10 ? 1 : (float)exp(-(i - 9.5) * (i - 9.5) / (2 * 3.3 * 3.3));
    return d;
}

static sm_features detect(sm_lane *lane, const sm_args *args, const sm_image *picture,
                          const sm_image *mask, sm_describing_for purpose) {
    static const sm_surf_routines *(*const routines_of[])(void) = {
        sm_surf_cpu_routines, SM_IF_CUDA(sm_surf_cuda_routines)};
    const sm_surf_routines *routines = routines_of[lane->backend->id]();
    const bool describe = purpose != SM_UNDESCRIBED;
    const sm_feature_limits most = limits(args, picture->shape, mask);
    sm_features f = {.length = most.length, .oriented = !args->values[UPRIGHT].integer};
    f.keypoints = sm_lane_alloc(lane, most.count * sizeof *f.keypoints);
    f.descriptors = describe ? sm_lane_alloc(lane, sizeof(float) * most.count * f.length) : NULL;

    const uint64_t mark = sm_lane_mark(lane);
    sm_keypoint *found =
        sm_lane_alloc(lane, most_found(args->values, picture->shape) * sizeof *found);
    sm_image grey;
    if (!sm_make_grey(lane, &grey, picture, SM_GREY_8))
        return f;
    sm_describing d = describing_of(args->values, sm_make_integral(lane, &grey));
    uint32_t *quads = describe ? sm_lane_alloc(lane, quads_size(grey.shape)) : NULL;
    if (quads)
        routines->pack(lane, quads, &grey);
    d.quads = quads;
    f.found = find(lane, routines, args->values, d.picture, mask, found);
    f.count = SM_MIN(f.found, most.count);
    sm_keep_strongest(lane, f.keypoints, f.count, found, f.found);
    if (sm_lane_ok(lane))
        routines->describe(lane, &d, &f);
    sm_lane_go_on(lane);
    sm_lane_release(lane, mark);
    return f;
}

const sm_detector sm_surf_detector = {limits, detect, .decimals = 7};

static const sm_param params[] = {SM_SURF_PARAMS, SM_DETECTOR_PARAMS, SM_KEYPOINT_PARAMS, {0}};

static const char *const examples[] = {
    "max_keypoints=40", "max_keypoints=40&hessian_threshold=0&extended&upright&descriptors=base64",
    NULL};

const sm_op sm_op_surf = {
    .name = "surf",
    .summary = "Finds SURF keypoints and their descriptors.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture; colour is made grey.", true},
               [SM_SEARCH_MASK] = SM_SEARCH_MASK_INPUT},
    .params = params,
    .result = sm_keypoint_result,
    .examples = examples,
    .measures = true,
    .draws_on_demand = true,
    .plan = sm_plan_keypoints,
    .run = {sm_run_keypoints, sm_run_keypoints},
    .report = sm_report_keypoints,
    .list = sm_list_keypoints,
};
