#include "kernels/ops/morphology/element.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int width, height;
    uint8_t cells[SM_MAX_PATTERN][SM_MAX_PATTERN + 1]; /* each row ends with a 0 */
} grid;

static bool row_has_run(const uint8_t *row, int x, int width) {
    return (x == 0 || !row[x - 1]) && !row[x + width] && !memchr(row + x, 0, width);
}

/* Cuts the grid into horizontal runs, and stacks equal runs of adjacent rows into one box. */
static bool from_grid(sm_element *element, grid *g, sm_error *error) {
    element->boxes = malloc(sizeof(sm_box) * SM_CEIL_DIV(g->width, 2) * g->height);
    if (!element->boxes)
        return sm_fail_memory(error);
    for (int y = 0; y < g->height; y++) {
        for (int x = 0; x < g->width; x++) {
            const int width = (int)strlen((const char *)&g->cells[y][x]);
            if (width == 0)
                continue;
            int height = 1;
            while (y + height < g->height && row_has_run(g->cells[y + height], x, width))
                memset(&g->cells[y + height++][x], 0, width);
            element->boxes[element->count++] =
                (sm_box){x - g->width / 2, y - g->height / 2, width, height};
            x += width;
        }
    }
    return element->count > 0 ||
           sm_fail(error, SM_BAD_PARAMETER, "`pattern` is empty; it needs at least one 1");
}

static void draw_cross(grid *g) {
    for (int y = 0; y < g->height; y++)
        g->cells[y][g->width / 2] = 1;
    memset(g->cells[g->height / 2], 1, g->width);
}

/* Each row reaches as far as the ellipse with half-axes of size div 2, rounded: OpenCV's shape. */
static void draw_ellipse(grid *g) {
    const int a = g->width / 2, b = g->height / 2;
    const double scale = b > 0 ? 1.0 / (b * b) : 0;
    for (int y = 0; y < g->height; y++) {
        const int reach = (int)lrint(a * sqrt((b * b - (y - b) * (y - b)) * scale));
        const int first = a - reach, end = SM_MIN(a + reach + 1, g->width);
        memset(&g->cells[y][first], 1, end - first);
    }
}

static bool from_drawing(sm_element *element, sm_element_form form, int width, int height,
                         sm_error *error) {
    if (width > SM_MAX_PATTERN || height > SM_MAX_PATTERN)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`size` of a cross or an ellipse takes sides from 1 to %d", SM_MAX_PATTERN);
    grid g = {.width = width, .height = height};
    if (form == SM_CROSS)
        draw_cross(&g);
    else
        draw_ellipse(&g);
    return from_grid(element, &g, error);
}

bool sm_element_from_form(sm_element *element, sm_element_form form, const sm_value *size,
                          sm_error *error) {
    int width = (int)size->numbers[0], height = (int)size->numbers[1];
    *element = (sm_element){.slope = form == SM_SLASH ? -1 : form == SM_BACKSLASH};
    if (form == SM_CROSS || form == SM_ELLIPSE)
        return from_drawing(element, form, width, height, error);
    if (size->count == 1 && form == SM_HLINE)
        height = 1;
    if (size->count == 1 && form == SM_VLINE)
        width = 1;
    if ((form == SM_HLINE && height != 1) || (form == SM_VLINE && width != 1) ||
        (element->slope && width != height))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`size` cannot be %dx%d for this line; give its length as one number", width,
                       height);
    element->boxes = malloc(sizeof(sm_box));
    if (!element->boxes)
        return sm_fail_memory(error);
    element->boxes[element->count++] = (sm_box){-(width / 2), -(height / 2), width, height};
    return true;
}

bool sm_element_from_pattern(sm_element *element, const char *pattern, sm_error *error) {
    static const char separators[] = ",; \t\r\n";
    *element = (sm_element){0};
    grid g = {0};
    while (*(pattern += strspn(pattern, separators))) {
        const size_t width = strspn(pattern, "01");
        if (width == 0 || width > SM_MAX_PATTERN || g.height == SM_MAX_PATTERN ||
            (g.height > 0 && (int)width != g.width))
            return sm_fail(
                error, SM_BAD_PARAMETER,
                "`pattern` is wrong in row %d; it takes up to %d equally long rows of up "
                "to %d digits 0 and 1, such as 100,010,001",
                g.height + 1, SM_MAX_PATTERN, SM_MAX_PATTERN);
        g.width = (int)width;
        for (int x = 0; x < g.width; x++)
            g.cells[g.height][x] = *pattern++ == '1';
        g.height++;
    }
    if (g.height == 0)
        g.width = g.height = 1;
    return from_grid(element, &g, error);
}

void sm_element_free(sm_element *element) {
    free(element->boxes);
    *element = (sm_element){0};
}

void sm_element_mirror(sm_element *element) {
    for (sm_box *box = element->boxes; box < element->boxes + element->count; box++) {
        box->x = -(box->x + box->width - 1);
        box->y = -(box->y + box->height - 1);
    }
}

/* A line or rectangle that holds its anchor can reach any sum of its offsets without a step
 * outside the image. A slash of even length passes beside its anchor, and cannot. */
static bool is_convex_around_anchor(const sm_element *element) {
    const sm_box *box = element->boxes;
    if (element->count != 1 || (element->slope < 0 && box->x + box->width - 1 != -box->y))
        return false;
    return box->x <= 0 && box->x + box->width > 0 && box->y <= 0 && box->y + box->height > 0;
}

int sm_element_repeat(sm_element *element, int times) {
    if (!is_convex_around_anchor(element))
        return times;
    sm_box *box = element->boxes;
    *box = (sm_box){box->x * times, box->y * times, (box->width - 1) * times + 1,
                    (box->height - 1) * times + 1};
    return 1;
}

void sm_element_clip(sm_element *element, int width, int height) {
    int kept = 0;
    for (int i = 0; i < element->count; i++) {
        const sm_box box = element->boxes[i];
        int left = SM_MAX(0, 1 - width - box.x), right = SM_MAX(0, box.x + box.width - width);
        int top = SM_MAX(0, 1 - height - box.y), bottom = SM_MAX(0, box.y + box.height - height);
        if (element->slope > 0) {
            left = top = SM_MAX(left, top);
            right = bottom = SM_MAX(right, bottom);
        } else if (element->slope < 0) {
            right = top = SM_MAX(right, top);
            left = bottom = SM_MAX(left, bottom);
        }
        if (left + right < box.width && top + bottom < box.height)
            element->boxes[kept++] = (sm_box){box.x + left, box.y + top, box.width - left - right,
                                              box.height - top - bottom};
    }
    element->count = kept;
}
