/* Holds the device's scores of stored pictures against the host's, on pictures that are noisy views
 * of the query, with strays and repeats. SMALTI_TEST_TRIALS and SMALTI_TEST_SEED vary the run. */
#include <stdio.h>

#include "kernels/ops/keypoints/search/votes.h"
#include "tests/support/guard.h"
#include "tests/support/rig.h"

enum { PICTURES = 6 };

static sm_signed_point any_point(void) {
    sm_signed_point p;
    rig_noise(&p, sizeof p);
    p.x %= 1 << 15;
    p.y %= 1 << 15;
    p.size = (uint16_t)rig_between(100, 4000);
    return p;
}

/* Turned by a quarter and halved, with up to `flips` bits changed. */
static sm_signed_point seen(sm_signed_point p, int flips) {
    for (int i = rig_between(0, flips); i > 0; i--)
        *(i % 2 ? &p.code.low : &p.code.high) ^= UINT64_C(1) << rig_between(0, 63);
    return (sm_signed_point){p.code, 20000 - p.y / 2, p.x / 2, p.size / 2,
                             (uint16_t)(p.angle + 16384)};
}

/* The first has each of its points once and exactly, so all of them must agree. */
static void make_pictures(sm_indexed *pictures, const sm_signed_point *query, int count) {
    rig_noise(pictures, PICTURES * sizeof *pictures);
    pictures->count = SM_MIN(count, SM_STORED_POINTS);
    for (int i = 0; i < pictures->count; i++)
        pictures->points[i] = seen(query[count - 1 - i], 0);
    for (sm_indexed *p = pictures + 1; p < pictures + PICTURES; p++) {
        p->count = rig_any_scale(1, SM_STORED_POINTS + 1) - 1;
        for (int i = 0; i < p->count; i++) {
            const sm_signed_point view =
                count ? seen(query[rig_between(0, count - 1)], 44) : any_point();
            p->points[i] = rig_between(0, 2) ? view : any_point();
            p->points[i].code = view.code;
        }
    }
}

static void score(sm_lane *lane, uint32_t *scores, const sm_indexed *pictures,
                  const sm_signed_point *query, int count) {
    const sm_election e = {sm_lane_upload(lane, pictures, PICTURES * sizeof *pictures),
                           sm_lane_upload(lane, query, count * sizeof *query), PICTURES, count,
                           sm_lane_alloc(lane, PICTURES * sizeof *scores)};
    sm_score_pictures(lane, &e);
    sm_lane_copy(lane, scores, e.scores, PICTURES * sizeof *scores);
    if (!sm_lane_wait(lane))
        rig_die("%s", lane->error.detail);
    sm_lane_reset(lane);
}

static void try_query(sm_lane *host, sm_lane *device, int count) {
    static sm_indexed pictures[PICTURES];
    sm_signed_point query[SM_SOUGHT_POINTS];
    uint32_t expected[PICTURES], actual[PICTURES];
    for (int i = 0; i < count; i++)
        query[i] = any_point();
    make_pictures(pictures, query, count);
    score(host, expected, pictures, query, count);
    score(device, actual, pictures, query, count);
    if (expected[0] != (uint32_t)pictures->count || guarded.breached)
        rig_die("%u of %d points agree, or the kernel strays", expected[0], pictures->count);
    for (int i = 0; i < PICTURES; i++)
        if (actual[i] != expected[i])
            rig_die("%d points against %d score %u, not %u", count, pictures[i].count, actual[i],
                    expected[i]);
}

int main(void) {
    const int queries = 2 + 2 * rig_setting("SMALTI_TEST_TRIALS", 3);
    rig host, device;
    rig_open(&host, &sm_cpu_backend, 0);
    rig_open(&device, sm_cuda_backend(), 0);
    guard_lane(&device.lane);
    rig_seed(rig_setting("SMALTI_TEST_SEED", 1));
    for (int i = 0; i < queries; i++)
        try_query(&host.lane, &device.lane,
                  i < 2 ? i * SM_SOUGHT_POINTS : rig_any_scale(1, SM_SOUGHT_POINTS));
    rig_close(&device);
    rig_close(&host);
    printf("%d queries agree\n", queries);
    return 0;
}
