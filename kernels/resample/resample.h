#pragma once

#include "kernels/op.h"

extern const sm_op sm_op_resize, sm_op_blur;
