/* What warp, rotate and deskew share: a picture that is moved onto a `background`. */
#pragma once

#include "kernels/primitives/projective.h"
#include "kernels/runtime/op.h"

#define SM_BACKGROUND_PARAM                                                                        \
    {                                                                                              \
        "background", SM_PARAM_COLOUR,                                                             \
            .help = "What lies around the picture. Without it white, or transparent for a "        \
                    "picture with alpha."                                                          \
    }

/* Sets the output's shape, and adds to the estimates. */
bool sm_plan_canvas(sm_call *call, int width, int height, sm_error *error);

/* `back` leads from the output to the image. */
void sm_lay_on_canvas(const sm_call *call, sm_lane *lane, const sm_homography *back);

/* Turns the image clockwise about its middle, which it lays on the output's. */
void sm_turn_on_canvas(const sm_call *call, sm_lane *lane, double degrees);
