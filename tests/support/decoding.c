#include "tests/support/decoding.h"

#include <string.h>

#include "server/codecs/device.h"
#include "tests/support/guard.h"
#include "tests/support/rig.h"

bool decode_on_lane(sm_lane *lane, sm_bytes file, sm_header *header, const sm_image *to) {
    sm_image image;
    guarded.peak = 0;
    const bool queued =
        (!header->needs_preparing || sm_device_prepare(lane->backend, file, header, NULL)) &&
        sm_device_decode(lane, file, header, &image, lane->mailbox->declined);
    if (queued)
        sm_lane_copy(lane, to->data, image.data, sm_image_size(to->shape));
    if (!sm_lane_wait(lane))
        rig_die("%s", lane->error.detail);
    sm_lane_reset(lane);
    if (guarded.breached)
        rig_die("the decoder writes outside its memory");
    if (guarded.peak >
        sm_image_size(to->shape) + sm_device_decoding_scratch(lane->backend, file, header))
        rig_die("the decoder takes more memory than it plans");
    return queued && !*lane->mailbox->declined;
}

bool try_decoder(decoder *decode, sm_lane *lane, sm_bytes file, size_t most_pixels) {
    sm_header header;
    sm_error error;
    sm_image actual = {0}, expected = {0};
    bool accepted = sm_probe(file, most_pixels, &header, &error) && header.plain;
    header.orientation = rig_between(0, 1) ? SM_UPRIGHT : rig_between(1, 8);
    if (header.shrinks && rig_between(0, 1))
        sm_shrink_on_load(&header, 5, 5);
    accepted =
        accepted &&
        sm_image_alloc(&actual, sm_upright_shape(header.shape, header.orientation), &error) &&
        decode(lane, file, &header, &actual);
    if (accepted && !sm_decode(file, &header, &expected, NULL, &error))
        rig_die("the device accepts what the host refuses: %s", error.detail);
    for (int y = 0; accepted && y < actual.shape.height; y++)
        if (memcmp(sm_row(&actual, y), sm_row(&expected, y), sm_row_size(actual.shape)) != 0)
            rig_die("row %d of %dx%d differs", y, actual.shape.width, actual.shape.height);
    sm_image_free(&actual);
    sm_image_free(&expected);
    sm_header_clear(&header);
    return accepted;
}
