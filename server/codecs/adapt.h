/* The changes between the pixels of a file and those that operations see. */
#pragma once

#include "kernels/orientation.h"

void sm_turn_upright(const sm_image *to, const sm_image *stored, int orientation);

/* Flattens alpha on white and narrows 16 bits to 8, as far as the shape of `to` asks. */
void sm_reduce(const sm_image *to, const sm_image *from);

/* Replaces an image with one in u8, as `convert` makes it; or frees it, and fails. */
bool sm_narrow(sm_image *image, sm_error *error);
