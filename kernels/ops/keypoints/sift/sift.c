/* SIFT (Lowe, 2004) as a detector with OpenCV's results. */
#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/sift/descriptor.h"
#include "kernels/primitives/gaussian.h"
#include "kernels/primitives/grey.h"
#include "kernels/primitives/pass.h"
#include "kernels/primitives/pyramid.h"

enum { MORE_BLURS = 3 };   /* than layers: a difference needs two, and an extremum three of those */
enum { SEARCH_WORK = 16 }; /* for each place */
enum { GRADIENT_WORK = 16 };

SM_PASS(find_blobs, sm_find_blobs, sm_sift_search)
SM_PASS(orient_blobs, sm_orient_blob, sm_sift_describing)
SM_PASS(describe_squares, sm_describe_square, sm_sift_describing)
SM_PASS(scale_descriptors, sm_scale_descriptor, sm_sift_describing)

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

static size_t claims_size(const layout *l, sm_shape shape) {
    return SM_CEIL_DIV((size_t)shape.width * shape.height * l->layers, 32) * sizeof(uint32_t);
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
        most.work += (double)shape.width * shape.height * l.layers * SEARCH_WORK;
    }
    most.scratch += SM_MIB + blurs_size(&l) + claims_size(&l, shape_of(&l, 0)) +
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

/* Each octave begins with the blur of the one before that is twice as wide as its first. */
static void blur_octave(sm_lane *lane, const layout *l, const sm_sift_octave *octaves, int index,
                        const sm_image *grey) {
    const sm_sift_octave *o = &octaves[index];
    sm_image to = blur_of(o, 0), from = index ? blur_of(o - 1, l->layers) : blur_of(o, 1);
    if (index == 0) {
        sm_double_plane(lane, &from, grey);
        sm_gaussian(lane, &to, &from, blur_step(l, 0));
    } else {
        sm_halve_plane(lane, &to, &from);
    }
    for (int blur = 1; blur < l->layers + MORE_BLURS; blur++) {
        from = to;
        to = blur_of(o, blur);
        sm_gaussian(lane, &to, &from, blur_step(l, blur));
    }
}

/* Builds the octaves, and fills the search's list. */
static void search(sm_lane *lane, const layout *l, sm_sift_octave *octaves, const sm_image *picture,
                   sm_sift_search *s) {
    float *blurs = sm_lane_alloc(lane, blurs_size(l));
    s->claims = sm_lane_alloc(lane, claims_size(l, shape_of(l, 0)));
    sm_image grey;
    sm_make_grey(lane, &grey, picture, SM_GREY_8);
    for (; s->index < l->octaves && sm_lane_go_on(lane); s->index++) {
        const sm_shape shape = shape_of(l, s->index);
        s->octave = octaves[s->index] = (sm_sift_octave){
            blurs, shape.width, shape.height, (int)(sm_tight_stride(shape) / sizeof *blurs)};
        blurs = sm_blur_at(&s->octave, l->layers + MORE_BLURS, 0, 0);
        blur_octave(lane, l, octaves, s->index, &grey);
        sm_lane_fill(lane, s->claims, 0, claims_size(l, shape));
        find_blobs(lane, s,
                   (sm_cells){shape.width - 2 * SM_SIFT_BORDER, shape.height - 2 * SM_SIFT_BORDER,
                              SEARCH_WORK * l->layers});
    }
}

static sm_keypoint_list new_list(sm_lane *lane, int room) {
    const sm_keypoint_list list = {sm_lane_alloc(lane, room * sizeof(sm_keypoint)),
                                   sm_lane_alloc(lane, sizeof(int)), room};
    sm_lane_fill(lane, list.count, 0, sizeof(int));
    return list;
}

/* Which ones a full list has dropped is chance, so it is refused. */
static int length_of(sm_lane *lane, const sm_keypoint_list *list) {
    const int count = sm_lane_read_count(lane, list->count);
    if (count >= 0 && count <= list->room)
        return count;
    sm_error_set(&lane->error, SM_MISMATCHED_INPUTS,
                 "the picture is a pattern with a keypoint at every other pixel; raise `sigma` or "
                 "`contrast_threshold`");
    return 0;
}

static sm_features detect(sm_lane *lane, const sm_args *args, const sm_image *picture,
                          const sm_image *mask, sm_describing_for purpose) {
    const layout l = layout_of(args, picture->shape);
    const int most = SM_MIN(l.room, (int)number(args, "max_keypoints"));
    const double contrast = number(args, "contrast_threshold");
    sm_features f = {.length = SM_SIFT_LENGTH, .oriented = true};
    f.keypoints = sm_lane_alloc(lane, most * sizeof *f.keypoints);
    f.descriptors =
        purpose == SM_UNDESCRIBED ? NULL : sm_lane_alloc(lane, sizeof(float) * most * f.length);

    const uint64_t mark = sm_lane_mark(lane);
    sm_image allowed = {0};
    if (mask)
        allowed = *mask;
    sm_sift_search s = {.layers = l.layers,
                        .floor = (float)floor(contrast / 2 / l.layers * UINT8_MAX),
                        .contrast = (float)contrast,
                        .edge = (float)number(args, "edge_threshold"),
                        .sigma = (float)l.sigma,
                        .mask = allowed,
                        .blobs = new_list(lane, l.room)};
    sm_sift_describing d = {.from = s.blobs.keypoints,
                            .oriented = new_list(lane, l.room),
                            .descriptors = f.descriptors,
                            .unit = purpose == SM_TO_MATCH ? 1.0f / SM_SIFT_NORM : 1,
                            .favours_large = purpose == SM_TO_INDEX};
    search(lane, &l, d.octaves, picture, &s);
    orient_blobs(lane, &d, (sm_cells){length_of(lane, &s.blobs), 1, window_work(&l)});
    f.found = length_of(lane, &d.oriented);
    f.count = SM_MIN(f.found, most);
    sm_lane_free(lane, s.blobs.keypoints);
    sm_sort_keypoints(lane, d.oriented.keypoints, f.found);
    sm_lane_copy(lane, f.keypoints, d.oriented.keypoints, f.count * sizeof *f.keypoints);
    d.from = f.keypoints;
    if (f.descriptors) {
        describe_squares(lane, &d, (sm_cells){f.count * SM_SIFT_SQUARES, 1, window_work(&l) / 2});
        scale_descriptors(lane, &d, (sm_cells){f.count, 1, 8 * SM_SIFT_LENGTH});
    }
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
