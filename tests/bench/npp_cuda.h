/* NPP, as a peer. It is loaded at run time, so that a kit need not carry it. */
#pragma once

#include "kernels/runtime/lane.h"

/* False if it isn't installed. Its work goes to the lane's stream. */
bool npp_open(const sm_lane *lane);

void npp_absdiff(const sm_image *to, const sm_image *a, const sm_image *b);

/* By a rectangle. Reads beyond the edges of `from`. */
void npp_erode(const sm_image *to, const sm_image *from, int width, int height);
