#include "client/cli/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/terminal.h"

const char *const verdict_names[] = {"unreadable", "changed", "resized",
                                     "added",      "removed", "passed"};
const char *const view_names[] = {[OLD] = "old", [NEW] = "new", [OVERLAY] = "changes"};

static const char HEAD[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"script-src 'none'\">\n"
    "<title>Visual differences</title>\n<style>\n"
    "body { margin: 2rem; font: 1rem/1.5 system-ui, sans-serif; color-scheme: light dark }\n"
    "h2 { margin-top: 2rem; border-bottom: 1px solid #8886; text-transform: capitalize }\n"
    "h3 { margin-bottom: 0; font: 600 1rem ui-monospace, monospace; overflow-wrap: anywhere }\n"
    "p { margin: 0 0 .5rem }\n"
    "div { display: grid; grid-template-columns: repeat(3, 1fr); gap: 1rem }\n"
    "figure { margin: 0 }\n"
    "img { max-width: 100%; outline: 1px solid #8886 }\n"
    "</style>\n";

char *summary_of(const finding *findings, size_t count) {
    size_t counts[VERDICT_COUNT] = {0};
    char *text = text_of("%s", "");
    for (size_t i = 0; i < count; i++)
        counts[findings[i].verdict]++;
    for (verdict v = 0; v < VERDICT_COUNT; v++) {
        if (counts[v] == 0)
            continue;
        char *longer = text_of("%s%s%zu %s", text, *text ? ", " : "", counts[v], verdict_names[v]);
        free(text);
        text = longer;
    }
    return text;
}

static void write_element(FILE *to, const char *tag, const char *text) {
    char *shown = visible(text);
    fprintf(to, "<%s>", tag);
    for (const char *c = shown; *c; c++)
        if (strchr("<>&", *c))
            fprintf(to, "&#%d;", *c);
        else
            fputc(*c, to);
    fprintf(to, "</%s>\n", tag);
    free(shown);
}

/* The pictures' names are made of numbers and known extensions, so they need no escapes. */
static void write_finding(FILE *to, const finding *f) {
    write_element(to, "h3", f->name);
    if (f->detail)
        write_element(to, "p", f->detail);
    fputs("<div>\n", to);
    for (int i = 0; i < VIEW_COUNT; i++)
        if (f->views[i])
            fprintf(to,
                    "<figure><figcaption>%s</figcaption><a href=\"%s\"><img src=\"%s\" alt=\"%s\" "
                    "loading=\"lazy\"></a></figure>\n",
                    view_names[i], f->views[i], f->views[i], view_names[i]);
    fputs("</div>\n", to);
}

static void write_page(FILE *to, const finding *findings, size_t count) {
    char *summary = summary_of(findings, count);
    fputs(HEAD, to);
    write_element(to, "h1", summary);
    free(summary);
    for (verdict v = 0; v < VERDICT_COUNT; v++) {
        for (size_t i = 0, shown = 0; i < count; i++) {
            if (findings[i].verdict != v)
                continue;
            if (shown++ == 0)
                write_element(to, "h2", verdict_names[v]);
            write_finding(to, &findings[i]);
        }
    }
}

bool write_report(const char *folder, const finding *findings, size_t count) {
    char *path = text_of("%s/index.html", folder);
    FILE *to = fopen(path, "we");
    if (to)
        write_page(to, findings, count);
    const bool sound = to && !ferror(to), ok = to && fclose(to) == 0 && sound;
    if (!ok)
        complain("cannot write %s: %s", path, strerror(errno));
    free(path);
    return ok;
}
