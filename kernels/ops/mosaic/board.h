/* The cells while greedy placement fills them, and the limits on where a tile may go. */
#pragma once

#include "kernels/ops/mosaic/bans.h"
#include "kernels/ops/mosaic/lattice.h"

typedef struct {
    const sm_mosaic *mosaic;
    int *uses;       /* by tile */
    uint8_t *closed; /* by tile: it has no use left */
    int extra;       /* uses that may still go to tiles that have had their least */
    int *latest;     /* by tile: the cell that it was last put in */

    /* A hash table of cells, plus 1, by their tile and by the square of distance + 1 that they lie
     * in. Nothing is ever taken out; what is found is checked. */
    int *index;
    uint32_t index_size;
    sm_bans bans; /* in the index's place, if they are kept, until a repair */

    /* When tiles are confined, each serves only the class of cells that first took it. */
    sm_lattice lattice;
    int *owed; /* by class: tiles that it may still need */
    int spare; /* unused tiles that no class is owed */
} sm_board;

/* Close it even if that fails. */
bool sm_board_open(sm_board *b, const sm_mosaic *m);
void sm_board_close(sm_board *b);

/* Whether the tile would keep its distance there, by the index or by the lattice. */
bool sm_board_keeps_apart(const sm_board *b, int cell, int tile);

/* Once this is false, it stays so while tiles are only put. */
static inline bool sm_board_allows(const sm_board *b, int cell, int tile) {
    return !b->closed[tile] &&
           (b->bans.words ? !sm_is_banned(&b->bans, cell, tile)
                          : b->mosaic->plan->distance == 0 || sm_board_keeps_apart(b, cell, tile));
}

void sm_board_put(sm_board *b, int cell, sm_choice choice);

/* Fills each empty cell with another cell's tile, and that cell with one that has uses left. */
bool sm_board_repair(sm_board *b);

/* Fails the lane if a cell is empty, which min_uses can leave even once tiles are confined. */
void sm_board_check(const sm_board *b);

/* Empties the board and confines the tiles, after which no order of placing can leave a cell
 * without one. Fails the lane if there are too few for that. */
bool sm_board_confine(sm_board *b);
