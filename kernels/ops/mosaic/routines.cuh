// The mosaic's routines that have files of their own. routines.h says what they do.
#pragma once

#include "kernels/ops/mosaic/routines.h"

#include "kernels/runtime/cuda/launch.cuh"

void find_nearest(sm_lane *lane, sm_choice *choices, const sm_matching *m);
void tabulate_costs(sm_lane *lane, uint32_t *matrix, const int *cells, int count,
                    const sm_matching *m);
void make_shortlists(sm_lane *lane, sm_choice *lists, const sm_wish *wishes, int count,
                     const uint32_t *matrix, const uint8_t *closed, int tile_count);
void reopen_auction(sm_lane *lane, const sm_auction *auction, bool everyone);
void run_auction(sm_lane *lane, const sm_auction *auction);
