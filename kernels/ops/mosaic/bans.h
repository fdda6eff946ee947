/* A bit for each pair of a tile and a cell, which says that a use of the tile is too near. It is
 * much quicker to ask than the board's index, and is kept where it is small enough.
 *
 * A word holds a block of 8 by 8 cells. A tile's words are those of each level's grid in turn. */
#pragma once

#include "kernels/ops/mosaic/parts.h"

typedef struct {
    const sm_mosaic *mosaic;
    uint64_t *words; /* NULL if none are kept */
    size_t tile_words;
    uint32_t *bits; /* by cell: its own among a tile's */
} sm_bans;

/* 0 if none are kept. */
size_t sm_bans_memory(const sm_mosaic_plan *p);

/* A failure is left in the lane. Closing twice is harmless. */
void sm_bans_open(sm_bans *b, const sm_mosaic *m);
void sm_bans_close(sm_bans *b);

void sm_ban_around(const sm_bans *b, int cell, int tile);

static inline const uint64_t *sm_ban_word(const sm_bans *b, int cell, int tile) {
    return &b->words[tile * b->tile_words + b->bits[cell] / 64];
}

static inline bool sm_is_banned(const sm_bans *b, int cell, int tile) {
    return *sm_ban_word(b, cell, tile) >> b->bits[cell] % 64 & 1;
}
