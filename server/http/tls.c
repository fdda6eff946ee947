#include "server/http/tls.h"

#include <gnutls/gnutls.h>
#include <string.h>

#include "server/base/secrets.h"

static bool check_pair(const sm_tls *tls, sm_error *error) {
    const gnutls_datum_t certificate = {(uint8_t *)tls->certificate, strlen(tls->certificate)},
                         key = {(uint8_t *)tls->key, strlen(tls->key)};
    gnutls_certificate_credentials_t pair;
    if (gnutls_certificate_allocate_credentials(&pair) < 0)
        return sm_fail_memory(error);
    const int status =
        gnutls_certificate_set_x509_key_mem(pair, &certificate, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(pair);
    return status >= 0 ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "tls_cert and tls_key must be a certificate and its unencrypted key, in PEM: %s",
                   gnutls_strerror(status));
}

bool sm_tls_load(sm_tls *tls, const sm_settings *s, sm_error *error) {
    if (!*s->tls_cert != !*s->tls_key)
        return sm_fail(error, SM_BAD_PARAMETER, "give both tls_cert and tls_key, or neither");
    return !*s->tls_cert ||
           ((tls->certificate = sm_read_secret("tls_cert", s->tls_cert, error)) &&
            (tls->key = sm_read_secret("tls_key", s->tls_key, error)) && check_pair(tls, error));
}

void sm_tls_clear(sm_tls *tls) {
    sm_free_secret(tls->certificate);
    sm_free_secret(tls->key);
}
