/* The eight ways in which a picture can be stored, numbered 1 to 8 as EXIF numbers them. */
#pragma once

#include "kernels/runtime/image.h"

enum { SM_UPRIGHT = 1 };

typedef struct {
    int x, y;
} sm_point;

SM_SHARED bool sm_orientation_transposes(int orientation) {
    return orientation >= 5;
}

SM_SHARED sm_shape sm_upright_shape(sm_shape stored, int orientation) {
    sm_shape upright = stored;
    if (sm_orientation_transposes(orientation)) {
        upright.width = stored.height;
        upright.height = stored.width;
    }
    return upright;
}

/* Where pixel (x, y) of the upright picture lies in a stored one of `width` by `height`. */
SM_SHARED sm_point sm_stored_point(int orientation, int width, int height, int x, int y) {
    const bool transposed = sm_orientation_transposes(orientation);
    const bool from_right = 0xc6 >> (orientation - 1) & 1;  /* 2, 3, 7, 8 */
    const bool from_bottom = 0x6c >> (orientation - 1) & 1; /* 3, 4, 6, 7 */
    const int across = transposed ? y : x, down = transposed ? x : y;
    const sm_point point = {from_right ? width - 1 - across : across,
                            from_bottom ? height - 1 - down : down};
    return point;
}
