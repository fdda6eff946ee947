// Each cell's best tile by `euclidean`, without most pairs' roots.
//
// The distances of some patches add up to no less than the distance between their sums. So a pair's
// mean colours bound its cost from below, and the means of its 2x2 patches, its sketches, bound it
// more closely. A warp takes one cell. Candidates whose mean leaves them a chance against the best
// so far wait in a queue to have their sketches compared, and those that pass wait in another for
// their cost. A team of four lanes takes one candidate from a queue.
#include "kernels/ops/mosaic/routines.cuh"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP, TEAM = 4, TEAMS = WARP / TEAM;
constexpr int SKETCH = 16;  // colours, of which those past (cuts / 2)^2 are black
constexpr int SLICE = 8192; // candidates for one warp
constexpr int STEP = 4 * WARP;
static_assert(SM_SKETCH_BYTES == (SKETCH + 1) * sizeof(uint32_t), "the plan has room for them");

// How much nearer each patch may be than a mean says: under 1 for its root that is rounded down,
// and the root of 3 times what a channel's mean is rounded down by, which in a sketch is at most
// 3/4.
constexpr float MEAN_SLACK = 2.75f, SKETCH_SLACK = 2.3125f;

struct Summaries {
    uint32_t *sketches, *means;
};

// The mean of a square of patches, rounded down.
__device__ uint32_t mean_of(const uint32_t *patches, int cuts, int side) {
    uint32_t red_blue = 0, green = 0;
    for (int i = 0; i < side * side; i++) {
        const uint32_t colour = patches[i / side * cuts + i % side];
        red_blue += colour & 0xff00ff;
        green += colour >> 8 & 0xff;
    }
    const uint32_t count = side * side;
    return (red_blue & 0xffff) / count | green / count << 8 | (red_blue >> 16) / count << 16;
}

__global__ void mosaic_summarise(Summaries to, const uint8_t *features, int count, int cuts) {
    const size_t item = thread_index() / SKETCH;
    const int part = threadIdx.x % SKETCH, across = cuts / 2;
    if (item >= size_t(count))
        return;
    const auto *patches =
        reinterpret_cast<const uint32_t *>(features + item * sm_feature_size(SM_EUCLIDEAN, cuts));
    to.sketches[item * SKETCH + part] =
        part < across * across
            ? mean_of(patches + 2 * (part / across * cuts + part % across), cuts, 2)
            : 0;
    if (part == 0)
        to.means[item] = mean_of(patches, cuts, cuts);
}

template <int Parts> struct Colours { // a lane's quarter of them
    uint4 parts[Parts];

    __device__ static Colours load(const void *all, int index) {
        const uint4 *own = static_cast<const uint4 *>(all) + size_t(index) * TEAM * Parts;
        Colours c;
#pragma unroll
        for (int i = 0; i < Parts; i++)
            c.parts[i] = __ldg(own + TEAM * i + lane_index() % TEAM);
        return c;
    }
    __device__ uint32_t distance_to(const Colours &other) const {
        uint32_t sum = 0u - 4u * Parts * ROOT_BIAS;
#pragma unroll
        for (int i = 0; i < Parts; i++) {
            const uint4 a = parts[i], b = other.parts[i];
            sum += biased_distance(a.x, b.x) + biased_distance(a.y, b.y) +
                   biased_distance(a.z, b.z) + biased_distance(a.w, b.w);
        }
        return warp_sum(sum, TEAM);
    }
};

// Candidates in shared memory. All lanes call, and keep the same count. Before the items, each lane
// has a place for what is not wanted, which saves a branch.
struct Queue {
    int *items;
    int count;

    __device__ void push(bool wanted, int candidate) {
        const unsigned all = __ballot_sync(ALL_LANES, wanted);
        const int place = count + __popc(all & ((1u << lane_index()) - 1));
        items[wanted ? place : -1 - lane_index()] = candidate;
        count += __popc(all);
    }
    // One for each team, or -1.
    __device__ int pop() {
        const int at = count - 1 - lane_index() / TEAM;
        __syncwarp();
        const int candidate = at >= 0 ? items[at] : -1;
        __syncwarp();
        count = max(count - TEAMS, 0);
        return candidate;
    }
};

struct Search {
    sm_matching m;
    Summaries cells, candidates;
    sm_choice *choices;
    int first_row, rows;
};

// The best so far, and how far the means and the sketches of one that is as good can be apart.
struct Best {
    sm_choice choice;
    uint32_t mean_square, sketch_distance;

    __device__ Best(sm_choice best, int cuts) : choice(best) {
        const float cost = min(sm_cost_of(best), 1u << 15),
                    radius = cost / (cuts * cuts) + MEAN_SLACK;
        mean_square = uint32_t(radius * radius) + 1;
        const int across = cuts / 2;
        sketch_distance = uint32_t(cost / 4 + SKETCH_SLACK * across * across);
    }
};

__device__ void queue_by_means(Queue &queue, const Search &s, uint32_t mean, const Best &best,
                               int base, int end) {
    const int first = base + 4 * lane_index();
    const uint4 four =
        first < end ? __ldg(reinterpret_cast<const uint4 *>(s.candidates.means + first)) : uint4{};
    const uint32_t means[] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint32_t apart = __vabsdiffu4(mean, means[i]);
        queue.push((first + i < end) & (__dp4a(apart, apart, 0u) <= best.mean_square), first + i);
    }
}

template <int Parts> __global__ void __launch_bounds__(THREADS) mosaic_nearest_by_bounds(Search s) {
    __shared__ int nears[WARPS][WARP + STEP + TEAMS], closes[WARPS][WARP + 2 * TEAMS];
    const int row_blocks = SM_CEIL_DIV(s.rows, WARPS), warp = threadIdx.x / WARP;
    const int row = s.first_row + blockIdx.x % row_blocks * WARPS + warp;
    if (row >= s.first_row + s.rows)
        return;
    const int start = blockIdx.x / row_blocks * SLICE,
              end = min(start + SLICE, s.m.tile_count * s.m.ways);
    const auto patches = Colours<Parts>::load(s.m.cells, row);
    const auto sketch = Colours<1>::load(s.cells.sketches, row);
    const uint32_t mean = s.cells.means[row];
    auto *shared_best = reinterpret_cast<unsigned long long *>(s.choices + row);
    const sm_choice of_other_slices =
        lane_index() ? SM_NO_CHOICE : atomicMin(shared_best, SM_NO_CHOICE);
    Best best(warp_min(of_other_slices), s.m.cuts);
    Queue near = {nears[warp] + WARP, 0}, close = {closes[warp] + WARP, 0};
    for (int base = start; base < end; base += STEP) {
        queue_by_means(near, s, mean, best, base, end);
        const int kept = base + STEP < end ? TEAMS - 1 : 0; // until there are enough for all teams
        while (near.count > kept || close.count > kept) {
            if (near.count > kept && close.count < TEAMS) {
                const int candidate = near.pop();
                const uint32_t apart =
                    sketch.distance_to(Colours<1>::load(s.candidates.sketches, max(candidate, 0)));
                close.push(candidate >= 0 && lane_index() % TEAM == 0 &&
                               apart <= best.sketch_distance,
                           candidate);
                continue;
            }
            const int candidate = max(close.pop(), 0);
            const sm_choice choice =
                sm_choice(patches.distance_to(Colours<Parts>::load(s.m.candidates, candidate)))
                    << 32 |
                uint32_t(candidate) << (2 - s.m.ways);
            if (__any_sync(ALL_LANES, choice < best.choice))
                best = Best(warp_min(choice), s.m.cuts);
        }
    }
    if (lane_index() == 0)
        atomicMin(shared_best, best.choice);
}

Summaries summarise(sm_lane *lane, const uint8_t *features, int count, int cuts) {
    const Summaries s = {allocate<uint32_t>(lane, size_t(count) * SKETCH),
                         allocate<uint32_t>(lane, SM_ROUND_UP(count, 4))};
    launch(lane, mosaic_summarise, grid_for(size_t(count) * SKETCH), s, features, count, cuts);
    return s;
}

} // namespace

// The work is that of a picture in which no pair can be ruled out.
void find_nearest_by_bounds(sm_lane *lane, sm_choice *choices, const sm_matching *m) {
    const int candidates = m->tile_count * m->ways, size = sm_feature_size(m->metric, m->cuts);
    const double row_work = double(candidates) * (size + SM_SKETCH_BYTES) / 2;
    const Summaries cells = summarise(lane, m->cells, m->cell_count, m->cuts),
                    tiles = summarise(lane, m->candidates, candidates, m->cuts);
    in_pieces(lane, m->cell_count, row_work, [&](int first, int count) {
        const Grid grid = {size_t(SM_CEIL_DIV(count, WARPS)) * SM_CEIL_DIV(candidates, SLICE),
                           THREADS};
        with_constant<1, 2, 3, 4>(size / 64, [&](auto parts) {
            launch(lane, mosaic_nearest_by_bounds<decltype(parts)::value>,
                   grid.doing(row_work * count), Search{*m, cells, tiles, choices, first, count});
        });
    });
}
