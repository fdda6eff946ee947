/* Structuring elements, as boxes of offsets from the anchor. */
#pragma once

#include "kernels/runtime/param.h"

typedef enum {
    SM_RECT,
    SM_HLINE,
    SM_VLINE,
    SM_SLASH,
    SM_BACKSLASH,
    SM_CROSS,
    SM_ELLIPSE
} sm_element_form;

enum { SM_MAX_LINE = 4095, SM_MAX_PATTERN = 255 };

typedef struct {
    int x, y, width, height;
} sm_box;

typedef struct {
    sm_box *boxes; /* they don't overlap */
    int count;
    int slope; /* 1 or -1: the element is the diagonal of its one box that goes this way, downward
                */
} sm_element;

/* Both fail with a message for the client. Free the element whatever they return. */
bool sm_element_from_form(sm_element *element, sm_element_form form, const sm_value *size,
                          sm_error *error);
bool sm_element_from_pattern(sm_element *element, const char *pattern, sm_error *error);
void sm_element_free(sm_element *element);

/* Turns the element half way round its anchor. */
void sm_element_mirror(sm_element *element);

/* Grows the element so that one use equals `times` uses of the old one, where that is exact at the
 * image's borders too. Returns the number of uses still needed. */
int sm_element_repeat(sm_element *element, int times);

/* Drops the offsets that lead out of an image of this size from every pixel in it. */
void sm_element_clip(sm_element *element, int width, int height);
