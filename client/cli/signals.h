/* Ctrl-C only raises a flag, so that files are finished or removed and jobs are cancelled. A second
 * one ends the program at once. */
#pragma once

#include <stdbool.h>

void catch_signals(void);
bool interrupted(void);

/* Dies of the signal that was caught, if any, which tells a shell to stop its loop too. */
void pass_signal_on(void);
