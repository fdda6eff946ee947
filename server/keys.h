/* The API keys: a file with a `KEY` or `KEY read-only` on each line. Only their digests are kept.
 * Thread-safe. */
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

int sm_keys_count(sm_keys *keys);

/* Takes the same time whichever key matches, and however nearly. */
bool sm_keys_check(sm_keys *keys, sm_bytes key, sm_caller *caller);
