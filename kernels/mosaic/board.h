/* The cells while greedy placement fills them, and the limits on where a tile may go. */
#pragma once

#include "kernels/mosaic/parts.h"

typedef struct {
    const sm_mosaic *mosaic;
    int *uses;       /* by tile */
    uint8_t *closed; /* by tile: it has no use left */
    int *latest;     /* by tile: the cell that it was last put in, or -1 */
    int *before;     /* by cell: the one that its tile was put in before */

    /* When tiles are confined: cells whose column and row leave the same remainders by distance + 1
     * form a class, and a tile serves only the class that first took it. */
    int *owed; /* by class: tiles that it may still need */
    int spare; /* unused tiles that no class is owed */
} sm_board;

/* Close it even if that fails. */
bool sm_board_open(sm_board *b, const sm_mosaic *m);
void sm_board_close(sm_board *b);

/* Once this is false, it stays so while tiles are only put. */
bool sm_board_allows(const sm_board *b, int cell, int tile);
void sm_board_put(sm_board *b, int cell, sm_choice choice);

/* Fills each empty cell with another cell's tile, and that cell with one that has uses left. */
bool sm_board_repair(sm_board *b);

/* Empties the board and confines the tiles, after which no order of placing can leave a cell
 * without one. Fails the lane if there are too few for that. */
bool sm_board_confine(sm_board *b);
