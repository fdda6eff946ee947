/* Finds the stored pictures that a query shows, or is a part of. Votes make a shortlist, and each
 * picture on it must then have a homography, or the query's hash. */
#include <jansson.h>
#include <stdlib.h>

#include "kernels/base/text.h"
#include "kernels/ops/keypoints/homography.h"
#include "kernels/ops/keypoints/search/shortlist.h"
#include "kernels/primitives/draw.h"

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
    {"key", "string", .help = "The stored picture's."},
    {"distance", "integer",
     .help = "The bits in which the two hashes differ; up to 31 for a copy."},
    {"inliers", "integer", .help = "The keypoints that agree; 0 if only the hash does."},
    {"corners", "array",
     .help = "x and y in the stored picture of the query's corners, clockwise from the top left.",
     .items = SM_EACH(.type = "array", .items = SM_EACH(.type = "number"), .length = 2),
     .length = 4},
    {0},
};

static const sm_field result[] = {
    {"count", "integer", .help = "The matches that are given."},
    {"matches", "array", .help = "key, distance, inliers and corners of each, the best first.",
     .items = SM_EACH("hit", "object", .members = match_members)},
    {0},
};

static const char *const examples[] = {"", NULL};

typedef struct {
    char key[SM_LONGEST_KEY + 1];
    int distance, inliers, rank;
    sm_projected corners[4];
} hit;

typedef struct {
    int count;
    hit hits[MOST_MATCHES + SPARE_CANDIDATES];

    /* Room to work in. */
    sm_signed_point points[SM_SOUGHT_POINTS];
    sm_match matches[SM_SOUGHT_POINTS];
    sm_indexed stored;
} measurements;

static bool plan(sm_call *call, sm_error *error) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    const int limit = call->args.values[LIMIT].integer;
    call->output.shape = sm_drawing_shape(shape, (sm_shape){0});
    sm_plan_signing(call, shape, SM_SOUGHT_POINTS);
    sm_plan_shortlist(call);
    call->scratch += sm_drawing_scratch(shape);
    call->host_scratch += sizeof(measurements) + SM_DRAWING_HOST_SCRATCH;
    call->text = (size_t)limit * TEXT_OF_A_MATCH;
    call->work += (double)SM_MIN(call->set_size, limit + SPARE_CANDIDATES) * CANDIDATE_WORK;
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

static void add_point(scatter *s, double x, double y) {
    *s = (scatter){s->count + 1, s->x + x, s->y + y, s->xx + x * x, s->xy + x * y, s->yy + y * y};
}

/* In proportion to the square of the area that the points cover. */
static double spread_of(scatter s) {
    const double n = s.count, xx = s.xx / n - s.x * s.x / (n * n),
                 yy = s.yy / n - s.y * s.y / (n * n), xy = s.xy / n - s.x * s.y / (n * n);
    return xx * yy - xy * xy;
}

/* A watermark or a logo fits too, but only in one corner of where the two would overlap. */
static bool fills_the_overlap(const sm_fitting *f, const sm_signature *stored,
                              const sm_homography *h) {
    const double least_share = 0.1;
    const sm_homography back = sm_invert_homography(h);
    scatter agreeing = {0}, shown = {0};
    for (const sm_match *m = f->matches; m < f->matches + f->count; m++)
        if (m->inlier)
            add_point(&agreeing, m->to.x, m->to.y);
    for (int i = 0; i < stored->count; i++) {
        const sm_keypoint k = keypoint_of(sm_point_at(stored, i));
        const sm_projected p = sm_project(&back, k.x, k.y);
        if (p.w > 0 && p.x >= 0 && p.y >= 0 && p.x < f->from.width && p.y < f->from.height)
            add_point(&shown, k.x, k.y);
    }
    return spread_of(agreeing) >= least_share * least_share * spread_of(shown);
}

/* Between the two small copies. Returns the inliers. */
__attribute__((flatten)) SM_VECTORISED static int
fit(measurements *t, const sm_signature *query, const sm_signature *stored, sm_homography *h) {
    sm_fitting f = {t->matches,
                    0,
                    SM_HOMOGRAPHY,
                    TOLERANCE,
                    true,
                    sm_signed_shape(query->width, query->height),
                    sm_signed_shape(stored->width, stored->height),
                    .hurries = true};
    sm_index_signature(&t->stored, stored);
    for (int i = 0; i < query->count; i++) {
        const int match = sm_clear_match(&t->stored, t->points[i].code);
        if (match >= 0)
            t->matches[f.count++] =
                (sm_match){keypoint_of(t->points[i]), keypoint_of(sm_point_at(stored, match)),
                           .distinctive = true};
    }
    const int inliers = sm_fit_homography(&f, h);
    return inliers >= FEWEST_INLIERS && fills_the_overlap(&f, stored, h) ? inliers : 0;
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

static void examine(measurements *t, const sm_signature *query, const sm_member *member) {
    const sm_signature *stored = &member->signature;
    hit *own = &t->hits[t->count];
    sm_homography h;
    *own = (hit){.distance = sm_pdq_distance(&query->hash, &stored->hash),
                 .inliers = fit(t, query, stored, &h),
                 .rank = t->count};
    if (own->inliers == 0 || !place_corners(own, query, stored, &h)) {
        if (!sm_are_copies(&query->hash, &stored->hash))
            return;
        own->inliers = 0;
        place_corners(own, query, stored, NULL);
    }
    snprintf(own->key, sizeof own->key, "%s", member->key);
    t->count++;
}

static int by_merit(const void *first, const void *second) {
    const hit *a = first, *b = second;
    return a->inliers != b->inliers ? b->inliers - a->inliers : a->rank - b->rank;
}

static void run(sm_call *call, sm_lane *lane) {
    sm_members *members = (sm_members *)call->set;
    const int limit = call->args.values[LIMIT].integer;
    measurements *t = sm_call_make_measurements(call, lane, sizeof *t);
    if (!t)
        return;
    int64_t serials[MOST_MATCHES + SPARE_CANDIDATES];
    const sm_signature query = sm_sign(lane, &call->inputs[SM_IMAGE], call->inputs[SM_IMAGE].shape,
                                       t->points, SM_SOUGHT_POINTS);
    const int candidates = sm_shortlist(lane, members, &query, serials, limit + SPARE_CANDIDATES);
    sm_member member;
    t->count = 0;
    for (int i = 0; i < candidates && sm_lane_go_on(lane) &&
                    members->read(members, serials[i], &member, &lane->error);
         i++)
        examine(t, &query, &member);
    qsort(t->hits, t->count, sizeof *t->hits, by_merit);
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
