#include "kernels/ops/mosaic/bans.h"

enum { SIDE = 8, MOST_BYTES = 32 << 20 };

static int blocks_along(int cells, int level) {
    return SM_CEIL_DIV(cells << level, SIDE);
}

/* Among a tile's words. */
static size_t first_word(sm_grid grid, int level) {
    size_t words = 0;
    for (int i = 0; i < level; i++)
        words += (size_t)blocks_along(grid.columns, i) * blocks_along(grid.rows, i);
    return words;
}

static size_t word_of(sm_grid grid, int level, int block_x, int block_y) {
    return first_word(grid, level) + (size_t)block_y * blocks_along(grid.columns, level) + block_x;
}

size_t sm_bans_memory(const sm_mosaic_plan *p) {
    const size_t size = p->tile_count * first_word(p->grid, p->layout.depth + 1) * sizeof(uint64_t);
    return p->distance > 0 && size <= MOST_BYTES ? size + p->cell_count * sizeof(uint32_t) : 0;
}

void sm_bans_open(sm_bans *b, const sm_mosaic *m) {
    const sm_mosaic_plan *p = m->plan;
    *b = (sm_bans){m, .tile_words = first_word(p->grid, p->layout.depth + 1)};
    if (sm_bans_memory(p) == 0 || !(b->bits = sm_mosaic_array(m, p->cell_count, sizeof *b->bits)))
        return;
    b->words = sm_mosaic_array(m, p->tile_count * b->tile_words, sizeof *b->words);
    for (int i = 0; i < p->cell_count; i++) {
        const sm_cell c = m->cells[i];
        b->bits[i] = (uint32_t)(64 * word_of(p->grid, c.level, c.column / SIDE, c.row / SIDE)) +
                     c.row % SIDE * SIDE + c.column % SIDE;
    }
}

void sm_bans_close(sm_bans *b) {
    sm_host_free(b->words);
    sm_host_free(b->bits);
    *b = (sm_bans){0};
}

/* `width` bits for each of a block's columns or rows that lies from `first` to `last`. */
static uint64_t mask_of(int block, int first, int last, int width) {
    const int from = SM_MAX(first - block * SIDE, 0), to = SM_MIN(last - block * SIDE, SIDE - 1);
    return UINT64_MAX >> (64 - width * (to - from + 1)) << width * from;
}

void sm_ban_around(const sm_bans *b, int cell, int tile) {
    const sm_grid grid = b->mosaic->plan->grid;
    const sm_cell c = b->mosaic->cells[cell];
    const int d = b->mosaic->plan->distance;
    const int left = SM_MAX(c.column - d, 0), top = SM_MAX(c.row - d, 0),
              right = SM_MIN(c.column + d, (grid.columns << c.level) - 1),
              bottom = SM_MIN(c.row + d, (grid.rows << c.level) - 1);
    for (int y = top / SIDE; y <= bottom / SIDE; y++) {
        uint64_t *row = b->words + tile * b->tile_words + word_of(grid, c.level, 0, y);
        const uint64_t rows = mask_of(y, top, bottom, SIDE) & UINT64_MAX / UINT8_MAX;
        for (int x = left / SIDE; x <= right / SIDE; x++)
            row[x] |= rows * mask_of(x, left, right, 1);
    }
}
