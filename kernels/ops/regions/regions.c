/* The connected regions of what is not black, as boxes, measures or labels. */
#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/regions/shapes.h"
#include "kernels/primitives/draw.h"
#include "kernels/runtime/op.h"

enum { OTHER = SM_IMAGE + 1 };
enum { MIN_AREA, MAX_AREA, CONNECTIVITY, MAX_REGIONS, MEASURE, OUTPUT };
enum { EIGHT, FOUR };
enum { BOXES, LABELS };
enum { SIDES = 4, MARGIN = 3 /* pixels between a region and its drawn box */ };

static const char *const connectivities[] = {"8", "4", NULL};
static const char *const outputs[] = {"boxes", "labels", NULL};

static const sm_param params[] = {
    [MIN_AREA] = {"min_area", SM_PARAM_INTEGER, "1", "Regions with fewer pixels are left out.",
                  .min = 0, .max = INT32_MAX},
    [MAX_AREA] = {"max_area", SM_PARAM_INTEGER, .help = "Regions with more pixels are left out.",
                  .min = 0, .max = INT32_MAX},
    [CONNECTIVITY] = {"connectivity", SM_PARAM_CHOICE, "8",
                      "With 8, pixels that touch at a corner are joined too.",
                      .choices = connectivities},
    [MAX_REGIONS] = {"max_regions", SM_PARAM_INTEGER, "100000",
                     "The most regions to list; the largest are listed.", .min = 0,
                     .max = 10000000},
    [MEASURE] =
        {"measure", SM_PARAM_BOOLEAN, "false",
         .help = "Adds each region's centroid, perimeter, axes and angle, and its mean in other."},
    [OUTPUT] = {"output", SM_PARAM_CHOICE, "boxes",
                "What the picture shows: boxes drawn on image, or u16 labels that give each pixel "
                "its region's place in the list, from 1.",
                .choices = outputs},
    {0},
};

static const sm_field region_members[] = {
    {"x", "integer", .help = "The left edge."},
    {"y", "integer", .help = "The top edge."},
    {"width", "integer", .help = "In pixels."},
    {"height", "integer", .help = "In pixels."},
    {"area", "integer", .help = "The number of its pixels."},
    {"centroid", "array", .help = "Its mean x and y.", .items = SM_EACH(.type = "number"),
     .length = 2, .optional = true},
    {"perimeter", "number", .help = "The length of a line through its outermost pixels.",
     .optional = true},
    {"major_axis", "number", .help = "The length of the ellipse that has the same second moments.",
     .optional = true},
    {"minor_axis", "number", .help = "The width of that ellipse.", .optional = true},
    {"angle", "number",
     .help = "The direction of the major axis, in radians anticlockwise from upright.",
     .optional = true},
    {"mean", "number", .help = "The mean grey of other under it.", .optional = true},
    {0},
};

static const sm_field result[] = {
    {"count", "integer", .help = "The regions from min_area to max_area, whether listed or not."},
    {"regions", "array", .help = "x, y, width, height and area of each, the largest first.",
     .items = SM_EACH("region", "object", .members = region_members)},
    {0},
};

static const char *const examples[] = {"max_regions=300",
                                       "connectivity=4&min_area=2&max_regions=300",
                                       "measure&output=labels&max_area=900&max_regions=300", NULL};

enum { TEXT_OF_A_REGION = 80, TEXT_OF_ITS_MEASURES = 192 };

typedef struct {
    int count, listed;
    sm_region *regions; /* they follow the sums, if those are wanted */
    sm_shape_sums sums[];
} measurements;

static bool measures(const sm_call *call) {
    return call->args.values[MEASURE].integer;
}

static bool labels(const sm_call *call) {
    return call->args.values[OUTPUT].integer == LABELS;
}

static size_t text_of(const sm_call *call, size_t listed) {
    return listed * (TEXT_OF_A_REGION + (measures(call) ? TEXT_OF_ITS_MEASURES : 0));
}

static bool check_measuring(const sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape, other = call->inputs[OTHER].shape;
    const double longest = SM_MAX(shape.width, shape.height);
    if (measures(call) && longest * longest * shape.width * shape.height >= 0x3p64)
        return sm_fail(error, SM_IMAGE_TOO_LARGE,
                       "a picture of %dx%d is too long to `measure`; use a smaller one",
                       shape.width, shape.height);
    if (!sm_call_has(call, OTHER))
        return true;
    if (!measures(call))
        return sm_fail(error, SM_BAD_PARAMETER, "`other` needs measure=true");
    if (shape.width != other.width || shape.height != other.height)
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`other` is %dx%d and `image` is %dx%d; send one of that size, or none",
                       other.width, other.height, shape.width, shape.height);
    return sm_check_picture(other, "other", error);
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const size_t listed =
        SM_MIN(sm_forest_nodes(shape), (size_t)call->args.values[MAX_REGIONS].integer);
    call->output.shape = labels(call) ? (sm_shape){shape.width, shape.height, 1, SM_U16, false}
                                      : sm_drawing_shape(shape, (sm_shape){0});
    call->makes_data = labels(call);
    call->host_scratch = listed * sizeof(sm_region) + SM_DRAWING_HOST_SCRATCH;
    call->text = text_of(call, listed);
    if (!check_measuring(call, error) || !sm_plan_forest(call, error))
        return false;
    call->scratch += listed * sizeof(sm_region);
    if (measures(call) || labels(call))
        sm_plan_shapes(call, measures(call) ? listed : 0);
    call->scratch = SM_MAX(call->scratch, sm_drawing_scratch(shape));
    return true;
}

static const measurements *find(sm_call *call, sm_lane *lane) {
    const sm_value *args = call->args.values;
    sm_forest f = {call->inputs[SM_IMAGE], .diagonal = args[CONNECTIVITY].integer == EIGHT,
                   .min_area = args[MIN_AREA].integer,
                   .max_area =
                       args[MAX_AREA].given ? (uint32_t)args[MAX_AREA].integer : UINT32_MAX};
    sm_grow_forest(lane, &f);
    const int count = sm_lane_read_count(lane, f.count),
              listed = SM_MIN(count, args[MAX_REGIONS].integer),
              summed = measures(call) ? listed : 0;
    const sm_image shown = labels(call) ? call->output : (sm_image){0};
    if (shown.data && listed > UINT16_MAX)
        sm_error_set(&lane->error, SM_MISMATCHED_INPUTS,
                     "there are %d regions, and labels end at 65535; give max_regions=65535, or "
                     "raise min_area",
                     count);
    sm_region *regions = sm_lane_alloc(lane, listed * sizeof *regions);
    measurements *t = sm_call_make_measurements(
        call, lane, sizeof *t + summed * sizeof *t->sums + listed * sizeof *regions);
    if (!t)
        return NULL;
    *t = (measurements){count, listed, (sm_region *)(t->sums + summed)};
    call->text = text_of(call, listed);
    sm_forest_on(lane)->rank(lane, &f, count, regions, listed);
    sm_lane_copy(lane, t->regions, regions, listed * sizeof *regions);
    if (summed || shown.data)
        sm_find_shapes(lane, (sm_shapes){f, regions, .shown = shown, .other = call->inputs[OTHER]},
                       listed, summed ? t->sums : NULL);
    return t;
}

static sm_stroke side_of_a_box(const void *context, int index) {
    const sm_call *call = context;
    const sm_shape shape = call->output.shape;
    const sm_region r = ((const measurements *)call->measurements)->regions[index / SIDES];
    const int side = index % SIDES;
    const float left = (float)SM_MAX(r.x - MARGIN, 0),
                right = (float)SM_MIN(r.x + r.width + MARGIN, shape.width) - 1;
    const float top = (float)SM_MAX(r.y - MARGIN, 0),
                bottom = (float)SM_MIN(r.y + r.height + MARGIN, shape.height) - 1;
    return (sm_stroke){side == 3 ? right : left, side == 1 ? bottom : top,
                       side < 2 ? right - left : 0, side < 2 ? 0 : bottom - top, .ink = SM_ORANGE};
}

static void run(sm_call *call, sm_lane *lane) {
    const uint64_t mark = sm_lane_mark(lane);
    const measurements *t = find(call, lane);
    sm_lane_release(lane, mark);
    if (t && call->output.data && !labels(call) && sm_lane_wait(lane) &&
        sm_check_picture(sm_call_canvas(call)->shape, "image", &lane->error))
        sm_draw(lane, &call->output, sm_call_canvas(call), &(sm_image){0},
                (sm_strokes){SIDES * t->listed, side_of_a_box, call});
}

static json_t *report(const sm_call *call) {
    return json_pack("{si}", "count", ((const measurements *)call->measurements)->count);
}

static bool list(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    static const char *const names[] = {
        "{\"x\":", ",\"y\":", ",\"width\":", ",\"height\":", ",\"area\":"};
    const measurements *t = call->measurements;
    bool ok = sm_write_text(to, ",\"regions\":[");
    for (const sm_region *r = t->regions; ok && r < t->regions + t->listed; r++) {
        const int64_t values[] = {r->x, r->y, r->width, r->height, r->area};
        for (int i = 0; i < SM_COUNT(names); i++)
            ok = ok && sm_write_text(to, names[i]) && sm_write_integer(to, values[i]);
        if (measures(call))
            ok = ok && sm_write_measures(to, r, &t->sums[r - t->regions], sm_call_has(call, OTHER));
        ok = ok && sm_may_list(cancel, r - t->regions) &&
             sm_write_text(to, r + 1 < t->regions + t->listed ? "}," : "}");
    }
    return ok && sm_write_text(to, "]");
}

const sm_op sm_op_regions = {
    .name = "regions",
    .summary = "Finds the connected regions of what is not black.",
    .inputs =
        {[SM_IMAGE] = {"image",
                       "Usually a thresholded picture. Black and transparent are the background.",
                       true},
         [OTHER] = {"other", "For measure: the picture whose mean is taken under each region.",
                    .needs = "measure=true"}},
    .params = params,
    .result = result,
    .examples = examples,
    .measures = true,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
    .list = list,
};
