#include "server/base/secrets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 4 << 20 };

char *sm_read_secret(const char *setting, const char *path, sm_error *error) {
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(LARGEST + 1, 1) : NULL;
    const size_t size = text ? fread(text, 1, LARGEST, file) : 0;
    const char *problem = !text || ferror(file)  ? strerror(errno)
                          : size == LARGEST      ? "it is too large"
                          : strlen(text) != size ? "it is not text; save it as UTF-8"
                                                 : NULL;
    if (file)
        fclose(file);
    if (!problem)
        return text;
    sm_error_set(error, SM_BAD_PARAMETER, "%s: cannot read %.280s: %s", setting, path, problem);
    sm_free_secret(text);
    return NULL;
}

void sm_free_secret(char *text) {
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}
