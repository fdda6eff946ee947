#include "server/codecs/apart.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "kernels/base/clock.h"
#include "server/codecs/orders.h"
#include "server/sandbox/sandbox.h"

/* A helper that has read a header waits with the file for the order to decode it. No job has
 * reserved that memory, so only a few may, and with small files. */
enum { WAITING_FOR_EACH_THREAD = 2, LARGEST_WAITING = 16 << 20, PROBE_MEMORY = 64 << 20 };
static atomic_size_t waiting;

typedef struct {
    const sm_codec *codec;
    sm_helper helper;
    sm_order order;
    sm_verdict verdict;
    sm_error complaint; /* the helper's own */
    bool lied;
} conversation;

bool sm_reads_apart(const sm_codec *codec) {
    const sm_sandbox_state state = sm_sandbox();
    return codec->sandbox == SM_SANDBOX_ONLY ||
           (codec->sandbox == SM_SANDBOXED && state != SM_NO_HELPERS && state != SM_HELPERS_FREE);
}

static bool check_sandbox(const sm_codec *codec, bool reads, sm_error *error) {
    if (sm_sandbox() == SM_NO_HELPERS)
        return sm_fail(
            error, SM_UNSUPPORTED_FORMAT,
            "%s needs the program smaltid-codec, which this server lacks; use JPEG or PNG",
            codec->title);
    return !reads || codec->sandbox != SM_SANDBOX_ONLY || sm_sandbox() != SM_HELPERS_REFUSED ||
           sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "%s is read only in a sandbox, which this server's kernel refuses; send a JPEG, "
                   "or have the server run with sandbox=off",
                   codec->title);
}

/* Not even the padding of an order may show a helper the daemon's memory. */
static void begin(conversation *c, const sm_codec *codec, sm_order_kind kind) {
    memset(c, 0, sizeof *c);
    c->codec = codec;
    c->order.kind = kind;
    while (sm_codecs[c->order.format] != codec)
        c->order.format++;
}

static void set_shape(sm_order *order, sm_shape shape) {
    order->shape.width = shape.width;
    order->shape.height = shape.height;
    order->shape.channels = shape.channels;
    order->shape.dtype = shape.dtype;
    order->shape.alpha = shape.alpha;
}

/* The plan's `memory` counts what is used, and the limit what is mapped. */
static bool give_order(conversation *c, size_t memory, const sm_cancel_token *cancel,
                       sm_error *error) {
    const bool reads = c->order.kind != SM_ENCODE_FILE;
    if (!check_sandbox(c->codec, reads, error))
        return false;
    const sm_settings *s = sm_sandbox_settings();
    const size_t most = s->sandbox_memory ? s->sandbox_memory : s->max_memory;
    if (s->sandbox_memory && c->order.kind != SM_PROBE && memory > most)
        return sm_fail(error, SM_IMAGE_TOO_LARGE,
                       "the %s needs %zu MiB and sandbox_memory allows %zu; use a smaller image",
                       c->codec->title, SM_CEIL_DIV(memory, SM_MIB), most / SM_MIB);
    if (!c->helper.pid && !sm_helper_take(&c->helper, cancel, error))
        return false;
    c->helper.channel.cancel = cancel;
    c->helper.channel.deadline = reads ? sm_now() + (double)s->sandbox_timeout : 0;
    c->order.threads = (int)s->threads;
    sm_helper_allow(&c->helper, SM_MIN(2 * memory, most), c->codec->slow);
    return true;
}

static bool send_order(conversation *c, sm_bytes given) {
    c->order.size = given.size;
    return sm_send(&c->helper.channel, &c->order, sizeof c->order) &&
           sm_send(&c->helper.channel, given.data, given.size);
}

/* True for a good one, after which come at most `most` bytes. */
static bool receive_verdict(conversation *c, size_t most) {
    if (!sm_receive(&c->helper.channel, &c->verdict, sizeof c->verdict))
        return false;
    c->lied = c->verdict.size > most || !sm_accept_verdict(&c->verdict, &c->complaint);
    return !c->lied && c->complaint.code == SM_OK;
}

/* Ends a conversation that has gone wrong, and says how. A helper that could not take the whole
 * file has said why before it left. */
static bool explain(conversation *c, sm_error *error) {
    const sm_channel channel = c->helper.channel;
    const char *title = c->codec->title;
    const bool late = channel.deadline > 0 && sm_now() > channel.deadline;
    const int status = sm_helper_end(&c->helper);
    if (!sm_cancel_check(channel.cancel, error))
        return false;
    if (c->complaint.code == SM_OUT_OF_MEMORY)
        return sm_fail(error, SM_IMAGE_TOO_LARGE,
                       "the %s takes more memory than its header says, or than sandbox_memory "
                       "allows; save it anew, or use a smaller image",
                       title);
    if (c->complaint.code != SM_OK)
        return sm_fail(error, c->complaint.code, "%s", c->complaint.detail);
    if (late)
        return sm_fail(error, SM_DEADLINE,
                       "reading the %s took over %g s (sandbox_timeout); save it anew, or use a "
                       "smaller image",
                       title, (double)sm_sandbox_settings()->sandbox_timeout / 1e3);
    if (!c->lied && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return sm_fail(error, SM_OUT_OF_MEMORY,
                       "the process for the %s was killed, most likely for lack of memory; try "
                       "again later",
                       title);
    if (c->order.kind == SM_ENCODE_FILE)
        return sm_fail(error, SM_UNENCODABLE, "the %s's writer has crashed; ask for another format",
                       title);
    return sm_fail(error, SM_DAMAGED_IMAGE, "the %s made its reader %s; save it anew, or as PNG",
                   title, c->lied ? "give a senseless answer" : "crash");
}

/* Reading */

static void leave_waiting(sm_helper *helper, sm_bytes file, sm_header *header) {
    const size_t most = WAITING_FOR_EACH_THREAD * sm_sandbox_settings()->threads;
    if (waiting++ < most && file.size <= LARGEST_WAITING)
        header->helper = malloc(sizeof *helper);
    if (header->helper) {
        *header->helper = *helper;
    } else {
        waiting--;
        sm_helper_end(helper);
    }
}

/* Takes the helper that waits in a header; or none. */
static sm_helper stop_waiting(const sm_header *header) {
    if (!header->helper || !header->helper->pid)
        return (sm_helper){0};
    const sm_helper helper = *header->helper;
    header->helper->pid = 0;
    waiting--;
    return helper;
}

void sm_dismiss_helper(sm_header *header) {
    sm_helper helper = stop_waiting(header);
    sm_helper_end(&helper);
    free(header->helper);
    header->helper = NULL;
}

static bool receive_header(conversation *c, sm_header *header) {
    sm_summary summary;
    if (!receive_verdict(c, SM_LARGEST_PROFILE) ||
        !sm_receive(&c->helper.channel, &summary, sizeof summary))
        return false;
    c->lied = !sm_accept_summary(&summary, header);
    return !c->lied && sm_receive_buffer(&c->helper.channel, &header->profile, c->verdict.size);
}

bool sm_probe_apart(sm_bytes file, sm_header *header, const sm_cancel_token *cancel,
                    sm_error *error) {
    conversation c;
    begin(&c, header->codec, SM_PROBE);
    c.order.page = header->page;
    if (!give_order(&c, file.size + PROBE_MEMORY, cancel, error))
        return false;
    send_order(&c, file);
    if (!receive_header(&c, header))
        return explain(&c, error);
    leave_waiting(&c.helper, file, header);
    return true;
}

/* Gives an order for a file to the helper that has read its header, or else to a new one. */
static bool order_reading(conversation *c, sm_bytes file, const sm_header *header,
                          const sm_cancel_token *cancel, sm_error *error) {
    c->order.page = header->page;
    c->helper = stop_waiting(header);
    const bool has_file = c->helper.pid != 0;
    if (!give_order(c, header->scratch, cancel, error))
        return false;
    send_order(c, has_file ? (sm_bytes){0} : file);
    return true;
}

bool sm_decode_apart(sm_bytes file, const sm_header *header, const sm_image *to,
                     const sm_cancel_token *cancel, sm_error *error) {
    conversation c;
    begin(&c, header->codec, SM_DECODE_FILE);
    set_shape(&c.order, to->shape);
    const bool ok = order_reading(&c, file, header, cancel, error) &&
                    ((receive_verdict(&c, 0) &&
                      sm_receive(&c.helper.channel, to->data, sm_image_size(to->shape))) ||
                     explain(&c, error));
    sm_helper_end(&c.helper);
    return ok;
}

bool sm_prepare_apart(sm_bytes file, const sm_header *header, size_t most, sm_buffer *to,
                      const sm_cancel_token *cancel) {
    conversation c;
    sm_error ignored;
    begin(&c, header->codec, SM_PREPARE_FILE);
    const bool ok = order_reading(&c, file, header, cancel, &ignored) &&
                    receive_verdict(&c, most) &&
                    sm_receive_buffer(&c.helper.channel, to, c.verdict.size);
    sm_helper_end(&c.helper);
    return ok;
}

/* Writing */

/* The padding of the rows may hold another client's pixels. */
static bool send_pixels(const sm_channel *channel, const sm_image *image) {
    const size_t used = sm_row_size(image->shape), owned = sm_tight_stride(image->shape);
    for (int y = 0; y < image->shape.height; y++)
        memset(sm_row(image, y) + used, 0, owned - used);
    if (image->stride == owned)
        return sm_send(channel, image->data, sm_image_size(image->shape));
    bool ok = true;
    for (int y = 0; ok && y < image->shape.height; y++)
        ok = sm_send(channel, sm_row(image, y), owned);
    return ok;
}

static void set_encoding(sm_encoding *to, const sm_encoding *how) {
    to->quality = how->quality;
    to->small = how->small;
    to->full_chroma = how->full_chroma;
    to->progressive = how->progressive;
    to->bilevel = how->bilevel;
    to->resolution = how->resolution;
}

bool sm_encode_apart(const sm_codec *codec, const sm_image *image, const sm_encoding *how,
                     sm_buffer *to, sm_error *error) {
    const size_t memory = sm_encoding_memory(codec, image->shape, how);
    conversation c;
    begin(&c, codec, SM_ENCODE_FILE);
    set_shape(&c.order, image->shape);
    set_encoding(&c.order.how, how);
    if (!give_order(&c, memory, how->cancel, error))
        return false;
    if (send_order(&c, how->profile))
        send_pixels(&c.helper.channel, image);
    const bool ok =
        (receive_verdict(&c, memory) && sm_receive_buffer(&c.helper.channel, to, c.verdict.size)) ||
        explain(&c, error);
    sm_helper_end(&c.helper);
    return ok;
}
