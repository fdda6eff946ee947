#include "server/api/imaginary/imaginary.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/api/imaginary/translate.h"
#include "server/api/v1/operate.h"
#include "server/version.h"

enum { LONGEST_PREFIX = 100, PATH_ROOM = LONGEST_PREFIX + 24 };

#define NAME(name, tag) #name,
static const char *const posts[] = {SM_EACH_IMAGINARY_OPERATION(NAME) "info", "pipeline"};

/* Requests */

static bool bind_file(sm_form *form, sm_job *job) {
    const sm_item *file = NULL;
    for (const sm_item *item = form->items; item < form->items + form->count; item++) {
        const bool named = strcmp(item->name, "file") == 0;
        if (item->origin == SM_FROM_QUERY && (named || strcmp(item->name, "url") == 0))
            return sm_fail(&job->error, SM_BAD_PARAMETER,
                           "`%s` is refused, since the server opens no path or URL; send the "
                           "picture as the body",
                           item->name);
        if (!file && (item->origin == SM_FROM_BODY || (item->origin == SM_FROM_PART && named)))
            file = item;
    }
    if (!file)
        return sm_fail(&job->error, SM_MISSING_INPUT,
                       "no picture arrived; send it as the body, or as the multipart field `file`");
    return sm_job_add_file(job, "image", file->value) != NULL;
}

/* The route's own part of its path, which may have a slash at the end. */
static const char *name_in(const char *path) {
    for (int i = 0; i < SM_COUNT(posts); i++) {
        const size_t end = strlen(path) - (*path && path[strlen(path) - 1] == '/'),
                     length = strlen(posts[i]);
        if (end > length && path[end - length - 1] == '/' &&
            !strncmp(path + end - length, posts[i], length))
            return posts[i];
    }
    return NULL;
}

static bool plan(const sm_exchange *exchange, const sm_form *form, sm_job *job) {
    return sm_translate(name_in(exchange->path), form, exchange, job);
}

static json_t *info_of(const sm_header *h) {
    static const char *const spaces[2][2] = {{"b-w", "grey16"}, {"srgb", "rgb16"}};
    const bool heif = h->codec == &sm_heic;
    return json_pack("{sisisssssbsbsisi}", "width", h->shape.width, "height", h->shape.height,
                     "type", heif ? "heif" : h->codec->name, "space",
                     h->inks ? "cmyk" : spaces[sm_colours(h->shape) >= 3][h->shape.dtype == SM_U16],
                     "hasAlpha", h->shape.alpha, "hasProfile", h->profile.size > 0, "channels",
                     h->shape.channels + !!h->inks, "orientation", h->orientation);
}

static void amend(sm_exchange *exchange, const sm_job *job) {
    if (job->output_count == 0) {
        sm_reply_json(&exchange->reply, 200, info_of(&job->files->header));
        return;
    }
    sm_reply_header(&exchange->reply, "Image-Width", "%d", sm_job_shape(job).width);
    sm_reply_header(&exchange->reply, "Image-Height", "%d", sm_job_shape(job).height);
}

static void operate(sm_exchange *exchange) {
    static const sm_dialect dialect = {bind_file, plan, amend};
    sm_operate_in(exchange, &dialect);
}

static void report_health(sm_exchange *exchange) {
    sm_reply_json(&exchange->reply, 200,
                  json_pack("{sIsi}", "uptime",
                            (json_int_t)((sm_now() - exchange->api->started) / 1e3), "cpus",
                            (int)exchange->api->settings->threads));
}

static void report_version(sm_exchange *exchange) {
    sm_reply_json(&exchange->reply, 200,
                  json_pack("{ssss}", "imaginary", "smalti", "smalti", SM_VERSION));
}

/* The table */

static bool is_on(const sm_settings *settings) {
    bool on = true;
    sm_parse_boolean(settings->imaginary, &on);
    return *settings->imaginary && on;
}

/* Without a slash at its end, so that "/" has none at all. */
static int prefix_length(const sm_settings *settings) {
    const int length = (int)strlen(settings->imaginary);
    return length - (settings->imaginary[length - 1] == '/');
}

static bool lies_under(const char *path, const char *folder, size_t length) {
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

bool sm_check_imaginary(const sm_settings *settings, sm_error *error) {
    static const char plain[] =
        "/-._~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    static const char *const taken[] = {"/v1",      "/web",    "/metrics",
                                        "/healthz", "/readyz", "/openapi.json"};
    const char *prefix = settings->imaginary;
    bool sound = *prefix == '/' && !prefix[strspn(prefix, plain)] && !strstr(prefix, "//") &&
                 strlen(prefix) <= LONGEST_PREFIX;
    for (int i = 0; i < SM_COUNT(taken); i++)
        sound &= !lies_under(prefix, taken[i], strlen(taken[i]));
    return sound || !is_on(settings) ||
           sm_fail(
               error, SM_BAD_PARAMETER,
               "imaginary cannot be \"%.80s\"; it takes off, /, or a path such as /imaginary that "
               "the daemon doesn't use itself",
               prefix);
}

sm_route *sm_with_imaginary(const sm_route *others, const sm_settings *settings) {
    enum { OWN = SM_COUNT(posts) + 2 };
    int count = 0;
    while (others[count].path)
        count++;
    sm_route *table = calloc(1, (count + OWN + 1) * sizeof *table + (size_t)OWN * PATH_ROOM);
    if (!table)
        return NULL;
    memcpy(table, others, count * sizeof *table);
    char *path = (char *)(table + count + OWN + 1);
    /* Under "/", the last would be the page. */
    for (int i = 0; is_on(settings) && i < OWN - !prefix_length(settings); i++, path += PATH_ROOM) {
        const int get = i - SM_COUNT(posts);
        snprintf(path, PATH_ROOM, "%.*s%s%s", prefix_length(settings), settings->imaginary,
                 get > 0 ? "" : "/",
                 get < 0    ? posts[i]
                 : get == 0 ? "health"
                            : "");
        table[count + i] = (sm_route){get < 0 ? "POST" : "GET",
                                      path,
                                      get < 0    ? operate
                                      : get == 0 ? report_health
                                                 : report_version,
                                      SM_READS,
                                      .waits = get < 0,
                                      .takes_plain_key = true};
    }
    return table;
}

/* Problems */

static bool is_concerned(const sm_exchange *exchange) {
    const sm_settings *settings = exchange->api->settings;
    const char *path = exchange->path;
    if (!is_on(settings))
        return false;
    if (prefix_length(settings) > 0)
        return lies_under(path, settings->imaginary, prefix_length(settings));
    const char *name = name_in(path);
    return lies_under(path, "/health", strlen("/health")) ||
           (name && lies_under(path + 1, name, strlen(name)));
}

static int status_of(sm_code problem) {
    const int own = sm_problem_status(problem);
    return problem == SM_UNSUPPORTED_FORMAT ? 406
           : problem == SM_IMAGE_TOO_LARGE  ? 422
           : own == 422                     ? 400
                                            : own;
}

void sm_reword_for_imaginary(sm_exchange *exchange) {
    sm_reply *reply = &exchange->reply;
    if (reply->problem == SM_OK || !is_concerned(exchange))
        return;
    const int status = status_of(reply->problem);
    json_t *problem = json_loadb((const char *)reply->body.data, reply->body.size, 0, NULL);
    sm_reply_json(
        reply, status,
        json_pack("{sOsi}", "message", json_object_get(problem, "detail"), "status", status));
    json_decref(problem);
}
