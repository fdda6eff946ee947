/* WebP's row for CUDA: the kernels make a lossy frame and its alpha, and the host their chunks. */
#include "kernels/codecs/webp/webp_cuda.h"

#include <webp/mux_types.h>

#include "server/codecs/device.h"
#include "server/codecs/webp.h"

/* Below this many pixels libwebp is done about as soon as the kernels would be. */
enum { FEWEST_PIXELS = 4096 };

enum { CHUNK_HEAD = 8, FEATURES = 10, FRAME_HEAD = 10 }; /* bytes */

static bool writes(sm_shape shape, const sm_encoding *how) {
    const size_t area = (size_t)shape.width * shape.height;
    return !how->small && how->quality < SM_WEBP_LOSSLESS && area >= FEWEST_PIXELS &&
           area <= SM_WEBP_MOST_PIXELS;
}

/* The buffer has room for all that these add. */

static void put_number(sm_buffer *to, size_t number, int size) {
    for (int i = 0; i < size; i++)
        to->data[to->size++] = (uint8_t)(number >> 8 * i);
}

static void put_from_device(sm_buffer *to, sm_lane *lane, sm_bytes bytes) {
    sm_lane_copy(lane, to->data + to->size, bytes.data, bytes.size);
    to->size += bytes.size;
}

/* Chunks begin at even places. */
static void begin_chunk(sm_buffer *to, const char *name, size_t size) {
    put_number(to, 0, (int)(to->size % 2));
    sm_buffer_append(to, name, 4);
    put_number(to, size, 4);
}

static size_t chunk_size(size_t size) {
    return size ? CHUNK_HEAD + SM_ROUND_UP(size, 2) : 0;
}

static size_t frame_size(const sm_webp_parts *parts) {
    return FRAME_HEAD + parts->modes.size + parts->tokens.size;
}

static void put_frame(sm_buffer *to, sm_lane *lane, sm_shape shape, const sm_webp_parts *parts) {
    enum { SHOWN_KEY_FRAME = 1 << 4, START_CODE = 0x2a019d };
    begin_chunk(to, "VP8 ", frame_size(parts));
    put_number(to, SHOWN_KEY_FRAME | parts->modes.size << 5, 3);
    put_number(to, START_CODE, 3);
    put_number(to, shape.width, 2);
    put_number(to, shape.height, 2);
    put_from_device(to, lane, parts->modes);
    put_from_device(to, lane, parts->tokens);
}

static void put_features(sm_buffer *to, sm_lane *lane, sm_shape shape, sm_bytes profile,
                         sm_bytes alpha) {
    begin_chunk(to, "VP8X", FEATURES);
    put_number(to, (profile.size ? ICCP_FLAG : 0) | (alpha.size ? ALPHA_FLAG : 0), 4);
    put_number(to, shape.width - 1, 3);
    put_number(to, shape.height - 1, 3);
    if (profile.size) {
        begin_chunk(to, "ICCP", profile.size);
        sm_buffer_append(to, profile.data, profile.size);
    }
    if (alpha.size) {
        begin_chunk(to, "ALPH", alpha.size);
        put_from_device(to, lane, alpha);
    }
}

/* libwebp finds repeats at any distance, which can make a patterned alpha many times smaller. */
static bool has_costly_alpha(sm_shape shape, const sm_webp_parts *parts) {
    const size_t size = parts->alpha.size;
    return size > 8 * SM_KIB && size > (size_t)shape.width * shape.height / 16 &&
           size > frame_size(parts) / 4;
}

static bool encode(sm_lane *lane, const sm_image *image, const sm_encoding *how, sm_buffer *to) {
    sm_webp_parts parts;
    if (!sm_cuda_encode_webp(lane, image, how->quality, &parts) ||
        has_costly_alpha(image->shape, &parts))
        return false;
    const size_t extras = chunk_size(how->profile.size) + chunk_size(parts.alpha.size);
    const size_t size =
        4 + (extras ? chunk_size(FEATURES) + extras : 0) + chunk_size(frame_size(&parts));
    if (!sm_buffer_reserve(to, CHUNK_HEAD + size))
        return false;
    begin_chunk(to, "RIFF", size);
    sm_buffer_append(to, "WEBP", 4);
    if (extras)
        put_features(to, lane, image->shape, how->profile, parts.alpha);
    put_frame(to, lane, image->shape, &parts);
    return true;
}

const sm_device_codec sm_webp_on_cuda = {
    .writes = writes,
    .encoding_scratch = sm_webp_encoding_scratch,
    .encode = encode,
};
