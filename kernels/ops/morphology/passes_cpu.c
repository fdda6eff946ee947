/* The passes in C. Two vectorised loops do all the comparing, on spans of a row that are
 * long enough to fill the vectors and short enough to stay in cache. */
#include <string.h>

#include "kernels/ops/morphology/passes.h"
#include "kernels/runtime/cpu/parallel.h"

enum {
    DOUBLED = 64,            /* pixels: a horizontal window grows this far by doubling */
    NARROWEST_STRIP = 256,   /* bytes */
    SUFFIX_BUDGET = 1 << 19, /* bytes of suffixes that a strip keeps, to stay in the L2 cache */
};

/* `to` may be `a`, and `b` may lie ahead of it in the same array. */
#define DEFINE_LEAST(name, T)                                                                      \
    SM_VECTORISED static void name(void *to, const void *a, const void *b, int size, T flip) {     \
        _Pragma("GCC ivdep") for (int i = 0; i < size / (int)sizeof(T); i++) {                     \
            const T x = ((const T *)a)[i] ^ flip, y = ((const T *)b)[i] ^ flip;                    \
            ((T *)to)[i] = SM_MIN(x, y) ^ flip;                                                    \
        }                                                                                          \
    }
DEFINE_LEAST(least8, uint8_t)
DEFINE_LEAST(least16, uint16_t)
DEFINE_LEAST(least32, uint32_t)
DEFINE_LEAST(least64, uint64_t)

static void least(const sm_pass *pass, uint8_t *to, const uint8_t *a, const uint8_t *b, int size) {
    if (pass->sample == 1)
        least8(to, a, b, size, (uint8_t)pass->flip);
    else if (pass->sample == 2)
        least16(to, a, b, size, (uint16_t)pass->flip);
    else if (pass->sample == 4)
        least32(to, a, b, size, (uint32_t)pass->flip);
    else
        least64(to, a, b, size, pass->flip);
}

enum { FEW = 5, AT_ONCE = 9 }; /* a cross of 3, and a square, take one pass over their row */

/* `to` may be the first of `from`. Each block is stored only after the next has been read, since a
 * load just behind a store stalls if the two are a multiple of 4 KiB apart, as rows often are. */
typedef uint8_t block __attribute__((vector_size(32), aligned(1), may_alias));
#define DEFINE_LEAST_OF_SEVERAL(name, T)                                                           \
    SM_INLINE void name##_along(T to[], const T **spans, int count, int first, int end, T flip) {  \
        _Pragma("GCC ivdep") for (int i = first; i < end; i++) {                                   \
            T best = spans[0][i] ^ flip;                                                           \
            SM_UNROLLED for (int k = 1; k < count; k++) {                                          \
                const T next = spans[k][i] ^ flip;                                                 \
                best = SM_MIN(best, next);                                                         \
            }                                                                                      \
            to[i - first] = best ^ flip;                                                           \
        }                                                                                          \
    }                                                                                              \
    SM_INLINE void name##_as(T to[], const uint8_t *const *from, int count, int size, T flip) {    \
        enum { EACH = sizeof(block) / sizeof(T) };                                                 \
        const int samples = size / (int)sizeof(T), whole = samples / EACH * EACH;                  \
        const T *spans[AT_ONCE];                                                                   \
        T next[EACH];                                                                              \
        block held = {0};                                                                          \
        memcpy(spans, from, sizeof spans);                                                         \
        for (int at = 0; at < whole; at += EACH) {                                                 \
            name##_along(next, spans, count, at, at + EACH, flip);                                 \
            if (at > 0)                                                                            \
                *(block *)(to + at - EACH) = held;                                                 \
            held = *(const block *)next;                                                           \
        }                                                                                          \
        if (whole > 0)                                                                             \
            *(block *)(to + whole - EACH) = held;                                                  \
        name##_along(to + whole, spans, count, whole, samples, flip);                              \
    }                                                                                              \
    SM_VECTORISED static void name(void *to, const uint8_t *const *from, int count, int size,      \
                                   T flip) {                                                       \
        if (count <= FEW)                                                                          \
            name##_as(to, from, FEW, size, flip);                                                  \
        else                                                                                       \
            name##_as(to, from, AT_ONCE, size, flip);                                              \
    }
DEFINE_LEAST_OF_SEVERAL(least_of_several8, uint8_t)
DEFINE_LEAST_OF_SEVERAL(least_of_several16, uint16_t)
DEFINE_LEAST_OF_SEVERAL(least_of_several32, uint32_t)
DEFINE_LEAST_OF_SEVERAL(least_of_several64, uint64_t)

/* Of `count` spans, in an array with room for AT_ONCE. */
static void least_of_several(const sm_pass *pass, uint8_t *to, const uint8_t **from, int count,
                             int size) {
    for (int i = count; i < AT_ONCE; i++)
        from[i] = from[count - 1];
    if (pass->sample == 1)
        least_of_several8(to, from, count, size, (uint8_t)pass->flip);
    else if (pass->sample == 2)
        least_of_several16(to, from, count, size, (uint16_t)pass->flip);
    else if (pass->sample == 4)
        least_of_several32(to, from, count, size, (uint32_t)pass->flip);
    else
        least_of_several64(to, from, count, size, pass->flip);
}

/* Fills with the value that never wins. */
static void fill_outside(const sm_pass *pass, uint8_t *to, int size) {
    const uint64_t outside = ~pass->flip;
    int at = 0;
    for (; at + 8 <= size; at += 8)
        memcpy(to + at, &outside, 8);
    memcpy(to + at, &outside, size - at);
}

/* The part of a span of `size` bytes at (x, y) that lies in a plane: bytes `first` to `end`. */
typedef struct {
    uint8_t *data; /* of byte `first` */
    int first, end;
} overlap;

static overlap overlap_of(const sm_plane *plane, int x, int y, int size) {
    const int first = SM_MAX(0, -x), end = SM_MIN(size, plane->size - x);
    if (y < 0 || y >= plane->rows || first >= end)
        return (overlap){plane->data, 0, 0};
    return (overlap){plane->data + y * plane->stride + (x + first), first, end};
}

/* `least` does the copying, since memcpy can crawl between places a multiple of 4 KiB apart. */
static void load(const sm_pass *pass, uint8_t *to, int x, int y, int size) {
    const overlap o = overlap_of(&pass->from, x, y, size);
    fill_outside(pass, to, o.first);
    least(pass, to + o.first, o.data, o.data, o.end - o.first);
    fill_outside(pass, to + o.end, size - o.end);
}

/* `to` becomes the least of `so_far`, which it may be, and of the source's span at (x, y). */
static void fold(const sm_pass *pass, uint8_t *to, const uint8_t *so_far, int x, int y, int size) {
    const overlap o = overlap_of(&pass->from, x, y, size);
    least(pass, to + o.first, so_far + o.first, o.data, o.end - o.first);
    if (to != so_far) {
        memcpy(to, so_far, o.first);
        memcpy(to + o.end, so_far + o.end, size - o.end);
    }
}

/* Taps */

typedef struct {
    const sm_lane *lane;
    const sm_pass *pass;
    const sm_tap *taps;
    int count;
    bool keep;
    int first, end; /* the bytes of a row for which every tap lies within the source's row */
} taps_work;

/* Bytes `first` to `end` of row `y`, tap by tap. */
static void tap_edge(const taps_work *w, uint8_t *row, int y, int first, int end) {
    const sm_pass *pass = w->pass;
    if (!w->keep)
        fill_outside(pass, row + first, end - first);
    for (int i = 0; i < w->count && first < end; i++)
        fold(pass, row + first, row + first, first + w->taps[i].x * pass->pixel, y + w->taps[i].y,
             end - first);
}

static void tap_middle(const taps_work *w, uint8_t *to, int y, size_t *spent) {
    const sm_pass *pass = w->pass;
    const int size = w->end - w->first;
    const uint8_t *from[AT_ONCE] = {to};
    int count = w->keep;
    for (const sm_tap *tap = w->taps; tap < w->taps + w->count; tap++) {
        if (y + tap->y < 0 || y + tap->y >= pass->from.rows)
            continue;
        if (count == AT_ONCE) {
            if (sm_lane_is_late_after(w->lane, spent, (size_t)AT_ONCE * size))
                return;
            least_of_several(pass, to, from, count, size);
            from[0] = to;
            count = 1;
        }
        from[count++] =
            pass->from.data + (y + tap->y) * pass->from.stride + (w->first + tap->x * pass->pixel);
    }
    if (count > 0)
        least_of_several(pass, to, from, count, size);
    else
        fill_outside(pass, to, size);
}

static void tap_rows(void *context, int first, int end) {
    const taps_work *w = context;
    const sm_plane *to = &w->pass->to;
    const size_t edges = (size_t)w->count * (to->size - (w->end - w->first) + SM_ROW_ALIGN);
    size_t spent = 0;
    for (int y = first; y < end && !sm_lane_is_late_after(w->lane, &spent, edges); y++) {
        uint8_t *row = to->data + y * to->stride;
        if (w->first < w->end) /* first, since it brings the edges into the cache */
            tap_middle(w, row + w->first, y, &spent);
        tap_edge(w, row, y, 0, w->first);
        tap_edge(w, row, y, w->end, to->size);
    }
}

static void taps(sm_lane *lane, const sm_pass *pass, const sm_tap *list, int count, bool keep) {
    taps_work w = {lane, pass, list, count, keep, 0, pass->to.size};
    for (int i = 0; i < count; i++) {
        w.first = SM_MAX(w.first, -list[i].x * pass->pixel);
        w.end = SM_MIN(w.end, pass->from.size - list[i].x * pass->pixel);
    }
    if (w.first >= w.end)
        w.first = w.end = 0;
    sm_lane_rows(lane, pass->to.rows, pass->to.stride, tap_rows, &w);
}

/* Lines */

typedef struct {
    const sm_pass *pass;
    sm_line line;
    uint8_t *scratch;
    size_t slot_size;
    int band;          /* rows to an item */
    int strip, strips; /* bytes to an item, and items to a band */
} line_work;

/* Van Herk/Gil-Werman on `count` vectors of `unit` bytes: each becomes the least of the `window`
 * vectors from it on, for those that have so many after them. */
static void slide(const sm_pass *pass, uint8_t *vectors, uint8_t *prefixes, int unit, int count,
                  int window) {
    for (int start = 0; start < count; start += window) {
        const int last = (SM_MIN(start + window, count) - 1) * unit;
        int at = start * unit;
        memcpy(prefixes + at, vectors + at, unit);
        for (; at < last; at += unit)
            least(pass, prefixes + at + unit, prefixes + at, vectors + at + unit, unit);
        for (; at > start * unit; at -= unit)
            least(pass, vectors + at - unit, vectors + at - unit, vectors + at, unit);
    }
    least(pass, vectors, vectors, prefixes + (size_t)(window - 1) * unit,
          (count - window + 1) * unit);
}

/* A row with all that its windows reach, in whole vectors of DOUBLED pixels and one to spare. */
static int reach_of(const sm_pass *pass, sm_line line) {
    const int unit = DOUBLED * pass->pixel;
    return SM_ROUND_UP(pass->to.size + line.length * pass->pixel, unit) + unit;
}

/* Along a row, van Herk's running minima depend on the pixel before and would not vectorise. So
 * windows first double up to DOUBLED pixels, and van Herk then runs on vectors of that length. */
static void along_rows(void *context, int item, int slot) {
    const line_work *w = context;
    const sm_pass *pass = w->pass;
    const int pixel = pass->pixel, length = w->line.length, size = reach_of(pass, w->line);
    uint8_t *row = w->scratch + slot * w->slot_size;
    for (int y = item * w->band; y < SM_MIN(pass->to.rows, (item + 1) * w->band); y++) {
        load(pass, row, w->line.first.x * pixel, y + w->line.first.y, size);
        const int most = length > 16 * DOUBLED ? DOUBLED : length - 1;
        int window = 1;
        for (; 2 * window <= most; window *= 2)
            least(pass, row, row, row + (size_t)window * pixel, size - window * pixel);
        if (2 * window < length) {
            slide(pass, row, row + size, window * pixel, size / (window * pixel), length / window);
            window *= length / window;
        }
        least(pass, pass->to.data + y * pass->to.stride, row,
              row + (size_t)(length - window) * pixel, pass->to.size);
    }
}

/* Van Herk/Gil-Werman down a strip that leans with the line, for a band of up to `length` rows:
 * each window is a suffix of the first `length` rows and a prefix of the rows after them. */
static void down_columns(void *context, int item, int slot) {
    const line_work *w = context;
    const sm_pass *pass = w->pass;
    const int lean = w->line.step.x * pass->pixel, length = w->line.length, size = w->strip;
    const int top = item / w->strips * w->band, rows = SM_MIN(w->band, pass->to.rows - top);
    const int left = item % w->strips * size - SM_MAX(0, (w->band - 1) * lean);
    const int x = left + w->line.first.x * pass->pixel, y = top + w->line.first.y;
    uint8_t *prefix = w->scratch + slot * w->slot_size, *suffixes = prefix + size;

    uint8_t *suffix = suffixes + (size_t)(rows - 1) * size;
    fill_outside(pass, suffix, size);
    for (int i = length - 1; i >= 0; i--) {
        const uint8_t *below = suffix;
        suffix = suffixes + (size_t)SM_MIN(i, rows - 1) * size;
        fold(pass, suffix, below, x + i * lean, y + i, size);
    }
    fill_outside(pass, prefix, size);
    for (int i = 0; i < rows; i++, suffix += size) {
        const overlap o = overlap_of(&pass->to, left + i * lean, top + i, size);
        least(pass, o.data, suffix + o.first, prefix + o.first, o.end - o.first);
        fold(pass, prefix, prefix, x + (length + i) * lean, y + length + i, size);
    }
}

static void line(sm_lane *lane, const sm_pass *pass, sm_line l) {
    line_work w = {.pass = pass, .line = l, .strips = 1};
    if (l.step.y == 0) {
        w.band = SM_MAX(8, sm_band_rows(pass->to.stride));
        w.slot_size = 2 * (size_t)reach_of(pass, l);
    } else {
        w.band = SM_MIN(l.length, pass->to.rows);
        const int span = pass->to.size + (l.step.x ? (w.band - 1) * pass->pixel : 0);
        w.strips = SM_CEIL_DIV(span, SM_MAX(NARROWEST_STRIP, SUFFIX_BUDGET / w.band));
        w.strip = SM_ROUND_UP(SM_CEIL_DIV(span, w.strips), span < NARROWEST_STRIP ? 16 : 64);
        w.slot_size = (size_t)(w.band + 1) * w.strip;
    }
    const int items = SM_CEIL_DIV(pass->to.rows, w.band) * w.strips;
    w.scratch = sm_lane_alloc(lane, w.slot_size * sm_parallel_slots(items));
    if (!w.scratch)
        return;
    sm_lane_parallel(lane, items, l.step.y == 0 ? along_rows : down_columns, &w);
    sm_lane_free(lane, w.scratch);
}

/* Float keys */

typedef struct {
    const sm_pass *pass;
    bool dilate, back;
} keys_work;

#define CONVERT_ROW(T, function)                                                                   \
    for (int i = 0; i < size / (int)sizeof(T); i++)                                                \
    ((T *)to)[i] = (T)function(((const T *)from)[i], sizeof(T), dilate)

SM_VECTORISED static void key_rows(void *context, int first, int end) {
    const keys_work *w = context;
    const sm_pass *pass = w->pass;
    const int size = pass->to.size;
    const bool dilate = w->dilate;
    for (int y = first; y < end; y++) {
        void *to = pass->to.data + y * pass->to.stride;
        const void *from = pass->from.data + y * pass->from.stride;
        if (pass->sample == 4 && w->back)
            CONVERT_ROW(uint32_t, sm_key_float);
        else if (pass->sample == 4)
            CONVERT_ROW(uint32_t, sm_float_key);
        else if (w->back)
            CONVERT_ROW(uint64_t, sm_key_float);
        else
            CONVERT_ROW(uint64_t, sm_float_key);
    }
}

static void keys(sm_lane *lane, const sm_pass *pass, bool dilate, bool back) {
    keys_work w = {pass, dilate, back};
    sm_lane_rows(lane, pass->to.rows, pass->to.stride, key_rows, &w);
}

/* Subtraction */

typedef struct {
    const sm_image *to, *a, *b, *original;
} subtract_work;

#define SUBTRACT_ROW(tag, T, Wide)                                                                 \
    if (shape.dtype == (tag))                                                                      \
    _Pragma("GCC ivdep") for (int i = 0; i < count; i++)((T *)to)[i] =                             \
        (T)SM_SUBTRACT(tag, Wide, ((const T *)a)[i], ((const T *)b)[i])

SM_VECTORISED static void subtract_rows(void *context, int first, int end) {
    const subtract_work *w = context;
    const sm_shape shape = w->to->shape;
    const int count = shape.width * shape.channels;
    for (int y = first; y < end; y++) {
        uint8_t *to = sm_row(w->to, y);
        const uint8_t *a = sm_row(w->a, y), *b = sm_row(w->b, y);
        SUBTRACT_ROW(SM_U8, uint8_t, int16_t);
        SUBTRACT_ROW(SM_S8, int8_t, int16_t);
        SUBTRACT_ROW(SM_U16, uint16_t, int32_t);
        SUBTRACT_ROW(SM_S16, int16_t, int32_t);
        SUBTRACT_ROW(SM_S32, int32_t, int64_t);
        SUBTRACT_ROW(SM_F32, float, float);
        SUBTRACT_ROW(SM_F64, double, double);
        for (int i = shape.channels - 1; shape.alpha && i < count; i += shape.channels)
            sm_set_sample(to, shape.dtype, i, sm_sample(sm_row(w->original, y), shape.dtype, i));
    }
}

static void subtract(sm_lane *lane, const sm_image *to, const sm_image *a, const sm_image *b,
                     const sm_image *original) {
    subtract_work w = {to, a, b, original};
    sm_lane_rows(lane, to->shape.height, to->stride, subtract_rows, &w);
}

const sm_passes sm_passes_cpu = {line, taps, NULL, keys, subtract};
