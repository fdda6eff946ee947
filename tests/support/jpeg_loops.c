#include "tests/support/jpeg_loops.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/codecs/jpeg/read/progressive.h"
#include "kernels/codecs/jpeg/read/shrink.h"
#include "server/codecs/jpeg.h"

static void *zeros(size_t count, size_t size) {
    void *block = calloc(count, size);
    if (!block)
        abort();
    return block;
}

static bool unstuff(sm_bytes scan, const sm_jpeg_stream *s, uint8_t *to, uint32_t *starts) {
    uint32_t size = 0, interval = 0;
    for (size_t at = 0; at + 1 < scan.size && interval < s->intervals; at++) {
        const uint8_t byte = scan.data[at], code = byte == 0xff ? scan.data[++at] : 0;
        if (code == 0)
            to[size++] = byte;
        else if (code == sm_jpeg_marker_after(s, interval))
            starts[++interval] = size;
        else
            return false;
    }
    return starts[s->intervals] > 0;
}

/* Each piece is walked from a guess as well, as on the device, where it must stay in bounds. If
 * `careless`, every third keeps that guess, which the last pass must find or survive. */
static bool read_coefficients(const sm_jpeg_stream *s, bool careless, int16_t *coefficients) {
    const uint32_t count = sm_jpeg_piece_count(s);
    sm_jpeg_state *entries = zeros(count + 1, sizeof *entries);
    sm_jpeg_counts *before = zeros(count + 1, sizeof *before);
    for (uint32_t i = 0; i < count; i++) {
        sm_jpeg_walk(s, sm_jpeg_piece_at(s, i), &(sm_jpeg_state){0}, NULL, NULL);
        entries[i + 1] = careless && i % 3 == 2 ? 0 : entries[i];
        before[i + 1] = before[i];
        sm_jpeg_walk(s, sm_jpeg_piece_at(s, i), &entries[i + 1], &before[i + 1], NULL);
    }
    bool sound = true;
    for (uint32_t i = 0; i < count; i++) {
        const sm_jpeg_piece piece = sm_jpeg_piece_at(s, i);
        const sm_jpeg_claim claim = {entries[i], entries[i + 1], before[piece.first], before[i],
                                     before[i + 1]};
        sound &= sm_jpeg_write_piece(s, piece, &claim, coefficients);
    }
    free(entries);
    free(before);
    return sound;
}

/* A careless pass that fails may have written anything, so it writes to a copy. */
static bool read_scan(sm_jpeg_stream s, sm_bytes data, int16_t *coefficients, size_t size) {
    uint32_t *words = zeros(data.size + SM_JPEG_OVERREAD, 1);
    uint32_t *starts = zeros(s.intervals + 1, sizeof *starts);
    int16_t *copy = memcpy(zeros(size, 1), coefficients, size);
    s.words = words;
    s.starts = starts;
    bool sound = unstuff(data, &s, (uint8_t *)words, starts);
    if (sound && read_coefficients(&s, true, copy))
        memcpy(coefficients, copy, size);
    else
        sound = sound && read_coefficients(&s, false, coefficients);
    free(words);
    free(starts);
    free(copy);
    return sound;
}

static void write_pixels(const sm_jpeg_frame *f, const sm_jpeg_planes *planes, const sm_image *to) {
    const size_t pitch = SM_ROUND_UP(f->width, SM_JPEG_RUN);
    uint32_t *stored = zeros(pitch * f->height, sizeof *stored);
    for (int y = 0; y < f->height; y++)
        for (int x = 0; x < f->width; x += SM_JPEG_RUN)
            sm_jpeg_run(f, f->across, f->down, planes, (sm_point){x, y}, stored + y * pitch + x);
    for (int y = 0; y < to->shape.height; y++) {
        for (int x = 0; x < to->shape.width; x++) {
            const sm_point at = sm_stored_point(f->orientation, f->width, f->height, x, y);
            memcpy(sm_row(to, y) + x * f->components, stored + at.y * pitch + at.x, f->components);
        }
    }
    free(stored);
}

static bool restore(const sm_jpeg_frame *f, const int16_t *coefficients, const sm_image *to) {
    const sm_jpeg_planes planes = sm_jpeg_planes_in(f, zeros(sm_jpeg_blocks(f), SM_JPEG_BLOCK));
    bool sound = true;
    for (int i = 0; i < sm_jpeg_blocks(f); i++)
        sound &= (f->halvings ? sm_jpeg_shrink_block : sm_jpeg_restore_block)(
            f, i, coefficients + (size_t)i * SM_JPEG_BLOCK, &planes);
    const sm_jpeg_frame shrunk = sm_jpeg_shrunk_frame(f);
    if (sound)
        write_pixels(&shrunk, &planes, to);
    free(planes.data[0]);
    return sound;
}

static size_t coefficients_size(const sm_jpeg_frame *f) {
    return sizeof(int16_t) * SM_JPEG_BLOCK * sm_jpeg_blocks(f);
}

static bool decode_baseline(const sm_jpeg_scan *scan, const sm_image *to) {
    sm_jpeg_stream s;
    if (!sm_jpeg_plan_stream(scan, &s))
        return false;
    const size_t size = coefficients_size(&scan->frame);
    int16_t *coefficients = zeros(size, 1);
    sm_jpeg_table *tables = zeros(s.table_count, sizeof *tables);
    for (int i = 0; i < s.table_count; i++)
        sm_jpeg_fill_table(&tables[i], &scan->codes[i / 2][i % 2], i % 2 ? SM_JPEG_AC : SM_JPEG_DC,
                           0, 1);
    s.tables = tables;
    const bool sound =
        read_scan(s, scan->data, coefficients, size) && restore(&scan->frame, coefficients, to);
    free(tables);
    free(coefficients);
    return sound;
}

static bool decode_progressive(const sm_jpeg_index *index, const sm_image *to) {
    const size_t size = coefficients_size(&index->frame);
    int16_t *coefficients = zeros(size, 1);
    bool sound = true;
    for (int i = 0; i < sm_jpeg_blocks(&index->frame); i++)
        sm_jpeg_read_block(index, i, coefficients + (size_t)i * SM_JPEG_BLOCK);
    for (const sm_jpeg_indexed_scan *s = index->scans; s < index->scans + index->count; s++) {
        sm_jpeg_stream band = sm_jpeg_plan_band(&s->band, s->restart_interval, s->size);
        const sm_bytes data = {SM_JPEG_PART(uint8_t, index, s->data), s->size};
        band.tables = SM_JPEG_PART(sm_jpeg_table, index, s->table);
        sound = sound && (s->starts || read_scan(band, data, coefficients, size));
    }
    sound = sound && restore(&index->frame, coefficients, to);
    free(coefficients);
    return sound;
}

bool jpeg_decode_in_loops(sm_bytes file, const sm_header *header, const sm_image *to) {
    sm_jpeg_scan scan;
    sm_buffer index = {0};
    if (!header->needs_preparing)
        return sm_jpeg_read_scan_as_planned(file, header, &scan) && decode_baseline(&scan, to);
    const bool sound = sm_jpeg_index_as_planned(file, header, &index, NULL) &&
                       decode_progressive((const sm_jpeg_index *)index.data, to);
    sm_buffer_free(&index);
    return sound;
}
