/* SIFT (Lowe, 2004) as a detector with OpenCV's results. */
#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/sift/routines.h"
#include "kernels/primitives/gaussian.h"
#include "kernels/primitives/grey.h"
#include "kernels/primitives/pyramid.h"

enum { MORE_BLURS = 3 }; /* than layers: a difference needs two, and an extremum three of those */
enum { GRADIENT_WORK = 16 };
enum { BLOBS, ORIENTED, LISTS };

typedef struct {
    sm_shape picture;
    int layers, octaves;
    double sigma;
    int room; /* for blobs, and for keypoints. Photographs have a fiftieth of it, or less */
} layout;

static double number(const sm_args *args, const char *name) {
    return sm_args_get(args, name)->numbers[0];
}

static sm_shape shape_of(const layout *l, int octave) {
    return sm_plane_shape(2 * l->picture.width >> octave, 2 * l->picture.height >> octave);
}

static layout layout_of(const sm_args *args, sm_shape picture) {
    const double room = SM_MIN((double)picture.width * picture.height / 2 + 1024, INT32_MAX / 2);
    layout l = {picture, (int)number(args, "layers"), 0, number(args, "sigma"), (int)room};
    while (2 * SM_MIN(picture.width, picture.height) >> l.octaves > 2 * SM_SIFT_BORDER)
        l.octaves++;
    return l;
}

/* What makes a blur from the one before. The doubled picture is taken to have a blur of 1. */
static double blur_step(const layout *l, int blur) {
    return blur == 0 ? sqrt(fmax(l->sigma * l->sigma - 1, 0.01))
                     : l->sigma * exp2((blur - 1.0) / l->layers) * sqrt(exp2(2.0 / l->layers) - 1);
}

/* For a keypoint in the middle of an octave: of its direction, and about that of one square. */
static double window_work(const layout *l) {
    return GRADIENT_WORK * pow(9 * l->sigma * exp2(0.5 + 0.5 / l->layers), 2);
}

static size_t claim_words(const layout *l, int octave) {
    const sm_shape shape = shape_of(l, octave);
    return SM_CEIL_DIV((size_t)shape.width * shape.height * l->layers, 32);
}

/* All that begins as zeros: the lists' counts, and then each octave's claims. */
static size_t tallies_size(const layout *l) {
    size_t words = LISTS;
    for (int octave = 0; octave < l->octaves; octave++)
        words += claim_words(l, octave);
    return words * sizeof(uint32_t);
}

static size_t blurs_size(const layout *l) {
    size_t size = 0;
    for (int octave = 0; octave < l->octaves; octave++)
        size += (l->layers + MORE_BLURS) * sm_image_size(shape_of(l, octave));
    return size;
}

static sm_feature_limits limits(const sm_args *args, sm_shape picture, bool masked) {
    const layout l = layout_of(args, picture);
    sm_feature_limits most = {SM_MIN(l.room, (int)number(args, "max_keypoints")),
                              .length = SM_SIFT_LENGTH};
    (void)masked;
    for (int octave = 0; octave < l.octaves; octave++) {
        const sm_shape shape = shape_of(&l, octave);
        for (int blur = octave > 0; blur < l.layers + MORE_BLURS; blur++) {
            sm_call alone = {0};
            sm_plan_gaussian(&alone, shape, blur_step(&l, blur));
            most.scratch = SM_MAX(most.scratch, alone.scratch);
            most.host_scratch += alone.host_scratch;
            most.work += alone.work / 4;
        }
        most.work += (double)shape.width * shape.height * l.layers * SM_SIFT_SEARCH_WORK;
    }
    most.scratch += SM_MIB + blurs_size(&l) + tallies_size(&l) +
                    sm_image_size(sm_grey_shape(picture, SM_GREY_8)) +
                    sizeof(sm_keypoint) * 2 * l.room +
                    most.count * (sizeof(sm_keypoint) + SM_SIFT_LENGTH * sizeof(float));
    most.work += SM_MIN(most.count, l.room / 50.0) * window_work(&l) * (1 + SM_SIFT_SQUARES / 2.0);
    return most;
}

static sm_image blur_of(const sm_sift_octave *o, int blur) {
    return (sm_image){sm_plane_shape(o->width, o->height), o->pitch * sizeof(float),
                      (uint8_t *)sm_blur_at(o, blur, 0, 0)};
}

static sm_scale_space space_of(const layout *l, float *blurs, uint32_t *claims) {
    sm_scale_space space = {.count = l->octaves};
    for (int i = 0; i < l->octaves; i++) {
        const sm_shape shape = shape_of(l, i);
        space.octaves[i] = (sm_sift_octave){blurs, claims, shape.width, shape.height,
                                            (int)(sm_tight_stride(shape) / sizeof *blurs)};
        blurs = sm_blur_at(&space.octaves[i], l->layers + MORE_BLURS, 0, 0);
        claims += claim_words(l, i);
    }
    return space;
}

/* Each octave begins with the blur of the one before that is twice as wide as its first. */
static void blur_octaves(sm_lane *lane, const layout *l, const sm_scale_space *space,
                         const sm_image *picture) {
    sm_image grey;
    if (space->count == 0 || !sm_make_grey(lane, &grey, picture, SM_GREY_8))
        return;
    const sm_image doubled = blur_of(space->octaves, 1);
    sm_double_plane(lane, &doubled, &grey);
    for (int i = 0; i < space->count; i++) {
        const sm_sift_octave *o = &space->octaves[i];
        for (int blur = i > 0; blur < l->layers + MORE_BLURS; blur++) {
            sm_plane_blur b = {blur_of(o, blur), .from = blur ? blur_of(o, blur - 1) : doubled};
            if (blur == l->layers && i + 1 < space->count)
                b.half = blur_of(o + 1, 0);
            sm_blur_plane(lane, &b, blur_step(l, blur));
        }
    }
}

static sm_sift_search search_of(const layout *l, const sm_args *args, const sm_sift_orienting *o,
                                const sm_image *mask) {
    const double contrast = number(args, "contrast_threshold");
    sm_sift_search s = {.space = o->space,
                        .layers = l->layers,
                        .floor = (float)floor(contrast / 2 / l->layers * UINT8_MAX),
                        .contrast = (float)contrast,
                        .edge = (float)number(args, "edge_threshold"),
                        .sigma = (float)l->sigma,

                        .blobs = o->blobs};
    if (mask)
        s.mask = *mask;
    return s;
}

/* Waits for the lane. Which ones a full list has dropped is chance, so it is refused. */
static int count_oriented(sm_lane *lane, const int *on_lane, int room) {
    int *counts = sm_lane_staging(lane, LISTS * sizeof *counts);
    sm_lane_copy(lane, counts, on_lane, LISTS * sizeof *counts);
    if (!sm_lane_wait(lane) || !sm_lane_go_on(lane))
        return 0;
    if (SM_MAX((unsigned)counts[BLOBS], (unsigned)counts[ORIENTED]) <= (unsigned)room)
        return counts[ORIENTED];
    sm_error_set(&lane->error, SM_MISMATCHED_INPUTS,
                 "the picture is a pattern with a keypoint at every other pixel; raise `sigma` or "
                 "`contrast_threshold`");
    return 0;
}

static sm_features detect(sm_lane *lane, const sm_args *args, const sm_image *picture,
                          const sm_image *mask, sm_describing_for purpose) {
    static const sm_sift_routines *(*const routines_of[])(void) = {
        sm_sift_cpu_routines, SM_IF_CUDA(sm_sift_cuda_routines)};
    const sm_sift_routines *routines = routines_of[lane->backend->id]();
    const layout l = layout_of(args, picture->shape);
    const int most = SM_MIN(l.room, (int)number(args, "max_keypoints"));
    sm_features f = {.length = SM_SIFT_LENGTH, .oriented = true};
    f.keypoints = sm_lane_alloc(lane, most * sizeof *f.keypoints);
    f.descriptors =
        purpose == SM_UNDESCRIBED ? NULL : sm_lane_alloc(lane, sizeof(float) * most * f.length);

    const uint64_t mark = sm_lane_mark(lane);
    int *counts = sm_lane_alloc(lane, tallies_size(&l));
    sm_keypoint *blobs = sm_lane_alloc(lane, l.room * sizeof *blobs),
                *found = sm_lane_alloc(lane, l.room * sizeof *found);
    float *blurs = sm_lane_alloc(lane, blurs_size(&l));
    if (!blurs)
        return f;
    const sm_sift_orienting o = {.space = space_of(&l, blurs, (uint32_t *)counts + LISTS),
                                 .blobs = {blobs, counts + BLOBS, l.room},
                                 .oriented = {found, counts + ORIENTED, l.room},
                                 .favours_large = purpose == SM_TO_INDEX};
    const sm_sift_search s = search_of(&l, args, &o, mask);
    sm_lane_fill(lane, counts, 0, tallies_size(&l));
    blur_octaves(lane, &l, &o.space, picture);
    routines->search(lane, &s);
    routines->orient(lane, &o, window_work(&l));
    f.found = count_oriented(lane, counts, l.room);
    f.count = SM_MIN(f.found, most);
    sm_lane_free(lane, blobs);
    sm_keep_strongest(lane, f.keypoints, f.count, found, f.found);
    const sm_sift_describing d = {o.space, f.keypoints, f.count, f.descriptors,
                                  .unit = purpose == SM_TO_MATCH ? 1.0f / SM_SIFT_NORM : 1};
    if (f.descriptors)
        routines->describe(lane, &d, window_work(&l));
    sm_lane_release(lane, mark);
    return f;
}

/* Doubling moves the first pixel's middle out by a quarter, and OpenCV does not take that back. */
const sm_detector sm_sift_detector = {limits, detect, .bias = 0.25};

static const sm_param params[] = {SM_SIFT_PARAMS, SM_DETECTOR_PARAMS, SM_KEYPOINT_PARAMS, {0}};
static const char *const examples[] = {"max_keypoints=40&layers=2&sigma=1.2", NULL};

const sm_op sm_op_sift = {
    .name = "sift",
    .summary = "Finds SIFT keypoints and their descriptors.",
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
