/* A file that holds a little of the disk, so that there is room to delete when the rest is full.
 * A database lends it to one transaction at a time. */
#pragma once

#include <stdbool.h>

/* Empties the file if its disk is nearly full, and says whether that is so. */
bool sm_reserve_lend(const char *path);

/* Makes the file, and fills it as far as there is room. False unless it is whole. */
bool sm_reserve_restock(const char *path);
