/* SURF's routines on the CPU. */
#include <string.h>

#include "kernels/ops/keypoints/surf/routines.h"
#include "kernels/runtime/cpu/parallel.h"

enum { RUN = 256 }; /* pixels of a window's row that are read at once */

typedef struct {
    const sm_octave *octave;
    sm_keypoint *found;
    int *count;
} searching;

SM_VECTORISED static void respond_row(float *restrict to, const sm_octave *o, int layer, int row) {
    const sm_integral in = o->picture;
    const sm_box_filter f = o->filters[layer];
    const int y = sm_filter_start(o, &f, row), shift = o->octave;
    memset(to, 0, o->columns * sizeof *to);
    if (y < 0 || y + f.size > in.height || f.size > in.width)
        return;
    const uint32_t *at = sm_corner(&in, 0, y);
    const int count = ((in.width - f.size) >> shift) + 1;
    to += f.size / 2 >> shift;
    for (int i = 0; shift == 0 && i < count; i++) /* this one is vectorised */
        to[i] = sm_determinant(sm_hessian_at(&in, &f, at + i));
    for (int i = 0; shift > 0 && i < count; i++)
        to[i] = sm_determinant(sm_hessian_at(&in, &f, at + (i << shift)));
}

static void respond_rows(void *context, int first, int end) {
    const sm_octave *o = ((searching *)context)->octave;
    for (int row = first; row < end; row++)
        for (int layer = 0; layer < o->layers + 2; layer++)
            respond_row(sm_responses_at(o, layer, 0, row), o, layer, row);
}

static void search_rows(void *context, int first, int end) {
    const searching *s = context;
    const sm_octave *o = s->octave;
    sm_keypoint k;
    for (int layer = 1; layer <= o->layers; layer++) {
        for (int row = first; row < end; row++) {
            const float *at = sm_responses_at(o, layer, 0, row);
            for (int x = 1; x < o->columns - 1; x++)
                if ((at[x] > o->threshold) & (at[x] > at[x - 1]) & (at[x] > at[x + 1]) &&
                    sm_find_keypoint(o, layer, x, row, &k))
                    s->found[__atomic_fetch_add(s->count, 1, __ATOMIC_RELAXED)] = k;
        }
    }
}

static void search(sm_lane *lane, const sm_octave *o, sm_keypoint *found, int *count) {
    searching s = {o, found, count};
    sm_lane_rows(lane, o->rows, o->columns * sizeof(float), respond_rows, &s);
    sm_lane_rows(lane, o->rows, o->columns * sizeof(float), search_rows, &s);
}

typedef struct {
    uint32_t *quads;
    const sm_image *grey;
} packing;

static void pack_rows(void *context, int first, int end) {
    const packing *p = context;
    const sm_image grey = *p->grey;
    for (int y = first; y < end; y++)
        for (int x = 0; x < grey.shape.width; x++)
            p->quads[(size_t)y * grey.shape.width + x] = sm_quad_of(&grey, x, y);
}

static void pack(sm_lane *lane, uint32_t *quads, const sm_image *grey) {
    sm_lane_rows(lane, grey->shape.height, grey->stride, pack_rows, &(packing){quads, grey});
}

SM_VECTORISED static sm_gradient strongest_sector(const sm_describing *d, const sm_keypoint *k) {
    float xs[SM_SECTORS] = {0}, ys[SM_SECTORS] = {0};
    for (int i = 0; i < SM_WAVELETS; i++) {
        const sm_gradient g = sm_wavelet(d, k, i);
        const float angle = sm_whole_degrees(g);
        for (int sector = 0; sector < SM_SECTORS; sector++) {
            xs[sector] += sm_in_sector(sector, angle) ? g.x : 0;
            ys[sector] += sm_in_sector(sector, angle) ? g.y : 0;
        }
    }
    sm_gradient best = {0, 0};
    for (int sector = 0; sector < SM_SECTORS; sector++)
        if (sm_strength((sm_gradient){xs[sector], ys[sector]}) > sm_strength(best))
            best = (sm_gradient){xs[sector], ys[sector]};
    return best;
}

/* In three loops, of which the first and the last are vectorised. */
SM_VECTORISED static void read_run(uint32_t *restrict to, const sm_describing *restrict d,
                                   sm_window w, int row, int first, int count) {
    int xs[RUN], ys[RUN];
    float across[RUN], down[RUN];
    count = SM_ROUND_UP(count, 8);
    for (int i = 0; i < count; i++) {
        const sm_spot spot = sm_window_spot(d, &w, first + i, row);
        xs[i] = spot.x, ys[i] = spot.y, across[i] = spot.across, down[i] = spot.down;
    }
    for (int i = 0; i < count; i++)
        to[i] = d->quads[(size_t)ys[i] * d->picture.width + xs[i]];
    for (int i = 0; i < count; i++)
        to[i] = sm_blend_quad(to[i], across[i], down[i]);
}

/* Adds each pixel of a window's row to the one or two cells that it lies in. */
static void shrink_row(uint32_t sums[SM_PATCH + 1], uint32_t pixels[RUN], const sm_describing *d,
                       const sm_window *w, int row) {
    for (int first = 0, cell = 0; first < w->side; first += RUN) {
        const int count = SM_MIN(RUN, w->side - first);
        read_run(pixels, d, *w, row, first, count);
        for (int i = 0; i < count; cell++) {
            const int end = (cell + 1) * w->side / SM_PATCH - first;
            uint32_t whole = 0;
            for (; i < SM_MIN(end, count); i++)
                whole += pixels[i];
            sums[cell] += SM_PATCH * whole;
            if (i == count)
                break;
            const uint32_t share = sm_cell_overlap(w->side, cell, first + i);
            sums[cell] += share * pixels[i];
            sums[cell + 1] += (SM_PATCH - share) * pixels[i++];
        }
    }
}

/* False if the cancel token has fired. */
static bool shrink(const sm_lane *lane, uint8_t *patch, const sm_describing *d,
                   const sm_window *w) {
    uint64_t sums[SM_PATCH + 1][SM_PATCH] = {{0}};
    uint32_t pixels[RUN] = {0};
    size_t spent = 0;
    for (int row = 0; row < w->side; row++) {
        if (sm_lane_is_late_after(lane, &spent, sizeof *pixels * w->side))
            return false;
        uint32_t own[SM_PATCH + 1] = {0};
        const int cell = row * SM_PATCH / w->side;
        const uint64_t share = sm_cell_overlap(w->side, cell, row);
        shrink_row(own, pixels, d, w, row);
        for (int i = 0; i < SM_PATCH; i++) {
            sums[cell][i] += share * own[i];
            sums[cell + 1][i] += (SM_PATCH - share) * own[i];
        }
    }
    for (int i = 0; i < SM_PATCH * SM_PATCH; i++)
        patch[i] = sm_cell_mean(sums[i / SM_PATCH][i % SM_PATCH], w->side);
    return true;
}

typedef struct {
    const sm_lane *lane;
    const sm_describing *how;
    const sm_features *features;
} describing;

static void describe_one(void *context, int index, int slot) {
    (void)slot;
    const describing *task = context;
    const sm_describing *d = task->how;
    sm_keypoint *k = &task->features->keypoints[index];
    const sm_window w = sm_orient(d, k, d->upright ? (sm_gradient){0, 0} : strongest_sector(d, k));
    if (!task->features->descriptors)
        return;
    uint8_t patch[SM_PATCH * SM_PATCH];
    float *values = task->features->descriptors + (size_t)index * d->length;
    if (!shrink(task->lane, patch, d, &w))
        return;
    for (int i = 0; i < d->length; i++)
        values[i] = sm_descriptor_value(d, patch, i);
    const float scale = sm_descriptor_scale(values, d->length);
    for (int i = 0; i < d->length; i++)
        values[i] *= scale;
}

static void describe(sm_lane *lane, const sm_describing *d, const sm_features *features) {
    sm_lane_parallel(lane, features->count, describe_one, &(describing){lane, d, features});
}

const sm_surf_routines *sm_surf_cpu_routines(void) {
    static const sm_surf_routines routines = {search, pack, describe};
    return &routines;
}
