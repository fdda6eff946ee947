// The JPEG decoder's memory, and its stages in order.
#include "kernels/codecs/jpeg/read/stages.cuh"

namespace {

// Places what must begin as zeros in one block, and returns its size.
size_t lay_out(Decoding &d, uint8_t *block) {
    Parts parts = {block, 0};
    d.turns = parts.take<Turns>(1);
    d.tile_sums = parts.take<uint64_t>(d.tiles);
    d.handovers = parts.take<uint32_t>(size_t(d.groups) * HANDOVERS);
    d.stream.tables = parts.take<sm_jpeg_table>(2 * SM_JPEG_COMPONENTS);
    d.stream.starts = parts.take<uint32_t>(d.stream.intervals + 1);
    d.coefficients = parts.take<int16_t>(size_t(d.stream.blocks) * SM_JPEG_BLOCK);
    return parts.size;
}

} // namespace

// The file is there twice. Pieces and intervals take under 32 bytes each.
size_t sm_jpeg_decoding_scratch(sm_shape shape, size_t file_size) {
    const size_t area = SM_ROUND_UP(size_t(shape.width), 16) * SM_ROUND_UP(shape.height, 16);
    return SM_MIB + 2 * file_size + area * shape.channels * (sizeof(int16_t) + 1) +
           32 * (file_size / 64 + area / SM_JPEG_BLOCK);
}

bool sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_scan *scan, const sm_image *to,
                         uint64_t *declined) {
    Decoding d = {};
    if (!sm_jpeg_plan_stream(scan, &d.stream))
        return false;
    const uint64_t mark = sm_lane_mark(lane);
    d.size = uint32_t(scan->data.size);
    d.tiles = SM_CEIL_DIV(d.size + STREAM_MARGIN, UNSTUFF_TILE);
    d.groups = ((d.size >> d.stream.piece_bits) + d.stream.intervals) / group_size(d.stream) + 1;
    d.declined = declined;
    const size_t pieces = size_t(d.groups) * group_size(d.stream), cleared = lay_out(d, nullptr);
    d.scan = static_cast<uint8_t *>(sm_lane_upload(lane, scan->data.data, d.size));
    d.stream.words = allocate<uint32_t>(lane, SM_CEIL_DIV(d.size + STREAM_MARGIN, 4));
    d.exits = allocate<sm_jpeg_state>(lane, pieces);
    d.before = allocate<sm_jpeg_counts>(lane, pieces);
    d.group_before = allocate<sm_jpeg_counts>(lane, d.groups);
    auto *block = allocate<uint8_t>(lane, cleared);
    lay_out(d, block);

    sm_lane_fill(lane, block, 0, cleared);
    unstuff_scan(lane, d, *scan);
    read_coefficients(lane, d);
    restore_pixels(lane, d, scan->frame, *to);
    sm_lane_release(lane, mark);
    return true;
}
