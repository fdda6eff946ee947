/* A collection, as a search sees it. Where it is kept is the caller's business. */
#pragma once

#include "kernels/ops/keypoints/search/signature.h"

SM_BEGIN_C

enum { SM_LONGEST_KEY = 500 }; /* bytes */
enum { SM_SEGMENT_SIZE = 1024 };

/* A collection's pictures lie in segments of up to SM_SEGMENT_SIZE, which a device caches one by
 * one. So a change costs only the reading of its own segment. */
typedef struct {
    int number, count;
    uint64_t id, version; /* as a stored set's */
} sm_segment;

typedef struct {
    int64_t serial;
    const char *key;
    sm_signature signature;
} sm_member;

typedef void sm_member_visitor(void *context, const sm_member *member);

/* A view of a stored set of pictures. What a member points to lasts until the next call. */
typedef struct sm_members sm_members;
struct sm_members {
    sm_stored_set set;

    /* None is empty, and their counts add up to the set's. */
    const sm_segment *segments;
    int segment_count;

    /* Visits exactly the segment's count of members or fails. It stops if a visit sets the error.
     */
    bool (*each)(sm_members *members, const sm_segment *segment, sm_member_visitor *visit,
                 void *context, sm_error *error);

    bool (*read)(sm_members *members, int64_t serial, sm_member *member, sm_error *error);
};

extern const sm_set_kind sm_collection_kind;

SM_END_C
