#include "server/api/async/message.h"

#include <stdlib.h>
#include <string.h>

static bool put(sm_buffer *head, const char *text) {
    return sm_buffer_append(head, text, strlen(text) + 1);
}

/* Empty at the end. */
static const char *take(sm_bytes *rest) {
    const uint8_t *start = rest->data, *end = rest->size ? memchr(start, 0, rest->size) : NULL;
    *rest = end ? (sm_bytes){end + 1, rest->size - (end + 1 - start)} : (sm_bytes){0};
    return end ? (const char *)start : "";
}

bool sm_pack_request(const sm_exchange *exchange, sm_buffer *head, sm_error *error) {
    sm_form query = {0};
    const bool read = sm_exchange_query(exchange, &query, error);
    bool ok = put(head, exchange->path) && put(head, exchange->content_type) &&
              put(head, exchange->accept) && put(head, exchange->id);
    for (int i = 0; ok && i < query.count; i++)
        ok = put(head, query.items[i].name) && put(head, (const char *)query.items[i].value.data);
    sm_form_clear(&query);
    return read && (ok || sm_fail_memory(error));
}

void sm_unpack_request(sm_exchange *exchange, sm_bytes head) {
    exchange->method = "POST";
    exchange->path = take(&head);
    exchange->content_type = take(&head);
    exchange->accept = take(&head);
    snprintf(exchange->id, sizeof exchange->id, "%s", take(&head));
    exchange->stored_query = head;
}

bool sm_unpack_query(sm_bytes query, sm_form *form, sm_error *error) {
    while (query.size > 0) {
        const char *name = take(&query), *value = take(&query);
        if (!sm_form_add(form, name, (sm_bytes){(const uint8_t *)value, strlen(value)}, error))
            return false;
    }
    return true;
}

bool sm_pack_reply(const sm_reply *reply, sm_buffer *head) {
    char status[16];
    snprintf(status, sizeof status, "%d", reply->status);
    bool ok = put(head, status) && put(head, "Content-Type") && put(head, reply->content_type);
    for (int i = 0; ok && i < reply->header_count; i++)
        ok = strcmp(reply->headers[i].name, "Vary") == 0 ||
             (put(head, reply->headers[i].name) && put(head, reply->headers[i].value));
    return ok;
}

void sm_unpack_reply(sm_reply *reply, sm_bytes head) {
    const long status = strtol(take(&head), NULL, 10);
    reply->status = status >= 200 && status < 600 ? (int)status : 500;
    while (head.size > 0) {
        const char *name = take(&head);
        sm_reply_header(reply, name, "%s", take(&head));
    }
}
