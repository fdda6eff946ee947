/* Files that a lane's device reads or writes itself, so that only compressed bytes cross the bus.
 * A device may decline any file, which leaves the lane sound and the work to the host's codec. The
 * host's verdict and pixels are the definition. */
#pragma once

#include "kernels/runtime/lane.h"
#include "server/codecs/codec.h"

/* For tables, and margins. */
enum { SM_STAGED_EXTRA = 32 << 10 };

/* The device's part of a format's row. Either half may be all NULL. The functions below say what
 * the members do. */
struct sm_device_codec {
    void (*warm)(sm_lane *lane); /* makes what is slow to make, once for a device; mostly NULL */

    bool (*reads)(sm_bytes file, const sm_header *header);
    size_t (*decoding_scratch)(sm_bytes file, const sm_header *header);
    bool (*prepare)(sm_bytes file, const sm_header *header, sm_buffer *to,
                    const sm_cancel_token *cancel);
    bool (*decode)(sm_lane *lane, sm_bytes file, const sm_header *header, const sm_image *to,
                   uint64_t *declined);
    bool decodes_slowly; /* so that waiting for its verdict adds next to nothing */

    bool (*writes)(sm_shape shape, const sm_encoding *how);
    size_t (*encoding_scratch)(sm_shape shape);
    bool (*encode)(sm_lane *lane, const sm_image *image, const sm_encoding *how, sm_buffer *to);
};

/* Whether a file is worth giving to the back end's devices. */
bool sm_device_reads(const sm_backend *backend, sm_bytes file, const sm_header *header);

/* The most that decoding such a file takes from a lane, besides the image. */
size_t sm_device_decoding_scratch(const sm_backend *backend, sm_bytes file,
                                  const sm_header *header);

/* The host's share of decoding a file that `needs_preparing`, which holds no lane. It fills the
 * header's `prepared`, within the memory that the host's decoder would take. False to decline,
 * which may leave a part of that for the caller to free. */
bool sm_device_prepare(const sm_backend *backend, sm_bytes file, sm_header *header,
                       const sm_cancel_token *cancel);

/* Queues the decoding into a new, upright image on the lane; false if it is declined at once.
 * The file and its header must last until the next wait. After that `declined`, a word of the
 * lane's mailbox, has the verdict. The lane's staging takes at most the file's size and
 * SM_STAGED_EXTRA. */
bool sm_device_decode(sm_lane *lane, sm_bytes file, const sm_header *header, sm_image *image,
                      uint64_t *declined);

/* Whether a picture is worth encoding on the back end's devices. */
bool sm_device_writes(const sm_backend *backend, const sm_codec *codec, sm_shape shape,
                      const sm_encoding *how);

/* The most that encoding such a picture takes from a lane. */
size_t sm_device_encoding_scratch(const sm_backend *backend, const sm_codec *codec, sm_shape shape);

/* The file is whole after the next wait. False if it is declined, or if the lane has failed. */
bool sm_device_encode(sm_lane *lane, const sm_codec *codec, const sm_image *image,
                      const sm_encoding *how, sm_buffer *to);

/* For an `encode`: appends `body`, which is on the device, and then `end`. False for no body. */
bool sm_device_append(sm_lane *lane, sm_bytes body, sm_bytes end, sm_buffer *to);
