#include "server/codecs/device.h"

bool sm_device_reads(const sm_backend *backend, sm_bytes file, const sm_header *header) {
    const sm_device_codec *own = header->codec->on_device[backend->id];
    return own && own->reads && own->reads(file, header);
}

size_t sm_device_decoding_scratch(const sm_backend *backend, sm_bytes file,
                                  const sm_header *header) {
    return header->codec->on_device[backend->id]->decoding_scratch(file, header);
}

bool sm_device_prepare(const sm_backend *backend, sm_bytes file, sm_header *header,
                       const sm_cancel_token *cancel) {
    return header->codec->on_device[backend->id]->prepare(file, header, &header->prepared, cancel);
}

bool sm_device_decode(sm_lane *lane, sm_bytes file, const sm_header *header, sm_image *image,
                      uint64_t *declined) {
    *declined = false;
    return !sm_lane_image(lane, image, sm_upright_shape(header->shape, header->orientation)) ||
           header->codec->on_device[lane->backend->id]->decode(lane, file, header, image, declined);
}

bool sm_device_writes(const sm_backend *backend, const sm_codec *codec, sm_shape shape,
                      const sm_encoding *how) {
    const sm_device_codec *own = codec->on_device[backend->id];
    return own && own->writes && own->writes(shape, how);
}

size_t sm_device_encoding_scratch(const sm_backend *backend, const sm_codec *codec,
                                  sm_shape shape) {
    return codec->on_device[backend->id]->encoding_scratch(shape);
}

bool sm_device_encode(sm_lane *lane, const sm_codec *codec, const sm_image *image,
                      const sm_encoding *how, sm_buffer *to) {
    const uint64_t mark = sm_lane_mark(lane);
    const bool ok = codec->on_device[lane->backend->id]->encode(lane, image, how, to);
    sm_lane_release(lane, mark);
    if (!ok)
        sm_buffer_free(to);
    return ok;
}

bool sm_device_append(sm_lane *lane, sm_bytes body, sm_bytes end, sm_buffer *to) {
    if (body.size == 0 || !sm_buffer_reserve(to, to->size + body.size + end.size))
        return false;
    sm_lane_copy(lane, to->data + to->size, body.data, body.size);
    to->size += body.size;
    return sm_buffer_append(to, end.data, end.size);
}
