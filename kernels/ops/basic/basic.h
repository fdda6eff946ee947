#pragma once

#include "kernels/runtime/op.h"

extern const sm_op sm_op_info, sm_op_convert, sm_op_gray, sm_op_invert;
extern const sm_op sm_op_crop, sm_op_rotate, sm_op_flip;
