/* What `smalti collection` and `smalti diff --collection` share. */
#pragma once

#include "client/cli/session.h"

/* A request for one picture, which the caller frees. */
smalti_request *image_request(const char *method, const char *collection, const char *key);

/* Returns a new array of every picture's entry, or NULL after a complaint. `prefix` may be NULL. If
 * `may_lack`, a collection that is not there is empty. */
json_t *fetch_image_list(const session *s, const char *collection, const char *prefix,
                         bool may_lack);
