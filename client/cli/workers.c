#include "client/cli/workers.h"

#include <pthread.h>
#include <stdlib.h>

#include "client/cli/list.h"

typedef struct {
    void (*work)(void *context, smalti_client *client);
    void *context;
    smalti_client *client;
    pthread_t thread;
    bool started;
} worker;

static void *start(void *context) {
    const worker *w = context;
    w->work(w->context, w->client);
    return NULL;
}

/* The main thread is the first worker, so threads that cannot be started only cost time. */
void run_workers(const session *s, size_t tasks, void (*work)(void *context, smalti_client *client),
                 void *context) {
    const size_t parallel = s->options.parallel, count = tasks < parallel ? tasks : parallel;
    worker *workers = need(calloc(parallel, sizeof *workers));
    for (size_t i = 1; i < count; i++) {
        workers[i] = (worker){work, context, session_client(s), 0, false};
        workers[i].started = pthread_create(&workers[i].thread, NULL, start, &workers[i]) == 0;
    }
    work(context, s->client);
    for (size_t i = 1; i < count; i++) {
        if (workers[i].started)
            pthread_join(workers[i].thread, NULL);
        smalti_client_free(workers[i].client);
    }
    free(workers);
}
