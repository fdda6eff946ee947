/* Namespaces in the store, and what each takes of it.
 *
 * A library's or a collection's row has its `space`, and its `name` begins with that and a slash,
 * which no name of a client's can have. One outside any namespace has neither. All that belongs to
 * a set is found through its serial, and so are its entries in the devices' caches. */
#pragma once

#include "server/store/store.h"

typedef struct {
    char text[SM_LONGEST_NAMESPACE + 1 + SM_LIBRARY_NAME + 1];
} sm_row_name;

/* From the name that the store's caller uses to the row's, and back. */
sm_row_name sm_row_name_of(const sm_store *store, const char *name);
const char *sm_own_name(const char *row_name);

/* For the end of a transaction that has added something: fails it if the namespace is now over its
 * caller's `max_storage`. */
void sm_check_quota(const sm_store *store, sm_connection *c, sm_error *error);

/* Visits each namespace that has a library or a collection, with the bytes that count against a
 * quota. Those outside any come under the empty name. */
bool sm_each_space(const sm_store *store,
                   void (*visit)(void *context, const char *space, int64_t bytes), void *context,
                   sm_error *error);
