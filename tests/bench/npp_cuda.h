/* The peers: a plain copy, and NPP, which is loaded at run time, so that a kit need not carry it.
 */
#pragma once

#include "kernels/runtime/lane.h"

/* In one piece, which a lane's own copy is not. */
void copy_on_device(sm_lane *lane, void *to, const void *from, size_t size);

/* False if it isn't installed. Its work goes to the lane's stream. */
bool npp_open(const sm_lane *lane);

void npp_absdiff(const sm_image *to, const sm_image *a, const sm_image *b);

/* By a rectangle. Reads beyond the edges of `from`. */
void npp_erode(const sm_image *to, const sm_image *from, int width, int height);
