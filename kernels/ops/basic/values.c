/* The operations that leave every pixel in its place: info, convert, gray and invert. */
#include <jansson.h>

#include "kernels/primitives/remap.h"
#include "kernels/runtime/op.h"

enum { DTYPE, SCALE };
enum { VERIFY };

static const char *const dtypes[] = {"u8", "s8", "u16", "s16", "s32", "f32", "f64", NULL};

static const sm_param none[] = {{0}};
static const sm_param convert_params[] = {
    [DTYPE] = {"dtype", SM_PARAM_CHOICE,
               .help = "The type of the samples; without it only the format changes.",
               .choices = dtypes},
    [SCALE] = {"scale", SM_PARAM_BOOLEAN, "true",
               .help = "Scales the values to the new type, so that white stays white (1 for "
                       "floats). Otherwise they keep their numbers."},
    {0},
};

static const sm_param info_params[] = {
    [VERIFY] = {"verify", SM_PARAM_BOOLEAN, "true",
                .help = "Decodes the pixels, which shows whether the file is cut short or damaged. "
                        "Otherwise only the header is read."},
    {0},
};

static const sm_field info_result[] = {
    {"format", "string", .help = "The file's format."},
    {"width", "integer", .help = "In pixels, once upright."},
    {"height", "integer", .help = "In pixels, once upright."},
    {"channels", "integer", .help = "The number of channels, alpha included."},
    {"dtype", "string", .help = "The type of the samples.", .choices = dtypes},
    {"frames", "integer", .help = "The file's frames or pages."},
    {"alpha", "boolean", .help = "Whether the last channel is opacity."},
    {"orientation", "integer",
     .help = "How the file was turned upright, by EXIF's numbers: 1 for not at all."},
    {"dpi", "array", .help = "Pixels per inch, across and down.",
     .items = SM_EACH(.type = "number"), .length = 2, .nullable = true},
    {"profile", "string", .help = "The description of its colour profile.", .nullable = true},
    {"taken", "string",
     .help = "When it was taken, by the camera's clock, as 2026-05-17T14:03:59, with the time zone "
             "if it has one.",
     .nullable = true},
    {"camera", "string", .help = "The camera's maker and model.", .nullable = true},
    {0},
};

static const char *const plain[] = {"", NULL};
static const char *const conversions[] = {"dtype=u8", "dtype=s16&scale=false", "dtype=f32", NULL};

static bool plan(sm_call *call, sm_error *error) {
    sm_shape shape = sm_call_canvas(call)->shape;
    if (call->op->variant == SM_CONVERT && call->args.values[DTYPE].given)
        shape.dtype = call->args.values[DTYPE].integer;
    if (call->op->variant == SM_GRAY && !sm_check_greyable(shape, "image", error))
        return false;
    if (call->op->variant == SM_GRAY)
        shape.channels = 1 + shape.alpha;
    call->output.shape = shape;
    call->shapes_suffice = call->op->describes_file && !call->args.values[VERIFY].integer;
    call->work = sm_call_passes(call, 1);
    return true;
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_image *to = &call->output, *from = sm_call_canvas(call);
    const sm_remap_kind kind = call->op->variant;
    const bool scales = kind == SM_CONVERT && call->args.values[SCALE].integer;
    const double factor =
        scales ? sm_dtype_peak(to->shape.dtype) / sm_dtype_peak(from->shape.dtype) : 1;
    if (kind == SM_INVERT || to->shape.dtype != from->shape.dtype ||
        to->shape.channels != from->shape.channels)
        sm_run_remap(lane, &(sm_remap){kind, *to, *from, .number = factor});
    else if (to->data)
        sm_copy_image(lane, to, from);
}

static const char *if_known(const char *text) {
    return text && *text ? text : NULL;
}

static json_t *report_info(const sm_call *call) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const sm_file_facts *f = &call->file;
    return json_pack(
        "{ss?sisisisssisbsisoss?ss?ss?}", "format", f->format, "width", shape.width, "height",
        shape.height, "channels", shape.channels, "dtype", sm_dtype_name(shape.dtype), "frames",
        f->frames, "alpha", shape.alpha, "orientation", f->orientation, "dpi",
        f->dpi[0] > 0 ? json_pack("[ff]", f->dpi[0], f->dpi[1]) : json_null(), "profile",
        if_known(f->profile), "taken", if_known(f->taken), "camera", if_known(f->camera));
}

#define VALUES(kind, its_name, its_summary)                                                        \
    .name = (its_name), .summary = (its_summary), .variant = (kind),                               \
    .inputs = {[SM_IMAGE] = {"image", "Any image.", true}}, .plan = plan, .run = {run, run}

const sm_op sm_op_info = {
    VALUES(SM_MOVE, "info", "Says what an image is."),
    .params = info_params,
    .examples = plain,
    .describes_file = true,
    .result = info_result,
    .report = report_info,
    .measures = true,
    .draws_on_demand = true,
};
const sm_op sm_op_convert = {
    VALUES(SM_CONVERT, "convert", "Changes the format, or the type of the samples."),
    .params = convert_params,
    .examples = conversions,
};
const sm_op sm_op_gray = {
    VALUES(SM_GRAY, "gray", "Makes colours grey, by BT.601. Alpha stays."),
    .params = none,
    .examples = plain,
};
const sm_op sm_op_invert = {
    VALUES(SM_INVERT, "invert", "Swaps light and dark. Alpha stays."),
    .params = none,
    .examples = plain,
};
