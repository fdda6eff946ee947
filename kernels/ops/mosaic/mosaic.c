/* The mosaic's declaration: its parameters, its plan and its result. */
#include <jansson.h>

#include "kernels/base/text.h"
#include "kernels/ops/mosaic/drawing.h"
#include "kernels/ops/mosaic/parts.h"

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
    BACKGROUND,
    SUBDIVIDE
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
    [TILE_SIZE] = {"tile_size", SM_PARAM_SIZE, "32", "A cell's size in the output, in pixels.",
                   .min = 1, .max = SM_MAX_TILE_SIZE},
    [CUTS] = {"cuts", SM_PARAM_INTEGER, "4",
              "Cells and tiles are compared in this many patches across and down.", .min = 1,
              .max = SM_MAX_CUTS},
    [METRIC] = {"metric", SM_PARAM_CHOICE, "lab",
                "A patch's cost: the squared distance in CIELAB or in RGB, or the distance in RGB.",
                .choices = metrics},
    [MAX_USES] = {"max_uses", SM_PARAM_INTEGER,
                  .help = "The most times that a tile may be used; without it, there is no limit.",
                  .min = 1, .max = INT32_MAX},
    [MIN_DISTANCE] = {"min_distance", SM_PARAM_INTEGER, "0",
                      "Keeps a tile from being repeated within this many cells, across and down.",
                      .min = 0, .max = LONGEST_SIDE},
    [ASSIGN] =
        {"assign", SM_PARAM_CHOICE, "greedy",
         "Under max_uses or min_uses: place the best matches first, or minimise the total cost.",
         .choices = assignments},
    [BLEND] = {"blend", SM_PARAM_NUMBER, "0",
               "How far each tile's mean colour is shifted toward its cell's.", .min = 0, .max = 1},
    [FLIP] = {"flip", SM_PARAM_BOOLEAN, "false", .help = "Also try each tile mirrored."},
    [MIN_USES] = {"min_uses", SM_PARAM_INTEGER, "0",
                  "The fewest times that every tile must be used.", .min = 0, .max = MOST_CELLS},
    [FIT] = {"fit", SM_PARAM_CHOICE, "fill",
             "Whether the picture is stretched to the grid, or cropped to it.", .choices = fits},
    [OVERLAY] = {"overlay", SM_PARAM_NUMBER, "0",
                 "How strongly the picture itself is laid over the tiles.", .min = 0, .max = 1},
    [GAP] = {"gap", SM_PARAM_INTEGER, "0", "Pixels between the cells.", .min = 0, .max = 256},
    [BACKGROUND] = {"background", SM_PARAM_COLOUR, "ffffff", .help = "The colour of the gaps."},
    [SUBDIVIDE] =
        {"subdivide", SM_PARAM_INTEGER, "0",
         "How many times over a cell with much detail may be split into four smaller ones.",
         .min = 0, .max = SM_MAX_DEPTH},
    {0},
};

static const sm_field cell_members[] = {
    {"tile", "integer", .help = "The tile's id."},
    {"name", "string", .help = "The tile's name."},
    {"cost", "integer",
     .help =
         "How much the tile differs from this part of the picture, by metric; lower is closer."},
    {"flipped", "boolean", .help = "Whether the tile is mirrored."},
    {"x", "integer", .help = "The cell's left edge in the output."},
    {"y", "integer", .help = "Its top edge."},
    {"width", "integer", .help = "Its width, without the gap."},
    {"height", "integer", .help = "Its height, without the gap."},
    {0},
};

static const sm_field result[] = {
    {"columns", "integer", .help = "Cells across."},
    {"rows", "integer", .help = "Cells down."},
    {"tile_size", "integer", .help = "The width of a cell that is not quartered."},
    {"tile_height", "integer", .help = "The height of a cell that is not quartered."},
    {"gap", "integer", .help = "The pixels between two cells."},
    {"total_cost", "integer", .help = "The sum of the cells' costs."},
    {"tiles_used", "integer", .help = "How many different tiles were placed."},
    {"cells", "array",
     .help = "Each cell and its tile, in the reading order of the cells' top left corners.",
     .items = SM_EACH("cell", "object", .members = cell_members)},
    {0},
};

static const char *const examples[] = {
    "columns=19&rows=15&tile_size=3&blend=0.5",
    "columns=3&rows=2&tile_size=17&cuts=8&metric=rgb&flip",
    "columns=1&rows=1&cuts=1&metric=euclidean",
    "columns=5&rows=3&tile_size=2&cuts=8&metric=euclidean&flip",
    "columns=11&rows=7&tile_size=2&cuts=7&metric=euclidean&flip&max_uses=2",
    "columns=8&rows=5&tile_size=3&cuts=1&min_uses=1&assign=optimal&fit=cover&overlay=0.3&gap=1",
    "columns=9&rows=9&tile_size=1&cuts=5&min_distance=2",
    "columns=7&rows=6&tile_size=1&cuts=2&max_uses=2&assign=optimal&flip",
    "columns=4&rows=3&tile_size=14x11&subdivide=2&gap=1&background=20406080&min_distance=1&blend=1",
    NULL,
};

static int rows_of(const sm_call *call) {
    const sm_value *args = call->args.values;
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const double *tile = args[TILE_SIZE].numbers;
    const double gap = args[GAP].integer, width = args[COLUMNS].integer * (tile[0] + gap) - gap;
    const double fitting =
        round((width * shape.height + gap * shape.width) / ((tile[1] + gap) * shape.width));
    return args[ROWS].given ? args[ROWS].integer : (int)SM_CLAMP(fitting, 1, INT32_MAX);
}

sm_mosaic_plan sm_mosaic_plan_of(const sm_call *call) {
    const sm_value *args = call->args.values;
    sm_mosaic_plan p = {
        .grid = {args[COLUMNS].integer, rows_of(call), args[CUTS].integer},
        .layout = {sm_stated_extent(&args[TILE_SIZE]), args[GAP].integer, args[SUBDIVIDE].integer},
        .tile_count = call->set_size,
        .metric = args[METRIC].integer,
        .ways = 1 + args[FLIP].integer,
        .max_uses = args[MAX_USES].given ? args[MAX_USES].integer : INT32_MAX,
        .least = args[MIN_USES].integer,
        .distance = args[MIN_DISTANCE].integer,
        .optimal = args[ASSIGN].integer == OPTIMAL,
        .covers = args[FIT].integer == COVER,
        .blend = args[BLEND].numbers[0],
        .overlay = args[OVERLAY].numbers[0],
    };
    for (int c = 0; c < SM_COUNT(p.background); c++)
        p.background[c] = (uint8_t)args[BACKGROUND].numbers[c];
    sm_set_cell_count(&p, sm_finest_grid(&p).width * sm_finest_grid(&p).height);
    return p;
}

static bool check_grid(const sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    const int depth = args[SUBDIVIDE].integer, gap = args[GAP].integer;
    const sm_extent tile = sm_stated_extent(&args[TILE_SIZE]);
    const int least_side = ((gap + 1) << depth) - gap;
    if (rows_of(call) > (MOST_CELLS >> 2 * depth) / args[COLUMNS].integer)
        return sm_fail(error, SM_IMAGE_TOO_LARGE,
                       "%dx%d is more than the %d cells allowed%s; give fewer `columns` or `rows`",
                       args[COLUMNS].integer, rows_of(call), MOST_CELLS >> 2 * depth,
                       depth ? " with that `subdivide`" : "");
    return SM_MIN(tile.width, tile.height) >= least_side ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "subdivide=%d with gap=%d leaves the smallest cells no pixels; lower one of the "
                   "two, or give a `tile_size` of %d or more",
                   depth, gap, least_side);
}

static sm_extent extent_of(sm_shape shape) {
    return (sm_extent){shape.width, shape.height};
}

/* How many cells `subdivide` makes depends on the pixels, so the run checks the limits again. */
static bool plan(sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    if (args[ASSIGN].integer == OPTIMAL && args[MIN_DISTANCE].integer > 0)
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "assign=optimal cannot keep a `min_distance`; leave that out, or give assign=greedy");
    if (!sm_check_picture(call->inputs[SM_IMAGE].shape, "image", error) || !check_grid(call, error))
        return false;
    const sm_mosaic_plan p = sm_mosaic_plan_of(call);
    call->output.shape = sm_mosaic_shape(&p);
    if (p.tile_count == 0)
        return sm_fail(error, SM_TOO_FEW_TILES, "there are 0 tiles; add some to the library");
    if (!sm_check_least(&p, error) || (p.layout.depth == 0 && !sm_check_most(&p, error)))
        return false;
    sm_size_choosing(call, &p);
    if (sm_call_draws(call))
        sm_size_drawing(call, &p, extent_of(call->output.shape));
    return true;
}

static void run(sm_call *call, sm_lane *lane) {
    sm_drawing drawing;
    sm_choose_tiles(call, sm_mosaic_plan_of(call), lane);
    if (!call->output.data || !sm_lane_ok(lane))
        return;
    if (sm_open_drawing(&drawing, call, lane, extent_of(call->output.shape)))
        sm_draw_part(&drawing, &call->output, (sm_point){0, 0});
    sm_close_drawing(&drawing);
}

static json_t *report(const sm_call *call) {
    const sm_mosaic_measurements *t = call->measurements;
    const sm_layout l = t->plan.layout;
    return json_pack("{sisisisisisIsi}", "columns", t->plan.grid.columns, "rows", t->plan.grid.rows,
                     "tile_size", l.tile.width, "tile_height", l.tile.height, "gap", l.gap,
                     "total_cost", (json_int_t)t->total_cost, "tiles_used", t->tiles_used);
}

static bool write_member(sm_buffer *to, const char *start, int64_t value) {
    return sm_write_text(to, start) && sm_write_integer(to, value);
}

static bool write_cell(sm_buffer *to, const sm_mosaic_measurements *t,
                       const struct sm_filled_cell *cell) {
    const sm_rectangle box = sm_cell_box(t->plan.layout, cell->place);
    return write_member(to, "{\"tile\":", sm_used_tiles(t)[cell->tile].id) &&
           sm_write_text(to, ",\"name\":") && sm_write_text(to, sm_used_name(t, cell->tile)) &&
           write_member(to, ",\"cost\":", cell->cost) &&
           sm_write_text(to, cell->flipped ? ",\"flipped\":true" : ",\"flipped\":false") &&
           write_member(to, ",\"x\":", box.x) && write_member(to, ",\"y\":", box.y) &&
           write_member(to, ",\"width\":", box.width) &&
           write_member(to, ",\"height\":", box.height) && sm_write_text(to, "}");
}

static bool list(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const sm_mosaic_measurements *t = call->measurements;
    bool ok = sm_write_text(to, ",\"cells\":[");
    for (int i = 0; ok && i < t->plan.cell_count; i++)
        ok = sm_may_list(cancel, i) && sm_write_text(to, i ? "," : "") &&
             write_cell(to, t, &t->cells[i]);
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
    .run = {run, SM_IF_CUDA(run)},
    .report = report,
    .list = list,
};
