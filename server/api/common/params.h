/* A form's items as the values of parameters. */
#pragma once

#include "kernels/runtime/param.h"
#include "server/api/common/form.h"

/* Gives an item its value as a string, in `owned`. It fails for what cannot be text. */
bool sm_item_make_text(sm_item *item, sm_error *error);

/* Every item must be one of `params`, or for sm_bind_settings, a file. */
bool sm_bind_all(sm_form *form, const sm_param *params, sm_args *args, sm_error *error);
bool sm_bind_settings(sm_form *form, const sm_param *params, sm_args *args, sm_error *error);
bool sm_bind_none(sm_form *form, sm_error *error);
