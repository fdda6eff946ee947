#include "server/store/spaces.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Even an empty set takes something. */
#define TOTAL "CAST(sum(bytes + 256) AS BIGINT)"
#define SETS                                                                                       \
    "(SELECT space, bytes FROM libraries UNION ALL SELECT space, bytes FROM collections) sets"

sm_store sm_store_for(const sm_store *whole, const sm_caller *caller) {
    sm_store store = *whole;
    store.caller = caller;
    return store;
}

sm_row_name sm_row_name_of(const sm_store *store, const char *name) {
    const char *space = store->caller->space;
    sm_row_name row;
    snprintf(row.text, sizeof row.text, "%s%s%s", space, *space ? "/" : "", name);
    return row;
}

const char *sm_own_name(const char *row_name) {
    const char *slash = strchr(row_name, '/');
    return slash ? slash + 1 : row_name;
}

/* Writers look one at a time, and each commits before the next may. */
void sm_check_quota(const sm_store *store, sm_connection *c, sm_error *error) {
    const sm_caller *caller = store->caller;
    if (!caller->max_storage)
        return;
    sm_change(c, "SELECT take_turn()", "");
    if (sm_step(
            sm_query(c, "SELECT " TOTAL " FROM " SETS " WHERE space = ?1", "t", caller->space)) &&
        (size_t)sm_long(c, 0) > caller->max_storage)
        sm_error_set(
            error, SM_STORAGE_FULL,
            "the libraries and collections would take %" PRId64
            " bytes, and this key allows %zu (max_storage); nothing was changed, so delete "
            "something first",
            sm_long(c, 0), caller->max_storage);
}

bool sm_each_space(const sm_store *store,
                   void (*visit)(void *context, const char *space, int64_t bytes), void *context,
                   sm_error *error) {
    sm_connection *c = sm_begin(store->database, false, error);
    sm_query(c, "SELECT space, " TOTAL " FROM " SETS " GROUP BY space", "");
    while (sm_step(c))
        visit(context, sm_text(c, 0), sm_long(c, 1));
    return sm_finish(c);
}
