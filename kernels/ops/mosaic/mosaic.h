#pragma once

#include "kernels/runtime/op.h"

extern const sm_op sm_op_mosaic;
