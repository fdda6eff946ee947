#include "server/codecs/colour_tables.h"

#include <gnutls/crypto.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/host.h"
#include "server/codecs/icc.h"

typedef struct {
    uint8_t digest[32];
    int colours, dtype;
} key;

/* An entry without tables stands for a profile that asks for no conversion. */
typedef struct entry {
    sm_colour_transform transform; /* first, so that a transform is its entry */
    key key;
    int users;
    struct entry *next;
} entry;

enum { MOST_ENTRIES = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *first; /* the most recently used */

/* Called with the lock held. */
static void evict(void) {
    size_t size = 0, count = 0;
    for (entry **link = &first, *e; (e = *link);) {
        size += e->transform.size;
        if (e->users > 0 || (++count <= MOST_ENTRIES && size <= SM_KEPT_COLOUR_TABLES)) {
            link = &e->next;
            continue;
        }
        *link = e->next;
        sm_host_free((void *)e->transform.tables);
        free(e);
    }
}

/* Takes the entry with this key; or `fresh`, which may be NULL, and which it then keeps. */
static entry *take(const key *wanted, entry *fresh) {
    pthread_mutex_lock(&lock);
    entry **link = &first;
    while (!fresh && *link && memcmp(&(*link)->key, wanted, sizeof *wanted) != 0)
        link = &(*link)->next;
    entry *e = fresh ? fresh : *link;
    if (e && !fresh)
        *link = e->next;
    if (e) {
        e->users++;
        e->next = first;
        first = e;
    }
    pthread_mutex_unlock(&lock);
    return e;
}

void sm_give_colour_transform(const sm_colour_transform *transform) {
    if (!transform || transform->method == SM_BY_MIXING)
        return;
    pthread_mutex_lock(&lock);
    ((entry *)transform)->users--;
    evict();
    pthread_mutex_unlock(&lock);
}

/* Two jobs that meet a new profile at once each fill tables, so that neither waits for the other.
 */
static entry *find_or_fill(sm_shape shape, sm_bytes profile, const sm_cancel_token *cancel,
                           sm_error *error) {
    key wanted = {.colours = sm_colours(shape), .dtype = shape.dtype};
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, profile.data, profile.size, wanted.digest) < 0) {
        sm_error_set(error, SM_INTERNAL, "GnuTLS gives no SHA-256");
        return NULL;
    }
    entry *e = take(&wanted, NULL);
    if (e)
        return e;
    e = calloc(1, sizeof *e);
    if (e ? sm_icc_tabulate(&e->transform, shape, profile, cancel, error) : sm_fail_memory(error)) {
        e->key = wanted;
        return take(&wanted, e);
    }
    free(e);
    return NULL;
}

const sm_colour_transform *sm_take_colour_transform(sm_shape shape, sm_bytes profile,
                                                    const sm_cancel_token *cancel,
                                                    sm_error *error) {
    static const sm_colour_transform mixing = {.method = SM_BY_MIXING};
    if (sm_colours(shape) == 2 || (shape.dtype != SM_U8 && shape.dtype != SM_U16))
        return NULL;
    const entry *e = profile.size ? find_or_fill(shape, profile, cancel, error) : NULL;
    if (e && e->transform.tables)
        return &e->transform;
    sm_give_colour_transform((const sm_colour_transform *)e);
    return sm_colours(shape) == 4 && (e || !profile.size) ? &mixing : NULL;
}
