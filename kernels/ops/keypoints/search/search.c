/* Finds the stored pictures that a query shows, or is a part of. Votes make a shortlist, and each
 * picture on it must then have a homography, or the query's hash. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "kernels/ops/keypoints/homography.h"
#include "kernels/ops/keypoints/search/shortlist.h"
#include "kernels/primitives/draw.h"
#include "kernels/runtime/cpu/parallel.h"

enum { COLLECTION, LIMIT };
enum {
    MOST_MATCHES = 100,
    SPARE_CANDIDATES = 20,
    FEWEST_INLIERS = 12,
    TOLERANCE = 3 /* small pixels */
};
enum { TEXT_OF_A_MATCH = 6 * SM_LONGEST_KEY + 320, CANDIDATE_WORK = 1 << 20 };

static const sm_param params[] = {
    [COLLECTION] = {"collection", SM_PARAM_TEXT, .help = "The name of the collection to search."},
    [LIMIT] = {"limit", SM_PARAM_INTEGER, "10", "The most matches to give.", .min = 1,
               .max = MOST_MATCHES},
    {0},
};

static const sm_field match_members[] = {
    {"key", "string", .help = "The stored picture's key."},
    {"distance", "integer",
     .help = "How many bits of the two pictures' hashes differ; up to 31 for a copy."},
    {"inliers", "integer", .help = "How many keypoints match; 0 if only the hash does."},
    {"corners", "array",
     .help = "x and y in the stored picture of the query's corners, clockwise from the top left.",
     .items = SM_EACH(.type = "array", .items = SM_EACH(.type = "number"), .length = 2),
     .length = 4},
    {0},
};

static const sm_field result[] = {
    {"count", "integer", .help = "How many matches are listed."},
    {"matches", "array", .help = "key, distance, inliers and corners of each, the best first.",
     .items = SM_EACH("hit", "object", .members = match_members)},
    {0},
};

static const char *const examples[] = {"", NULL};

typedef struct {
    char key[SM_LONGEST_KEY + 1];
    int distance, inliers;
    sm_projected corners[4];
} hit;

typedef struct {
    int count;
    hit hits[MOST_MATCHES + SPARE_CANDIDATES];
} measurements;

/* A picture of the shortlist. They are examined side by side. */
typedef struct {
    const sm_signature *query;
    sm_signature signature; /* whose points are those below */
    sm_indexed indexed;
    hit hit;
    bool matches;
} suspect;

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const int limit = call->args.values[LIMIT].integer;
    call->output.shape = sm_drawing_shape(shape, (sm_shape){0});
    sm_plan_signing(call, shape, shape);
    sm_plan_shortlist(call);
    call->scratch += sm_drawing_scratch(shape);
    const int suspects = SM_MIN(call->set_size, limit + SPARE_CANDIDATES);
    call->host_scratch += sizeof(measurements) + suspects * sizeof(suspect) +
                          SM_SOUGHT_POINTS * sizeof(sm_signed_point) + SM_DRAWING_HOST_SCRATCH;
    call->text = (size_t)limit * TEXT_OF_A_MATCH;
    call->work += (double)suspects * CANDIDATE_WORK;
    return sm_check_picture(shape, "image", error);
}

static sm_keypoint keypoint_of(sm_signed_point p) {
    return (sm_keypoint){(float)p.x / SM_POINT_PARTS, (float)p.y / SM_POINT_PARTS,
                         (float)p.size / SM_POINT_PARTS,
                         .angle = (float)p.angle * (360.0f / 65536)};
}

typedef struct {
    double count, x, y, xx, xy, yy;
} scatter;

/* A weight of -1 takes a point out again. */
static scatter with_point(scatter s, sm_keypoint k, double weight) {
    const double x = weight * k.x, y = weight * k.y;
    return (scatter){s.count + weight, s.x + x,        s.y + y,
                     s.xx + x * k.x,   s.xy + x * k.y, s.yy + y * k.y};
}

/* In proportion to the square of the area that the points cover. */
static double spread_of(scatter s) {
    const double n = s.count, xx = s.xx / n - s.x * s.x / (n * n),
                 yy = s.yy / n - s.y * s.y / (n * n), xy = s.xy / n - s.x * s.y / (n * n);
    return xx * yy - xy * xy;
}

/* The inliers' spread without the quarter that add most to it, since a homography that fits one
 * corner is free to pick up a few strays elsewhere. */
static double spread_of_inliers(const sm_fitting *f, bool in_query) {
    sm_keypoint points[SM_SOUGHT_POINTS];
    int count = 0;
    scatter s = {0};
    for (const sm_match *m = f->matches; m < f->matches + f->count; m++) {
        if (m->inlier) {
            points[count] = in_query ? m->from : m->to;
            s = with_point(s, points[count++], 1);
        }
    }
    for (const int kept = count - count / 4; count > SM_MAX(kept, 1); count--) {
        int stray = 0;
        for (int i = 1; i < count; i++)
            if (spread_of(with_point(s, points[i], -1)) <
                spread_of(with_point(s, points[stray], -1)))
                stray = i;
        s = with_point(s, points[stray], -1);
        points[stray] = points[count - 1];
    }
    return spread_of(s);
}

/* Of the points that a homography takes into the other picture. */
static double spread_of_shown(const sm_signature *own, const sm_homography *h, sm_shape other) {
    scatter s = {0};
    for (int i = 0; i < own->count; i++) {
        const sm_keypoint k = keypoint_of(sm_point_at(own, i));
        const sm_projected p = sm_project(h, k.x, k.y);
        if (p.w > 0 && p.x >= 0 && p.y >= 0 && p.x < other.width && p.y < other.height)
            s = with_point(s, k, 1);
    }
    return spread_of(s);
}

/* A watermark or a logo fits too, but only in one corner of where the two would overlap. Both sides
 * are looked at, since a wrong homography may squeeze the rest of one. */
static bool fills_the_overlap(const sm_fitting *f, const suspect *s, const sm_homography *h) {
    const double least = 0.08 * 0.08;
    const sm_homography back = sm_invert_homography(h);
    return spread_of_inliers(f, true) >= least * spread_of_shown(s->query, h, f->to) &&
           spread_of_inliers(f, false) >= least * spread_of_shown(&s->signature, &back, f->from);
}

static int count_explained(const sm_match *matches, int count, const sm_homography *h) {
    int explained = 0;
    for (const sm_match *m = matches; m < matches + count; m++) {
        const sm_projected p = sm_project(h, m->from.x, m->from.y);
        explained += p.w > 0 && hypot(p.x - m->to.x, p.y - m->to.y) <= TOLERANCE;
    }
    return explained;
}

/* Between the two small copies. Returns the inliers. Clear matches fill the array from its front,
 * and find the homography; doubtful ones fill it from its back, and may bear that out. */
static int fit(const suspect *s, sm_homography *h) {
    const sm_signature *query = s->query, *stored = &s->signature;
    sm_match matches[SM_SOUGHT_POINTS], *doubtful = matches + query->count;
    sm_fitting f = {matches,
                    0,
                    SM_HOMOGRAPHY,
                    TOLERANCE,
                    true,
                    sm_signed_shape(query->width, query->height),
                    sm_signed_shape(stored->width, stored->height),
                    .hurries = true};
    for (int i = 0; i < query->count && stored->count > 0; i++) {
        const sm_signed_point point = sm_point_at(query, i);
        const sm_nearest_point n = sm_find_nearest_point(&s->indexed, point.code);
        *(sm_is_clear(n.best, n.second) ? &matches[f.count++] : --doubtful) = (sm_match){
            keypoint_of(point), keypoint_of(s->indexed.points[n.index]), .distinctive = true};
    }
    const int clear = sm_fit_homography(&f, h);
    if (clear == 0 || !fills_the_overlap(&f, s, h))
        return 0;
    const int inliers = clear + count_explained(doubtful, query->count - f.count, h);
    return inliers >= FEWEST_INLIERS ? inliers : 0;
}

/* The outer corners of the query's outermost pixels. False if one lies beyond the horizon. */
static bool place_corners(hit *to, const sm_signature *query, const sm_signature *stored,
                          const sm_homography *h) {
    const sm_shape from = sm_signed_shape(query->width, query->height),
                   small = sm_signed_shape(stored->width, stored->height);
    bool seen = true;
    for (int i = 0; i < 4; i++) {
        const bool right = i == 1 || i == 2, below = i >= 2;
        const sm_projected p =
            h ? sm_project(h, right * from.width - 0.5, below * from.height - 0.5)
              : (sm_projected){right * small.width - 0.5, below * small.height - 0.5, 1};
        to->corners[i] = (sm_projected){(p.x + 0.5) * stored->width / small.width,
                                        (p.y + 0.5) * stored->height / small.height, 1};
        seen &= p.w > 0;
    }
    return seen;
}

static void examine(void *suspects, int index, int slot) {
    (void)slot;
    suspect *s = (suspect *)suspects + index;
    sm_homography h;
    s->hit.distance = sm_pdq_distance(&s->query->hash, &s->signature.hash);
    s->hit.inliers = fit(s, &h);
    s->matches = s->hit.inliers > 0 && place_corners(&s->hit, s->query, &s->signature, &h);
    if (!s->matches && sm_are_copies(&s->query->hash, &s->signature.hash)) {
        s->hit.inliers = 0;
        s->matches = place_corners(&s->hit, s->query, &s->signature, NULL);
    }
}

static void keep_member(suspect *to, const sm_signature *query, const sm_member *member) {
    to->query = query;
    to->signature = member->signature;
    to->signature.points = (const uint8_t *)to->indexed.points;
    sm_index_signature(&to->indexed, &member->signature);
    snprintf(to->hit.key, sizeof to->hit.key, "%s", member->key);
}

static int by_merit(const void *first, const void *second) {
    const hit *a = first, *b = second;
    return a->inliers != b->inliers     ? b->inliers - a->inliers
           : a->distance != b->distance ? a->distance - b->distance
                                        : strcmp(a->key, b->key);
}

static void find_hits(measurements *t, sm_lane *lane, sm_members *members,
                      const sm_signature *query, int most) {
    sm_candidate best[MOST_MATCHES + SPARE_CANDIDATES];
    const int count = sm_shortlist(lane, members, query, best, most);
    suspect *suspects = count > 0 ? sm_lane_staging(lane, count * sizeof *suspects) : NULL;
    sm_member member;
    for (int i = 0; i < count && sm_lane_go_on(lane) &&
                    members->read(members, best[i].serial, &member, &lane->error);
         i++)
        keep_member(&suspects[i], query, &member);
    sm_lane_parallel(lane, count, examine, suspects);
    for (int i = 0; i < count && sm_lane_ok(lane); i++)
        if (suspects[i].matches)
            t->hits[t->count++] = suspects[i].hit;
    qsort(t->hits, t->count, sizeof *t->hits, by_merit);
}

static void run(sm_call *call, sm_lane *lane) {
    const sm_image *image = &call->inputs[SM_IMAGE];
    const int limit = call->args.values[LIMIT].integer;
    measurements *t = sm_call_make_measurements(call, lane, sizeof *t);
    sm_signed_point *points = sm_lane_staging(lane, SM_SOUGHT_POINTS * sizeof *points);
    if (!t || !points)
        return;
    const sm_signature query = sm_sign(lane, image, image->shape, points, SM_SOUGHT_POINTS);
    t->count = 0;
    find_hits(t, lane, (sm_members *)call->set, &query, limit + SPARE_CANDIDATES);
    t->count = SM_MIN(t->count, limit);
    if (call->output.data)
        sm_draw(lane, &call->output, sm_call_canvas(call), &(sm_image){0}, (sm_strokes){0});
}

static json_t *report(const sm_call *call) {
    return json_pack("{si}", "count", ((const measurements *)call->measurements)->count);
}

static bool write_hit(sm_buffer *to, const hit *h) {
    bool ok = sm_write_text(to, "{\"key\":") && sm_write_string(to, h->key) &&
              sm_write_text(to, ",\"distance\":") && sm_write_integer(to, h->distance) &&
              sm_write_text(to, ",\"inliers\":") && sm_write_integer(to, h->inliers);
    for (int i = 0; i < 4; i++)
        ok = ok && sm_write_text(to, i ? "],[" : ",\"corners\":[[") &&
             sm_write_fixed(to, h->corners[i].x, 1) && sm_write_text(to, ",") &&
             sm_write_fixed(to, h->corners[i].y, 1);
    return ok && sm_write_text(to, "]]}");
}

static bool list(const sm_call *call, const sm_cancel_token *cancel, sm_buffer *to) {
    const measurements *t = call->measurements;
    bool ok = !sm_is_cancelled(cancel) && sm_write_text(to, ",\"matches\":[");
    for (int i = 0; ok && i < t->count; i++)
        ok = sm_write_text(to, i ? "," : "") && write_hit(to, &t->hits[i]);
    return ok && sm_write_text(to, "]");
}

const sm_op sm_op_search = {
    .name = "search",
    .summary = "Finds the pictures of a collection that this one shows, or is a part of.",
    .inputs = {[SM_IMAGE] = {"image", "Any picture.", true}},
    .set_kind = &sm_collection_kind,
    .params = params,
    .result = result,
    .examples = examples,
    .measures = true,
    .draws_on_demand = true,
    .plan = plan,
    .run = {run, run},
    .report = report,
    .list = list,
};
