#include "kernels/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sm_error_set(sm_error *error, sm_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
}

void sm_error_append(sm_error *error, const char *format, ...) {
    const size_t used = strlen(error->detail);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail + used, sizeof error->detail - used, format, arguments);
    va_end(arguments);
}
