/* `smalti diff OLD NEW` for two folders: their pictures are paired by name. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/cli/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/meter.h"
#include "client/cli/outputs.h"
#include "client/cli/plan.h"
#include "client/cli/report.h"
#include "client/cli/signals.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"
#include "client/cli/workers.h"

typedef struct {
    const session *session;
    const arguments *read;
    const char *report; /* its folder, or NULL */
    list pictures[2];   /* old and new, by their names below the folders */
    finding *findings;
    size_t count;
    atomic_size_t taken, finished;
    atomic_bool hopeless;
} comparison;

/* A file on one side alone is never sent, so its name has to tell. */
static bool is_picture(const char *path) {
    static const char *const extensions[] = {"avif", "bmp", "gif", "heic", "heif", "jpeg",
                                             "jpg",  "jxl", "pbm", "pgm",  "png",  "pnm",
                                             "ppm",  "psd", "tga", "tif",  "tiff", "webp"};
    const char *extension = extension_of(path);
    for (size_t i = 0; extension && i < COUNT(extensions); i++)
        if (strcasecmp(extension, extensions[i]) == 0)
            return true;
    return false;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const pair *)a)->name, ((const pair *)b)->name);
}

/* What cannot be read is trouble, since a test must not pass for lack of its pictures. */
static bool list_pictures(list *pictures, const char *folder) {
    list files = {0}, skipped = {0};
    bool ok = is_folder(folder) ? add_tree(&files, &skipped, folder)
                                : fail("%s is no folder; give two folders, or two files", folder);
    for (const pair *file = files.items; file < files.items + files.count; file++) {
        const char *below = file->value + strlen(folder);
        if (is_picture(file->value))
            list_add(pictures, below + strspn(below, "/"), file->value);
    }
    for (size_t i = 0; i < skipped.count; i++)
        if (*base_name(skipped.items[i].name) != '.' &&
            (is_picture(skipped.items[i].name) || is_folder(skipped.items[i].name)))
            ok = fail("cannot compare %s: %s", skipped.items[i].name, skipped.items[i].value);
    if (pictures->count > 0)
        qsort(pictures->items, pictures->count, sizeof *pictures->items, by_name);
    list_clear(&files);
    list_clear(&skipped);
    return ok;
}

static bool pair_up(comparison *c) {
    const list *old = &c->pictures[OLD], *new = &c->pictures[NEW];
    if (old->count + new->count == 0)
        return fail("neither folder holds a picture");
    c->findings = need(calloc(old->count + new->count, sizeof *c->findings));
    for (size_t i = 0, j = 0; i < old->count || j < new->count; c->count++) {
        const int order = i == old->count   ? 1
                          : j == new->count ? -1
                                            : by_name(&old->items[i], &new->items[j]);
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
    free(inner);
    free(outer);
    return !within || fail("the report would lie in %s; give -d a folder outside it", folder);
}

static bool prepare(comparison *c) {
    if (c->read->operands.count != 2 || list_find(&c->read->inputs, "other"))
        return fail("give two folders: the old pictures, and the new ones");
    if (list_find(&c->read->params, "format") || list_find(&c->read->params, "outputs"))
        return fail("a report's pictures are PNG; --format and --outputs are for two files");
    for (int side = OLD; side <= NEW; side++)
        if (!list_pictures(&c->pictures[side], operand(c->read, side)))
            return false;
    return pair_up(c) && (!c->report || (make_folder(c->report) &&
                                         check_apart(c->report, operand(c->read, OLD)) &&
                                         check_apart(c->report, operand(c->read, NEW))));
}

static smalti_reply *ask(const comparison *c, smalti_client *client, const finding *f,
                         bool padded) {
    const char *mask = list_find(&c->read->inputs, "mask");
    smalti_request *request = smalti_request_op("diff");
    set_params(request, c->read);
    smalti_request_param(request, "format", c->report ? "png" : "json");
    if (padded)
        smalti_request_param(request, "sizes", "pad");
    smalti_request_file(request, "image", f->paths[OLD], NULL);
    smalti_request_file(request, "other", f->paths[NEW], NULL);
    if (mask)
        smalti_request_file(request, "mask", mask, NULL);
    smalti_reply *reply = need(smalti_send(client, request));
    smalti_request_free(request);
    return reply;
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
        f->detail = text_of("%.0f pixels, %.3g%%%s", f->changed, 100 * f->fraction, ssim);
    free(ssim);
}

/* The report has copies, so that it can be moved or kept. */
static bool keep_views(const comparison *c, finding *f, smalti_reply *overlay) {
    static const char *const names[] = {[OLD] = "old", [NEW] = "new", [OVERLAY] = "changes"};
    bool ok = true;
    for (int i = 0; ok && i < VIEW_COUNT; i++) {
        if (i == OVERLAY ? !overlay : !f->paths[i])
            continue;
        f->views[i] = text_of("%td-%s.%s", f - c->findings + 1, names[i],
                              i == OVERLAY ? "png" : extension_of(f->name));
        char *path = path_in(c->report, "", f->views[i]);
        ok = i == OVERLAY ? smalti_reply_save(overlay, path) == 0 || succeeded(overlay, NULL)
                          : copy_file(f->paths[i], path);
        free(path);
    }
    return ok;
}

/* Pictures of two sizes fail, unless --sizes says otherwise; they are padded only to be shown. A
 * picture's own faults are 413, 415 and 422, and any other would meet the rest too. */
static void examine(comparison *c, smalti_client *client, finding *f) {
    smalti_reply *reply = f->paths[OLD] && f->paths[NEW] ? ask(c, client, f, false) : NULL;
    const bool resized =
        reply && smalti_reply_error(reply) && strstr(smalti_reply_error(reply), "send equal sizes");
    if (resized) {
        smalti_reply_free(reply);
        reply = ask(c, client, f, true);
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
        !keep_views(c, f, status == 200 ? reply : NULL))
        c->hopeless = true;
    smalti_reply_free(reply);
}

static void work(void *context, smalti_client *client) {
    comparison *c = context;
    for (size_t i; !c->hopeless && !interrupted() && (i = c->taken++) < c->count;) {
        examine(c, client, &c->findings[i]);
        meter_count(++c->finished, c->count, 0);
    }
}

static void print_as_json(const comparison *c, bool passed) {
    json_t *files = need(json_array()),
           *all = need(json_pack("{sbso}", "passed", passed, "files", files));
    for (const finding *f = c->findings; f < c->findings + c->count; f++) {
        const bool counted = f->verdict == CHANGED || f->verdict == RESIZED || f->verdict == PASSED;
        json_array_append_new(
            files, json_pack("{sossso*so*so*so*}", "name", json_of_text(f->name), "verdict",
                             verdict_names[f->verdict], "error",
                             f->verdict == UNREADABLE ? json_of_text(f->detail) : NULL, "changed",
                             counted ? json_integer((json_int_t)f->changed) : NULL, "fraction",
                             counted ? json_real(f->fraction) : NULL, "ssim", json_real(f->ssim)));
    }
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
        print_as_json(c, worst == SUCCESS);
    else if (!o->given[QUIET])
        say(stdout, "%s", summary);
    free(summary);
    return !c->report || write_report(c->report, c->findings, c->count) ? worst : TROUBLE;
}

static outcome compare_folders(const session *s, const arguments *read) {
    comparison c = {s, read, .report = s->options.given[OUTPUT_DIR]};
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
    bool folders = false;
    const bool ok = read_line(s, "diff", line, &p);
    for (size_t i = 0; i < p.read.operands.count; i++)
        folders |= is_folder(operand(&p.read, i));
    const outcome result = !ok       ? TROUBLE
                           : folders ? compare_folders(s, &p.read)
                                     : operate(s, "diff", line, false);
    clear_plan(&p);
    return result;
}
