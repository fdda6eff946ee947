#include "server/sandbox/helper/libheif.h"

#include "kernels/base/symbols.h"

struct sm_libheif libheif;
static bool loaded;

void sm_load_libheif(void) {
#define SYMBOL(name) {"heif_" #name, &libheif.name},
    loaded = sm_load_symbols("libheif.so.1", (sm_symbol[]){SM_EACH_HEIF_FUNCTION(SYMBOL){0}});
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
