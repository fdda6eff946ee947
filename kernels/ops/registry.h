/* The list of operations. */
#pragma once

#include "kernels/runtime/op.h"

SM_BEGIN_C

/* Every operation; ends with NULL. */
extern const sm_op *const sm_ops[];

/* Fails if a declaration is incomplete, or more than sm_call can hold; or if a parameter has an
 * input's name, which a form would take for a file. The second checks all in the list. */
bool sm_op_check(const sm_op *op, sm_error *error);
bool sm_ops_check(sm_error *error);

const sm_op *sm_op_find(const char *name, sm_error *error);

/* Whether any operation has an input of this name. */
bool sm_is_input_name(const char *name);

SM_END_C
