/* HEIC's row for CUDA: a helper takes the tiles out of the file, and the video engines decode them.
 */
#include "kernels/codecs/hevc/hevc_cuda.h"
#include "server/codecs/apart.h"
#include "server/codecs/device.h"
#include "server/codecs/heic.h"

static bool is_usable(void) {
    return sm_uses_video_decoder && sm_cuda_has_hevc();
}

static void warm(sm_lane *lane) {
    if (is_usable())
        sm_cuda_warm_hevc(lane);
}

static bool reads(sm_bytes file, const sm_header *header) {
    (void)file;
    return header->plain && is_usable();
}

static size_t decoding_scratch(sm_bytes file, const sm_header *header) {
    (void)file;
    return (size_t)(header->shape.width + SM_HEVC_LONGEST) *
           (header->shape.height + SM_HEVC_LONGEST) / 2 * 3;
}

static bool prepare(sm_bytes file, const sm_header *header, sm_buffer *to,
                    const sm_cancel_token *cancel) {
    return sm_prepare_apart(file, header, sm_hevc_most_packed(file.size), to, cancel) &&
           sm_hevc_is_grid(sm_buffer_bytes(to), header->shape);
}

static bool decode(sm_lane *lane, sm_bytes file, const sm_header *header, const sm_image *to,
                   uint64_t *declined) {
    (void)file;
    (void)declined;
    return sm_cuda_decode_hevc(lane, (const sm_hevc_grid *)header->prepared.data,
                               header->orientation, to);
}

const sm_device_codec sm_heic_on_cuda = {
    .warm = warm,
    .reads = reads,
    .decoding_scratch = decoding_scratch,
    .prepare = prepare,
    .decode = decode,
};
