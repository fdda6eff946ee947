#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/base/log.h"
#include "server/store/driver.h"

/* Milliseconds for which an unused connection is kept, and for everyone to connect again. */
enum { LONGEST_IDLE = 30000, RECOVERY = 5000 };

void *sm_database_new(const sm_driver *driver, size_t size, const char *name, const char *place) {
    sm_database *database = calloc(1, size);
    if (!database || (place && !(database->place = strdup(place)))) {
        free(database);
        return NULL;
    }
    database->driver = driver;
    database->name = name;
    pthread_mutex_init(&database->lock, NULL);
    return database;
}

static void discard(sm_connection *c) {
    c->database->driver->disconnect(c);
    free(c);
}

static sm_connection *take_idle(sm_database *database) {
    pthread_mutex_lock(&database->lock);
    sm_connection *c = database->idle;
    database->idle = c ? c->next : NULL;
    pthread_mutex_unlock(&database->lock);
    return c;
}

static void discard_idle(sm_database *database, double unused_since) {
    pthread_mutex_lock(&database->lock);
    sm_connection **link = &database->idle;
    while (*link && (*link)->used_at > unused_since)
        link = &(*link)->next;
    sm_connection *c = *link;
    *link = NULL;
    pthread_mutex_unlock(&database->lock);
    for (sm_connection *next; c; c = next) {
        next = c->next;
        discard(c);
    }
}

/* The idle ones are likely lost too, and each might take seconds to show it. */
static void lose(sm_connection *c) {
    c->database->steady_from = sm_now() + RECOVERY;
    discard_idle(c->database, sm_now());
    discard(c);
}

bool sm_database_is_steady(const sm_database *database) {
    return sm_now() >= database->steady_from;
}

bool sm_database_is_damaged(const sm_database *database) {
    return database->damaged;
}

void sm_database_close(sm_database *database) {
    if (!database)
        return;
    discard_idle(database, sm_now());
    database->driver->close(database);
    pthread_mutex_destroy(&database->lock);
    free(database->place);
    free(database);
}

void sm_database_wait(sm_database *database, int descriptor, int milliseconds) {
    struct pollfd watched[] = {{.fd = descriptor, .events = POLLIN},
                               {.fd = database->driver->listen(database, false), .events = POLLIN}};
    if (poll(watched, SM_COUNT(watched), milliseconds) > 0 && watched[1].revents)
        database->driver->listen(database, true);
}

/* An idle connection may have been lost meanwhile, which is no failure while a new one works. */
sm_connection *sm_begin(sm_database *database, bool writing, sm_error *error) {
    const sm_driver *driver = database->driver;
    for (bool fresh = false; !fresh;) {
        sm_connection *c = take_idle(database);
        fresh = !c;
        if (fresh && !(c = calloc(1, driver->connection_size))) {
            (void)sm_fail_memory(error);
            break;
        }
        c->database = database;
        c->writing = writing;
        sm_redirect(c, error);
        if ((!fresh || driver->connect(c)) && driver->begin(c))
            return c;
        lose(c);
    }
    return NULL;
}

bool sm_finish(sm_connection *c) {
    if (!c)
        return false;
    sm_database *database = c->database;
    const bool lasts = database->driver->end(c), ok = sm_is_sound(c);
    if (!lasts) {
        lose(c);
        return ok;
    }
    pthread_mutex_lock(&database->lock);
    c->used_at = sm_now();
    c->next = database->idle;
    database->idle = c;
    pthread_mutex_unlock(&database->lock);
    discard_idle(database, sm_now() - LONGEST_IDLE);
    return ok;
}

void sm_redirect(sm_connection *c, sm_error *error) {
    error->code = SM_OK;
    c->error = error;
}

bool sm_is_writing(const sm_connection *c) {
    return c && c->writing;
}

bool sm_report_damage(sm_connection *c, const char *cause) {
    if (!sm_is_sound(c))
        return false;
    sm_error_set(c->error, SM_STORAGE_DAMAGED,
                 "%s is damaged (%s); its operator must restore it, as under \"A damaged "
                 "database\" in operations.md",
                 c->database->name, cause);
    if (!atomic_exchange(&c->database->damaged, true))
        sm_log("%s", c->error->detail);
    return false;
}

bool sm_delete_in_steps(sm_deletion *step, void *context, sm_error *error) {
    enum { LARGE_STEP = 4096 };
    for (int most = INT_MAX;;) {
        error->code = SM_OK;
        if (step(context, most, error))
            most = 2 * SM_MIN(most, LARGE_STEP);
        else if (error->code == SM_STORAGE_FULL && most > 1)
            most = SM_CEIL_DIV(SM_MIN(most, LARGE_STEP), 8);
        else
            return error->code == SM_OK;
    }
}

static void start(sm_connection *c, sm_statement *s) {
    if (!sm_is_sound(c))
        return;
    while (s->slot < SM_MOST_STATEMENTS && c->statements[s->slot] &&
           c->statements[s->slot] != s->sql)
        s->slot++;
    if (s->slot == SM_MOST_STATEMENTS) {
        sm_error_set(c->error, SM_INTERNAL, "a connection has too many statements");
        return;
    }
    s->fresh = !c->statements[s->slot];
    if (c->database->driver->start(c, s))
        c->statements[s->slot] = s->sql;
}

static void take_arguments(sm_statement *s, const char *types, va_list arguments) {
    for (; *types; types++) {
        sm_datum *datum = &s->data[s->count++];
        if (*types == 'b') {
            *datum = (sm_datum){'b', .bytes = va_arg(arguments, sm_bytes)};
        } else if (*types == 't') {
            const char *text = va_arg(arguments, const char *);
            *datum = (sm_datum){'t', .bytes = {(const uint8_t *)text, strlen(text)}};
        } else if (*types == 'l') {
            *datum = (sm_datum){'l', .number = va_arg(arguments, int64_t)};
        } else {
            *datum = (sm_datum){'l', .number = va_arg(arguments, int)};
        }
    }
}

sm_connection *sm_query(sm_connection *c, const char *sql, const char *types, ...) {
    sm_statement s = {.sql = sql};
    va_list arguments;
    va_start(arguments, types);
    take_arguments(&s, types, arguments);
    va_end(arguments);
    start(c, &s);
    return c;
}

bool sm_step(sm_connection *c) {
    return sm_is_sound(c) && c->database->driver->step(c);
}

int64_t sm_long(sm_connection *c, int column) {
    return c->database->driver->number(c, column);
}

int sm_int(sm_connection *c, int column) {
    return (int)sm_long(c, column);
}

sm_bytes sm_blob(sm_connection *c, int column) {
    return c->database->driver->bytes(c, column, false);
}

const char *sm_text(sm_connection *c, int column) {
    const sm_bytes text = c->database->driver->bytes(c, column, true);
    return text.data ? (const char *)text.data : "";
}

bool sm_run_to_end(sm_connection *c) {
    while (sm_step(c))
        continue;
    return sm_is_sound(c) && c->database->driver->has_changed(c);
}

void sm_post(sm_connection *c, const char *sql, const char *types, ...) {
    sm_statement s = {sql, .posted = true};
    va_list arguments;
    va_start(arguments, types);
    take_arguments(&s, types, arguments);
    va_end(arguments);
    start(c, &s);
}

void sm_post_row(sm_connection *c, const char *sql, const char *types, sm_connection *source) {
    sm_statement s = {sql, .posted = true, .count = (int)strlen(types)};
    for (int i = 0; i < s.count; i++) {
        s.data[i].type = types[i];
        if (types[i] == 'l')
            s.data[i].number = sm_long(source, i);
        else
            s.data[i].bytes = source->database->driver->bytes(source, i, types[i] == 't');
    }
    start(c, &s);
}
