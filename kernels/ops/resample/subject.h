/* Guesses where a picture's subject is, for a crop. The lane makes a tiny copy, and the host judges
 * that, so both back ends choose alike. */
#pragma once

#include "kernels/primitives/resample.h"

/* Adds to the estimates of a call that will search its image. */
void sm_plan_subject(sm_call *call);

/* Gives the middle, as shares of the sides, of the best part that has the size of the one that
 * `crop` shows. It waits for the lane. False if that has failed, or if nothing is cut off. */
bool sm_find_subject(sm_lane *lane, const sm_resampling *crop, double middle[2]);
