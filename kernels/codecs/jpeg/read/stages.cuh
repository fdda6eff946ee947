// What the stages of the JPEG decoder hand each other.
//
//     unstuff.cu       the scan as the file has it -> the stream and its tables (stream.h)
//     coefficients.cu  the stream's pieces, brought into step -> coefficients (huffman.h)
//     progressive.cu   the scans that the host has indexed -> coefficients (progressive.h)
//     pixels.cu        coefficients -> planes -> upright pixels (pixels.h)
//     decode.cu        their memory, and their order
#pragma once

#include "kernels/codecs/jpeg/jpeg_cuda.h"
#include "kernels/codecs/jpeg/read/progressive.h"
#include "kernels/runtime/cuda/launch.cuh"

constexpr int UNSTUFF_TILE = 8192; // bytes to a block

// The stream ends in zeros, of which one may be taken for stuffing.
constexpr int STREAM_MARGIN = 2 * SM_JPEG_OVERREAD;

// A block takes a group of pieces, and a run-up before them.
constexpr int PIECES = 256, RUN_UP_BYTES = 2048;
constexpr int HANDOVERS = 2; // how many groups a correction can cross

__host__ __device__ inline uint32_t group_size(const sm_jpeg_stream &s) {
    return PIECES - (RUN_UP_BYTES >> s.piece_bits);
}

struct Turns {
    uint32_t tiles, groups, finished;
};

struct Decoding {
    const uint8_t *scan;
    uint32_t size, tiles, groups; // the last is a bound, since only the device knows the stream
    sm_jpeg_stream stream;
    uint64_t *declined;

    // These begin as zeros, and so do the stream's starts, and a baseline scan's tables and
    // coefficients.
    Turns *turns;
    uint64_t *tile_sums;
    uint32_t *handovers; // HANDOVERS for each group
    int16_t *coefficients;

    sm_jpeg_state *exits;         // of each piece
    sm_jpeg_counts *before;       // each piece in its group
    sm_jpeg_counts *group_before; // each group; until all have finished, its own sum
};

// `baseline` is NULL for a band, whose table is ready.
void unstuff_scan(sm_lane *lane, const Decoding &d, const sm_jpeg_scan *baseline);
void read_coefficients(sm_lane *lane, const Decoding &d);
void read_indexed_scans(sm_lane *lane, const sm_jpeg_index *index, int blocks,
                        int16_t *coefficients);
void restore_pixels(sm_lane *lane, const int16_t *coefficients, const sm_jpeg_frame &f,
                    const sm_image &to, uint64_t *declined);
