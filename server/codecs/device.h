/* Files that a lane's device reads or writes itself. Whatever it declines is left to codec.h, whose
 * verdict and pixels are the definition. */
#pragma once

#include "kernels/runtime/lane.h"
#include "server/codecs/codec.h"

bool sm_device_reads(const sm_backend *backend, const sm_header *header);

/* Queues the decoding into a new image on the lane; false if it is declined at once. `packed_scan`
 * must last until the next wait, after which `declined`, in the lane's mailbox, has the verdict. */
bool sm_device_decode(sm_lane *lane, sm_bytes file, const sm_header *header, sm_image *image,
                      sm_buffer *packed_scan, uint64_t *declined);

bool sm_device_writes(const sm_backend *backend, const sm_codec *codec, sm_shape shape,
                      const sm_encoding *how);

/* The file is whole after the next wait. False if it is declined, or if the lane has failed. */
bool sm_device_encode(sm_lane *lane, const sm_codec *codec, const sm_image *image,
                      const sm_encoding *how, sm_buffer *to);
