/* Lists the scans of a progressive JPEG. libjpeg reads the first one's header, but the others' only
 * as it decodes. So this reads them, and leaves to libjpeg any file that is less than regular. */
#include <string.h>

#include "kernels/base/bytes.h"
#include "server/codecs/jpeg.h"

enum { DHT = 0xc4, SOS = 0xda, DRI = 0xdd, UNSEEN = -1, MOST_SEGMENTS = 4096, HIGHEST_SHIFT = 13 };

typedef struct {
    sm_jpeg_script *script;
    const sm_jpeg_first_scan *first;
    sm_jpeg_code codes[2][NUM_HUFF_TBLS]; /* DC and AC; one that is missing has no codes */
    int restart_interval;
    int8_t shifts[SM_JPEG_COMPONENTS][SM_JPEG_BLOCK]; /* of each coefficient's latest scan */
    const sm_cancel_token *cancel;
} reading;

static bool read_tables(reading *r, sm_bytes body) {
    while (body.size > 16) {
        const int kind = body.data[0] >> 4, number = body.data[0] & 15;
        size_t count = 0;
        for (int length = 1; length <= 16; length++)
            count += body.data[length];
        if (kind > 1 || number >= NUM_HUFF_TBLS || count > 256 || 17 + count > body.size)
            return false;
        memcpy(r->codes[kind][number].counts, body.data, 17);
        memcpy(r->codes[kind][number].symbols, body.data + 17, count);
        body = (sm_bytes){body.data + 17 + count, body.size - 17 - count};
    }
    return body.size == 0;
}

/* Whether a scan of a component holds the next bits of its coefficients. The DC comes first. */
static bool follows(reading *r, const sm_jpeg_progressive_scan *scan, int component) {
    int8_t *shifts = r->shifts[component];
    for (int k = scan->first; k <= scan->last; k++) {
        if (shifts[k] != (scan->refines ? scan->shift + 1 : UNSEEN))
            return false;
        shifts[k] = (int8_t)scan->shift;
    }
    return shifts[0] != UNSEEN;
}

static bool read_scan_header(reading *r, sm_bytes body, sm_jpeg_progressive_scan *scan) {
    const int count = body.size ? body.data[0] : 0;
    if (count == 0 || body.size != 4 + 2 * (size_t)count)
        return false;
    const uint8_t *band = body.data + 1 + 2 * count;
    const int high = band[2] >> 4;
    *scan = (sm_jpeg_progressive_scan){.first = band[0],
                                       .last = band[1],
                                       .shift = band[2] & 15,
                                       .refines = high > 0,
                                       .restart_interval = r->restart_interval};
    if (scan->last < scan->first || scan->last >= SM_JPEG_BLOCK || scan->shift > HIGHEST_SHIFT ||
        (scan->first == 0 ? scan->last > 0 : count > 1) || (high && high != scan->shift + 1))
        return false;
    const uint8_t *named = body.data + 1;
    for (int c = 0; c < r->script->frame.components && named < band; c++) {
        if (named[0] != r->first->ids[c])
            continue;
        const int table = scan->first ? named[1] & 15 : named[1] >> 4;
        if (table >= NUM_HUFF_TBLS || !follows(r, scan, c))
            return false;
        scan->components |= 1U << c;
        scan->codes[c] = r->codes[scan->first > 0][table];
        named += 2;
    }
    return named == band;
}

/* The first marker that is no restart; or NULL. */
static const uint8_t *end_of_scan(const uint8_t *at, const uint8_t *end,
                                  const sm_cancel_token *cancel) {
    for (unsigned turns = 1; at < end && (at = memchr(at, 0xff, end - at - 1)); at += 2, turns++) {
        if (at[1] != 0 && at[1] >> 3 != JPEG_RST0 >> 3)
            return at;
        if (turns % 4096 == 0 && sm_is_cancelled(cancel))
            break;
    }
    return NULL;
}

/* Returns where the scan ends, or NULL. */
static const uint8_t *read_scan(reading *r, sm_bytes header, const uint8_t *end) {
    sm_jpeg_script *script = r->script;
    const uint8_t *data = header.data + header.size;
    if (script->count == SM_JPEG_MOST_SCANS || (script->count == 0 && data != r->first->data) ||
        !read_scan_header(r, header, &script->scans[script->count]) ||
        !(end = end_of_scan(data, end, r->cancel)))
        return NULL;
    script->scans[script->count++].data = (sm_bytes){data, end - data};
    return end;
}

/* Returns where the next segment begins, or NULL. Before the first scan, libjpeg has read those of
 * other kinds. */
static const uint8_t *read_segment(reading *r, const uint8_t *at, const uint8_t *end) {
    const size_t length = end - at >= 4 && at[0] == 0xff ? sm_read_number(at + 2, 2, true) : 0;
    if (length < 2 || length + 2 > (size_t)(end - at))
        return NULL;
    const sm_bytes body = {at + 4, length - 2};
    const uint8_t *next = body.data + body.size;
    switch (at[1]) {
    case SOS:
        return read_scan(r, body, end);
    case DHT:
        return read_tables(r, body) ? next : NULL;
    case DRI:
        r->restart_interval = body.size == 2 ? (int)sm_read_number(body.data, 2, true) : 0;
        return body.size == 2 ? next : NULL;
    case JPEG_COM:
        return next;
    default:
        return r->script->count == 0 && at[1] >= 0xc0 && at[1] < 0xff &&
                       at[1] >> 3 != JPEG_RST0 >> 3
                   ? next
                   : NULL;
    }
}

/* libjpeg smooths a picture whose scans leave something out, so those are its own too. */
bool sm_jpeg_read_script(sm_bytes file, const sm_jpeg_first_scan *first, sm_jpeg_script *script,
                         const sm_cancel_token *cancel) {
    static const int8_t whole[SM_JPEG_COMPONENTS][SM_JPEG_BLOCK];
    reading r = {script, first, .cancel = cancel};
    const uint8_t *at = file.data + 2, *end = file.data + file.size;
    script->frame = first->frame;
    script->count = 0;
    memset(r.shifts, UNSEEN, sizeof r.shifts);
    for (int i = 0; at && i < MOST_SEGMENTS; i++, at = read_segment(&r, at, end))
        if (end - at >= 2 && at[0] == 0xff && at[1] == JPEG_EOI)
            return memcmp(r.shifts, whole, script->frame.components * sizeof *whole) == 0;
    return false;
}
