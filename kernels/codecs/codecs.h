/* What a back end can do with compressed pictures on its device, so that only those cross the bus.
 * Any of it may be declined, which leaves the lane sound and the work to the host's codecs. */
#pragma once

#include "kernels/codecs/jpeg/packed_scan.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

struct sm_device_codecs {
    /* Queues the decoding of a packed scan into the upright image `to`. The packed scan must last
     * until the next wait. After that, if the word of the lane's mailbox at `declined` has been
     * set, the image holds nonsense. */
    void (*decode_jpeg)(sm_lane *lane, const sm_jpeg_frame *frame, sm_bytes packed_scan,
                        const sm_jpeg_stream *stream, const sm_image *to, uint64_t *declined);

    /* The encoders take u8 and u16 images. They wait for the lane, and leave their bytes in its
     * memory; none if they decline. For PNG those are the IDAT chunks. For JPEG they are the data
     * of a scan in grey or 4:2:0, of the picture as sm_reduced_sample gives it. */
    sm_bytes (*encode_png)(sm_lane *lane, const sm_image *image);
    sm_bytes (*encode_jpeg)(sm_lane *lane, const sm_image *image, const sm_jpeg_scan *scan);
};

/* The most that either encoder takes on the device. */
static inline size_t sm_device_encoding_scratch(sm_shape shape) {
    return SM_MIB + 6 * (sm_image_size(shape) + shape.height);
}

SM_END_C
