#include "server/codecs/device.h"

#include "kernels/codecs.h"
#include "server/codecs/bytes.h"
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
                      sm_buffer *parcel, uint64_t *declined) {
    sm_jpeg_scan scan;
    sm_jpeg_stream stream;
    if (!sm_jpeg_read_scan(file, &scan) || !sm_jpeg_pack(&scan, parcel, &stream))
        return false;
    scan.frame.orientation = header->orientation;
    *declined = false;
    if (sm_lane_image(lane, image, sm_upright_shape(header->shape, header->orientation)))
        lane->backend->codecs->decode_jpeg(lane, &scan.frame, sm_buffer_bytes(parcel), &stream,
                                           image, declined);
    return true;
}

bool sm_device_writes(const sm_backend *backend, const sm_codec *codec, sm_shape shape,
                      const sm_encoding *how) {
    return backend->codecs &&
           ((codec == &sm_png && !how->small) ||
            (codec == &sm_jpeg && is_worth_it(shape) && backend->codecs->has_jpeg_encoder()));
}

static bool encode_png(sm_lane *lane, const sm_image *image, sm_bytes profile, sm_buffer *to) {
    static const char end[] = "\0\0\0\0IEND\xae\x42\x60\x82";
    return sm_png_write_head(image->shape, profile, to) &&
           lane->backend->codecs->encode_png(lane, image, sizeof end, to) &&
           sm_buffer_append(to, end, sizeof end - 1);
}

/* A profile goes in numbered APP2 segments, after the JFIF segment if there is one. */
static bool insert_profile(sm_buffer *file, sm_bytes profile) {
    enum { HEAD = 18, LARGEST = 0xffff + 2 - HEAD };
    const size_t count = SM_CEIL_DIV(profile.size, LARGEST), added = profile.size + count * HEAD;
    const size_t at = sm_has_at(sm_buffer_bytes(file), 2, "\xff\xe0")
                          ? 4 + sm_read_number(file->data + 4, 2, true)
                          : 2;
    if (!sm_buffer_reserve(file, file->size + added))
        return false;
    uint8_t *to = file->data + at;
    memmove(to + added, to, file->size - at);
    file->size += added;
    for (size_t i = 0; i < count; i++) {
        const size_t size = SM_MIN(profile.size, LARGEST);
        sm_write_big32(to, 0xffe20000 | (uint32_t)(size + HEAD - 2));
        memcpy(to + 4, "ICC_PROFILE", sizeof "ICC_PROFILE");
        to[HEAD - 2] = (uint8_t)(i + 1);
        to[HEAD - 1] = (uint8_t)count;
        to = mempcpy(to + HEAD, profile.data, size);
        profile = sm_skip(profile, size);
    }
    return true;
}

static bool encode_jpeg(sm_lane *lane, const sm_image *image, const sm_encoding *how,
                        sm_buffer *to) {
    const sm_device_codecs *codecs = lane->backend->codecs;
    const sm_shape shape = sm_encoded_shape(&sm_jpeg, image->shape);
    sm_image reduced = *image;
    if (sm_pixel_size(shape) != sm_pixel_size(image->shape) && sm_lane_image(lane, &reduced, shape))
        codecs->reduce(lane, &reduced, image);
    return codecs->encode_jpeg(lane, &reduced, how->quality, to) &&
           (!how->profile.size || insert_profile(to, how->profile));
}

bool sm_device_encode(sm_lane *lane, const sm_codec *codec, const sm_image *image,
                      const sm_encoding *how, sm_buffer *to) {
    if (codec == &sm_png ? encode_png(lane, image, how->profile, to)
                         : encode_jpeg(lane, image, how, to))
        return true;
    sm_buffer_free(to);
    return false;
}
