#include "server/api/v1/bundle.h"

#include <gnutls/crypto.h>
#include <stdio.h>

#include "kernels/base/text.h"
#include "server/api/v1/output_list.h"
#include "server/base/embed.h"
#include "server/pipeline/pyramid.h"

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
    size_t size = 2 * SM_ZIP_HEADERS + result.size;
    for (int i = 0; i < job->output_count; i++)
        size += SM_ZIP_HEADERS + job->outputs[i].file.size;
    sm_zip *zip = sm_zip_open(size);
    bool ok = zip != NULL;
    for (const sm_job_output *o = job->outputs; ok && o < job->outputs + job->output_count; o++)
        ok = sm_zip_add(zip, sm_file_name_of(o).text, sm_buffer_bytes(&o->file), cancel);
    ok = ok && sm_zip_add(zip, SM_RESULT ".json", result, cancel) &&
         sm_zip_finish(zip, &reply->body);
    sm_zip_close(zip);
    reply->content_type = "application/zip";
    return ok;
}

SM_EMBED_FILE("server/web/zoom/index.html", sm_zoom_page, sm_zoom_page_end)
SM_EMBED_FILE("server/web/zoom/zoom.js", sm_zoom_script, sm_zoom_script_end)

static sm_bytes between(const uint8_t *start, const uint8_t *end) {
    return (sm_bytes){start, (uintptr_t)end - (uintptr_t)start};
}

/* A page that is opened from the disk cannot read JSON, so it gets the result as a script. That is
 * a file of its own, in which no name can be taken for markup. */
static bool write_script(sm_buffer *to, const sm_job_node *mosaic, const sm_cancel_token *cancel) {
    const sm_shape shape = mosaic->call.output.shape;
    char head[128];
    snprintf(head, sizeof head,
             "const pyramid = {width: %d, height: %d, side: %d};\nconst result = ", shape.width,
             shape.height, SM_PYRAMID_TILE);
    return sm_buffer_reserve(to, SM_KIB + mosaic->call.text) && sm_write_text(to, head) &&
           sm_call_write(&mosaic->call, mosaic->result, cancel, to) && sm_write_text(to, ";\n");
}

bool sm_bundle_pyramid(sm_reply *reply, const sm_job *job, const sm_cancel_token *cancel) {
    sm_zip *zip = job->pyramid.zip;
    sm_buffer script = {0};
    const bool ok =
        write_script(&script, sm_job_last(job), cancel) &&
        sm_zip_add(zip, SM_RESULT ".js", sm_buffer_bytes(&script), cancel) &&
        sm_zip_add(zip, "zoom.js", between(sm_zoom_script, sm_zoom_script_end), cancel) &&
        sm_zip_add(zip, "index.html", between(sm_zoom_page, sm_zoom_page_end), cancel) &&
        sm_zip_finish(zip, &reply->body);
    sm_buffer_free(&script);
    reply->content_type = "application/zip";
    return ok;
}
