// The descent on the GPU, which solves for each step too, so that the host need not wait for it.
//
// A block takes as many cells as sm_fold adds up at once. All its threads work out their pixels,
// and then each warp goes down the runs for some of the sums, in the CPU's order.
#include "kernels/ops/keypoints/descent.h"
#include "kernels/primitives/fold.h"
#include "kernels/runtime/cuda/launch.cuh"

namespace {

static_assert(SM_FOLD == WARP, "a lane has a cell");
constexpr int THREADS = 384, WARPS = THREADS / WARP;

// Blocks on a processor at once. One of compute capability 7.5 holds only 1,024 threads.
#if __CUDA_ARCH__ == 750
constexpr int RESIDENT = 2;
#else
constexpr int RESIDENT = 3;
#endif

// All steps are queued at once. Those beyond a descent's last do nothing.
struct Progress {
    sm_arrival arrival;
    int descents; // that have ended
};

__global__ void descent_begin(Progress *progress, sm_homography back) {
    *progress = {{back}};
}

// Where the thread's run begins. One beyond the last lies below the picture.
__device__ Pixel own_run(const sm_overlap &o, int group) {
    const unsigned columns = o.fixed.shape.width - 2 * SM_OVERLAP_MARGIN,
                   cell = unsigned(group) * WARP + lane_index();
    return {SM_OVERLAP_MARGIN + int(cell % columns),
            SM_OVERLAP_MARGIN + int(cell / columns) * SM_OVERLAP_RUN, true};
}

__device__ bool has_row(const sm_overlap &o, int y) {
    return y < o.fixed.shape.height - SM_OVERLAP_MARGIN;
}

template <int Count>
__device__ void fold_cells(const sm_overlap &o, int group, float (*sums)[WARP + 1]) {
    __syncthreads();
    if (threadIdx.x >= Count)
        return;
    double total = 0;
#pragma unroll
    for (int i = 0; i < WARP; i++)
        total += sums[threadIdx.x][i];
    o.sums[size_t(group) * Count + threadIdx.x] = total;
}

struct Runs {
    sm_overlap_pixel pixels[SM_OVERLAP_RUN][WARP]; // zeros for those that do not count
    uint32_t counted[SM_OVERLAP_RUN];              // a bit for each lane
    float sums[SM_PRODUCTS][WARP + 1];
};

// Rows Row and its mirror image of the triangle, which together are about as long as any other two.
template <int Row> __device__ void add_products(Runs &runs, const sm_overlap &o, Pixel run) {
    constexpr int OTHER = SM_TERMS - 1 - Row;
    const float u = sm_framed_x(&o, run.x);
    float first[SM_TERMS] = {}, second[SM_TERMS] = {}, terms[SM_TERMS];
#pragma unroll 8
    for (int i = 0; i < SM_OVERLAP_RUN; i++) {
        sm_terms_of(terms, runs.pixels[i][lane_index()], u, sm_framed_y(&o, run.y + i),
                    runs.counted[i] >> lane_index() & 1 ? 1 : 0);
#pragma unroll
        for (int j = Row; j < SM_TERMS; j++)
            first[j] += terms[Row] * terms[j];
#pragma unroll
        for (int j = OTHER; j < SM_TERMS; j++)
            second[j] += terms[OTHER] * terms[j];
    }
#pragma unroll
    for (int j = Row; j < SM_TERMS; j++)
        runs.sums[sm_product_index(Row, j)][lane_index()] = first[j];
#pragma unroll
    for (int j = OTHER; OTHER != Row && j < SM_TERMS; j++)
        runs.sums[sm_product_index(OTHER, j)][lane_index()] = second[j];
}

template <int Row = 0>
__device__ void add_own_products(Runs &runs, const sm_overlap &o, Pixel run) {
    if (threadIdx.x / WARP == Row)
        add_products<Row>(runs, o, run);
    else if constexpr (Row < SM_TERMS / 2)
        add_own_products<Row + 1>(runs, o, run);
}

__global__ void __launch_bounds__(THREADS, RESIDENT)
    descent_sum_products(sm_overlap o, const Progress *progress, int descent, int first) {
    __shared__ Runs runs;
    if (progress->descents > descent)
        return;
    o.back = progress->arrival.back;
    const int group = first + blockIdx.x;
    const Pixel run = own_run(o, group);
#pragma unroll 2
    for (int i = threadIdx.x / WARP; i < SM_OVERLAP_RUN; i += WARPS) {
        sm_overlap_pixel pixel;
        const bool counts = has_row(o, run.y + i) && sm_overlap_at(&pixel, &o, run.x, run.y + i);
        runs.pixels[i][lane_index()] = counts ? pixel : sm_overlap_pixel{};
        const uint32_t counted = __ballot_sync(ALL_LANES, counts);
        if (lane_index() == 0)
            runs.counted[i] = counted;
    }
    __syncthreads();
    add_own_products(runs, o, run);
    fold_cells<SM_PRODUCTS>(o, group, runs.sums);
}

__global__ void __launch_bounds__(THREADS, RESIDENT)
    descent_sum_edges(sm_overlap o, const Progress *progress, int first) {
    __shared__ float edges[SM_EDGE_SUMS][SM_OVERLAP_RUN][WARP], sums[SM_EDGE_SUMS][WARP + 1];
    o.back = progress->arrival.back;
    const int group = first + blockIdx.x, warp = threadIdx.x / WARP;
    const Pixel run = own_run(o, group);
    for (int i = warp; i < SM_OVERLAP_RUN; i += WARPS) {
        float own[SM_EDGE_SUMS];
        const bool counts = has_row(o, run.y + i) && sm_edges_at(own, &o, run.x, run.y + i);
#pragma unroll
        for (int k = 0; k < SM_EDGE_SUMS; k++)
            edges[k][i][lane_index()] = counts ? own[k] : 0;
    }
    __syncthreads();
    if (warp < SM_EDGE_SUMS) {
        float sum = 0;
        for (int i = 0; i < SM_OVERLAP_RUN; i++)
            sum += edges[warp][i][lane_index()];
        sums[warp][lane_index()] = sum;
    }
    fold_cells<SM_EDGE_SUMS>(o, group, sums);
}

// sm_solve_motion, with a thread for each entry.
__device__ bool solve(sm_equations &e, sm_motion motion, double *x) {
    __shared__ double least;
    const int row = threadIdx.x / SM_TERMS, column = threadIdx.x % SM_TERMS;
    if (threadIdx.x == 0) {
        e.unknowns = SM_MOST_UNKNOWNS;
        least = sm_begin_solving(&e, motion);
    }
    __syncthreads();
    for (int pivot = 0; pivot < SM_MOST_UNKNOWNS; pivot++) {
        if (sm_is_held(motion, pivot))
            continue;
        if (!(e.at[pivot][pivot] > least))
            return false;
        if (row < SM_MOST_UNKNOWNS && column > pivot)
            sm_eliminate(&e, pivot, row, column, column);
        __syncthreads();
    }
    if (threadIdx.x < SM_MOST_UNKNOWNS)
        x[threadIdx.x] = sm_solution(&e, motion, threadIdx.x);
    __syncthreads();
    return true;
}

constexpr int STEP_THREADS = 640;

// The rest of sm_fold, by one block. The totals end in the first row.
template <int Count> __device__ void fold_groups(double *sums, int groups) {
    for (sm_folding f = {sums, size_t(groups), 1, Count}; f.step < f.count; f.step *= SM_FOLD) {
        const int count = Count * SM_CEIL_DIV(groups, int(f.step) * SM_FOLD);
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            sm_fold_group(&f, i % Count, i / Count);
        __syncthreads();
    }
}

__global__ void descent_arrive(Progress *progress, double *sums, int groups) {
    fold_groups<SM_EDGE_SUMS>(sums, groups);
    if (threadIdx.x < SM_EDGE_SUMS)
        progress->arrival.edges[threadIdx.x] = sums[threadIdx.x];
}

__global__ void __launch_bounds__(STEP_THREADS)
    descent_step(const __grid_constant__ sm_overlap o, int groups, Progress *progress,
                 const __grid_constant__ sm_course course, int descent) {
    __shared__ sm_equations e;
    __shared__ double x[SM_MOST_UNKNOWNS];
    if (progress->descents > descent)
        return;
    fold_groups<SM_PRODUCTS>(o.sums, groups);
    const int row = threadIdx.x / SM_TERMS, column = threadIdx.x % SM_TERMS;
    if (row < SM_MOST_UNKNOWNS)
        e.at[row][column] = sm_step_entry(o.sums, row, column);
    __syncthreads();
    const bool solved = solve(e, course.motions[descent], x);
    if (threadIdx.x > 0)
        return;
    sm_homography back = progress->arrival.back;
    if (!solved || !(x[SM_GAIN] > 0) || !(sm_take_step(&back, &o.frame, x) > course.enough))
        progress->descents = descent + 1;
    progress->arrival.back = back;
}

int groups_of(const sm_overlap &o) {
    const sm_cells runs = sm_runs_of(o.fixed.shape);
    return int(SM_CEIL_DIV(size_t(runs.columns) * runs.rows, WARP));
}

template <class Kernel, class... Args>
void launch_sums(sm_lane *lane, Kernel kernel, const sm_overlap &o, Args... args) {
    const double work = sm_runs_of(o.fixed.shape).work * WARP;
    in_pieces(lane, groups_of(o), work, [&](int first, int count) {
        launch(lane, kernel, {size_t(count), THREADS, work * count}, o, args..., first);
    });
}

} // namespace

void sm_descend_cuda(sm_lane *lane, sm_arrival *arrival, const sm_overlap *o, sm_course course) {
    Progress *progress = allocate<Progress>(lane, 1);
    const int groups = groups_of(*o),
              threads = SM_CLAMP(SM_ROUND_UP(SM_PRODUCTS * SM_CEIL_DIV(groups, SM_FOLD), WARP),
                                 4 * WARP, STEP_THREADS);
    if (!progress)
        return;
    launch(lane, descent_begin, {1, 1}, progress, o->back);
    for (int i = 0; i < course.count * SM_MOST_STEPS; i++) {
        launch_sums(lane, descent_sum_products, *o, progress, i / SM_MOST_STEPS);
        launch(lane, descent_step, {1, threads}, *o, groups, progress, course, i / SM_MOST_STEPS);
    }
    launch_sums(lane, descent_sum_edges, *o, progress);
    launch(lane, descent_arrive, {1, 4 * WARP}, progress, o->sums, groups);
    sm_lane_copy(lane, arrival, &progress->arrival, sizeof *arrival);
    sm_lane_free(lane, progress);
}
