#include "server/api/common/params.h"

#include <string.h>

bool sm_item_make_text(sm_item *item, sm_error *error) {
    if (item->value.size > SM_FORM_TEXT || memchr(item->value.data, 0, item->value.size))
        return sm_fail(error, SM_BAD_PARAMETER, "`%s` must be text of at most %d bytes", item->name,
                       SM_FORM_TEXT);
    /* A value read from a file, as by curl -F 'size=<file', ends with a newline. */
    while (!item->owned && item->value.size > 0 &&
           strchr("\r\n", item->value.data[item->value.size - 1]))
        item->value.size--;
    return sm_item_own(item, error);
}

static bool bind_route(sm_form *form, const sm_param *params, bool files, sm_args *args,
                       sm_error *error) {
    sm_args_init(args, params);
    for (sm_item *item = form->items; item < form->items + form->count; item++) {
        const int index = sm_param_find(params, item->name);
        if (sm_item_is_blank(item) || (files && sm_item_is_file(item)))
            continue;
        if (index < 0)
            return sm_refuse_param("this route", item->name, params, NULL, error);
        if (!sm_item_make_text(item, error) || !sm_args_set(args, index, item->owned, error))
            return false;
    }
    return true;
}

bool sm_bind_all(sm_form *form, const sm_param *params, sm_args *args, sm_error *error) {
    return bind_route(form, params, false, args, error);
}

bool sm_bind_settings(sm_form *form, const sm_param *params, sm_args *args, sm_error *error) {
    return bind_route(form, params, true, args, error);
}

bool sm_bind_none(sm_form *form, sm_error *error) {
    static const sm_param none[] = {{0}};
    sm_args args;
    return sm_bind_all(form, none, &args, error);
}
