/* A collection's picture is its file and its signature. */
#include <jansson.h>
#include <string.h>

#include "kernels/base/text.h"
#include "server/collections/kinds.h"

_Static_assert((int)SM_LONGEST_KEY < SM_TILE_NAME, "an item's name holds a key");

bool sm_check_key(const char *key, sm_error *error) {
    return (*key && strlen(key) <= SM_LONGEST_KEY && sm_is_utf8(key) && !sm_find_control(key)) ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "a picture's key cannot be \"%.60s\"; it takes 1 to %d bytes of UTF-8, without "
                   "control characters",
                   key, SM_LONGEST_KEY);
}

static bool name_image(char to[SM_TILE_NAME], const char *name, sm_error *error) {
    char cut[SM_LONGEST_KEY + 2], key[2 * sizeof cut];
    snprintf(cut, sizeof cut, "%s", name);
    sm_copy_as_utf8(key, cut);
    snprintf(to, SM_TILE_NAME, "%.*s", SM_LONGEST_KEY, key);
    sm_mend_utf8(to);
    return sm_check_key(key, error);
}

static void plan(sm_raw_item *item) {
    item->size = sizeof(sm_signed_picture);
}

const sm_item_kind sm_image_items = {"picture", true, name_image, plan, NULL};

typedef struct {
    sm_ingest *ingest;
    sm_image_commit how;
    json_t *digests; /* by key, of the pictures so far */
    sm_error *error;
} committing;

/* Of two pictures with one key, the first would be lost. */
static bool check_unique(const committing *c, const sm_made_item *item) {
    const char *earlier = json_string_value(json_object_get(c->digests, item->name));
    if (earlier)
        return memcmp(earlier, item->digest, SM_DIGEST) == 0 ||
               sm_fail(
                   c->error, SM_BAD_PARAMETER,
                   "two different pictures are named `%.200s`; rename one, or put them in folders",
                   item->name);
    return !json_object_set_new(c->digests, item->name,
                                json_stringn_nocheck((const char *)item->digest, SM_DIGEST)) ||
           sm_fail_memory(c->error);
}

static bool next(void *context, sm_stored_image *image) {
    const committing *c = context;
    sm_made_item item;
    if (!sm_ingest_next(c->ingest, &item) || !check_unique(c, &item))
        return false;
    *image = (sm_stored_image){item.name, item.digest, (int64_t)item.file.size, .file = item.file};
    memcpy(&image->signature, item.made.data, sizeof image->signature);
    image->signature.points = item.made.data + offsetof(sm_signed_picture, points);
    if (c->how.visit)
        c->how.visit(c->how.context, image);
    return true;
}

bool sm_commit_images(sm_ingest *in, sm_store *store, const char *collection, sm_image_commit how,
                      sm_image_counts *counts, sm_error *error) {
    committing c = {in, how, json_object(), error};
    const bool ok =
        sm_ingest_finish(in) && sm_store_images(store, collection, (sm_image_source){next, &c},
                                                how.condition, counts, error);
    json_decref(c.digests);
    return ok;
}
