/* The seven morphology operations, in terms of erosion and dilation. */
#include "kernels/ops/morphology/decompose.h"
#include "kernels/runtime/op.h"

enum { ERODE, DILATE, OPEN, CLOSE, GRADIENT, TOPHAT, BLACKHAT };
enum { ELEMENT, SIZE, PATTERN, ITERATIONS };

static const char *const forms[] = {"rect",      "hline", "vline",   "slash",
                                    "backslash", "cross", "ellipse", NULL};

static const sm_param params[] = {
    [ELEMENT] = {"element", SM_PARAM_CHOICE, "rect",
                 "The structuring element's form. A slash rises to the right.", .choices = forms},
    [SIZE] = {"size", SM_PARAM_SIZE, "3",
              "The element's size in pixels, as N or WxH. A cross or an ellipse goes up to 255.",
              .min = 1, .max = SM_MAX_LINE},
    [PATTERN] = {"pattern", SM_PARAM_TEXT,
                 .help = "An element of your own, in place of element and size: rows of 0 and 1 "
                         "such as 100,010,001, up to 255x255."},
    [ITERATIONS] = {"iterations", SM_PARAM_INTEGER, "1",
                    "How many times each erosion and dilation is applied.", .min = 1, .max = 1000},
    {0},
};

static const char *const examples[] = {
    "size=3",
    "element=cross&iterations=3",
    "pattern=110,011,100",
    "pattern=10000,00000,00011",
    "element=hline&size=7",
    "element=hline&size=43",
    "element=hline&size=200",
    "element=hline&size=1001",
    "element=vline&size=8",
    "element=vline&size=51",
    "element=vline&size=1001",
    "element=slash&size=6&iterations=2",
    "element=slash&size=43",
    "element=backslash&size=1001",
    "size=21x64",
    "element=ellipse&size=21",
    "element=ellipse&size=241x9",
    "element=cross&size=41x36",
    NULL,
};

static bool make_element(sm_element *element, const sm_call *call, sm_error *error) {
    const sm_value *args = call->args.values;
    *element = (sm_element){0};
    if (!args[PATTERN].given)
        return sm_element_from_form(element, args[ELEMENT].integer, &args[SIZE], error);
    if (args[ELEMENT].given || args[SIZE].given)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`pattern` is a whole element; leave out `element` and `size`");
    return sm_element_from_pattern(element, args[PATTERN].text, error);
}

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    sm_element element;
    const bool ok = make_element(&element, call, error);
    call->output.shape = shape;
    call->scratch = sm_morph_scratch(&element, call->args.values[ITERATIONS].integer, shape) +
                    (call->op->variant > DILATE ? sm_image_size(shape) : 0);
    if (ok)
        call->work = (double)sm_image_size(shape) * (call->op->variant > DILATE ? 2 : 1) *
                     element.count *
                     sm_element_repeat(&element, call->args.values[ITERATIONS].integer);
    sm_element_free(&element);
    return ok;
}

/* The operations that take two steps, by way of `middle`. */
static void combine(sm_morph *m, int variant, const sm_image *to, const sm_image *from,
                    const sm_image *middle) {
    const bool dilate_first = variant == CLOSE || variant == BLACKHAT || variant == GRADIENT;
    sm_morph_apply(m, middle, from, dilate_first);
    if (variant != GRADIENT)
        sm_element_mirror(&m->element);
    sm_morph_apply(m, to, variant == GRADIENT ? from : middle, !dilate_first);
    if (!sm_lane_ok(m->lane))
        return;
    if (variant == GRADIENT)
        m->passes->subtract(m->lane, to, middle, to, from);
    else if (variant == TOPHAT)
        m->passes->subtract(m->lane, to, from, to, from);
    else if (variant == BLACKHAT)
        m->passes->subtract(m->lane, to, to, from, from);
}

static void run(sm_call *call, sm_lane *lane, const sm_passes *passes) {
    const sm_image *from = &call->inputs[SM_IMAGE];
    const int variant = call->op->variant;
    sm_morph m = {.lane = lane, .passes = passes};
    sm_image middle;
    if (make_element(&m.element, call, &lane->error)) {
        m.iterations = sm_element_repeat(&m.element, call->args.values[ITERATIONS].integer);
        m.due = m.iterations * (variant <= DILATE ? 1 : 2);
        sm_element_clip(&m.element, from->shape.width, from->shape.height);
        if (variant <= DILATE)
            sm_morph_apply(&m, &call->output, from, variant == DILATE);
        else if (sm_lane_image(lane, &middle, from->shape))
            combine(&m, variant, &call->output, from, &middle);
    }
    sm_element_free(&m.element);
}

static void run_cpu(sm_call *call, sm_lane *lane) {
    run(call, lane, &sm_passes_cpu);
}

#ifdef SM_WITH_CUDA
static void run_cuda(sm_call *call, sm_lane *lane) {
    run(call, lane, &sm_passes_cuda);
}
#endif

#define MORPHOLOGY(which, its_name, its_summary)                                                   \
    {                                                                                              \
        .name = (its_name), .summary = (its_summary), .variant = (which),                          \
        .inputs = {[SM_IMAGE] = {"image", "Any image; each channel is treated on its own.",        \
                                 true}},                                                           \
        .params = params, .examples = examples, .plan = plan,                                      \
        .run = {run_cpu, SM_IF_CUDA(run_cuda)},                                                    \
    }

const sm_op sm_op_erode =
    MORPHOLOGY(ERODE, "erode", "Takes the least value under the element: bright shapes shrink.");
const sm_op sm_op_dilate =
    MORPHOLOGY(DILATE, "dilate", "Takes the greatest value under the element: bright shapes grow.");
const sm_op sm_op_open =
    MORPHOLOGY(OPEN, "open", "Removes the bright details that the element doesn't fit into.");
const sm_op sm_op_close =
    MORPHOLOGY(CLOSE, "close", "Fills the dark details that the element doesn't fit into.");
const sm_op sm_op_gradient =
    MORPHOLOGY(GRADIENT, "gradient", "Dilation minus erosion: the outlines of shapes.");
const sm_op sm_op_tophat =
    MORPHOLOGY(TOPHAT, "tophat", "The image minus its opening: its small bright details.");
const sm_op sm_op_blackhat =
    MORPHOLOGY(BLACKHAT, "blackhat", "The closing minus the image: its small dark details.");
