// The PNG encoder's stages, in order.
#include "kernels/cuda/codecs.h"
#include "kernels/png/deflate.cuh"

bool sm_cuda_encode_png(sm_lane *lane, const sm_image *image, size_t spare, sm_buffer *to) {
    const size_t size = (size_t(sm_row_size(image->shape)) + 1) * image->shape.height;
    const size_t segments = SM_CEIL_DIV(size, SEGMENT), groups = SM_CEIL_DIV(segments, GROUP);
    const uint64_t mark = sm_lane_mark(lane);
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

    const bool ok = sm_lane_wait(lane) && *made > 0 && sm_buffer_reserve(to, to->size + *made + spare);
    if (ok) {
        sm_lane_copy(lane, to->data + to->size, chunks, *made);
        to->size += *made;
    }
    sm_lane_release(lane, mark);
    return ok;
}
