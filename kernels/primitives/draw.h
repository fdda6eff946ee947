/* Smooth lines and circles on a copy of one or two pictures, for operations that show what they
 * have measured. */
#pragma once

#include "kernels/runtime/lane.h"

SM_BEGIN_C

typedef enum { SM_ORANGE, SM_SKY, SM_GREEN } sm_ink;

/* With a radius, a circle around (x, y). Otherwise a line from there by (dx, dy). */
typedef struct {
    float x, y, dx, dy, radius;
    sm_ink ink;
} sm_stroke;

/* 8-bit RGB, with the pictures side by side. The second may have no pixels. */
static inline sm_shape sm_drawing_shape(sm_shape left, sm_shape right) {
    const sm_shape shape = {left.width + right.width, SM_MAX(left.height, right.height), 3, SM_U8,
                            false};
    return shape;
}

/* Strokes are made and drawn so many at a time. */
enum { SM_STROKE_BATCH = 1 << 14, SM_DRAWING_HOST_SCRATCH = SM_STROKE_BATCH * sizeof(sm_stroke) };

static inline size_t sm_drawing_scratch(sm_shape shape) {
    return sizeof(uint32_t) * shape.width * shape.height + SM_DRAWING_HOST_SCRATCH;
}

typedef struct {
    int count;
    sm_stroke (*at)(const void *context, int index);
    const void *context;
} sm_strokes;

/* The pictures are u8 or u16. Waits for the lane. */
void sm_draw(sm_lane *lane, const sm_image *to, const sm_image *left, const sm_image *right,
             sm_strokes strokes);

SM_END_C
