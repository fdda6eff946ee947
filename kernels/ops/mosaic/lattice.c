#include "kernels/ops/mosaic/lattice.h"

#include <string.h>

enum { MOST_WORK = 1 << 26 }; /* in cells */

static bool keeps_distance(const sm_mosaic_plan *p, sm_lattice l) {
    const sm_extent grid = sm_finest_grid(p);
    const int reach = SM_MIN(p->distance, grid.width - 1);
    for (int64_t bands = 1; bands * l.down <= SM_MIN(p->distance, grid.height - 1); bands++) {
        const int shift = (int)(bands * l.skew % l.across);
        if (SM_MIN(shift, l.across - shift) <= reach)
            return false;
    }
    return l.across > reach;
}

static int tiles_needed(const sm_mosaic *m, sm_lattice l, int *needs) {
    const sm_mosaic_plan *p = m->plan;
    int total = 0;
    memset(needs, 0, sizeof *needs * l.across * l.down);
    for (int cell = 0; cell < p->cell_count; cell++)
        needs[sm_class_of(l, m->cells[cell])]++;
    for (int i = 0; i < l.across * l.down; i++) {
        needs[i] = SM_CEIL_DIV(needs[i], p->uses);
        total += needs[i];
    }
    return total;
}

/* The smallest leaves the most choice of tiles. Others may waste fewer of their uses. */
int sm_find_lattice(const sm_mosaic *m, sm_lattice *lattice, int *needs) {
    const sm_mosaic_plan *p = m->plan;
    const sm_cancel_token *cancel = m->lane->cancel;
    const sm_extent grid = sm_finest_grid(p);
    *lattice =
        (sm_lattice){SM_MIN(p->distance + 1, grid.width), SM_MIN(p->distance + 1, grid.height), 0};
    const int smallest = lattice->across * lattice->down;
    int fewest = tiles_needed(m, *lattice, needs), work = 0;
    for (int classes = p->tile_count;
         classes >= smallest && work < MOST_WORK && !sm_is_cancelled(cancel); classes--) {
        for (int down = SM_MIN(classes, grid.height); down > 0; down--, work++) {
            for (int skew = 0; classes % down == 0 && skew < classes / down; skew++, work++) {
                if (fewest <= p->tile_count || work >= MOST_WORK)
                    return fewest;
                if (!keeps_distance(p, (sm_lattice){classes / down, down, skew}))
                    continue;
                if (sm_is_cancelled(cancel))
                    return fewest;
                *lattice = (sm_lattice){classes / down, down, skew};
                const int needed = tiles_needed(m, *lattice, needs);
                fewest = SM_MIN(fewest, needed);
                work += p->cell_count + classes;
            }
        }
    }
    return fewest;
}
