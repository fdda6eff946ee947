/* smalti library add, and collection add. Files go in batches, one after another: the server
 * spreads each over its cores, and ids then follow the order of the names. It stores equal files
 * once, so an upload that was cut short can simply be run again. */
#include <stdlib.h>
#include <string.h>

#include "client/cli/advice.h"
#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/meter.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

enum { BATCH_FILES = 500, BATCH_BYTES = 128 << 20 };

typedef struct {
    session *session;
    const arguments *read;
    const char *field; /* "tiles" or "images" */
    list files;
    list skipped; /* a name and the reason */
    json_int_t added, replaced, duplicates, unlisted, total;
    size_t finished; /* files */
    bool reached;    /* a batch was accepted, so `total` is known */
    bool refused;    /* a file was, which is worse than its being no picture */
} upload;

static json_int_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static bool add_counts(upload *u, smalti_reply *reply) {
    json_t *counts = json_from(reply);
    if (!counts)
        return false;
    const json_t *skipped = json_object_get(counts, "skipped");
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        const json_t *entry = json_array_get(skipped, i);
        char *reason = reword("unsupported_format", string_at(entry, "reason"));
        list_add(&u->skipped, string_at(entry, "name"), reason);
        u->refused |= same(u->field, "images") && same(string_at(entry, "code"), "image_too_large");
        free(reason);
    }
    u->added += integer_at(counts, "added");
    u->duplicates += integer_at(counts, "duplicates");
    u->unlisted += integer_at(counts, "more_skipped");
    u->replaced += integer_at(counts, "replaced");
    u->total = integer_at(counts, u->field);
    u->reached = true;
    json_decref(counts);
    return true;
}

static smalti_reply *send_files(const upload *u, const pair *files, size_t count, char **job) {
    smalti_request *request = same(u->field, "tiles")
                                  ? smalti_request_tiles(operand(u->read, 0))
                                  : smalti_request_route("POST", "/v1/collections/{name}/images",
                                                         operand(u->read, 0), NULL);
    set_params(request, u->read);
    for (size_t i = 0; i < count; i++)
        smalti_request_file(request, u->field, files[i].value, files[i].name);
    meter_count(u->finished, u->files.count, count);
    return session_run(u->session, u->session->client, request, job);
}

/* Frees `job`, which may be NULL. */
static void settle_job(const session *s, char *job, bool delivered) {
    if (job && delivered)
        discard_job(s, s->client, job);
    else if (job)
        leave_job(s, job, NULL);
    free(job);
}

static bool blames_files(const smalti_reply *reply) {
    const int status = smalti_reply_status(reply);
    return status == 413 || status == 415 || status == 422 ||
           same(smalti_reply_code(reply), "cannot_read");
}

/* A batch is added whole or not at all. So one that is too large, or that holds a damaged archive
 * or a file that has gone, is halved until it passes or the culprit is alone. */
static bool send_batch(upload *u, const pair *files, size_t count) {
    char *job;
    smalti_reply *reply = send_files(u, files, count, &job);
    if (job || !blames_files(reply)) {
        const bool counted = add_counts(u, reply);
        u->finished += count;
        settle_job(u->session, job, counted);
        return counted;
    }
    if (count == 1) {
        char *reason = error_of(reply);
        list_add(&u->skipped, files->name, reason);
        free(reason);
        u->finished++;
        u->refused = true;
    }
    smalti_reply_free(reply);
    return count == 1 ||
           (send_batch(u, files, count / 2) && send_batch(u, files + count / 2, count - count / 2));
}

static bool send_all(upload *u) {
    for (size_t first = 0, count; first < u->files.count; first += count) {
        const pair *files = u->files.items + first;
        uint64_t bytes = files->size;
        for (count = 1; count < BATCH_FILES && first + count < u->files.count; count++)
            if ((bytes += files[count].size) > BATCH_BYTES)
                break;
        if (!send_batch(u, files, count))
            return false;
    }
    return true;
}

static void report_as_json(const upload *u) {
    json_t *skipped = need(json_array());
    for (size_t i = 0; i < u->skipped.count; i++)
        json_array_append_new(skipped,
                              json_pack("{soso}", "name", json_of_text(u->skipped.items[i].name),
                                        "reason", json_of_text(u->skipped.items[i].value)));
    json_t *report =
        need(json_pack("{sIsIsoso}", "added", u->added, "duplicates", u->duplicates, "skipped",
                       skipped, u->field, u->reached ? json_integer(u->total) : json_null()));
    if (same(u->field, "images"))
        json_object_set_new(report, "replaced", json_integer(u->replaced));
    if (u->unlisted > 0)
        json_object_set_new(report, "more_skipped", json_integer(u->unlisted));
    print_json(report);
    json_decref(report);
}

static void report_as_text(const upload *u) {
    for (size_t i = 0; i < u->skipped.count; i++)
        say(stderr, "skipped %s: %s", u->skipped.items[i].name, u->skipped.items[i].value);
    char *replaced = u->replaced ? text_of(" %lld replaced,", u->replaced) : text_of("%s", "");
    if (u->reached)
        say(stdout, "%s: %lld added,%s %lld already there, %lld skipped; %lld in all",
            operand(u->read, 0), u->added, replaced, u->duplicates,
            (json_int_t)u->skipped.count + u->unlisted, u->total);
    free(replaced);
}

static bool conclude(const upload *u, bool sent) {
    const options *o = &u->session->options;
    if (o->given[JSON] && (sent || u->reached))
        report_as_json(u);
    else if ((!o->given[QUIET] || u->refused) && (sent || u->reached))
        report_as_text(u);
    if (!sent && u->reached)
        return fail("the upload is unfinished; run it again to add the rest");
    return sent && (!u->refused || fail("some files were refused, and are among those skipped")) &&
           (u->added + u->replaced + u->duplicates > 0 || fail("there were no pictures to add"));
}

/* Two files of one key would lose the first. */
static bool give_keys(list *files, size_t first, const char *path, json_t *taken) {
    for (pair *file = files->items + first; file < files->items + files->count; file++) {
        char *key =
            text_of("%s", is_folder(path) ? path_below(path, file->value) : base_name(path));
        free(file->name);
        file->name = key;
        if (json_object_get(taken, key))
            return fail("two files would have the key `%s`; add the folder that holds both", key);
        json_object_set_new_nocheck(taken, key, json_true());
    }
    return true;
}

static bool add(session *s, const arguments *read, const char *field) {
    upload u = {.session = s, .read = read, .field = field};
    json_t *keys = need(json_object());
    bool ok = true;
    for (size_t i = 1; ok && i < read->operands.count; i++) {
        const size_t first = u.files.count;
        ok = add_tree(&u.files, &u.skipped, operand(read, i)) &&
             (same(field, "tiles") || give_keys(&u.files, first, operand(read, i), keys));
    }
    ok = ok && conclude(&u, send_all(&u));
    json_decref(keys);
    list_clear(&u.files);
    list_clear(&u.skipped);
    return ok;
}

bool add_to_library(session *s, const arguments *read) {
    return add(s, read, "tiles");
}

bool add_to_collection(session *s, const arguments *read) {
    return add(s, read, "images");
}
