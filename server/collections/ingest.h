/* Turns uploaded files into tiles.
 *
 * Files are decoded a batch at a time, on all cores, and their tiles wait in a spool. Only when all
 * have been read do they go to the store, in one transaction. So memory doesn't grow with the
 * upload, a failure adds nothing, and other writers wait only for the copying. */
#pragma once

#include <jansson.h>

#include "server/base/settings.h"
#include "server/base/spool.h"
#include "server/store/store.h"

enum { SM_MOST_INGESTS = 7 }; /* that may run at once; each takes its share of max_memory */

typedef struct sm_ingest sm_ingest;

/* Where an ingest's memory is accounted for. `borrow` sleeps until there is room, and is repaid
 * even after a failure. */
typedef struct {
    bool (*borrow)(void *context, size_t size, const sm_cancel_token *cancel, sm_error *error);
    void (*repay)(void *context, size_t size);
    void *context;
} sm_lender;

/* Its tiles may take `room` bytes. A failure goes to `error`, which must outlive it, and makes
 * every later call false. */
sm_ingest *sm_ingest_open(const sm_settings *settings, sm_lender lender, int tile_size, size_t room,
                          sm_cancel_token *cancel, sm_error *error);
void sm_ingest_close(sm_ingest *in);

/* Takes an image or an archive, from `source` if that isn't NULL. Whatever can't be a tile is
 * skipped, unless it is `alone`: then that is the failure. */
bool sm_ingest_add(sm_ingest *in, const char *name, sm_bytes file, const sm_spool *source,
                   bool alone);

bool sm_ingest_commit(sm_ingest *in, sm_store *store, const char *library, sm_addition *addition);

/* The bytes that its tiles take. */
size_t sm_ingest_size(const sm_ingest *in);

/* The `name` and `reason` of skipped files, borrowed, and how many more there were. */
json_t *sm_ingest_skipped(const sm_ingest *in, int *unlisted);
