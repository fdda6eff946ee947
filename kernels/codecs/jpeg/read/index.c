/* Makes a progressive file's index: lays it out, and takes the scans through their walks. */
#include <string.h>

#include "kernels/codecs/jpeg/read/walk.h"

enum {
    SHORT_SCAN = 8 << 10, /* bytes; the host walks that in less time than its launches would take */
    RUN = 4096,           /* MCUs between two looks at the cancel token */
};

/* A scan's restart intervals, one after the other. */
typedef struct {
    sm_bytes rest; /* of the scan as the file has it */
    uint8_t *to;   /* where its intervals are joined, without stuffing */
    int mcus, interval;
    int first, count; /* of the MCUs in the run that is to be walked */
    sm_jpeg_walker walker;
    const sm_cancel_token *cancel;
} runs;

static runs runs_of(const sm_jpeg_progressive_scan *scan, int mcus, uint8_t *to,
                    const sm_cancel_token *cancel) {
    const int interval = scan->restart_interval ? scan->restart_interval : mcus;
    return (runs){scan->data, to, mcus, interval, .walker.bytes = to, .cancel = cancel};
}

/* Unstuffs the next interval, and checks the marker after it. */
static bool begin_interval(runs *r) {
    const uint32_t start = r->walker.end;
    const uint8_t *from = r->rest.data, *end = from + r->rest.size;
    uint8_t *to = r->to + start / 8;
    int marker = 0;
    for (unsigned turns = 1; from < end && !marker; turns++) {
        const uint8_t *escape = memchr(from, 0xff, end - from);
        to = mempcpy(to, from, (escape ? escape + 1 : end) - from);
        marker = escape ? escape[1] : 0;
        from = escape ? escape + 2 : end;
        if (turns % RUN == 0 && sm_is_cancelled(r->cancel))
            return false;
    }
    r->rest = (sm_bytes){from, end - from};
    r->walker = (sm_jpeg_walker){r->to, start, 8 * (uint32_t)(to - r->to - (marker != 0)), 0, {0}};
    return marker == (r->mcus - r->first > r->interval ? 0xd0 + r->first / r->interval % 8 : 0);
}

/* False at the scan's end, or where it is unsound: only in the first case is `first` then `mcus`.
 */
static bool next_run(runs *r) {
    const int next = r->first + r->count;
    const bool between = next % r->interval == 0 || next == r->mcus;
    if ((between && (r->walker.end - r->walker.at >= 8 || r->walker.ended)) ||
        sm_is_cancelled(r->cancel))
        return false;
    r->first = next;
    r->count = SM_MIN(SM_MIN(RUN, r->mcus - next), r->interval - next % r->interval);
    return r->count > 0 && (!between || begin_interval(r));
}

static bool make_table(sm_jpeg_table *table, const sm_jpeg_code *code, sm_jpeg_table_kind kind) {
    if (!sm_jpeg_code_is_sound(code, kind))
        return false;
    memset(table, 0, sizeof *table);
    sm_jpeg_fill_table(table, code, kind, 0, 1);
    return true;
}

static bool read_dc(const sm_jpeg_frame *f, const sm_jpeg_progressive_scan *scan, uint8_t *scratch,
                    int16_t *dc, const sm_cancel_token *cancel) {
    sm_jpeg_dc_scan s = {.refines = scan->refines};
    for (int c = 0; c < f->components; c++) {
        if (!(scan->components >> c & 1))
            continue;
        if (!s.refines && !make_table(&s.tables[s.count], &scan->codes[c], SM_JPEG_DC))
            return false;
        s.bands[s.count++] = sm_jpeg_band_of(f, scan, c);
    }
    s.columns = s.count == 1 ? s.bands->columns : sm_jpeg_mcus_across(f);
    runs r =
        runs_of(scan, s.count == 1 ? s.columns * s.bands->rows : sm_jpeg_mcus(f), scratch, cancel);
    while (next_run(&r))
        if (!sm_jpeg_walk_dc(&r.walker, &s, r.first, r.count, dc))
            return false;
    return r.first == r.mcus;
}

static bool index_ac(sm_jpeg_index *index, const sm_jpeg_indexed_scan *own,
                     const sm_jpeg_progressive_scan *scan, uint64_t *nonzero,
                     const sm_cancel_token *cancel) {
    static const uint8_t end_of_image[] = {0xff, 0xd9};
    sm_jpeg_table *table = SM_JPEG_PART(sm_jpeg_table, index, own->table);
    uint8_t *data = SM_JPEG_PART(uint8_t, index, own->data);
    if (!make_table(table, &scan->codes[own->band.component], SM_JPEG_BAND))
        return false;
    if (!own->starts) {
        memcpy(mempcpy(data, scan->data.data, scan->data.size), end_of_image, sizeof end_of_image);
        return true;
    }
    uint32_t *starts = SM_JPEG_PART(uint32_t, index, own->starts);
    sm_jpeg_ac_scan s;
    sm_jpeg_begin_ac(&s, own, table);
    runs r = runs_of(scan, own->band.columns * own->band.rows, data, cancel);
    while (next_run(&r))
        if (!sm_jpeg_walk_ac(&r.walker, &s, r.count, nonzero + r.first, starts + r.first))
            return false;
    return r.first == r.mcus;
}

/* The index */

static uint32_t take(size_t *size, size_t bytes) {
    const size_t at = *size;
    *size += SM_ROUND_UP(bytes, 16);
    return (uint32_t)at;
}

/* A scan that leaves out low bits is refined later. */
static bool needs_walking(const sm_jpeg_progressive_scan *scan) {
    return scan->refines || scan->shift > 0 || scan->data.size < SHORT_SCAN;
}

/* Returns the index's size, or 0 if that is past the limits. */
static size_t lay_out(const sm_jpeg_script *script, sm_jpeg_index *index) {
    const size_t blocks = sm_jpeg_blocks(&script->frame);
    size_t size = 0, noted = blocks * sizeof(int16_t), bytes = 0;
    take(&size, sizeof *index);
    *index = (sm_jpeg_index){script->frame, .dc = take(&size, noted)};
    for (const sm_jpeg_progressive_scan *s = script->scans; s < script->scans + script->count;
         s++) {
        bytes += s->data.size;
        if (s->first == 0)
            continue;
        sm_jpeg_indexed_scan *own = &index->scans[index->count++];
        own->band = sm_jpeg_band_of(&script->frame, s, __builtin_ctz(s->components));
        own->refines = s->refines;
        own->restart_interval = s->restart_interval;
        const size_t starts = sizeof(uint32_t) * own->band.columns * own->band.rows;
        own->table = take(&size, sizeof(sm_jpeg_table));
        own->starts = needs_walking(s) ? take(&size, starts) : 0;
        own->size = (uint32_t)s->data.size + 2;
        own->data = take(&size, s->data.size + SM_JPEG_WALK_MARGIN);
        noted += own->starts ? starts : 0;
    }
    return noted <= blocks * SM_JPEG_INDEX_BYTES && bytes < SM_JPEG_LARGEST / 2 && size <= INT32_MAX
               ? size
               : 0;
}

static size_t longest_dc_scan(const sm_jpeg_script *script) {
    size_t longest = 0;
    for (int i = 0; i < script->count; i++)
        longest = SM_MAX(longest, script->scans[i].first == 0 ? script->scans[i].data.size : 0);
    return longest;
}

/* `nonzero` has a zero for each block, and each component has a stretch of it. */
static bool read_scans(const sm_jpeg_script *script, sm_jpeg_index *index, uint64_t *nonzero,
                       uint8_t *scratch, const sm_cancel_token *cancel) {
    const sm_jpeg_frame *f = &script->frame;
    const sm_jpeg_indexed_scan *own = index->scans;
    int16_t *dc = SM_JPEG_PART(int16_t, index, index->dc);
    memset(dc, 0, sm_jpeg_blocks(f) * sizeof *dc);
    for (const sm_jpeg_progressive_scan *s = script->scans; s < script->scans + script->count;
         s++) {
        if (!(s->first == 0
                  ? read_dc(f, s, scratch, dc, cancel)
                  : index_ac(index, own, s, nonzero + (size_t)own->band.place * sm_jpeg_mcus(f),
                             cancel)))
            return false;
        own += s->first > 0;
    }
    return true;
}

bool sm_jpeg_make_index(const sm_jpeg_script *script, sm_buffer *to,
                        const sm_cancel_token *cancel) {
    sm_jpeg_index head;
    const size_t size = lay_out(script, &head);
    const size_t masks = sm_jpeg_blocks(&script->frame) * sizeof(uint64_t);
    if (size == 0 || !sm_buffer_reserve(to, size))
        return false;
    uint8_t *scratch = sm_host_alloc(masks + longest_dc_scan(script) + SM_JPEG_WALK_MARGIN);
    to->size = size;
    const bool sound = scratch && read_scans(script, memcpy(to->data, &head, sizeof head),
                                             memset(scratch, 0, masks), scratch + masks, cancel);
    sm_host_free(scratch);
    return sound;
}
