/* Where tile libraries are kept. Each call is one transaction: it happens whole or not at all, and
 * what it has changed survives a crash once it returns. Calls block, and are thread-safe. */
#pragma once

#include "kernels/ops/mosaic/tiles.h"
#include "server/base/caller.h"
#include "server/store/sql.h"

enum { SM_LIBRARY_NAME = 128, SM_DIGEST = 32 };
#define SM_DEFAULT_TILE_SIZE ((sm_extent){128, 128})

typedef struct {
    sm_extent tile_size;
    int tiles;
} sm_library;

/* Where new tiles come from. `next` is false after the last. It leaves their ids alone. */
typedef struct {
    bool (*next)(void *context, sm_tile *tile, const uint8_t **digest);
    void *context;
} sm_tile_source;

typedef struct {
    int added, duplicates;
    sm_library library; /* afterwards */
} sm_addition;

typedef struct sm_store sm_store;

/* A library or tile that isn't there is SM_NOT_FOUND. */
struct sm_store {
    /* In the order of their names. */
    bool (*each_library)(sm_store *store,
                         void (*visit)(void *context, const char *name, sm_library library),
                         void *context, sm_error *error);
    bool (*describe)(sm_store *store, const char *name, sm_library *library, sm_error *error);

    /* Makes a library unless it is there. A `tile_size` of 0 by 0 takes any; another one changes an
     * empty library's, and is SM_CONFLICT for one that has tiles. */
    bool (*create)(sm_store *store, const char *name, sm_extent tile_size, sm_library *library,
                   bool *created, sm_error *error);

    /* On a full disk the tiles go in several transactions, so a crash may leave some. */
    bool (*drop)(sm_store *store, const char *name, sm_error *error);

    /* Adds each tile whose digest is new, to a library of this `tile_size` that it makes if need
     * be. Ids rise, and a library never gives one twice. */
    bool (*add)(sm_store *store, const char *name, sm_extent tile_size, sm_tile_source source,
                sm_addition *addition, sm_error *error);
    bool (*remove)(sm_store *store, const char *name, int64_t id, sm_error *error);

    /* Up to `limit` tiles with ids above `after`, in order and without their pixels. */
    bool (*each_tile)(sm_store *store, const char *name, int64_t after, int limit,
                      void (*visit)(void *context, const sm_tile *tile), void *context,
                      sm_error *error);

    /* The library as it is now, whatever happens to it until the view is closed. Or NULL. */
    sm_tiles *(*view)(sm_store *store, const char *name, sm_error *error);

    /* Whether any call has met damage. This one does not block. */
    bool (*is_damaged)(const sm_store *store);

    /* After every view. */
    void (*close)(sm_store *store);

    sm_database *database;   /* which holds the collections too */
    const sm_caller *caller; /* whose namespace every call keeps to, and whose quota it heeds */
    bool is_private;
};

/* The same store for another caller, who must outlive it. It is not closed. */
sm_store sm_store_for(const sm_store *whole, const sm_caller *caller);

/* What a name must pass for a library or a collection to be made; `noun` says which. Stored ones
 * may be from before this rule. */
bool sm_check_new_name(const char *noun, const char *name, sm_error *error);

/* The version of a stored set after a change. Versions follow the clock. A count would repeat once
 * the database was put back to an earlier state, and would then match what daemons have cached of
 * other items. */
int64_t sm_next_version(int64_t version);

/* A store in a database, which must outlive it, for a caller without a key; or NULL without memory.
 * With no database it is private, lasts until it is closed, and serves one call or view at a time.
 */
sm_store *sm_store_open(sm_database *database);
