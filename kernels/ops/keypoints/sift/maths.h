/* Functions that each back end's library would round in its own way. These give both the same. */
#pragma once

#include <float.h>
#include <math.h>

#include "kernels/base/common.h"

/* For -10 to 2, to five digits: a series for a 16th of the way, squared four times. */
SM_SHARED float sm_exp(float x) {
    const float t = x / 16;
    float e =
        1 + t * (1 + t * (0.5f +
                          t * (1 / 6.0f + t * (1 / 24.0f + t * (1 / 120.0f + t * (1 / 720.0f))))));
    for (int i = 0; i < 4; i++)
        e *= e;
    return e;
}

typedef struct {
    float cos, sin;
} sm_direction;

/* For 0 to 360. */
SM_SHARED sm_direction sm_direction_of(float degrees) {
    const float x = (degrees - 180) * (float)(M_PI / 180);
    float c = 1, s = 1;
    for (int n = 18; n > 0; n -= 2) {
        c = 1 - c * x * x / (float)(n * (n - 1));
        s = 1 - s * x * x / (float)(n * (n + 1));
    }
    const sm_direction d = {-c, -s * x};
    return d;
}

/* From 0 to 360, by the polynomial of OpenCV's fastAtan2, whose error moves keypoints' angles. */
SM_SHARED float sm_rough_degrees(float y, float x) {
    const float across = fabsf(x), down = fabsf(y),
                t = SM_MIN(across, down) / (SM_MAX(across, down) + (float)DBL_EPSILON), u = t * t;
    float angle = t * (57.283627f + u * (-18.667446f + u * (8.9140005f + u * -2.5397246f)));
    angle = down > across ? 90 - angle : angle;
    angle = x < 0 ? 180 - angle : angle;
    return y < 0 ? 360 - angle : angle;
}
