#pragma once

#include "server/base/settings.h"

/* PEM text; both NULL for plain HTTP. */
typedef struct {
    char *certificate, *key;
} sm_tls;

/* Reads the files, and checks that they belong together. Clear it even after a failure. */
bool sm_tls_load(sm_tls *tls, const sm_settings *settings, sm_error *error);
void sm_tls_clear(sm_tls *tls);
