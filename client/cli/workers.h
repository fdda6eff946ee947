/* Threads that each have a connection of their own. */
#pragma once

#include "client/cli/session.h"

/* Runs `work` on as many as --parallel says, but on no more than there are `tasks`, and waits. */
void run_workers(const session *s, size_t tasks, void (*work)(void *context, smalti_client *client),
                 void *context);
