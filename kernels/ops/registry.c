/* The list of operations. A new one needs its folder and a line here. */
#include <string.h>

#include "kernels/ops/absdiff/absdiff.h"
#include "kernels/ops/basic/basic.h"
#include "kernels/ops/lbp/lbp.h"
#include "kernels/ops/morphology/morphology.h"
#include "kernels/ops/mosaic/mosaic.h"
#include "kernels/ops/regions/regions.h"
#include "kernels/ops/resample/resample.h"
#include "kernels/ops/threshold/threshold.h"
#ifndef SM_WITHOUT_SURF
#include "kernels/ops/keypoints/surf/surf.h"
#endif

const sm_op *const sm_ops[] = {
    &sm_op_absdiff,  //
    &sm_op_erode,    //
    &sm_op_dilate,   //
    &sm_op_open,     //
    &sm_op_close,    //
    &sm_op_gradient, //
    &sm_op_tophat,   //
    &sm_op_blackhat, //
    &sm_op_mosaic,   //
    &sm_op_lbp,      //
#ifndef SM_WITHOUT_SURF
    &sm_op_surf,  //
    &sm_op_match, //
    &sm_op_align, //
#endif
    &sm_op_info,      //
    &sm_op_convert,   //
    &sm_op_gray,      //
    &sm_op_invert,    //
    &sm_op_resize,    //
    &sm_op_crop,      //
    &sm_op_rotate,    //
    &sm_op_flip,      //
    &sm_op_blur,      //
    &sm_op_threshold, //
    &sm_op_regions,   //
    NULL,
};

bool sm_ops_check(sm_error *error) {
    for (const sm_op *const *op = sm_ops; *op; op++) {
        int params = 0;
        while ((*op)->params[params].name)
            params++;
        if (params > SM_MAX_PARAMS)
            return sm_fail(error, SM_INTERNAL, "%s has more than %d parameters (SM_MAX_PARAMS)",
                           (*op)->name, SM_MAX_PARAMS);
        if (!(*op)->plan || !(*op)->run[SM_CPU] || !(*op)->examples)
            return sm_fail(error, SM_INTERNAL, "%s lacks a plan, a run or examples", (*op)->name);
    }
    return true;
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
