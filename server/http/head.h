/* A request's target and headers, as RFC 9112 has them. libmicrohttpd gives them as they came: a
 * list may be spread over several lines, and the body's length may be in doubt. */
#pragma once

#include "kernels/base/error.h"

struct MHD_Connection;

typedef enum {
    SM_ACCEPT,
    SM_ASKED_HEADERS,
    SM_EXPECT,
    SM_IF_MATCH,
    SM_IF_NONE_MATCH,
    SM_PREFER,
    SM_TRANSFER_ENCODING, /* the last of the lists */
    SM_API_KEY,
    SM_ASKED_METHOD,
    SM_AUTHORIZATION,
    SM_CONTENT_LENGTH,
    SM_CONTENT_TYPE,
    SM_FETCH_DEST,
    SM_FETCH_SITE,
    SM_HOST,
    SM_ORIGIN,
    SM_REFERER,
    SM_REQUEST_ID,
    SM_HEADER_COUNT,
} sm_header_name;

/* All zero is a head without headers. */
typedef struct {
    char *values[SM_HEADER_COUNT];
} sm_head;

/* Of a target in absolute form, only the path is left in `target`, and its host becomes Host. After
 * a failure nobody can tell where the request ends, so its connection must be closed. */
bool sm_head_read(sm_head *head, struct MHD_Connection *connection, const char *version,
                  const char **target, sm_error *error);
void sm_head_clear(sm_head *head);

/* Empty if there is none. The lines of a list are joined; of other headers, the first counts. */
static inline const char *sm_head_value(const sm_head *head, sm_header_name name) {
    return head->values[name] ? head->values[name] : "";
}
