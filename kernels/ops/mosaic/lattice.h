/* Ways to sort cells into classes within which all are far enough apart to share a tile. */
#pragma once

#include "kernels/ops/mosaic/parts.h"

/* A block of classes repeats across; each band of such blocks is shifted by `skew` more. */
typedef struct {
    int across, down, skew;
} sm_lattice;

static inline int sm_class_of(sm_lattice l, sm_cell cell) {
    const int x = cell.column, y = cell.row;
    return y % l.down * l.across + (int)((x + (int64_t)l.skew * (y / l.down)) % l.across);
}

/* Looks for one that the plan's tiles suffice for, and returns the fewest tiles that any needed.
 * `needs` has room for a number for each tile, and gets each class's share. */
int sm_find_lattice(const sm_mosaic *m, sm_lattice *lattice, int *needs);
