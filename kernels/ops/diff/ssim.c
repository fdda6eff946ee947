#include "kernels/ops/diff/ssim.h"

#include "kernels/primitives/fold.h"

enum { WINDOW_WORK = 2 * SM_SSIM_WINDOW };

SM_PASS(weigh_across, sm_weigh_across, sm_similarity)
SM_PASS(sum_similarity, sm_sum_similarity, sm_similarity)

void sm_plan_ssim(sm_call *call) {
    const size_t width = call->output.shape.width, height = call->output.shape.height;
    call->scratch +=
        width * (height * sizeof(sm_moments) + SM_CEIL_DIV(height, SM_SSIM_STRIP) * sizeof(double));
    call->work += 3 * 2 * WINDOW_WORK * (double)(width * height);
}

static void set_weights(float *weights) {
    const double sigma = 1.5, middle = (SM_SSIM_WINDOW - 1) / 2.0;
    double bell[SM_SSIM_WINDOW], total = 0;
    for (int k = 0; k < SM_SSIM_WINDOW; k++)
        total += bell[k] = exp(-(k - middle) * (k - middle) / (2 * sigma * sigma));
    for (int k = 0; k < SM_SSIM_WINDOW; k++)
        weights[k] = (float)(bell[k] / total);
}

double sm_ssim(sm_lane *lane, const sm_comparison *c) {
    sm_similarity s = {{c->pixels[0], c->pixels[1]},
                       c->verdicts,
                       c->width,
                       c->width - SM_SSIM_WINDOW + 1,
                       .rows = c->height - SM_SSIM_WINDOW + 1};
    if (s.columns < 1 || s.rows < 1)
        return NAN;
    const int strips = SM_CEIL_DIV(s.rows, SM_SSIM_STRIP),
              colours = SM_MAX(sm_colours(c->inputs[0].shape), sm_colours(c->inputs[1].shape));
    set_weights(s.weights);
    s.across = sm_lane_alloc(lane, sizeof *s.across * s.columns * c->height);
    s.sums = sm_lane_alloc(lane, sizeof *s.sums * s.columns * strips);
    double total = 0;
    for (double own; s.channel < colours; s.channel++) {
        weigh_across(lane, &s, (sm_cells){s.columns, c->height, WINDOW_WORK});
        sum_similarity(lane, &s, (sm_cells){s.columns, strips, SM_SSIM_STRIP * WINDOW_WORK});
        total += sm_fold(lane, &own, s.sums, (size_t)s.columns * strips, 1) ? own : 0;
    }
    return total / colours / s.columns / s.rows;
}
