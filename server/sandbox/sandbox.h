/* The daemon's side of the sandbox: processes that read strangers' files, and can do nothing else.
 *
 *     smaltid --exec--> the spawner --clone--> a helper for each file
 *
 * The spawner is the program smaltid-codec. It loads the codecs' libraries once and never sees a
 * file. For each socket that it is handed it makes a copy of itself, a helper, which shuts itself
 * in with seccomp before it reads a byte. A few helpers are always made ahead.
 *
 * A helper serves one file and is then killed, so one that a file has subverted has no other
 * picture to show, and one that dies costs one request. Helpers are the daemon's children and not
 * the spawner's, so that the daemon can limit them, kill them, and learn how they ended.
 *
 * This knows no codec: codecs/orders.h has what is said to a helper. Thread-safe. */
#pragma once

#include "server/base/settings.h"
#include "server/sandbox/channel.h"

typedef enum {
    SM_NO_HELPERS,      /* there is no program, or the sandbox has not been opened */
    SM_HELPERS_FREE,    /* by sandbox=off */
    SM_HELPERS_REFUSED, /* the kernel refuses the filter, so they have only their limits */
    SM_HELPERS_CONFINED,
} sm_sandbox_state;

/* Logs what it has to do without. `settings` must outlive it, and have `threads` and `max_memory`
 * filled in. */
void sm_sandbox_open(const sm_settings *settings);

/* Call when no helper is in use. */
void sm_sandbox_close(void);

sm_sandbox_state sm_sandbox(void);
const sm_settings *sm_sandbox_settings(void);

typedef struct sm_helper {
    sm_channel channel;
    pid_t pid; /* 0 for none */
} sm_helper;

bool sm_helper_take(sm_helper *helper, const sm_cancel_token *cancel, sm_error *error);

/* Lets it have so many bytes beyond what its libraries take. If it is `slow`, other work gets the
 * cores first. */
void sm_helper_allow(const sm_helper *helper, size_t memory, bool slow);

/* Kills it, if there is one, and waits until its memory is free. Returns its status, as from
 * waitpid. */
int sm_helper_end(sm_helper *helper);
