/* The process's certificate, which may be replaced while connections use it. These functions are
 * for the main thread, but for the last. */
#pragma once

#include <gnutls/abstract.h>

#include "server/base/settings.h"

/* Reads `tls_cert` and `tls_key`, if they are set, for the connections that come from now on. After
 * a failure those get the certificate of before. */
bool sm_tls_load(const sm_settings *settings, sm_error *error);

/* Call when no connection is left. */
void sm_tls_close(void);

gnutls_certificate_retrieve_function2 sm_tls_retrieve;
