/* The socket between the daemon and one helper. */
#pragma once

#include <sys/types.h>

#include "kernels/base/cancel.h"
#include "kernels/base/host.h"

typedef struct {
    int socket;
    const sm_cancel_token *cancel; /* may be NULL */
    double deadline;               /* by sm_now; 0 for none */
} sm_channel;

/* These are false if the other end has gone, the cancel token has fired or the deadline has passed.
 */
bool sm_send(const sm_channel *channel, const void *data, size_t size);
bool sm_receive(const sm_channel *channel, void *data, size_t size);

/* Replaces what the buffer holds. It is false too if memory has run out. */
bool sm_receive_buffer(const sm_channel *channel, sm_buffer *to, size_t size);

/* Passes a descriptor over a socket. The second gives -1 once the sender has gone. */
bool sm_send_descriptor(int socket, int descriptor);
int sm_receive_descriptor(int socket);

/* A helper's first words. They can be trusted, since it has seen no file yet. */
typedef struct {
    pid_t pid;
    int refusal; /* the errno with which the kernel refused its filter, or 0 */
    char version[24];
} sm_greeting;
