/* How both back ends draw. Each pixel keeps the mark of the stroke that covers it most, so the
 * order of strokes doesn't matter; then the marks are blended onto the pictures. */
#pragma once

#include <math.h>

#include "kernels/primitives/draw.h"
#include "kernels/primitives/flatten.h"

SM_BEGIN_C

typedef struct {
    sm_image to, left, right;
    const sm_stroke *strokes;
    int count;
    float reach;     /* from a stroke's middle to where it has faded out */
    uint32_t *marks; /* by pixel: coverage << 8 | ink */
} sm_canvas;

/* A stroke is walked in whole pixels along x or y, whichever it follows more closely; a circle in
 * four such arcs. */
SM_SHARED int sm_stroke_steps(sm_stroke s) {
    return s.radius > 0 ? 4 * (2 * (int)(0.71f * s.radius) + 5)
                        : (int)SM_MAX(fabsf(s.dx), fabsf(s.dy)) + 2;
}

SM_SHARED void sm_mark(const sm_canvas *c, sm_stroke s, int x, int y) {
    float dx = (float)x - s.x, dy = (float)y - s.y;
    const float along = (dx * s.dx + dy * s.dy) / (s.dx * s.dx + s.dy * s.dy + 1e-9f);
    dx -= SM_CLAMP(along, 0.0f, 1.0f) * s.dx;
    dy -= SM_CLAMP(along, 0.0f, 1.0f) * s.dy;
    const float coverage = c->reach - fabsf(sqrtf(dx * dx + dy * dy) - s.radius);
    if (coverage <= 0 || x < 0 || y < 0 || x >= c->to.shape.width || y >= c->to.shape.height)
        return;
    uint32_t *at = c->marks + (size_t)y * c->to.shape.width + x;
    const uint32_t mark = (uint32_t)(255 * SM_MIN(coverage, 1.0f)) << 8 | s.ink;
#ifdef __CUDA_ARCH__
    atomicMax(at, mark);
#else
    *at = SM_MAX(*at, mark);
#endif
}

/* Marks the pixels across a stroke at one of its steps. */
SM_SHARED void sm_mark_step(const sm_canvas *c, sm_stroke s, int step) {
    const bool flat = s.radius > 0 ? step & 1 : fabsf(s.dx) >= fabsf(s.dy);
    const float start = flat ? s.x : s.y, run = flat ? s.dx : s.dy, rise = flat ? s.dy : s.dx;
    const int along = (int)floorf(start + SM_MIN(run, 0.0f)) +
                      (s.radius > 0 ? step / 4 - sm_stroke_steps(s) / 8 : step);
    const float offset = (float)along - start,
                arc = sqrtf(SM_MAX(s.radius * s.radius - offset * offset, 0.0f));
    const float aside = s.radius > 0 ? (step & 2 ? arc : -arc)
                        : run != 0   ? SM_CLAMP(offset / run, 0.0f, 1.0f) * rise
                                     : 0;
    const int middle = (int)floorf((flat ? s.y : s.x) + aside), width = (int)(1.5f * c->reach) + 1;
    for (int across = middle - width + 1; across <= middle + width; across++)
        sm_mark(c, s, flat ? along : across, flat ? across : along);
}

SM_SHARED void sm_blend_mark(const sm_canvas *c, int x, int y) {
    const bool first = x < c->left.shape.width;
    const sm_image picture = first ? c->left : c->right;
    const uint32_t mark = c->marks[(size_t)y * c->to.shape.width + x], coverage = mark >> 8,
                   ink = mark & 0xff;
    const uint32_t colour = ink == SM_ORANGE ? 0xffa000 : ink == SM_SKY ? 0x20c8ff : 0x30ff50;
    for (int k = 0; k < 3; k++) {
        const uint32_t under = y >= picture.shape.height
                                   ? 0
                                   : sm_reduced_sample(sm_row(&picture, y), picture.shape, SM_U8,
                                                       first ? x : x - c->left.shape.width,
                                                       sm_colours(picture.shape) == 3 ? k : 0);
        sm_row(&c->to, y)[3 * x + k] =
            (uint8_t)((under * (255 - coverage) + (colour >> (16 - 8 * k) & 0xff) * coverage +
                       127) /
                      255);
    }
}

void sm_mark_cuda(sm_lane *lane, const sm_canvas *canvas);
void sm_blend_cuda(sm_lane *lane, const sm_canvas *canvas);

SM_END_C
