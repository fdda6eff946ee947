#include "client/cli/options.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/terminal.h"

enum { DEFAULT_PARALLEL = 8, MOST_PARALLEL = 256, MOST_SECONDS = 365 * 24 * 3600 };

static const struct {
    char letter;
    const char *name, *value, *help;
    const char *implied; /* where the value is optional, and so can only follow an = */
} table[OPTION_COUNT] = {
    [URL] = {0, "url", "URL",
             "http://HOST:PORT, https://HOST:PORT or unix:PATH; else $SMALTI_URL, or "
             "http://127.0.0.1:8770"},
    [KEY_FILE] = {0, "key-file", "FILE",
                  "holds the API key; else $SMALTI_API_KEY or $SMALTI_KEY_FILE"},
    [CA_FILE] = {0, "ca-file", "FILE", "the certificates to trust; else $SMALTI_CA_FILE"},
    [TIMEOUT] = {0, "timeout", "SECONDS", "the limit for each request; none by default"},
    [PATIENCE] =
        {0, "patience", "SECONDS",
         "how long to keep retrying a busy server, or an absent one while waiting for a job; 60"},
    [QUIET] = {'q', "quiet", NULL, "no progress bar, and no notes"},
    [JSON] = {0, "json", NULL, "the result as JSON"},
    [OUTPUT] = {'o', "output", "FILE", "where the result goes; the extension sets its format"},
    [OUTPUT_DIR] = {'d', "output-dir", "DIR",
                    "a result for each FILE, named after it, replacing what has that name; a "
                    "picture is PNG unless --format is given; with --outputs, a file for each"},
    [EACH] = {0, "each", NULL, "every FILE is a request of its own, and none is `other`"},
    [PARALLEL] = {'j', "parallel", "N", "requests at once; 8"},
    [EXIT_CODE] = {0, "exit-code", "MEMBER",
                   "exit with 1 if this member of the result is not 0, as cmp does for a "
                   "difference; `changed` by default",
                   "changed"},
    [AS_JOB] = {0, "as-job", NULL, "run as a job and wait for it, for work that takes long"},
    [HELP] = {'h', "help", NULL, "this text, or an operation's"},
    [VERSION] = {0, "version", NULL, "the command's version"},
};

const char *shift(words *line) {
    if (line->count == 0)
        return NULL;
    line->count--;
    return *line->at++;
}

int shown_length(const char *word) {
    return (int)(word[0] != '-'   ? strlen(word)
                 : word[1] == '-' ? strcspn(word, "=")
                                  : strnlen(word, 2));
}

/* The option that a word is, or -1. `attached` is the value within the word, or NULL. */
static int identify(const char *word, const char **attached) {
    for (int i = 0; i < OPTION_COUNT && word[0] == '-'; i++) {
        const size_t length = strlen(table[i].name);
        if (table[i].letter && word[1] == table[i].letter && (table[i].value || !word[2])) {
            *attached = word[2] ? word + 2 : NULL;
            return i;
        }
        if (word[1] == '-' && strncmp(word + 2, table[i].name, length) == 0 &&
            (!word[2 + length] || word[2 + length] == '=')) {
            *attached = word[2 + length] ? word + 3 + length : NULL;
            return i;
        }
    }
    return -1;
}

static bool take_value(int which, const char *attached, words *rest, options *taken) {
    if (!table[which].value) {
        taken->given[which] = "";
        return !attached || fail("--%s takes no value", table[which].name);
    }
    const char *value = attached ? attached : table[which].implied;
    taken->given[which] = value = value ? value : shift(rest);
    return (value && *value) || fail("--%s needs a value", table[which].name);
}

static bool read_seconds(const options *taken, option which, double *seconds) {
    const char *text = taken->given[which];
    char *end;
    if (!text)
        return true;
    *seconds = strtod(text, &end);
    return (!*end && *seconds >= 0 && *seconds <= MOST_SECONDS) ||
           fail("--%s takes a number of seconds, not `%s`", table[which].name, text);
}

static bool read_parallel(options *taken) {
    const char *text = taken->given[PARALLEL];
    char *end = NULL;
    const long count = text ? strtol(text, &end, 10) : DEFAULT_PARALLEL;
    taken->parallel = (int)count;
    return !text || (!*end && count >= 1 && count <= MOST_PARALLEL) ||
           fail("--parallel takes a number from 1 to %d, not `%s`", MOST_PARALLEL, text);
}

bool take_options(words *line, options *taken) {
    bool ended = false;
    words rest = *line;
    *taken = (options){0};
    for (line->count = 0; rest.count > 0;) {
        char *word = rest.at[0];
        const char *attached = NULL;
        ended |= same(shift(&rest), "--");
        const int which = ended ? -1 : identify(word, &attached);
        if (which < 0)
            line->at[line->count++] = word;
        else if (!take_value(which, attached, &rest, taken))
            return false;
    }
    return read_seconds(taken, TIMEOUT, &taken->timeout) &&
           read_seconds(taken, PATIENCE, &taken->patience) && read_parallel(taken);
}

bool allow_options(const options *taken, unsigned accepted, const char *command) {
    for (int i = QUIET + 1; i < OPTION_COUNT; i++)
        if (taken->given[i] && !(accepted & WITH(i)))
            return fail("--%s does not apply to `%s`", table[i].name, command);
    return true;
}

void print_options(void) {
    for (int i = 0; i < OPTION_COUNT; i++) {
        const char letter[] = {'-', table[i].letter, ',', '\0'};
        const char *value = table[i].value, *implied = table[i].implied;
        char *label = text_of("  %-3s --%s%s%s%s", table[i].letter ? letter : "", table[i].name,
                              implied ? "[="
                              : value ? " "
                                      : "",
                              value ? value : "", implied ? "]" : "");
        say_wrapped(label, 28, table[i].help);
        free(label);
    }
}
