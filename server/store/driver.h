/* What sql.h needs of a kind of database. A driver's own structures begin with the two here. */
#pragma once

#include <pthread.h>

#include "server/store/sql.h"

enum { SM_MOST_ARGUMENTS = 16, SM_MOST_STATEMENTS = 96 };

typedef struct {
    char type; /* l, t or b */
    int64_t number;
    sm_bytes bytes;
} sm_datum;

typedef struct {
    const char *sql;
    int slot;    /* the same for the same text */
    bool fresh;  /* the slot is new */
    bool posted; /* it is to run to its end, and nobody waits for that */
    int count;
    sm_datum data[SM_MOST_ARGUMENTS];
} sm_statement;

/* Failures go to the connection's error, unless an earlier one is there. */
typedef struct {
    size_t connection_size;
    bool (*connect)(sm_connection *c);    /* which is zeros beyond its start */
    void (*disconnect)(sm_connection *c); /* after a failed `connect` too */
    bool (*begin)(sm_connection *c);      /* false if the connection is lost */
    bool (*end)(sm_connection *c);        /* likewise; commits if it is sound */

    bool (*start)(sm_connection *c, const sm_statement *s); /* false unless its slot is filled */
    bool (*step)(sm_connection *c);
    int64_t (*number)(sm_connection *c, int column);
    sm_bytes (*bytes)(sm_connection *c, int column, bool text);
    bool (*has_changed)(sm_connection *c);

    /* A descriptor that announcements make readable, or -1. `heard` says that it has been. */
    int (*listen)(sm_database *database, bool heard);
    void (*close)(sm_database *database);
} sm_driver;

struct sm_database {
    const sm_driver *driver;
    char *place; /* a folder or a URL; may be NULL */
    pthread_mutex_t lock;
    sm_connection *idle; /* the last to be used comes first */
    const char *name;    /* for messages */
    _Atomic double steady_from;
    _Atomic bool damaged;
};

struct sm_connection {
    sm_database *database;
    sm_error *error;
    bool writing;
    const char *statements[SM_MOST_STATEMENTS];
    double used_at;
    sm_connection *next;
};

/* Zeros of this size, apart from their start; or NULL. */
void *sm_database_new(const sm_driver *driver, size_t size, const char *name, const char *place);

static inline bool sm_is_sound(const sm_connection *c) {
    return c && c->error->code == SM_OK;
}
