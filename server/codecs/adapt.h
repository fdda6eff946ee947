/* The changes between the pixels of a file and those that operations see. Each is left
 * unfinished once its cancel token has fired. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/runtime/orientation.h"

void sm_turn_upright(const sm_image *to, const sm_image *stored, int orientation,
                     const sm_cancel_token *cancel);

/* Sets every sample to 0. */
void sm_blank(const sm_image *image, const sm_cancel_token *cancel);

/* For u8 whose alpha the file does not declare: if that is all zeros it is padding, and is made
 * opaque. */
void sm_reveal(const sm_image *image, const sm_cancel_token *cancel);

/* Flattens alpha on white and narrows 16 bits to 8, as far as the shape of `to` asks. */
void sm_reduce(const sm_image *to, const sm_image *from, const sm_cancel_token *cancel);

/* A row in one bit for a pixel, the first highest: 1 where it would count as a mask's. */
void sm_pack_bits(uint8_t *to, const sm_image *image, int y);

/* Takes the last channel out, in place. The stride stays. */
void sm_drop_band(sm_image *image, const sm_cancel_token *cancel);

/* Replaces an image with one in u8, as `convert` makes it; or frees it, and fails. */
bool sm_narrow(sm_image *image, const sm_cancel_token *cancel, sm_error *error);
