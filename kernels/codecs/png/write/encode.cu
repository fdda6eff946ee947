// The PNG encoder's stages, in order.
#include "kernels/codecs/png/png_cuda.h"
#include "kernels/codecs/png/write/deflate.cuh"

sm_bytes sm_cuda_encode_png(sm_lane *lane, const sm_image *image) {
    const size_t size = (size_t(sm_row_size(image->shape)) + 1) * image->shape.height;
    const size_t segments = SM_CEIL_DIV(size, SEGMENT), groups = SM_CEIL_DIV(segments, GROUP);
    const Deflation d = {allocate<uint8_t>(lane, segments * SEGMENT + STREAM_MARGIN),
                         size,
                         int(segments),
                         int(groups),
                         allocate<Token>(lane, segments * SEGMENT),
                         allocate<uint32_t>(lane, segments),
                         allocate<uint16_t>(lane, segments * SYMBOLS),
                         allocate<Group>(lane, groups),
                         allocate<uint32_t>(lane, groups),
                         allocate<uint32_t>(lane, segments * SEGMENT_ROOM / 4),
                         allocate<Totals>(lane, 1)};
    // The tokens have been written by then, and their memory is more than enough.
    auto *chunks = reinterpret_cast<uint32_t *>(d.tokens);
    uint64_t *made = &lane->mailbox->encoded_size;
    filter_rows(lane, d, *image);
    find_tokens(lane, d);
    build_codes(lane, d);
    write_bits(lane, d);
    frame_chunks(lane, d, chunks, made);
    return {reinterpret_cast<uint8_t *>(chunks), sm_lane_wait(lane) ? *made : 0};
}
