/* What the library's files share. Names have two underscores, as a static link can see them. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "client/include/smalti.h"

#define SMALTI_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

struct smalti_client {
    CURL *curl;   /* holds the connection */
    char *label;  /* the daemon, for messages */
    char *base;   /* what routes are appended to; NULL if the URL is unusable */
    char *socket; /* the path of a unix: URL */
    bool local;   /* so that no proxy applies */
    char *key, *ca_file;
    double timeout, patience;
    smalti_progress *progress;
    void *context;
    bool starved; /* a setting could not be copied */
};

typedef struct smalti__param {
    struct smalti__param *next;
    char *name, *value;
} smalti__param;

typedef struct smalti__input {
    struct smalti__input *next;
    char *field, *name;
    char *path; /* or NULL, for `data` */
    const void *data;
    size_t size;
} smalti__input;

struct smalti_request {
    char *method, *path;
    smalti__param *params;
    smalti__input *inputs, *last_input;
    const char *mistake; /* the first wrong argument; a literal */
    bool starved;
};

/* Bytes that grow, with a zero byte after them once there are any. */
typedef struct {
    char *data;
    size_t size, capacity;
} smalti__text;

/* Part of a text that has a zero byte at or after the span's end. */
typedef struct {
    const char *start, *end;
} smalti__span;

/* One picture of a multipart reply. All of it points into what the reply owns. */
typedef struct {
    const char *name, *file, *type;
    const char *about; /* its object in the reply's JSON */
    smalti__span body;
} smalti__output;

struct smalti_reply {
    int status;
    const char *code, *error; /* NULL on success; literals, or among `kept` */
    smalti__text headers;     /* a name and a value in turn, each ending in a zero byte */
    smalti__text body;
    const char *json; /* a multipart reply's `result`, among `kept`; else NULL */
    smalti__output *outputs;
    size_t output_count;
    struct smalti__kept *kept;
};

/* One of the blocking functions, on its way. */
typedef struct {
    smalti_client *client;
    double deadline, patience;
    bool async;
    bool polling; /* outages are retried, and the callback hears of the job's progress alone */
    double job_progress;
} smalti__call;

/* text.c. These return false when memory runs out. */
bool smalti__append(smalti__text *text, const void *data, size_t size);
bool smalti__append_string(smalti__text *text, const char *string);
bool smalti__append_escaped(smalti__text *text, const char *string); /* for a URL */
bool smalti__replace(char **slot, const char *string);               /* with a copy, or with NULL */

/* reply.c. The first error stays. They return false, for `return smalti__fail(...)`. */
smalti_reply *smalti__reply_new(void);
bool smalti__fail(smalti_reply *reply, const char *code, const char *format, ...) SMALTI_PRINTF(3);
bool smalti__fail_errno(smalti_reply *reply, const char *code, const char *verb, const char *path);
bool smalti__fail_memory(smalti_reply *reply);

/* These make strings that last as long as the reply. When memory runs out they return NULL, with an
 * error in the reply. A JSON null gives NULL too. */
const char *smalti__keep_copy(smalti_reply *reply, const char *text, size_t length);
const char *smalti__keep_value(smalti_reply *reply, smalti__span value);

/* multipart.c. Fills in the outputs if the reply is multipart, or gives it an error. */
void smalti__find_outputs(smalti_reply *reply);

/* save.c. Does what smalti_reply_save does, for any bytes. */
int smalti__save(smalti_reply *reply, smalti__span bytes, const char *path);

/* json.c */
bool smalti__json_find(const char *json, const char *path, smalti__span *value);
/* Returns the value of the member at `at`, which follows a brace or a comma; or NULL. */
const char *smalti__json_member(const char *at, smalti__span *name);
/* Returns what follows the comma after the value at `at`, or NULL if that value is the last. */
const char *smalti__json_next(const char *at);
/* Writes the value's text and a zero byte, in at most one byte more than the span has. */
void smalti__json_text(smalti__span value, char *text);

/* form.c. Long parameters travel in the body, since proxies limit a URL's length. */
bool smalti__in_body(const smalti_request *request, const smalti__param *param);
/* The multipart body, or NULL with an error in `reply`, where errors in reading it go too. */
curl_mime *smalti__form(CURL *curl, const smalti_request *request, smalti_reply *reply);

/* transfer.c. One exchange, without retries. */
void smalti__transfer(smalti__call *call, const smalti_request *request, smalti_reply *reply);

/* call.c */
smalti__call smalti__begin(smalti_client *client);
smalti_reply *smalti__perform(smalti__call *call, const smalti_request *request);
double smalti__now(void);
/* These return false, with an error in `reply`, if the call must end. */
bool smalti__report(smalti__call *call, int stage, double done, double total, smalti_reply *reply);
bool smalti__pause(smalti__call *call, int stage, double seconds, smalti_reply *reply);
bool smalti__fail_timeout(const smalti__call *call, smalti_reply *reply);
