#include "kernels/codecs/jpeg/packed_scan.h"

#include <string.h>

enum { FIRST_RESTART = 0xd0, END_OF_IMAGE = 0xd9, SHORTEST_TAIL = 16 };

static uint16_t meaning_of(int length, int symbol, bool dc) {
    const int size = symbol & 15, zeros = symbol >> 4;
    const int advance = dc || size || zeros == 15 ? zeros + 1 : SM_JPEG_END_OF_BLOCK;
    return (uint16_t)((length + size) | size << 5 | advance << 9);
}

/* Refuses the tables that libjpeg refuses. */
static bool build_table(sm_jpeg_table *table, const sm_jpeg_code *given, bool dc) {
    memset(table, 0, sizeof *table);
    for (int length = 1, code = 0, index = 0; length <= 16; length++, code *= 2) {
        const int count = given->counts[length], spare = SM_JPEG_FAST_BITS - length;
        if (index + count > 256 || code + count >= 1 << length)
            return false;
        table->offsets[length] = index - code;
        for (int i = 0; i < count; i++, code++, index++) {
            if (dc && given->symbols[index] > 15)
                return false;
            const uint16_t meaning = meaning_of(length, given->symbols[index], dc);
            table->meanings[index] = meaning;
            for (int rest = 0; spare >= 0 && rest < 1 << spare; rest++)
                table->fast[code << spare | rest] = meaning;
        }
        table->limits[length] = (uint32_t)code << (16 - length);
    }
    return true;
}

/* Copies up to the next marker and moves past it. Returns its code, or -1 if there is none. */
static int unstuff(sm_bytes *from, uint8_t **to) {
    const uint8_t *at = from->data, *const end = at + from->size;
    for (const uint8_t *mark; (mark = memchr(at, 0xff, end - at)) && mark + 1 < end;) {
        memcpy(*to, at, mark + 1 - at);
        *to += mark - at + (mark[1] == 0);
        at = mark + 2;
        if (mark[1] != 0) {
            *from = (sm_bytes){at, end - at};
            return mark[1];
        }
    }
    return -1;
}

/* Returns the stream's size, or 0. */
static size_t cut(sm_bytes data, size_t intervals, sm_jpeg_piece *pieces, uint8_t *bytes,
                  uint32_t *piece_count) {
    uint8_t *to = bytes;
    uint32_t count = 0;
    for (size_t interval = 0; interval < intervals; interval++) {
        size_t start = to - bytes;
        const int expected = interval + 1 < intervals ? FIRST_RESTART + interval % 8 : END_OF_IMAGE;
        if (unstuff(&data, &to) != expected)
            return 0;
        const uint32_t first = count;
        do {
            pieces[count++] = (sm_jpeg_piece){(uint32_t)(8 * start), first};
            start += SM_JPEG_PIECE;
        } while (start + SHORTEST_TAIL <= (size_t)(to - bytes));
    }
    pieces[count] = (sm_jpeg_piece){(uint32_t)(8 * (to - bytes)), count};
    *piece_count = count;
    return to - bytes;
}

bool sm_jpeg_pack(const sm_jpeg_scan *scan, sm_buffer *packed_scan, sm_jpeg_stream *stream) {
    const sm_jpeg_frame *f = &scan->frame;
    const int mcus = sm_jpeg_mcus(f);
    const int interval = f->restart_interval ? SM_MIN(f->restart_interval, mcus) : mcus;
    const size_t intervals = SM_CEIL_DIV(mcus, interval);
    const size_t tables_size = sizeof(sm_jpeg_table) * 2 * SM_JPEG_COMPONENTS;
    const size_t head =
        tables_size + (scan->data.size / SM_JPEG_PIECE + intervals + 1) * sizeof(sm_jpeg_piece);
    /* A block takes at least two bits, so a shorter file can't be whole. */
    if (scan->data.size > SM_JPEG_LARGEST || scan->data.size < (size_t)sm_jpeg_blocks(f) / 4 ||
        !sm_buffer_reserve(packed_scan, head + scan->data.size + SM_JPEG_OVERREAD))
        return false;

    sm_jpeg_table *tables = (sm_jpeg_table *)packed_scan->data;
    sm_jpeg_piece *pieces = (sm_jpeg_piece *)(packed_scan->data + tables_size);
    for (int i = 0; i < 2 * f->components; i++)
        if (!build_table(&tables[i], &scan->codes[i / 2][i % 2], i % 2 == 0))
            return false;
    *stream = (sm_jpeg_stream){.tables = tables,
                               .pieces = pieces,
                               .words = (const uint32_t *)(packed_scan->data + head),
                               .blocks = sm_jpeg_blocks(f),
                               .interval_blocks = interval * sm_jpeg_mcu_blocks(f),
                               .luma_blocks = f->across * f->down,
                               .mcu_blocks = sm_jpeg_mcu_blocks(f)};
    const size_t size =
        cut(scan->data, intervals, pieces, packed_scan->data + head, &stream->piece_count);
    memset(packed_scan->data + head + size, 0, SM_JPEG_OVERREAD);
    packed_scan->size = head + size + SM_JPEG_OVERREAD;
    return size > 0;
}

size_t sm_jpeg_scratch(sm_shape shape, size_t size) {
    const size_t area = SM_ROUND_UP((size_t)shape.width, 16) * SM_ROUND_UP(shape.height, 16);
    const size_t pieces = size / SM_JPEG_PIECE + area / SM_JPEG_BLOCK;
    return SM_MIB + size + area * shape.channels * (sizeof(int16_t) + 1) +
           pieces * (sizeof(sm_jpeg_piece) + 2 * sizeof(sm_jpeg_state) + sizeof(sm_jpeg_counts));
}
