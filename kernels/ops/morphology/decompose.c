/* A line is one pass, and a rectangle two. Other elements are cut into horizontal runs (after
 * Urbach and Wilkinson): level k of a table holds the minimum of the 2^k pixels from each pixel on,
 * so a run of any width is two taps into one level. Runs stacked high are rectangles again. */
#include "kernels/ops/morphology/decompose.h"

#include <stdlib.h>

enum {
    FEW_TAPS = 16, /* so few are read directly, in one pass */
    TALL_BOX = 16, /* from this height on, two lines cost less than two taps a row */
    MARGIN = 128,  /* no run starts further left than this */
};

static sm_pass between(const sm_pass *like, sm_plane to, sm_plane from) {
    sm_pass pass = *like;
    pass.to = to;
    pass.from = from;
    return pass;
}

static void by_line(const sm_morph *m, const sm_pass *pass, sm_line line) {
    if (line.length >= SM_SHORTEST_LINE) {
        m->passes->line(m->lane, pass, line);
        return;
    }
    sm_tap taps[SM_SHORTEST_LINE] = {{0}};
    for (int i = 0; i < line.length; i++)
        taps[i] = (sm_tap){line.first.x + i * line.step.x, line.first.y + i * line.step.y};
    m->passes->taps(m->lane, pass, taps, line.length, false);
}

static void by_box(const sm_morph *m, const sm_pass *pass, sm_box box) {
    sm_plane across;
    if (box.height == 1) {
        by_line(m, pass, (sm_line){{box.x, box.y}, {1, 0}, box.width});
    } else if (box.width == 1) {
        by_line(m, pass, (sm_line){{box.x, box.y}, {0, 1}, box.height});
    } else if (sm_plane_alloc(m->lane, &across, pass->to.size, pass->to.rows)) {
        const sm_pass first = between(pass, across, pass->from);
        const sm_pass second = between(pass, pass->to, across);
        by_line(m, &first, (sm_line){{box.x, 0}, {1, 0}, box.width});
        by_line(m, &second, (sm_line){{0, box.y}, {0, 1}, box.height});
        sm_lane_free(m->lane, across.data);
    }
}

/* Lists the element's taps if it has few; else returns -1. */
static int few_taps(const sm_element *element, sm_tap taps[FEW_TAPS]) {
    int count = 0;
    for (const sm_box *box = element->boxes; box < element->boxes + element->count; box++) {
        if ((int64_t)box->width * box->height > FEW_TAPS - count)
            return -1;
        for (int i = 0; i < box->width * box->height; i++)
            taps[count++] = (sm_tap){box->x + i % box->width, box->y + i / box->width};
    }
    return count;
}

/* Returns whether it wrote to the destination. */
static bool by_tall_boxes(const sm_morph *m, const sm_pass *pass) {
    static const sm_tap here = {0, 0};
    bool written = false;
    for (int i = 0; i < m->element.count; i++) {
        const sm_box box = m->element.boxes[i];
        sm_plane part;
        if (box.height < TALL_BOX)
            continue;
        if (!written) {
            by_box(m, pass, box);
        } else if (sm_plane_alloc(m->lane, &part, pass->to.size, pass->to.rows)) {
            const sm_pass make = between(pass, part, pass->from);
            const sm_pass merge = between(pass, pass->to, part);
            by_box(m, &make, box);
            m->passes->taps(m->lane, &merge, &here, 1, true);
            sm_lane_free(m->lane, part.data);
        }
        written = true;
    }
    return written;
}

/* Lists the taps for all but the tall boxes, and returns their number. */
static int list_spans(sm_spans *spans, const sm_element *element) {
    int count = 0;
    for (int level = 0; level < SM_SPAN_LEVELS; level++) {
        const int span = 1 << level;
        for (const sm_box *box = element->boxes; box < element->boxes + element->count; box++) {
            if (box->height >= TALL_BOX || box->width < span || box->width >= 2 * span)
                continue;
            for (int y = box->y; y < box->y + box->height; y++) {
                spans->taps[count++] = (sm_tap){box->x, y};
                if (box->width > span)
                    spans->taps[count++] = (sm_tap){box->x + box->width - span, y};
            }
        }
        spans->ends[level] = count;
    }
    return count;
}

/* A table's pixel `margin` is the image's first, so the taps are moved by that. */
static void by_tables(const sm_morph *m, const sm_pass *pass, sm_spans *spans, bool written) {
    const int next_margin = SM_MIN(MARGIN, pass->to.size / pass->pixel);
    sm_plane table = pass->from;
    for (int level = 0, first = 0, margin = 0;; first = spans->ends[level++]) {
        const int end = spans->ends[level];
        for (int i = first; i < end; i++)
            spans->taps[i].x += margin;
        if (first < end) {
            const sm_pass gather = between(pass, pass->to, table);
            m->passes->taps(m->lane, &gather, spans->taps + first, end - first, written);
            written = true;
        }
        sm_plane next;
        if (end == spans->ends[SM_SPAN_LEVELS - 1] ||
            !sm_plane_alloc(m->lane, &next, pass->to.size + next_margin * pass->pixel,
                            pass->to.rows))
            return;
        const sm_tap pair[] = {{margin - next_margin, 0}, {margin - next_margin + (1 << level), 0}};
        const sm_pass double_up = between(pass, next, table);
        m->passes->taps(m->lane, &double_up, pair, 2, false);
        if (level > 0)
            sm_lane_free(m->lane, table.data);
        table = next;
        margin = next_margin;
    }
}

static void by_runs(const sm_morph *m, const sm_pass *pass, bool written) {
    sm_spans spans = {malloc(sizeof *spans.taps * 2 * TALL_BOX * m->element.count), {0}};
    if (!spans.taps)
        (void)sm_fail_memory(&m->lane->error);
    else if (list_spans(&spans, &m->element) > 0 &&
             !(m->passes->spans && m->passes->spans(m->lane, pass, &spans, written)))
        by_tables(m, pass, &spans, written);
    free(spans.taps);
}

static void by_element(const sm_morph *m, const sm_pass *pass) {
    const sm_element *element = &m->element;
    const uint64_t mark = sm_lane_mark(m->lane);
    sm_tap taps[FEW_TAPS] = {{0}};
    const int count = few_taps(element, taps);
    if (element->slope && element->count == 1) {
        const sm_box box = element->boxes[0];
        const int x = element->slope > 0 ? box.x : box.x + box.width - 1;
        by_line(m, pass, (sm_line){{x, box.y}, {element->slope, 1}, box.height});
    } else if (element->count == 1 && (count < 0 || count > 9)) {
        by_box(m, pass, element->boxes[0]);
    } else if (count >= 0) {
        m->passes->taps(m->lane, pass, taps, count, false);
    } else {
        by_runs(m, pass, by_tall_boxes(m, pass));
    }
    sm_lane_release(m->lane, mark);
}

static sm_plane plane_of(const sm_image *image) {
    return (sm_plane){image->data, image->stride, sm_row_size(image->shape), image->shape.height};
}

static uint64_t flip_for(sm_dtype dtype, bool dilate) {
    static const uint64_t signs[SM_DTYPE_COUNT] = {
        [SM_S8] = 0x8080808080808080, [SM_S16] = 0x8000800080008000, [SM_S32] = 0x8000000080000000};
    return sm_dtype_is_float(dtype) ? 0 : dilate ? ~signs[dtype] : signs[dtype];
}

void sm_morph_apply(sm_morph *m, const sm_image *to, const sm_image *from, bool dilate) {
    const sm_shape shape = to->shape;
    const bool keyed = sm_dtype_is_float(shape.dtype);
    const uint64_t mark = sm_lane_mark(m->lane);
    const sm_pass whole = {plane_of(to), plane_of(from), sm_dtype_size(shape.dtype),
                           sm_pixel_size(shape), flip_for(shape.dtype, dilate)};

    /* The passes go back and forth between two planes, and end in the first. */
    sm_plane planes[2] = {whole.to}, source = whole.from;
    if ((keyed || m->iterations > 1) &&
        !sm_plane_alloc(m->lane, &planes[1], whole.to.size, whole.to.rows))
        return;
    if (keyed) {
        const sm_pass pass = between(&whole, planes[m->iterations % 2], source);
        m->passes->keys(m->lane, &pass, dilate, false);
        source = pass.to;
    }
    for (int left = m->iterations - 1; left >= 0 && sm_lane_go_on(m->lane); left--) {
        const sm_pass pass = between(&whole, planes[left % 2], source);
        by_element(m, &pass);
        source = pass.to;
        sm_progress_report(m->lane->cancel, ++m->done / (double)m->due);
    }
    if (keyed && sm_lane_ok(m->lane)) {
        const sm_pass pass = between(&whole, source, source);
        m->passes->keys(m->lane, &pass, dilate, true);
    }
    sm_lane_release(m->lane, mark);
}

size_t sm_morph_scratch(const sm_element *element, int iterations, sm_shape shape) {
    const size_t plane = sm_image_size(shape);
    shape.width += SM_MIN(MARGIN, shape.width);
    const size_t spare = sm_dtype_is_float(shape.dtype) || iterations > 1 ? plane : 0;
    const size_t parts = element->count > 1 ? 2 * sm_image_size(shape) : plane;
    const size_t within_a_line = 2 * plane + SM_MIB;
    return spare + parts + within_a_line;
}
