/* The inside of a CUDA lane, for the code that launches work on one. */
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/base/heap.h"
#include "kernels/runtime/lane.h"

SM_BEGIN_C

typedef struct {
    cudaStream_t stream, streams[2]; /* the one in use, of an urgent and a low-priority one */
    cudaEvent_t done, stamps[SM_LANE_STAMPS];
    sm_heap arena;
} sm_cuda_lane;

static inline cudaStream_t sm_cuda_stream(const sm_lane *lane) {
    return ((const sm_cuda_lane *)lane->state)->stream;
}

/* Makes a call into CUDA under the watchdog's eye, and is true if it succeeds. A failure is
 * recorded in the lane, unless an earlier one is there; a fault of the device outranks any other.
 */
#define SM_CUDA_CALL(lane, call) (sm_lane_enter_driver(lane), sm_cuda_return(lane, call))

bool sm_cuda_return(sm_lane *lane, cudaError_t status);

SM_END_C
