/* The API keys: a file with `KEY`, `KEY read-only` or `KEY revoked` on each line. Each may have
 * options, such as `weight=2`. A revoked key may be given by the 8 digits that the log shows.
 * Only digests are kept. Thread-safe. */
#pragma once

#include "kernels/base/error.h"
#include "server/base/caller.h"

typedef struct sm_keys sm_keys;

/* With no keys yet; NULL without memory. */
sm_keys *sm_keys_open(void);
void sm_keys_close(sm_keys *keys);

/* These replace all the keys, or after a failure none. Errors never quote the text. Only one thread
 * of a process may call them. */
bool sm_keys_set(sm_keys *keys, const char *text, sm_error *error);
bool sm_keys_load(sm_keys *keys, const char *path, sm_error *error);

/* Without the lines that revoke. */
int sm_keys_count(sm_keys *keys);

/* Rises whenever the keys are replaced. */
int sm_keys_edition(const sm_keys *keys);

/* What the file says of an sm_caller's `owner`. */
typedef enum { SM_KEY_UNKNOWN, SM_KEY_LISTED, SM_KEY_REVOKED } sm_key_standing;
sm_key_standing sm_keys_standing(sm_keys *keys, const char owner[65]);

/* Fills in a caller with what the file allows an owner, if that is listed and not revoked. */
bool sm_keys_describe(sm_keys *keys, const char owner[65], sm_caller *caller);

/* Takes the same time whichever key matches, and however nearly. */
bool sm_keys_check(sm_keys *keys, sm_bytes key, sm_caller *caller);
