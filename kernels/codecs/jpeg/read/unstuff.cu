// Drops a scan's stuffing and markers, and notes where its intervals start. More blocks make a
// baseline scan's tables meanwhile.
#include "kernels/codecs/jpeg/read/stages.cuh"
#include "kernels/primitives/scan.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

constexpr int THREADS = UNSTUFF_TILE / VECTOR;

struct Codes {
    sm_jpeg_code each[2 * SM_JPEG_COMPONENTS];
};

__device__ uint8_t byte_at(const Decoding &d, uint32_t at) {
    return at < d.size ? d.scan[at] : 0;
}

__device__ Vector<uint8_t> bytes_at(const Decoding &d, uint32_t at) {
    if (at + VECTOR <= d.size)
        return Vector<uint8_t>::load(d.scan + at);
    Vector<uint8_t> bytes;
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        bytes.samples[i] = byte_at(d, at + i);
    return bytes;
}

// Masks of a thread's bytes: those that stay, and those that begin a marker.
struct Sorting {
    uint32_t kept, markers;
};

__device__ Sorting sort_bytes(const Decoding &d, uint32_t at, const Vector<uint8_t> &bytes) {
    uint32_t escapes = 0, zeros = uint32_t(byte_at(d, at + VECTOR) == 0) << VECTOR;
#pragma unroll
    for (int i = 0; i < VECTOR; i++) {
        escapes |= uint32_t(bytes.samples[i] == 0xff) << i;
        zeros |= uint32_t(bytes.samples[i] == 0) << i;
    }
    const uint32_t markers = escapes & ~(zeros >> 1);
    const uint32_t escaped = escapes << 1 | uint32_t(byte_at(d, at - 1) == 0xff);
    const int present = SM_CLAMP(int(d.size + STREAM_MARGIN - at), 0, VECTOR);
    return {~(markers | escaped) & ((1u << present) - 1), markers};
}

// What follows the last interval's marker is no part of the picture.
__device__ void note_markers(const Decoding &d, uint32_t at, Sorting own, uint32_t interval,
                             uint32_t place) {
    for (; own.markers && interval < d.stream.intervals; own.markers &= own.markers - 1) {
        const int i = __ffs(own.markers) - 1;
        if (d.scan[at + i + 1] != sm_jpeg_marker_after(&d.stream, interval))
            *d.declined = true;
        const_cast<uint32_t *>(d.stream.starts)[++interval] =
            place + __popc(own.kept & ((1u << i) - 1));
    }
}

__global__ void __launch_bounds__(THREADS)
    jpeg_unstuff(const __grid_constant__ Decoding d, const __grid_constant__ Codes codes) {
    __shared__ uint8_t kept[UNSTUFF_TILE];
    const uint32_t tile = take_turn(&d.turns->tiles);
    if (tile >= d.tiles) {
        const uint32_t table = tile - d.tiles;
        return sm_jpeg_fill_table(const_cast<sm_jpeg_table *>(d.stream.tables) + table,
                                  &codes.each[table], table % 2 ? SM_JPEG_AC : SM_JPEG_DC,
                                  threadIdx.x, THREADS);
    }
    const uint32_t at = tile * UNSTUFF_TILE + threadIdx.x * VECTOR;
    const Vector<uint8_t> bytes = bytes_at(d, at);
    const Sorting own = sort_bytes(d, at, bytes);
    const Prefix<uint64_t> in_tile =
        block_prefix(uint64_t(__popc(own.markers)) << 32 | __popc(own.kept));
    uint8_t *to = kept + uint32_t(in_tile.before);
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        if (own.kept >> i & 1)
            *to++ = bytes.samples[i];

    const uint64_t earlier = sum_of_earlier_turns(d.tile_sums, tile, in_tile.total);
    const uint64_t before = earlier + in_tile.before;
    note_markers(d, at, own, uint32_t(before >> 32), uint32_t(before));
    to = reinterpret_cast<uint8_t *>(const_cast<uint32_t *>(d.stream.words)) + uint32_t(earlier);
    for (uint32_t i = threadIdx.x; i < uint32_t(in_tile.total); i += THREADS)
        to[i] = kept[i];
}

} // namespace

void unstuff_scan(sm_lane *lane, const Decoding &d, const sm_jpeg_scan *baseline) {
    Codes codes = {};
    if (baseline)
        memcpy(&codes, baseline->codes, sizeof codes);
    launch(lane, jpeg_unstuff, {d.tiles + size_t(baseline ? d.stream.table_count : 0), THREADS}, d,
           codes);
}
