/* How everything reports failure: it returns false (or NULL) and fills an sm_error. */
#pragma once

#include "kernels/base/common.h"

SM_BEGIN_C

typedef enum {
    SM_OK,
    SM_BAD_REQUEST,
    SM_UNKNOWN_PARAMETER,
    SM_BAD_PARAMETER,
    SM_MISSING_INPUT,
    SM_UNAUTHORISED,
    SM_FORBIDDEN,
    SM_NOT_FOUND,
    SM_UNKNOWN_OPERATION,
    SM_WRONG_METHOD,
    SM_CONFLICT,
    SM_PRECONDITION_FAILED,
    SM_NOT_FINISHED,
    SM_CANCELLED,
    SM_CLIENT_LEFT,
    SM_BODY_TOO_LARGE,
    SM_IMAGE_TOO_LARGE,
    SM_UNSUPPORTED_FORMAT,
    SM_DAMAGED_IMAGE,
    SM_DAMAGED_ARCHIVE,
    SM_MISMATCHED_INPUTS,
    SM_TOO_FEW_TILES,
    SM_UNENCODABLE,
    SM_TOO_MANY_QUEUED,
    SM_QUEUE_FULL,
    SM_NOT_READY,
    SM_OUT_OF_MEMORY,
    SM_DEVICE_FAULT,
    SM_STORAGE_FAILED,
    SM_STORAGE_FULL,
    SM_STORAGE_DAMAGED,
    SM_DEADLINE,
    SM_CRASHED,
    SM_INTERNAL,
    SM_CODE_COUNT
} sm_code;

typedef struct {
    sm_code code;
    char detail[512]; /* the cause and the mend; it may quote a client's raw bytes */
} sm_error;

void sm_error_set(sm_error *error, sm_code code, const char *format, ...) SM_PRINTF(3, 4);

/* Adds to the end of the detail. */
void sm_error_append(sm_error *error, const char *format, ...) SM_PRINTF(2, 3);

/* Sets the error and is false, for `return sm_fail(...)`. */
#define sm_fail(...) (sm_error_set(__VA_ARGS__), false)

#define sm_fail_memory(error)                                                                      \
    sm_fail(error, SM_OUT_OF_MEMORY, "the server is out of memory; try again later")

SM_END_C
