/* The changes between the pixels of a file and those that operations see. Each is left
 * unfinished once its watch is over. */
#pragma once

#include "kernels/base/watch.h"
#include "kernels/runtime/orientation.h"

void sm_turn_upright(const sm_image *to, const sm_image *stored, int orientation,
                     const sm_watch *watch);

/* Sets every sample to 0. */
void sm_blank(const sm_image *image, const sm_watch *watch);

/* For u8 whose alpha the file does not declare: if that is all zeros it is padding, and is made
 * opaque. */
void sm_reveal(const sm_image *image, const sm_watch *watch);

/* Flattens alpha on white and narrows 16 bits to 8, as far as the shape of `to` asks. */
void sm_reduce(const sm_image *to, const sm_image *from, const sm_watch *watch);

/* Takes the last channel out, in place. The stride stays. */
void sm_drop_band(sm_image *image, const sm_watch *watch);

/* Replaces an image with one in u8, as `convert` makes it; or frees it, and fails. */
bool sm_narrow(sm_image *image, const sm_watch *watch, sm_error *error);
