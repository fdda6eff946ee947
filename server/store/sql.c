#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/driver.h"

void *sm_database_new(const sm_driver *driver, size_t size, const char *place) {
    sm_database *database = calloc(1, size);
    if (!database || (place && !(database->place = strdup(place)))) {
        free(database);
        return NULL;
    }
    database->driver = driver;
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

void sm_database_close(sm_database *database) {
    if (!database)
        return;
    for (sm_connection *c; (c = take_idle(database));)
        discard(c);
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
        discard(c);
    }
    return NULL;
}

bool sm_finish(sm_connection *c) {
    if (!c)
        return false;
    sm_database *database = c->database;
    const bool lasts = database->driver->end(c), ok = sm_is_sound(c);
    if (!lasts) {
        discard(c);
        return ok;
    }
    pthread_mutex_lock(&database->lock);
    c->next = database->idle;
    database->idle = c;
    pthread_mutex_unlock(&database->lock);
    return ok;
}

void sm_redirect(sm_connection *c, sm_error *error) {
    error->code = SM_OK;
    c->error = error;
}

bool sm_is_writing(const sm_connection *c) {
    return c && c->writing;
}

static sm_connection *start(sm_connection *c, const char *sql, const sm_datum *data, int count) {
    int slot = 0;
    if (!sm_is_sound(c))
        return c;
    while (slot < SM_MOST_STATEMENTS && c->statements[slot] && c->statements[slot] != sql)
        slot++;
    if (slot == SM_MOST_STATEMENTS)
        sm_error_set(c->error, SM_INTERNAL, "a connection has too many statements");
    else if (c->database->driver->start(c, sql, slot, !c->statements[slot], data, count))
        c->statements[slot] = sql;
    return c;
}

sm_connection *sm_query(sm_connection *c, const char *sql, const char *types, ...) {
    sm_datum data[SM_MOST_ARGUMENTS];
    int count = 0;
    va_list arguments;
    va_start(arguments, types);
    for (; types[count]; count++) {
        if (types[count] == 'b') {
            data[count] = (sm_datum){'b', .bytes = va_arg(arguments, sm_bytes)};
        } else if (types[count] == 't') {
            const char *text = va_arg(arguments, const char *);
            data[count] = (sm_datum){'t', .bytes = {(const uint8_t *)text, strlen(text)}};
        } else if (types[count] == 'l') {
            data[count] = (sm_datum){'l', .number = va_arg(arguments, int64_t)};
        } else {
            data[count] = (sm_datum){'l', .number = va_arg(arguments, int)};
        }
    }
    va_end(arguments);
    return start(c, sql, data, count);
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

bool sm_change_by_row(sm_connection *c, const char *sql, const char *types, sm_connection *source) {
    sm_datum data[SM_MOST_ARGUMENTS];
    int count = 0;
    for (; types[count]; count++)
        data[count] = types[count] == 'l'
                          ? (sm_datum){'l', .number = sm_long(source, count)}
                          : (sm_datum){types[count], .bytes = source->database->driver->bytes(
                                                         source, count, types[count] == 't')};
    return sm_run_to_end(start(c, sql, data, count));
}
