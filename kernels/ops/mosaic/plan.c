#include "kernels/ops/mosaic/plan.h"

/* How often `min_distance` lets a tile be used. */
static int room_of(const sm_mosaic_plan *p) {
    int room = 0;
    for (int level = 0; level <= p->layout.depth; level++)
        room += SM_CEIL_DIV(p->grid.columns << level, p->distance + 1) *
                SM_CEIL_DIV(p->grid.rows << level, p->distance + 1);
    return room;
}

void sm_set_cell_count(sm_mosaic_plan *p, int count) {
    const int most = SM_MIN(p->max_uses, room_of(p));
    const int64_t left_to_one = count - (p->tile_count - INT64_C(1)) * p->least;
    p->cell_count = count;
    p->uses = (int)SM_CLAMP(left_to_one, 1, most);
}

bool sm_check_least(const sm_mosaic_plan *p, sm_error *error) {
    if ((int64_t)p->tile_count * p->least > p->cell_count)
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "%d tiles with min_uses=%d need %lld cells, and there are at most %d; give "
                       "more `columns`",
                       p->tile_count, p->least, (long long)p->tile_count * p->least, p->cell_count);
    if (p->least > p->uses)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`min_uses` is %d, and max_uses and min_distance limit a tile's uses to %d",
                       p->least, p->uses);
    return true;
}

bool sm_check_most(const sm_mosaic_plan *p, sm_error *error) {
    const sm_extent g = sm_finest_grid(p);
    const int near = SM_MIN(g.width, p->distance + 1) * SM_MIN(g.height, p->distance + 1);
    const int needed = SM_CEIL_DIV(p->cell_count, p->uses);
    if (near > p->tile_count && near >= needed)
        return sm_fail(error, SM_TOO_FEW_TILES,
                       "%dx%d cells with min_distance=%d need %d tiles, and there are %d; add "
                       "tiles, or lower min_distance",
                       g.width, g.height, p->distance, near, p->tile_count);
    if (needed > p->tile_count)
        return sm_fail(error, SM_TOO_FEW_TILES,
                       "%d cells with max_uses=%d need %d tiles, and there are %d; add tiles, "
                       "or raise max_uses to %d",
                       p->cell_count, p->uses, needed, p->tile_count,
                       SM_CEIL_DIV(p->cell_count, p->tile_count));
    return true;
}

sm_shape sm_mosaic_shape(const sm_mosaic_plan *p) {
    const sm_extent pitch = sm_pitch_of(p->layout);
    const bool alpha = p->layout.gap > 0 && p->background[3] < UINT8_MAX;
    return (sm_shape){p->grid.columns * pitch.width - p->layout.gap,
                      p->grid.rows * pitch.height - p->layout.gap, 3 + alpha, SM_U8, alpha};
}

sm_rectangle sm_shown_part(const sm_mosaic_plan *p, sm_shape picture) {
    const sm_shape mosaic = sm_mosaic_shape(p);
    const sm_extent whole = {picture.width, picture.height}, grid = {mosaic.width, mosaic.height};
    return sm_central_part(whole, p->covers ? grid : whole);
}
