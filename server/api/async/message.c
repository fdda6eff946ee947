#include "server/api/async/message.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/bytes.h"

static bool put(sm_buffer *head, const char *text) {
    return sm_buffer_append(head, text, strlen(text) + 1);
}

static bool put_argument(void *head, const char *name, const char *value, sm_error *error) {
    return (put(head, name) && put(head, value)) || sm_fail_memory(error);
}

bool sm_pack_request(const sm_exchange *exchange, sm_buffer *head, sm_error *error) {
    if (!put(head, exchange->path) || !put(head, exchange->content_type) ||
        !put(head, exchange->accept) || !put(head, exchange->id))
        return sm_fail_memory(error);
    return sm_each_argument(exchange, put_argument, head, error);
}

void sm_unpack_request(sm_exchange *exchange, sm_bytes head) {
    exchange->method = "POST";
    exchange->path = sm_take_string(&head);
    exchange->content_type = sm_take_string(&head);
    exchange->accept = sm_take_string(&head);
    snprintf(exchange->id, sizeof exchange->id, "%s", sm_take_string(&head));
    exchange->stored_query = head;
}

bool sm_pack_reply(const sm_reply *reply, sm_buffer *head) {
    char status[16];
    snprintf(status, sizeof status, "%d", reply->status);
    bool ok = put(head, status) && (!reply->content_type ||
                                    (put(head, "Content-Type") && put(head, reply->content_type)));
    for (int i = 0; ok && i < reply->header_count; i++)
        ok = strcmp(reply->headers[i].name, "Vary") == 0 ||
             (put(head, reply->headers[i].name) && put(head, reply->headers[i].value));
    return ok;
}

void sm_unpack_reply(sm_reply *reply, sm_bytes head) {
    const long status = strtol(sm_take_string(&head), NULL, 10);
    reply->status = status >= 200 && status < 600 ? (int)status : 500;
    while (head.size > 0) {
        const char *name = sm_take_string(&head);
        sm_reply_header(reply, name, "%s", sm_take_string(&head));
    }
}
