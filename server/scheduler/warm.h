#pragma once

#include "kernels/runtime/lane.h"

/* Pays the cost of first use before any client can: of the lane and its codecs, and with
 * `every_kernel` of each operation's examples on each kind of image. */
bool sm_warm(sm_lane *lane, bool every_kernel);
