#include "server/sandbox/helper/libheif.h"

#include <dlfcn.h>

struct sm_libheif libheif;
static bool loaded;

void sm_load_libheif(void) {
    void *library = dlopen("libheif.so.1", RTLD_NOW);
    loaded = library != NULL;
#define FIND(name) loaded = loaded && (*(void **)&libheif.name = dlsym(library, "heif_" #name));
    SM_EACH_HEIF_FUNCTION(FIND)
    if (loaded)
        libheif.init(NULL);
}

bool sm_check_libheif(const char *title, sm_error *error) {
    return loaded ||
           sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "%s needs libheif 1.15 or later, which this server lacks; use JPEG, or "
                   "install it there",
                   title);
}
