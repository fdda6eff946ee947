/* The daemon advises those who speak HTTP to it. This advises those who use the command. */
#pragma once

/* An error's text as the command shows it, which the caller frees. `code` may be NULL. */
char *reword(const char *code, const char *detail);
