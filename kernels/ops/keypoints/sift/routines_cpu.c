/* SIFT's routines in C. */
#include "kernels/ops/keypoints/sift/routines.h"
#include "kernels/primitives/pass.h"

/* The gradients that are worked out side by side. A run may reach past its row, into the blurs that
 * follow; those values are dropped. */
enum { RUN = 8 };

typedef struct {
    const sm_sift_search *s;
    int index; /* of the octave */
} searching;

/* Its own layer comes first, since most fail there. */
static bool is_extremum(const sm_sift_octave *o, float value, int layer, int x, int y) {
    const float sign = value > 0 ? 1 : -1;
    for (int i = 0; i < 3; i++) {
        bool beaten = false;
        for (int k = 0; k < 9; k++)
            beaten |= sign * sm_dog(o, layer + (i + 1) % 3 - 1, x + k % 3 - 1, y + k / 3 - 1) >
                      sign * value;
        if (beaten)
            return false;
    }
    return true;
}

/* The cells leave out the border. */
__attribute__((flatten)) SM_VECTORISED static void search_row(const void *args, int left, int right,
                                                              int row) {
    const searching *w = args;
    const sm_sift_octave o = w->s->space.octaves[w->index];
    const float least = w->s->floor;
    const int y = row + SM_SIFT_BORDER;
    for (int layer = 1; layer <= w->s->layers; layer++) {
        for (int x = left + SM_SIFT_BORDER; x < right + SM_SIFT_BORDER; x++) {
            const float value = sm_dog(&o, layer, x, y);
            if (fabsf(value) > least && is_extremum(&o, value, layer, x, y))
                sm_try_blob(w->s, w->index, layer, x, y);
        }
    }
}

static void search(sm_lane *lane, const sm_sift_search *s) {
    for (int i = 0; i < s->space.count; i++) {
        const sm_sift_octave *o = &s->space.octaves[i];
        sm_run_cells(lane, &(searching){s, i},
                     (sm_cells){o->width - 2 * SM_SIFT_BORDER, o->height - 2 * SM_SIFT_BORDER,
                                SM_SIFT_SEARCH_WORK * s->layers},
                     search_row);
    }
}

static void orient_blob(const sm_sift_orienting *o, const sm_keypoint *blob) {
    const sm_site site = sm_site_of(&o->space, blob);
    const sm_site_reach r = sm_direction_reach(&site);
    float votes[SM_DIRECTIONS] = {0}, smooth[SM_DIRECTIONS];
    for (int y = r.top; y <= r.bottom; y++) {
        for (int x = r.left; x <= r.right; x++) {
            const sm_vote vote = sm_direction_vote(&site, x, y);
            votes[vote.bin] += vote.weight;
        }
    }
    for (int i = 0; i < SM_DIRECTIONS; i++)
        smooth[i] = sm_smooth_votes(votes, i);
    for (int i = 0; i < SM_DIRECTIONS; i++)
        sm_try_direction(o, *blob, smooth, i);
}

__attribute__((flatten)) SM_VECTORISED static void orient_blobs(const void *args, int first,
                                                                int end, int row) {
    const sm_sift_orienting *o = args;
    (void)row;
    for (int i = first; i < end; i++)
        orient_blob(o, &o->blobs.keypoints[i]);
}

static void orient(sm_lane *lane, const sm_sift_orienting *o, double work) {
    if (sm_lane_ok(lane))
        sm_run_cells(lane, o, (sm_cells){sm_list_length(&o->blobs), 1, work}, orient_blobs);
}

static void gather_square(float *bins, const sm_site *site, sm_square square) {
    const sm_site_reach r = square.reach;
    for (int y = r.top; y <= r.bottom; y++) {
        for (int left = r.left; left <= r.right; left += RUN) {
            float weights[RUN], places[RUN];
            for (int i = 0; i < RUN; i++) {
                const sm_bin_share share = sm_square_share(site, &square, left + i, y);
                weights[i] = share.weight;
                places[i] = share.place;
            }
            for (int i = 0; i < SM_MIN(RUN, r.right + 1 - left); i++) {
                sm_vote votes[2];
                sm_split_share(votes, (sm_bin_share){weights[i], places[i]});
                bins[votes[0].bin] += votes[0].weight;
                bins[votes[1].bin] += votes[1].weight;
            }
        }
    }
}

__attribute__((flatten)) SM_VECTORISED static void describe_keypoints(const void *args, int first,
                                                                      int end, int row) {
    const sm_sift_describing *d = args;
    (void)row;
    for (int index = first; index < end; index++) {
        const sm_keypoint *k = &d->keypoints[index];
        const sm_site site = sm_site_of(&d->space, k);
        float values[SM_SIFT_LENGTH] = {0};
        for (int i = 0; i < SM_SIFT_SQUARES; i++)
            gather_square(values + i * SM_SIFT_BINS, &site, sm_square_of(&site, k, i));
        const sm_gain gain = sm_gain_for(values);
        for (int i = 0; i < SM_SIFT_LENGTH; i++)
            d->descriptors[(size_t)index * SM_SIFT_LENGTH + i] =
                sm_scaled_value(d, gain, values[i]);
    }
}

static void describe(sm_lane *lane, const sm_sift_describing *d, double work) {
    sm_run_cells(lane, d, (sm_cells){d->count, 1, work * SM_SIFT_SQUARES / 2}, describe_keypoints);
}

const sm_sift_routines *sm_sift_cpu_routines(void) {
    static const sm_sift_routines routines = {search, orient, describe};
    return &routines;
}
