/* A reply, made on any thread and sent on the connection's. */
#pragma once

#include <jansson.h>

#include "kernels/base/host.h"

typedef struct {
    char *name, *value; /* in one block */
} sm_reply_field;

/* All zero is no reply yet. */
typedef struct {
    int status;
    sm_code problem;          /* SM_OK unless it is one */
    const char *content_type; /* lasts for ever; NULL if there is none, or it is among `headers` */
    sm_buffer body;
    sm_reply_field *headers;
    int header_count;
} sm_reply;

void sm_reply_header(sm_reply *reply, const char *name, const char *format, ...) SM_PRINTF(3, 4);

/* Takes over `value`. If that is NULL, the reply says that memory ran out. */
void sm_reply_json(sm_reply *reply, int status, json_t *value);

/* An RFC 9457 problem. */
void sm_reply_problem(sm_reply *reply, const sm_error *error);

/* Its `code`; NULL for SM_OK. */
const char *sm_problem_name(sm_code code);
int sm_problem_status(sm_code code);

/* Fails if a code has no name and status. */
bool sm_check_problems(sm_error *error);

void sm_reply_clear(sm_reply *reply);

/* A JSON string of any bytes. Those that aren't UTF-8 are read as Latin-1. */
json_t *sm_json_text(const char *text);
