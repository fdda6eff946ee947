/* One HTTP exchange through libcurl. Redirects are not followed, so the key goes to one host. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/internal.h"
#include "server/version.h"

enum { CONNECT_SECONDS = 30, BUFFER = 256 << 10, MOST_HEADER_BYTES = 1 << 20 };

typedef struct {
    smalti__call *call;
    const smalti_request *request;
    smalti_reply *reply;
    smalti__text url;
    struct curl_slist *headers;
    curl_mime *form;
    char message[CURL_ERROR_SIZE];
} transfer;

static size_t on_body(char *data, size_t unit, size_t count, void *context) {
    smalti_reply *reply = context;
    const bool ok = smalti__append(&reply->body, data, unit * count) || smalti__fail_memory(reply);
    return ok ? unit * count : 0;
}

static bool append_trimmed(smalti__text *text, const char *start, const char *end) {
    while (start < end && strchr(" \t", *start))
        start++;
    while (start < end && strchr(" \t\r\n", end[-1]))
        end--;
    return smalti__append(text, start, end - start) && smalti__append(text, "", 1);
}

static bool keep_header(smalti_reply *reply, const char *line, size_t size) {
    const char *colon = memchr(line, ':', size);
    if (size >= 5 && memcmp(line, "HTTP/", 5) == 0) {
        reply->headers.size = 0; /* those before were of a 100 Continue, or of a proxy */
        return true;
    }
    if (reply->headers.size > MOST_HEADER_BYTES || memchr(line, '\0', size))
        return smalti__fail(reply, "bad_reply", "the reply's headers are malformed");
    return !colon ||
           (append_trimmed(&reply->headers, line, colon) &&
            append_trimmed(&reply->headers, colon + 1, line + size)) ||
           smalti__fail_memory(reply);
}

static size_t on_header(char *line, size_t unit, size_t count, void *context) {
    return keep_header(context, line, unit * count) ? unit * count : 0;
}

static int on_progress(void *context, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    transfer *t = context;
    if (received > 0)
        return !smalti__report(t->call, SMALTI_RECEIVING, (double)received, (double)expected,
                               t->reply);
    if (t->form && (sent == 0 || sent < to_send))
        return !smalti__report(t->call, SMALTI_SENDING, (double)sent, (double)to_send, t->reply);
    return !smalti__report(t->call, SMALTI_WAITING, 0, 0, t->reply);
}

static bool make_url(transfer *t) {
    const char *separator = "?";
    bool ok = smalti__append_string(&t->url, t->call->client->base) &&
              smalti__append_string(&t->url, t->request->path);
    for (const smalti__param *param = t->request->params; ok && param; param = param->next) {
        if (!param->value || smalti__in_body(t->request, param))
            continue;
        ok = smalti__append_string(&t->url, separator) &&
             smalti__append_escaped(&t->url, param->name) && smalti__append_string(&t->url, "=") &&
             smalti__append_escaped(&t->url, param->value);
        separator = "&";
    }
    return ok;
}

static bool add_header(transfer *t, const char *start, const char *rest) {
    smalti__text line = {0};
    const bool written = smalti__append_string(&line, start) && smalti__append_string(&line, rest);
    struct curl_slist *longer = written ? curl_slist_append(t->headers, line.data) : NULL;
    free(line.data);
    if (longer)
        t->headers = longer;
    return longer;
}

static bool make_headers(transfer *t) {
    const char *key = t->call->client->key;
    return add_header(t, "User-Agent: libsmalti/", SM_VERSION) &&
           (!key || add_header(t, "Authorization: Bearer ", key)) &&
           (!t->call->async || add_header(t, "Prefer: ", "respond-async"));
}

/* libcurl sends a request again when a kept connection closes before any reply, though the server
 * may have acted. A job would be made twice, and a cancelled one removed. */
static bool must_not_repeat(const transfer *t) {
    return t->call->async || strcmp(t->request->method, "DELETE") == 0;
}

/* The setters below return false if libcurl cannot copy a string. No other option can fail. */
static bool set_connection(const transfer *t, CURL *curl) {
    const smalti_client *client = t->call->client;
    const double left = 1000 * (t->call->deadline - smalti__now());
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)must_not_repeat(t));
    curl_easy_setopt(curl, CURLOPT_MAXCONNECTS, 1L); /* a fresh one takes the old one's place */
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    if (left < INT_MAX)
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, left > 0 ? (long)left + 1 : 1L);
    if (client->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); /* or the system's are trusted as well */
    return (!client->ca_file || !curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file)) &&
           (!client->socket || !curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, client->socket)) &&
           (!client->local || !curl_easy_setopt(curl, CURLOPT_PROXY, ""));
}

static bool set_request(const transfer *t, CURL *curl) {
    const char *method = t->request->method;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, t->headers);
    if (t->form)
        curl_easy_setopt(curl, CURLOPT_MIMEPOST, t->form);
    else if (strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, ""); /* proxies want a Content-Length */
    else if (strcmp(method, "HEAD") == 0)
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    return !curl_easy_setopt(curl, CURLOPT_URL, t->url.data) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
}

static void set_callbacks(transfer *t, CURL *curl) {
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, t->message);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, t->reply);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, t->reply);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, t);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static bool prepare(transfer *t, CURL *curl) {
    if (t->request->inputs && !(t->form = smalti__form(curl, t->request, t->reply)))
        return false;
    set_callbacks(t, curl);
    return (make_url(t) && make_headers(t) && set_connection(t, curl) && set_request(t, curl)) ||
           smalti__fail_memory(t->reply);
}

static bool explain(const transfer *t, CURLcode result) {
    const char *label = t->call->client->label;
    const char *cause = *t->message ? t->message : curl_easy_strerror(result);
    switch (result) {
    case CURLE_OUT_OF_MEMORY:
        return smalti__fail_memory(t->reply);
    case CURLE_OPERATION_TIMEDOUT:
        if (smalti__now() > t->call->deadline - 1) /* and not the limit on connecting */
            return smalti__fail_timeout(t->call, t->reply);
        /* fall through */
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return smalti__fail(t->reply, "cannot_connect", "cannot reach %s: %s", label, cause);
    case CURLE_COULDNT_CONNECT:
        return smalti__fail(t->reply, "cannot_connect",
                            "cannot connect to %s; is smaltid running there?", label);
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return smalti__fail(t->reply, "tls_failed", "no secure connection to %s: %s", label, cause);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return smalti__fail(t->reply, "bad_reply", "%s does not speak HTTP: %s", label, cause);
    default:
        return smalti__fail(t->reply, "connection_lost", "the connection to %s broke: %s", label,
                            cause);
    }
}

/* A proxy's error page is no problem object, and is of little use in a message. */
static void take_problem(smalti_reply *reply, const char *label) {
    const char *code = smalti_reply_value(reply, "code");
    const char *detail = smalti_reply_value(reply, "detail");
    if (code && *code && detail)
        smalti__fail(reply, code, "%s", detail);
    else
        smalti__fail(reply, "http_error", "%s answered with HTTP status %d", label, reply->status);
}

static void conclude(const transfer *t, CURL *curl, CURLcode result) {
    smalti_reply *reply = t->reply;
    long status = 0;
    if (result != CURLE_OK || reply->error) {
        explain(t, result);
        free(reply->body.data); /* half a picture must not pass for a whole one */
        reply->body = (smalti__text){0};
        reply->headers.size = 0;
        return;
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    reply->status = (int)status;
    if (status / 100 != 2)
        take_problem(reply, t->call->client->label);
    else if (strcmp(t->request->method, "HEAD") != 0)
        smalti__find_outputs(reply);
}

void smalti__transfer(smalti__call *call, const smalti_request *request, smalti_reply *reply) {
    CURL *curl = call->client->curl;
    transfer t = {.call = call, .request = request, .reply = reply};
    if (prepare(&t, curl))
        conclude(&t, curl, curl_easy_perform(curl));
    curl_easy_reset(curl); /* forgets the pointers into `t`, and keeps the connection */
    curl_mime_free(t.form);
    curl_slist_free_all(t.headers);
    free(t.url.data);
}
