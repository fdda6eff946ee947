#include "server/api/imaginary/wishes.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/primitives/gravity.h"
#include "kernels/runtime/image.h"

static const char *const gravities[] = {"centre", "north", "east", "south", "west", "smart", NULL};
static const char *const types[] = {"jpeg", "png", "webp", "tiff", "auto", NULL};
static const char *const spaces[] = {"srgb", "bw", NULL};

static const char *type_named(const char *text) {
    return strcasecmp(text, "jpg") == 0 ? "jpeg" : text;
}

/* imaginary takes fractions, and rounds them. */
#define PIXELS(name)                                                                               \
    { name, SM_PARAM_NUMBER, .min = 0, .max = SM_MAX_SIDE }
#define SWITCH(name)                                                                               \
    { name, .type = SM_PARAM_BOOLEAN }

static const sm_param params[SM_WISH_COUNT + 1] = {
    [SM_WISH_WIDTH] = PIXELS("width"),
    [SM_WISH_HEIGHT] = PIXELS("height"),
    [SM_WISH_TOP] = PIXELS("top"),
    [SM_WISH_LEFT] = PIXELS("left"),
    [SM_WISH_AREA_WIDTH] = PIXELS("areawidth"),
    [SM_WISH_AREA_HEIGHT] = PIXELS("areaheight"),
    [SM_WISH_ROTATE] = {"rotate", SM_PARAM_NUMBER, .min = 0, .max = 360},
    [SM_WISH_FACTOR] = {"factor", SM_PARAM_NUMBER, .min = 0, .max = 100},
    [SM_WISH_QUALITY] = {"quality", SM_PARAM_NUMBER, .min = 0, .max = 100},
    [SM_WISH_SIGMA] = {"sigma", SM_PARAM_NUMBER, .min = 0, .max = 250},
    [SM_WISH_FLIP] = SWITCH("flip"),
    [SM_WISH_FLOP] = SWITCH("flop"),
    [SM_WISH_FORCE] = SWITCH("force"),
    [SM_WISH_NO_CROP] = SWITCH("nocrop"),
    [SM_WISH_NO_PROFILE] = SWITCH("noprofile"),
    [SM_WISH_STRIP] = SWITCH("stripmeta"),
    [SM_WISH_INTERLACE] = SWITCH("interlace"),
    [SM_WISH_GRAVITY] = {"gravity", SM_PARAM_CHOICE, .choices = gravities,
                         .unalias = sm_gravity_named},
    [SM_WISH_TYPE] = {"type", SM_PARAM_CHOICE, .choices = types, .unalias = type_named},
    [SM_WISH_SPACE] = {"colorspace", SM_PARAM_CHOICE, .choices = spaces},
    [SM_WISH_BACKGROUND] = {"background", SM_PARAM_NUMBERS, .min = 0, .max = 255},
};

/* The first value of a name counts, and an empty one is none. */
static bool wish(sm_wishes *wishes, int which, const char *text, sm_error *error) {
    sm_value *value = &wishes->values[which];
    sm_args alone = {.params = &params[which]};
    if (value->given || !*text)
        return true;
    if (!sm_args_set(&alone, 0, text, error))
        return false;
    *value = *alone.values;
    if (params[which].type == SM_PARAM_NUMBER)
        value->integer = (int)(value->numbers[0] + 0.5);
    return true;
}

bool sm_wishes_of_query(sm_wishes *wishes, const sm_form *form, sm_error *error) {
    *wishes = (sm_wishes){0};
    for (const sm_item *item = form->items; item < form->items + form->count; item++) {
        const int which = sm_param_find(params, item->name);
        if (which >= 0 && item->origin == SM_FROM_QUERY &&
            !wish(wishes, which, (const char *)item->value.data, error))
            return false;
    }
    return true;
}

bool sm_wishes_of_json(sm_wishes *wishes, json_t *given, sm_error *error) {
    bool ok = true;
    *wishes = (sm_wishes){0};
    for (int i = 0; ok && i < SM_WISH_COUNT; i++) {
        const json_t *value = json_object_get(given, params[i].name);
        sm_item item = {.name = (char *)params[i].name};
        ok = !value || json_is_null(value) ||
             (sm_item_from_json(&item, value, error) && wish(wishes, i, item.owned, error));
        free(item.owned);
    }
    return ok;
}

const char *sm_choice_of(const sm_wishes *wishes, sm_wish_index which) {
    const sm_value *value = &wishes->values[which];
    return value->given ? params[which].choices[value->integer] : NULL;
}
