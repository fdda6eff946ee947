/* The driver's library, and its decoders. One takes some 40 ms to make and serves one size of tile,
 * so they are kept between jobs. Thread-safe. */
#pragma once

#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>

#include "kernels/runtime/lane.h"

/* clang-format off */
#define SM_EACH_CUVID_FUNCTION(X) \
    X(CreateDecoder) X(DestroyDecoder) X(DecodePicture) X(GetDecodeStatus) X(MapVideoFrame64) \
    X(UnmapVideoFrame64) X(CreateVideoParser) X(ParseVideoData) X(DestroyVideoParser)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the emulator is C++, which warns of them */
#define SM_POINTER(name) tcuvid##name *name;
extern struct sm_cuvid_functions { SM_EACH_CUVID_FUNCTION(SM_POINTER) } sm_cuvid;
#undef SM_POINTER

/* Calls one of those under the watchdog's eye, and is true if it succeeds. */
#define SM_CUVID_CALL(lane, call) (sm_lane_enter_driver(lane), sm_cuvid_return(lane, sm_cuvid.call))

static inline bool sm_cuvid_return(sm_lane *lane, CUresult status) {
    sm_lane_leave_driver(lane);
    return status == CUDA_SUCCESS;
}

/* A job takes several decoders if they are idle, since each uses one of the GPU's engines. */
enum { SM_MOST_DECODERS = 4, SM_SURFACES = 2 };

typedef struct {
    int width, height, count;
    bool have_failed; /* a call on one of them has, so they are not to be kept */
    CUvideodecoder each[SM_MOST_DECODERS];
} sm_decoders;

/* Takes at least one of this size for the lane's device, and waits if all that it may have are in
 * use. None if none can be made, or if the lane is late. Their surfaces may hold anyone's picture.
 */
sm_decoders sm_take_decoders(sm_lane *lane, int width, int height);

/* Call when the lane has finished with their output. */
void sm_give_decoders(sm_lane *lane, const sm_decoders *decoders);
