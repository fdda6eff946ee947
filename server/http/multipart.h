/* Splits a multipart/form-data body (RFC 7578) that is whole. Parts are not copied.
 * libmicrohttpd's own splitter loses the unquoted names that .NET sends, among other things. */
#pragma once

#include "kernels/base/cancel.h"
#include "server/base/spool.h"

typedef struct {
    const char *name;
    const char *filename; /* NULL if it has none */
    sm_bytes value;
} sm_part;

typedef bool sm_part_visitor(void *context, const sm_part *part, sm_error *error);

/* `source` is the spool that holds the body, or NULL. It fails once the cancel token has fired. */
bool sm_each_part(const char *content_type, sm_bytes body, const sm_spool *source,
                  const sm_cancel_token *cancel, sm_part_visitor *visit, void *context,
                  sm_error *error);
