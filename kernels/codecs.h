/* What a back end can do with compressed pictures on its device, so that only those cross the bus.
 * Any of it may be declined, which leaves the lane sound and the work to the host's codecs. */
#pragma once

#include "kernels/jpeg/parcel.h"
#include "kernels/lane.h"

SM_BEGIN_C

struct sm_device_codecs {
    /* Queues the decoding of a packed scan into the upright image `to`. The parcel must last until
     * the next wait. After that, if the word of the lane's mailbox at `declined` has been set, the
     * image holds nonsense. */
    void (*decode_jpeg)(sm_lane *lane, const sm_jpeg_frame *frame, sm_bytes parcel,
                        const sm_jpeg_stream *stream, const sm_image *to, uint64_t *declined);

    /* Appends the IDAT chunks of a u8 or u16 image, which are whole after the next wait, and leaves
     * room for `spare` bytes after them. */
    bool (*encode_png)(sm_lane *lane, const sm_image *image, size_t spare, sm_buffer *to);

    /* Queues what sm_reduced_sample does, into 8 bits. */
    void (*reduce)(sm_lane *lane, const sm_image *to, const sm_image *from);

    /* Makes a whole file of a grey or RGB u8 image. */
    bool (*encode_jpeg)(sm_lane *lane, const sm_image *image, int quality, sm_buffer *to);
    bool (*has_jpeg_encoder)(void);
};

/* The most that either encoder takes on the device. */
static inline size_t sm_device_encoding_scratch(sm_shape shape) {
    return SM_MIB + 6 * (sm_image_size(shape) + shape.height);
}

SM_END_C
