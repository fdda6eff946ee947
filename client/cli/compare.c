/* `smalti diff` for two folders, or a collection and a folder: their pictures are paired by name.
 */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/collection.h"
#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/meter.h"
#include "client/cli/outputs.h"
#include "client/cli/plan.h"
#include "client/cli/report.h"
#include "client/cli/sides.h"
#include "client/cli/signals.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"
#include "client/cli/workers.h"

typedef struct {
    const session *session;
    const arguments *read;
    const char *report;     /* its folder, or NULL */
    const char *collection; /* that has the old pictures, or NULL */
    bool approves;          /* the new ones are to take their place */
    list pictures[2];       /* old and new, by their names below the folders */
    finding *findings;
    size_t count;
    atomic_size_t taken, finished;
    atomic_bool hopeless;
} comparison;

static bool pair_up(comparison *c) {
    const list *old = &c->pictures[OLD], *new = &c->pictures[NEW];
    if (old->count + new->count == 0)
        return fail("neither side has a picture");
    if (c->approves && new->count == 0)
        return fail("the folder has no picture, so approving it would empty the collection");
    c->findings = need(calloc(old->count + new->count, sizeof *c->findings));
    for (size_t i = 0, j = 0; i < old->count || j < new->count; c->count++) {
        const int order = i == old->count   ? 1
                          : j == new->count ? -1
                                            : strcmp(old->items[i].name, new->items[j].name);
        c->findings[c->count] = (finding){
            order <= 0 ? old->items[i].name : new->items[j].name,
            {order <= 0 ? old->items[i].value : NULL, order >= 0 ? new->items[j].value : NULL},
            order < 0 ? REMOVED : ADDED,
            .ssim = NAN};
        i += order <= 0;
        j += order >= 0;
    }
    return true;
}

/* The next run would take a report's pictures for the folder's own. */
static bool check_apart(const char *report, const char *folder) {
    char *inner = realpath(report, NULL), *outer = realpath(folder, NULL);
    const size_t length = outer ? strlen(outer) : 0;
    const bool within = inner && outer && strncmp(inner, outer, length) == 0 &&
                        (!inner[length] || inner[length] == '/');
    if (within && inner[length])
        rmdir(report); /* if it has just been made */
    free(inner);
    free(outer);
    return !within || fail("the report would lie in %s; give -d a folder outside it", folder);
}

static bool prepare(comparison *c) {
    const arguments *read = c->read;
    if (c->approves && !c->collection)
        return fail("--approve needs --collection NAME");
    if (read->operands.count != (c->collection ? 1 : 2) || list_find(&read->inputs, "other") ||
        list_find(&read->params, "reference"))
        return fail("give two folders, the old pictures and the new; or --collection NAME and one");
    if (list_find(&read->params, "format") || list_find(&read->params, "outputs"))
        return fail("a report's pictures are PNG; --format and --outputs are for two files");
    const char *first = operand(read, 0), *last = operand(read, read->operands.count - 1);
    return (c->collection
                ? list_collection(&c->pictures[OLD], c->session, c->collection, c->approves)
                : list_folder(&c->pictures[OLD], first)) &&
           list_folder(&c->pictures[NEW], last) &&
           (!c->collection || check_as_keys(&c->pictures[NEW])) && pair_up(c) &&
           (!c->report || (make_folder(c->report) && check_apart(c->report, first) &&
                           check_apart(c->report, last)));
}

static smalti_reply *send_once(smalti_client *client, smalti_request *request) {
    smalti_reply *reply = need(smalti_send(client, request));
    smalti_request_free(request);
    return reply;
}

typedef enum { AS_GIVEN, UNMASKED, PADDED } question;

/* A reference stands for `other`, so the overlay then fades the new picture. The count is the same.
 */
static smalti_reply *ask(const comparison *c, smalti_client *client, const finding *f,
                         question how) {
    const char *mask = list_find(&c->read->inputs, "mask");
    smalti_request *request = smalti_request_op("diff");
    set_params(request, c->read);
    smalti_request_param(request, "collection", NULL);
    smalti_request_param(request, "approve", NULL);
    smalti_request_param(request, "format", c->report ? "png" : "json");
    if (how == PADDED)
        smalti_request_param(request, "sizes", "pad");
    smalti_request_file(request, "image", f->paths[c->collection ? NEW : OLD], NULL);
    if (c->collection)
        smalti_request_param(request, "reference", f->paths[OLD]);
    else
        smalti_request_file(request, "other", f->paths[NEW], NULL);
    if (mask && how != UNMASKED)
        smalti_request_file(request, "mask", mask, NULL);
    return send_once(client, request);
}

static bool is_mismatch(const smalti_reply *reply) {
    return same(smalti_reply_code(reply), "mismatched_inputs");
}

/* After a mismatch: whether it is the mask's alone. */
static bool blames_mask(const comparison *c, smalti_client *client, const finding *f) {
    smalti_reply *reply = list_find(&c->read->inputs, "mask") ? ask(c, client, f, UNMASKED) : NULL;
    const bool blames = reply && !is_mismatch(reply);
    smalti_reply_free(reply);
    return blames;
}

static double number_in(smalti_reply *reply, const char *path) {
    const char *text = smalti_reply_value(reply, path);
    return text ? strtod(text, NULL) : NAN;
}

static void note_result(finding *f, smalti_reply *reply, bool resized) {
    f->verdict = resized                                                    ? RESIZED
                 : same(smalti_reply_value(reply, "result.passed"), "true") ? PASSED
                                                                            : CHANGED;
    f->changed = number_in(reply, "result.changed");
    f->fraction = number_in(reply, "result.fraction");
    f->ssim = number_in(reply, "result.ssim");
    char *ssim = isnan(f->ssim) ? text_of("%s", "") : text_of(", SSIM %.4f", f->ssim);
    if (f->changed > 0 || *ssim)
        f->detail = text_of("%.0f pixel%s, %.3g%%%s", f->changed, f->changed == 1 ? "" : "s",
                            100 * f->fraction, ssim);
    free(ssim);
}

/* The report has copies, so that it can be moved or kept. */
static bool keep_views(const comparison *c, smalti_client *client, finding *f,
                       smalti_reply *overlay) {
    bool ok = true;
    for (int i = 0; ok && i < VIEW_COUNT; i++) {
        if (i == OVERLAY ? !overlay : !f->paths[i])
            continue;
        f->views[i] = text_of("%td-%s.%s", f - c->findings + 1, view_names[i],
                              i == OVERLAY ? "png" : extension_of(f->name));
        char *path = path_in(c->report, "", f->views[i]);
        smalti_reply *stored = i == OLD && c->collection
                                   ? send_once(client, image_request("GET", c->collection, f->name))
                                   : NULL;
        smalti_reply *reply = i == OVERLAY ? overlay : stored;
        ok = reply ? smalti_reply_save(reply, path) == 0 || succeeded(reply, f->name)
                   : copy_file(f->paths[i], path);
        smalti_reply_free(stored);
        free(path);
    }
    return ok;
}

/* Pictures of two sizes fail, unless --sizes says otherwise; they are padded only to be shown. Any
 * other mismatch comes again with the padding. A picture's own faults are 413, 415 and 422, and any
 * other would meet the rest too. */
static void examine(comparison *c, smalti_client *client, finding *f) {
    smalti_reply *reply = f->paths[OLD] && f->paths[NEW] ? ask(c, client, f, AS_GIVEN) : NULL;
    const bool resized = reply && is_mismatch(reply) && !blames_mask(c, client, f);
    if (resized) {
        smalti_reply_free(reply);
        reply = ask(c, client, f, PADDED);
    }
    const int status = reply ? smalti_reply_status(reply) : 0;
    if (status == 413 || status == 415 || status == 422) {
        f->verdict = UNREADABLE;
        f->detail = error_of(reply);
    } else if (reply && smalti_reply_error(reply)) {
        if (!atomic_exchange(&c->hopeless, true))
            succeeded(reply, NULL);
    } else if (reply) {
        note_result(f, reply, resized);
    }
    if (c->report && !c->hopeless && (f->verdict != PASSED || f->changed > 0) &&
        !keep_views(c, client, f, status == 200 ? reply : NULL))
        c->hopeless = true;
    smalti_reply_free(reply);
}

static void approve(comparison *c, smalti_client *client, finding *f) {
    smalti_request *request =
        image_request(f->verdict == REMOVED ? "DELETE" : "PUT", c->collection, f->name);
    if (f->verdict != REMOVED)
        smalti_request_file(request, "image", f->paths[NEW], NULL);
    smalti_reply *reply = send_once(client, request);
    if (smalti_reply_error(reply)) {
        f->verdict = UNREADABLE;
        free(f->detail);
        f->detail = error_of(reply);
    }
    smalti_reply_free(reply);
}

static void work(void *context, smalti_client *client) {
    comparison *c = context;
    for (size_t i; !c->hopeless && !interrupted() && (i = c->taken++) < c->count;) {
        finding *f = &c->findings[i];
        examine(c, client, f);
        if (c->approves && !c->hopeless && f->verdict != PASSED && f->verdict != UNREADABLE)
            approve(c, client, f);
        meter_count(++c->finished, c->count, 0);
    }
}

static void print_as_json(const comparison *c, outcome worst) {
    json_t *files = need(json_array()),
           *all = need(json_pack("{sbso}", "passed", worst == SUCCESS, "files", files));
    for (const finding *f = c->findings; f < c->findings + c->count; f++) {
        const bool counted = f->verdict == CHANGED || f->verdict == RESIZED || f->verdict == PASSED;
        json_array_append_new(
            files, json_pack("{sossso*so*so*so*}", "name", json_of_text(f->name), "verdict",
                             verdict_names[f->verdict], "error",
                             f->verdict == UNREADABLE ? json_of_text(f->detail) : NULL, "changed",
                             counted ? json_integer((json_int_t)f->changed) : NULL, "fraction",
                             counted ? json_real(f->fraction) : NULL, "ssim", json_real(f->ssim)));
    }
    if (c->approves)
        json_object_set_new(all, "approved", json_boolean(worst != TROUBLE));
    print_json(all);
    json_decref(all);
}

static outcome tell(const comparison *c) {
    const options *o = &c->session->options;
    outcome worst = SUCCESS;
    for (const finding *f = c->findings; f < c->findings + c->count; f++) {
        const outcome own = f->verdict == UNREADABLE ? TROUBLE
                            : f->verdict == PASSED   ? SUCCESS
                                                     : DIFFERENT;
        worst = own > worst ? own : worst;
        if (own == TROUBLE)
            complain("%s: %s", f->name, f->detail);
        else if (own == DIFFERENT && !o->given[JSON] && !o->given[QUIET])
            say(stdout, "%-8s %s%s%s", verdict_names[f->verdict], f->name, f->detail ? "  " : "",
                f->detail ? f->detail : "");
    }
    char *summary = summary_of(c->findings, c->count);
    if (o->given[JSON])
        print_as_json(c, worst);
    else if (!o->given[QUIET])
        say(stdout, "%s%s", summary, c->approves && worst == DIFFERENT ? "; approved" : "");
    free(summary);
    worst = c->approves && worst == DIFFERENT ? SUCCESS : worst;
    return !c->report || write_report(c->report, c->findings, c->count) ? worst : TROUBLE;
}

static outcome compare_folders(const session *s, const arguments *read) {
    comparison c = {s, read, s->options.given[OUTPUT_DIR], list_find(&read->params, "collection"),
                    .approves = same(list_find(&read->params, "approve"), "true")};
    const bool ready = allow_options(&s->options, WITH(JSON) | WITH(OUTPUT_DIR) | WITH(PARALLEL),
                                     "diff of folders") &&
                       prepare(&c);
    if (ready)
        run_workers(s, c.count, work, &c);
    const outcome result = ready && !c.hopeless && !interrupted() ? tell(&c) : TROUBLE;
    for (finding *f = c.findings; f < c.findings + c.count; f++) {
        free(f->detail);
        for (int i = 0; i < VIEW_COUNT; i++)
            free(f->views[i]);
    }
    free(c.findings);
    list_clear(&c.pictures[OLD]);
    list_clear(&c.pictures[NEW]);
    return result;
}

outcome diff_command(session *s, words line) {
    plan p = {0};
    const bool ok = read_line(s, "diff", line, &p);
    bool folders = list_find(&p.read.params, "collection") || list_find(&p.read.params, "approve");
    for (size_t i = 0; i < p.read.operands.count; i++)
        folders |= is_folder(operand(&p.read, i));
    const outcome result = !ok       ? TROUBLE
                           : folders ? compare_folders(s, &p.read)
                                     : operate(s, "diff", line, false);
    clear_plan(&p);
    return result;
}
