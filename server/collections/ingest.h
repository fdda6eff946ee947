/* Turns uploaded files into the items of a stored set: tiles, or a collection's pictures.
 *
 * Files are decoded a batch at a time, on all cores or by a maker, and their items wait in a spool.
 * Only when all have been read do they go to the store, in one transaction. So memory doesn't grow
 * with the upload, a failure adds nothing, and other writers wait only for the copying. */
#pragma once

#include "kernels/ops/mosaic/tiles.h"
#include "server/base/settings.h"
#include "server/base/spool.h"
#include "server/codecs/codec.h"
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

/* A file on its way to being an item. */
typedef struct {
    sm_bytes file;
    sm_header header;
    sm_shape original; /* upright, before any shrinking */
    sm_extent extent;  /* that the ingest was opened with */
    size_t size;       /* of what is made of it */
    uint8_t *made;
    sm_error problem;
} sm_raw_item;

typedef struct {
    const char *noun; /* for an item */
    bool keeps_files;

    /* Gives the item its name, or fails. */
    bool (*name)(char to[SM_TILE_NAME], const char *given, sm_error *error);

    /* Sets `size`, and may have the picture shrink on load. */
    void (*plan)(sm_raw_item *item);

    /* Fills `made` from the upright picture, which is u8 or u16 and which it may change. NULL for a
     * kind that needs a maker. */
    void (*make)(sm_raw_item *item, sm_image *picture, sm_cancel_token *cancel);
} sm_item_kind;

/* Decodes a batch elsewhere, in memory of its own. `make` fills each item's `made` or its
 * `problem`, or fails them all. */
typedef struct {
    void (*make)(void *context, sm_raw_item *const *items, int count, sm_error *error);
    void *context;
} sm_item_maker;

/* Its items may take `room` bytes. A failure goes to `error`, which must outlive it, and makes
 * every later call false. */
sm_ingest *sm_ingest_open(const sm_settings *settings, sm_lender lender, const sm_item_kind *kind,
                          sm_extent extent, size_t room, sm_cancel_token *cancel, sm_error *error);
void sm_ingest_close(sm_ingest *in);

/* Before the first file. */
void sm_ingest_delegate(sm_ingest *in, sm_item_maker maker);

/* Takes an image or an archive, from `source` if that isn't NULL. Whatever can't be an item is
 * skipped, unless it is `alone`: then that is the failure. */
bool sm_ingest_add(sm_ingest *in, const char *name, sm_bytes file, const sm_spool *source,
                   bool alone);

/* Takes one file that is no archive, and fails if it can't be an item. */
bool sm_ingest_one(sm_ingest *in, const char *name, sm_bytes file);

/* Its pointers last until the next, and need not be aligned. */
typedef struct {
    const char *name;
    const uint8_t *digest; /* SHA-256 of the file */
    sm_bytes made, file;   /* the second is empty unless its kind keeps files */
} sm_made_item;

/* Ends the adding. sm_ingest_next then gives each item in turn, and is false after the last. */
bool sm_ingest_finish(sm_ingest *in);
bool sm_ingest_next(sm_ingest *in, sm_made_item *item);

/* The bytes that its items take. */
size_t sm_ingest_size(const sm_ingest *in);

typedef struct {
    char name[SM_TILE_NAME];
    sm_error problem;
} sm_skipped_file;

typedef struct {
    const sm_skipped_file *files; /* the first ones, which last as long as the ingest */
    int count, unlisted;
} sm_skipped;

sm_skipped sm_ingest_skipped(const sm_ingest *in);
