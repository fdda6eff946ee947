/* A client's address and settings. They are checked when a request is sent. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/lib/internal.h"
#include "server/version.h"

enum { DEFAULT_PATIENCE = 60 };

const char *smalti_version(void) {
    return SM_VERSION;
}

static bool has_part(CURLU *url, CURLUPart part) {
    char *text = NULL;
    const bool found = curl_url_get(url, part, &text, 0) == CURLUE_OK;
    curl_free(text);
    return found;
}

static bool is_loopback(CURLU *url) {
    char *host = NULL;
    struct in_addr address;
    const bool local = curl_url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                       (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
                        (inet_pton(AF_INET, host, &address) && ntohl(address.s_addr) >> 24 == 127));
    curl_free(host);
    return local;
}

/* A password is refused because the URL appears in messages. */
static bool is_usable(CURLU *parts, const char *url) {
    return (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
           curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK && !strpbrk(url, "?#") &&
           !has_part(parts, CURLUPART_USER) && !has_part(parts, CURLUPART_PASSWORD);
}

/* These two return false only when memory runs out. */
static bool take_http_url(smalti_client *client, const char *url) {
    smalti__text full = {0};
    CURLU *parts = curl_url();
    bool ok = parts && smalti__append_string(&full, strstr(url, "://") ? "" : "http://") &&
              smalti__append_string(&full, url);
    if (ok && is_usable(parts, full.data)) {
        while (full.data[full.size - 1] == '/')
            full.data[--full.size] = '\0';
        client->local = is_loopback(parts);
        ok =
            smalti__replace(&client->base, full.data) && smalti__replace(&client->label, full.data);
    }
    curl_url_cleanup(parts);
    free(full.data);
    return ok;
}

static bool take_url(smalti_client *client, const char *url) {
    if (strncmp(url, "unix:", 5) != 0)
        return take_http_url(client, url);
    client->local = true;
    return !url[5] ||
           (smalti__replace(&client->socket, url + 5) && smalti__replace(&client->label, url) &&
            smalti__replace(&client->base, "http://localhost"));
}

smalti_client *smalti_client_new(const char *url) {
    smalti_client *client = calloc(1, sizeof *client);
    if (!client || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(client);
        return NULL;
    }
    client->patience = DEFAULT_PATIENCE;
    client->curl = curl_easy_init();
    if (client->curl && take_url(client, url ? url : "http://127.0.0.1:8770"))
        return client;
    smalti_client_free(client);
    return NULL;
}

void smalti_client_free(smalti_client *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_global_cleanup(); /* libcurl counts these against the calls of curl_global_init */
    free(client->label);
    free(client->base);
    free(client->socket);
    free(client->key);
    free(client->ca_file);
    free(client);
}

void smalti_client_set_key(smalti_client *client, const char *key) {
    if (client && !smalti__replace(&client->key, key))
        client->starved = true;
}

void smalti_client_set_ca_file(smalti_client *client, const char *path) {
    if (client && !smalti__replace(&client->ca_file, path))
        client->starved = true;
}

void smalti_client_set_timeout(smalti_client *client, double seconds) {
    if (client)
        client->timeout = seconds > 0 ? seconds : 0;
}

void smalti_client_set_patience(smalti_client *client, double seconds) {
    if (client)
        client->patience = seconds > 0 ? seconds : 0;
}

void smalti_client_set_progress(smalti_client *client, smalti_progress *callback, void *context) {
    if (!client)
        return;
    client->progress = callback;
    client->context = context;
}
