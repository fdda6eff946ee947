/* The mosaic's declaration: its parameters, its plan and its result. */
#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/mosaic/finish.h"

enum {
    LIBRARY,
    COLUMNS,
    ROWS,
    TILE_SIZE,
    CUTS,
    METRIC,
    MAX_USES,
    MIN_DISTANCE,
    ASSIGN,
    BLEND,
    FLIP,
    MIN_USES,
    FIT,
    OVERLAY,
    GAP,
    BACKGROUND
};
enum { FILL, COVER };
enum { GREEDY, OPTIMAL };
enum { LONGEST_SIDE = 4096, MOST_CELLS = 1 << 20 };

static const char *const metrics[] = {"lab", "rgb", "euclidean", NULL};
static const char *const assignments[] = {"greedy", "optimal", NULL};
static const char *const fits[] = {"fill", "cover", NULL};

static const sm_param params[] = {
    [LIBRARY] = {"library", SM_PARAM_TEXT,
                 .help = "The library to take the tiles from, unless tiles are sent along."},
    [COLUMNS] = {"columns", SM_PARAM_INTEGER, "64", "Cells across.", .min = 1, .max = LONGEST_SIDE},
    [ROWS] = {"rows", SM_PARAM_INTEGER,
              .help = "Cells down; without it, as many as keep the picture's proportions.",
              .min = 1, .max = LONGEST_SIDE},
    [TILE_SIZE] = {"tile_size", SM_PARAM_INTEGER, "32", "A cell's side in the output, in pixels.",
                   .min = 1, .max = SM_MAX_TILE_SIZE},
    [CUTS] = {"cuts", SM_PARAM_INTEGER, "4",
              "Cells and tiles are compared in this many patches across and down.", .min = 1,
              .max = SM_MAX_CUTS},
    [METRIC] = {"metric", SM_PARAM_CHOICE, "lab",
                "A patch's cost: the squared distance in CIELAB or in RGB, or the distance in RGB.",
                .choices = metrics},
    [MAX_USES] = {"max_uses", SM_PARAM_INTEGER,
                  .help = "How often a tile may be used; without it, any number of times.",
                  .min = 1, .max = INT32_MAX},
    [MIN_DISTANCE] = {"min_distance", SM_PARAM_INTEGER, "0",
                      "Two uses of a tile are more than this many cells apart, across or down.",
                      .min = 0, .max = LONGEST_SIDE},
    [ASSIGN] =
        {"assign", SM_PARAM_CHOICE, "greedy",
         "Under max_uses or min_uses: place the best matches first, or minimise the total cost.",
         .choices = assignments},
    [BLEND] = {"blend", SM_PARAM_NUMBER, "0",
               "How far each tile's mean colour is shifted toward its cell's.", .min = 0, .max = 1},
    [FLIP] = {"flip", SM_PARAM_BOOLEAN, "false", .help = "Also try each tile mirrored."},
    [MIN_USES] = {"min_uses", SM_PARAM_INTEGER, "0", "How often every tile must be used.", .min = 0,
                  .max = MOST_CELLS},
    [FIT] = {"fit", SM_PARAM_CHOICE, "fill",
             "Whether the picture is stretched to the grid, or cropped to it.", .choices = fits},
    [OVERLAY] = {"overlay", SM_PARAM_NUMBER, "0",
                 "How strongly the picture itself is laid over the tiles.", .min = 0, .max = 1},
    [GAP] = {"gap", SM_PARAM_INTEGER, "0", "Pixels between the cells.", .min = 0, .max = 256},
    [BACKGROUND] = {"background", SM_PARAM_COLOUR, "ffffff", .help = "The colour of the gaps."},
    {0},
};

static const sm_field cell_members[] = {
    {"tile", "integer", .help = "The tile's id."},
    {"name", "string", .help = "The tile's name."},
    {"cost", "integer", .help = "Of that tile for this cell."},
    {"flipped", "boolean", .help = "Whether the tile is mirrored."},
    {0},
};

static const sm_field result[] = {
    {"columns", "integer", .help = "Cells across."},
    {"rows", "integer", .help = "Cells down."},
    {"tile_size", "integer", .help = "A cell's side in the output."},
    {"gap", "integer", .help = "Between two cells."},
    {"total_cost", "integer", .help = "The sum of the cells' costs."},
    {"tiles_used", "integer", .help = "How many different tiles were placed."},
    {"cells", "array",
     .help = "Row by row: each cell's tile, that tile's name, its cost, and whether it is flipped.",
     .items = SM_EACH("cell", "object", .members = cell_members)},
    {0},
};

static const char *const examples[] = {
    "columns=19&rows=15&tile_size=3&blend=0.5",
    "columns=3&rows=2&tile_size=17&cuts=8&metric=rgb&flip",
    "columns=1&rows=1&cuts=1&metric=euclidean",
    "columns=11&rows=7&tile_size=2&cuts=7&metric=euclidean&flip&max_uses=2",
    "columns=8&rows=5&tile_size=3&cuts=1&min_uses=1&assign=optimal&fit=cover&overlay=0.3&gap=1",
    "columns=9&rows=9&tile_size=1&cuts=5&min_distance=2",
    "columns=7&rows=6&tile_size=1&cuts=2&max_uses=2&assign=optimal&flip",
    NULL,
};

static int rows_of(const sm_call *call) {
    const sm_value *args = call->args.values;
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const double fitting = round((double)args[COLUMNS].integer * shape.height / shape.width);
    return args[ROWS].given ? args[ROWS].integer : (int)SM_CLAMP(fitting, 1, INT32_MAX);
}

static sm_mosaic_plan plan_of(const sm_call *call) {
    const sm_value *args = call->args.values;
    const sm_grid grid = {args[COLUMNS].integer, rows_of(call), args[CUTS].integer};
    const int distance = args[MIN_DISTANCE].integer;
    const int room = SM_CEIL_DIV(grid.columns, distance + 1) * SM_CEIL_DIV(grid.rows, distance + 1);
    const int least = args[MIN_USES].integer,
              most = args[MAX_USES].given ? SM_MIN(args[MAX_USES].integer, room) : room;
    const int64_t left_to_one =
        (int64_t)grid.columns * grid.rows - (call->set_size - INT64_C(1)) * least;
    return (sm_mosaic_plan){
        .grid = grid,
        .tile_size = args[TILE_SIZE].integer,
        .tile_count = call->set_size,
        .metric = args[METRIC].integer,
        .ways = 1 + args[FLIP].integer,
        .uses = (int)SM_CLAMP(left_to_one, 1, most),
        .least = least,
        .distance = distance,
        .optimal = args[ASSIGN].integer == OPTIMAL,
        .blend = args[BLEND].numbers[0],
    };
}

static sm_finish_plan finish_of(const sm_call *call) {
    const sm_value *args = call->args.values;
    return (sm_finish_plan){args[FIT].integer == COVER, args[OVERLAY].numbers[0], args[GAP].integer,
                            args[BACKGROUND].numbers};
}

static bool check_limits(const sm_mosaic_plan *p, sm_error *error) {
    const sm_grid g = p->grid;
    const int near = SM_MIN(g.columns, p->distance + 1) * SM_MIN(g.rows, p->distance + 1);
    const int needed = SM_CEIL_DIV(sm_cell_count(p), p->uses);
    if (p->tile_count == 0)
        return sm_fail(error, SM_TOO_FEW_TILES, "there are 0 tiles; add some to the library");
    if ((int64_t)p->tile_count * p->least > sm_cell_count(p))
        return sm_fail(
            error, SM_MISMATCHED_INPUTS,
            "%d tiles with min_uses=%d need %lld cells, and %dx%d are %d; give more `columns`",
            p->tile_count, p->least, (long long)p->tile_count * p->least, g.columns, g.rows,
            sm_cell_count(p));
    if (p->least > p->uses)
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "`min_uses` is %d, and max_uses and min_distance let a tile be used %d times", p->least,
            p->uses);
    if (near > p->tile_count && near >= needed)
        return sm_fail(error, SM_TOO_FEW_TILES,
                       "%dx%d cells with min_distance=%d need %d tiles, and there are %d; add "
                       "tiles, or lower min_distance",
                       g.columns, g.rows, p->distance, near, p->tile_count);
    if (needed > p->tile_count)
        return sm_fail(error, SM_TOO_FEW_TILES,
                       "%dx%d cells with max_uses=%d need %d tiles, and there are %d; add tiles, "
                       "or raise max_uses to %d",
                       g.columns, g.rows, p->uses, needed, p->tile_count,
                       SM_CEIL_DIV(sm_cell_count(p), p->tile_count));
    return true;
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const sm_value *args = call->args.values;
    if (args[ASSIGN].integer == OPTIMAL && args[MIN_DISTANCE].integer > 0)
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "assign=optimal cannot keep a `min_distance`; leave that out, or give assign=greedy");
    if (!sm_check_picture(shape, "image", error))
        return false;
    if (rows_of(call) > MOST_CELLS / args[COLUMNS].integer)
        return sm_fail(error, SM_IMAGE_TOO_LARGE,
                       "%dx%d is more than the %d cells allowed; give fewer `columns` or `rows`",
                       args[COLUMNS].integer, rows_of(call), MOST_CELLS);
    const sm_mosaic_plan p = plan_of(call);
    call->output.shape = sm_finished_shape(&p, finish_of(call));
    if (!check_limits(&p, error))
        return false;
    sm_size_mosaic(call, &p);
    sm_size_finish(call, &p, finish_of(call));
    return true;
}

static void run_on_cpu(sm_call *call, sm_lane *lane) {
    const sm_mosaic_plan p = plan_of(call);
    sm_make_finished_mosaic(call, &p, finish_of(call), lane, sm_mosaic_cpu_routines());
}

#ifdef SM_WITH_CUDA
static void run_on_cuda(sm_call *call, sm_lane *lane) {
    const sm_mosaic_plan p = plan_of(call);
    sm_make_finished_mosaic(call, &p, finish_of(call), lane, sm_mosaic_cuda_routines());
}
#endif

static json_t *report(const sm_call *call) {
    const sm_mosaic_measurements *t = call->measurements;
    return json_pack("{sisisisisIsi}", "columns", t->plan.grid.columns, "rows", t->plan.grid.rows,
                     "tile_size", t->plan.tile_size, "gap", call->args.values[GAP].integer,
                     "total_cost", (json_int_t)t->total_cost, "tiles_used", t->tiles_used);
}

static bool list(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const sm_mosaic_measurements *t = call->measurements;
    bool ok = sm_write_text(to, ",\"cells\":[");
    for (int i = 0; ok && i < sm_cell_count(&t->plan); i++)
        ok = sm_may_list(cancel, i) && sm_write_text(to, i ? ",{\"tile\":" : "{\"tile\":") &&
             sm_write_integer(to, t->cells[i].label.id) && sm_write_text(to, ",\"name\":") &&
             sm_write_text(to, (const char *)t + t->cells[i].label.name) &&
             sm_write_text(to, ",\"cost\":") && sm_write_integer(to, t->cells[i].cost) &&
             sm_write_text(to, t->cells[i].flipped ? ",\"flipped\":true}" : ",\"flipped\":false}");
    return ok && sm_write_text(to, "]");
}

const sm_op sm_op_mosaic = {
    .name = "mosaic",
    .summary = "Rebuilds a picture from small photographs.",
    .inputs = {[SM_IMAGE] = {"image", "The picture to rebuild.", true}},
    .set_kind = &sm_tile_kind,
    .params = params,
    .result = result,
    .examples = examples,
    .wants_srgb = true,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run_on_cpu, SM_IF_CUDA(run_on_cuda)},
    .report = report,
    .list = list,
};
