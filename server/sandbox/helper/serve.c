#include "server/sandbox/helper/serve.h"

#include <stdio.h>

#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/orders.h"
#include "server/sandbox/helper/codecs.h"
#include "server/sandbox/helper/grid.h"
#include "server/sandbox/helper/libheif.h"

enum { WORTH_THREADS = 16 << 20 }; /* bytes of pixels, for the loops that are our own */

int sm_helper_threads = 1;

void sm_load_codecs(void) {
    sm_load_libheif();
    sm_load_libde265();
}

/* A format's row, with the functions that only this program has. */
static sm_codec codec_of(const sm_order *order) {
    const sm_codec *row = sm_codecs[order->format];
    sm_codec codec = *row;
    if (row == &sm_heic || row == &sm_avif) {
        codec.probe = sm_heif_probe;
        codec.decode = sm_heif_decode;
        codec.encode = sm_avif_encode;
    } else if (row == &sm_jxl) {
        codec.probe = sm_jxl_probe;
        codec.decode = sm_jxl_decode;
    }
    return codec;
}

static bool send_verdict(const sm_channel *c, bool ok, const sm_error *error, size_t size) {
    sm_verdict verdict = {ok ? size : 0, ok ? SM_OK : error->code, ""};
    snprintf(verdict.detail, sizeof verdict.detail, "%.399s", ok ? "" : error->detail);
    return sm_send(c, &verdict, sizeof verdict) && ok;
}

static bool probe(const sm_channel *c, const sm_order *order, sm_bytes file) {
    sm_header header = sm_blank_header(sm_codecs[order->format], order->page);
    sm_error error;
    const bool ok = codec_of(order).probe(file, &header, &error) &&
                    (header.profile.size <= SM_LARGEST_PROFILE ||
                     sm_fail(&error, SM_IMAGE_TOO_LARGE, "its colour profile takes over %d MiB",
                             SM_LARGEST_PROFILE >> 20));
    const sm_summary summary = sm_summarise(&header);
    const bool sent = send_verdict(c, ok, &error, header.profile.size) &&
                      sm_send(c, &summary, sizeof summary) &&
                      sm_send(c, header.profile.data, header.profile.size);
    sm_header_clear(&header);
    return sent;
}

static void decode(const sm_channel *c, const sm_order *order, sm_bytes file) {
    const sm_header header = sm_blank_header(sm_codecs[order->format], order->page);
    sm_image image;
    sm_error error;
    if (sm_image_size(order->shape) > WORTH_THREADS)
        sm_parallel_open(order->threads);
    const bool ok = sm_image_alloc(&image, order->shape, &error) &&
                    codec_of(order).decode(file, &header, &image, NULL, &error);
    if (send_verdict(c, ok, &error, 0))
        sm_send(c, image.data, sm_image_size(image.shape));
}

static void prepare(const sm_channel *c, const sm_order *order, sm_bytes file) {
    const sm_header header = sm_blank_header(sm_codecs[order->format], order->page);
    sm_buffer packed = {0};
    sm_error error;
    const bool ok = sm_heif_prepare(file, &header, &packed, &error);
    if (send_verdict(c, ok, &error, packed.size))
        sm_send(c, packed.data, packed.size);
}

static void encode(const sm_channel *c, sm_order order, sm_bytes profile) {
    sm_image image;
    sm_buffer file = {0};
    sm_error error;
    bool ok = sm_image_alloc(&image, order.shape, &error);
    if (ok && !sm_receive(c, image.data, sm_image_size(image.shape)))
        return;
    order.how.profile = profile;
    ok = ok && codec_of(&order).encode(&image, &order.how, &file, &error);
    if (send_verdict(c, ok, &error, file.size))
        sm_send(c, file.data, file.size);
}

/* Nothing is freed at the end, since the process ends too. */
void sm_serve(const sm_channel *c) {
    sm_buffer given = {0};
    for (sm_order order; sm_receive(c, &order, sizeof order);) {
        sm_helper_threads = order.threads;
        if (order.size > 0 && !sm_receive_buffer(c, &given, order.size)) {
            send_verdict(c, false, &(sm_error){.code = SM_OUT_OF_MEMORY}, 0);
            return;
        }
        if (order.kind == SM_DECODE_FILE)
            decode(c, &order, sm_buffer_bytes(&given));
        else if (order.kind == SM_PREPARE_FILE)
            prepare(c, &order, sm_buffer_bytes(&given));
        else if (order.kind == SM_ENCODE_FILE)
            encode(c, order, sm_buffer_bytes(&given));
        if (order.kind != SM_PROBE || !probe(c, &order, sm_buffer_bytes(&given)))
            return;
    }
}
