/* The configuration file. */
#include <sys/mman.h>
#include <unistd.h>

#include "server/base/settings.h"
#include "tests/fuzz/fuzz.h"

/* The path of a file in memory that holds the bytes until the next call. */
static char *as_file(sm_bytes bytes) {
    static char path[32];
    static int file;
    if (!*path) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    REQUIRE(ftruncate(file, 0) == 0);
    REQUIRE(pwrite(file, bytes.data, bytes.size, 0) == (ssize_t)bytes.size);
    return path;
}

static bool is_text(const char text[SM_SETTING_TEXT]) {
    return *text && memchr(text, 0, SM_SETTING_TEXT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words[] = {"smaltid", "--config", as_file((sm_bytes){data, size}), NULL};
    sm_settings s = {0};
    sm_intent intent;
    sm_error error = {0};
    if (!sm_settings_load(&s, &intent, SM_COUNT(words) - 1, words, &error)) {
        fuzz_check_refusal(&error);
        return 0;
    }
    REQUIRE(intent == SM_SERVE);
    REQUIRE(is_text(s.listen) && is_text(s.devices) && is_text(s.data_dir));
    REQUIRE(s.max_body > 0 && s.max_pixels > 0 && s.max_steps > 0 && s.timeout > 0);
    return 0;
}
