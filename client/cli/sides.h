/* The pictures on one side of `smalti diff`, in the order of their names' bytes. */
#pragma once

#include "client/cli/list.h"
#include "client/cli/session.h"

/* Each has its path below the folder, and its whole path. */
bool list_folder(list *pictures, const char *folder);

/* Each has its key, and COLLECTION/KEY. */
bool list_collection(list *pictures, const session *s, const char *collection, bool may_lack);

/* Fails if a folder's picture could never meet its namesake in a collection. */
bool check_as_keys(const list *pictures);
