/* The cells of a mosaic: those of its grid, with the detailed ones quartered again and again. */
#include <string.h>

#include "kernels/ops/mosaic/parts.h"

/* A cell is detailed if the samples of its CUTS x CUTS patches are further than LEAST_DETAIL from
 * their channels' means, as a root mean square. */
enum { CUTS = 4, PATCHES = CUTS * CUTS, LEAST_DETAIL = 16 };

size_t sm_subdividing_memory(const sm_mosaic_plan *p) {
    return p->cell_count * (sizeof(sm_cell) + (p->layout.depth ? 1 + 3 * PATCHES / 4 : 0));
}

static bool is_detailed(const uint8_t *patches) {
    int spread = 0; /* the squares of the deviations, times PATCHES */
    for (int c = 0; c < 3; c++) {
        int sum = 0;
        for (int i = c; i < 3 * PATCHES; i += 3) {
            sum += patches[i];
            spread += PATCHES * patches[i] * patches[i];
        }
        spread -= sum * sum;
    }
    return spread > 3 * PATCHES * PATCHES * LEAST_DETAIL * LEAST_DETAIL;
}

/* `levels` has, for each place of the finest grid, the level of the cell there. This lists the
 * cells from level `least` on by their corners, row by row, and returns how many there are. */
static int list_cells(const sm_mosaic_plan *p, const uint8_t *levels, int least, sm_cell *to) {
    const sm_extent grid = sm_finest_grid(p);
    int count = 0;
    for (int y = 0; y < grid.height; y++) {
        for (int x = 0; x < grid.width; x++) {
            const int level = levels[y * grid.width + x], shift = p->layout.depth - level;
            if (level >= least && ((x | y) & ((1 << shift) - 1)) == 0)
                to[count++] = (sm_cell){x >> shift, y >> shift, level};
        }
    }
    return count;
}

static void quarter(const sm_mosaic_plan *p, uint8_t *levels, sm_cell cell) {
    const size_t side = 1 << (p->layout.depth - cell.level), width = sm_finest_grid(p).width;
    for (size_t y = cell.row * side; y < (cell.row + 1) * side; y++)
        memset(levels + y * width + cell.column * side, cell.level + 1, side);
}

static void quarter_detailed(const sm_mosaic *m, const sm_image *picture, uint8_t *levels,
                             int count) {
    const sm_grid grid = {m->plan->grid.columns, m->plan->grid.rows, CUTS};
    const size_t size = 3 * PATCHES * (size_t)count;
    const uint64_t mark = sm_lane_mark(m->lane);
    uint8_t *patches = sm_mosaic_array(m, size, 1), *on_lane = sm_lane_alloc(m->lane, size);
    sm_average_cells(m, on_lane, picture, grid, count);
    sm_lane_copy(m->lane, patches, on_lane, size);
    const bool ok = sm_lane_wait(m->lane) && sm_lane_go_on(m->lane) && patches;
    for (int i = 0; ok && i < count; i++)
        if (is_detailed(patches + 3 * PATCHES * (size_t)i))
            quarter(m->plan, levels, m->cells[i]);
    sm_lane_release(m->lane, mark);
    sm_host_free(patches);
}

void sm_average_cells(const sm_mosaic *m, uint8_t *patches, const sm_image *picture, sm_grid grid,
                      int count) {
    const sm_cell *cells = sm_lane_upload(m->lane, m->cells, count * sizeof *cells);
    if (cells)
        m->routines->average(m->lane, patches, picture, grid, cells, count);
    sm_lane_free(m->lane, cells);
}

int sm_subdivide(const sm_mosaic *m, const sm_image *picture) {
    const sm_mosaic_plan *p = m->plan;
    uint8_t *levels = sm_mosaic_array(m, p->cell_count, 1);
    if (!levels)
        return 0;
    for (int level = 0, count; level < p->layout.depth; level++)
        if ((count = list_cells(p, levels, level, m->cells)) > 0)
            quarter_detailed(m, picture, levels, count);
    const int count = list_cells(p, levels, 0, m->cells);
    sm_host_free(levels);
    return count;
}
