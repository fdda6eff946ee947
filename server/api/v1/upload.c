/* Uploads of many files: POST /v1/libraries/{name}/tiles and /v1/collections/{name}/images. */

#include "kernels/ops/registry.h"
#include "server/api/async/jobs.h"
#include "server/api/common/params.h"
#include "server/api/common/store_task.h"
#include "server/api/v1/handlers.h"
#include "server/api/v1/libraries.h"
#include "server/api/v1/signing.h"
#include "server/codecs/archive.h"
#include "server/collections/kinds.h"
#include "server/http/multipart.h"

enum { TILE_SIZE, FILE_NAME };

static const sm_param params[] = {
    [TILE_SIZE] = {"tile_size", SM_PARAM_SIZE, .min = 1, .max = SM_MAX_TILE_SIZE},
    [FILE_NAME] = {"name", SM_PARAM_TEXT, ""},
    {0},
};

typedef struct {
    const sm_exchange *exchange;
    sm_form *form;
    const char *field; /* under which the files are usually sent */
    sm_ingest *ingest;
    int files;
} upload;

static bool is_setting(const sm_part *part) {
    return !part->filename && !sm_codec_of(part->value) && !sm_is_archive(part->value);
}

/* The first pass over the parts, since a setting may follow the files that it is for. */
static bool take_setting(void *context, const sm_part *part, sm_error *error) {
    if (is_setting(part) && part->value.size > 0 &&
        (sm_names_tiles(part->name) || sm_is_input_name(part->name)))
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "`%s` is no image or archive; send the file itself, as curl -F %s=@FILE does",
            part->name, part->name);
    return !is_setting(part) || sm_form_add_part(((upload *)context)->form, part, error);
}

static bool take_part(void *context, const sm_part *part, sm_error *error) {
    (void)error;
    upload *u = context;
    if (is_setting(part) || (part->value.size == 0 && (!part->filename || !*part->filename)))
        return true;
    const sm_bytes body = sm_spool_bytes(&u->exchange->body);
    const double scale = 0.9 / (double)body.size, before = (double)(part->value.data - body.data);
    sm_progress_focus(u->exchange->cancel, before * scale,
                      (before + (double)part->value.size) * scale);
    u->files++;
    return sm_ingest_add(u->ingest, part->filename ? part->filename : part->name, part->value,
                         &u->exchange->body, false);
}

static sm_body_kind kind_of(const upload *u) {
    return sm_body_kind_of(u->exchange->content_type, sm_spool_bytes(&u->exchange->body));
}

static bool read_settings(upload *u, sm_error *error) {
    const sm_exchange *exchange = u->exchange;
    const sm_bytes body = sm_spool_bytes(&exchange->body);
    const sm_body_kind kind = kind_of(u);
    if (kind == SM_MULTIPART_BODY)
        return sm_each_part(exchange->content_type, body, &exchange->body, exchange->cancel,
                            take_setting, u, error);
    if (kind == SM_JSON_BODY && body.size > exchange->api->settings->max_body)
        return sm_fail(error, SM_BODY_TOO_LARGE,
                       "the JSON is larger than max_body allows; send an archive as the body");
    return kind != SM_JSON_BODY || sm_form_read_json(u->form, body, error);
}

/* The caller closes the ingest, which is NULL after a failure. `name` is for a file that has none.
 */
static bool read_files(upload *u, sm_ingest *ingest, const char *name, sm_error *error) {
    const sm_exchange *exchange = u->exchange;
    const sm_bytes body = sm_spool_bytes(&exchange->body);
    const sm_body_kind kind = kind_of(u);
    sm_progress_focus(exchange->cancel, 0, 0.9);
    if (!(u->ingest = ingest))
        return false;
    if (kind == SM_MULTIPART_BODY) {
        sm_each_part(exchange->content_type, body, &exchange->body, exchange->cancel, take_part, u,
                     error);
    } else if (kind == SM_RAW_BODY && body.size > 0) {
        u->files++;
        sm_ingest_add(u->ingest, name, body, &exchange->body, true);
    }
    for (const sm_item *item = u->form->items; item < u->form->items + u->form->count; item++) {
        u->files += sm_item_is_file(item);
        if (sm_item_is_file(item))
            sm_ingest_add(u->ingest, name, item->value, NULL, false);
    }
    return error->code == SM_OK &&
           (u->files > 0 ||
            sm_fail(error, SM_MISSING_INPUT,
                    "no %s arrived; send an image or an archive as the body (curl "
                    "--data-binary @FILE), or as multipart parts (curl -F %s=@FILE)",
                    u->field, u->field));
}

/* Takes over `counts`. */
static bool reply_with_counts(sm_reply *reply, const sm_ingest *ingest, json_t *counts) {
    const sm_skipped skipped = sm_ingest_skipped(ingest);
    json_t *list = json_array();
    for (int i = 0; i < skipped.count; i++) {
        const sm_skipped_file *file = &skipped.files[i];
        json_array_append_new(list, json_pack("{sososs}", "name", sm_json_text(file->name),
                                              "reason", sm_json_text(file->problem.detail), "code",
                                              sm_problem_name(file->problem.code)));
    }
    json_object_set_new(counts, "skipped", list);
    if (skipped.unlisted > 0)
        json_object_set_new(counts, "more_skipped", json_integer(skipped.unlisted));
    sm_reply_json(reply, 200, counts);
    return true;
}

/* Makes `size` the one that new tiles must have. A conflict shows here, before anything is decoded.
 */
static bool settle_size(sm_store *store, const char *name, sm_extent *size, sm_error *error) {
    sm_library library;
    bool created;
    if (store->describe(store, name, &library, error)) {
        *size = size->width ? *size : library.tile_size;
        return sm_same_extent(*size, library.tile_size) ||
               store->create(store, name, *size, &library, &created, error);
    }
    if (error->code != SM_NOT_FOUND || !sm_check_new_name("library", name, error))
        return false;
    error->code = SM_OK;
    *size = size->width ? *size : SM_DEFAULT_TILE_SIZE;
    return true;
}

static bool add_tiles(sm_exchange *exchange, sm_form *form, sm_error *error) {
    sm_store *store = exchange->store;
    const char *name = exchange->subjects[0];
    upload u = {exchange, form, "tiles", NULL, 0};
    sm_args args;
    sm_addition addition;
    if (!sm_check_set_name("library", name, error) || !read_settings(&u, error) ||
        !sm_bind_settings(form, params, &args, error))
        return false;
    sm_extent size = sm_stated_extent(&args.values[TILE_SIZE]);
    if (!settle_size(store, name, &size, error))
        return false;
    if (exchange->postpones)
        return sm_store_request(exchange, error);
    const sm_api *api = exchange->api;
    sm_ingest *ingest =
        sm_ingest_open(api->settings, sm_scheduler_lender(api->scheduler), &sm_tile_items, size,
                       api->settings->max_archive, exchange->cancel, error);
    const bool ok = read_files(&u, ingest, args.values[FILE_NAME].text, error) &&
                    sm_commit_tiles(u.ingest, store, name, size, &addition, error) &&
                    reply_with_counts(&exchange->reply, u.ingest,
                                      json_pack("{sisisnsi}", "added", addition.added, "duplicates",
                                                addition.duplicates, "skipped", "tiles",
                                                addition.library.tiles));
    sm_ingest_close(u.ingest);
    sm_explain_mangling(exchange, error);
    return ok;
}

static bool add_images(sm_exchange *exchange, sm_form *form, sm_error *error) {
    const char *name = exchange->subjects[0];
    const sm_bytes body = sm_spool_bytes(&exchange->body);
    upload u = {exchange, form, "images", NULL, 0};
    sm_image_counts counts;
    if (kind_of(&u) == SM_JSON_BODY ||
        (kind_of(&u) == SM_RAW_BODY && body.size > 0 && !sm_is_archive(body)))
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "the body is no tar, tar.gz or zip, nor multipart, so it gives no keys; PUT "
                       "one picture to /v1/collections/NAME/images/KEY");
    if (!sm_check_set_name("collection", name, error) ||
        !sm_check_new_name("collection", name, error) || !read_settings(&u, error) ||
        !sm_bind_none(form, error))
        return false;
    if (exchange->postpones)
        return sm_store_request(exchange, error);
    const bool ok = read_files(&u, sm_ingest_images(exchange, error), "", error) &&
                    sm_commit_images(u.ingest, exchange->store, name,
                                     (sm_image_commit){.visit = NULL}, &counts, error) &&
                    reply_with_counts(&exchange->reply, u.ingest,
                                      json_pack("{sisisisnsi}", "added", counts.added, "replaced",
                                                counts.replaced, "duplicates", counts.duplicates,
                                                "skipped", "images", counts.images));
    sm_ingest_close(u.ingest);
    sm_explain_mangling(exchange, error);
    return ok;
}

SM_STORE_TASK_HANDLER(add_tiles, true)
SM_STORE_TASK_HANDLER(add_images, true)
