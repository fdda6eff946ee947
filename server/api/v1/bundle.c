#include "server/api/v1/bundle.h"

#include <gnutls/crypto.h>

#include "kernels/base/text.h"
#include "server/api/v1/output_list.h"
#include "server/codecs/zip.h"

enum { PIECE = 16 << 20, ROOM_FOR_HEADERS = 2048 /* of a part */ };

typedef struct {
    sm_buffer *to;
    const sm_cancel_token *cancel;
    char boundary[33];
} multipart;

/* As browsers write a name, and read it back: only its quotes are escaped. Names have no line
 * breaks and no backslashes. */
static bool write_parameter(sm_buffer *to, const char *start, const char *name) {
    bool ok = sm_write_text(to, start) && sm_write_text(to, "\"");
    for (; ok && *name; name++)
        ok = *name == '"' ? sm_write_text(to, "%22") : sm_buffer_append(to, name, 1);
    return ok && sm_write_text(to, "\"");
}

/* `file_name` may be NULL. */
static bool write_part(const multipart *m, const char *name, const char *file_name,
                       const char *type, sm_bytes body) {
    bool ok = sm_write_text(m->to, "--") && sm_write_text(m->to, m->boundary) &&
              write_parameter(m->to, "\r\nContent-Disposition: form-data; name=", name) &&
              (!file_name || write_parameter(m->to, "; filename=", file_name)) &&
              sm_write_text(m->to, "\r\nContent-Type: ") && sm_write_text(m->to, type) &&
              sm_write_text(m->to, "\r\n\r\n");
    for (size_t at = 0; ok && at < body.size; at += PIECE)
        ok = !sm_is_cancelled(m->cancel) &&
             sm_buffer_append(m->to, body.data + at, SM_MIN(PIECE, body.size - at));
    return ok && sm_write_text(m->to, "\r\n");
}

/* A picture can be made to hold any bytes, so the boundary must not be guessed. `result` has no
 * file name, so that a browser gives it as a string. */
bool sm_bundle_as_multipart(sm_reply *reply, const sm_job *job, sm_bytes result,
                            const sm_cancel_token *cancel) {
    multipart m = {&reply->body, .cancel = cancel};
    uint8_t random[sizeof m.boundary / 2] = {0};
    size_t size = ROOM_FOR_HEADERS + result.size;
    for (int i = 0; i < job->output_count; i++)
        size += ROOM_FOR_HEADERS + job->outputs[i].file.size;
    bool ok =
        gnutls_rnd(GNUTLS_RND_NONCE, random, sizeof random) == 0 && sm_buffer_reserve(m.to, size);
    sm_spell_hex(m.boundary, (sm_bytes){random, sizeof random});
    for (int i = 0; ok && i < job->output_count; i++) {
        const sm_job_output *output = &job->outputs[i];
        ok = write_part(&m, output->name, sm_file_name_of(output).text,
                        output->delivery.codec->media_type, sm_buffer_bytes(&output->file));
    }
    ok = ok && write_part(&m, SM_RESULT, NULL, "application/json", result) &&
         sm_write_text(m.to, "--") && sm_write_text(m.to, m.boundary) &&
         sm_write_text(m.to, "--\r\n");
    if (ok)
        sm_reply_header(reply, "Content-Type", "multipart/form-data; boundary=%s", m.boundary);
    return ok;
}

bool sm_bundle_as_zip(sm_reply *reply, const sm_job *job, sm_bytes result,
                      const sm_cancel_token *cancel) {
    sm_file_name names[SM_MOST_OUTPUTS];
    sm_zip_entry entries[SM_MOST_OUTPUTS + 1];
    for (int i = 0; i < job->output_count; i++) {
        names[i] = sm_file_name_of(&job->outputs[i]);
        entries[i] = (sm_zip_entry){names[i].text, sm_buffer_bytes(&job->outputs[i].file)};
    }
    entries[job->output_count] = (sm_zip_entry){SM_RESULT ".json", result};
    reply->content_type = "application/zip";
    return sm_write_zip(&reply->body, entries, job->output_count + 1, cancel);
}
