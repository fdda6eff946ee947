/* imaginary's parameters, from a query or from a pipeline's `params`. Those that mean nothing here
 * are ignored, as unknown ones are there. */
#pragma once

#include "kernels/runtime/param.h"
#include "server/api/common/form.h"

typedef enum {
    SM_WISH_WIDTH,
    SM_WISH_HEIGHT,
    SM_WISH_TOP,
    SM_WISH_LEFT,
    SM_WISH_AREA_WIDTH,
    SM_WISH_AREA_HEIGHT,
    SM_WISH_ROTATE,
    SM_WISH_FACTOR,
    SM_WISH_QUALITY,
    SM_WISH_SIGMA,
    SM_WISH_FLIP,
    SM_WISH_FLOP,
    SM_WISH_FORCE,
    SM_WISH_NO_CROP,
    SM_WISH_NO_PROFILE,
    SM_WISH_STRIP,
    SM_WISH_INTERLACE,
    SM_WISH_GRAVITY,
    SM_WISH_TYPE,
    SM_WISH_SPACE,
    SM_WISH_BACKGROUND,
    SM_WISH_COUNT
} sm_wish_index;

/* A number of 0 counts as not given. */
typedef struct {
    sm_value values[SM_WISH_COUNT];
} sm_wishes;

bool sm_wishes_of_query(sm_wishes *wishes, const sm_form *form, sm_error *error);

/* `params` may be NULL. */
bool sm_wishes_of_json(sm_wishes *wishes, struct json_t *params, sm_error *error);

/* The name of a choice that has been made; NULL for none. */
const char *sm_choice_of(const sm_wishes *wishes, sm_wish_index which);
