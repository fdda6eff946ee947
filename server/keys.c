#include "server/keys.h"

#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "server/secrets.h"

enum { SHORTEST = 16, LONGEST = 512 };

#define BLANK " \t\r"

typedef struct {
    uint8_t digest[SHA256_DIGEST_SIZE];
    bool read_only;
} entry;

struct sm_keys {
    pthread_rwlock_t lock;
    sm_buffer entries;
};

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

static entry entry_of(sm_bytes key) {
    entry e = {0};
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, key.size, key.data);
    sha256_digest(&hash, sizeof e.digest, e.digest);
    return e;
}

static bool is_at_end(const char *at) {
    return strchr("#\n", at[strspn(at, BLANK)]);
}

static bool read_line(sm_buffer *entries, const char *line, int number, sm_error *error) {
    static const char limit[] = "read-only";
    line += strspn(line, BLANK);
    if (is_at_end(line))
        return true;
    size_t length = 0;
    while (line[length] > ' ' && line[length] <= '~')
        length++;
    entry e = entry_of((sm_bytes){(const uint8_t *)line, length});
    const char *rest = line + length + strspn(line + length, BLANK);
    e.read_only = strncmp(rest, limit, strlen(limit)) == 0;
    if (!is_at_end(rest + e.read_only * strlen(limit)))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "api_keys_file, line %d: expected `KEY` or `KEY read-only`, in ASCII",
                       number);
    if (length < SHORTEST || length > LONGEST)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "api_keys_file, line %d: a key takes %d to %d characters; `openssl rand "
                       "-hex 24` makes one",
                       number, SHORTEST, LONGEST);
    return sm_buffer_append(entries, &e, sizeof e) || sm_fail_memory(error);
}

bool sm_keys_set(sm_keys *keys, const char *text, sm_error *error) {
    sm_buffer entries = {0};
    bool ok = true;
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (int number = 1; ok && *text; number++) {
        ok = read_line(&entries, text, number, error);
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    if (ok) {
        pthread_rwlock_wrlock(&keys->lock);
        const sm_buffer before = keys->entries;
        keys->entries = entries;
        entries = before;
        pthread_rwlock_unlock(&keys->lock);
    }
    sm_buffer_free(&entries);
    return ok;
}

bool sm_keys_load(sm_keys *keys, const char *path, sm_error *error) {
    char *text = sm_read_secret("api_keys_file", path, error);
    const bool ok = text && sm_keys_set(keys, text, error);
    sm_free_secret(text);
    return ok;
}

int sm_keys_count(sm_keys *keys) {
    pthread_rwlock_rdlock(&keys->lock);
    const size_t count = keys->entries.size / sizeof(entry);
    pthread_rwlock_unlock(&keys->lock);
    return (int)count;
}

/* A key that is listed both ways is read-only. */
bool sm_keys_check(sm_keys *keys, sm_bytes key, sm_caller *caller) {
    const entry given = entry_of(key);
    int found = 0, read_only = 0;
    pthread_rwlock_rdlock(&keys->lock);
    const entry *entries = (const entry *)keys->entries.data;
    for (size_t i = 0; i < keys->entries.size / sizeof *entries; i++) {
        const int same = memeql_sec(given.digest, entries[i].digest, sizeof given.digest);
        found |= same;
        read_only |= same & entries[i].read_only;
    }
    pthread_rwlock_unlock(&keys->lock);
    *caller = (sm_caller){.read_only = read_only};
    if (found)
        sm_spell_hex(caller->owner, (sm_bytes){given.digest, sizeof given.digest});
    return found;
}
