#include "kernels/primitives/pass.h"

#include "kernels/runtime/cpu/parallel.h"

enum { PIECE_WORK = 1 << 19 };

typedef struct {
    const void *args;
    void (*run)(const void *args, int left, int right, int y);
    size_t columns, count, piece;
} pieces;

static void run_piece(void *context, int index, int slot) {
    const pieces *p = context;
    const size_t end = SM_MIN((index + (size_t)1) * p->piece, p->count);
    (void)slot;
    for (size_t at = index * p->piece; at < end;) {
        const size_t left = at % p->columns, right = SM_MIN(left + end - at, p->columns);
        p->run(p->args, (int)left, (int)right, (int)(at / p->columns));
        at += right - left;
    }
}

void sm_run_cells(sm_lane *lane, const void *args, sm_cells cells,
                  void (*run)(const void *args, int left, int right, int y)) {
    pieces p = {args, run, cells.columns, (size_t)cells.columns * cells.rows,
                (size_t)SM_MAX(PIECE_WORK / cells.work, 1)};
    sm_lane_parallel(lane, (int)SM_CEIL_DIV(p.count, p.piece), run_piece, &p);
}
