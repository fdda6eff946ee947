#pragma once

#include "kernels/runtime/op.h"

extern const sm_op sm_op_erode, sm_op_dilate, sm_op_open, sm_op_close, sm_op_gradient, sm_op_tophat,
    sm_op_blackhat;
