/* From choices to the measurements, which have all that the result and the drawing need. */
#include <string.h>

#include "kernels/ops/mosaic/parts.h"

static size_t labels_offset(const sm_mosaic_plan *p) {
    return sizeof(sm_mosaic_measurements) +
           (size_t)SM_ROUND_UP(p->cell_count, 2) * sizeof(struct sm_filled_cell);
}

size_t sm_measurements_memory(const sm_mosaic_plan *p) {
    return labels_offset(p) +
           SM_MIN(p->tile_count, p->cell_count) * (sizeof(sm_label) + SM_ORDINARY_NAME);
}

/* Gives each tile that is used its place among those, plus 1, and returns how many there are. */
static int number_used(const sm_mosaic *m, int *places) {
    int count = 0;
    for (int i = 0; i < m->plan->cell_count; i++)
        places[sm_tile_of(m->choices[i])] = 1;
    for (int i = 0; i < m->plan->tile_count; i++)
        places[i] = places[i] ? ++count : 0;
    return count;
}

static bool label_used(const sm_mosaic_plan *p, const int *places, const sm_label *labels,
                       sm_buffer *to) {
    for (int i = 0; i < p->tile_count; i++) {
        if (!places[i])
            continue;
        ((sm_label *)(to->data + labels_offset(p)))[places[i] - 1] =
            (sm_label){labels[i].id, to->size, i};
        const char *name = (const char *)labels + labels[i].name;
        if (!sm_buffer_append(to, name, strlen(name) + 1))
            return false;
    }
    return true;
}

/* Returns the most JSON that the cells take. `size` is that of the whole block. */
static size_t fill_cells(const sm_mosaic *m, const int *places, sm_mosaic_measurements *t,
                         size_t size) {
    const sm_label *used = sm_used_tiles(t);
    size_t text = 0;
    for (int i = 0; i < m->plan->cell_count; i++) {
        const sm_choice choice = m->choices[i];
        const int tile = places[sm_tile_of(choice)] - 1;
        t->cells[i] =
            (struct sm_filled_cell){m->cells[i], tile, sm_cost_of(choice), .flipped = choice & 1};
        t->total_cost += sm_cost_of(choice);
        text += SM_CELL_TEXT + (tile + 1 < t->tiles_used ? used[tile + 1].name : size) -
                used[tile].name;
    }
    return text;
}

static void add_up_patches(const sm_mosaic *m, sm_mosaic_measurements *t, const uint8_t *on_lane) {
    const size_t count = m->plan->cell_count,
                 each = 3 * (size_t)m->plan->grid.cuts * m->plan->grid.cuts;
    uint8_t *patches = sm_mosaic_array(m, count, each);
    sm_lane_copy(m->lane, patches, on_lane, each * count);
    const bool ok = sm_lane_wait(m->lane) && patches;
    for (size_t i = 0; ok && i < count && (i % SM_CELL_PACE || sm_lane_go_on(m->lane)); i++)
        for (size_t j = 0; j < each; j += 3)
            for (int c = 0; c < 3; c++)
                t->cells[i].sums[c] += patches[i * each + j + c];
    sm_host_free(patches);
}

void sm_measure(const sm_mosaic *m, sm_call *call, const sm_label *labels, const uint8_t *patches) {
    const sm_mosaic_plan *p = m->plan;
    const size_t planned = sm_measurements_memory(p);
    int *places = sm_mosaic_array(m, p->tile_count, sizeof *places);
    if (!places)
        return;
    const int used = number_used(m, places);
    sm_buffer block = {0};
    const bool has_room = sm_buffer_reserve(&block, planned);
    block.size = labels_offset(p) + used * sizeof(sm_label);
    if (has_room && label_used(p, places, labels, &block)) {
        sm_mosaic_measurements *t = (sm_mosaic_measurements *)block.data;
        *t = (sm_mosaic_measurements){.plan = *p, .tiles_used = used};
        call->text = fill_cells(m, places, t, block.size);
        call->host_scratch += 2 * (SM_MAX(block.size, planned) - planned);
        if (p->blend > 0)
            add_up_patches(m, t, patches);
    } else {
        (void)sm_fail_memory(&m->lane->error);
    }
    sm_host_free(call->measurements);
    call->measurements = block.data;
    sm_host_free(places);
}
