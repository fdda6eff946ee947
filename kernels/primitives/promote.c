#include "kernels/primitives/promote.h"

static bool is_8_and_16(sm_dtype a, sm_dtype b) {
    return (a == SM_U8 && b == SM_U16) || (a == SM_U16 && b == SM_U8);
}

bool sm_promote_shapes(sm_shape *to, sm_shape a, sm_shape b, sm_error *error) {
    const int fewer = SM_MIN(sm_colours(a), sm_colours(b));
    const int more = SM_MAX(sm_colours(a), sm_colours(b));
    if (a.dtype != b.dtype && !is_8_and_16(a.dtype, b.dtype))
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`image` holds %s and `other` holds %s; send both in one type",
                       sm_dtype_name(a.dtype), sm_dtype_name(b.dtype));
    if (fewer != more && (fewer != 1 || more != 3))
        return sm_fail(error, SM_MISMATCHED_INPUTS,
                       "`image` has %d channels and `other` has %d, apart from alpha; send equal "
                       "numbers, or grey against colour",
                       sm_colours(a), sm_colours(b));
    *to = (sm_shape){SM_MAX(a.width, b.width), SM_MAX(a.height, b.height), more,
                     SM_MAX(a.dtype, b.dtype), false};
    return true;
}
