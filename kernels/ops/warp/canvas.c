#include "kernels/ops/warp/canvas.h"

#include "kernels/primitives/layers.h"
#include "kernels/primitives/warp.h"

static sm_value background_of(const sm_call *call) {
    const sm_value *given = sm_args_get(&call->args, "background");
    const double opacity = call->inputs[SM_IMAGE].shape.alpha ? 0 : UINT8_MAX;
    return given->given ? *given
                        : (sm_value){.numbers = {UINT8_MAX, UINT8_MAX, UINT8_MAX, opacity}};
}

bool sm_plan_canvas(sm_call *call, int width, int height, sm_error *error) {
    const sm_shape from = call->inputs[SM_IMAGE].shape;
    const sm_value background = background_of(call);
    const sm_shape on = sm_shape_on(from, &background);
    const bool alpha = from.alpha || on.alpha;
    call->output.shape = (sm_shape){width, height, sm_colours(on) + alpha, from.dtype, alpha};
    call->work += (double)width * height * SM_WARP_WORK;
    return sm_check_picture(from, "image", error);
}

void sm_lay_on_canvas(const sm_call *call, sm_lane *lane, const sm_homography *back) {
    const sm_value background = background_of(call);
    sm_warp w = {call->output, call->inputs[SM_IMAGE], .soft = true};
    for (int c = 0; c < 4; c++)
        w.background[c] =
            (float)(background.numbers[c] * sm_dtype_peak(w.to.shape.dtype) / UINT8_MAX);
    sm_run_warp(lane, w, back);
}

void sm_turn_on_canvas(const sm_call *call, sm_lane *lane, double degrees) {
    const sm_shape to = call->output.shape, from = call->inputs[SM_IMAGE].shape;
    const double c = cos(degrees * M_PI / 180), s = sin(degrees * M_PI / 180);
    const double x = (to.width - 1) / 2.0, y = (to.height - 1) / 2.0;
    sm_lay_on_canvas(call, lane,
                     &(sm_homography){{c, s, (from.width - 1) / 2.0 - c * x - s * y, -s, c,
                                       (from.height - 1) / 2.0 + s * x - c * y, 0, 0, 1}});
}
