/* GET /openapi.json. */
#include "server/api/openapi/openapi.h"

#include <pthread.h>

#include "kernels/base/text.h"
#include "server/version.h"

__asm__(".pushsection .rodata\n"
        "sm_openapi_outline:\n"
        ".incbin \"server/api/openapi/openapi.json\"\n"
        ".byte 0\n"
        ".popsection\n"
        ".globl sm_openapi_outline\n"
        ".hidden sm_openapi_outline");
extern const char sm_openapi_outline[];

static bool write_document(sm_buffer *to, sm_service *service) {
    sm_draft d = {json_loads(sm_openapi_outline, JSON_REJECT_DUPLICATES, NULL), .service = service};
    d.paths = json_object_get(d.root, "paths");
    d.components = json_object_get(d.root, "components");
    d.schemas = json_object_get(d.components, "schemas");
    sm_draft_set(&d, json_object_get(d.root, "info"), "version", json_string(SM_VERSION));
    sm_draft_ops(&d);
    sm_draft_routes(&d);
    const bool ok = !d.failed && sm_write_json(to, d.root) && sm_write_text(to, "\n");
    json_decref(d.root);
    return ok;
}

/* Nothing in it changes while the daemon runs, so it is written once. */
void sm_describe_api(sm_exchange *exchange) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static sm_buffer document;
    pthread_mutex_lock(&lock);
    const bool written = document.size > 0 || write_document(&document, exchange->service);
    if (!written)
        sm_buffer_free(&document);
    pthread_mutex_unlock(&lock);
    exchange->reply.status = 200;
    exchange->reply.content_type = "application/json";
    if (!written || !sm_buffer_append(&exchange->reply.body, document.data, document.size))
        sm_reply_json(&exchange->reply, 0, NULL);
}
