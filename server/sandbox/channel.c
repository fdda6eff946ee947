#include "server/sandbox/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "kernels/base/clock.h"

enum { POLL_MILLISECONDS = 20, PIECE = 1 << 20 };

/* Sends for POLLOUT, and receives for POLLIN. */
static bool transfer(const sm_channel *c, short way, uint8_t *data, size_t size) {
    const bool watches = c->cancel || c->deadline > 0;
    for (size_t done = 0; done < size;) {
        const size_t most = SM_MIN(size - done, PIECE);
        const ssize_t moved = way == POLLOUT
                                  ? send(c->socket, data + done, most, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(c->socket, data + done, most, MSG_DONTWAIT);
        if (moved == 0 || (moved < 0 && errno != EAGAIN) || sm_is_cancelled(c->cancel) ||
            (c->deadline > 0 && sm_now() > c->deadline))
            return false;
        if (moved > 0)
            done += moved;
        else
            poll(&(struct pollfd){.fd = c->socket, .events = way}, 1,
                 watches ? POLL_MILLISECONDS : -1);
    }
    return true;
}

bool sm_send(const sm_channel *c, const void *data, size_t size) {
    return transfer(c, POLLOUT, (uint8_t *)data, size);
}

bool sm_receive(const sm_channel *c, void *data, size_t size) {
    return transfer(c, POLLIN, data, size);
}

bool sm_receive_buffer(const sm_channel *c, sm_buffer *to, size_t size) {
    to->size = 0;
    if (size > 0 && !(sm_buffer_reserve(to, size) && sm_receive(c, to->data, size)))
        return false;
    to->size = size;
    return true;
}

/* A message of one byte, with room for one descriptor. */
typedef struct {
    char byte;
    struct iovec text;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} envelope;

static struct msghdr message_in(envelope *e) {
    *e = (envelope){.text = {&e->byte, 1}};
    return (struct msghdr){.msg_iov = &e->text,
                           .msg_iovlen = 1,
                           .msg_control = e->control,
                           .msg_controllen = sizeof e->control};
}

bool sm_send_descriptor(int socket, int descriptor) {
    envelope e;
    const struct msghdr message = message_in(&e);
    struct cmsghdr *rights = (struct cmsghdr *)e.control;
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

int sm_receive_descriptor(int socket) {
    envelope e;
    struct msghdr message = message_in(&e);
    int descriptor = -1;
    if (recvmsg(socket, &message, 0) == 1 && CMSG_FIRSTHDR(&message))
        memcpy(&descriptor, CMSG_DATA((struct cmsghdr *)e.control), sizeof descriptor);
    return descriptor;
}
