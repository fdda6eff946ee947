/* The routines of a mosaic that a back end supplies. Their order, and every decision between them,
 * is shared, so both back ends place the same tiles. Pointers here are to a lane's memory. */
#pragma once

#include "kernels/ops/mosaic/compose.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

/* Cost << 32 | the tile's index << 1 | mirrored. The least is the best. */
typedef uint64_t sm_choice;
#define SM_NO_CHOICE UINT64_MAX

SM_SHARED uint32_t sm_cost_of(sm_choice choice) {
    return (uint32_t)(choice >> 32);
}

SM_SHARED int sm_tile_of(sm_choice choice) {
    return (int)((uint32_t)choice >> 1);
}

/* An entry of a matrix of costs is the better way round: cost << 1 | mirrored. */
SM_SHARED uint32_t sm_better_way(uint32_t cost, uint32_t mirrored_cost) {
    return SM_MIN(cost << 1, mirrored_cost << 1 | 1);
}

SM_SHARED sm_choice sm_choice_of(uint32_t entry, int tile) {
    return (sm_choice)(entry >> 1) << 32 | (uint32_t)tile << 1 | (entry & 1);
}

/* A permutation of the 32-bit numbers that looks random. */
SM_SHARED uint32_t sm_scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca77U;
    return bits ^ bits >> 16;
}

typedef struct {
    sm_metric metric;
    int cuts;
    int ways; /* 2 if each tile's feature is followed by its mirror image's; else 1 */
    int cell_count, tile_count;
    const uint8_t *cells, *candidates; /* features */
    const uint32_t *norms;             /* of the candidates */
} sm_matching;

/* Whether `nearest` may rule out pairs by bounds, for which it takes so much of the lane for each
 * cell and each candidate. */
SM_SHARED bool sm_is_pruned(sm_metric metric, int cuts) {
    return metric == SM_EUCLIDEAN && cuts >= 4;
}
enum { SM_SKETCH_BYTES = 68 };

enum { SM_SHORTLIST = 64 };

/* A request for the next best tiles of a row of costs. */
typedef struct {
    sm_choice least;
    int row;
} sm_wish;

/* The tiles that a row of costs may still get. */
typedef struct {
    const uint32_t *matrix;
    int tile_count;
    const uint8_t *closed;    /* by tile */
    const uint64_t *ceilings; /* from `foresee`: a tile goes to no higher cost << 32 | row */
} sm_prospects;

enum { SM_MOST_FORESEEN = 32 }; /* uses of a tile */

/* A stored tile, within a batch of them. */
typedef struct {
    uint32_t offset;
    sm_extent size;
    size_t place; /* in the atlas */
} sm_source;

struct sm_auction;

typedef struct {
    /* The RGB mean of each patch of `count` cells. */
    void (*average)(sm_lane *lane, uint8_t *patches, const sm_image *picture, sm_grid grid,
                    const sm_cell *cells, int count);

    /* The features of `count` cells or tiles, each `ways` ways round. `norms` may be NULL. */
    void (*describe)(sm_lane *lane, uint8_t *features, uint32_t *norms, const uint8_t *patches,
                     int count, int ways, const sm_matching *m);

    void (*nearest)(sm_lane *lane, sm_choice *choices, const sm_matching *m);

    /* A row of entries for each of `count` cells: those listed, or with no list the first. */
    void (*tabulate)(sm_lane *lane, uint32_t *matrix, const int *cells, int count,
                     const sm_matching *m);

    /* For each wish, SM_SHORTLIST choices: the best of its prospects from `least` on,
     * in order, and then SM_NO_CHOICE. A list may stop early, but not before the first. */
    void (*shortlist)(sm_lane *lane, sm_choice *lists, const sm_wish *wishes, int count,
                      const sm_prospects *prospects);

    /* Lowers the ceilings, for greedy placement of the matrix's rows under `uses` alone. It changes
     * no choice, and is NULL where it would save no time. It takes 8 bytes for each use of a tile.
     */
    void (*foresee)(sm_lane *lane, uint64_t *ceilings, const uint32_t *matrix, int rows,
                    int tile_count, int uses);

    /* See auction.h. `reopen` frees all places, or those below the floor. `bid` runs some rounds.
     */
    void (*reopen)(sm_lane *lane, const struct sm_auction *auction, bool everyone);
    void (*bid)(sm_lane *lane, const struct sm_auction *auction);

    /* Scales `count` stored tiles into their places in an atlas. */
    void (*scale)(sm_lane *lane, uint8_t *atlas, sm_extent size, const sm_source *sources,
                  int count, const uint8_t *pixels);

    void (*compose)(sm_lane *lane, const sm_composition *composition);
} sm_mosaic_routines;

const sm_mosaic_routines *sm_mosaic_cpu_routines(void);
const sm_mosaic_routines *sm_mosaic_cuda_routines(void);
const sm_mosaic_routines *sm_routines_for(const sm_lane *lane);

/* These work on host memory. */
const sm_linear *sm_linear_light(void);
void sm_patch_mean(uint8_t *to, const sm_image *picture, int cuts, int patch);
uint32_t sm_entry_for(const sm_matching *m, int cell, int tile);

SM_END_C
