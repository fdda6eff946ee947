#include "kernels/ops/mosaic/drawing.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/ops/mosaic/halve.h"
#include "kernels/primitives/pass.h"
#include "kernels/primitives/remap.h"
#include "kernels/primitives/resample.h"

/* Parts share this much of scaled tiles. When it is full it is emptied, and tiles are read again.
 */
enum { SHARED_ATLAS = 256 << 20 };

SM_PASS(halve_pixels, sm_halve_rgb, sm_halving)

/* The most cells of level 0 that a part touches. */
static size_t cells_under(const sm_mosaic_plan *p, sm_extent part) {
    const sm_extent pitch = sm_pitch_of(p->layout);
    return (size_t)SM_MIN(part.width / pitch.width + 2, p->grid.columns) *
           SM_MIN(part.height / pitch.height + 2, p->grid.rows);
}

static size_t atlas_capacity(const sm_mosaic_plan *p, sm_extent part, int tiles) {
    const size_t whole =
                     sm_atlas_capacity(p->layout, (size_t)p->grid.columns * p->grid.rows, tiles),
                 least = sm_atlas_capacity(p->layout, cells_under(p, part), tiles);
    return SM_CLAMP((size_t)SHARED_ATLAS, least, whole);
}

static size_t placements_size(const sm_mosaic_plan *p, sm_extent part) {
    return (cells_under(p, part) << 2 * p->layout.depth) * sizeof(sm_placement);
}

/* The shown part of the picture, and that shrunk to the mosaic's size. Neither has pixels. */
static sm_resampling shrinking_of(const sm_mosaic_plan *p, sm_shape picture) {
    const sm_rectangle shown = sm_shown_part(p, picture);
    const sm_shape mosaic = sm_mosaic_shape(p);
    sm_resampling r = {{.shape = picture}, {.shape = picture}, .filter = SM_LINEAR};
    r.from.shape.width = shown.width;
    r.from.shape.height = shown.height;
    r.to.shape.width = SM_MIN(shown.width, mosaic.width);
    r.to.shape.height = SM_MIN(shown.height, mosaic.height);
    return r;
}

void sm_size_drawing(sm_call *call, const sm_mosaic_plan *p, sm_extent part) {
    enum { OVERLAY_PASSES = 8 };
    const int tiles = SM_MIN(p->tile_count, p->cell_count);
    const sm_resampling r = shrinking_of(p, call->inputs[SM_IMAGE].shape);
    call->scratch += sm_atlas_memory(p, atlas_capacity(p, part, tiles)) + placements_size(p, part);
    call->host_scratch +=
        sm_atlas_host_memory(p) + placements_size(p, part) + p->cell_count * sizeof(int);
    if (p->overlay == 0)
        return;
    call->work += OVERLAY_PASSES * (double)sm_image_size(sm_mosaic_shape(p));
    if (sm_same_shape(r.to.shape, r.from.shape))
        return;
    sm_plan_resampling(call, &r);
    call->scratch += sm_image_size(r.to.shape) + (p->covers ? sm_image_size(r.from.shape) : 0);
}

static sm_image shrink(sm_lane *lane, sm_resampling r, const sm_image *picture, sm_point corner) {
    const bool crops = !sm_same_shape(r.from.shape, picture->shape);
    if (!crops)
        r.from = *picture;
    else if (sm_lane_image(lane, &r.from, r.from.shape))
        sm_run_remap(lane, &(sm_remap){SM_MOVE, r.from, *picture, .orientation = SM_UPRIGHT,
                                       .offset = corner});
    if (sm_lane_image(lane, &r.to, r.to.shape))
        sm_resample(lane, &r);
    return r.to;
}

static sm_overlay overlay_of(const sm_mosaic_plan *p, sm_lane *lane, const sm_image *picture) {
    const sm_rectangle shown = sm_shown_part(p, picture->shape);
    const sm_resampling r = shrinking_of(p, picture->shape);
    const sm_shape mosaic = sm_mosaic_shape(p);
    return (sm_overlay){sm_same_shape(r.to.shape, r.from.shape)
                            ? sm_part_of(picture, shown)
                            : shrink(lane, r, picture, (sm_point){shown.x, shown.y}),
                        ((int64_t)r.to.shape.width << 32) / mosaic.width,
                        ((int64_t)r.to.shape.height << 32) / mosaic.height,
                        (int)lround(p->overlay * SM_FULL_OVERLAY)};
}

static void locate_cells(int *cell_at, const sm_mosaic_measurements *m) {
    const int width = sm_finest_grid(&m->plan).width;
    for (int i = 0; i < m->plan.cell_count; i++) {
        const sm_cell cell = m->cells[i].place;
        const int side = 1 << (m->plan.layout.depth - cell.level);
        for (int y = cell.row * side; y < (cell.row + 1) * side; y++)
            for (int x = cell.column * side; x < (cell.column + 1) * side; x++)
                cell_at[y * width + x] = i;
    }
}

bool sm_open_drawing(sm_drawing *d, const sm_call *call, sm_lane *lane, sm_extent part) {
    const sm_mosaic_measurements *m = call->measurements;
    const sm_mosaic_plan *p = &m->plan;
    const sm_extent grid = sm_finest_grid(p);
    *d = (sm_drawing){.cell_at = calloc((size_t)grid.width * grid.height, sizeof *d->cell_at),
                      .placements = sm_host_alloc(placements_size(p, part))};
    if (!d->cell_at || !d->placements)
        return sm_fail_memory(&lane->error);
    locate_cells(d->cell_at, m);
    if (p->overlay > 0)
        d->overlay = overlay_of(p, lane, &call->inputs[SM_IMAGE]);
    return sm_atlas_open(&d->atlas, lane, (sm_tiles *)call->set, m,
                         atlas_capacity(p, part, m->tiles_used));
}

void sm_close_drawing(sm_drawing *d) {
    sm_atlas_close(&d->atlas);
    sm_host_free(d->placements);
    free(d->cell_at);
}

/* The places of the finest grid that some pixels touch. */
static sm_rectangle covered_by(sm_layout l, sm_point at, sm_shape shape) {
    const sm_extent pitch = sm_pitch_of(l);
    const int x = sm_cell_index(at.x, pitch.width, l.depth),
              y = sm_cell_index(at.y, pitch.height, l.depth);
    return (sm_rectangle){x, y, sm_cell_index(at.x + shape.width - 1, pitch.width, l.depth) + 1 - x,
                          sm_cell_index(at.y + shape.height - 1, pitch.height, l.depth) + 1 - y};
}

static const struct sm_filled_cell *cell_at(const sm_drawing *d, int x, int y) {
    const sm_mosaic_measurements *m = d->atlas.mosaic;
    return &m->cells[d->cell_at[y * sm_finest_grid(&m->plan).width + x]];
}

static bool want_tiles(sm_drawing *d, sm_rectangle covered) {
    for (int y = covered.y; y < covered.y + covered.height; y++)
        for (int x = covered.x; x < covered.x + covered.width; x++)
            if (!sm_atlas_want(&d->atlas, cell_at(d, x, y)))
                return false;
    return true;
}

static sm_placement placement_of(const sm_drawing *d, const struct sm_filled_cell *cell) {
    const sm_mosaic_plan *p = &d->atlas.mosaic->plan;
    const sm_atlas_entry *entry = sm_entry_of(&d->atlas, cell->place.level, cell->tile);
    const double patches = p->grid.cuts * p->grid.cuts;
    sm_placement placement = {entry->offset, .level = cell->place.level, .mirrored = cell->flipped};
    for (int c = 0; p->blend > 0 && c < 3; c++)
        placement.shift[c] = (int16_t)lround(p->blend * (cell->sums[c] / patches - entry->mean[c]));
    return placement;
}

void sm_draw_part(sm_drawing *d, const sm_image *to, sm_point at) {
    sm_lane *lane = d->atlas.lane;
    const sm_mosaic_plan *p = &d->atlas.mosaic->plan;
    const sm_rectangle covered = covered_by(p->layout, at, to->shape);
    if (!want_tiles(d, covered)) {
        sm_atlas_empty(&d->atlas);
        want_tiles(d, covered);
    }
    if (!sm_atlas_load(&d->atlas))
        return;
    sm_placement *next = d->placements;
    for (int y = covered.y; y < covered.y + covered.height; y++)
        for (int x = covered.x; x < covered.x + covered.width; x++)
            *next++ = placement_of(d, cell_at(d, x, y));
    sm_composition c = {
        *to, at, p->layout, covered, .atlas = d->atlas.pixels, .overlay = d->overlay};
    memcpy(c.background, p->background, sizeof c.background);
    c.placements = sm_lane_upload(lane, d->placements, (next - d->placements) * sizeof *next);
    if (c.placements)
        sm_routines_for(lane)->compose(lane, &c);
    sm_lane_wait(lane);
    sm_lane_free(lane, c.placements);
}

void sm_halve_part(sm_lane *lane, const sm_image *to, sm_point at, const sm_image *part) {
    const sm_rectangle place = {at.x, at.y, SM_CEIL_DIV(part->shape.width, 2),
                                SM_CEIL_DIV(part->shape.height, 2)};
    const sm_halving h = {sm_part_of(to, place), *part};
    halve_pixels(lane, &h, sm_pixels(h.to.shape, 16));
}
