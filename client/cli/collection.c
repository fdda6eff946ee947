/* smalti collection: everything but the adding of pictures. */
#include "client/cli/collection.h"

#include "client/cli/commands.h"
#include "client/cli/delivery.h"
#include "client/cli/outputs.h"
#include "client/cli/signals.h"
#include "client/cli/table.h"

static const char COLLECTION[] = "/v1/collections/{name}";
static const char *const collection_columns[] = {"name", "images", NULL};

smalti_request *image_request(const char *method, const char *collection, const char *key) {
    return smalti_request_route(method, "/v1/collections/{name}/images/{+key}", collection, key);
}

json_t *fetch_image_list(const session *s, const char *collection, const char *prefix,
                         bool may_lack) {
    json_t *images = need(json_array());
    for (bool more = true; more;) {
        smalti_request *request =
            smalti_request_route("GET", "/v1/collections/{name}/images", collection, NULL);
        const size_t count = json_array_size(images);
        smalti_request_param(request, "prefix", prefix);
        smalti_request_param(request, "after",
                             count ? string_at(json_array_get(images, count - 1), "key") : NULL);
        smalti_reply *reply = session_send(s, request);
        if (may_lack && count == 0 && smalti_reply_status(reply) == 404) {
            smalti_reply_free(reply);
            break;
        }
        json_t *page = json_from(reply);
        if (!page) {
            json_decref(images);
            return NULL;
        }
        json_array_extend(images, json_object_get(page, "images"));
        more = *string_at(page, "next") && json_array_size(images) > count;
        json_decref(page);
    }
    return images;
}

static bool list_collections(session *s, const arguments *read) {
    (void)read;
    return show_reply(s,
                      session_send(s, smalti_request_route("GET", "/v1/collections", NULL, NULL)),
                      "collections", collection_columns);
}

static smalti_reply *ask(const session *s, const char *method, const arguments *read) {
    return session_send(s, smalti_request_route(method, COLLECTION, operand(read, 0), NULL));
}

static bool show_collection(session *s, const arguments *read) {
    return show_reply(s, ask(s, "GET", read), NULL, collection_columns);
}

static bool create_collection(session *s, const arguments *read) {
    return show_reply(s, ask(s, "PUT", read), NULL, collection_columns);
}

static bool remove_collection(session *s, const arguments *read) {
    return finish_with(ask(s, "DELETE", read));
}

static bool list_images(session *s, const arguments *read) {
    static const char *const columns[] = {"width", "height", "size", "key", NULL};
    json_t *images =
        fetch_image_list(s, operand(read, 0), list_find(&read->params, "prefix"), false);
    if (!images)
        return false;
    json_t *all = need(json_pack("{so}", "images", images));
    if (s->options.given[JSON])
        print_json(all);
    else
        print_table(images, columns);
    json_decref(all);
    return true;
}

static bool fetch_image(session *s, const arguments *read) {
    const char *output = s->options.given[OUTPUT];
    if (!(is_stdout(output) ? check_picture_to_stdout() : check_output(output)))
        return false;
    smalti_reply *reply = session_send(s, image_request("GET", operand(read, 0), operand(read, 1)));
    const bool ok = deliver(reply, output, NULL);
    smalti_reply_free(reply);
    return ok;
}

static bool remove_images(session *s, const arguments *read) {
    bool ok = true;
    for (size_t i = 1; i < read->operands.count && !interrupted(); i++)
        ok &= finish_with(
            session_send(s, image_request("DELETE", operand(read, 0), operand(read, i))));
    return ok;
}

const subcommand collection_commands[] = {
    {"collection add", "NAME PATH...",
     "add pictures, archives and whole folders, each under its path below the folder", 2, SIZE_MAX,
     WITH(JSON) | WITH(AS_JOB), add_to_collection, NULL},
    {"collection list", "", "list the collections", 0, 0, WITH(JSON), list_collections, NULL},
    {"collection show", "NAME", "show its number of pictures", 1, 1, WITH(JSON), show_collection,
     NULL},
    {"collection create", "NAME", "make an empty collection", 1, 1, WITH(JSON), create_collection,
     NULL},
    {"collection remove", "NAME", "delete a collection with all its pictures", 1, 1, 0,
     remove_collection, NULL},
    {"collection images", "NAME [--prefix TEXT]", "list its pictures", 1, 1, WITH(JSON),
     list_images, "[{\"name\":\"prefix\"}]"},
    {"collection image", "NAME KEY [-o FILE]", "fetch one picture, as it was added", 2, 2,
     WITH(OUTPUT), fetch_image, NULL},
    {"collection remove-image", "NAME KEY...", "delete pictures", 2, SIZE_MAX, 0, remove_images,
     NULL},
    {0},
};
