/* HEVC on the GPU's video engines, through the driver's libnvcuvid. Thread-safe. */
#pragma once

#include "kernels/codecs/hevc/grid.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Whether the driver has that library. */
bool sm_cuda_has_hevc(void);

/* Makes decoders for the tiles of most phones, ahead of the first file. */
void sm_cuda_warm_hevc(sm_lane *lane);

/* Decodes a packed grid into the upright image `to`, and waits for the tiles. It takes
 * sm_hevc_planes_size from the lane. False if it declines. */
bool sm_cuda_decode_hevc(sm_lane *lane, const sm_hevc_grid *grid, int orientation,
                         const sm_image *to);

/* Its kernels. The tile is as the planes are, but for its pitch. */
void sm_cuda_place_tile(sm_lane *lane, const sm_hevc_planes *planes, const sm_hevc_grid *grid,
                        int index, const uint8_t *tile, size_t pitch);
void sm_cuda_make_pixels(sm_lane *lane, const sm_hevc_planes *planes);

SM_END_C
