#include "server/codecs/device.h"

#include "kernels/codecs/codecs.h"
#include "server/codecs/jpeg.h"
#include "server/codecs/png.h"

/* Below this many pixels libjpeg-turbo is done before the kernels would be. */
enum { SMALLEST_JPEG = 40000, NARROWEST_JPEG = 32 };

static bool is_worth_it(sm_shape shape) {
    return (size_t)shape.width * shape.height >= SMALLEST_JPEG &&
           SM_MIN(shape.width, shape.height) >= NARROWEST_JPEG;
}

bool sm_device_reads(const sm_backend *backend, const sm_header *header) {
    return backend->codecs && header->plain_jpeg && is_worth_it(header->shape);
}

bool sm_device_decode(sm_lane *lane, sm_bytes file, const sm_header *header, sm_image *image,
                      sm_buffer *packed_scan, uint64_t *declined) {
    sm_jpeg_scan scan;
    sm_jpeg_stream stream;
    if (!sm_jpeg_read_scan(file, &scan) || !sm_jpeg_pack(&scan, packed_scan, &stream))
        return false;
    scan.frame.orientation = header->orientation;
    *declined = false;
    if (sm_lane_image(lane, image, sm_upright_shape(header->shape, header->orientation)))
        lane->backend->codecs->decode_jpeg(lane, &scan.frame, sm_buffer_bytes(packed_scan), &stream,
                                           image, declined);
    return true;
}

bool sm_device_writes(const sm_backend *backend, const sm_codec *codec, sm_shape shape,
                      const sm_encoding *how) {
    return backend->codecs &&
           ((codec == &sm_png && !how->small) || (codec == &sm_jpeg && is_worth_it(shape)));
}

/* Appends bytes from the device, and `end`. */
static bool finish(sm_lane *lane, sm_bytes body, const char *end, size_t end_size, sm_buffer *to) {
    if (body.size == 0 || !sm_buffer_reserve(to, to->size + body.size + end_size))
        return false;
    sm_lane_copy(lane, to->data + to->size, body.data, body.size);
    to->size += body.size;
    return sm_buffer_append(to, end, end_size);
}

bool sm_device_encode(sm_lane *lane, const sm_codec *codec, const sm_image *image,
                      const sm_encoding *how, sm_buffer *to) {
    static const char png_end[] = "\0\0\0\0IEND\xae\x42\x60\x82", jpeg_end[] = "\xff\xd9";
    const sm_device_codecs *codecs = lane->backend->codecs;
    const uint64_t mark = sm_lane_mark(lane);
    sm_jpeg_scan scan;
    const bool ok =
        codec == &sm_png
            ? sm_png_write_head(image->shape, how, to) &&
                  finish(lane, codecs->encode_png(lane, image), png_end, sizeof png_end - 1, to)
            : sm_jpeg_write_head(sm_encoded_shape(codec, image->shape), how, &scan, to) &&
                  finish(lane, codecs->encode_jpeg(lane, image, &scan), jpeg_end,
                         sizeof jpeg_end - 1, to);
    sm_lane_release(lane, mark);
    if (!ok)
        sm_buffer_free(to);
    return ok;
}
