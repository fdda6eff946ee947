/* The optimal assignment, as an auction (Bertsekas). This is what one thread does in it.
 *
 * Each tile has `uses` places. In a round, every cell without a place bids for the tile whose cost
 * plus price is least: what would make its second best as good, and `step` more. A tile keeps its
 * highest bids, and its price is the lowest of them. Which bids those are doesn't depend on the
 * order in which they come, so neither does the outcome.
 *
 * Each cell sees the costs with a noise of its own, of less than a step. Otherwise all the cells of
 * a flat sky would bid for one tile in every round.
 *
 * Under min_uses each tile is split in two: one with the places that must be filled, and one with
 * the rest, which costs more than any exchange could save.
 *
 * When every cell has a place and every free place has the lowest price, `floor`, the total is
 * within two steps a cell of the least. auction.c lowers the step and raises the floor. */
#pragma once

#include "kernels/ops/mosaic/routines.h"

#define SM_COST_UNIT ((int64_t)1 << 28) /* the price of a cost of 1 */

#ifdef __CUDACC__
enum { SM_AT_ONCE = 8 }; /* tiles whose loads overlap */
#else
enum { SM_AT_ONCE = 1 };
#endif

typedef struct {
    int64_t price;
    int cell, tile;
} sm_bid;

typedef struct {
    int bidders;    /* cells without a place */
    int overpriced; /* once there are none: whether a free place costs more than the floor */
    int64_t rounds;
    uint64_t total;        /* likewise */
    int unsettled, losers; /* on a GPU: whether a round was cut short, and its losers so far */
} sm_standing;

typedef struct sm_auction {
    int cells, tiles, uses; /* the last is the most places of any tile */
    int split; /* the tiles before it have `first_uses` places, the rest `other_uses` */
    int first_uses, other_uses;
    int64_t step, floor;
    const uint32_t *matrix;
    sm_choice *choices; /* by cell */
    int64_t *prices;    /* by tile */
    int *held;          /* by tile: how many places are taken */
    sm_bid *places;     /* for each tile, a heap with the lowest bid first */
    int *bidders;
    sm_bid *bids;         /* by bidder */
    int *latest, *before; /* by tile and by bidder: the round's bids for a tile, linked; or -1 */
    sm_standing *standing;
} sm_auction;

SM_SHARED int sm_place_count(const sm_auction *a, int tile) {
    return tile < a->split ? a->first_uses : a->other_uses;
}

SM_SHARED sm_bid *sm_places_of(const sm_auction *a, int tile) {
    return a->places + (size_t)SM_MIN(tile, a->split) * a->first_uses +
           (size_t)SM_MAX(tile - a->split, 0) * a->other_uses;
}

typedef struct {
    uint32_t *to;
    const uint32_t *from;
    int tiles;
    uint32_t surcharge;
} sm_splitting;

SM_SHARED void sm_split_entry(const sm_splitting *s, int tile, int cell) {
    const uint32_t entry = s->from[(size_t)cell * s->tiles + tile];
    uint32_t *row = s->to + (size_t)cell * 2 * s->tiles;
    row[tile] = entry;
    row[s->tiles + tile] = entry + (s->surcharge << 1);
}

/* The least two of some tiles' costs plus prices. */
typedef struct {
    int64_t best, second;
    int tile;
} sm_offer;

SM_SHARED sm_offer sm_no_offer(void) {
    const sm_offer none = {INT64_MAX, INT64_MAX, 0};
    return none;
}

SM_SHARED sm_offer sm_merge_offers(sm_offer a, sm_offer b) {
    const bool first = a.best < b.best || (a.best == b.best && a.tile < b.tile);
    const sm_offer merged = {first ? a.best : b.best,
                             first ? SM_MIN(a.second, b.best) : SM_MIN(b.second, a.best),
                             first ? a.tile : b.tile};
    return merged;
}

/* Of the tiles `first`, `first + stride` and so on. */
SM_SHARED sm_offer sm_best_offer(const sm_auction *a, int cell, int first, int stride) {
    const uint32_t *row = a->matrix + (size_t)cell * a->tiles;
    const uint32_t seed = sm_scramble((uint32_t)cell + 1) | 1;
    sm_offer offer = sm_no_offer();
    for (int base = first; base < a->tiles; base += SM_AT_ONCE * stride) {
        int64_t plain[SM_AT_ONCE];
        for (int i = 0; i < SM_AT_ONCE; i++) {
            const int tile = SM_MIN(base + i * stride, a->tiles - 1);
            plain[i] = (row[tile] >> 1) * SM_COST_UNIT + a->prices[tile];
        }
        for (int i = 0, tile = base; i < SM_AT_ONCE; i++, tile += stride) {
            if (plain[i] >= offer.second || tile >= a->tiles)
                continue;
            const int64_t noise = (((uint32_t)tile + 1) * seed >> 24) * (a->step >> 8);
            const sm_offer own = {plain[i] + noise, INT64_MAX, tile};
            offer = sm_merge_offers(offer, own);
        }
    }
    return offer;
}

SM_SHARED sm_bid sm_bid_for(const sm_auction *a, int cell, sm_offer offer) {
    const sm_bid bid = {a->prices[offer.tile] + (offer.second - offer.best) + a->step, cell,
                        offer.tile};
    return bid;
}

SM_SHARED bool sm_bid_is_lower(sm_bid a, sm_bid b) {
    return a.price < b.price || (a.price == b.price && a.cell < b.cell);
}

SM_SHARED void sm_replace_lowest(sm_bid *heap, int count, sm_bid bid) {
    int at = 0;
    for (int child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && sm_bid_is_lower(heap[child + 1], heap[child]);
        if (!sm_bid_is_lower(heap[child], bid))
            break;
        heap[at] = heap[child];
    }
    heap[at] = bid;
}

/* Returns the cell that is left without a place, or -1. */
SM_SHARED int sm_settle_bid(const sm_auction *a, sm_bid bid) {
    sm_bid *heap = sm_places_of(a, bid.tile);
    int held = a->held[bid.tile], loser = -1;
    if (held < sm_place_count(a, bid.tile)) {
        int at = held;
        for (; at > 0 && sm_bid_is_lower(bid, heap[(at - 1) / 2]); at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[at] = bid;
        a->held[bid.tile] = ++held;
    } else if (sm_bid_is_lower(heap[0], bid)) {
        loser = heap[0].cell;
        sm_replace_lowest(heap, held, bid);
    } else {
        return bid.cell;
    }
    if (held == sm_place_count(a, bid.tile))
        a->prices[bid.tile] = heap[0].price;
    return loser;
}

/* Frees a place of the tile that is held for less than the floor, and returns its cell, or -1. */
SM_SHARED int sm_evict(const sm_auction *a, int tile) {
    sm_bid *heap = sm_places_of(a, tile);
    a->prices[tile] = SM_MAX(a->prices[tile], a->floor);
    if (a->held[tile] == 0 || heap[0].price >= a->floor)
        return -1;
    const int cell = heap[0].cell, held = --a->held[tile];
    sm_replace_lowest(heap, held, heap[held]);
    return cell;
}

/* Writes the choices of the cells that hold the tile's places `first`, `first + stride` and so on,
 * and adds to a standing. */
SM_SHARED void sm_audit_tile(const sm_auction *a, int tile, int first, int stride,
                             sm_standing *standing) {
    standing->overpriced |= a->held[tile] < sm_place_count(a, tile) && a->prices[tile] > a->floor;
    for (int i = first; i < a->held[tile]; i += stride) {
        const int cell = sm_places_of(a, tile)[i].cell;
        const sm_choice choice = sm_choice_of(a->matrix[(size_t)cell * a->tiles + tile], tile);
        a->choices[cell] = choice;
        standing->total += sm_cost_of(choice);
    }
}
