/* nvJPEG, as a peer. It is loaded at run time, so that a kit need not carry it. */
#pragma once

#include "kernels/runtime/lane.h"

/* False if it isn't installed. */
bool nvjpeg_open(void);

/* Pictures a second from its hardware decoder, in batches; 0 if the GPU has none. */
double nvjpeg_reading_rate(sm_lane *lane, sm_bytes file, sm_shape shape, double milliseconds);

/* RGB pictures a second at quality 85 and 4:2:0, up to the file in host memory. Lanes may do this
 * side by side. */
double nvjpeg_writing_rate(sm_lane *lane, const sm_image *image, double milliseconds);
