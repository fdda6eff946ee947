/* A view is a reading transaction. A writer locks its collection's row, and gives the collection's
 * next version to the segments that it changes. */
#include "server/store/collections.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/host.h"
#include "server/store/spaces.h"

/* Devices cache libraries and collections side by side, and their serials would meet. */
static const uint64_t OF_A_COLLECTION = UINT64_C(1) << 62;
enum { SEGMENT_BITS = 21 }; /* of an id, for a segment's number */

typedef struct {
    int64_t serial, version;
    int images;
    int64_t bytes;
} row;

#define LOOK_UP "SELECT serial, version, images, bytes FROM collections WHERE name = ?1"
#define BYTES "size + length(points)" /* that a picture takes */

/* A writer gets the version that its change will have. */
static bool look_up(const sm_store *store, sm_connection *c, const char *name, row *found) {
    const sm_row_name full = sm_row_name_of(store, name);
    if (!sm_step(sm_query(c, sm_is_writing(c) ? LOOK_UP " FOR UPDATE" : LOOK_UP, "t", full.text)))
        return false;
    *found = (row){sm_long(c, 0), sm_long(c, 1), sm_int(c, 2), sm_long(c, 3)};
    if (sm_is_writing(c))
        found->version = sm_next_version(found->version);
    return true;
}

/* All zero after a failure. */
static row find(const sm_store *store, sm_connection *c, const char *name, sm_error *error) {
    row found = {0};
    if (!look_up(store, c, name, &found) && error->code == SM_OK)
        sm_error_set(error, SM_NOT_FOUND,
                     "there is no collection `%.130s`; GET /v1/collections lists them, and a POST "
                     "to /v1/collections/NAME/images makes one",
                     name);
    return found;
}

/* Other writers may make it and drop it meanwhile. */
static row find_or_make(const sm_store *store, sm_connection *c, const char *name, bool *created,
                        sm_error *error) {
    row found = {0};
    const sm_row_name full = sm_row_name_of(store, name);
    *created = false;
    while (!look_up(store, c, name, &found) && error->code == SM_OK &&
           sm_check_new_name("collection", name, error))
        *created = sm_change(
            c, "INSERT INTO collections (name, space) VALUES (?1, ?2) ON CONFLICT DO NOTHING", "tt",
            full.text, store->caller->space);
    return found;
}

static void record_change(sm_connection *c, row r) {
    sm_change(c, "UPDATE collections SET images = ?1, version = ?2, bytes = ?3 WHERE serial = ?4",
              "illl", r.images, r.version, r.bytes, r.serial);
}

bool sm_each_collection(sm_store *store, void (*visit)(void *context, const char *name, int images),
                        void *context, sm_error *error) {
    sm_connection *c = sm_begin(store->database, false, error);
    sm_query(c, "SELECT name, images FROM collections WHERE space = ?1 ORDER BY name", "t",
             store->caller->space);
    while (sm_step(c))
        visit(context, sm_own_name(sm_text(c, 0)), sm_int(c, 1));
    return sm_finish(c);
}

bool sm_describe_collection(sm_store *store, const char *name, int *images, sm_error *error) {
    sm_connection *c = sm_begin(store->database, false, error);
    *images = find(store, c, name, error).images;
    return sm_finish(c);
}

bool sm_create_collection(sm_store *store, const char *name, int *images, bool *created,
                          sm_error *error) {
    sm_connection *c = sm_begin(store->database, true, error);
    *images = find_or_make(store, c, name, created, error).images;
    if (*created)
        sm_check_quota(store, c, error);
    return sm_finish(c);
}

typedef struct {
    sm_store *store;
    const char *name;
} dropping;

#define FIRST_FEW                                                                                  \
    "FROM images WHERE serial IN (SELECT serial FROM images WHERE collection = ?1 ORDER BY key "   \
    "LIMIT ?2)"

static bool drop_some(void *context, int most, sm_error *error) {
    const dropping *d = context;
    sm_connection *c = sm_begin(d->store->database, true, error);
    row r = find(d->store, c, d->name, error);
    r.images -= most;
    if (r.images > 0) {
        if (sm_step(sm_query(c, "SELECT CAST(sum(" BYTES ") AS BIGINT) " FIRST_FEW, "li", r.serial,
                             most)))
            r.bytes -= sm_long(c, 0);
        sm_change(c, "DELETE " FIRST_FEW, "li", r.serial, most);
        sm_change(c,
                  "UPDATE segments SET version = ?2, images = (SELECT count(*) FROM images WHERE "
                  "images.collection = ?1 AND segment = number) WHERE collection = ?1",
                  "ll", r.serial, r.version);
        record_change(c, r);
    } else {
        sm_change(c, "DELETE FROM collections WHERE serial = ?1", "l", r.serial);
    }
    return sm_finish(c) && r.images > 0;
}

bool sm_drop_collection(sm_store *store, const char *name, sm_error *error) {
    return sm_delete_in_steps(drop_some, &(dropping){store, name}, error);
}

/* Pictures */

#define BY_KEY "FROM images WHERE collection = ?1 AND key = ?2"

static const uint8_t *digest_at(sm_connection *c, int column) {
    const sm_bytes digest = sm_blob(c, column);
    return digest.size == SM_DIGEST || sm_report_damage(c, "a picture's digest has the wrong size")
               ? digest.data
               : NULL;
}

/* The picture that has a key. */
typedef struct {
    const uint8_t *digest; /* NULL if there is none; it lasts until the next statement */
    int segment;
    int64_t bytes;
} holder;

static holder check(sm_connection *c, row r, const char *key, sm_condition condition,
                    sm_error *error) {
    holder found = {0};
    if (sm_step(sm_query(c, "SELECT digest, segment, " BYTES " " BY_KEY, "lt", r.serial, key)))
        found = (holder){digest_at(c, 0), sm_int(c, 1), sm_long(c, 2)};
    if (error->code == SM_OK && condition.holds)
        condition.holds(condition.context, found.digest, error);
    return found;
}

static void change_segment(sm_connection *c, row r, int number, int added) {
    sm_post(c,
            "INSERT INTO segments (collection, number, images, version) VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (collection, number) DO UPDATE SET images = segments.images + ?3, version "
            "= ?4",
            "liil", r.serial, number, added, r.version);
}

/* The segment that new pictures go to. Its row is written once for all of them. */
typedef struct {
    int number, room, added;
} vacancy;

static void settle(sm_connection *c, row r, vacancy v) {
    if (v.added > 0)
        change_segment(c, r, v.number, v.added);
}

/* The first that has room, so that the gaps which deletions leave are filled. */
static vacancy find_vacancy(sm_connection *c, row r) {
    vacancy v = {0, SM_SEGMENT_SIZE, 0};
    sm_query(c,
             "SELECT number, images FROM segments WHERE collection = ?1 ORDER BY images >= ?2, "
             "CASE WHEN images < ?2 THEN number ELSE -number END LIMIT 1",
             "li", r.serial, SM_SEGMENT_SIZE);
    if (!sm_step(c))
        return v;
    const bool full = sm_int(c, 1) >= SM_SEGMENT_SIZE;
    v.number = sm_int(c, 0) + full;
    v.room -= full ? 0 : sm_int(c, 1);
    return v;
}

/* Returns the segment's number. */
static int take_place(sm_connection *c, row r, vacancy *v) {
    if (v->added == v->room) {
        settle(c, r, *v);
        *v = find_vacancy(c, r);
    }
    v->added++;
    return v->number;
}

static int64_t bytes_of(const sm_stored_image *image) {
    return image->size + image->signature.count * (int64_t)sizeof(sm_signed_point);
}

static void insert(sm_connection *c, row r, int segment, const sm_stored_image *image) {
    const sm_signature *s = &image->signature;
    sm_post(
        c,
        "INSERT INTO images (collection, segment, key, digest, size, width, height, pdq, quality, "
        "points, file) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
        "litbliibibb", r.serial, segment, image->key, (sm_bytes){image->digest, SM_DIGEST},
        image->size, s->width, s->height, (sm_bytes){s->hash.bits, SM_PDQ_BYTES}, s->hash.quality,
        (sm_bytes){s->points, s->count * sizeof(sm_signed_point)}, image->file);
}

static void erase(sm_connection *c, row r, const char *key) {
    sm_change(c, "DELETE " BY_KEY, "lt", r.serial, key);
}

static void replace(sm_connection *c, row r, int segment, const sm_stored_image *image) {
    erase(c, r, image->key);
    insert(c, r, segment, image);
    change_segment(c, r, segment, 0);
}

bool sm_store_images(sm_store *store, const char *name, sm_image_source source,
                     sm_condition condition, sm_image_counts *counts, sm_error *error) {
    sm_connection *c = sm_begin(store->database, true, error);
    bool created;
    row r = find_or_make(store, c, name, &created, error);
    const int64_t at_first = r.bytes;
    vacancy v = {0};
    *counts = (sm_image_counts){0};
    for (sm_stored_image image; error->code == SM_OK && source.next(source.context, &image);) {
        const holder before = check(c, r, image.key, condition, error);
        const bool same = before.digest && memcmp(before.digest, image.digest, SM_DIGEST) == 0;
        ++*(same ? &counts->duplicates : before.digest ? &counts->replaced : &counts->added);
        if (!before.digest)
            insert(c, r, take_place(c, r, &v), &image);
        else if (!same)
            replace(c, r, before.segment, &image);
        r.bytes += same ? 0 : bytes_of(&image) - before.bytes;
    }
    settle(c, r, v);
    counts->images = r.images += counts->added;
    if (counts->added + counts->replaced > 0)
        record_change(c, r);
    if (created || r.bytes > at_first)
        sm_check_quota(store, c, error);
    return sm_finish(c);
}

static void refuse_key(const char *name, const char *key, sm_error *error) {
    if (error->code == SM_OK)
        sm_error_set(error, SM_NOT_FOUND,
                     "`%.130s` has no picture `%.200s`; GET /v1/collections/NAME/images lists them",
                     name, key);
}

bool sm_remove_image(sm_store *store, const char *name, const char *key, sm_condition condition,
                     sm_error *error) {
    sm_connection *c = sm_begin(store->database, true, error);
    row r = find(store, c, name, error);
    const holder before = check(c, r, key, condition, error);
    if (!before.digest)
        refuse_key(name, key, error);
    erase(c, r, key);
    change_segment(c, r, before.segment, -1);
    r.images--;
    r.bytes -= before.bytes;
    record_change(c, r);
    return sm_finish(c);
}

#define LISTED "key, digest, size, width, height"

static sm_stored_image listed(sm_connection *c) {
    return (sm_stored_image){sm_text(c, 0), digest_at(c, 1), sm_long(c, 2),
                             .signature = {sm_int(c, 3), .height = sm_int(c, 4)}};
}

bool sm_read_image(sm_store *store, const char *name, const char *key, sm_image_visitor *visit,
                   void *context, sm_error *error) {
    sm_connection *c = sm_begin(store->database, false, error);
    const row r = find(store, c, name, error);
    if (sm_step(sm_query(c, "SELECT " LISTED ", file " BY_KEY, "lt", r.serial, key))) {
        sm_stored_image image = listed(c);
        image.file = sm_blob(c, 5);
        image.collection = r.serial;
        if (error->code == SM_OK)
            visit(context, &image);
    } else {
        refuse_key(name, key, error);
    }
    return sm_finish(c);
}

/* Keys that begin alike lie together, so none with the prefix follows one without. */
bool sm_each_image(sm_store *store, const char *name, sm_key_range range, sm_image_visitor *visit,
                   void *context, sm_error *error) {
    sm_connection *c = sm_begin(store->database, false, error);
    const row r = find(store, c, name, error);
    sm_query(c,
             "SELECT " LISTED
             " FROM images WHERE collection = ?1 AND key >= ?2 AND key <> ?3 ORDER BY key LIMIT ?4",
             "ltti", r.serial, strcmp(range.after, range.prefix) > 0 ? range.after : range.prefix,
             range.after, range.limit);
    while (sm_step(c)) {
        const sm_stored_image image = listed(c);
        if (image.digest && strncmp(image.key, range.prefix, strlen(range.prefix)) == 0)
            visit(context, &image);
    }
    return sm_finish(c);
}

/* Views */

typedef struct {
    sm_members members;
    sm_connection *connection;
    int64_t serial;
    sm_buffer segments;
} view;

#define MEMBER "SELECT serial, key, width, height, pdq, quality, points FROM images WHERE "

static bool take_member(sm_connection *c, sm_member *member) {
    const sm_bytes pdq = sm_blob(c, 4), points = sm_blob(c, 6);
    sm_signature *s = &member->signature;
    *member = (sm_member){sm_long(c, 0),
                          sm_text(c, 1),
                          {sm_int(c, 2),
                           sm_int(c, 3),
                           {.quality = sm_int(c, 5)},
                           (int)(points.size / sizeof(sm_signed_point)),
                           points.data}};
    if (pdq.size != SM_PDQ_BYTES || s->count > SM_STORED_POINTS || s->width < 1 || s->height < 1)
        return sm_report_damage(c, "a picture's signature has the wrong size");
    memcpy(s->hash.bits, pdq.data, pdq.size);
    return true;
}

static bool each_member(sm_members *members, const sm_segment *segment, sm_member_visitor *visit,
                        void *context, sm_error *error) {
    const view *v = (view *)members;
    int count = 0;
    sm_redirect(v->connection, error);
    sm_query(v->connection, MEMBER "collection = ?1 AND segment = ?2 LIMIT ?3", "lii", v->serial,
             segment->number, segment->count);
    for (sm_member member; sm_step(v->connection) && take_member(v->connection, &member); count++)
        visit(context, &member);
    return count == segment->count ||
           sm_report_damage(v->connection, "a collection lacks some of its pictures");
}

static bool read_member(sm_members *members, int64_t serial, sm_member *member, sm_error *error) {
    const view *v = (view *)members;
    sm_redirect(v->connection, error);
    return sm_step(sm_query(v->connection, MEMBER "serial = ?1", "l", serial))
               ? take_member(v->connection, member)
               : sm_report_damage(v->connection, "a collection lacks one of its pictures");
}

static void close_view(sm_stored_set *set) {
    sm_error ignored;
    sm_redirect(((view *)set)->connection, &ignored);
    sm_finish(((view *)set)->connection);
    sm_buffer_free(&((view *)set)->segments);
    free(set);
}

static void read_segments(view *v, sm_error *error) {
    sm_connection *c = v->connection;
    int64_t pictures = 0;
    sm_query(c,
             "SELECT number, images, version FROM segments WHERE collection = ?1 AND images > 0 "
             "ORDER BY number",
             "l", v->serial);
    while (sm_step(c)) {
        const sm_segment s = {sm_int(c, 0), sm_int(c, 1),
                              OF_A_COLLECTION | v->serial << SEGMENT_BITS | sm_int(c, 0),
                              sm_long(c, 2)};
        if (s.count > SM_SEGMENT_SIZE)
            sm_report_damage(c, "a segment has too many pictures");
        else if (!sm_buffer_append(&v->segments, &s, sizeof s))
            (void)sm_fail_memory(error);
        pictures += s.count;
    }
    if (pictures != v->members.set.count)
        sm_report_damage(c, "a collection's segments do not add up");
    v->members.segments = (const sm_segment *)v->segments.data;
    v->members.segment_count = (int)(v->segments.size / sizeof(sm_segment));
}

sm_members *sm_view_collection(sm_store *store, const char *name, sm_error *error) {
    sm_connection *c = sm_begin(store->database, false, error);
    const row r = find(store, c, name, error);
    view *v = error->code == SM_OK ? malloc(sizeof *v) : NULL;
    if (!v) {
        if (error->code == SM_OK)
            (void)sm_fail_memory(error);
        sm_finish(c);
        return NULL;
    }
    *v = (view){{{r.images, .close = close_view}, .each = each_member, .read = read_member},
                c,
                .serial = r.serial};
    read_segments(v, error);
    if (error->code == SM_OK)
        return &v->members;
    close_view(&v->members.set);
    return NULL;
}
