// A block scores one picture. Codes q and c differ in |q| + |c| - 2qc bits, and the tensor cores
// work out qc, with a byte for each bit. The sums start from 128 - |c| and the point's index, so
// each comes out as a key, and the largest two keys are those of the nearest two points.
#include "kernels/ops/keypoints/search/votes.h"
#include "kernels/primitives/reduce.cuh"
#include "kernels/primitives/tensor.cuh"

namespace {

constexpr int BITS = 128, WORDS = 4, INDEX_BITS = 9, NO_KEY = -(1 << 24);
constexpr int SET_BIT = 32; // as a byte: the product of two is 2 << INDEX_BITS
constexpr int GROUP = 8;    // points, of the query's or of the picture's
constexpr int ROWS = 8;     // a thread's points of the query, one from each of its warp's groups
constexpr int THREADS = SM_SOUGHT_POINTS / (ROWS * GROUP) * WARP;
static_assert(SM_STORED_POINTS <= 1 << INDEX_BITS && SM_STORED_POINTS % GROUP == 0 &&
              SM_SOUGHT_POINTS % (ROWS * GROUP) == 0);

struct Codes {
    uint32_t words[SM_STORED_POINTS][WORDS];
    alignas(8) int starts[SM_STORED_POINTS];
};

struct Nearest {
    int best = NO_KEY, second = NO_KEY;

    __device__ void add(int key) {
        second = max(second, min(best, key));
        best = max(best, key);
    }
};

// A thread's quarter of a code.
struct Spread {
    uint2 eights[4];
};

__device__ Spread spread(uint32_t word) {
    Spread s;
#pragma unroll
    for (int i = 0; i < 4; i++)
        s.eights[i] = {(word >> i & 0x01010101) * SET_BIT,
                       (word >> (i + 4) & 0x01010101) * SET_BIT};
    return s;
}

__device__ uint32_t word_of(sm_point_code code, int index) {
    return uint32_t((index < 2 ? code.low : code.high) >> index % 2 * 32);
}

__device__ int set_bits(sm_point_code code) {
    return __popcll(code.low) + __popcll(code.high);
}

__device__ void load_codes(Codes &codes, const sm_indexed &picture) {
    for (int i = threadIdx.x; i < SM_ROUND_UP(picture.count, GROUP); i += THREADS) {
        const sm_point_code code = i < picture.count ? picture.points[i].code : sm_point_code{};
        for (int k = 0; k < WORDS; k++)
            codes.words[i][k] = word_of(code, k);
        codes.starts[i] = i < picture.count ? (BITS - set_bits(code)) << INDEX_BITS | i : NO_KEY;
    }
}

// The thread's point of the query.
__device__ int point_of(int row) {
    return (int(threadIdx.x) / WARP * ROWS + row) * GROUP + lane_index() / WORDS;
}

// Four neighbouring threads have the same points of the query, and share out the picture's.
__device__ void find_nearest(Nearest (&found)[ROWS], const sm_election &e, const Codes &codes,
                             int count) {
    const int group = lane_index() / WORDS, part = lane_index() % WORDS;
    Spread rows[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        rows[r] = spread(word_of(e.query[min(point_of(r), e.query_count - 1)].code, part));
    for (int first = 0; first < count; first += GROUP) {
        const Spread column = spread(codes.words[first + group][part]);
        const int *starts = codes.starts + first + 2 * part;
#pragma unroll
        for (int r = 0; r < ROWS; r += 2) {
            int keys[4] = {starts[0], starts[1], starts[0], starts[1]};
#pragma unroll
            for (int i = 0; i < 4; i++)
                multiply_add(keys, rows[r].eights[i], rows[r + 1].eights[i], column.eights[i]);
#pragma unroll
            for (int i = 0; i < 4; i++)
                found[r + i / 2].add(keys[i]);
        }
    }
}

__device__ void cast_votes(sm_ballot *votes, int *count, const sm_election &e,
                           const sm_indexed &picture, const Codes &codes) {
    Nearest found[ROWS];
    find_nearest(found, e, codes, picture.count);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const Nearest two = warp_reduce(
            found[r],
            [](Nearest own, Nearest other) {
                own.add(other.best);
                own.add(other.second);
                return own;
            },
            WORDS);
        if (lane_index() % WORDS != r % WORDS || point_of(r) >= e.query_count)
            continue;
        const sm_signed_point *own = e.query + point_of(r);
        const int farthest = BITS + set_bits(own->code);
        if (sm_is_clear(farthest - (two.best >> INDEX_BITS), farthest - (two.second >> INDEX_BITS)))
            votes[atomicAdd(count, 1)] =
                sm_ballot_of(own, &picture.points[two.best % (1 << INDEX_BITS)]);
    }
}

__global__ void __launch_bounds__(THREADS) search_score_pictures(sm_election e, int first) {
    __shared__ Codes codes;
    __shared__ sm_ballot votes[SM_SOUGHT_POINTS];
    __shared__ int count;
    __shared__ uint32_t most;
    const sm_indexed &picture = e.pictures[first + blockIdx.x];
    if (threadIdx.x == 0)
        count = 0, most = 0;
    load_codes(codes, picture);
    __syncthreads();
    if (int(threadIdx.x) / WARP * ROWS * GROUP < e.query_count)
        cast_votes(votes, &count, e, picture, codes);
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += THREADS)
        atomicMax(&most, sm_count_agreeing(votes, count, votes[i]));
    __syncthreads();
    if (threadIdx.x == 0)
        e.scores[first + blockIdx.x] = most;
}

} // namespace

void sm_score_pictures_cuda(sm_lane *lane, const sm_election *e) {
    in_pieces(lane, e->count, SM_SCORING_WORK, [&](int first, int count) {
        launch(lane, search_score_pictures,
               Grid{size_t(count), THREADS, double(count) * SM_SCORING_WORK}, *e, first);
    });
}
