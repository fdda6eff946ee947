// SIFT's routines on the GPU, one launch each.
#include "kernels/ops/keypoints/sift/routines.h"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

// Searching. A warp takes a patch of an octave through all its layers, with a column to each lane.
// The outer two lanes and rows only lend their values.

constexpr int SEARCH_THREADS = 128, COLUMNS = WARP - 2, ROWS = 8;
static_assert(ROWS * SM_MOST_LAYERS <= 64, "a lane's extrema are the bits of one word");

__host__ __device__ int patches_across(const sm_sift_octave &o) {
    return SM_CEIL_DIV(o.width - 2 * SM_SIFT_BORDER, COLUMNS);
}

__host__ __device__ int patches_of(const sm_sift_octave &o) {
    return patches_across(o) * SM_CEIL_DIV(o.height - 2 * SM_SIFT_BORDER, ROWS);
}

struct Column {
    float at[ROWS + 2];
};

__device__ Column load_column(const sm_sift_octave &o, int blur, int x, int top) {
    const float *first = sm_blur_at(&o, blur, min(x, o.width - 1), top - 1);
    Column c;
#pragma unroll
    for (int i = 0; i < ROWS + 2; i++)
        c.at[i] = __ldg(first + min(i, o.height - top) * o.pitch);
    return c;
}

// The best of the 27 values around a row of the middle one of three layers.
template <class Best> __device__ float best_around(const Column (&dogs)[3], int row, Best best) {
    const auto through = [&](int i) {
        return best(best(dogs[0].at[i], dogs[1].at[i]), dogs[2].at[i]);
    };
    const float own = best(best(through(row), through(row + 1)), through(row + 2));
    return best(best(__shfl_up_sync(ALL_LANES, own, 1), __shfl_down_sync(ALL_LANES, own, 1)), own);
}

// A bit for each row.
__device__ uint32_t extrema_of(const Column (&dogs)[3], float floor) {
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const float value = dogs[1].at[i + 1],
                    most = best_around(dogs, i, [](float a, float b) { return fmaxf(a, b); }),
                    least = best_around(dogs, i, [](float a, float b) { return fminf(a, b); });
        bits |= uint32_t(fabsf(value) > floor && value == (value > 0 ? most : least)) << i;
    }
    return bits;
}

__global__ void __launch_bounds__(SEARCH_THREADS)
    sift_search(const __grid_constant__ sm_sift_search s, int first, int end) {
    int patch = first + int(thread_index() / WARP), index = 0;
    if (patch >= end)
        return;
    while (patch >= patches_of(s.space.octaves[index]))
        patch -= patches_of(s.space.octaves[index++]);
    const sm_sift_octave &o = s.space.octaves[index];
    const int x = SM_SIFT_BORDER + patch % patches_across(o) * COLUMNS + lane_index() - 1,
              top = SM_SIFT_BORDER + patch / patches_across(o) * ROWS;
    uint64_t extrema = 0;
    Column dogs[3] = {}, sharper = load_column(o, 0, x, top);
    for (int layer = 0; layer < s.layers + 2; layer++) {
        const Column blurred = load_column(o, layer + 1, x, top);
        dogs[0] = dogs[1], dogs[1] = dogs[2];
#pragma unroll
        for (int i = 0; i < ROWS + 2; i++)
            dogs[2].at[i] = blurred.at[i] - sharper.at[i];
        sharper = blurred;
        if (layer >= 2)
            extrema |= uint64_t(extrema_of(dogs, s.floor)) << (layer - 2) * ROWS;
    }
    if (lane_index() == 0 || lane_index() > COLUMNS || x >= o.width - SM_SIFT_BORDER)
        return;
    for (; extrema; extrema &= extrema - 1) {
        const int bit = __ffsll(extrema) - 1, y = top + bit % ROWS;
        if (y < o.height - SM_SIFT_BORDER)
            sm_try_blob(&s, index, 1 + bit / ROWS, x, y);
    }
}

void search(sm_lane *lane, const sm_sift_search *s) {
    int patches = 0;
    for (int i = 0; i < s->space.count; i++)
        patches += patches_of(s->space.octaves[i]);
    const double work = double(SM_SIFT_SEARCH_WORK) * s->layers * COLUMNS * ROWS;
    if (patches > 0)
        in_pieces(lane, patches, work, [&](int first, int count) {
            launch(lane, sift_search,
                   grid_for(size_t(count) * WARP, SEARCH_THREADS).doing(work * count), *s, first,
                   first + count);
        });
}

// Histograms. A team works out a gradient each, and lays the votes out with a row for each bin. One
// thread then adds up a row, so the sums are made in the CPU's order.

template <int Team> struct Row {
    Vector<float> parts[Team / 4 + 1]; // one more, to spread the rows over the banks

    __device__ float &operator[](int voter) {
        return parts[voter / 4].samples[voter % 4];
    }

    // Also leaves zeros.
    __device__ float added_to(float sum) {
#pragma unroll
        for (int i = 0; i < Team / 4; i++) {
            const Vector<float> part = parts[i];
            parts[i] = {};
#pragma unroll
            for (const float weight : part.samples)
                sum += weight;
        }
        return sum;
    }
};

// A thread's way through a reach, row by row, in steps of its team's size.
struct Walk {
    sm_site_reach reach;
    int x, y;

    __device__ Walk(sm_site_reach r, int start) : reach(r), x(r.left), y(r.top) {
        y = r.left > r.right ? r.bottom + 1 : y;
        advance(start);
    }
    __device__ bool goes_on() const {
        return y <= reach.bottom;
    }
    __device__ void advance(int steps) {
        for (x += steps; x > reach.right && goes_on(); y++)
            x -= reach.right + 1 - reach.left;
    }
};

constexpr int VOTERS = 64;

// A block to a blob. Their number is not known to the host, so the blocks share them out.
__global__ void __launch_bounds__(VOTERS)
    sift_orient(const __grid_constant__ sm_sift_orienting o, int first, int end) {
    __shared__ Row<VOTERS> rows[SM_DIRECTIONS];
    __shared__ float votes[SM_DIRECTIONS], smooth[SM_DIRECTIONS];
    const int own = threadIdx.x, length = min(end, sm_list_length(&o.blobs));
    const bool has_bin = own < SM_DIRECTIONS;
    for (int index = first + blockIdx.x; index < length; index += gridDim.x) {
        const sm_keypoint blob = o.blobs.keypoints[index];
        const sm_site site = sm_site_of(&o.space, &blob);
        float sum = 0;
        if (has_bin)
            rows[own] = {};
        for (Walk w(sm_direction_reach(&site), own); __syncthreads_or(w.goes_on());
             w.advance(VOTERS)) {
            if (w.goes_on()) {
                const sm_vote vote = sm_direction_vote(&site, w.x, w.y);
                rows[vote.bin][own] = vote.weight;
            }
            __syncthreads();
            if (has_bin)
                sum = rows[own].added_to(sum);
        }
        if (has_bin)
            votes[own] = sum;
        __syncthreads();
        if (has_bin)
            smooth[own] = sm_smooth_votes(votes, own);
        __syncthreads();
        if (has_bin)
            sm_try_direction(&o, blob, smooth, own);
    }
}

void orient(sm_lane *lane, const sm_sift_orienting *o, double work) {
    in_pieces(lane, o->blobs.room, work, [&](int first, int count) {
        const size_t blocks = SM_MIN(count, 20 * lane->device->processors);
        launch(lane, sift_orient, {blocks, VOTERS, work * count}, *o, first, first + count);
    });
}

// A block to a keypoint, a team to a square, and a thread to a value.
__global__ void __launch_bounds__(SM_SIFT_LENGTH)
    sift_describe(const __grid_constant__ sm_sift_describing d, int first) {
    __shared__ Row<SM_SIFT_BINS> rows[SM_SIFT_LENGTH];
    __shared__ float values[SM_SIFT_LENGTH];
    __shared__ sm_gain gain;
    const int own = threadIdx.x, member = own % SM_SIFT_BINS, index = first + blockIdx.x;
    const sm_keypoint k = d.keypoints[index];
    const sm_site site = sm_site_of(&d.space, &k);
    const sm_square square = sm_square_of(&site, &k, own / SM_SIFT_BINS);
    float sum = 0;
    rows[own] = {};
    for (Walk w(square.reach, member); __any_sync(ALL_LANES, w.goes_on());
         w.advance(SM_SIFT_BINS)) {
        __syncwarp();
        if (w.goes_on()) {
            sm_vote votes[2];
            sm_split_share(votes, sm_square_share(&site, &square, w.x, w.y));
            for (const sm_vote vote : votes)
                rows[own - member + vote.bin][member] = vote.weight;
        }
        __syncwarp();
        sum = rows[own].added_to(sum);
    }
    values[own] = sum;
    __syncthreads();
    if (own == 0)
        gain = sm_gain_for(values);
    __syncthreads();
    d.descriptors[size_t(index) * SM_SIFT_LENGTH + own] = sm_scaled_value(&d, gain, sum);
}

void describe(sm_lane *lane, const sm_sift_describing *d, double work) {
    work *= SM_SIFT_SQUARES / 2.0;
    if (d->count > 0)
        in_pieces(lane, d->count, work, [&](int first, int count) {
            launch(lane, sift_describe, {size_t(count), SM_SIFT_LENGTH, work * count}, *d, first);
        });
}

} // namespace

const sm_sift_routines *sm_sift_cuda_routines(void) {
    static const sm_sift_routines routines = {search, orient, describe};
    return &routines;
}
