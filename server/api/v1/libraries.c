/* /v1/libraries: everything but the adding of tiles. */
#include "server/api/v1/libraries.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "server/api/common/params.h"
#include "server/api/common/store_task.h"
#include "server/api/v1/handlers.h"
#include "server/api/v1/reply_format.h"

enum { NAME, ID };
_Static_assert((int)SM_LIBRARY_NAME <= SM_LONGEST_SUBJECT, "a path holds a library's whole name");

bool sm_check_set_name(const char *noun, const char *name, sm_error *error) {
    bool ok = *name != '\0' && *name != '.' && strlen(name) <= SM_LIBRARY_NAME && sm_is_utf8(name);
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        ok &= *c >= ' ' && *c != 0x7f && *c != '/';
    return ok || sm_fail(error, SM_BAD_PARAMETER,
                         "a %s cannot be named \"%.60s\"; it takes 1 to %d bytes of UTF-8, without "
                         "slashes, control characters or a dot at the start",
                         noun, name, SM_LIBRARY_NAME);
}

static bool read_request(const sm_exchange *exchange, sm_form *form, const sm_param *params,
                         sm_args *args, sm_error *error) {
    return sm_check_set_name("library", exchange->subjects[NAME], error) &&
           sm_bind_all(form, params, args, error);
}

static bool read_plain_request(const sm_exchange *exchange, sm_form *form, sm_error *error) {
    return sm_check_set_name("library", exchange->subjects[NAME], error) &&
           sm_bind_none(form, error);
}

static json_t *json_of_library(const char *name, sm_library library) {
    return json_pack("{sssisisi}", "name", name, "tile_size", library.tile_size.width,
                     "tile_height", library.tile_size.height, "tiles", library.tiles);
}

static void append_library(void *list, const char *name, sm_library library) {
    json_array_append_new(list, json_of_library(name, library));
}

static bool list_libraries(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_store *store = exchange->store;
    json_t *list = json_array();
    const bool ok =
        sm_bind_none(query, error) && store->each_library(store, append_library, list, error);
    sm_reply_json(&exchange->reply, 200, json_pack("{so}", "libraries", list));
    return ok;
}

static bool get_library(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_store *store = exchange->store;
    sm_library library;
    if (!read_plain_request(exchange, query, error) ||
        !store->describe(store, exchange->subjects[NAME], &library, error))
        return false;
    sm_reply_json(&exchange->reply, 200, json_of_library(exchange->subjects[NAME], library));
    return true;
}

static bool put_library(sm_exchange *exchange, sm_form *form, sm_error *error) {
    static const sm_param params[] = {
        {"tile_size", SM_PARAM_SIZE, .min = 1, .max = SM_MAX_TILE_SIZE}, {0}};
    sm_store *store = exchange->store;
    const sm_bytes body = sm_spool_bytes(&exchange->body);
    sm_args args;
    sm_library library;
    bool created;
    if (body.size && sm_body_kind_of(exchange->content_type, body) == SM_RAW_BODY)
        return sm_fail(error, SM_BAD_REQUEST,
                       "give `tile_size` in the query or in JSON, and POST images to "
                       "/v1/libraries/NAME/tiles");
    if (!sm_form_read(form, exchange->content_type, body, error) ||
        !read_request(exchange, form, params, &args, error) ||
        !store->create(store, exchange->subjects[NAME], sm_stated_extent(&args.values[0]), &library,
                       &created, error))
        return false;
    sm_reply_json(&exchange->reply, created ? 201 : 200,
                  json_of_library(exchange->subjects[NAME], library));
    return true;
}

static bool delete_library(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_store *store = exchange->store;
    exchange->reply.status = 204;
    return read_plain_request(exchange, query, error) &&
           store->drop(store, exchange->subjects[NAME], error);
}

static json_t *json_of_tile(const sm_tile *tile) {
    return json_pack("{sIsssisi}", "id", (json_int_t)tile->id, "name", tile->name, "size",
                     tile->size.width, "height", tile->size.height);
}

static void append_tile(void *list, const sm_tile *tile) {
    json_array_append_new(list, json_of_tile(tile));
}

static bool list_tiles(sm_exchange *exchange, sm_form *query, sm_error *error) {
    enum { AFTER, LIMIT };
    static const sm_param params[] = {{"after", SM_PARAM_INTEGER, "0", .min = 0, .max = INT32_MAX},
                                      {"limit", SM_PARAM_INTEGER, "1000", .min = 1, .max = 10000},
                                      {0}};
    sm_store *store = exchange->store;
    sm_args args;
    if (!read_request(exchange, query, params, &args, error))
        return false;
    const int limit = args.values[LIMIT].integer;
    json_t *list = json_array();
    const bool ok = store->each_tile(store, exchange->subjects[NAME], args.values[AFTER].integer,
                                     limit + 1, append_tile, list, error);
    const bool more = json_array_remove(list, limit) == 0;
    json_t *next = more ? json_object_get(json_array_get(list, limit - 1), "id") : json_null();
    sm_reply_json(&exchange->reply, 200, json_pack("{sosO}", "tiles", list, "next", next));
    return ok;
}

static bool read_id(const sm_exchange *exchange, int64_t *id, sm_error *error) {
    const char *text = exchange->subjects[ID];
    *id = strtoll(text, NULL, 10);
    return !text[strspn(text, "0123456789")] ||
           sm_fail(error, SM_NOT_FOUND, "there is no tile `%.60s`; a tile's id is a number", text);
}

static bool reply_with_tile(sm_exchange *exchange, const sm_tile *tile, const sm_args *output,
                            sm_error *error) {
    const sm_image packed = sm_tile_image(tile->pixels, tile->size);
    sm_image image;
    sm_delivery d = sm_stated_delivery(output);
    sm_reply_kind kind;
    if (output->values[SM_EMBED].given)
        return sm_fail(error, SM_BAD_PARAMETER, "a tile cannot be embedded; leave out `embed`");
    if (output->values[SM_PAGE].given)
        return sm_fail(error, SM_BAD_PARAMETER, "a tile has no pages; leave out `page`");
    if (!sm_stated_reply(output, SM_PICTURE_REPLY, &kind, error) || kind >= SM_ZIP_REPLY)
        return sm_fail(error, SM_BAD_PARAMETER, "a tile is one picture; ask for format=png");
    if (!d.codec && kind == SM_PICTURE_REPLY)
        d.codec = sm_negotiate(exchange->accept, packed.shape, false);
    if (!d.codec) {
        sm_reply_json(&exchange->reply, 200, json_of_tile(tile));
        return true;
    }
    if (!sm_check_delivery(&d, packed.shape, error) || !sm_image_alloc(&image, packed.shape, error))
        return false;
    for (int y = 0; y < tile->size.height; y++)
        memcpy(sm_row(&image, y), sm_row(&packed, y), packed.stride);
    exchange->reply.status = 200;
    exchange->reply.content_type = d.codec->media_type;
    const bool ok = sm_encode(d.codec, &image, &d.encoding, &exchange->reply.body, error);
    sm_image_free(&image);
    return ok;
}

static bool get_tile(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_store *store = exchange->store;
    sm_args output;
    sm_tile tile;
    int64_t id;
    sm_tiles *view = read_request(exchange, query, sm_reply_params, &output, error) &&
                             read_id(exchange, &id, error)
                         ? store->view(store, exchange->subjects[NAME], error)
                         : NULL;
    if (!view)
        return false;
    sm_reply_header(&exchange->reply, "Vary", "Accept");
    const bool ok =
        view->read(view, id, &tile, error) && reply_with_tile(exchange, &tile, &output, error);
    view->set.close(&view->set);
    return ok;
}

static bool delete_tile(sm_exchange *exchange, sm_form *query, sm_error *error) {
    sm_store *store = exchange->store;
    int64_t id;
    exchange->reply.status = 204;
    return read_plain_request(exchange, query, error) && read_id(exchange, &id, error) &&
           store->remove(store, exchange->subjects[NAME], id, error);
}

SM_STORE_TASK_HANDLER(list_libraries, false)
SM_STORE_TASK_HANDLER(get_library, false)
SM_STORE_TASK_HANDLER(put_library, true)
SM_STORE_TASK_HANDLER(delete_library, true)
SM_STORE_TASK_HANDLER(list_tiles, false)
SM_STORE_TASK_HANDLER(get_tile, false)
SM_STORE_TASK_HANDLER(delete_tile, true)
