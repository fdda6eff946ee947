/* Random pictures, from the rig's seed. */
#pragma once

#include "kernels/runtime/image.h"

/* Of any type; tiny, small, wide or tall, and under 100,000 pixels. */
sm_shape scene_shape(void);

/* Grey or RGB in u8 or u16, with room for some dozens of keypoints. */
sm_shape scene_view_shape(void);

/* Noise, or a few specks on a flat ground or on `base`, which may be NULL. Over a long window,
 * noise alone would give the same extreme everywhere. */
void scene_paint_specks(const sm_image *image, const sm_image *base);

/* A view of the blotchy plane that `plane` picks. Each view is moved, turned and scaled a little.
 */
void scene_paint_view(const sm_image *image, uint64_t plane);
