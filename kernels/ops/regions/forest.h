/* Connected components by a union-find that needs no locks. What one thread does.
 *
 * The picture is packed into words of 32 pixels, and a node is a run of set bits within one word. A
 * parent always has a lower number than its child, so a region's root is its first run in reading
 * order, however the threads meet. */
#pragma once

#include "kernels/primitives/atomics.h"
#include "kernels/primitives/mask.h"
#include "kernels/runtime/op.h"

SM_BEGIN_C

enum { SM_WORD_NODES = 16, SM_MEASURED_ROWS = 8 };

typedef struct {
    uint32_t area, left, right, bottom; /* inclusive */
} sm_region_extent;

typedef struct {
    int x, y, width, height;
    uint32_t area;
} sm_region;

typedef struct {
    sm_image picture;
    int across; /* words */
    bool diagonal, of_background;
    uint32_t min_area, max_area;
    uint32_t *words, *parents;
    sm_region_extent *extents; /* by node; only a root's means anything */
    uint64_t *keys;            /* of the regions that are of a wanted size: ~area << 32 | root */
    int *count;
} sm_forest;

#ifdef __CUDA_ARCH__
#define SM_LOWEST_BIT(bits) (__ffs(bits) - 1)
#else
#define SM_LOWEST_BIT(bits) __builtin_ctz(bits)
#endif

SM_SHARED uint32_t sm_first_run(uint32_t bits) {
    return bits & ~(bits + (bits & -bits));
}

/* Runs begin at least two bits apart. */
SM_SHARED uint32_t sm_node_of(size_t word, uint32_t run) {
    return (uint32_t)word * SM_WORD_NODES + SM_LOWEST_BIT(run) / 2;
}

SM_SHARED uint32_t sm_pack_word(const sm_image *picture, int left, int y) {
    const int count = SM_MIN(32, picture->shape.width - left);
    uint32_t bits = 0;
    if (sm_pixel_size(picture->shape) > 1) {
        for (int i = 0; i < count; i++)
            bits |= (uint32_t)sm_mask_allows(picture, left + i, y) << i;
        return bits;
    }
    const uint64_t *eights = (const uint64_t *)(sm_row(picture, y) + left),
                   lows = 0x7f7f7f7f7f7f7f7f;
    for (int i = 0; i < 4; i++)
        if (8 * i < count)
            bits |= (uint32_t)(((((eights[i] & lows) + lows) | eights[i]) & ~lows) *
                                   0x0002040810204081 >>
                               56)
                    << 8 * i;
    return bits & ~0U >> (32 - count);
}

SM_SHARED void sm_plant(const sm_forest *f, int x, int y) {
    const size_t word = (size_t)y * f->across + x;
    const uint32_t flip =
        f->of_background ? ~0U >> SM_MAX(32 * (x + 1) - f->picture.shape.width, 0) : 0;
    for (uint32_t bits = f->words[word] = sm_pack_word(&f->picture, 32 * x, y) ^ flip; bits;
         bits ^= sm_first_run(bits))
        f->parents[sm_node_of(word, bits)] = sm_node_of(word, bits);
}

/* Each node on the way skips to its grandparent, which keeps long chains from lasting. */
SM_SHARED uint32_t sm_root_of(const sm_forest *f, uint32_t node) {
    uint32_t parent = SM_PEEK(f->parents + node);
    for (uint32_t next; (next = SM_PEEK(f->parents + parent)) != parent;
         node = parent, parent = next)
        SM_POKE(f->parents + node, next);
    return parent;
}

SM_SHARED void sm_unite(const sm_forest *f, uint32_t a, uint32_t b) {
    do {
        a = sm_root_of(f, a);
        b = sm_root_of(f, b);
    } while (a != b && !SM_SWAP_IF(f->parents + SM_MAX(a, b), SM_MAX(a, b), SM_MIN(a, b)));
}

/* Unites a node with each run of another word that has a bit in `touched`. */
SM_SHARED void sm_unite_with(const sm_forest *f, uint32_t node, size_t word, uint32_t touched) {
    for (uint32_t bits = f->words[word]; bits & touched; bits ^= sm_first_run(bits))
        if (sm_first_run(bits) & touched)
            sm_unite(f, node, sm_node_of(word, bits));
}

SM_SHARED void sm_join(const sm_forest *f, int x, int y) {
    const size_t word = (size_t)y * f->across + x, above = word - f->across;
    for (uint32_t bits = f->words[word]; bits; bits ^= sm_first_run(bits)) {
        const uint32_t run = sm_first_run(bits), node = sm_node_of(word, run);
        if (y > 0)
            sm_unite_with(f, node, above, f->diagonal ? run | run << 1 | run >> 1 : run);
        if (x > 0 && run & 1)
            sm_unite_with(f, node, word - 1, 1U << 31);
        /* A pixel straight above would already have joined the one beside it. */
        if (y > 0 && f->diagonal && x > 0 && run & 1 & ~f->words[above])
            sm_unite_with(f, node, above - 1, 1U << 31);
        if (y > 0 && f->diagonal && x + 1 < f->across && (run & ~f->words[above]) >> 31)
            sm_unite_with(f, node, above + 1, 1);
    }
}

SM_SHARED sm_region_extent sm_no_extent(void) {
    const sm_region_extent none = {0, UINT32_MAX, 0, 0};
    return none;
}

SM_SHARED sm_region_extent sm_joint_extent(sm_region_extent a, sm_region_extent b) {
    const sm_region_extent both = {a.area + b.area, SM_MIN(a.left, b.left),
                                   SM_MAX(a.right, b.right), SM_MAX(a.bottom, b.bottom)};
    return both;
}

SM_SHARED void sm_clear_roots(const sm_forest *f, int x, int y) {
    const size_t word = (size_t)y * f->across + x;
    for (uint32_t bits = f->words[word]; bits; bits ^= sm_first_run(bits))
        if (sm_root_of(f, sm_node_of(word, bits)) == sm_node_of(word, bits))
            f->extents[sm_node_of(word, bits)] = sm_no_extent();
}

SM_SHARED void sm_stretch(uint32_t *at, uint32_t value, bool up) {
#ifdef __CUDA_ARCH__
    if (up ? value > SM_PEEK(at) : value < SM_PEEK(at))
        up ? atomicMax(at, value) : atomicMin(at, value);
#else
    for (uint32_t old = SM_PEEK(at);
         (up ? value > old : value < old) && !SM_SWAP_IF(at, old, value);)
        old = SM_PEEK(at);
#endif
}

typedef struct {
    uint32_t root;
    sm_region_extent extent;
} sm_share;

SM_SHARED void sm_add_share(const sm_forest *f, sm_share s) {
    if (s.extent.area == 0)
        return;
    sm_region_extent *to = f->extents + s.root;
    SM_ADD_TO(&to->area, s.extent.area);
    sm_stretch(&to->left, s.extent.left, false);
    sm_stretch(&to->right, s.extent.right, true);
    sm_stretch(&to->bottom, s.extent.bottom, true);
}

/* Adds the runs of a column of words to their regions, except for the region with the lowest root,
 * which it returns: all threads would wait for each other at a large one. */
SM_SHARED sm_share sm_measure(const sm_forest *f, int x, int top) {
    sm_share kept = {UINT32_MAX, sm_no_extent()};
    for (int y = top; y < SM_MIN(top + SM_MEASURED_ROWS, f->picture.shape.height); y++) {
        const size_t word = (size_t)y * f->across + x;
        for (uint32_t bits = f->words[word]; bits; bits ^= sm_first_run(bits)) {
            const uint32_t first = SM_LOWEST_BIT(bits), after = bits + (bits & -bits),
                           end = after ? SM_LOWEST_BIT(after) : 32;
            const sm_share own = {sm_root_of(f, sm_node_of(word, bits)),
                                  {end - first, 32 * x + first, 32 * x + end - 1, (uint32_t)y}};
            if (own.root == kept.root) {
                kept.extent = sm_joint_extent(kept.extent, own.extent);
                continue;
            }
            sm_add_share(f, own.root < kept.root ? kept : own);
            kept = own.root < kept.root ? own : kept;
        }
    }
    return kept;
}

SM_SHARED void sm_collect(const sm_forest *f, int x, int y) {
    const size_t word = (size_t)y * f->across + x;
    for (uint32_t bits = f->words[word]; bits; bits ^= sm_first_run(bits)) {
        const uint32_t node = sm_node_of(word, bits);
        if (f->parents[node] == node && f->extents[node].area >= f->min_area &&
            f->extents[node].area <= f->max_area)
            f->keys[SM_ADD_TO(f->count, 1)] = (uint64_t)~f->extents[node].area << 32 | node;
    }
}

SM_SHARED int sm_top_of(const sm_forest *f, uint32_t root) {
    return (int)(root / SM_WORD_NODES / f->across);
}

SM_SHARED sm_region sm_region_of(const sm_forest *f, int rank) {
    const uint32_t root = (uint32_t)f->keys[rank];
    const sm_region_extent e = f->extents[root];
    const int top = sm_top_of(f, root);
    const sm_region region = {(int)e.left, top, (int)(e.right - e.left) + 1,
                              (int)e.bottom - top + 1, e.area};
    return region;
}

/* False for a pixel that is in no region. */
SM_SHARED bool sm_root_at(const sm_forest *f, int x, int y, uint32_t *root) {
    const size_t word = (size_t)y * f->across + x / 32;
    const uint32_t own = 1U << x % 32;
    uint32_t bits = f->words[word];
    if (!(bits & own))
        return false;
    while (!(sm_first_run(bits) & own))
        bits ^= sm_first_run(bits);
    *root = sm_root_of(f, sm_node_of(word, bits));
    return true;
}

typedef struct {
    /* Plants, joins, clears, measures and collects, each for every word before the next. */
    void (*grow)(sm_lane *lane, const sm_forest *f);

    /* Sorts the `count` keys, and gives the regions of the first `listed`. */
    void (*rank)(sm_lane *lane, const sm_forest *f, int count, sm_region *regions, int listed);
} sm_forest_routines;

const sm_forest_routines *sm_forest_cpu(void);
const sm_forest_routines *sm_forest_cuda(void);
const sm_forest_routines *sm_forest_on(const sm_lane *lane);

size_t sm_forest_nodes(sm_shape shape);

/* Sets the call's estimates for a forest of its image. */
bool sm_plan_forest(sm_call *call, sm_error *error);

/* Takes `f` with its picture and its switches, and gives it its memory and its trees. */
void sm_grow_forest(sm_lane *lane, sm_forest *f);

SM_END_C
