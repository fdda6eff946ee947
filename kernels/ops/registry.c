#include "kernels/ops/registry.h"

#include <string.h>

#ifdef SM_WITHOUT_SURF
#define SURF_OPS(X)
#else
#define SURF_OPS(X) X(surf)
#endif

/* A new operation needs its folder, which defines sm_op_NAME, and a place here. */
/* clang-format off */
#define EACH_OP(X) \
    X(absdiff) X(diff) X(combine) X(erode) X(dilate) X(open) X(close) X(gradient) X(tophat) \
    X(blackhat) X(mosaic) X(lbp) SURF_OPS(X) X(sift) X(match) X(align) X(hash) X(search) X(info) \
    X(convert) X(gray) X(invert) X(resize) X(crop) X(rotate) X(warp) X(deskew) X(flip) X(blur) \
    X(sharpen) X(median) X(normalize) X(composite) X(flatten) X(threshold) X(fill_holes) \
    X(regions)
/* clang-format on */

#define DECLARE(name) extern const sm_op sm_op_##name;
#define ENTRY(name) &sm_op_##name,
EACH_OP(DECLARE)
const sm_op *const sm_ops[] = {EACH_OP(ENTRY) NULL};

bool sm_op_check(const sm_op *op, sm_error *error) {
    for (int i = 0; op->params[i].name; i++) {
        if (i == SM_MAX_PARAMS)
            return sm_fail(error, SM_INTERNAL, "%s has more than %d parameters (SM_MAX_PARAMS)",
                           op->name, SM_MAX_PARAMS);
        if (sm_is_input_name(op->params[i].name))
            return sm_fail(error, SM_INTERNAL,
                           "`%s` is a parameter of %s, and an operation's input too",
                           op->params[i].name, op->name);
    }
    if (!op->plan || !op->run[SM_CPU] || !op->examples)
        return sm_fail(error, SM_INTERNAL, "%s lacks a plan, a run or examples", op->name);
    return sm_input_find(op, "image") == SM_IMAGE ||
           sm_fail(error, SM_INTERNAL, "the first input of %s is not `image`", op->name);
}

bool sm_ops_check(sm_error *error) {
    const sm_op *const *op = sm_ops;
    while (*op && sm_op_check(*op, error))
        op++;
    return !*op;
}

const sm_op *sm_op_find(const char *name, sm_error *error) {
    for (const sm_op *const *op = sm_ops; *op; op++)
        if (strcmp((*op)->name, name) == 0)
            return *op;
    sm_error_set(error, SM_UNKNOWN_OPERATION, "there is no operation `%.60s`; there are", name);
    for (int i = 0; sm_ops[i]; i++)
        sm_error_append(error, "%s %s", i ? "," : "", sm_ops[i]->name);
    return NULL;
}

bool sm_is_input_name(const char *name) {
    for (const sm_op *const *op = sm_ops; *op; op++)
        if ((unsigned)sm_input_find(*op, name) < SM_MAX_INPUTS)
            return true;
    return false;
}
