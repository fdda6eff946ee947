// Running every kernel takes the emulator seconds, and it has none to load. So with EMULATOR_COLD=1
// a daemon warms only its codecs. The linker sends the calls of sm_warm here.
#include <cstdlib>

#include "kernels/runtime/lane.h"

extern "C" {
#include "server/scheduler/warm.h"

decltype(sm_warm) __real_sm_warm, __wrap_sm_warm;

bool __wrap_sm_warm(sm_lane *lane, bool every_kernel) {
    const char *cold = getenv("EMULATOR_COLD");
    return __real_sm_warm(lane, every_kernel && !(cold && *cold == '1'));
}
}
