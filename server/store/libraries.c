/* The store of libraries, in SQL. A view is a reading transaction. A writer locks its library's
 * row. */
#include <inttypes.h>
#include <stdlib.h>

#include "kernels/base/clock.h"
#include "kernels/base/text.h"
#include "server/store/schema.h"
#include "server/store/spaces.h"

typedef struct {
    sm_library library;
    int64_t serial, last_id, version, bytes;
} library_row;

static sm_connection *begin(sm_store *store, bool writing, sm_error *error) {
    return sm_begin(store->database, writing, error);
}

/* A square's height is stored as 0. */
static int stored_height(sm_extent size) {
    return size.height == size.width ? 0 : size.height;
}

/* Reads a width, and the height that follows it. */
static sm_extent size_at(sm_connection *c, int column) {
    const int width = sm_int(c, column), height = sm_int(c, column + 1);
    return (sm_extent){width, height ? height : width};
}

#define LOOK_UP                                                                                    \
    "SELECT tile_size, tile_height, tiles, serial, last_id, version, bytes FROM libraries WHERE "  \
    "name = ?1"

static bool look_up(const sm_store *store, sm_connection *c, const char *name, library_row *row) {
    const sm_row_name full = sm_row_name_of(store, name);
    sm_query(c, sm_is_writing(c) ? LOOK_UP " FOR UPDATE" : LOOK_UP, "t", full.text);
    if (!sm_step(c))
        return false;
    *row = (library_row){
        {size_at(c, 0), sm_int(c, 2)}, sm_long(c, 3), sm_long(c, 4), sm_long(c, 5), sm_long(c, 6)};
    return true;
}

/* All zero after a failure. */
static library_row find(const sm_store *store, sm_connection *c, const char *name,
                        sm_error *error) {
    library_row row = {0};
    if (!look_up(store, c, name, &row) && error->code == SM_OK)
        sm_error_set(error, SM_NOT_FOUND,
                     "there is no library `%.130s`; GET /v1/libraries lists them, and a POST to "
                     "/v1/libraries/NAME/tiles makes one",
                     name);
    return row;
}

bool sm_check_new_name(const char *noun, const char *name, sm_error *error) {
    const int control = sm_find_control(name);
    return !control || sm_fail(error, SM_BAD_PARAMETER,
                               "a %s's name cannot have control characters, and \"%.60s\" has "
                               "U+%04X; leave that out",
                               noun, name, control);
}

/* Other writers may make it and drop it meanwhile. */
static library_row find_or_make(const sm_store *store, sm_connection *c, const char *name,
                                sm_extent tile_size, bool *created, sm_error *error) {
    library_row row = {0};
    const sm_extent size = tile_size.width ? tile_size : SM_DEFAULT_TILE_SIZE;
    const sm_row_name full = sm_row_name_of(store, name);
    *created = false;
    while (!look_up(store, c, name, &row) && error->code == SM_OK &&
           sm_check_new_name("library", name, error))
        *created = sm_change(
            c,
            "INSERT INTO libraries (name, space, tile_size, tile_height) VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT DO NOTHING",
            "ttii", full.text, store->caller->space, size.width, stored_height(size));
    return row;
}

static void check_size(const char *name, sm_library library, sm_extent tile_size, sm_error *error) {
    if (error->code != SM_OK || !tile_size.width || sm_same_extent(tile_size, library.tile_size))
        return;
    sm_error_set(error, SM_CONFLICT, "`%.130s` has tiles of tile_size=%d", name,
                 library.tile_size.width);
    if (stored_height(library.tile_size))
        sm_error_append(error, "x%d", library.tile_size.height);
    sm_error_append(error, "; give that, delete the library, or use another name");
}

static bool each_library(sm_store *store,
                         void (*visit)(void *context, const char *name, sm_library library),
                         void *context, sm_error *error) {
    sm_connection *c = begin(store, false, error);
    sm_query(
        c,
        "SELECT name, tile_size, tile_height, tiles FROM libraries WHERE space = ?1 ORDER BY name",
        "t", store->caller->space);
    while (sm_step(c))
        visit(context, sm_own_name(sm_text(c, 0)), (sm_library){size_at(c, 1), sm_int(c, 3)});
    return sm_finish(c);
}

static bool describe(sm_store *store, const char *name, sm_library *library, sm_error *error) {
    sm_connection *c = begin(store, false, error);
    *library = find(store, c, name, error).library;
    return sm_finish(c);
}

static bool create(sm_store *store, const char *name, sm_extent tile_size, sm_library *library,
                   bool *created, sm_error *error) {
    sm_connection *c = begin(store, true, error);
    const library_row row = find_or_make(store, c, name, tile_size, created, error);
    *library = row.library;
    if (tile_size.width && library->tiles == 0 &&
        sm_change(c, "UPDATE libraries SET tile_size = ?1, tile_height = ?2 WHERE serial = ?3",
                  "iil", tile_size.width, stored_height(tile_size), row.serial))
        library->tile_size = tile_size;
    check_size(name, *library, tile_size, error);
    if (*created)
        sm_check_quota(store, c, error);
    return sm_finish(c);
}

int64_t sm_next_version(int64_t version) {
    const int64_t now = sm_wall_clock();
    return SM_MAX(version + 1, now);
}

/* What some tiles take. The statement goes on with a condition. */
#define BYTES_OF "SELECT " SM_TILES_BYTES " FROM tiles WHERE "

static int64_t take_number(sm_connection *c) {
    return sm_step(c) ? sm_long(c, 0) : 0;
}

/* A replica of the first release changes tiles and leaves `bytes`, which may then be too low. */
static void record_change(sm_connection *c, const library_row *row) {
    const int64_t version = sm_next_version(row->version);
    sm_change(
        c,
        "UPDATE libraries SET tiles = ?1, last_id = ?2, version = ?3, bytes = ?4 WHERE serial = ?5",
        "illll", row->library.tiles, row->last_id, version, SM_MAX(row->bytes, 0), row->serial);
}

typedef struct {
    sm_store *store;
    const char *name;
} dropping;

#define LAST_FEW "serial IN (SELECT serial FROM tiles WHERE library = ?1 ORDER BY id DESC LIMIT ?2)"

static bool drop_some(void *context, int most, sm_error *error) {
    const dropping *d = context;
    sm_connection *c = begin(d->store, true, error);
    library_row row = find(d->store, c, d->name, error);
    row.library.tiles -= most;
    if (row.library.tiles > 0) {
        row.bytes -= take_number(sm_query(c, BYTES_OF LAST_FEW, "li", row.serial, most));
        sm_change(c, "DELETE FROM tiles WHERE " LAST_FEW, "li", row.serial, most);
        record_change(c, &row);
    } else {
        sm_change(c, "DELETE FROM libraries WHERE serial = ?1", "l", row.serial);
    }
    return sm_finish(c) && row.library.tiles > 0;
}

static bool drop(sm_store *store, const char *name, sm_error *error) {
    return sm_delete_in_steps(drop_some, &(dropping){store, name}, error);
}

#define NEWEST "FROM tiles WHERE library = ?1 AND id > ?2 ORDER BY id DESC LIMIT 1"
#define LAST_ID "coalesce((SELECT id " NEWEST "), ?2)"

/* The database counts the ids, so that no tile waits to hear whether the one before was new. After
 * a duplicate, the newest tile has its pixels already. */
static void insert(sm_connection *c, const library_row *row, const sm_tile *tile,
                   const uint8_t *digest) {
    const sm_bytes key = {digest, SM_DIGEST},
                   patches = {tile->patches, 3 * (size_t)SM_TILE_PATCHES};
    const sm_bytes pixels = {tile->pixels, sm_rgb_size(tile->size)};
    sm_post(
        c,
        "INSERT INTO tiles (library, id, name, digest, side, height, patches) VALUES (?1, " LAST_ID
        " + 1, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (library, digest) DO NOTHING",
        "lltbiib", row->serial, row->last_id, tile->name, key, tile->size.width,
        stored_height(tile->size), patches);
    sm_post(c, "INSERT INTO pixels SELECT serial, ?3 " NEWEST " ON CONFLICT DO NOTHING", "llb",
            row->serial, row->last_id, pixels);
}

static bool add(sm_store *store, const char *name, sm_extent tile_size, sm_tile_source source,
                sm_addition *addition, sm_error *error) {
    sm_connection *c = begin(store, true, error);
    bool created;
    library_row row = find_or_make(store, c, name, tile_size, &created, error);
    sm_tile tile;
    int offered = 0, added = 0;
    check_size(name, row.library, tile_size, error);
    for (const uint8_t *digest; error->code == SM_OK && source.next(source.context, &tile, &digest);
         offered++)
        insert(c, &row, &tile, digest);
    if (sm_step(sm_query(c, "SELECT " LAST_ID, "ll", row.serial, row.last_id)))
        added = (int)(sm_long(c, 0) - row.last_id);
    row.bytes += take_number(
        sm_query(c, BYTES_OF "library = ?1 AND id > ?2", "ll", row.serial, row.last_id));
    row.last_id += added;
    row.library.tiles += added;
    if (added)
        record_change(c, &row);
    if (added || created)
        sm_check_quota(store, c, error);
    *addition = (sm_addition){added, offered - added, row.library};
    return sm_finish(c);
}

static bool refuse_id(int64_t id, sm_error *error) {
    return error->code == SM_OK &&
           sm_fail(error, SM_NOT_FOUND,
                   "the library has no tile %" PRId64 "; GET /v1/libraries/NAME/tiles lists them",
                   id);
}

static bool remove_tile(sm_store *store, const char *name, int64_t id, sm_error *error) {
    sm_connection *c = begin(store, true, error);
    library_row row = find(store, c, name, error);
    row.bytes -=
        take_number(sm_query(c, BYTES_OF "library = ?1 AND id = ?2", "ll", row.serial, id));
    if (!sm_change(c, "DELETE FROM tiles WHERE library = ?1 AND id = ?2", "ll", row.serial, id))
        refuse_id(id, error);
    row.library.tiles--;
    record_change(c, &row);
    return sm_finish(c);
}

#define TILE_COLUMNS "id, name, side, height, patches"

/* Reads those columns, and with `pixels` the next one too. */
static bool take_tile(sm_connection *c, bool with_pixels, sm_tile *tile) {
    const sm_bytes patches = sm_blob(c, 4), pixels = with_pixels ? sm_blob(c, 5) : (sm_bytes){0};
    *tile = (sm_tile){sm_long(c, 0), sm_text(c, 1), size_at(c, 2), patches.data, pixels.data};
    return (SM_MIN(tile->size.width, tile->size.height) >= 1 &&
            SM_MAX(tile->size.width, tile->size.height) <= SM_MAX_TILE_SIZE &&
            patches.size == 3 * (size_t)SM_TILE_PATCHES &&
            (!with_pixels || pixels.size == sm_rgb_size(tile->size))) ||
           sm_report_damage(c, "a tile has the wrong size");
}

/* Returns how many there were. */
static int visit_tiles(sm_connection *c, int64_t library, int64_t after, int limit,
                       void (*visit)(void *context, const sm_tile *tile), void *context) {
    sm_query(
        c, "SELECT " TILE_COLUMNS " FROM tiles WHERE library = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
        "lli", library, after, limit);
    int count = 0;
    for (sm_tile tile; sm_step(c) && take_tile(c, false, &tile); count++)
        visit(context, &tile);
    return count;
}

static bool each_tile(sm_store *store, const char *name, int64_t after, int limit,
                      void (*visit)(void *context, const sm_tile *tile), void *context,
                      sm_error *error) {
    sm_connection *c = begin(store, false, error);
    visit_tiles(c, find(store, c, name, error).serial, after, limit, visit, context);
    return sm_finish(c);
}

/* Views */

typedef struct {
    sm_tiles tiles;
    sm_connection *connection;
    int64_t serial;
} view;

static bool each_in_view(sm_tiles *tiles, void (*visit)(void *context, const sm_tile *tile),
                         void *context, sm_error *error) {
    const view *v = (view *)tiles;
    sm_redirect(v->connection, error);
    return visit_tiles(v->connection, v->serial, 0, tiles->set.count, visit, context) ==
               tiles->set.count ||
           sm_report_damage(v->connection, "a library lacks some of its tiles");
}

static bool read_view(sm_tiles *tiles, int64_t id, sm_tile *tile, sm_error *error) {
    const view *v = (view *)tiles;
    sm_redirect(v->connection, error);
    sm_query(v->connection,
             "SELECT " TILE_COLUMNS
             ", rgb FROM tiles LEFT JOIN pixels ON tile = serial WHERE library = ?1 AND id = ?2",
             "ll", v->serial, id);
    return sm_step(v->connection) ? take_tile(v->connection, true, tile) : refuse_id(id, error);
}

/* One trip to the database for them all. SQLite has no arrays, so each id is an argument. */
static bool read_some(sm_tiles *tiles, const int64_t ids[SM_TILES_AT_ONCE], int count,
                      void (*visit)(void *context, const sm_tile *tile), void *context,
                      sm_error *error) {
    _Static_assert(SM_TILES_AT_ONCE == 15, "the statement has a place for each id");
    const view *v = (view *)tiles;
    int found = 0;
    sm_redirect(v->connection, error);
    sm_query(v->connection,
             "SELECT " TILE_COLUMNS
             ", rgb FROM tiles LEFT JOIN pixels ON tile = serial WHERE library = ?1 AND id IN "
             "(?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) ORDER BY id",
             "llllllllllllllll", v->serial, ids[0], ids[1], ids[2], ids[3], ids[4], ids[5], ids[6],
             ids[7], ids[8], ids[9], ids[10], ids[11], ids[12], ids[13], ids[14]);
    for (sm_tile tile;
         found < count && sm_step(v->connection) && take_tile(v->connection, true, &tile); found++)
        visit(context, &tile);
    return found == count || sm_report_damage(v->connection, "a library lacks some of its tiles");
}

static void close_view(sm_stored_set *tiles) {
    sm_error ignored;
    sm_redirect(((view *)tiles)->connection, &ignored);
    sm_finish(((view *)tiles)->connection);
    free(tiles);
}

static sm_tiles *open_view(sm_store *store, const char *name, sm_error *error) {
    sm_connection *c = begin(store, false, error);
    const library_row row = find(store, c, name, error);
    const bool lasting = !store->is_private;
    view *v = error->code == SM_OK ? malloc(sizeof *v) : NULL;
    if (!v) {
        if (error->code == SM_OK)
            (void)sm_fail_memory(error);
        sm_finish(c);
        return NULL;
    }
    *v = (view){{{row.library.tiles, lasting ? row.serial : 0, row.version, close_view},
                 each_in_view,
                 read_view,
                 read_some},
                c,
                row.serial};
    return &v->tiles;
}

static bool is_damaged(const sm_store *store) {
    return sm_database_is_damaged(store->database);
}

static void close_store(sm_store *store) {
    if (store->is_private)
        sm_database_close(store->database);
    free(store);
}

sm_store *sm_store_open(sm_database *database) {
    static const sm_caller nobody;
    sm_store *store = malloc(sizeof *store);
    if (store)
        *store = (sm_store){each_library,
                            describe,
                            create,
                            drop,
                            add,
                            remove_tile,
                            each_tile,
                            open_view,
                            is_damaged,
                            close_store,
                            database ? database : sm_sqlite_database(NULL, SM_LIBRARY_TABLES),
                            &nobody,
                            !database};
    if (store && store->database)
        return store;
    free(store);
    return NULL;
}
