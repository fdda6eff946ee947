/* The two kinds of item, and how each goes from an ingest to the store. */
#pragma once

#include "server/collections/ingest.h"
#include "server/store/collections.h"

extern const sm_item_kind sm_tile_items, sm_image_items;

bool sm_commit_tiles(sm_ingest *in, sm_store *store, const char *library, sm_extent tile_size,
                     sm_addition *addition, sm_error *error);

/* `visit` is shown each picture before it is stored, and may be NULL. */
typedef struct {
    sm_condition condition;
    sm_image_visitor *visit;
    void *context;
} sm_image_commit;

bool sm_commit_images(sm_ingest *in, sm_store *store, const char *collection, sm_image_commit how,
                      sm_image_counts *counts, sm_error *error);

bool sm_check_key(const char *key, sm_error *error);
