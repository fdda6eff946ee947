/* Holds a device's decoder to the host's. */
#pragma once

#include "kernels/runtime/lane.h"
#include "server/codecs/codec.h"

/* Decodes into the upright host image `to`; false if it declines. */
typedef bool decoder(sm_lane *lane, sm_bytes file, sm_header *header, const sm_image *to);

/* The device's own, on a guarded lane. It dies if that oversteps its memory or its plan. */
decoder decode_on_lane;

/* Returns whether `decode` accepts the file, which it is told is stored in a random orientation.
 * It dies unless the host then accepts it too, with the same pixels. */
bool try_decoder(decoder *decode, sm_lane *lane, sm_bytes file, size_t most_pixels);
