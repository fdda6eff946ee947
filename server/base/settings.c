#include "server/base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/runtime/param.h"

typedef enum { TEXT, LIST, SWITCH, COUNT, BYTES, DURATION } kind;

enum { NAME = 32, SPELLING = NAME + sizeof "SMALTI_" };

typedef struct {
    char name[NAME]; /* an array, so that the compiler objects to a longer one */
    size_t offset;
    kind kind;
    const char *fallback;
    double max;
    const char *help;
} setting;

#define FIELD(name) #name, offsetof(sm_settings, name)

static const setting table[] = {
    {FIELD(listen), TEXT, "127.0.0.1:8770", 0,
     "HOST:PORT, [IPV6]:PORT or unix:PATH. Port 0 picks a free one."},
    {FIELD(devices), LIST, "auto", 0,
     "auto (every GPU, else the CPU), cpu, cuda (every GPU), or a list such as cuda:0,cuda:1."},
    {FIELD(streams), COUNT, "auto", 256, "Jobs that each device runs at once."},
    {FIELD(threads), COUNT, "auto", 256, "Cores to use; auto is all that the process may."},
    {FIELD(data_dir), TEXT, "auto", 0,
     "The folder for libraries, collections and jobs; auto is smalti in the XDG data folder."},
    {FIELD(database), TEXT, "none", 0,
     "A postgresql:// URL, to keep them there and share them with other daemons."},
    {FIELD(api_keys_file), TEXT, "none", 0,
     "A file with `KEY`, `KEY read-only` or `KEY revoked` on each line. SIGHUP reads it again."},
    {FIELD(allow_anonymous), SWITCH, "false", 0,
     "Listen beyond loopback without keys, where anyone may use the daemon."},
    {FIELD(allowed_hosts), LIST, "none", 0,
     "Host names that a daemon without keys answers to, besides localhost."},
    {FIELD(cors_origins), LIST, "none", 0,
     "Origins whose pages may use the daemon, with commas between; or *."},
    {FIELD(tls_cert), TEXT, "none", 0, "A certificate chain in PEM, to serve HTTPS."},
    {FIELD(tls_key), TEXT, "none", 0, "Its private key in PEM."},
    {FIELD(imaginary), TEXT, "off", 0,
     "A prefix, such as /imaginary or /, under which to serve imaginary's API for Nextcloud."},
    {FIELD(log_requests), SWITCH, "true", 0, "Log a line of JSON for each request."},
    {FIELD(max_body), BYTES, "256M", 0x1p40, "The largest request body."},
    {FIELD(max_archive), BYTES, "16G", 0x1p44,
     "The largest upload to a library or a collection, packed or unpacked."},
    {FIELD(max_pixels), COUNT, "300000000", 0x1p40, "The most pixels in an image, in or out."},
    {FIELD(max_steps), COUNT, "32", 1024, "The most steps in a pipeline."},
    {FIELD(max_queue), COUNT, "1024", 1e6, "The most jobs waiting or running; more get 503."},
    {FIELD(max_jobs), COUNT, "10000", 1e7,
     "The most asynchronous jobs that are stored, ended ones too."},
    {FIELD(max_job_storage), BYTES, "32G", 0x1p50,
     "The most that their requests and results may take."},
    {FIELD(max_memory), BYTES, "auto", 0x1p50,
     "Host memory for jobs; auto is half the RAM or the cgroup's limit."},
    {FIELD(max_device_memory), BYTES, "auto", 0x1p50,
     "Memory for jobs on each GPU; auto is 80% of what is free."},
    {FIELD(host_pool), BYTES, "auto", 0x1p40,
     "Host memory kept for reuse, and pinned for the GPUs; auto is up to 512M."},
    {FIELD(library_cache), BYTES, "auto", 0x1p50,
     "Memory on each device for libraries and collections; auto is up to 1G."},
    {FIELD(sandbox), SWITCH, "on", 0,
     "Read HEIC, AVIF, JPEG XL, TIFF and the rarer formats in processes that can do nothing else."},
    {FIELD(sandbox_memory), BYTES, "auto", 0x1p50,
     "The most memory for one file there; auto is twice what its header calls for."},
    {FIELD(sandbox_timeout), DURATION, "60s", 864e6, "How long reading one file there may take."},
    {FIELD(video_decoder), SWITCH, "on", 0,
     "Decode phones' HEIC on the GPU. The driver then parses their HEVC, outside the sandbox."},
    {FIELD(timeout), DURATION, "60s", 864e6,
     "How long a request's job may take, and a client dawdle."},
    {FIELD(device_timeout), DURATION, "30s", 864e6,
     "A GPU that finishes nothing for this long has failed."},
    {FIELD(job_timeout), DURATION, "1h", 864e6,
     "How long an asynchronous job, or an upload to a library or a collection, may run."},
    {FIELD(job_ttl), DURATION, "24h", 31536e6, "How long a job is kept once it has ended."},
    {FIELD(job_lease), DURATION, "15s", 864e6,
     "With a database: how long a daemon may be silent before others take its jobs."},
    {FIELD(drain_delay), DURATION, "none", 864e6,
     "After SIGTERM, how long to fail /readyz and still take requests."},
};

static const struct {
    const char *placeholder, *accepted;
} kinds[] = {
    [TEXT] = {"TEXT", "text of 1 to 1023 bytes"},
    [LIST] = {"TEXT", "a list of 1 to 1023 bytes, with commas between its items"},
    [SWITCH] = {"", "true or false"},
    [COUNT] = {"N", "a whole number above 0"},
    [BYTES] = {"SIZE", "a size above 0, such as 65536, 512K, 256M or 2G"},
    [DURATION] = {"TIME", "a time above 0, such as 500ms, 60s, 5m or 1h"},
};

/* What a number must be multiplied by for its suffix, or 0 for an unknown suffix. */
static double unit_of(kind its_kind, const char *suffix) {
    static const struct {
        kind kind;
        const char *spellings[3];
        double factor;
    } units[] = {
        {COUNT, {""}, 1},
        {COUNT, {"k"}, 1e3},
        {COUNT, {"m"}, 1e6},
        {COUNT, {"g"}, 1e9},
        {BYTES, {"", "b"}, 1},
        {BYTES, {"k", "kb", "kib"}, 0x1p10},
        {BYTES, {"m", "mb", "mib"}, 0x1p20},
        {BYTES, {"g", "gb", "gib"}, 0x1p30},
        {BYTES, {"t", "tb", "tib"}, 0x1p40},
        {DURATION, {"ms"}, 1},
        {DURATION, {"", "s"}, 1e3},
        {DURATION, {"m", "min"}, 6e4},
        {DURATION, {"h"}, 36e5},
        {DURATION, {"d"}, 864e5},
    };
    for (int i = 0; i < SM_COUNT(units); i++)
        for (int j = 0; j < 3 && units[i].spellings[j]; j++)
            if (units[i].kind == its_kind && strcasecmp(units[i].spellings[j], suffix) == 0)
                return units[i].factor;
    return 0;
}

/* 0 unless it lies between 1 and `max`. */
static size_t parse_number(kind its_kind, const char *text, double max) {
    char *suffix;
    double number = strtod(text, &suffix);
    number *= unit_of(its_kind, suffix + strspn(suffix, " "));
    return number >= 1 && number <= max && (its_kind != COUNT || number == floor(number))
               ? (size_t)number
               : 0;
}

size_t sm_parse_count(const char *text, double max) {
    return parse_number(COUNT, text, max);
}

size_t sm_parse_size(const char *text, double max) {
    return parse_number(BYTES, text, max);
}

static bool is_text(const setting *s) {
    return s->kind == TEXT || s->kind == LIST;
}

static bool takes_auto(const setting *s) {
    return !is_text(s) && strcmp(s->fallback, "auto") == 0;
}

/* Leaves one comma between items, and nothing else around them. They may each be quoted, and then
 * be in brackets, as in JSON or TOML. */
static bool parse_list(const char *text, char list[SM_SETTING_TEXT]) {
    static const char around[] = ", \t\r\n\"'";
    char copy[SM_SETTING_TEXT], *rest, *end = list;
    const int length = snprintf(copy, sizeof copy, "%s", text);
    if (length >= SM_SETTING_TEXT)
        return false;
    if (*copy == '[' && strchr(around, copy[1]) && copy[length - 1] == ']')
        copy[0] = copy[length - 1] = ' ';
    for (char *item = strtok_r(copy, around, &rest); item; item = strtok_r(NULL, around, &rest))
        end = stpcpy(stpcpy(end, end > list ? "," : ""), item);
    return end > list;
}

static bool parse(const setting *s, const char *text, void *field) {
    if (strcmp(s->fallback, "none") == 0 &&
        (!*text || strcasecmp(text, "none") == 0 || (!is_text(s) && strcmp(text, "0") == 0))) {
        memset(field, 0, sizeof(size_t));
        return true;
    }
    if (s->kind == TEXT)
        return *text && snprintf(field, SM_SETTING_TEXT, "%s", text) < SM_SETTING_TEXT;
    if (s->kind == LIST)
        return parse_list(text, field);
    if (s->kind == SWITCH)
        return sm_parse_boolean(text, field);
    if (takes_auto(s) && strcasecmp(text, "auto") == 0) {
        *(size_t *)field = 0;
        return true;
    }
    return (*(size_t *)field = parse_number(s->kind, text, s->max)) > 0;
}

/* `source` says where the text came from, for the error. */
static bool apply(sm_settings *settings, const setting *s, const char *text, const char *source,
                  sm_error *error) {
    if (parse(s, text, (char *)settings + s->offset))
        return true;
    sm_error_set(error, SM_BAD_PARAMETER, "%s: %s cannot be \"%.80s\"; it takes %s%s", source,
                 s->name, strchr(text, '@') ? "..." : text, takes_auto(s) ? "auto or " : "",
                 kinds[s->kind].accepted);
    if (s->kind == COUNT)
        sm_error_append(error, ", up to %.0f", s->max);
    else if (s->kind == BYTES)
        sm_error_append(error, ", up to %.0fT", s->max / 0x1p40);
    else if (s->kind == DURATION)
        sm_error_append(error, ", up to %.0fh", s->max / 36e5);
    if (strstr(text, "\xc2\xa0"))
        sm_error_append(error, ". It has a no-break space; type it again");
    return false;
}

/* Finds the first `length` characters of `name`, with dashes standing for underscores. */
static const setting *find(const char *name, size_t length) {
    for (const setting *s = table; s < table + SM_COUNT(table); s++) {
        size_t i = 0;
        while (i < length && s->name[i] == (name[i] == '-' ? '_' : name[i]))
            i++;
        if (i == length && !s->name[i])
            return s;
    }
    return NULL;
}

static void spell(char to[SPELLING], const char *name, bool as_flag) {
    to = stpcpy(to, as_flag ? "--" : "SMALTI_");
    for (; *name; name++)
        *to++ = (char)(!as_flag ? toupper(*name) : *name == '_' ? '-' : *name);
    *to = '\0';
}

static char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t n = strlen(text); n > 0 && isspace((unsigned char)text[n - 1]); n--)
        text[n - 1] = '\0';
    return text;
}

/* A value without its quotes, or without the comment that follows it. */
static char *bare_value(char *text) {
    text = trim(text);
    char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (close && strchr("#", close[1 + strspn(close + 1, " \t")])) {
        *close = '\0';
        return text + 1;
    }
    for (char *c = text; *c; c++)
        if (*c == '#' && (c == text || isspace((unsigned char)c[-1])))
            c[0] = c[1] = '\0';
    return trim(text);
}

static bool apply_line(sm_settings *settings, char *line, const char *source, sm_error *error) {
    line = trim(line);
    if (!*line || *line == '#')
        return true;
    const char *name = trim(strsep(&line, "="));
    if (!line)
        return sm_fail(error, SM_BAD_PARAMETER, "%s: expected `name = value`", source);
    const setting *s = find(name, strlen(name));
    if (!s)
        return sm_fail(error, SM_UNKNOWN_PARAMETER,
                       "%s: there is no setting `%.60s`; --help lists them", source, name);
    return apply(settings, s, bare_value(line), source, error);
}

static bool apply_file(sm_settings *settings, const char *path, sm_error *error) {
    FILE *file = fopen(path, "re");
    char *line = NULL, source[300];
    size_t capacity = 0;
    bool ok = true;
    ssize_t length;
    for (int number = 1; file && ok && (length = getline(&line, &capacity, file)) >= 0; number++) {
        const int mark = number == 1 && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        snprintf(source, sizeof source, "%.280s:%d", path, number);
        ok = strlen(line) == (size_t)length
                 ? apply_line(settings, line + mark, source, error)
                 : sm_fail(error, SM_BAD_PARAMETER, "%s: not text; save the file as UTF-8", source);
    }
    if (!file || ferror(file))
        ok = sm_fail(error, SM_NOT_FOUND, "cannot read %.280s: %s", path, strerror(errno));
    free(line);
    if (file)
        fclose(file);
    return ok;
}

/* What the command line says, before any of it is applied. */
typedef struct {
    const char *config;
    const char *values[SM_COUNT(table)];
} flags;

static bool is_command(const char *word, sm_intent *intent) {
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        *intent = SM_SHOW_HELP;
    else if (strcmp(word, "--version") == 0)
        *intent = SM_SHOW_VERSION;
    else if (strcmp(word, "--check") == 0)
        *intent = SM_CHECK_ONLY;
    else if (strcmp(word, "--import") == 0)
        *intent = SM_IMPORT;
    else
        return false;
    return true;
}

static bool read_flags(flags *f, sm_intent *intent, int argc, char **argv, sm_error *error) {
    for (int i = 1; i < argc && argv[i]; i++) {
        const char *word = argv[i], *next = argv[i + 1];
        if (is_command(word, intent))
            continue;
        const size_t length = strcspn(word, "=");
        const bool config = length == strlen("--config") && strncmp(word, "--config", length) == 0;
        const setting *s = strncmp(word, "--", 2) == 0 ? find(word + 2, length - 2) : NULL;
        if (!s && !config)
            return sm_fail(error, SM_UNKNOWN_PARAMETER,
                           "there is no option %.*s; --help lists them",
                           (int)SM_MIN(strcspn(word, "=:"), 60), word); /* not a password */
        const char **value = config ? &f->config : &f->values[s - table];
        if (word[length])
            *value = word + length + 1;
        else if (s && s->kind == SWITCH && (!next || *next == '-'))
            *value = "true";
        else if (next)
            *value = argv[++i];
        else
            return sm_fail(error, SM_BAD_PARAMETER, "%s needs a value", word);
    }
    return true;
}

bool sm_settings_load(sm_settings *settings, sm_intent *intent, int argc, char **argv,
                      sm_error *error) {
    flags f = {.config = getenv("SMALTI_CONFIG")};
    *intent = SM_SERVE;
    if (!read_flags(&f, intent, argc, argv, error))
        return false;
    if (*intent == SM_SHOW_HELP || *intent == SM_SHOW_VERSION)
        return true;
    for (int i = 0; i < SM_COUNT(table); i++)
        apply(settings, &table[i], table[i].fallback, "the default", error);
    if (f.config && *f.config && !apply_file(settings, f.config, error))
        return false;
    for (int i = 0; i < SM_COUNT(table); i++) {
        char source[SPELLING];
        spell(source, table[i].name, f.values[i] != NULL);
        const char *text = f.values[i] ? f.values[i] : getenv(source);
        if (text && (*text || f.values[i]) && !apply(settings, &table[i], text, source, error))
            return false;
    }
    return true;
}

void sm_settings_help(FILE *to) {
    fputs("Usage: smaltid [OPTION]...\n"
          "Serves image operations over HTTP, on the GPU if there is one.\n\n"
          "  --config FILE   read `name = value` lines from FILE (SMALTI_CONFIG)\n"
          "  --check         check the settings and exit\n"
          "  --import        copy what data_dir holds into a new database, and exit\n"
          "  --version       print the version and exit\n"
          "  -h, --help      print this and exit\n\n"
          "Settings. A flag overrides its variable, and a variable overrides the file.\n",
          to);
    for (const setting *s = table; s < table + SM_COUNT(table); s++) {
        char flag[SPELLING], variable[SPELLING];
        spell(flag, s->name, true);
        spell(variable, s->name, false);
        fprintf(to, "\n  %s %s  (%s; default %s)\n      %s\n", flag, kinds[s->kind].placeholder,
                variable, s->fallback, s->help);
    }
}
