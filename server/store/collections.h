/* Where collections are kept: whole pictures under keys. Calls are as those of store.h. A
 * collection or a picture that isn't there is SM_NOT_FOUND. */
#pragma once

#include "kernels/ops/keypoints/search/collection.h"
#include "server/store/store.h"

typedef struct {
    const char *key;
    const uint8_t *digest; /* SHA-256 of the file */
    int64_t size;
    sm_signature signature; /* a listing has only its sides */
    sm_bytes file;          /* a listing has none */
    int64_t collection;     /* its serial, from sm_read_image */
} sm_stored_image;

typedef void sm_image_visitor(void *context, const sm_stored_image *image);

/* What a change asks of the picture that has its key, whose digest is NULL if there is none. It
 * says why not in the error. With no `holds`, anything will do. */
typedef struct {
    bool (*holds)(const void *context, const uint8_t *digest, sm_error *error);
    const void *context;
} sm_condition;

/* `next` is false after the last. */
typedef struct {
    bool (*next)(void *context, sm_stored_image *image);
    void *context;
} sm_image_source;

typedef struct {
    int added, replaced, duplicates;
    int images; /* afterwards */
} sm_image_counts;

/* In the order of their names. */
bool sm_each_collection(sm_store *store, void (*visit)(void *context, const char *name, int images),
                        void *context, sm_error *error);
bool sm_describe_collection(sm_store *store, const char *name, int *images, sm_error *error);
bool sm_create_collection(sm_store *store, const char *name, int *images, bool *created,
                          sm_error *error);

/* On a full disk the pictures go in several transactions, so a crash may leave some. */
bool sm_drop_collection(sm_store *store, const char *name, sm_error *error);

/* Makes the collection if need be. A picture takes the place of any that has its key. */
bool sm_store_images(sm_store *store, const char *name, sm_image_source source,
                     sm_condition condition, sm_image_counts *counts, sm_error *error);
bool sm_remove_image(sm_store *store, const char *name, const char *key, sm_condition condition,
                     sm_error *error);

/* Visits one, with its file. */
bool sm_read_image(sm_store *store, const char *name, const char *key, sm_image_visitor *visit,
                   void *context, sm_error *error);

typedef struct {
    const char *prefix, *after;
    int limit;
} sm_key_range;

/* In the order of their keys' bytes. */
bool sm_each_image(sm_store *store, const char *name, sm_key_range range, sm_image_visitor *visit,
                   void *context, sm_error *error);

/* The collection as it is now, whatever happens to it until the view is closed. Or NULL. */
sm_members *sm_view_collection(sm_store *store, const char *name, sm_error *error);
