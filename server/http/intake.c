#include "server/http/intake.h"

#include <microhttpd.h>
#include <sys/ioctl.h>

enum {
    PIECE = 32 << 10, /* more than a TLS record, so that libmicrohttpd is sure to come back to it */
    LONGEST_TURN = 4 << 20,
};

/* In the order of arrival. The first of each account has the turn, and its others are paused. */
static _Thread_local sm_upload *uploads;

static bool same_account(const sm_upload *a, const sm_upload *b) {
    return a->exchange->caller.account == b->exchange->caller.account;
}

static bool has_next_piece(const sm_upload *u) {
    int waiting = 0;
    return ioctl(u->client->socket, FIONREAD, &waiting) == 0 && waiting >= PIECE;
}

/* A connection is counted as busy before it looks for a drain, so that the drain cannot miss it. */
static void join(sm_upload *u) {
    sm_service *service = u->exchange->service;
    sm_upload **link = &uploads;
    bool behind = false;
    for (; *link; link = &(*link)->next)
        behind |= same_account(*link, u);
    service->busy++;
    if (!service->draining) {
        *u = (sm_upload){u->exchange, u->client, .link = link};
        *link = u;
    }
    if (u->link && behind) {
        sm_client_pause(u->client);
        MHD_suspend_connection(u->exchange->connection);
    } else {
        service->busy--;
    }
}

void sm_intake_leave(sm_upload *u) {
    if (!u->link)
        return;
    if ((*u->link = u->next))
        u->next->link = u->link;
    u->link = NULL;
    sm_upload *heir = u->next;
    while (heir && !same_account(heir, u))
        heir = heir->next;
    if (heir) {
        sm_client_resume(heir->client);
        MHD_resume_connection(heir->exchange->connection);
        heir->exchange->service->busy--;
    }
}

void sm_intake_advance(sm_upload *u, size_t size, size_t left) {
    const bool goes_on = left >= PIECE && has_next_piece(u);
    u->read += size;
    if (!goes_on || u->read >= LONGEST_TURN)
        sm_intake_leave(u);
    if (goes_on && !u->link)
        join(u);
}
