/* The API keys file. It replaces all the keys or none, and an error never quotes it. */
#include "server/base/keys.h"
#include "tests/fuzz/fuzz.h"

#define OLD_KEY "the-key-of-before"

static bool admits(sm_keys *keys, const char *key, size_t length) {
    sm_caller caller;
    const bool found = sm_keys_check(keys, (sm_bytes){(const uint8_t *)key, length}, &caller);
    REQUIRE(found == (*caller.owner != '\0'));
    return found;
}

/* Whether a word of the rest of a line is `revoked`, before any comment. */
static bool is_revocation(const char *rest) {
    for (; !strchr("#\n", *rest); rest++)
        if (strchr(" \t\r", *rest) && strncmp(rest + 1, "revoked", 7) == 0)
            return true;
    return false;
}

/* Each line's first word is a key, unless it begins a comment. With revocations, some are not. */
static void check_keys(sm_keys *keys, const char *text) {
    const bool may_revoke = strstr(text, "revoked");
    int count = 0;
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (; *(text += strspn(text, " \t\r\n")); text += strcspn(text, "\n")) {
        const size_t length = strcspn(text, " \t\r\n");
        const bool listed = *text != '#' && !is_revocation(text + length);
        REQUIRE(admits(keys, text, length) ? listed : !listed || may_revoke);
        count += listed;
    }
    REQUIRE(sm_keys_count(keys) == count && !admits(keys, "", 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    sm_keys *keys = sm_keys_open();
    sm_error error = {0};
    REQUIRE(text && keys && sm_keys_set(keys, OLD_KEY, &error));
    if (sm_keys_set(keys, text, &error)) {
        check_keys(keys, text);
    } else {
        fuzz_check_refusal(&error);
        REQUIRE(!strstr(error.detail, "secret-")); /* as the seeds' keys begin */
        check_keys(keys, OLD_KEY);
    }
    sm_keys_close(keys);
    free(text);
    return 0;
}
