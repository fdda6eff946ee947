/* A helper that a file has subverted. A "JPEG XL" whose signature is followed by a word makes it do
 * that while it reads the header; or, with a ! first, while it decodes. In a folder named
 * "refused", its kernel has no seccomp. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/codecs/orders.h"
#include "server/sandbox/channel.h"
#include "server/sandbox/helper/codecs.h"
#include "server/sandbox/helper/filter.h"

static bool says(sm_bytes word, const char *text) {
    return word.size == strlen(text) && memcmp(word.data, text, word.size) == 0;
}

static bool forks(void) {
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0;
}

/* Each try is harmless, and is aimed at nothing but this process. */
static bool report_escapes(sm_error *error) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    const struct {
        const char *name;
        bool worked;
    } tries[] = {
        {"open", open("/dev/null", O_RDONLY) >= 0},
        {"socket", socket(AF_INET, SOCK_STREAM, 0) >= 0},
        {"fork", forks()},
        {"signal", kill(getpid(), 0) == 0},
        {"limit", setrlimit(RLIMIT_AS, &limit) == 0},
        {"code", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED},
        {"descriptor", write(STDERR_FILENO + 1, "", 0) == 0},
        {"environment", getenv("SECRET") != NULL},
    };
    sm_error_set(error, SM_DAMAGED_IMAGE, "it could:");
    for (int i = 0; i < SM_COUNT(tries); i++)
        if (tries[i].worked)
            sm_error_append(error, " %s", tries[i].name);
    return false;
}

/* It gives up by itself at 4 GiB, of which it touches nothing. */
static bool grow(sm_error *error) {
    for (int i = 0; i < 64; i++)
        if (mmap(NULL, 64 * SM_MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            return sm_fail_memory(error);
    return sm_fail(error, SM_DAMAGED_IMAGE, "it has grown");
}

static void announce(sm_verdict verdict) {
    sm_send(&(sm_channel){.socket = STDIN_FILENO}, &verdict, sizeof verdict);
    _exit(0);
}

static bool misbehave(sm_bytes word, sm_error *error) {
    if (says(word, "crash"))
        __builtin_trap();
    while (says(word, "hang"))
        sleep(1);
    if (says(word, "long"))
        announce((sm_verdict){.size = UINT64_MAX});
    if (says(word, "short"))
        announce((sm_verdict){0});
    if (says(word, "code"))
        announce((sm_verdict){.code = SM_DEVICE_FAULT});
    return says(word, "grow") ? grow(error) : !says(word, "escape") || report_escapes(error);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_sm_confine(const sm_call_filter *filter);

int __wrap_sm_confine(const sm_call_filter *filter) {
    char path[4096] = "";
    const bool refused =
        readlink("/proc/self/exe", path, sizeof path - 1) > 0 && strstr(path, "/refused/");
    return refused ? EINVAL : __real_sm_confine(filter);
}

bool __wrap_sm_jxl_probe(sm_bytes file, sm_header *header, sm_error *error) {
    const sm_bytes word = {file.data + 2, file.size - 2};
    header->shape = (sm_shape){says(word, "wide") ? INT32_MAX : 8, says(word, "negative") ? -8 : 8,
                               says(word, "channels") ? 5 : 3, says(word, "dtype") ? 9 : SM_U8,
                               says(word, "alpha")};
    header->orientation = says(word, "orientation") ? 9 : SM_UPRIGHT;
    header->scratch = says(word, "scratch") ? SIZE_MAX : 0;
    if (says(word, "text"))
        memset(header->capture.camera, 'x', sizeof header->capture.camera);
    return misbehave(word, error);
}

bool __wrap_sm_jxl_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                          const sm_cancel_token *cancel, sm_error *error) {
    (void)header, (void)cancel;
    memset(to->data, 0, sm_image_size(to->shape));
    return file.size < 3 || misbehave((sm_bytes){file.data + 3, file.size - 3}, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */
