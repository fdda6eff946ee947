/* Where a smaller rectangle lies within a larger one. */
#pragma once

#include <strings.h>

#include "kernels/base/common.h"

/* The choices of a `gravity`. An operation may add its own after them. */
#define SM_GRAVITIES                                                                               \
    "centre", "north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"
enum { SM_CENTRE, SM_NORTHWEST = 8, SM_GRAVITY_COUNT };

static inline const char *sm_gravity_named(const char *text) {
    return strcasecmp(text, "center") == 0 ? "centre" : text;
}

/* The halves of the spare room that lie to its left, or above it: 0, 1 or 2. */
static inline int sm_gravity_halves(int gravity, bool down) {
    static const uint8_t halves[2][SM_GRAVITY_COUNT] = {{1, 1, 2, 2, 2, 1, 0, 0, 0},
                                                        {1, 0, 0, 1, 2, 2, 2, 1, 0}};
    return halves[down][gravity < SM_GRAVITY_COUNT ? gravity : SM_CENTRE];
}

/* Where its edge lies. An odd pixel of room goes to the right, or below. */
static inline int sm_gravity_offset(int gravity, bool down, int room) {
    return room * sm_gravity_halves(gravity, down) / 2;
}
