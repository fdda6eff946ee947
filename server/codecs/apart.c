#include "server/codecs/apart.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char child_name[] = "smaltid-codec";

enum { POLL_MILLISECONDS = 20, PIECE = 1 << 20 };

/* The file to decode follows it, or else the profile and the pixels to encode. */
typedef struct {
    char codec[16];
    bool encodes;
    sm_shape shape;
    sm_encoding how; /* whose pointers mean nothing to the child */
    size_t size;     /* of the file or the profile */
} order;

/* Without an error, the pixels or the file follow it. */
typedef struct {
    sm_error error;
    size_t size; /* of the file */
} answer;

typedef struct {
    int socket;
    const sm_cancel_token *cancel;
    pid_t child;
} channel;

/* Sends for POLLOUT, and receives for POLLIN. */
static bool transfer(const channel *c, short way, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        uint8_t *at = (uint8_t *)data + done;
        const size_t most = SM_MIN(size - done, PIECE);
        const ssize_t moved = way == POLLOUT
                                  ? send(c->socket, at, most, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(c->socket, at, most, MSG_DONTWAIT);
        if (moved == 0 || (moved < 0 && errno != EAGAIN) || sm_is_cancelled(c->cancel))
            return false;
        if (moved > 0)
            done += moved;
        else
            poll(&(struct pollfd){.fd = c->socket, .events = way}, 1, POLL_MILLISECONDS);
    }
    return true;
}

static bool transfer_pixels(const channel *c, short way, const sm_image *image) {
    if (image->stride == sm_tight_stride(image->shape))
        return transfer(c, way, image->data, sm_image_size(image->shape));
    bool ok = true;
    for (int y = 0; ok && y < image->shape.height; y++)
        ok = transfer(c, way, sm_row(image, y), sm_tight_stride(image->shape));
    return ok;
}

static bool receive_buffer(const channel *c, sm_buffer *to, size_t size) {
    if (!sm_buffer_reserve(to, size))
        return false;
    to->size = size;
    return transfer(c, POLLIN, to->data, size);
}

/* The child */

static void serve(const channel *c) {
    order o = {0};
    answer a = {0};
    sm_image image;
    sm_buffer given = {0}, file = {0};
    if (!transfer(c, POLLIN, &o, sizeof o) || !receive_buffer(c, &given, o.size) ||
        !sm_image_alloc(&image, o.shape, &a.error) ||
        (o.encodes && !transfer_pixels(c, POLLIN, &image)))
        return;
    const sm_codec *codec = sm_codec_named(o.codec);
    o.how.profile = sm_buffer_bytes(&given);
    o.how.cancel = NULL;
    const bool ok =
        o.encodes ? codec->encode(&image, &o.how, &file, &a.error)
                  : codec->decode(sm_buffer_bytes(&given), &(sm_header){0}, &image, NULL, &a.error);
    a.size = file.size;
    if (!transfer(c, POLLOUT, &a, sizeof a) || !ok)
        return;
    if (o.encodes)
        transfer(c, POLLOUT, file.data, file.size);
    else
        transfer_pixels(c, POLLOUT, &image);
}

/* This comes before main, so that every program with the codecs in it can be the child. */
__attribute__((constructor)) static void serve_if_child(void) {
    if (strcmp(program_invocation_name, child_name) != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, child_name);
    closefrom(STDERR_FILENO + 1);
    serve(&(channel){.socket = STDIN_FILENO});
    _exit(0);
}

/* The parent */

static int spawn(pid_t *child, int input) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!failure)
        failure = posix_spawn(child, "/proc/self/exe", &actions, NULL, (char *[]){child_name, NULL},
                              environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool start(channel *c, sm_error *error) {
    int ends[2];
    int failure = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
    if (!failure) {
        c->socket = ends[0];
        if ((failure = spawn(&c->child, ends[1])))
            close(ends[0]);
        close(ends[1]);
    }
    return !failure ||
           sm_fail(error, SM_OUT_OF_MEMORY,
                   "the server cannot start a process for so large a picture (%s); try again later",
                   strerror(failure));
}

/* `file` is NULL for decoding. */
static bool converse(const channel *c, const order *o, sm_bytes given, const sm_image *image,
                     sm_buffer *file, answer *a) {
    return transfer(c, POLLOUT, o, sizeof *o) && transfer(c, POLLOUT, given.data, given.size) &&
           (!file || transfer_pixels(c, POLLOUT, image)) && transfer(c, POLLIN, a, sizeof *a) &&
           (a->error.code != SM_OK ||
            (file ? receive_buffer(c, file, a->size) : transfer_pixels(c, POLLIN, image)));
}

static bool run(const sm_codec *codec, const sm_encoding *how, sm_bytes given,
                const sm_image *image, sm_buffer *file, sm_error *error) {
    order o = {.encodes = file, .shape = image->shape, .how = *how, .size = given.size};
    answer a = {0};
    channel c = {.cancel = how->cancel};
    strncpy(o.codec, codec->name, sizeof o.codec - 1);
    if (!start(&c, error))
        return false;
    const bool answered = converse(&c, &o, given, image, file, &a);
    kill(c.child, SIGKILL);
    waitpid(c.child, NULL, 0);
    close(c.socket);
    if (!answered)
        return sm_fail(
            error, SM_OUT_OF_MEMORY,
            "the process for the %s ended early, most likely for lack of memory; try again later",
            codec->title);
    return a.error.code == SM_OK || sm_fail(error, a.error.code, "%s", a.error.detail);
}

bool sm_decode_apart(const sm_codec *codec, sm_bytes file, const sm_image *to,
                     const sm_cancel_token *cancel, sm_error *error) {
    return run(codec, &(sm_encoding){.cancel = cancel}, file, to, NULL, error);
}

bool sm_encode_apart(const sm_codec *codec, const sm_image *image, const sm_encoding *how,
                     sm_buffer *to, sm_error *error) {
    return run(codec, how, how->profile, image, to, error);
}
