/* smaltid: reads its settings, opens its devices and its store, and serves until it is told to
 * stop. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kernels/base/machine.h"
#include "kernels/ops/registry.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/api/imaginary/imaginary.h"
#include "server/base/log.h"
#include "server/codecs/heic.h"
#include "server/http/guard.h"
#include "server/http/tls.h"
#include "server/main_loop.h"
#include "server/sandbox/sandbox.h"
#include "server/storage.h"
#include "server/store/import.h"
#include "server/version.h"

enum { FAILED = 1, BAD_SETTINGS = 2, HOST_POOL_MIB = 512 };

typedef struct {
    sm_settings settings;
    sm_listener listener;
    sm_service service;
    sm_api api;
    sm_main_loop loop;
} process;

static void fill_in_auto(sm_settings *s) {
    if (!s->threads)
        s->threads = sm_machine_cores();
    if (!s->max_memory)
        s->max_memory = sm_machine_memory() / 2;
    if (!s->host_pool)
        s->host_pool = SM_MIN(HOST_POOL_MIB * SM_MIB, s->max_memory / 4);
}

static bool load_keys(process *p, sm_error *error) {
    const char *path = p->settings.api_keys_file;
    if (*path && !(p->service.keys = sm_keys_open()))
        return sm_fail_memory(error);
    return !*path || sm_keys_load(p->service.keys, path, error);
}

static bool check_settings(process *p, sm_error *error) {
    const sm_settings *s = &p->settings;
    return sm_listener_resolve(&p->listener, s, error) && sm_device_contexts_check(s, error) &&
           sm_check_origins(s, error) && sm_check_imaginary(s, error) &&
           (!*s->database || sm_postgres_check(s->database, error)) && load_keys(p, error) &&
           sm_tls_load(s, error);
}

static bool serve(process *p, sm_error *error) {
    sm_uses_video_decoder = p->settings.video_decoder;
    if (!sm_open_devices(&p->loop, error))
        return false;
    sm_sandbox_open(&p->settings);
    sm_server *server = p->loop.server =
        sm_api_open(&p->api, error) ? sm_server_open(&p->service, error) : NULL;
    if (server) {
        sm_api_start(&p->api);
        sm_log("listening on %s", p->listener.url);
        sm_run_main_loop(&p->loop);
        sm_listener_close(&p->listener);
        sm_server_close(server);
    }
    sm_api_close(&p->api);
    sm_scheduler_close(p->api.scheduler);
    sm_sandbox_close();
    return server != NULL;
}

static bool run(process *p, sm_error *error) {
    sm_storage storage;
    if ((p->loop.signals = sm_catch_signals()) < 0)
        return sm_fail(error, SM_INTERNAL, "cannot watch for signals: %s", strerror(errno));
    prctl(PR_SET_NAME, "smaltid"); /* starting afresh would make it "exe" */
    sm_log_open();
    json_object_seed(0);
    fill_in_auto(&p->settings);
    sm_parallel_open((int)p->settings.threads);
    bool ok = sm_storage_open(&storage, &p->settings, error);
    p->api.whole_store = storage.libraries;
    p->api.jobs = &storage.jobs;
    ok = ok && sm_listener_open(&p->listener, error) &&
         sm_host_open(p->settings.host_pool, error) && serve(p, error);
    sm_storage_close(&storage);
    sm_listener_close(&p->listener);
    sm_parallel_close();
    close(p->loop.signals);
    return ok;
}

static bool import(sm_settings *settings, sm_error *error) {
    sm_find_data_dir(settings);
    return *settings->database
               ? sm_import(settings->data_dir, settings->database, error)
               : sm_fail(error, SM_BAD_PARAMETER, "--import needs a --database to copy into");
}

static int act(process *p, int argc, char **argv, sm_error *error) {
    sm_intent intent;
    if (!sm_ops_check(error))
        return FAILED;
    if (!sm_settings_load(&p->settings, &intent, argc, argv, error))
        return BAD_SETTINGS;
    if (intent == SM_SHOW_HELP)
        sm_settings_help(stdout);
    else if (intent == SM_SHOW_VERSION)
        printf("smaltid %s (%s)\n", SM_VERSION, sm_cuda_backend() ? "CUDA and CPU" : "CPU only");
    else if (!check_settings(p, error))
        return BAD_SETTINGS;
    else if (intent != SM_CHECK_ONLY &&
             !(intent == SM_IMPORT ? import(&p->settings, error) : run(p, error)))
        return FAILED;
    return 0;
}

int main(int argc, char **argv) {
    process p = {.service = {&p.settings, .accounts.lock = PTHREAD_MUTEX_INITIALIZER},
                 .api = {&p.service, &p.settings},
                 .loop = {&p.service, &p.api, .listener = &p.listener, .argv = argv}};
    sm_error error;
    const int status = act(&p, argc, argv, &error);
    if (status != 0)
        sm_log("%s", error.detail);
    sm_tls_close();
    sm_keys_close(p.service.keys);
    sm_host_close();
    sm_log_flush();
    return status;
}
