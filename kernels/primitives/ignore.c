#include "kernels/primitives/ignore.h"

#include "kernels/primitives/grey.h"
#include "kernels/primitives/pass.h"

enum { MOST_RECTANGLES = 1000 };

SM_PASS(allow_spans, sm_allow_span, sm_ignoring)

static int edge(double at) {
    return (int)SM_CLAMP(at, 0, SM_MAX_SIDE);
}

/* A browser gives an element's box in fractions, so each grows to whole pixels. `to` may be NULL.
 * Returns how many there are, or -1 for text that is no such list. */
static int read_rectangles(const sm_call *call, sm_ignored_box *to) {
    const char *text = sm_args_get(&call->args, "ignore")->text;
    int count = 0;
    for (; text && *text; count++) {
        double n[4];
        for (int i = 0; i < 4; i++)
            if (!sm_take_number(&text, &n[i]) || (i < 3 ? *text++ != ',' : *text && *text++ != ';'))
                return -1;
        if (n[2] < 0 || n[3] < 0 || count == MOST_RECTANGLES)
            return -1;
        if (to)
            to[count] = (sm_ignored_box){edge(n[0]), edge(n[1]), edge(ceil(n[0] + n[2])),
                                         edge(ceil(n[1] + n[3]))};
    }
    return count;
}

static sm_cells spans_of(sm_shape shape, int count) {
    return (sm_cells){SM_CEIL_DIV(shape.width, SM_IGNORING_SPAN), shape.height,
                      4 * (SM_IGNORING_SPAN + count)};
}

bool sm_plan_ignoring(sm_call *call, int mask, bool padded, sm_error *error) {
    const sm_shape out = call->output.shape, own = call->inputs[mask].shape;
    const bool within = own.width <= out.width && own.height <= out.height;
    const bool equal = own.width == out.width && own.height == out.height;
    const int count = read_rectangles(call, NULL);
    if (count < 0)
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "`ignore` cannot be \"%.60s\"; it takes up to %d rectangles, as X,Y,W,H;X,Y,W,H",
            sm_args_get(&call->args, "ignore")->text, MOST_RECTANGLES);
    if (count > 0) {
        const sm_cells spans = spans_of(out, count);
        call->scratch +=
            sm_image_size(sm_grey_shape(out, SM_GREY_MASK)) + count * sizeof(sm_ignored_box);
        call->host_scratch += count * sizeof(sm_ignored_box);
        call->work += spans.work * spans.columns * spans.rows;
    }
    return !sm_call_has(call, mask) || equal || (within && padded) ||
           sm_fail(error, SM_MISMATCHED_INPUTS,
                   "`mask` is %dx%d and the difference is %dx%d; send a mask of that size%s",
                   own.width, own.height, out.width, out.height, within ? ", or sizes=pad" : "");
}

sm_image sm_allowed_pixels(const sm_call *call, int mask, sm_lane *lane) {
    sm_ignoring g = {.mask = call->inputs[mask], .count = read_rectangles(call, NULL)};
    const size_t size = g.count * sizeof *g.rectangles;
    sm_ignored_box *rectangles = size ? sm_lane_staging(lane, size) : NULL;
    if (!rectangles || !sm_lane_image(lane, &g.to, sm_grey_shape(call->output.shape, SM_GREY_MASK)))
        return g.mask;
    read_rectangles(call, rectangles);
    g.rectangles = sm_lane_upload(lane, rectangles, size);
    allow_spans(lane, &g, spans_of(g.to.shape, g.count));
    return g.to;
}
