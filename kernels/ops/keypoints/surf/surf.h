/* SURF (Bay, Ess, Tuytelaars and Van Gool), with the results of OpenCV's CPU code. This folder is
 * all that `make SURF=0` leaves out. */
#pragma once

#include "kernels/runtime/op.h"

extern const sm_op sm_op_surf, sm_op_match, sm_op_align;
