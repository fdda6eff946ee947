/* What the shared parts of a mosaic hand each other. Pointers here are to host memory, and a
 * failure is left in the lane. */
#pragma once

#include "kernels/base/host.h"
#include "kernels/ops/mosaic/plan.h"
#include "kernels/ops/mosaic/routines.h"
#include "kernels/runtime/op.h"

typedef struct {
    const sm_mosaic_plan *plan;
    sm_lane *lane;
    const sm_mosaic_routines *routines;
    sm_matching matching;
    sm_cell *cells;
    sm_choice *choices; /* by cell */
} sm_mosaic;

/* Zeroed host memory for sm_host_free, or NULL once the lane has failed. */
void *sm_mosaic_array(const sm_mosaic *m, size_t count, size_t size);

/* Each fills in the choices, and says the most that it takes on the lane or on the host. */
void sm_assign_greedily(const sm_mosaic *m);
size_t sm_greedy_memory(const sm_mosaic_plan *p, bool on_host);
void sm_assign_optimally(const sm_mosaic *m);
size_t sm_auction_memory(const sm_mosaic_plan *p);

/* In bytes of JSON: the most that a cell takes besides its name, and what a name is planned at. */
enum { SM_CELL_TEXT = 128, SM_ORDINARY_NAME = 64 };

/* The cells that a plain loop takes between two checks of the cancel token. */
enum { SM_CELL_PACE = 1 << 14 };

/* Fills in the cells, and returns how many there are. */
int sm_subdivide(const sm_mosaic *m, const sm_image *picture);
size_t sm_subdividing_memory(const sm_mosaic_plan *p);

/* Gives `patches`, which is on the lane, those of the first `count` cells. */
void sm_average_cells(const sm_mosaic *m, uint8_t *patches, const sm_image *picture, sm_grid grid,
                      int count);

/* Makes the measurements. `labels` are all the tiles', with their names after them. `patches` are
 * the picture's, on the lane. */
void sm_measure(const sm_mosaic *m, sm_call *call, const sm_label *labels, const uint8_t *patches);
size_t sm_measurements_memory(const sm_mosaic_plan *p);

/* Goes from the call's image to its measurements. */
void sm_choose_tiles(sm_call *call, sm_mosaic_plan plan, sm_lane *lane);
void sm_size_choosing(sm_call *call, const sm_mosaic_plan *plan);
