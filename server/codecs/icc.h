/* Has Little CMS fill the tables of a conversion to sRGB. */
#pragma once

#include "kernels/codecs/colour/transform.h"

/* For grey, RGB or CMYK in u8 or u16. The tables are from sm_host_alloc; there are none if the
 * profile asks for no conversion or cannot be used. It fails for lack of memory or time. */
bool sm_icc_tabulate(sm_colour_transform *to, sm_shape shape, sm_bytes profile,
                     const sm_cancel_token *cancel, sm_error *error);
