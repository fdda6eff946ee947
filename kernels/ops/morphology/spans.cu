// The least of many spans, with the table of their minima in shared memory. A block loads a tile
// with all that its taps reach. It reads the taps of each level, and then doubles the tile in place
// into the next. An element that is too high for one tile is taken in bands of its rows.
#include "kernels/ops/morphology/square.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP;
constexpr int WIDTH = 2 * WARP, HEIGHT = 32; // of a tile's outputs; a cell's rows are HEIGHT apart
constexpr int THINNEST_BAND = 12;            // below this, tables of the whole plane are quicker
constexpr int BATCH = 512;

// A tile is doubled in whole rounds, which read less than SPARE cells beyond themselves.
constexpr int AT_ONCE = 5, ROUND = AT_ONCE * THREADS, SPARE = 512;
template <class T> constexpr int CELLS = ((48 << 10) / sizeof(Word<T>) - SPARE) / ROUND *ROUND;

// The tile begins `left` bytes and `top` rows from its first output. Taps are places in it.
struct Batch {
    int left, top, pitch, rows;
    int levels, ends[SM_SPAN_LEVELS];
    uint16_t taps[BATCH];
};

template <class T, bool Inside>
__device__ void load_tile(Square<T> *squares, const sm_pass &p, const Batch &b, int x, int y) {
    const int across = b.pitch / ROWS<T>;
    for (int i = lane_index(); i < across; i += WARP)
#pragma unroll 4
        for (int row = threadIdx.x / WARP; row < b.rows; row += WARPS)
            squares[row * across + i] =
                Square<T>::template load<Inside>(p, x + i * Square<T>::WORD, y + row, HEIGHT);
}

// Each cell becomes the lesser of itself and the one `ahead`. No tap reads those that this takes
// past the end of their row.
template <class T> __device__ void double_spans(Word<T> *cells, int count, int ahead) {
    for (int first = 0; first < count - ahead; first += ROUND) {
        Word<T> *own = cells + first + threadIdx.x, doubled[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            doubled[i] = lesser<T>(own[i * THREADS], own[i * THREADS + ahead]);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            own[i * THREADS] = doubled[i];
    }
    __syncthreads();
}

template <class T>
__device__ void store_tile(const Square<T> *squares, const sm_pass &p, int x, int y, bool keep) {
    constexpr int ACROSS = WIDTH / ROWS<T>;
    for (int i = threadIdx.x; i < ACROSS * HEIGHT; i += THREADS) {
        const Square<T> square = squares[i].transposed();
        const int at = x + i % ACROSS * Square<T>::WORD;
#pragma unroll
        for (int part = 0; part < ROWS<T>; part++) {
            const int row = y + part * HEIGHT + i / ACROSS;
            Word<T> word = square.words[part];
            if (keep && row < p.to.rows && at < p.to.size)
                word = lesser<T>(word, *word_at<Word<T>>(p.to, at, row) ^ Word<T>(p.flip));
            store_aligned(p, at, row, word);
        }
    }
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    morphology_spans(sm_pass p, const __grid_constant__ Batch b, bool keep, int columns) {
    constexpr int OWN = WIDTH * HEIGHT / THREADS;
    __shared__ Square<T> squares[(CELLS<T> + SPARE) / ROWS<T>];
    Word<T> *cells = reinterpret_cast<Word<T> *>(squares);
    const int x = blockIdx.x % columns * WIDTH * sizeof(T),
              y = blockIdx.x / columns * HEIGHT * ROWS<T>;
    if (holds(p.from, x + b.left, y + b.top, b.pitch * sizeof(T), b.rows + (ROWS<T> - 1) * HEIGHT))
        load_tile<T, true>(squares, p, b, x + b.left, y + b.top);
    else
        load_tile<T, false>(squares, p, b, x + b.left, y + b.top);
    __syncthreads();

    const auto own = [&](int i, int pitch) {
        return cells + (int(threadIdx.x) / WARP + i / 2 * WARPS) * pitch + lane_index() +
               i % 2 * WARP;
    };
    Least<T> least[OWN];
    for (int level = 0, tap = 0; level < b.levels; level++) {
        if (level > 0)
            double_spans<T>(cells, b.rows * b.pitch, p.pixel / int(sizeof(T)) << (level - 1));
        for (; tap < b.ends[level]; tap += 2)
#pragma unroll
            for (int i = 0; i < OWN; i++)
                least[i].fold(own(i, b.pitch)[b.taps[tap]], own(i, b.pitch)[b.taps[tap + 1]]);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < OWN; i++)
        *own(i, WIDTH) = least[i].word();
    __syncthreads();
    store_tile(squares, p, x, y, keep);
}

// Of all the spans, in pixels. `right` and `bottom` are just beyond them.
struct Bounds {
    int left, top, right, bottom;
};

Bounds bounds_of(const sm_spans &s) {
    Bounds b = {s.taps[0].x, s.taps[0].y, s.taps[0].x, s.taps[0].y};
    for (int level = 0, i = 0; level < SM_SPAN_LEVELS; level++)
        for (; i < s.ends[level]; i++)
            b = {SM_MIN(b.left, s.taps[i].x), SM_MIN(b.top, s.taps[i].y),
                 SM_MAX(b.right, s.taps[i].x + (1 << level)), SM_MAX(b.bottom, s.taps[i].y + 1)};
    return b;
}

// Gathers taps in the order of their levels, and launches whenever it has enough.
template <class T> struct Launcher {
    sm_lane *lane;
    const sm_pass &p;
    bool keep;
    Batch batch;
    int count;

    double tap_work() const {
        return double(p.to.size) * p.to.rows;
    }

    void add(sm_tap tap, int level) {
        batch.taps[count++] = uint16_t((tap.y - batch.top) * batch.pitch +
                                       (tap.x * p.pixel - batch.left) / int(sizeof(T)));
        if (count == BATCH || count * tap_work() >= lane->most_queued) {
            end_level(level);
            flush();
        }
    }

    // The kernel reads taps in pairs.
    void end_level(int level) {
        if (count % 2)
            batch.taps[count] = batch.taps[count - 1], count++;
        if (count > (level ? batch.ends[level - 1] : 0))
            batch.levels = level + 1;
        batch.ends[level] = count;
    }

    void flush() {
        if (count == 0)
            return;
        const int columns = SM_CEIL_DIV(p.to.size, WIDTH * int(sizeof(T)));
        const size_t blocks = size_t(columns) * SM_CEIL_DIV(p.to.rows, HEIGHT * ROWS<T>);
        launch(lane, morphology_spans<T>,
               {blocks, THREADS, tap_work() * (count + 8 * batch.levels)}, p, batch, keep, columns);
        batch = {batch.left, batch.top, batch.pitch, batch.rows};
        count = 0;
        keep = true;
    }
};

template <class T> bool run_spans(sm_lane *lane, const sm_pass &p, const sm_spans &s, bool keep) {
    const Bounds all = bounds_of(s);
    const int left = all.left * p.pixel & -Square<T>::WORD, height = all.bottom - all.top;
    const int pitch =
        SM_ROUND_UP(WIDTH + ((all.right - 1) * p.pixel - left) / int(sizeof(T)), ROWS<T>);
    const int thickest = CELLS<T> / pitch - (HEIGHT - 1);
    if (thickest < SM_MIN(height, THINNEST_BAND))
        return false;
    const int bands = SM_CEIL_DIV(height, thickest), band = SM_CEIL_DIV(height, bands);
    Launcher<T> launcher = {lane, p, keep};
    for (int top = all.top; top < all.bottom && sm_lane_ok(lane); top += band) {
        launcher.batch = {left, top, pitch, band + HEIGHT - 1};
        for (int level = 0, i = 0; level < SM_SPAN_LEVELS; level++) {
            for (; i < s.ends[level]; i++)
                if (s.taps[i].y >= top && s.taps[i].y < top + band)
                    launcher.add(s.taps[i], level);
            launcher.end_level(level);
        }
        launcher.flush();
    }
    return true;
}

} // namespace

bool cuda_spans(sm_lane *lane, const sm_pass *pass, const sm_spans *spans, bool keep) {
    bool fits = false;
    with_unsigned(pass->sample, [&](auto sample) {
        fits = run_spans<decltype(sample)>(lane, *pass, *spans, keep);
    });
    return fits;
}
