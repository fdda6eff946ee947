/* The routes that say how the daemon is doing. None of them waits for a job. */
#include "kernels/runtime/cache.h"
#include "server/api/v1/handlers.h"

void sm_report_health(sm_exchange *exchange) {
    sm_reply_json(&exchange->reply, 200, json_pack("{ss}", "status", "ok"));
}

void sm_report_readiness(sm_exchange *exchange) {
    sm_load loads[SM_MAX_DEVICES];
    const int count = sm_scheduler_loads(exchange->api->scheduler, loads);
    sm_error error = {SM_OK, ""};
    for (int i = 0; i < count; i++)
        if (loads[i].failed)
            sm_error_set(&error, SM_NOT_READY, "%s has failed, and the daemon is restarting",
                         loads[i].context->id);
    if (error.code == SM_OK && exchange->service->leaving)
        sm_error_set(&error, SM_NOT_READY, "the daemon is shutting down");
    const sm_missing_gpus *missing = sm_scheduler_missing(exchange->api->scheduler);
    if (error.code == SM_OK)
        sm_reply_json(&exchange->reply, 200,
                      json_pack("{ssso*}", "status", "ready", "warning",
                                missing->count ? sm_json_text(missing->cause.detail) : NULL));
    else
        sm_reply_problem(&exchange->reply, &error);
}

void sm_list_devices(sm_exchange *exchange) {
    sm_load loads[SM_MAX_DEVICES];
    const int count = sm_scheduler_loads(exchange->api->scheduler, loads);
    json_t *devices = json_array();
    for (const sm_load *load = loads; load < loads + count; load++) {
        const sm_device_context *s = load->context;
        const char *state = load->failed                 ? "failed"
                            : exchange->service->leaving ? "draining"
                                                         : "ready";
        json_array_append_new(
            devices, json_pack("{sssosssisisisIs{sIsIsIsI}}", "id", s->id, "name",
                               sm_json_text(s->device.name), "state", state, "streams",
                               s->lane_count, "queued", load->queued, "running", load->running,
                               "completed", (json_int_t)load->completed, "memory", "total",
                               (json_int_t)s->device.memory_total, "limit",
                               (json_int_t)s->max_memory, "reserved", (json_int_t)load->reserved,
                               "cached", (json_int_t)sm_cache_size(s->device.cache)));
    }
    sm_reply_json(&exchange->reply, 200, json_pack("{so}", "devices", devices));
}
