#include "server/http/guard.h"

#include <string.h>
#include <strings.h>

#define SEPARATORS ", "

/* Ignores case. A star in the list stands for anything. */
static bool is_listed(const char *list, const char *word, size_t length) {
    for (size_t size; (size = strcspn(list += strspn(list, SEPARATORS), SEPARATORS)) > 0;
         list += size)
        if ((size == 1 && *list == '*') || (size == length && strncasecmp(list, word, size) == 0))
            return true;
    return false;
}

bool sm_check_origins(const sm_settings *settings, sm_error *error) {
    const char *list = settings->cors_origins;
    for (size_t size; (size = strcspn(list += strspn(list, SEPARATORS), SEPARATORS)) > 0;
         list += size) {
        const char *host = memmem(list, size, "://", 3);
        if (!(size == 1 && *list == '*') &&
            (!host || host + 3 + strcspn(host + 3, "/*" SEPARATORS) != list + size))
            return sm_fail(error, SM_BAD_PARAMETER,
                           "cors_origins cannot have \"%.*s\"; it takes *, or origins such as "
                           "https://example.com:8443, with no path or last slash",
                           (int)SM_MIN(size, 80), list);
    }
    return true;
}

static bool is_friendly(const sm_exchange *exchange, const char *origin) {
    return is_listed(exchange->service->settings->cors_origins, origin, strlen(origin));
}

static bool refuse_origin(sm_exchange *exchange, const char *origin) {
    sm_error error;
    sm_error_set(&error, SM_FORBIDDEN,
                 "pages of %.100s may not use this daemon; add their origin to cors_origins",
                 *origin ? origin : "other sites");
    sm_reply_problem(&exchange->reply, &error);
    return false;
}

bool sm_meet_origin(sm_exchange *exchange) {
    sm_reply *reply = &exchange->reply;
    const char *origin = sm_exchange_header(exchange, "Origin");
    const bool friendly = *origin && is_friendly(exchange, origin);
    const bool preflight = *origin && strcmp(exchange->method, "OPTIONS") == 0 &&
                           *sm_exchange_header(exchange, "Access-Control-Request-Method");
    if (*exchange->service->settings->cors_origins)
        sm_reply_header(reply, "Vary", "Origin");
    if (friendly)
        sm_reply_header(reply, "Access-Control-Allow-Origin", "%s", origin);
    if (friendly && !preflight)
        sm_reply_header(reply, "Access-Control-Expose-Headers",
                        "Smalti-Device, Smalti-Result, Server-Timing, X-Request-Id, Location, "
                        "Retry-After, Preference-Applied");
    if (friendly && preflight) {
        const char *asked = sm_exchange_header(exchange, "Access-Control-Request-Headers");
        reply->status = 204;
        sm_reply_header(reply, "Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE");
        sm_reply_header(reply, "Access-Control-Allow-Headers", "%.2000s",
                        *asked ? asked : "Authorization");
        sm_reply_header(reply, "Access-Control-Allow-Private-Network", "true");
        sm_reply_header(reply, "Access-Control-Max-Age", "7200");
    } else if (preflight) {
        refuse_origin(exchange, origin);
    }
    return preflight;
}

/* Without keys */

static bool ends_with(const char *text, size_t length, const char *end) {
    return length > strlen(end) && strncasecmp(text + length - strlen(end), end, strlen(end)) == 0;
}

/* A stranger can point a name of theirs at this machine, and so make their page's requests look
 * like our own. They cannot do that with an address, or with localhost. */
static bool is_own_host(const sm_exchange *exchange, const char *host, bool from_page) {
    const sm_settings *s = exchange->service->settings;
    const size_t length = strcspn(host, ":");
    if (*host == '[' || strspn(host, "0123456789.") >= length ||
        is_listed("localhost", host, length) || ends_with(host, length, ".localhost") ||
        is_listed(s->allowed_hosts, host, length))
        return true;
    /* Over a network or behind a proxy, programs come by all kinds of names. */
    const bool reached_by_name = s->allow_anonymous || strncmp(s->listen, "unix:", 5) == 0;
    return reached_by_name && !*s->allowed_hosts && (!from_page || !memchr(host, '.', length));
}

static bool check_page(sm_exchange *exchange) {
    const char *host = sm_exchange_header(exchange, "Host"),
               *origin = sm_exchange_header(exchange, "Origin");
    const char *site = sm_exchange_header(exchange, "Sec-Fetch-Site"),
               *place = strstr(origin, "://");
    const char *page = sm_exchange_header(exchange, "Referer"), *page_host = strstr(page, "://");
    const bool friendly = *origin && is_friendly(exchange, origin);
    if (!is_own_host(exchange, host, !friendly && (*origin || *site || *page))) {
        sm_error error;
        sm_error_set(
            &error, SM_FORBIDDEN,
            "a daemon without keys does not answer to the name %.100s; add it to allowed_hosts",
            host);
        sm_reply_problem(&exchange->reply, &error);
        return false;
    }
    /* A proxy may have changed the Host, but a page cannot forge Sec-Fetch-Site. */
    if (*origin)
        return friendly || strcmp(site, "same-origin") == 0 ||
               (place && strcasecmp(place + 3, host) == 0) || refuse_origin(exchange, origin);
    /* An <img> sends no Origin. */
    const bool embedded = ends_with(site, strlen(site), "-site") &&
                          strcmp(sm_exchange_header(exchange, "Sec-Fetch-Dest"), "document") != 0;
    return !embedded ||
           is_listed(exchange->service->settings->cors_origins, page,
                     page_host ? page_host + 3 - page + strcspn(page_host + 3, "/") : 0) ||
           refuse_origin(exchange, "");
}

/* With them */

static bool check_key(sm_exchange *exchange, sm_access access) {
    static const char scheme[] = "Bearer ";
    const char *given = sm_exchange_header(exchange, "Authorization");
    const bool bearer = strncasecmp(given, scheme, strlen(scheme)) == 0;
    const char *key = bearer ? given + strlen(scheme) + strspn(given + strlen(scheme), " ") : "";
    sm_error error = {SM_FORBIDDEN, "this key is read-only, and cannot change libraries"};
    if (!sm_keys_check(exchange->service->keys,
                       (sm_bytes){(const uint8_t *)key, strcspn(key, " \t")}, &exchange->caller)) {
        sm_error_set(&error, SM_UNAUTHORISED, "%s; send one as `Authorization: Bearer KEY`",
                     bearer ? "that key is not known" : "this daemon needs a key");
        sm_reply_header(&exchange->reply, "WWW-Authenticate", "Bearer realm=\"smalti\"%s",
                        bearer ? ", error=\"invalid_token\"" : "");
    } else if (access != SM_WRITES || !exchange->caller.read_only) {
        return true;
    }
    sm_reply_problem(&exchange->reply, &error);
    return false;
}

bool sm_let_in(sm_exchange *exchange, sm_access access) {
    return access == SM_PUBLIC ||
           (exchange->service->keys ? check_key(exchange, access) : check_page(exchange));
}
