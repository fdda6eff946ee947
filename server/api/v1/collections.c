/* /v1/collections: everything but the adding of many pictures at once. */
#include <string.h>

#include "kernels/base/text.h"
#include "server/api/common/params.h"
#include "server/api/common/store_task.h"
#include "server/api/v1/handlers.h"
#include "server/api/v1/libraries.h"
#include "server/api/v1/signing.h"
#include "server/collections/kinds.h"

enum { NAME, KEY };
_Static_assert((int)SM_LONGEST_KEY <= SM_LONGEST_SUBJECT, "a path holds a whole key");

static bool check_name(const sm_exchange *exchange, sm_error *error) {
    return sm_check_set_name("collection", exchange->subjects[NAME], error);
}

static json_t *json_of_collection(const char *name, int images) {
    return json_pack("{sssi}", "name", name, "images", images);
}

static void append_collection(void *list, const char *name, int images) {
    json_array_append_new(list, json_of_collection(name, images));
}

static bool list_collections(sm_exchange *exchange, sm_form *query, sm_error *error) {
    json_t *list = json_array();
    const bool ok = sm_bind_none(query, error) &&
                    sm_each_collection(exchange->store, append_collection, list, error);
    sm_reply_json(&exchange->reply, 200, json_pack("{so}", "collections", list));
    return ok;
}

static bool get_collection(sm_exchange *exchange, sm_form *query, sm_error *error) {
    int images;
    if (!check_name(exchange, error) || !sm_bind_none(query, error) ||
        !sm_describe_collection(exchange->store, exchange->subjects[NAME], &images, error))
        return false;
    sm_reply_json(&exchange->reply, 200, json_of_collection(exchange->subjects[NAME], images));
    return true;
}

static bool put_collection(sm_exchange *exchange, sm_form *query, sm_error *error) {
    const sm_bytes body = sm_spool_bytes(&exchange->body);
    int images;
    bool created;
    if (body.size && sm_body_kind_of(exchange->content_type, body) != SM_JSON_BODY)
        return sm_fail(
            error, SM_BAD_REQUEST,
            "a collection is made empty; PUT a picture to /v1/collections/NAME/images/KEY");
    if (!sm_form_read(query, exchange->content_type, body, error) || !check_name(exchange, error) ||
        !sm_bind_none(query, error) ||
        !sm_create_collection(exchange->store, exchange->subjects[NAME], &images, &created, error))
        return false;
    sm_reply_json(&exchange->reply, created ? 201 : 200,
                  json_of_collection(exchange->subjects[NAME], images));
    return true;
}

static bool delete_collection(sm_exchange *exchange, sm_form *query, sm_error *error) {
    exchange->reply.status = 204;
    return check_name(exchange, error) && sm_bind_none(query, error) &&
           sm_drop_collection(exchange->store, exchange->subjects[NAME], error);
}

/* Pictures */

typedef struct {
    char text[2 * SM_DIGEST + 3];
} entity_tag;

static entity_tag tag_of(const uint8_t *digest) {
    entity_tag tag = {"\""};
    sm_spell_hex(tag.text + 1, (sm_bytes){digest, SM_DIGEST});
    tag.text[2 * SM_DIGEST + 1] = '"';
    return tag;
}

static void append_image(void *list, const sm_stored_image *image) {
    json_array_append_new(list, json_pack("{sssIsisiss}", "key", image->key, "size",
                                          (json_int_t)image->size, "width", image->signature.width,
                                          "height", image->signature.height, "etag",
                                          tag_of(image->digest).text));
}

static bool list_images(sm_exchange *exchange, sm_form *query, sm_error *error) {
    enum { PREFIX, AFTER, LIMIT };
    static const sm_param params[] = {{"prefix", SM_PARAM_TEXT, .fallback = ""},
                                      {"after", SM_PARAM_TEXT, .fallback = ""},
                                      {"limit", SM_PARAM_INTEGER, "1000", .min = 1, .max = 10000},
                                      {0}};
    sm_args args;
    if (!check_name(exchange, error) || !sm_bind_all(query, params, &args, error))
        return false;
    const int limit = args.values[LIMIT].integer;
    const sm_key_range range = {args.values[PREFIX].text, args.values[AFTER].text, limit + 1};
    if (!sm_is_utf8(range.prefix) || !sm_is_utf8(range.after))
        return sm_fail(error, SM_BAD_PARAMETER, "`prefix` and `after` take UTF-8, as keys do");
    json_t *list = json_array();
    const bool ok =
        sm_each_image(exchange->store, exchange->subjects[NAME], range, append_image, list, error);
    const bool more = json_array_remove(list, limit) == 0;
    json_t *next = more ? json_object_get(json_array_get(list, limit - 1), "key") : json_null();
    sm_reply_json(&exchange->reply, 200, json_pack("{sosO}", "images", list, "next", next));
    return ok;
}

static bool check_path(const sm_exchange *exchange, sm_form *query, sm_error *error) {
    return check_name(exchange, error) && sm_check_key(exchange->subjects[KEY], error) &&
           sm_bind_none(query, error);
}

/* Whether a header's list has a picture, whose digest is NULL if there is none. */
static bool lists(const sm_exchange *exchange, sm_header_name header, const uint8_t *digest) {
    const char *tags = sm_head_value(&exchange->head, header);
    return digest && (strcmp(tags, "*") == 0 || strstr(tags, tag_of(digest).text));
}

static bool is_as_expected(const sm_exchange *exchange, const uint8_t *digest, sm_error *error) {
    return !*sm_head_value(&exchange->head, SM_IF_MATCH) || lists(exchange, SM_IF_MATCH, digest) ||
           sm_fail(error, SM_PRECONDITION_FAILED, "%s; GET it again",
                   digest ? "the picture's ETag is none of If-Match"
                          : "If-Match names a picture, and there is none");
}

static bool may_change(const void *exchange, const uint8_t *digest, sm_error *error) {
    return is_as_expected(exchange, digest, error) &&
           (!lists(exchange, SM_IF_NONE_MATCH, digest) ||
            sm_fail(error, SM_PRECONDITION_FAILED,
                    "a picture has that key, and If-None-Match rules it out"));
}

typedef struct {
    sm_exchange *exchange;
    sm_error *error;
} reading;

static void reply_with_file(void *context, const sm_stored_image *image) {
    const reading *r = context;
    sm_reply *reply = &r->exchange->reply;
    const sm_codec *codec = sm_codec_of(image->file);
    if (!is_as_expected(r->exchange, image->digest, r->error))
        return;
    reply->status = lists(r->exchange, SM_IF_NONE_MATCH, image->digest) ? 304 : 200;
    reply->content_type =
        codec && codec->media_type ? codec->media_type : "application/octet-stream";
    sm_reply_header(reply, "ETag", "%s", tag_of(image->digest).text);
    sm_reply_header(reply, "Cache-Control", "no-cache");
    if (!sm_buffer_append(&reply->body, image->file.data, image->file.size))
        (void)sm_fail_memory(r->error);
    sm_exchange_hold_reply(r->exchange);
}

static bool get_image(sm_exchange *exchange, sm_form *query, sm_error *error) {
    return check_path(exchange, query, error) &&
           sm_read_image(exchange->store, exchange->subjects[NAME], exchange->subjects[KEY],
                         reply_with_file, &(reading){exchange, error}, error);
}

static bool store_file(sm_exchange *exchange, sm_bytes file, sm_error *error) {
    json_t *stored = json_array();
    sm_image_counts counts;
    sm_ingest *in = sm_ingest_images(exchange, error);
    const bool ok =
        in && sm_ingest_one(in, exchange->subjects[KEY], file) &&
        sm_commit_images(in, exchange->store, exchange->subjects[NAME],
                         (sm_image_commit){{may_change, exchange}, append_image, stored}, &counts,
                         error);
    json_t *entry = json_array_get(stored, 0);
    if (ok)
        sm_reply_json(&exchange->reply, counts.added ? 201 : 200, json_incref(entry));
    if (ok && entry)
        sm_reply_header(&exchange->reply, "ETag", "%s",
                        json_string_value(json_object_get(entry, "etag")));
    json_decref(stored);
    sm_ingest_close(in);
    sm_explain_mangling(exchange, error);
    return ok;
}

static bool put_image(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_form body = {.cancel = exchange->cancel};
    const bool ok =
        check_path(exchange, query, error) &&
        sm_form_read(&body, exchange->content_type, sm_spool_bytes(&exchange->body), error) &&
        (body.count == 1 ? store_file(exchange, body.items->value, error)
                         : sm_fail(error, SM_MISSING_INPUT,
                                   "send one picture and nothing else, as curl -T FILE does"));
    sm_form_clear(&body);
    return ok;
}

static bool delete_image(sm_exchange *exchange, sm_form *query, sm_error *error) {
    exchange->reply.status = 204;
    return check_path(exchange, query, error) &&
           sm_remove_image(exchange->store, exchange->subjects[NAME], exchange->subjects[KEY],
                           (sm_condition){may_change, exchange}, error);
}

SM_STORE_TASK_HANDLER(list_collections, false)
SM_STORE_TASK_HANDLER(get_collection, false)
SM_STORE_TASK_HANDLER(put_collection, true)
SM_STORE_TASK_HANDLER(delete_collection, true)
SM_STORE_TASK_HANDLER(list_images, false)
SM_STORE_TASK_HANDLER(get_image, false)
SM_STORE_TASK_HANDLER(put_image, true)
SM_STORE_TASK_HANDLER(delete_image, true)
