/* The API keys: a file with `KEY`, `KEY read-only` or `KEY revoked` on each line. A revoked key may
 * be given by the 8 digits that the log shows. Only digests are kept. Thread-safe. */
#pragma once

#include "kernels/base/error.h"

typedef struct sm_keys sm_keys;

typedef struct {
    char owner[65]; /* the key's SHA-256 in hexadecimal; empty without keys */
    bool read_only;
} sm_caller;

/* With no keys yet; NULL without memory. */
sm_keys *sm_keys_open(void);
void sm_keys_close(sm_keys *keys);

/* These replace all the keys, or after a failure none. Errors never quote the text. */
bool sm_keys_set(sm_keys *keys, const char *text, sm_error *error);
bool sm_keys_load(sm_keys *keys, const char *path, sm_error *error);

/* Without the lines that revoke. */
int sm_keys_count(sm_keys *keys);

/* Rises whenever the keys are replaced. */
int sm_keys_edition(const sm_keys *keys);

/* What the file says of an sm_caller's `owner`. */
typedef enum { SM_KEY_UNKNOWN, SM_KEY_LISTED, SM_KEY_REVOKED } sm_standing;
sm_standing sm_keys_standing(sm_keys *keys, const char owner[65]);

/* Takes the same time whichever key matches, and however nearly. */
bool sm_keys_check(sm_keys *keys, sm_bytes key, sm_caller *caller);
