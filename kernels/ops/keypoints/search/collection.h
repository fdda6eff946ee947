/* A collection, as a search sees it. Where it is kept is the caller's business. */
#pragma once

#include "kernels/ops/keypoints/search/signature.h"

SM_BEGIN_C

enum { SM_LONGEST_KEY = 500 }; /* bytes */

typedef struct {
    int64_t serial;
    const char *key;
    sm_signature signature;
} sm_member;

/* A view of a stored set of pictures. What a member points to lasts until the next call. */
typedef struct sm_members sm_members;
struct sm_members {
    sm_stored_set set;

    /* Visits exactly `set.count` members or fails, in the order of their keys. It stops if a visit
     * sets the error. */
    bool (*each)(sm_members *members, void (*visit)(void *context, const sm_member *member),
                 void *context, sm_error *error);

    bool (*read)(sm_members *members, int64_t serial, sm_member *member, sm_error *error);
};

extern const sm_set_kind sm_collection_kind;

SM_END_C
