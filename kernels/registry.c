/* The list of operations. A new one needs its folder and a line here. */
#include <string.h>

#include "kernels/absdiff/absdiff.h"
#include "kernels/lbp/lbp.h"
#include "kernels/morphology/morphology.h"
#include "kernels/mosaic/mosaic.h"
#ifndef SM_WITHOUT_SURF
#include "kernels/surf/surf.h"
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
    NULL,
};

const sm_op *sm_op_find(const char *name) {
    for (const sm_op *const *op = sm_ops; *op; op++)
        if (strcmp((*op)->name, name) == 0)
            return *op;
    return NULL;
}
