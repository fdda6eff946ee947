/* From choices to the measurements and the picture. Only the tiles that are used are read, a batch
 * at a time, and scaled into an atlas on the lane. */
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "kernels/ops/mosaic/parts.h"

enum { BATCH_TILES = 1024, BATCH_BYTES = 4 << 20 };
_Static_assert(BATCH_BYTES >= 3 * SM_MAX_TILE_SIZE * SM_MAX_TILE_SIZE, "a tile fits a batch");

typedef struct {
    sm_source sources[BATCH_TILES];
    uint8_t pixels[BATCH_BYTES];
} batch;

typedef struct {
    sm_label label; /* in the measurements */
    size_t name_size;
    uint8_t mean[3];
} used_tile;

typedef struct {
    const sm_mosaic *mosaic;
    int *slots; /* by tile: its place among the used ones, plus 1 */
    used_tile *used;
    int used_count;
    sm_buffer measurements;

    /* For drawing. */
    uint8_t *atlas;
    batch *host, *copy;
    int scaled, waiting;
    uint32_t waiting_size;
} laying;

static size_t square_size(const sm_mosaic_plan *p) {
    return 3 * (size_t)p->tile_size * p->tile_size;
}

size_t sm_laying_memory(const sm_mosaic_plan *p) {
    return sizeof(batch) + SM_MIN(p->tile_count, sm_cell_count(p)) * square_size(p) +
           sm_cell_count(p) * sizeof(sm_placement);
}

size_t sm_measurements_memory(const sm_mosaic_plan *p) {
    return sm_cell_count(p) * sizeof(struct sm_mosaic_cell) +
           SM_MIN(p->tile_count, sm_cell_count(p)) * (size_t)SM_ORDINARY_NAME;
}

static void scale_batch(laying *l) {
    const sm_mosaic *m = l->mosaic;
    sm_lane_copy(m->lane, l->copy, l->host, offsetof(batch, pixels) + l->waiting_size);
    m->routines->scale(m->lane, l->atlas + l->scaled * square_size(m->plan), m->plan->tile_size,
                       l->copy->sources, l->waiting, l->copy->pixels);
    sm_lane_wait(m->lane);
    sm_lane_go_on(m->lane);
    l->scaled += l->waiting;
    l->waiting = 0;
    l->waiting_size = 0;
}

static void add_to_batch(laying *l, const sm_tile *tile) {
    const uint32_t size = 3 * tile->side * tile->side;
    if (l->waiting == BATCH_TILES || l->waiting_size + size > BATCH_BYTES)
        scale_batch(l);
    l->host->sources[l->waiting++] = (sm_source){l->waiting_size, tile->side};
    memcpy(l->host->pixels + l->waiting_size, tile->pixels, size);
    l->waiting_size += size;
}

static void label_used(laying *l, const sm_label *labels) {
    for (int i = 0, slot = 0; i < l->mosaic->plan->tile_count; i++) {
        if (!l->slots[i])
            continue;
        const char *name = (const char *)labels + labels[i].name;
        l->used[slot].label = (sm_label){labels[i].id, l->measurements.size};
        if (!sm_write_string(&l->measurements, name) || !sm_buffer_append(&l->measurements, "", 1))
            (void)sm_fail_memory(&l->mosaic->lane->error);
        l->used[slot].name_size = l->measurements.size - l->used[slot].label.name;
        l->slots[i] = ++slot;
    }
}

static void take_tile(void *context, const sm_tile *tile) {
    laying *l = context;
    memcpy(l->used[l->scaled + l->waiting].mean, tile->patches, sizeof l->used->mean);
    add_to_batch(l, tile);
}

static bool fill_atlas(laying *l, sm_tiles *tiles) {
    sm_lane *lane = l->mosaic->lane;
    for (int first = 0; first < l->used_count; first += SM_TILES_AT_ONCE) {
        const int count = SM_MIN(SM_TILES_AT_ONCE, l->used_count - first);
        int64_t ids[SM_TILES_AT_ONCE] = {0};
        for (int i = 0; i < count; i++)
            ids[i] = l->used[first + i].label.id;
        if (!sm_lane_go_on(lane) ||
            !tiles->read_some(tiles, ids, count, take_tile, l, &lane->error))
            return false;
    }
    scale_batch(l);
    return sm_lane_ok(lane);
}

/* Returns the most JSON that the cells take. */
static size_t fill_measurements(const laying *l) {
    const sm_mosaic *m = l->mosaic;
    sm_mosaic_measurements *t = (sm_mosaic_measurements *)l->measurements.data;
    size_t text = 0;
    *t = (sm_mosaic_measurements){.plan = *m->plan, .tiles_used = l->used_count};
    for (int i = 0; i < sm_cell_count(m->plan); i++) {
        const sm_choice choice = m->choices[i];
        const used_tile *tile = &l->used[l->slots[sm_tile_of(choice)] - 1];
        t->cells[i] = (struct sm_mosaic_cell){tile->label, sm_cost_of(choice), choice & 1};
        t->total_cost += sm_cost_of(choice);
        text += SM_CELL_TEXT + tile->name_size;
    }
    return text;
}

static void blend(const laying *l, sm_placement *cells, const uint8_t *patches_on_lane) {
    const sm_mosaic *m = l->mosaic;
    const int count = sm_cell_count(m->plan), each = m->plan->grid.cuts * m->plan->grid.cuts;
    uint8_t *patches = sm_mosaic_array(m, count, 3 * (size_t)each);
    sm_lane_copy(m->lane, patches, patches_on_lane, 3 * (size_t)each * count);
    const bool ok = sm_lane_wait(m->lane) && patches;
    for (int i = 0; ok && i < count && (i % SM_CELL_PACE || sm_lane_go_on(m->lane)); i++) {
        for (int c = 0; c < 3; c++) {
            double sum = 0;
            for (int j = 0; j < each; j++)
                sum += patches[3 * ((size_t)i * each + j) + c];
            cells[i].shift[c] = (int16_t)lround(m->plan->blend *
                                                (sum / each - l->used[cells[i].slot >> 1].mean[c]));
        }
    }
    free(patches);
}

static void draw(const laying *l, const sm_image *to, const uint8_t *patches) {
    const sm_mosaic *m = l->mosaic;
    const int count = sm_cell_count(m->plan);
    sm_placement *cells = sm_mosaic_array(m, count, sizeof *cells);
    if (!cells)
        return;
    for (int i = 0; i < count; i++)
        cells[i].slot = (l->slots[sm_tile_of(m->choices[i])] - 1) << 1 | (m->choices[i] & 1);
    if (m->plan->blend > 0)
        blend(l, cells, patches);
    const sm_placement *copy = sm_lane_upload(m->lane, cells, count * sizeof *cells);
    if (copy)
        m->routines->compose(m->lane, to, copy, l->atlas, m->plan->tile_size);
    sm_lane_wait(m->lane);
    free(cells);
}

static bool prepare(laying *l, bool drawing) {
    const sm_mosaic *m = l->mosaic;
    const int cells = sm_cell_count(m->plan);
    l->slots = sm_mosaic_array(m, m->plan->tile_count, sizeof *l->slots);
    l->used = sm_mosaic_array(m, SM_MIN(m->plan->tile_count, cells), sizeof *l->used);
    if (!l->slots || !l->used)
        return false;
    for (int i = 0; i < cells; i++) {
        l->used_count += !l->slots[sm_tile_of(m->choices[i])];
        l->slots[sm_tile_of(m->choices[i])] = 1;
    }
    const size_t fixed = sizeof(sm_mosaic_measurements) + cells * sizeof(struct sm_mosaic_cell);
    if (!sm_buffer_reserve(&l->measurements, fixed + SM_ORDINARY_NAME * (size_t)l->used_count) ||
        (drawing && !(l->host = sm_host_alloc(sizeof *l->host))))
        return sm_fail_memory(&m->lane->error);
    l->measurements.size = fixed;
    if (drawing) {
        l->copy = sm_lane_alloc(m->lane, sizeof *l->copy);
        l->atlas = sm_lane_alloc(m->lane, l->used_count * square_size(m->plan));
    }
    return sm_lane_ok(m->lane);
}

void sm_lay_tiles(const sm_mosaic *m, sm_call *call, const sm_label *labels, const uint8_t *patches,
                  const sm_image *to) {
    laying l = {.mosaic = m};
    if (prepare(&l, to->data != NULL)) {
        label_used(&l, labels);
        call->text = fill_measurements(&l);
        call->host_scratch += 2 * SM_MAX(l.measurements.size, sm_measurements_memory(m->plan)) -
                              2 * sm_measurements_memory(m->plan);
        if (l.atlas && fill_atlas(&l, (sm_tiles *)call->set))
            draw(&l, to, patches);
    }
    sm_host_free(call->measurements);
    call->measurements = l.measurements.data;
    sm_host_free(l.host);
    free(l.used);
    free(l.slots);
}
