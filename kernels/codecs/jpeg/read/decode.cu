// The JPEG decoder's memory, and its stages in order.
#include "kernels/codecs/jpeg/read/stages.cuh"

namespace {

// Places what must begin as zeros in one block, and returns its size.
size_t lay_out(Decoding &d, uint8_t *block) {
    Parts parts = {block, 0};
    d.turns = parts.take<Turns>(1);
    d.tile_sums = parts.take<uint64_t>(d.tiles);
    d.handovers = parts.take<uint32_t>(size_t(d.groups) * HANDOVERS);
    d.stream.starts = parts.take<uint32_t>(d.stream.intervals + 1);
    if (!d.stream.band.first) {
        d.stream.tables = parts.take<sm_jpeg_table>(d.stream.table_count);
        d.coefficients = parts.take<int16_t>(size_t(d.stream.blocks) * SM_JPEG_BLOCK);
    }
    return parts.size;
}

// `d` comes with the scan on the device, its size, its planned stream and the verdict's place; and
// for a band with its table and the coefficients.
void read_scan(sm_lane *lane, Decoding &d, const sm_jpeg_scan *baseline) {
    d.tiles = SM_CEIL_DIV(d.size + STREAM_MARGIN, UNSTUFF_TILE);
    d.groups = ((d.size >> d.stream.piece_bits) + d.stream.intervals) / group_size(d.stream) + 1;
    const size_t pieces = size_t(d.groups) * group_size(d.stream), cleared = lay_out(d, nullptr);
    d.stream.words = allocate<uint32_t>(lane, SM_CEIL_DIV(d.size + STREAM_MARGIN, 4));
    d.exits = allocate<sm_jpeg_state>(lane, pieces);
    d.before = allocate<sm_jpeg_counts>(lane, pieces);
    d.group_before = allocate<sm_jpeg_counts>(lane, d.groups);
    auto *block = allocate<uint8_t>(lane, cleared);
    lay_out(d, block);

    sm_lane_fill(lane, block, 0, cleared);
    unstuff_scan(lane, d, baseline);
    read_coefficients(lane, d);
}

void read_band(sm_lane *lane, const sm_jpeg_index *on_device, const sm_jpeg_indexed_scan &scan,
               int16_t *coefficients, uint64_t *declined) {
    const uint64_t mark = sm_lane_mark(lane);
    Decoding d = {};
    d.scan = SM_JPEG_PART(uint8_t, on_device, scan.data);
    d.size = scan.size;
    d.stream = sm_jpeg_plan_band(&scan.band, scan.restart_interval, scan.size);
    d.stream.tables = SM_JPEG_PART(sm_jpeg_table, on_device, scan.table);
    d.coefficients = coefficients;
    d.declined = declined;
    read_scan(lane, d, nullptr);
    sm_lane_release(lane, mark);
}

} // namespace

// The file is there twice. Pieces and intervals take under 32 bytes each.
size_t sm_jpeg_decoding_scratch(sm_shape shape, size_t file_size, bool progressive) {
    const size_t area = SM_ROUND_UP(size_t(shape.width), 16) * SM_ROUND_UP(shape.height, 16);
    const size_t index = progressive * area * shape.channels / SM_JPEG_BLOCK * SM_JPEG_INDEX_BYTES;
    return SM_MIB + 2 * file_size + area * shape.channels * (sizeof(int16_t) + 1) + index +
           32 * (file_size / 64 + area / SM_JPEG_BLOCK);
}

bool sm_cuda_decode_jpeg(sm_lane *lane, const sm_jpeg_scan *scan, const sm_image *to,
                         uint64_t *declined) {
    Decoding d = {};
    if (!sm_jpeg_plan_stream(scan, &d.stream))
        return false;
    const uint64_t mark = sm_lane_mark(lane);
    d.size = uint32_t(scan->data.size);
    d.scan = static_cast<uint8_t *>(sm_lane_upload(lane, scan->data.data, d.size));
    d.declined = declined;
    read_scan(lane, d, scan);
    restore_pixels(lane, d.coefficients, scan->frame, *to, declined);
    sm_lane_release(lane, mark);
    return true;
}

// The indexed scans write whole blocks, so they go first.
void sm_cuda_decode_progressive_jpeg(sm_lane *lane, sm_bytes indexed, const sm_image *to,
                                     uint64_t *declined) {
    const auto &index = *reinterpret_cast<const sm_jpeg_index *>(indexed.data);
    const int blocks = sm_jpeg_blocks(&index.frame);
    const uint64_t mark = sm_lane_mark(lane);
    auto *on_device =
        static_cast<const sm_jpeg_index *>(sm_lane_upload(lane, indexed.data, indexed.size));
    if (auto *coefficients = allocate<int16_t>(lane, size_t(blocks) * SM_JPEG_BLOCK)) {
        read_indexed_scans(lane, on_device, blocks, coefficients);
        for (int i = 0; i < index.count; i++)
            if (!index.scans[i].starts)
                read_band(lane, on_device, index.scans[i], coefficients, declined);
        restore_pixels(lane, coefficients, index.frame, *to, declined);
    }
    sm_lane_release(lane, mark);
}
