/* A JSON body: an object whose members are parameters, or inputs in base64. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/base64.h"
#include "kernels/base/bytes.h"
#include "server/api/common/form.h"
#include "server/codecs/codec.h"

/* Outside its strings, a body has room for a 255x255 pattern as indented arrays. jansson's tree
 * takes up to 80 times the size of such text. */
enum { MOST_STRUCTURE = 2 << 20 };

/* Gives jansson the body a piece at a time, so that it can be stopped. */
typedef struct {
    sm_bytes rest;
    const sm_cancel_token *cancel;
    size_t structure;
    bool quoted, escaped;
} feeder;

static void count_structure(feeder *f, const uint8_t *piece, size_t size) {
    if (f->quoted && !f->escaped && !memchr(piece, '"', size) && !memchr(piece, '\\', size))
        return;
    for (size_t i = 0; i < size; i++) {
        f->structure += !f->quoted;
        f->quoted ^= piece[i] == '"' && !f->escaped;
        f->escaped = f->quoted && piece[i] == '\\' && !f->escaped;
    }
}

static size_t feed(void *piece, size_t room, void *context) {
    feeder *f = context;
    const size_t size = SM_MIN(room, f->rest.size);
    if (f->structure > MOST_STRUCTURE || sm_is_cancelled(f->cancel))
        return 0;
    count_structure(f, memcpy(piece, f->rest.data, size), size);
    f->rest = sm_skip(f->rest, size);
    return size;
}

static bool check_fed(const feeder *f, sm_error *error) {
    return sm_cancel_check(f->cancel, error) &&
           (f->structure <= MOST_STRUCTURE ||
            sm_fail(error, SM_BODY_TOO_LARGE,
                    "the JSON has over %d MiB outside its strings; send files as base64 strings",
                    MOST_STRUCTURE >> 20));
}

/* Writes a value as a query would have it. Elements are joined by commas, and rows by semicolons;
 * but as `bits`, [[1,0],[0,1]] is 10,01. */
static bool write_text(FILE *to, const json_t *value, int depth, bool bits) {
    if (json_is_string(value))
        return fwrite(json_string_value(value), 1, json_string_length(value), to) ==
               json_string_length(value);
    if (json_is_number(value))
        return fprintf(to, "%.17g", json_number_value(value)) > 0;
    if (json_is_boolean(value))
        return fputs(depth == 2            ? json_is_true(value) ? "1" : "0"
                     : json_is_true(value) ? "true"
                                           : "false",
                     to) >= 0;
    if (!json_is_array(value) || depth == 2)
        return false;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *element = json_array_get(value, i);
        const double bit = json_number_value(element);
        if (i > 0 && !(bits && depth == 1))
            fputc(json_is_array(element) && !bits ? ';' : ',', to);
        if ((bits && depth == 1 && bit != 0 && bit != 1) ||
            !write_text(to, element, depth + 1, bits))
            return false;
    }
    return true;
}

bool sm_item_from_json(sm_item *item, const json_t *value, sm_error *error) {
    char *text = NULL;
    FILE *stream = open_memstream(&text, &item->value.size);
    if (!stream)
        return sm_fail_memory(error);
    const bool bits = strcmp(item->name, "pattern") == 0, ok = write_text(stream, value, 0, bits);
    const bool closed = fclose(stream) == 0;
    item->value.data = item->owned = text;
    if (!closed || !text)
        return sm_fail_memory(error);
    return ok || sm_fail(error, SM_BAD_PARAMETER,
                         "`%.60s` must be a string, a number, a boolean, a list of those, or rows "
                         "of %s",
                         item->name, bits ? "0 and 1" : "numbers");
}

static bool read_input(sm_item *item, const json_t *value, sm_error *error) {
    sm_bytes text = {(const uint8_t *)json_string_value(value), json_string_length(value)};
    if (sm_has_at(text, 0, "http:") || sm_has_at(text, 0, "https:"))
        return sm_fail(error, SM_BAD_REQUEST,
                       "`%s` is a URL, and the server fetches none; send the file in base64",
                       item->name);
    const uint8_t *comma = sm_has_at(text, 0, "data:") ? memchr(text.data, ',', text.size) : NULL;
    if (comma)
        text = sm_skip(text, comma + 1 - text.data);
    item->value.data = item->owned = malloc(text.size / 4 * 3 + 3);
    if (!item->owned)
        return sm_fail_memory(error);
    const ptrdiff_t size = text.data ? sm_base64_decode(item->owned, text) : -1;
    item->value.size = SM_MAX(size, 0);
    return size >= 0 ||
           sm_fail(error, SM_BAD_REQUEST,
                   "`%s` must be a string that holds the file in base64, or as a base64 data URL",
                   item->name);
}

/* Where any name may be a file's, a string is taken for one if it is base64 of a picture, or of
 * more than a parameter would be. */
static bool try_as_file(sm_item *item, const json_t *value) {
    enum { SHORTEST_FILE = 64 };
    sm_error ignored;
    item->decoded = json_is_string(value) && read_input(item, value, &ignored) &&
                    (item->value.size >= SHORTEST_FILE || sm_codec_of(item->value));
    if (!item->decoded) {
        free(item->owned);
        item->owned = NULL;
    }
    return item->decoded;
}

static bool read_member(sm_form *form, const char *name, const json_t *value, sm_error *error) {
    sm_item *item = sm_form_add(form, name, (sm_bytes){0}, error);
    if (!item)
        return false;
    item->origin = SM_FROM_JSON;
    const bool is_list = strcmp(name, SM_STEPS) == 0 || strcmp(name, SM_OUTPUTS) == 0;
    if (is_list && !json_is_string(value)) {
        item->value.data = item->owned = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        item->value.size = item->owned ? strlen(item->owned) : 0;
        return item->owned || sm_fail_memory(error);
    }
    if (sm_item_is_file(item))
        return read_input(item, value, error);
    return (form->takes_any_file && !is_list && try_as_file(item, value)) ||
           sm_item_from_json(item, value, error);
}

/* `tiles` may be a list of files. */
static bool read_members(sm_form *form, json_t *object, sm_error *error) {
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        const bool list = sm_names_tiles(name) && json_is_array(value);
        for (size_t i = 0; i < (list ? json_array_size(value) : !json_is_null(value)); i++)
            if (!read_member(form, name, list ? json_array_get(value, i) : value, error))
                return false;
    }
    return true;
}

static bool check_root(const json_t *root, const json_error_t *why, sm_error *error) {
    if (!root)
        return sm_fail(error, SM_BAD_REQUEST, "the body is not valid JSON: %s (line %d, column %d)",
                       why->text, why->line, why->column);
    return json_is_object(root) ||
           sm_fail(error, SM_BAD_REQUEST,
                   "the JSON body must be an object, such as {\"image\":\"BASE64\"}");
}

bool sm_form_read_json(sm_form *form, sm_bytes body, sm_error *error) {
    feeder f = {sm_has_at(body, 0, "\xef\xbb\xbf") ? sm_skip(body, 3) : body,
                .cancel = form->cancel};
    json_error_t why;
    json_t *root = json_load_callback(
        feed, &f, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &why);
    const bool ok =
        check_fed(&f, error) && check_root(root, &why, error) && read_members(form, root, error);
    json_decref(root);
    return ok;
}

json_t *sm_parse_list(const char *name, const char *text, size_t most, const char *what,
                      const char *example, sm_error *error) {
    json_error_t why;
    json_t *list =
        json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &why);
    if (json_array_size(list) >= 1 && json_array_size(list) <= most)
        return list;
    if (list)
        sm_error_set(error, SM_BAD_PARAMETER, "`%s` must be an array of 1 to %zu %s, such as %s",
                     name, most, what, example);
    else
        sm_error_set(error, SM_BAD_PARAMETER,
                     "`%s` is not valid JSON: %s (line %d, column %d); write it as %s", name,
                     why.text, why.line, why.column, example);
    json_decref(list);
    return NULL;
}
