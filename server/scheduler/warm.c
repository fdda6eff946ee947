#include "server/scheduler/warm.h"

#include <stdio.h>
#include <string.h>

#include "kernels/ops/registry.h"
#include "server/codecs/device.h"

enum { WIDTH = 16, HEIGHT = 8, CODEC_SIDE = 208, NOISE_SIDE = 48, SET_SIZE = 40 };

/* An example that doesn't suit the shape is passed over. */
static void run_example(sm_lane *lane, const sm_op *op, const char *example, const sm_image *image,
                        int inputs) {
    char list[256];
    sm_call call;
    sm_error unsuited;
    snprintf(list, sizeof list, "%s", example);
    sm_call_init(&call, op);
    for (int i = 0; i < inputs; i++)
        call.inputs[i] = *image;
    call.set = op->set_kind ? op->set_kind->make_sample(SET_SIZE) : NULL;
    call.set_size = call.set ? SET_SIZE : 0;
    const uint64_t mark = sm_lane_mark(lane);
    if (sm_args_set_all(&call.args, list, &unsuited) && sm_call_plan(&call, &unsuited))
        sm_call_run(&call, lane);
    if (call.measurements)
        sm_lane_wait(lane);
    if (lane->error.code == SM_MISMATCHED_INPUTS)
        lane->error.code = SM_OK;
    sm_lane_release(lane, mark);
    sm_call_clear(&call);
    if (call.set)
        call.set->close(call.set);
}

static void run_op(sm_lane *lane, const sm_op *op, const sm_image *host) {
    const uint64_t mark = sm_lane_mark(lane);
    sm_image image;
    sm_lane_import(lane, &image, host);
    for (const char *const *example = op->examples; *example; example++)
        for (int inputs = 1; inputs <= SM_MAX_INPUTS && op->inputs[inputs - 1].name; inputs++)
            run_example(lane, op, *example, &image, inputs);
    sm_lane_release(lane, mark);
}

/* Operations that draw have the same kernels for every kind of image, but need something to find.
 */
static void run_ops(sm_lane *lane) {
    sm_image noise;
    if (!sm_image_alloc(&noise, (sm_shape){NOISE_SIDE, NOISE_SIDE, 3, SM_U8, false}, &lane->error))
        return;
    for (uint32_t i = 0, state = 1; i < sm_image_size(noise.shape); i++)
        noise.data[i] = (uint8_t)((state = state * 1664525 + 1013904223) >> 24);
    for (const sm_op *const *op = sm_ops; *op; op++) {
        if ((*op)->draws_on_demand)
            run_op(lane, *op, &noise);
        for (int i = 0; !(*op)->draws_on_demand && i < SM_DTYPE_COUNT * SM_MAX_CHANNELS; i++) {
            const sm_shape shape = {WIDTH, HEIGHT, 1 + i % SM_MAX_CHANNELS, i / SM_MAX_CHANNELS,
                                    false};
            run_op(lane, *op, &(sm_image){shape, sm_tight_stride(shape), noise.data});
        }
    }
    sm_lane_wait(lane);
    sm_image_free(&noise);
}

/* Has the device read and write a black picture in a format, as far as it can. */
static void run_codec(sm_lane *lane, const sm_codec *codec, int channels) {
    const sm_encoding how = {.quality = 85};
    sm_image host, image;
    sm_header header = {0};
    sm_buffer file = {0}, written = {0};
    if (!sm_image_alloc(&host, (sm_shape){CODEC_SIDE, CODEC_SIDE, channels, SM_U8, false},
                        &lane->error))
        return;
    memset(host.data, 0, sm_image_size(host.shape));
    if (sm_encode(codec, &host, &how, &file, &lane->error) &&
        sm_probe(sm_buffer_bytes(&file), SIZE_MAX, &header, &lane->error) &&
        codec->on_device[lane->backend->id]->decode)
        sm_device_decode(lane, sm_buffer_bytes(&file), &header, &image, lane->mailbox->declined);
    if (sm_device_writes(lane->backend, codec, host.shape, &how) &&
        sm_lane_import(lane, &image, &host))
        sm_device_encode(lane, codec, &image, &how, &written);
    sm_lane_wait(lane);
    sm_lane_release(lane, 0);
    sm_header_clear(&header);
    sm_buffer_free(&written);
    sm_buffer_free(&file);
    sm_image_free(&host);
}

bool sm_warm(sm_lane *lane, bool every_kernel) {
    for (const sm_codec *const *codec = sm_codecs; *codec; codec++)
        for (int channels = 1; channels <= 3; channels += 2)
            if ((*codec)->on_device[lane->backend->id] && (*codec)->encode)
                run_codec(lane, *codec, channels);
    for (const sm_codec *const *codec = sm_codecs; every_kernel && *codec; codec++) {
        const sm_device_codec *own = (*codec)->on_device[lane->backend->id];
        if (own && own->warm)
            own->warm(lane);
    }
    if (every_kernel)
        run_ops(lane);
    if (!sm_lane_wait(lane))
        return false;
    sm_lane_reset(lane);
    return true;
}
