/* GET / and /web/{name}: the web page, whose files the assembler puts into the program. */
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>

#include "server/api/page.h"
#include "server/base/embed.h"

/* clang-format off */
#define EACH_FILE(X) \
    X("server/web", index, html) X("server/web", icon, svg) \
    STYLE(X, base) STYLE(X, controls) STYLE(X, layout) STYLE(X, stage) \
    SCRIPT(X, api) SCRIPT(X, busy) SCRIPT(X, call) SCRIPT(X, camera) SCRIPT(X, cells) \
    SCRIPT(X, chooser) SCRIPT(X, crops) SCRIPT(X, divider) SCRIPT(X, dom) SCRIPT(X, drop) \
    SCRIPT(X, examples) SCRIPT(X, export) SCRIPT(X, fields) SCRIPT(X, gallery) SCRIPT(X, gestures) \
    SCRIPT(X, graph) SCRIPT(X, header) SCRIPT(X, hints) SCRIPT(X, hits) SCRIPT(X, inputs) \
    SCRIPT(X, key) SCRIPT(X, latest) SCRIPT(X, libraries) SCRIPT(X, library_picker) \
    SCRIPT(X, link) SCRIPT(X, main) SCRIPT(X, marks) SCRIPT(X, memory) SCRIPT(X, notice) \
    SCRIPT(X, paint) SCRIPT(X, pictures) SCRIPT(X, preview) SCRIPT(X, report) SCRIPT(X, samples) \
    SCRIPT(X, scene) SCRIPT(X, setups) SCRIPT(X, snippets) SCRIPT(X, source_picker) \
    SCRIPT(X, sources) SCRIPT(X, state) SCRIPT(X, steps) SCRIPT(X, stock) SCRIPT(X, text) \
    SCRIPT(X, upload) SCRIPT(X, viewer) SCRIPT(X, zip) \
    X("samples", astronaut, jpg) X("samples", cat, jpg) X("samples", coffee, png) \
    X("samples", rocket, jpg) RECIPE(X, crooked, jpg) RECIPE(X, good, jpg) RECIPE(X, new, png) \
    RECIPE(X, old, png) RECIPE(X, part, jpg) RECIPE(X, phone, heic) RECIPE(X, table, jpg)
/* clang-format on */
#define RECIPE(X, stem, extension) X("samples/recipes", stem, extension)
#define STYLE(X, stem) X("server/web", stem, css)
#define SCRIPT(X, stem) X("server/web", stem, js)

#define TYPE_css "text/css; charset=utf-8"
#define TYPE_heic "image/heic"
#define TYPE_html "text/html; charset=utf-8"
#define TYPE_jpg "image/jpeg"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_png "image/png"
#define TYPE_svg "image/svg+xml"

#define EMBED(folder, stem, extension)                                                             \
    SM_EMBED_FILE(folder "/" #stem "." #extension, sm_web_##stem, sm_web_##stem##_end)
EACH_FILE(EMBED)

typedef struct {
    const char *name, *type;
    const uint8_t *start, *end;
} web_file;

#define ENTRY(folder, stem, extension)                                                             \
    {#stem "." #extension, TYPE_##extension, sm_web_##stem, sm_web_##stem##_end},
static const web_file files[] = {EACH_FILE(ENTRY)};
static const web_file *const page = &files[0];

/* The page loads nothing from elsewhere, and never turns a string into markup or code. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

/* The names stay the same from one release to the next, so a browser must ask each time whether
 * its copy is current. A 304 gets the body too: it is not sent, but Content-Length comes from it.
 */
static void serve(sm_exchange *exchange, const web_file *file) {
    sm_reply *reply = &exchange->reply;
    const size_t size = (uintptr_t)file->end - (uintptr_t)file->start;
    if (!sm_buffer_append(&reply->body, file->start, size)) {
        sm_reply_json(reply, 0, NULL);
        return;
    }
    char tag[32];
    snprintf(tag, sizeof tag, "\"%zx-%08x\"", size, libdeflate_crc32(0, file->start, size));
    const char *held = sm_head_value(&exchange->head, SM_IF_NONE_MATCH);
    reply->status = strstr(held, tag) || strcmp(held, "*") == 0 ? 304 : 200;
    reply->content_type = file->type;
    sm_reply_header(reply, "ETag", "%s", tag);
    sm_reply_header(reply, "Cache-Control", "no-cache");
    sm_reply_header(reply, "Content-Security-Policy", "%s", policy);
}

void sm_serve_page(sm_exchange *exchange) {
    serve(exchange, page);
}

/* The page itself is not among these, since its relative URLs would be wrong under /web/. */
void sm_serve_asset(sm_exchange *exchange) {
    for (const web_file *file = page + 1; file < files + SM_COUNT(files); file++) {
        if (strcmp(file->name, exchange->subjects[0]) == 0) {
            serve(exchange, file);
            return;
        }
    }
    sm_error error;
    sm_error_set(&error, SM_NOT_FOUND, "the web page has no file `%.60s`; the page itself is at /",
                 exchange->subjects[0]);
    sm_reply_problem(&exchange->reply, &error);
}
