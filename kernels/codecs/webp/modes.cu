// Chooses each macroblock's modes, by the error and the bits that each would give.
//
// A macroblock is predicted from its decoded neighbours, so they go in a wavefront: a block of
// threads takes a row, two macroblocks behind the row above. Its four warps try every mode at once.
// The first splits the luma, in ten steps of up to two subblocks; the whole takes as long as that.
#include "kernels/codecs/webp/predict.cuh"
#include "kernels/codecs/webp/syntax.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

constexpr int THREADS = 4 * WARP, SOURCE_WORDS = sizeof(Samples) / 4;

constexpr int OCTAVE = 16;            // of activity, which is a segment's share
constexpr float CHROMA_LAMBDA = 0.7f; // a sample of chroma serves four pixels

// What the decoder takes to lie outside the picture.
constexpr uint32_t ABOVE_PICTURE = 0x7f7f7f7f;
constexpr uint8_t LEFT_OF_PICTURE = 129;

// A way to code a macroblock's luma, or its chroma. The lower score is the better.
template <int Blocks, int Planes> struct Candidate {
    Levels blocks[Blocks];
    Canvas planes[Planes];
    float score;
};

// A row's memory. The canvases of SPLIT and of the chroma's MEAN hold the edges for all.
struct Row {
    Candidate<FIRST_CHROMA, 1> luma[WHOLE_MODES + 1];
    Candidate<BLOCKS - FIRST_CHROMA, 2> chroma[WHOLE_MODES];
    float4 source[SOURCE_WORDS];
    float palettes[2][PALETTE];
    float dc[WHOLE_MODES][16];
    float mode_bits[MODES][MODES][MODES]; // by the modes above and to the left
    uint8_t modes[5][5]; // of the subblocks, after the row above and the column to the left
    bool dc_above, dc_left;

    __device__ Canvas &edges(int plane) {
        return plane == 0 ? luma[SPLIT].planes[0] : chroma[MEAN].planes[plane - 1];
    }
};

// The macroblock in hand.
struct Task {
    Quantiser q;
    Neighbours has;
    float mode_weight;

    __device__ float score(Cost cost, float mode_bits) const {
        return cost.error + q.lambda * (cost.bits + mode_weight * mode_bits);
    }
};

struct BitCounter {
    float bits = 0;

    __device__ void fixed(int probability, bool value) {
        bits += 8 - log2f(float(value ? 256 - probability : probability));
    }
};

// `source` is the block's first row.
__device__ void transform_miss(const float4 *source, int pitch, const float (&predicted)[16],
                               float (&to)[16]) {
#pragma unroll
    for (int row = 0; row < 4; row++) {
        const float4 four = source[row * pitch];
        const float each[] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (int i = 0; i < 4; i++)
            to[4 * row + i] = each[i] - predicted[4 * row + i];
    }
    forward<COSINE>(to);
}

// Half a warp takes a subblock, and a thread one mode. A subblock needs the one above and to its
// right, so each row of them starts two steps after the last.
__device__ void try_split(Row &r, const Task &t, const uint8_t (&entries)[16]) {
    const int half = lane_index() / 16, mode = lane_index() % 16;
    auto &own = r.luma[SPLIT];
    float total = 0;
    for (int step = 0; step < 10; step++) {
        const int row = step / 2 - half, y = SM_CLAMP(row, 0, 3), x = step % 2 + 2 * half;
        float predicted[16], levels[16];
        mix_palette(own.planes[0], 4 * x, 4 * y, r.palettes[half]);
        const float mode_bits =
            r.mode_bits[r.modes[y][x + 1]][r.modes[y + 1][x]][min(mode, MODES - 1)];
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 16; i++)
            predicted[i] = r.palettes[half][entries[i]];
        transform_miss(r.source + 16 * y + x, 4, predicted, levels);
        const float score = t.score(quantise<0>(levels, t.q.luma, t.q.lambda), mode_bits);
        const uint32_t rank = mode < MODES ? (__float_as_uint(score) & ~15u) | mode : ~0u;
        if (warp_reduce(
                rank, [](uint32_t a, uint32_t b) { return min(a, b); }, 16) == rank &&
            row == y) {
            int coefficients[16];
            dequantise(levels, t.q.luma, own.blocks[FIRST_LUMA + 4 * y + x], coefficients);
            reconstruct(coefficients, predicted, own.planes[0], 4 * x, 4 * y);
            r.modes[y + 1][x + 1] = uint8_t(mode);
            total += score;
        }
        __syncwarp();
    }
    total = warp_sum(total);
    if (lane_index() == 0)
        own.score = total + t.score({}, 1);
}

// Half a warp takes a mode, and a thread one block. Each of them works out the block of DC.
__device__ void try_whole_luma(Row &r, const Task &t, int mode, float mode_bits) {
    const int block = lane_index() % 16, x = block % 4, y = block / 4;
    auto &own = r.luma[mode];
    float predicted[16], levels[16], dc[16];
    predict_whole<16>(r.edges(0), t.has, mode, 4 * x, 4 * y, predicted);
    transform_miss(r.source + 16 * y + x, 4, predicted, levels);
    r.dc[mode][block] = levels[0] / 2;
    levels[0] = 0;
    const float score = warp_sum(t.score(quantise<1>(levels, t.q.luma, t.q.lambda), 0), 16);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 16; i++)
        dc[i] = r.dc[mode][i];
    forward<WALSH>(dc);
    const Cost dc_cost = quantise<0>(dc, t.q.dc, 4 * t.q.lambda);
    __syncwarp();

    int coefficients[16];
    if (block == 0) {
        own.score = score + t.score({dc_cost.error / 4, dc_cost.bits}, mode_bits);
        dequantise(dc, t.q.dc, own.blocks[0], coefficients);
        inverse<WALSH>(coefficients);
#pragma unroll
        for (int i = 0; i < 16; i++)
            r.dc[mode][i] = float(coefficients[i]);
    }
    __syncwarp();
    dequantise(levels, t.q.luma, own.blocks[FIRST_LUMA + block], coefficients);
    coefficients[0] = whole(r.dc[mode][block]);
    reconstruct(coefficients, predicted, own.planes[0], 4 * x, 4 * y);
}

// A quarter of a warp takes a mode, and a thread one block.
__device__ void try_chroma(Row &r, Task t, int mode, float mode_bits) {
    const int block = lane_index() % 8, plane = block / 4, x = block % 2, y = block / 2 % 2;
    auto &own = r.chroma[mode];
    float predicted[16], levels[16];
    int coefficients[16];
    predict_whole<8>(r.edges(1 + plane), t.has, mode, 4 * x, 4 * y, predicted);
    transform_miss(r.source + 64 + 16 * plane + 8 * y + x, 2, predicted, levels);
    t.q.lambda *= CHROMA_LAMBDA;
    const float score = warp_sum(t.score(quantise<0>(levels, t.q.chroma, t.q.lambda), 0), 8);
    dequantise(levels, t.q.chroma, own.blocks[block], coefficients);
    reconstruct(coefficients, predicted, own.planes[plane], 4 * x, 4 * y);
    if (block == 0)
        own.score = score + t.score({}, mode_bits);
}

template <class Each, int Count> __device__ int best_of(const Each (&candidates)[Count]) {
    int best = 0;
    for (int i = 1; i < Count; i++)
        best = candidates[i].score < candidates[best].score ? i : best;
    return best;
}

// Edges. A macroblock posts its last row in eight words, and then its last modes with whether it
// has DC. Each word has a mark above it, so the row below needs no other signal.

struct EdgeWord {
    int plane, x, side;

    __device__ explicit EdgeWord(int word)
        : plane(word < 4 ? 0 : word / 2 - 1), x(word < 4 ? 4 * word : word % 2 * 4),
          side(word < 4 ? 16 : 8) {}
};

__device__ void post(const Encoding &e, int index, int word, uint32_t value) {
    static_cast<volatile uint64_t *>(e.edges)[size_t(index) * EDGE_WORDS + word] =
        uint64_t(1) << 32 | value;
}

__device__ uint32_t await(const Encoding &e, int index, int word) {
    uint64_t posted = 0;
    while (!posted)
        posted = static_cast<volatile uint64_t *>(e.edges)[size_t(index) * EDGE_WORDS + word];
    return uint32_t(posted);
}

// A thread takes each word, and one more the samples above and to the right. Those serve all four
// rows of subblocks, and at the picture's side they repeat the last one.
__device__ void take_edge_above(const Encoding &e, Row &r, int x, int y, int word) {
    const int above = (y - 1) * e.columns + x;
    if (word < EDGE_WORDS - 1) {
        const EdgeWord w(word);
        Canvas &canvas = r.edges(w.plane);
        if (w.x + 4 == w.side)
            canvas.at(-1, -1) = x   ? canvas.at(w.side - 1, -1)
                                : y ? LEFT_OF_PICTURE
                                    : uint8_t(ABOVE_PICTURE);
        canvas.set_four(w.x, -1, y ? await(e, above, word) : ABOVE_PICTURE);
    } else if (word == EDGE_WORDS - 1) {
        const uint32_t modes = y ? await(e, above, word) : 0;
        for (int i = 0; i < 4; i++)
            r.modes[0][1 + i] = modes >> 4 * i & 15;
        r.dc_above = modes >> 16;
    } else if (word == EDGE_WORDS) {
        const uint32_t four = y == 0              ? ABOVE_PICTURE
                              : x + 1 < e.columns ? await(e, above + 1, 0)
                                                  : (await(e, above, 3) >> 24) * 0x01010101;
        for (int row = -1; row < 15; row += 4)
            r.edges(0).set_four(16, row, four);
    }
}

struct Choice {
    int luma, chroma, segment;

    __device__ Canvas &canvas(Row &r, int plane) const {
        return plane == 0 ? r.luma[luma].planes[0] : r.chroma[chroma].planes[plane - 1];
    }
};

// For a warp. Without a choice, it starts the row.
__device__ void take_left_edge(Row &r, const Choice *choice) {
    const int own = lane_index(), plane = own < 16 ? 0 : own / 8 - 1, side = plane ? 8 : 16;
    r.edges(plane).at(-1, own % side) =
        choice ? choice->canvas(r, plane).at(side - 1, own % side) : LEFT_OF_PICTURE;
    if (own < 4)
        r.modes[1 + own][0] = !choice                 ? MEAN
                              : choice->luma == SPLIT ? r.modes[1 + own][4]
                                                      : choice->luma;
}

// For the warp that takes the edge above, since it reads what that will replace.
__device__ void record(const Encoding &e, Row &r, int index, Choice choice) {
    const int own = lane_index();
    const bool split = choice.luma == SPLIT;
    Macroblock &to = e.macroblocks[index];
    uint32_t any = 0;
    if (own < BLOCKS) {
        const auto *from = reinterpret_cast<const uint4 *>(
            own < FIRST_CHROMA ? &r.luma[choice.luma].blocks[own]
                               : &r.chroma[choice.chroma].blocks[own - FIRST_CHROMA]);
        for (int i = 0; i < 2; i++) {
            const uint4 eight = reinterpret_cast<uint4 *>(to.blocks + own)[i] = from[i];
            any |= eight.x | eight.y | eight.z | eight.w;
        }
    }
    const uint32_t nonzero = __ballot_sync(ALL_LANES, any != 0);
    const auto mode_at = [&](int i) {
        return split ? r.modes[1 + i / 4][1 + i % 4] : choice.luma;
    };
    if (own < 16)
        to.modes[own] = uint8_t(mode_at(own));
    if (own != EDGE_WORDS - 1)
        return;
    post(e, index, own,
         mode_at(12) | mode_at(13) << 4 | mode_at(14) << 8 | mode_at(15) << 12 |
             (split ? r.dc_above : nonzero & 1) << 16);
    to.nonzero = nonzero;
    to.luma_mode = uint8_t(choice.luma);
    to.chroma_mode = uint8_t(choice.chroma);
    to.segment = uint8_t(choice.segment);
    to.dc_context = uint8_t(r.dc_above + r.dc_left);
    r.dc_left = split ? r.dc_left : nonzero & 1;
}

__device__ void start_row(Row &r) {
    for (int i = threadIdx.x; i < MODES * MODES * MODES; i += THREADS) {
        const int above = i / MODES / MODES, left = i / MODES % MODES, mode = i % MODES;
        BitCounter counter;
        spell_subblock_mode(counter, mode, above, left);
        r.mode_bits[above][left][mode] = counter.bits;
    }
    if (threadIdx.x < 25)
        r.modes[threadIdx.x / 5][threadIdx.x % 5] = MEAN;
    if (threadIdx.x == 0) {
        r.luma[SPLIT].blocks[0] = {};
        r.dc_left = false;
    }
    __syncthreads();
    if (threadIdx.x < WARP)
        take_left_edge(r, nullptr);
}

// A thread's share of a macroblock, which is loaded a turn ahead.
struct Input {
    uint32_t samples;
    int activity;

    __device__ Input(const Encoding &e, int index)
        : samples(reinterpret_cast<const uint32_t *>(
              e.samples[index].each)[threadIdx.x % SOURCE_WORDS]),
          activity(e.activities[index]) {}
};

__global__ void __launch_bounds__(THREADS) webp_choose_modes(const __grid_constant__ Encoding e) {
    __shared__ Row r;
    const int y = int(take_turn(e.turns)), warp = threadIdx.x / WARP, own = lane_index();
    const int mode = warp == 0 ? own % 16 : warp == 3 ? own / 8 : 2 * (warp - 1) + own / 16;
    const int usual_activity = int(*e.activity_sum / e.count());
    uint8_t entries[16];
#pragma unroll
    for (int i = 0; i < 16; i++)
        entries[i] = uint8_t(palette_entry(mode, i % 4, i / 4));
    BitCounter whole_mode;
    warp == 3 ? spell_chroma_mode(whole_mode, mode) : spell_luma_mode(whole_mode, mode);
    start_row(r);

    Input next(e, y * e.columns);
    for (int x = 0, index = y * e.columns; x < e.columns; x++, index++) {
        const Input in = next;
        next = Input(e, index + (x + 1 < e.columns));
        if (threadIdx.x < SOURCE_WORDS)
            r.source[threadIdx.x] = {float(in.samples & 255), float(in.samples >> 8 & 255),
                                     float(in.samples >> 16 & 255), float(in.samples >> 24)};
        if (warp == 3)
            take_edge_above(e, r, x, y, own);
        const int busier = in.activity - usual_activity;
        const int segment = (busier > -OCTAVE) + (busier > 0) + (busier > OCTAVE);
        const Task task = {e.quantisers[segment], {x > 0, y > 0}, e.mode_weight};
        __syncthreads();

        if (warp == 0)
            try_split(r, task, entries);
        else if (warp == 3)
            try_chroma(r, task, mode, whole_mode.bits);
        else
            try_whole_luma(r, task, mode, whole_mode.bits);
        __syncthreads();

        const Choice choice = {best_of(r.luma), best_of(r.chroma), segment};
        if (const EdgeWord w(own); warp == 0 && own < EDGE_WORDS - 1)
            post(e, index, own, choice.canvas(r, w.plane).four(w.x, w.side - 1));
        if (warp == 1)
            take_left_edge(r, &choice);
        if (warp == 3)
            record(e, r, index, choice);
    }
}

} // namespace

void choose_modes(sm_lane *lane, const Encoding &e) {
    launch(lane, webp_choose_modes, Grid{size_t(e.rows), THREADS}.doing(0x1p17 * e.count()), e);
}
