/* What the shared parts of a mosaic hand each other. Pointers here are to host memory, and a
 * failure is left in the lane. */
#pragma once

#include "kernels/base/host.h"
#include "kernels/ops/mosaic/routines.h"
#include "kernels/ops/mosaic/tiles.h"
#include "kernels/runtime/op.h"

typedef struct {
    sm_grid grid;
    int tile_size, tile_count;
    sm_metric metric;
    int ways;
    int uses;     /* at most the number of cells, which is no limit */
    int least;    /* uses of every tile */
    int distance; /* 0 for no limit */
    bool optimal;
    double blend;
} sm_mosaic_plan;

static inline int sm_cell_count(const sm_mosaic_plan *p) {
    return p->grid.columns * p->grid.rows;
}

typedef struct {
    const sm_mosaic_plan *plan;
    sm_lane *lane;
    const sm_mosaic_routines *routines;
    sm_matching matching;
    sm_choice *choices; /* by cell */
} sm_mosaic;

/* Zeroed host memory from malloc, or NULL once the lane has failed. */
void *sm_mosaic_array(const sm_mosaic *m, size_t count, size_t size);

/* Each fills in the choices, and says the most that it takes on the lane or on the host. */
void sm_assign_greedily(const sm_mosaic *m);
size_t sm_greedy_memory(const sm_mosaic_plan *p, bool on_host);
void sm_assign_optimally(const sm_mosaic *m);
size_t sm_auction_memory(const sm_mosaic_plan *p);

/* The ids and names of a set of tiles, in one block. The names follow the labels. */
typedef struct {
    int64_t id;
    size_t name; /* its offset in the block */
} sm_label;

/* What a run leaves as its measurements: this, then the cells, then the used tiles' names as JSON.
 */
typedef struct {
    sm_mosaic_plan plan;
    int tiles_used;
    uint64_t total_cost;
    struct sm_mosaic_cell {
        sm_label label;
        uint32_t cost;
        bool flipped;
    } cells[];
} sm_mosaic_measurements;

/* In bytes of JSON: the most that a cell takes besides its name, and what a name is planned at. */
enum { SM_CELL_TEXT = 72, SM_ORDINARY_NAME = 64 };

/* The cells that a plain loop takes between two checks of the cancel token. */
enum { SM_CELL_PACE = 1 << 14 };

/* Makes the measurements and, if `to` has pixels, draws on it. `patches` are the picture's, on
 * the lane. */
void sm_lay_tiles(const sm_mosaic *m, sm_call *call, const sm_label *labels, const uint8_t *patches,
                  const sm_image *to);
size_t sm_laying_memory(const sm_mosaic_plan *p);
size_t sm_measurements_memory(const sm_mosaic_plan *p);

void sm_make_mosaic(sm_call *call, const sm_mosaic_plan *plan, sm_lane *lane,
                    const sm_mosaic_routines *routines, const sm_image *picture,
                    const sm_image *to);
void sm_size_mosaic(sm_call *call, const sm_mosaic_plan *plan);
