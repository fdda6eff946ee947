#include "kernels/ops/keypoints/neighbours.h"

#include "kernels/runtime/cpu/parallel.h"

/* `to` is regrouped so that a vector holds one value of GROUP descriptors, and their norms last. */
enum { GROUP = 16, QUERIES = 4, BATCH = 64 };

typedef struct {
    const sm_lane *lane;
    const sm_features *from, *to;
    const float *groups;
    float ratio;
    sm_neighbour *neighbours;
} search;

typedef struct {
    float scores[2];
    int indices[2];
} nearest_two;

typedef float half_group
    __attribute__((vector_size(GROUP / 2 * sizeof(float)), aligned(4), may_alias));

SM_VECTORISED static void score(float scores[QUERIES][GROUP], const float *const queries[QUERIES],
                                const float *group, int length) {
    const half_group *halves = (const half_group *)group;
    half_group sums[QUERIES][2] = {{{0}}};
    for (int k = 0; k < length; k++)
        for (int q = 0; q < QUERIES; q++)
            for (int h = 0; h < 2; h++)
                sums[q][h] += queries[q][k] * halves[2 * k + h];
    for (int q = 0; q < QUERIES; q++)
        for (int h = 0; h < 2; h++)
            ((half_group *)scores[q])[h] = halves[2 * length + h] - 2 * sums[q][h];
}

static void consider(nearest_two *two, const float *scores, int first) {
    for (int i = 0; i < GROUP; i++) {
        if (scores[i] >= two->scores[1])
            continue;
        const bool best = scores[i] < two->scores[0];
        two->scores[1] = best ? two->scores[0] : scores[i];
        two->indices[1] = best ? two->indices[0] : first + i;
        two->scores[0] = best ? scores[i] : two->scores[0];
        two->indices[0] = best ? first + i : two->indices[0];
    }
}

static const float *descriptor(const sm_features *f, int index) {
    return f->descriptors + (size_t)SM_MIN(index, f->count - 1) * f->length;
}

static void search_batch(void *context, int batch, int slot) {
    (void)slot;
    const search *s = context;
    const int length = s->to->length, first = batch * BATCH,
              count = SM_MIN(BATCH, s->from->count - first);
    nearest_two found[BATCH];
    const float *queries[BATCH];
    size_t spent = 0;
    for (int i = 0; i < BATCH; i++) {
        found[i] = (nearest_two){{INFINITY, INFINITY}, {0, 0}};
        queries[i] = descriptor(s->from, first + i);
    }
    for (int base = 0; base < s->to->count; base += GROUP) {
        if (sm_lane_is_late_after(s->lane, &spent, (size_t)GROUP * count * length / 8))
            return;
        for (int i = 0; i < count; i += QUERIES) {
            float scores[QUERIES][GROUP];
            score(scores, queries + i, s->groups + (size_t)base * (length + 1), length);
            for (int q = 0; q < QUERIES; q++)
                consider(&found[i + q], scores[q], base);
        }
    }
    for (int i = 0; i < count; i++)
        s->neighbours[first + i] = sm_judge(
            found[i].indices[0],
            sm_descriptor_distance(queries[i], descriptor(s->to, found[i].indices[0]), length),
            sm_descriptor_distance(queries[i], descriptor(s->to, found[i].indices[1]), length),
            s->ratio);
}

static void on_cpu(sm_lane *lane, sm_neighbour *neighbours, const sm_features *from,
                   const sm_features *to, float ratio) {
    const int length = to->length, padded = SM_ROUND_UP(to->count, GROUP);
    float *groups = sm_lane_alloc(lane, sizeof *groups * padded * (length + 1));
    size_t spent = 0;
    for (int i = 0;
         groups && i < padded && !sm_lane_is_late_after(lane, &spent, sizeof *groups * length);
         i++) {
        float *own = groups + (size_t)(i - i % GROUP) * (length + 1) + i % GROUP, norm = 0;
        for (int k = 0; k < length; k++) {
            own[k * GROUP] = descriptor(to, i)[k];
            norm += own[k * GROUP] * own[k * GROUP];
        }
        own[length * GROUP] = i < to->count ? norm : INFINITY;
    }
    sm_lane_parallel(lane, SM_CEIL_DIV(from->count, BATCH), search_batch,
                     &(search){lane, from, to, groups, ratio, neighbours});
}

void sm_find_neighbours(sm_lane *lane, sm_neighbour *neighbours, const sm_features *from,
                        const sm_features *to, float ratio) {
    static __typeof__(on_cpu) *const run[] = {on_cpu, SM_IF_CUDA(sm_find_neighbours_cuda)};
    const uint64_t mark = sm_lane_mark(lane);
    run[lane->backend->id](lane, neighbours, from, to, ratio);
    sm_lane_release(lane, mark);
}
