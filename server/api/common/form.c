#include "server/api/common/form.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "kernels/base/bytes.h"
#include "kernels/ops/registry.h"
#include "server/codecs/archive.h"
#include "server/codecs/codec.h"
#include "server/http/fields.h"

sm_item *sm_form_add(sm_form *form, const char *name, sm_bytes value, sm_error *error) {
    if (form->count == SM_FORM_ITEMS) {
        sm_error_set(error, SM_BAD_REQUEST,
                     "the request has over %d fields; send many pictures as one archive",
                     SM_FORM_ITEMS);
        return NULL;
    }
    if (form->count == form->capacity) {
        const int capacity = SM_MAX(8, 2 * form->capacity);
        sm_item *items = realloc(form->items, capacity * sizeof *items);
        if (items) {
            form->items = items;
            form->capacity = capacity;
        }
    }
    char *copy = form->count < form->capacity ? strdup(name) : NULL;
    if (!copy) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    form->items[form->count] = (sm_item){.name = copy, .value = value};
    return &form->items[form->count++];
}

bool sm_form_add_part(void *form, const sm_part *part, sm_error *error) {
    sm_item *item = sm_form_add(form, part->name, part->value, error);
    if (!item)
        return false;
    item->origin = SM_FROM_PART;
    item->filename = part->filename ? strdup(part->filename) : NULL;
    return item->filename || !part->filename || sm_fail_memory(error);
}

bool sm_item_is_blank(const sm_item *item) {
    return item->origin == SM_FROM_PART && item->value.size == 0 &&
           (!item->filename || !*item->filename);
}

bool sm_names_tiles(const char *name) {
    return strcmp(name, "tiles") == 0 || strcmp(name, "tiles[]") == 0;
}

bool sm_item_is_file(const sm_item *item) {
    return item->origin != SM_FROM_QUERY && !sm_item_is_blank(item) &&
           (item->decoded || sm_is_input_name(item->name) || sm_names_tiles(item->name));
}

bool sm_item_is_tiles(const sm_item *item) {
    return sm_item_is_file(item) && sm_names_tiles(item->name);
}

bool sm_item_own(sm_item *item, sm_error *error) {
    if (item->owned)
        return true;
    uint8_t *copy = malloc(item->value.size + 1);
    if (!copy)
        return sm_fail_memory(error);
    memcpy(copy, item->value.data, item->value.size);
    copy[item->value.size] = '\0';
    item->value.data = item->owned = copy;
    return true;
}

void sm_form_clear(sm_form *form) {
    for (int i = 0; i < form->count; i++) {
        free(form->items[i].name);
        free(form->items[i].filename);
        free(form->items[i].owned);
    }
    free(form->items);
    *form = (sm_form){0};
}

static bool begins_as_json(sm_bytes body) {
    size_t at = sm_has_at(body, 0, "\xef\xbb\xbf") ? 3 : 0;
    while (at < SM_MIN(body.size, SM_TELLING_BYTES) && isspace(body.data[at]))
        at++;
    return sm_has_at(body, at, "{");
}

/* As application/json, application/problem+json and text/x-json do. */
static bool names_json(const char *content_type) {
    const sm_phrase type = sm_media_type(content_type);
    const char *found = strcasestr(type.text, "json");
    return found && found < type.text + type.length;
}

sm_body_kind sm_body_kind_of(const char *content_type, sm_bytes body) {
    if (body.size == 0 || sm_codec_of(body) || (sm_is_archive(body) && !sm_has_at(body, 0, "--")))
        return SM_RAW_BODY;
    if (strncasecmp(content_type, "multipart/", strlen("multipart/")) == 0)
        return SM_MULTIPART_BODY;
    return names_json(content_type) || begins_as_json(body) ? SM_JSON_BODY : SM_RAW_BODY;
}

bool sm_form_read(sm_form *form, const char *content_type, sm_bytes body, sm_error *error) {
    const sm_body_kind kind = sm_body_kind_of(content_type, body);
    if (kind == SM_MULTIPART_BODY)
        return sm_each_part(content_type, body, NULL, form->cancel, sm_form_add_part, form, error);
    if (kind == SM_JSON_BODY)
        return sm_form_read_json(form, body, error);
    if (body.size == 0)
        return true;
    sm_item *item = sm_form_add(form, "image", body, error);
    if (item)
        item->origin = SM_FROM_BODY;
    return item != NULL;
}

static bool add_argument(void *form, const char *name, const char *value, sm_error *error) {
    return sm_form_add(form, name, (sm_bytes){(const uint8_t *)value, strlen(value)}, error);
}

bool sm_form_read_query(sm_form *form, const sm_exchange *exchange, sm_error *error) {
    form->cancel = exchange->cancel;
    return sm_each_argument(exchange, add_argument, form, error);
}

/* curl -d drops newlines and stops at a zero byte, and marks the rest as a web form. */
void sm_explain_mangling(const sm_exchange *exchange, sm_error *error) {
    const sm_bytes body = sm_spool_bytes(&exchange->body);
    const size_t size = SM_MIN(body.size, SM_MIB);
    const sm_code code = error->code;
    if ((code == SM_DAMAGED_IMAGE || code == SM_DAMAGED_ARCHIVE || code == SM_UNSUPPORTED_FORMAT) &&
        sm_phrase_is(sm_media_type(exchange->content_type), "application/x-www-form-urlencoded") &&
        !memchr(body.data, '\n', size) && !memchr(body.data, '\r', size))
        sm_error_append(
            error, ". If it was sent with curl -d, which alters files, use --data-binary @FILE");
}
