#include "kernels/ops/mosaic/finish.h"

#include "kernels/ops/mosaic/grout.h"
#include "kernels/primitives/layers.h"
#include "kernels/primitives/pass.h"
#include "kernels/primitives/resample.h"

SM_PASS(grout_pixels, sm_grout_pixel, sm_grouting)

static sm_shape laid_shape(const sm_mosaic_plan *p) {
    return (sm_shape){p->grid.columns * p->tile_size, p->grid.rows * p->tile_size, 3, SM_U8, false};
}

sm_shape sm_finished_shape(const sm_mosaic_plan *p, sm_finish_plan f) {
    sm_shape shape = laid_shape(p);
    shape.width += (p->grid.columns - 1) * f.gap;
    shape.height += (p->grid.rows - 1) * f.gap;
    shape.alpha = f.gap > 0 && f.background[3] < UINT8_MAX;
    shape.channels += shape.alpha;
    return shape;
}

/* The part of the picture that the grid shows. */
static sm_shape shown_shape(sm_shape picture, sm_grid g, sm_finish_plan f) {
    sm_shape part = picture;
    if (f.covers) {
        part.width = SM_MIN(part.width, sm_in_proportion(picture.height, g.rows, g.columns));
        part.height = SM_MIN(part.height, sm_in_proportion(picture.width, g.columns, g.rows));
    }
    return part;
}

static sm_resampling enlargement(sm_image picture, sm_shape laid) {
    sm_resampling r = {{.shape = picture.shape}, picture, .filter = SM_LINEAR};
    r.to.shape.width = laid.width;
    r.to.shape.height = laid.height;
    return r;
}

void sm_size_finish(sm_call *call, const sm_mosaic_plan *p, sm_finish_plan f) {
    const sm_shape shown = shown_shape(call->inputs[SM_IMAGE].shape, p->grid, f),
                   laid = laid_shape(p);
    const size_t copies = (f.covers ? sm_image_size(shown) : 0) + (f.gap ? sm_image_size(laid) : 0);
    call->scratch += copies;
    call->work += 4 * (double)copies;
    if (f.overlay == 0 || SM_MAX(laid.width, laid.height) > SM_MAX_SIDE)
        return;
    const sm_resampling r = enlargement((sm_image){.shape = shown}, laid);
    sm_plan_resampling(call, &r);
    call->scratch += sm_image_size(r.to.shape);
    call->work += 4 * (double)sm_image_size(laid);
}

static sm_image crop(sm_lane *lane, const sm_image *picture, sm_shape part) {
    const sm_point corner = {(picture->shape.width - part.width) / 2,
                             (picture->shape.height - part.height) / 2};
    sm_remap r = {SM_MOVE, *picture, *picture, .orientation = SM_UPRIGHT, .offset = corner};
    if (!sm_same_shape(part, picture->shape) && sm_lane_image(lane, &r.to, part))
        sm_run_remap(lane, &r);
    return r.to;
}

static void lay_over(sm_lane *lane, const sm_image *laid, sm_image picture, double opacity) {
    sm_resampling r = enlargement(picture, laid->shape);
    if (sm_lane_image(lane, &r.to, r.to.shape))
        sm_resample(lane, &r);
    sm_lay(lane, &(sm_layers){*laid, *laid, .above = r.to, .opacity = opacity});
}

void sm_make_finished_mosaic(sm_call *call, const sm_mosaic_plan *p, sm_finish_plan f,
                             sm_lane *lane, const sm_mosaic_routines *routines) {
    const sm_image *whole = &call->inputs[SM_IMAGE];
    const sm_image picture = crop(lane, whole, shown_shape(whole->shape, p->grid, f));
    sm_grouting g = {call->output, call->output, p->tile_size, .gap = f.gap};
    if (g.to.data && f.gap > 0)
        sm_lane_image(lane, &g.from, laid_shape(p));
    if (sm_lane_ok(lane))
        sm_make_mosaic(call, p, lane, routines, &picture, &g.from);
    if (g.to.data && f.overlay > 0)
        lay_over(lane, &g.from, picture, f.overlay);
    for (int c = 0; c < SM_COUNT(g.colour); c++)
        g.colour[c] = (uint8_t)f.background[c];
    if (g.to.data && f.gap > 0)
        grout_pixels(lane, &g, sm_pixels(g.to.shape, 12));
}
