/* smalti library: everything but the adding of tiles. */
#include <stdlib.h>

#include "client/cli/commands.h"
#include "client/cli/delivery.h"
#include "client/cli/inputs.h"
#include "client/cli/outputs.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

static const char LIBRARY[] = "/v1/libraries/{name}", TILE[] = "/v1/libraries/{name}/tiles/{id}";
static const char *const library_columns[] = {"name", "tile_size", "tiles", NULL};

/* In a table, an oblong's size is one column, as WxH. */
static void join_sizes(json_t *rows, const char *width, const char *height) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const json_int_t across = json_integer_value(json_object_get(row, width)),
                         down = json_integer_value(json_object_get(row, height));
        if (down && down != across)
            json_object_set_new(row, width, need(json_sprintf("%dx%d", (int)across, (int)down)));
    }
}

/* The reply is one library, or a list of them. */
static bool show_libraries(session *s, smalti_request *request) {
    json_t *json = json_from(session_send(s, request));
    if (!json)
        return false;
    json_t *all = json_object_get(json, "libraries");
    json_t *rows = all ? json_incref(all) : need(json_pack("[O]", json));
    if (s->options.given[JSON]) {
        print_json(json);
    } else {
        join_sizes(rows, "tile_size", "tile_height");
        print_table(rows, library_columns);
    }
    json_decref(rows);
    json_decref(json);
    return true;
}

static bool list_libraries(session *s, const arguments *read) {
    (void)read;
    return show_libraries(s, smalti_request_route("GET", "/v1/libraries", NULL, NULL));
}

static bool show_library(session *s, const arguments *read) {
    smalti_request *request = smalti_request_route("GET", LIBRARY, operand(read, 0), NULL);
    return show_libraries(s, request);
}

static bool create_library(session *s, const arguments *read) {
    smalti_request *request = smalti_request_route("PUT", LIBRARY, operand(read, 0), NULL);
    set_params(request, read);
    return show_libraries(s, request);
}

static bool remove_at(session *s, const char *route, const char *name, const char *id) {
    return finish_with(session_send(s, smalti_request_route("DELETE", route, name, id)));
}

static bool remove_library(session *s, const arguments *read) {
    return remove_at(s, LIBRARY, operand(read, 0), NULL);
}

static bool remove_tiles(session *s, const arguments *read) {
    bool ok = true;
    for (size_t i = 1; i < read->operands.count; i++)
        ok &= remove_at(s, TILE, operand(read, 0), operand(read, i));
    return ok;
}

/* Appends the page that follows `after`, and moves that on: to 0 at the end. */
static bool fetch_page(session *s, const char *library, json_int_t *after, json_t *tiles) {
    smalti_request *request =
        smalti_request_route("GET", "/v1/libraries/{name}/tiles", library, NULL);
    char *number = text_of("%" JSON_INTEGER_FORMAT, *after);
    smalti_request_param(request, "after", number);
    free(number);
    json_t *page = json_from(session_send(s, request));
    if (!page)
        return false;
    const json_int_t next = json_integer_value(json_object_get(page, "next"));
    *after = next > *after ? next : 0;
    json_array_extend(tiles, json_object_get(page, "tiles"));
    json_decref(page);
    return true;
}

static bool list_tiles(session *s, const arguments *read) {
    static const char *const columns[] = {"id", "size", "name", NULL};
    json_t *all = need(json_pack("{s[]}", "tiles")), *tiles = json_object_get(all, "tiles");
    json_int_t after = 0;
    bool ok;
    do
        ok = fetch_page(s, operand(read, 0), &after, tiles);
    while (ok && after > 0);
    if (ok && s->options.given[JSON]) {
        print_json(all);
    } else if (ok) {
        join_sizes(tiles, "size", "height");
        print_table(tiles, columns);
    }
    json_decref(all);
    return ok;
}

/* The server refuses an extension that is none of its formats, and names those that are. */
static bool fetch_tile(session *s, const arguments *read) {
    const char *output = s->options.given[OUTPUT];
    const char *extension = output ? extension_of(output) : NULL;
    if (!session_catalogue(s) || !check_output(output))
        return false;
    const char *format = format_named(s->catalogue, extension);
    smalti_request *request = smalti_request_route("GET", TILE, operand(read, 0), operand(read, 1));
    smalti_request_param(request, "format", format ? format : extension);
    smalti_reply *reply = session_send(s, request);
    const bool ok = deliver(reply, output, NULL);
    smalti_reply_free(reply);
    return ok;
}

static const char TILE_SIZE[] = "[{\"name\":\"tile_size\"}]";

const subcommand library_commands[] = {
    {"library add", "NAME PATH... [--tile-size SIZE]",
     "add pictures, archives and whole folders, making the library if need be", 2, SIZE_MAX,
     WITH(JSON) | WITH(AS_JOB), add_to_library, TILE_SIZE},
    {"library list", "", "list the libraries", 0, 0, WITH(JSON), list_libraries, NULL},
    {"library show", "NAME", "show its tile size and its number of tiles", 1, 1, WITH(JSON),
     show_library, NULL},
    {"library create", "NAME [--tile-size SIZE]", "make an empty library", 1, 1, WITH(JSON),
     create_library, TILE_SIZE},
    {"library remove", "NAME", "delete a library with all its tiles", 1, 1, 0, remove_library,
     NULL},
    {"library tiles", "NAME", "list its tiles", 1, 1, WITH(JSON), list_tiles, NULL},
    {"library tile", "NAME ID [-o FILE]", "fetch one tile's picture", 2, 2, WITH(OUTPUT),
     fetch_tile, NULL},
    {"library remove-tile", "NAME ID...", "delete tiles", 2, SIZE_MAX, 0, remove_tiles, NULL},
    {0},
};

outcome library_command(session *s, words line) {
    return run_family(s, "library", library_commands, line);
}
