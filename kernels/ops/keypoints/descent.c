#include "kernels/ops/keypoints/descent.h"
#include "kernels/primitives/fold.h"

static int run_end(const sm_overlap *o, int run) {
    return SM_MIN(SM_OVERLAP_MARGIN + (run + 1) * SM_OVERLAP_RUN,
                  o->fixed.shape.height - SM_OVERLAP_MARGIN);
}

static void keep_sums(const sm_overlap *o, int column, int run, const float *sums, int count) {
    double *to = o->sums + ((size_t)run * sm_runs_of(o->fixed.shape).columns + column) * count;
    for (int i = 0; i < count; i++)
        to[i] = sums[i];
}

__attribute__((flatten)) SM_VECTORISED static void add_products(const void *args, int left,
                                                                int right, int run) {
    const sm_overlap o = *(const sm_overlap *)args;
    for (int column = left; column < right; column++) {
        const int x = column + SM_OVERLAP_MARGIN;
        const float u = sm_framed_x(&o, x);
        float sums[SM_PRODUCTS] = {0}, terms[SM_TERMS];
        for (int y = SM_OVERLAP_MARGIN + run * SM_OVERLAP_RUN; y < run_end(&o, run); y++) {
            sm_overlap_pixel pixel;
            if (!sm_overlap_at(&pixel, &o, x, y))
                continue;
            sm_terms_of(terms, pixel, u, sm_framed_y(&o, y), 1);
            SM_UNROLLED for (int i = 0; i < SM_TERMS; i++)
                SM_UNROLLED for (int j = 0; j < SM_TERMS; j++) if (j >= i)
                    sums[sm_product_index(i, j)] += terms[i] * terms[j];
        }
        keep_sums(&o, column, run, sums, SM_PRODUCTS);
    }
}

__attribute__((flatten)) SM_VECTORISED static void add_edges(const void *args, int left, int right,
                                                             int run) {
    const sm_overlap o = *(const sm_overlap *)args;
    for (int column = left; column < right; column++) {
        float sums[SM_EDGE_SUMS] = {0}, edges[SM_EDGE_SUMS];
        for (int y = SM_OVERLAP_MARGIN + run * SM_OVERLAP_RUN; y < run_end(&o, run); y++)
            if (sm_edges_at(edges, &o, column + SM_OVERLAP_MARGIN, y))
                for (int i = 0; i < SM_EDGE_SUMS; i++)
                    sums[i] += edges[i];
        keep_sums(&o, column, run, sums, SM_EDGE_SUMS);
    }
}

static bool total(sm_lane *lane, const sm_overlap *o, double *totals, int count,
                  __typeof__(add_edges) *add) {
    const sm_cells runs = sm_runs_of(o->fixed.shape);
    sm_run_cells(lane, o, runs, add);
    return sm_fold(lane, totals, o->sums, (size_t)runs.columns * runs.rows, count);
}

/* Returns whether another is to follow. */
static bool step(sm_lane *lane, sm_overlap *o, sm_motion motion, double enough) {
    double totals[SM_PRODUCTS], x[SM_MOST_UNKNOWNS];
    sm_equations e = {.unknowns = SM_MOST_UNKNOWNS};
    if (!total(lane, o, totals, SM_PRODUCTS, add_products))
        return false;
    for (int i = 0; i < SM_MOST_UNKNOWNS; i++)
        for (int j = 0; j < SM_TERMS; j++)
            e.at[i][j] = sm_step_entry(totals, i, j);
    return sm_solve_motion(&e, motion, x) && x[SM_GAIN] > 0 &&
           sm_take_step(&o->back, &o->frame, x) > enough;
}

static void on_cpu(sm_lane *lane, sm_arrival *arrival, const sm_overlap *start, sm_course course) {
    sm_overlap o = *start;
    for (int descent = 0; descent < course.count; descent++)
        for (int i = 0;
             i < SM_MOST_STEPS && step(lane, &o, course.motions[descent], course.enough);)
            i++;
    arrival->back = o.back;
    total(lane, &o, arrival->edges, SM_EDGE_SUMS, add_edges);
}

void sm_descend(sm_lane *lane, sm_arrival *arrival, const sm_overlap *o, sm_course course) {
    static __typeof__(on_cpu) *const on[] = {on_cpu, SM_IF_CUDA(sm_descend_cuda)};
    if (sm_lane_ok(lane))
        on[lane->backend->id](lane, arrival, o, course);
}
