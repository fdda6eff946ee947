/* The connected regions of what is not black, as boxes. */
#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/regions/forest.h"
#include "kernels/primitives/draw.h"
#include "kernels/runtime/op.h"

enum { MIN_AREA, CONNECTIVITY, MAX_REGIONS };
enum { EIGHT, FOUR };
enum { SIDES = 4, MARGIN = 3 /* pixels between a region and its drawn box */ };

static const char *const connectivities[] = {"8", "4", NULL};

static const sm_param params[] = {
    [MIN_AREA] = {"min_area", SM_PARAM_INTEGER, "1", "Regions with fewer pixels are left out.",
                  .min = 0, .max = INT32_MAX},
    [CONNECTIVITY] = {"connectivity", SM_PARAM_CHOICE, "8",
                      "With 8, pixels that touch at a corner are joined too.",
                      .choices = connectivities},
    [MAX_REGIONS] = {"max_regions", SM_PARAM_INTEGER, "100000",
                     "Only this many are listed, the largest.", .min = 0, .max = 10000000},
    {0},
};

static const sm_field region_members[] = {
    {"x", "integer", .help = "The left edge."},
    {"y", "integer", .help = "The top edge."},
    {"width", "integer", .help = "In pixels."},
    {"height", "integer", .help = "In pixels."},
    {"area", "integer", .help = "The number of its pixels."},
    {0},
};

static const sm_field result[] = {
    {"count", "integer", .help = "The regions of min_area or more, whether listed or not."},
    {"regions", "array", .help = "x, y, width, height and area of each, the largest first.",
     .items = SM_EACH("region", "object", .members = region_members)},
    {0},
};

static const char *const examples[] = {"max_regions=300",
                                       "connectivity=4&min_area=2&max_regions=300", NULL};

enum { TEXT_OF_A_REGION = 80 };

typedef struct {
    int count, listed;
    sm_region regions[];
} measurements;

static size_t nodes_of(sm_shape shape) {
    return (size_t)SM_CEIL_DIV(shape.width, 32) * shape.height * SM_WORD_NODES;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const size_t nodes = nodes_of(shape),
                 listed = SM_MIN(nodes, (size_t)call->args.values[MAX_REGIONS].integer);
    const size_t finding =
        SM_MIB + nodes * (1 + sizeof(uint32_t) + sizeof(sm_extent) + 2 * sizeof(uint64_t)) +
        listed * sizeof(sm_region);
    call->output.shape = sm_drawing_shape(shape, (sm_shape){0});
    call->scratch = SM_MAX(finding, sm_drawing_scratch(shape));
    call->host_scratch = listed * sizeof(sm_region) + SM_DRAWING_HOST_SCRATCH;
    call->text = listed * TEXT_OF_A_REGION;
    call->work = sm_call_passes(call, 4);
    return nodes < INT32_MAX ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "regions takes up to 4,000 million pixels; use a smaller image");
}

static const measurements *find(sm_call *call, sm_lane *lane) {
    static const sm_forest_routines *(*const routines_of[])(void) = {sm_forest_cpu,
                                                                     SM_IF_CUDA(sm_forest_cuda)};
    const sm_forest_routines *routines = routines_of[lane->backend->id]();
    const sm_value *args = call->args.values;
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const size_t nodes = nodes_of(shape);
    sm_forest f = {call->inputs[SM_IMAGE], SM_CEIL_DIV(shape.width, 32),
                   args[CONNECTIVITY].integer == EIGHT, .min_area = args[MIN_AREA].integer};
    f.words = sm_lane_alloc(lane, nodes / SM_WORD_NODES * sizeof *f.words);
    f.parents = sm_lane_alloc(lane, nodes * sizeof *f.parents);
    f.extents = sm_lane_alloc(lane, nodes * sizeof *f.extents);
    f.keys = sm_lane_alloc(lane, nodes * sizeof *f.keys);
    f.count = sm_lane_alloc(lane, sizeof *f.count);
    sm_lane_fill(lane, f.count, 0, sizeof *f.count);
    if (f.count)
        routines->grow(lane, &f);
    const int count = sm_lane_read_count(lane, f.count),
              listed = SM_MIN(count, args[MAX_REGIONS].integer);
    sm_region *regions = sm_lane_alloc(lane, listed * sizeof *regions);
    measurements *t = sm_call_make_measurements(call, lane, sizeof *t + listed * sizeof *regions);
    if (t) {
        *t = (measurements){count, listed};
        call->text = (size_t)listed * TEXT_OF_A_REGION;
        routines->rank(lane, &f, count, regions, listed);
        sm_lane_copy(lane, t->regions, regions, listed * sizeof *regions);
    }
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
    if (t && call->output.data && sm_lane_wait(lane) &&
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
                       true}},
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
