#include "kernels/primitives/fold.h"

SM_PASS(fold_groups, sm_fold_group, sm_folding)

bool sm_fold(sm_lane *lane, double *totals, double *parts, size_t count, int width) {
    for (sm_folding f = {parts, count, 1, width}; f.step < count; f.step *= SM_FOLD)
        fold_groups(lane, &f,
                    (sm_cells){width, (int)SM_CEIL_DIV(count, f.step * SM_FOLD), 8 * SM_FOLD});
    sm_lane_copy(lane, totals, parts, width * sizeof *totals);
    return sm_lane_wait(lane);
}
