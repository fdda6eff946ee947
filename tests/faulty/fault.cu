// The operation `fault`, which only smaltid_faulty has. The linker slips it in before the registry.
#include <cstring>
#include <unistd.h>

#include "kernels/runtime/cuda/launch.cuh"
#include "kernels/runtime/op.h"

namespace {

enum { ACCESS, MEMORY, REFUSAL, HANG };

const char *const kinds[] = {"access", "memory", "refusal", "hang", nullptr};
const sm_param params[] = {{"kind", SM_PARAM_CHOICE, "access", "", 0, 0, kinds, nullptr, 0}, {}};

__global__ void write_to(int *address) {
    *address = 1;
}

__global__ void spin(const volatile int *zero) {
    while (*zero == 0) {
#ifndef __CUDACC__
        pause();
#endif
    }
}

#ifdef __CUDACC__
void poison(sm_lane *lane) {
    launch(lane, write_to, {1, 1}, reinterpret_cast<int *>(uintptr_t(1) << 46));
}
#else
void poison(sm_lane *) {
    emulate_illegal_access();
}
#endif

bool plan(sm_call *call, sm_error *) {
    call->output.shape = call->inputs[SM_IMAGE].shape;
    call->work = 1;
    return true;
}

void run(sm_call *call, sm_lane *lane) {
    const int kind = call->args.values[0].integer;
    int *zero = allocate<int>(lane, 1);
    sm_lane_fill(lane, zero, 0, sizeof *zero);
    if (kind == MEMORY)
        sm_lane_alloc(lane, lane->device->memory_total + SM_MIB);
    else if (kind == REFUSAL)
        launch(lane, write_to, {1, 2048}, zero); // too many threads for a block
    else if (kind == HANG)
        launch(lane, spin, {1, 1}, zero);
    else
        poison(lane);
}

sm_op declare() noexcept {
    sm_op op = {};
    op.name = "fault";
    op.inputs[SM_IMAGE] = {"image", "Any image.", true, false};
    op.params = params;
    op.plan = plan;
    op.run[SM_CUDA] = run;
    return op;
}

const sm_op fault = declare();

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
extern "C" const sm_op *__real_sm_op_find(const char *name, sm_error *error);

extern "C" const sm_op *__wrap_sm_op_find(const char *name, sm_error *error) {
    return strcmp(name, fault.name) == 0 ? &fault : __real_sm_op_find(name, error);
}
// NOLINTEND(bugprone-reserved-identifier)
