// A thread reads a block from all the indexed scans, in shared memory.
#include "kernels/codecs/jpeg/read/stages.cuh"

namespace {

// A block's pairs of coefficients. The odd pitch spreads the threads over the banks.
constexpr int THREADS = 64, PAIRS = SM_JPEG_BLOCK / 2, PITCH = PAIRS + 1;

__global__ void __launch_bounds__(THREADS)
    jpeg_read_indexed(const sm_jpeg_index *index, int blocks, uint32_t *coefficients) {
    __shared__ int16_t own[THREADS][2 * PITCH];
    const int first = blockIdx.x * THREADS, count = min(THREADS, blocks - first);
    for (int k = 0; k < SM_JPEG_BLOCK; k++)
        own[threadIdx.x][k] = 0;
    if (int(threadIdx.x) < count)
        sm_jpeg_read_block(index, first + threadIdx.x, own[threadIdx.x]);
    __syncthreads();
    for (int i = threadIdx.x; i < count * PAIRS; i += THREADS) {
        const int16_t *pair = own[i / PAIRS] + i % PAIRS * 2;
        coefficients[size_t(first) * PAIRS + i] = uint16_t(pair[0]) | uint32_t(pair[1]) << 16;
    }
}

} // namespace

void read_indexed_scans(sm_lane *lane, const sm_jpeg_index *index, int blocks,
                        int16_t *coefficients) {
    launch(lane, jpeg_read_indexed, grid_for(blocks, THREADS).doing(4096.0 * blocks), index, blocks,
           reinterpret_cast<uint32_t *>(coefficients));
}
