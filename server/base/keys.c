#include "server/base/keys.h"

#include <gnutls/crypto.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "server/base/secrets.h"
#include "server/base/settings.h"

enum { SHORTEST = 16, LONGEST = 512, HEAVIEST = 1000 };
enum { DIGEST = 32, SHOWN = 8 }; /* bytes of a SHA-256, and the digits of it that the log shows */

#define BLANK " \t\r"

/* As bits, so that those of all the lines for one key can be joined. */
enum { LISTED = 1, READ_ONLY = 2, REVOKED = 4 };

typedef struct {
    sm_caller caller; /* whose `owner` may be only its start */
    int marks;
} entry;

struct sm_keys {
    pthread_rwlock_t lock;
    sm_buffer entries;
    _Atomic int edition;
};

/* Words that could be keys, but were meant as something else. A key may have any punctuation, so
 * each pattern is one that a random key all but never fits. */
#define PLAIN "[-a-z0-9._~+/=]"
#define FIELD "(" PLAIN "{32,}|[0-9a-f]{16,})"
static const struct {
    const char *pattern, *mend;
    int unless; /* the line has this mark */
} slips[] = {
    {"^[^a-z0-9]*$|^[-=*_~]{3}.*[-=*_~]{3}$|^[a-z_-]+:$|(^|[,;])(api.?)?keys?[,;]",
     "this is a rule or a heading, and no key; put # before it", 0},
    {"read.?only|^" PLAIN "{16,}[,;:|](r[ow]?|read|write|read.?write|admin|full|revoked)$",
     "rights follow the key after a space, as in `KEY read-only`", READ_ONLY},
    {"(^|[,;:|#])(namespace|weight|max.queued|max.storage)[=:]",
     "options follow the key after a space, as in `KEY weight=2`", 0},
    {"^[\"'`<[({]+" PLAIN "+[]\"'`>)}]+[,;]?$", "write the key without quotes or brackets", 0},
    {"^[$%]\\{?[a-z0-9]+(_[a-z0-9]+)+[}%]?$", "variables are not expanded; write the key itself",
     0},
    {"^[a-z_]*(key|token|secret)[a-z0-9_]*=[\"']?" PLAIN "{16,}[\"']?$",
     "write the key alone, without NAME=", 0},
    {"^(//|--|;+)[0-9a-f]{32,}$|^[0-9a-f]{32,}(#|//)", "a comment begins with #, after a space", 0},
    {"^(" PLAIN "*[,;|])*" FIELD "([,;|]" PLAIN "*)+$|^(" PLAIN "*[,;|])+" FIELD "$",
     "write one key on each line, with no commas or other fields", 0},
};

static regex_t compiled_slips[SM_COUNT(slips)];
static int compiled; /* of those, which then last as long as the process */

typedef struct {
    sm_buffer entries;
    int line;
    sm_error *error;
} reader;

sm_keys *sm_keys_open(void) {
    sm_keys *keys = malloc(sizeof *keys);
    if (keys) /* or steady requests would keep a reload waiting */
        *keys = (sm_keys){.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    return keys;
}

void sm_keys_close(sm_keys *keys) {
    if (keys)
        sm_buffer_free(&keys->entries);
    free(keys);
}

static bool name_owner(char *owner, sm_bytes key) {
    uint8_t digest[DIGEST];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, key.data, key.size, digest) < 0)
        return false;
    sm_spell_hex(owner, (sm_bytes){digest, sizeof digest});
    return true;
}

/* Reading the file */

static bool refuse(const reader *r, const char *mend) {
    return sm_fail(r->error, SM_BAD_PARAMETER, "api_keys_file, line %d: %s", r->line, mend);
}

static bool is_at_end(const char *at) {
    return strchr("#\n", at[strspn(at, BLANK)]);
}

static bool read_space(const char *text, sm_caller *caller) {
    const size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    snprintf(caller->space, sizeof caller->space, "%s", text);
    return length > 0 && length <= SM_LONGEST_NAMESPACE && !text[length];
}

static bool read_weight(const char *text, sm_caller *caller) {
    caller->weight = (int)sm_parse_count(text, HEAVIEST);
    return caller->weight > 0;
}

static bool read_max_queued(const char *text, sm_caller *caller) {
    return (caller->max_queued = sm_parse_count(text, 1e9)) > 0;
}

static bool read_max_storage(const char *text, sm_caller *caller) {
    return (caller->max_storage = sm_parse_size(text, 0x1p60)) > 0;
}

static const struct {
    const char *start;
    bool (*read)(const char *text, sm_caller *caller);
    const char *mend;
} options[] = {
    {"namespace=", read_space,
     "namespace takes 1 to 63 letters, digits, dots, dashes and underscores"},
    {"weight=", read_weight, "weight takes a whole number from 1 to 1000"},
    {"max_queued=", read_max_queued, "max_queued takes a whole number above 0"},
    {"max_storage=", read_max_storage, "max_storage takes a size above 0, such as 512M or 20G"},
};

static bool refuse_words(const reader *r) {
    return refuse(r, "expected `KEY`, in ASCII, and after it any of read-only, revoked, "
                     "namespace=NAME, weight=N, max_queued=N and max_storage=SIZE, once each");
}

/* `seen` has a bit for each option that the line has had. */
static bool read_word(const reader *r, const char *word, entry *e, int *seen) {
    for (int i = 0; i < SM_COUNT(options); i++) {
        const size_t length = strlen(options[i].start);
        if (strncmp(word, options[i].start, length) != 0 || *seen >> i & 1)
            continue;
        *seen |= 1 << i;
        return options[i].read(word + length, &e->caller) || refuse(r, options[i].mend);
    }
    const int mark = strcmp(word, "read-only") == 0 ? READ_ONLY
                     : strcmp(word, "revoked") == 0 ? REVOKED
                                                    : 0;
    e->marks |= mark;
    return mark || refuse_words(r);
}

/* Reads what follows a key. */
static bool read_words(const reader *r, const char *rest, entry *e) {
    for (int seen = 0; !is_at_end(rest);) {
        char word[2 * SM_LONGEST_NAMESPACE];
        rest += strspn(rest, BLANK);
        /* A # right after an option would cut its value short, so it begins no comment there. */
        const bool has_value = rest[strcspn(rest, BLANK "\n#=")] == '=';
        const size_t length = strcspn(rest, has_value ? BLANK "\n" : BLANK "\n#");
        if (length >= sizeof word)
            return refuse_words(r);
        snprintf(word, sizeof word, "%.*s", (int)length, rest);
        if (!read_word(r, word, e, &seen))
            return false;
        rest += length;
    }
    e->marks = e->marks & REVOKED ? REVOKED : e->marks | LISTED;
    return true;
}

static bool check_key(const reader *r, const char *word, size_t length, int marks) {
    if (length < SHORTEST || length > LONGEST)
        return refuse(r, "a key takes 16 to 512 characters; `openssl rand -hex 24` makes one");
    char key[LONGEST + 1];
    const char *mend = NULL;
    snprintf(key, sizeof key, "%.*s", (int)length, word);
    for (int i = 0; !mend && i < SM_COUNT(slips); i++)
        if (!(marks & (slips[i].unless | REVOKED)) &&
            regexec(&compiled_slips[i], key, 0, NULL, 0) == 0)
            mend = slips[i].mend;
    explicit_bzero(key, sizeof key);
    return !mend || refuse(r, mend);
}

static bool have_same_options(const sm_caller *a, const sm_caller *b) {
    return strcmp(a->space, b->space) == 0 && sm_weight_of(a) == sm_weight_of(b) &&
           a->max_queued == b->max_queued && a->max_storage == b->max_storage;
}

static bool check_repeats(const reader *r, const entry *e) {
    const entry *earlier = (const entry *)r->entries.data;
    for (size_t i = 0; i < r->entries.size / sizeof *earlier; i++)
        if (e->marks & earlier[i].marks & LISTED &&
            !have_same_options(&e->caller, &earlier[i].caller) &&
            strcmp(e->caller.owner, earlier[i].caller.owner) == 0)
            return refuse(r, "an earlier line has this key with other options; keep one of them");
    return true;
}

/* A comment would swallow the lines after it. */
static bool has_bare_return(const char *line) {
    line += strcspn(line, "\r\n");
    return !strchr("\n", line[strspn(line, BLANK)]);
}

static bool read_line(reader *r, const char *line) {
    line += strspn(line, BLANK);
    if (has_bare_return(line))
        return refuse(r, "lines must end with LF or CR LF, not with CR alone");
    if (is_at_end(line))
        return true;
    size_t length = 0;
    while (line[length] > ' ' && line[length] <= '~')
        length++;
    entry e = {0};
    if (!read_words(r, line + length, &e))
        return false;
    if (e.marks == REVOKED && length == SHOWN && strspn(line, "0123456789abcdef") == SHOWN)
        memcpy(e.caller.owner, line, SHOWN);
    else if (!check_key(r, line, length, e.marks))
        return false;
    else if (!name_owner(e.caller.owner, (sm_bytes){(const uint8_t *)line, length}))
        return sm_fail(r->error, SM_INTERNAL, "GnuTLS gives no SHA-256");
    return check_repeats(r, &e) &&
           (sm_buffer_append(&r->entries, &e, sizeof e) || sm_fail_memory(r->error));
}

static bool read_lines(reader *r, const char *text) {
    while (compiled < SM_COUNT(slips) && regcomp(&compiled_slips[compiled], slips[compiled].pattern,
                                                 REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0)
        compiled++;
    bool ok = compiled == SM_COUNT(slips) || sm_fail_memory(r->error);
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (r->line = 1; ok && *text; r->line++) {
        ok = read_line(r, text);
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return ok;
}

bool sm_keys_set(sm_keys *keys, const char *text, sm_error *error) {
    reader r = {.error = error};
    const bool ok = read_lines(&r, text);
    if (ok) {
        pthread_rwlock_wrlock(&keys->lock);
        const sm_buffer before = keys->entries;
        keys->entries = r.entries;
        r.entries = before;
        keys->edition++;
        pthread_rwlock_unlock(&keys->lock);
    }
    sm_buffer_free(&r.entries);
    return ok;
}

bool sm_keys_load(sm_keys *keys, const char *path, sm_error *error) {
    char *text = sm_read_secret("api_keys_file", path, error);
    const bool ok = text && sm_keys_set(keys, text, error);
    sm_free_secret(text);
    return ok;
}

/* Asking */

int sm_keys_count(sm_keys *keys) {
    int count = 0;
    pthread_rwlock_rdlock(&keys->lock);
    const entry *entries = (const entry *)keys->entries.data;
    for (size_t i = 0; i < keys->entries.size / sizeof *entries; i++)
        count += entries[i].marks & LISTED;
    pthread_rwlock_unlock(&keys->lock);
    return count;
}

int sm_keys_edition(const sm_keys *keys) {
    return keys->edition;
}

/* Returns the marks of all the lines for an owner, and copies the caller from one that lists it. */
static int look_up(sm_keys *keys, const char owner[65], sm_caller *listed) {
    int marks = 0;
    const entry *found = NULL;
    pthread_rwlock_rdlock(&keys->lock);
    const entry *entries = (const entry *)keys->entries.data;
    for (size_t i = 0; i < keys->entries.size / sizeof *entries; i++) {
        const char *known = entries[i].caller.owner;
        const int own = entries[i].marks * (gnutls_memcmp(owner, known, strlen(known)) == 0);
        marks |= own;
        found = own & LISTED ? &entries[i] : found;
    }
    if (found)
        *listed = found->caller;
    pthread_rwlock_unlock(&keys->lock);
    return marks;
}

sm_key_standing sm_keys_standing(sm_keys *keys, const char owner[65]) {
    const int marks = look_up(keys, owner, &(sm_caller){0});
    return marks & REVOKED ? SM_KEY_REVOKED : marks ? SM_KEY_LISTED : SM_KEY_UNKNOWN;
}

/* A key that is listed more than once has the least of its rights. */
bool sm_keys_describe(sm_keys *keys, const char owner[65], sm_caller *caller) {
    const int marks = look_up(keys, owner, caller);
    const bool admitted = (marks & (LISTED | REVOKED)) == LISTED;
    caller->read_only = marks & READ_ONLY;
    if (!admitted)
        *caller = (sm_caller){0};
    return admitted;
}

bool sm_keys_check(sm_keys *keys, sm_bytes key, sm_caller *caller) {
    char owner[2 * DIGEST + 1];
    *caller = (sm_caller){0};
    return name_owner(owner, key) && sm_keys_describe(keys, owner, caller);
}
