/* What a mosaic's parameters come to, and what a run leaves of it. */
#pragma once

#include "kernels/ops/mosaic/colours.h"

/* The progress that a run has made once its tiles are chosen. */
#define SM_CHOOSING_SHARE 0.4

typedef struct {
    sm_grid grid;
    sm_layout layout;
    int cell_count; /* the most there can be, until the cells have been subdivided */
    int tile_count;
    sm_metric metric;
    int ways;
    int max_uses;
    int uses;     /* all that the limits leave a tile; at most the number of cells */
    int least;    /* uses of every tile */
    int distance; /* 0 for no limit */
    bool optimal, covers;
    double blend, overlay;
    uint8_t background[4];
} sm_mosaic_plan;

/* The columns and rows of cells of the highest level. */
static inline sm_extent sm_finest_grid(const sm_mosaic_plan *p) {
    return (sm_extent){p->grid.columns << p->layout.depth, p->grid.rows << p->layout.depth};
}

/* Sets `cell_count`, and `uses` to go with it. */
void sm_set_cell_count(sm_mosaic_plan *p, int count);

/* These fail if there are too few cells for `min_uses`, and too many for the other limits. */
bool sm_check_least(const sm_mosaic_plan *p, sm_error *error);
bool sm_check_most(const sm_mosaic_plan *p, sm_error *error);

sm_shape sm_mosaic_shape(const sm_mosaic_plan *p);

/* The part of the picture that the grid shows. */
sm_rectangle sm_shown_part(const sm_mosaic_plan *p, sm_shape picture);

typedef struct {
    int64_t id;
    size_t name; /* its offset in the block that has the label */
    int index;   /* of the tile in its set */
} sm_label;

/* A run's measurements are this, then the cells, then a label for each tile that is used, in the
 * order of their ids, and then those tiles' names as JSON. */
typedef struct {
    sm_mosaic_plan plan;
    int tiles_used;
    uint64_t total_cost;
    struct sm_filled_cell {
        sm_cell place;
        int tile; /* among the used ones */
        uint32_t cost;
        uint16_t sums[3]; /* of its patches' colours, for `blend` */
        bool flipped;
    } cells[];
} sm_mosaic_measurements;

static inline const sm_label *sm_used_tiles(const sm_mosaic_measurements *m) {
    return (const sm_label *)(const void *)(m->cells + SM_ROUND_UP(m->plan.cell_count, 2));
}

static inline const char *sm_used_name(const sm_mosaic_measurements *m, int tile) {
    return (const char *)m + sm_used_tiles(m)[tile].name;
}
