#include "server/http/tls.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/secrets.h"

enum { LONGEST_CHAIN = 16 };

/* GnuTLS doesn't say when a connection has done with one, so the earlier ones are kept. */
typedef struct identity {
    gnutls_pcert_st chain[LONGEST_CHAIN];
    unsigned length;
    gnutls_privkey_t key;
    struct identity *earlier;
} identity;

static identity *_Atomic current; /* GnuTLS gives its callback no context */

static void free_identity(identity *id) {
    for (unsigned i = 0; i < id->length; i++)
        gnutls_pcert_deinit(&id->chain[i]);
    gnutls_privkey_deinit(id->key);
    free(id);
}

/* These two give GnuTLS's status. */
static int check_pair(const gnutls_datum_t *chain, const gnutls_datum_t *key) {
    gnutls_certificate_credentials_t pair;
    int status = gnutls_certificate_allocate_credentials(&pair);
    if (status < 0)
        return status;
    status = gnutls_certificate_set_x509_key_mem(pair, chain, key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(pair);
    return status;
}

static int import(identity *id, const gnutls_datum_t *chain, const gnutls_datum_t *key) {
    unsigned length = LONGEST_CHAIN;
    int status = gnutls_pcert_list_import_x509_raw(id->chain, &length, chain, GNUTLS_X509_FMT_PEM,
                                                   GNUTLS_X509_CRT_LIST_SORT |
                                                       GNUTLS_X509_CRT_LIST_IMPORT_FAIL_IF_EXCEED);
    if (status < 0)
        return status;
    id->length = length;
    status = gnutls_privkey_init(&id->key);
    return status < 0 ? status
                      : gnutls_privkey_import_x509_raw(id->key, key, GNUTLS_X509_FMT_PEM, NULL, 0);
}

static bool adopt(char *chain_text, char *key_text, sm_error *error) {
    const gnutls_datum_t chain = {(uint8_t *)chain_text, strlen(chain_text)},
                         key = {(uint8_t *)key_text, strlen(key_text)};
    identity *id = calloc(1, sizeof *id);
    if (!id)
        return sm_fail_memory(error);
    int status = check_pair(&chain, &key);
    if (status < 0 || (status = import(id, &chain, &key)) < 0) {
        free_identity(id);
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "tls_cert and tls_key must be a certificate and its unencrypted key, in PEM: %s",
            gnutls_strerror(status));
    }
    id->earlier = current;
    current = id;
    return true;
}

bool sm_tls_load(const sm_settings *s, sm_error *error) {
    if (!*s->tls_cert != !*s->tls_key)
        return sm_fail(error, SM_BAD_PARAMETER, "give both tls_cert and tls_key, or neither");
    if (!*s->tls_cert)
        return true;
    char *chain = sm_read_secret("tls_cert", s->tls_cert, error);
    char *key = chain ? sm_read_secret("tls_key", s->tls_key, error) : NULL;
    const bool ok = key && adopt(chain, key, error);
    sm_free_secret(chain);
    sm_free_secret(key);
    return ok;
}

void sm_tls_close(void) {
    for (identity *id; (id = current); free_identity(id))
        current = id->earlier;
}

int sm_tls_retrieve(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                    const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                    gnutls_pcert_st **chain, unsigned *length, gnutls_privkey_t *key) {
    (void)session, (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count;
    identity *id = current;
    *chain = id->chain;
    *length = id->length;
    *key = id->key;
    return 0;
}
