#include "server/api/api.h"

#include <stdlib.h>

#include "kernels/base/clock.h"
#include "server/api/async/runner.h"
#include "server/api/common/form.h"
#include "server/api/common/request_log.h"
#include "server/api/imaginary/imaginary.h"
#include "server/api/routes.h"
#include "server/api/v1/metrics.h"
#include "server/collections/ingest.h"

static bool has_room(sm_api *api, const sm_caller *caller, sm_error *error) {
    return sm_places_check(sm_scheduler_places(api->scheduler), caller, error);
}

static bool is_json(const char *content_type, sm_bytes start) {
    return sm_body_kind_of(content_type, start) == SM_JSON_BODY;
}

static void hold(sm_api *api, ptrdiff_t change) {
    sm_scheduler_hold(api->scheduler, change);
}

static void finished(sm_api *api, const sm_request *request, int status) {
    sm_count_request(api->metrics, request->route, status, sm_now() - request->began);
    const sm_caller *caller = &request->exchange.caller;
    sm_space_figures *space = *caller->owner ? sm_figures_of(&api->spaces, caller->space) : NULL;
    if (space)
        space->requests[status]++;
    if (api->settings->log_requests)
        sm_record_request(request, status);
}

static const sm_application application = {
    .exposed_headers = "Smalti-Device, Smalti-Image, Smalti-Result, Smalti-Steps, Smalti-Unused, "
                       "Image-Width, Image-Height, Server-Timing, X-Request-Id, Location, "
                       "Retry-After, Preference-Applied, ETag",
    .has_room = has_room,
    .is_json = is_json,
    .hold = hold,
    .reword = sm_reword_for_imaginary,
    .finished = finished,
};

bool sm_api_open(sm_api *api, sm_error *error) {
    api->service->application = &application;
    api->service->api = api;
    api->started = sm_now();
    if (!(api->service->routes = sm_with_imaginary(sm_routes, api->settings)) ||
        !(api->metrics = sm_metrics_open(api->service->routes)))
        return sm_fail_memory(error);
    api->storage =
        sm_thread_pool_open("storage", SM_MOST_INGESTS + 1, (sm_thread_pool_hooks){0}, error);
    return api->storage && sm_runner_open(api, error);
}

void sm_api_start(sm_api *api) {
    sm_runner_start(api->runner);
}

void sm_api_patrol(sm_api *api) {
    sm_scheduler_patrol(api->scheduler);
    sm_thread_pool_hurry(api->storage);
}

bool sm_api_is_idle(const sm_api *api) {
    return sm_scheduler_usage(api->scheduler).places == 0 && sm_runner_is_idle(api->runner);
}

void sm_api_stop_stored_jobs(sm_api *api) {
    sm_runner_stop_work(api->runner);
}

void sm_api_close(sm_api *api) {
    sm_thread_pool_close(api->storage);
    sm_runner_close(api->runner);
    sm_spaces_clear(&api->spaces);
    free(api->metrics);
    free(api->service->routes);
}
