#include "server/api/common/request_log.h"

#include <string.h>

#include "kernels/base/clock.h"
#include "kernels/base/text.h"
#include "server/base/log.h"

enum { HINT = 8 }; /* characters of a secret that tell it from others and give nothing away */

/* A member whose text is NULL or empty is left out. */
static bool write_member(sm_buffer *line, const char *name, const char *text, int most) {
    char part[SM_LONGEST_SUBJECT + 2], clean[2 * sizeof part];
    if (!text || !*text)
        return true;
    snprintf(part, sizeof part, "%.*s", most, text);
    sm_copy_as_utf8(clean, part);
    return sm_write_text(line, ",\"") && sm_write_text(line, name) && sm_write_text(line, "\":") &&
           sm_write_string(line, clean);
}

void sm_record_request(const sm_request *r, int status) {
    const sm_exchange *e = &r->exchange;
    const char *route = r->route ? r->route->path : NULL,
               *subject = route && strchr(route, '*') ? e->subjects[0] : NULL;
    const int whole = SM_LONGEST_SUBJECT;
    char start[256];
    sm_buffer line = {0};
    snprintf(
        start, sizeof start,
        "{\"time\":\"%s\",\"id\":\"%s\",\"status\":%d,\"ms\":%.3f,\"received\":%zu,\"sent\":%zu",
        sm_date_of(sm_wall_clock()).text, e->id, status, sm_now() - r->began, r->received,
        r->reply_size);
    if (sm_buffer_reserve(&line, SM_KIB) && sm_write_text(&line, start) &&
        write_member(&line, "method", r->method, whole) &&
        write_member(&line, "route", route, whole) &&
        write_member(&line, "subject", subject,
                     subject && strstr(route, "/jobs/") ? HINT : whole) &&
        write_member(&line, "code", sm_problem_name(e->reply.problem), whole) &&
        write_member(&line, "device", e->device, whole) &&
        write_member(&line, "peer", r->client->peer, whole) &&
        write_member(&line, "namespace", e->caller.space, whole) &&
        write_member(&line, "key", e->caller.owner, HINT) && sm_write_text(&line, "}\n"))
        sm_log_record(sm_buffer_bytes(&line));
    sm_buffer_free(&line);
}

void sm_record_job(const sm_stored_job *job, const sm_reply *reply) {
    char start[256];
    sm_buffer line = {0};
    snprintf(start, sizeof start, "{\"time\":\"%s\",\"job\":\"%.*s\",\"status\":%d",
             sm_date_of(sm_wall_clock()).text, HINT, job->id, reply->status);
    if (sm_write_text(&line, start) &&
        write_member(&line, "code", sm_problem_name(reply->problem), SM_LONGEST_SUBJECT) &&
        sm_write_text(&line, "}\n"))
        sm_log_record(sm_buffer_bytes(&line));
    sm_buffer_free(&line);
}
