#include "client/cli/advice.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/list.h"

/* The first that fits is taken. Where a code has several causes, `cause` is in the detail. */
static const struct {
    const char *code, *cause, *advice;
} table[] = {
    {"cannot_connect", "", "--url or SMALTI_URL says where it is"},
    {"unauthorized", "", "smalti takes its key from SMALTI_API_KEY or --key-file"},
    {"not_found", "no library",
     "`smalti library list` lists them, and `smalti library add` makes one"},
    {"not_found", "no tile", "`smalti library tiles NAME` lists them"},
    {"not_found", "no route", "is the URL that of smaltid?"},
    {"missing_input", "`other`",
     "give --other FILE; a second FILE is `other` only without -d and --each"},
    {"missing_input", "`library`",
     "give --library NAME or --tiles PATH; `smalti library list` has the names"},
    {"missing_input", "", "`smalti OP --help` lists the inputs"},
    {"bad_parameter", "no picture is named",
     "in a pipeline, as=NAME names a step's picture and --file NAME=PATH a file"},
    {"unsupported_format", "", NULL},
    {"too_few_tiles", "", NULL},
    {"not_finished", "", "`smalti job wait` waits for it"},
    {"deadline_exceeded", "job_timeout", NULL},
    {"deadline_exceeded", "", "--as-job allows longer"},
    {"body_too_large", "max_job_storage", "run it without --as-job or `job submit`"},
    {"queue_full", "stored jobs", "`smalti job remove` deletes one"},
    {"storage_full", "stored jobs", "`smalti job remove` deletes one"},
};

static bool speaks_of_http(const char *text, size_t length) {
    static const char *const signs[] = {"curl ",         "/v1/",           "DELETE ",
                                        "Authorization", "multipart part", "Prefer"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (memmem(text, length, signs[i], strlen(signs[i])))
            return true;
    return false;
}

/* Removes the innermost asides in brackets, and the clauses after a semicolon, that speak of HTTP.
 * A name in backquotes may hold anything. */
static void drop_http(char *text) {
    bool quoted = false;
    for (char *at = text; *at;) {
        size_t length = 0;
        quoted ^= *at == '`';
        if (!quoted && strncmp(at, " (", 2) == 0 && at[2 + strcspn(at + 2, "()")] == ')')
            length = strcspn(at, ")") + 1;
        else if (!quoted && *at == ';')
            length = 1 + strcspn(at + 1, ";");
        if (speaks_of_http(at, length))
            memmove(at, at + length, strlen(at + length) + 1);
        else
            at++;
    }
}

char *reword(const char *code, const char *detail) {
    char *text = text_of("%s", detail);
    for (size_t i = 0; i < COUNT(table); i++) {
        if (!same(code, table[i].code) || !strstr(detail, table[i].cause))
            continue;
        drop_http(text);
        if (!table[i].advice)
            break;
        char *advised = text_of("%s (%s)", text, table[i].advice);
        free(text);
        return advised;
    }
    return text;
}
