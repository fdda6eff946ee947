#include "server/http/guard.h"

#include "server/http/fields.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._"

/* The lists among the settings */

static sm_phrase without_port(sm_phrase host) {
    const char *colon = memchr(host.text, ':', host.length);
    return colon ? (sm_phrase){host.text, colon - host.text} : host;
}

static bool ends_with(const char *text, size_t length, const char *end) {
    return length > strlen(end) && strncasecmp(text + length - strlen(end), end, strlen(end)) == 0;
}

/* As a browser writes it. */
static sm_phrase without_usual_port(sm_phrase origin) {
    const char *port = strncasecmp(origin.text, "https:", 6) == 0 ? ":443" : ":80";
    if (ends_with(origin.text, origin.length, port))
        origin.length -= strlen(port);
    return origin;
}

/* Ignores case, and what `cut` takes off. A star in the list stands for anything. */
static bool is_listed(const char *list, sm_phrase wanted, sm_phrase (*cut)(sm_phrase)) {
    wanted = cut(wanted);
    for (sm_phrase rest = sm_phrase_of(list); rest.length > 0;) {
        const sm_phrase item = cut(sm_take_until(&rest, ','));
        if (sm_phrase_is(item, "*") || (item.length > 0 && item.length == wanted.length &&
                                        strncasecmp(item.text, wanted.text, item.length) == 0))
            return true;
    }
    return false;
}

/* A name or an address, with or without a port. */
static bool is_host(sm_phrase item) {
    const char *end = item.text + strspn(item.text, NAME_CHARACTERS);
    if (*item.text == '[') {
        end += 1 + strspn(end + 1, DIGITS "abcdefABCDEF:.");
        if (*end++ != ']')
            return false;
    }
    if (end == item.text || *item.text == '.')
        return false;
    if (*end == ':' && strspn(end + 1, DIGITS) > 0)
        end += 1 + strspn(end + 1, DIGITS);
    return end == item.text + item.length;
}

static bool is_origin(sm_phrase item) {
    const size_t scheme = strspn(item.text, NAME_CHARACTERS "+"), start = scheme + strlen("://");
    return scheme > 0 && strncmp(item.text + scheme, "://", 3) == 0 &&
           is_host((sm_phrase){item.text + start, item.length - start});
}

/* An address is let in whether it is listed or not, so it may be written in any way. */
static bool is_host_or_address(sm_phrase item) {
    return is_host(item) || strspn(item.text, DIGITS "abcdefABCDEF:") == item.length;
}

static bool check_list(const char *name, const char *list, bool (*is_sound)(sm_phrase),
                       const char *accepted, sm_error *error) {
    for (sm_phrase rest = sm_phrase_of(list); rest.length > 0;) {
        const sm_phrase item = sm_take_until(&rest, ',');
        if (!sm_phrase_is(item, "*") && !is_sound(item))
            return sm_fail(error, SM_BAD_PARAMETER,
                           "%s cannot have \"%.*s\"; it takes * alone, or %s, in ASCII and with "
                           "commas between",
                           name, (int)SM_MIN(item.length, 80), item.text, accepted);
    }
    return true;
}

bool sm_check_origins(const sm_settings *settings, sm_error *error) {
    return check_list("cors_origins", settings->cors_origins, is_origin,
                      "origins such as https://example.com:8443, with no path or last slash",
                      error) &&
           check_list("allowed_hosts", settings->allowed_hosts, is_host_or_address,
                      "whole names such as gpu.example.com, with no scheme or path", error);
}

/* Other origins */

static bool is_friendly(const sm_exchange *exchange, sm_phrase origin) {
    return is_listed(exchange->service->settings->cors_origins, origin, without_usual_port);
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
    const char *origin = sm_head_value(&exchange->head, SM_ORIGIN);
    const bool friendly = *origin && is_friendly(exchange, sm_phrase_of(origin));
    const bool preflight = *origin && strcmp(exchange->method, "OPTIONS") == 0 &&
                           *sm_head_value(&exchange->head, SM_ASKED_METHOD);
    if (*exchange->service->settings->cors_origins)
        sm_reply_header(reply, "Vary", "Origin");
    if (friendly)
        sm_reply_header(reply, "Access-Control-Allow-Origin", "%s", origin);
    if (friendly && !preflight)
        sm_reply_header(reply, "Access-Control-Expose-Headers", "%s",
                        exchange->service->application->exposed_headers);
    if (friendly && preflight) {
        const char *asked = sm_head_value(&exchange->head, SM_ASKED_HEADERS);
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

/* A stranger can point a name of theirs at this machine, and so make their page's requests look
 * like our own. They cannot do that with an address, or with localhost. */
static bool is_own_host(const sm_exchange *exchange, const char *host, bool from_page) {
    const sm_settings *s = exchange->service->settings;
    const size_t length = strcspn(host, ":");
    if (*host == '[' || strspn(host, "0123456789.") >= length ||
        sm_phrase_is((sm_phrase){host, length}, "localhost") ||
        ends_with(host, length, ".localhost") ||
        is_listed(s->allowed_hosts, sm_phrase_of(host), without_port))
        return true;
    /* Over a network or behind a proxy, programs come by all kinds of names. */
    const bool reached_by_name = s->allow_anonymous || strncmp(s->listen, "unix:", 5) == 0;
    return reached_by_name && !*s->allowed_hosts && (!from_page || !memchr(host, '.', length));
}

static bool check_page(sm_exchange *exchange) {
    const char *host = sm_head_value(&exchange->head, SM_HOST),
               *origin = sm_head_value(&exchange->head, SM_ORIGIN);
    const char *site = sm_head_value(&exchange->head, SM_FETCH_SITE),
               *place = strstr(origin, "://");
    const char *page = sm_head_value(&exchange->head, SM_REFERER), *page_host = strstr(page, "://");
    const bool friendly = *origin && is_friendly(exchange, sm_phrase_of(origin));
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
                          strcmp(sm_head_value(&exchange->head, SM_FETCH_DEST), "document") != 0;
    return !embedded ||
           is_friendly(exchange, (sm_phrase){page, page_host ? page_host + 3 - page +
                                                                   strcspn(page_host + 3, "/")
                                                             : 0}) ||
           refuse_origin(exchange, "");
}

/* With them */

static bool note_key(void *key, const char *name, const char *value, sm_error *error) {
    (void)error;
    if (strcmp(name, "key") == 0 && !**(const char **)key)
        *(const char **)key = value;
    return true;
}

static const char *plain_key_of(const sm_exchange *exchange) {
    const char *key = sm_head_value(&exchange->head, SM_API_KEY);
    sm_each_argument(exchange, note_key, &key, &(sm_error){0});
    return key;
}

static bool check_key(sm_exchange *exchange, const sm_route *route) {
    sm_phrase given = sm_phrase_of(sm_head_value(&exchange->head, SM_AUTHORIZATION));
    const bool bearer = sm_phrase_is(sm_take_until(&given, ' '), "Bearer");
    const char *key = bearer                   ? sm_trimmed(given).text
                      : route->takes_plain_key ? plain_key_of(exchange)
                                               : "";
    sm_error error = {SM_FORBIDDEN,
                      "this key is read-only, and cannot change libraries or collections"};
    if (!sm_keys_check(exchange->service->keys,
                       (sm_bytes){(const uint8_t *)key, strcspn(key, " \t")}, &exchange->caller)) {
        sm_error_set(&error, SM_UNAUTHORISED, "%s; send one as %s",
                     bearer || *key ? "that key is not known" : "this daemon needs a key",
                     route->takes_plain_key ? "`key`, or as `API-Key: KEY`"
                                            : "`Authorization: Bearer KEY`");
        sm_reply_header(&exchange->reply, "WWW-Authenticate", "Bearer realm=\"smalti\"%s",
                        bearer ? ", error=\"invalid_token\"" : "");
    } else if (route->access != SM_WRITES || !exchange->caller.read_only) {
        return true;
    }
    sm_reply_problem(&exchange->reply, &error);
    return false;
}

bool sm_let_in(sm_exchange *exchange, const sm_route *route) {
    return route->access == SM_PUBLIC ||
           (exchange->service->keys ? check_key(exchange, route) : check_page(exchange));
}
