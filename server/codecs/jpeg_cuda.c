/* JPEG's row for CUDA: libjpeg-turbo does the headers, and the kernels the scans. */
#include "kernels/codecs/jpeg/jpeg_cuda.h"
#include "server/codecs/device.h"
#include "server/codecs/jpeg.h"

/* Below this many pixels libjpeg-turbo is done before the kernels would be. */
enum { FEWEST_PIXELS = 40000, SHORTEST_SIDE = 32 };

static bool is_worth_it(sm_shape shape) {
    return (size_t)shape.width * shape.height >= FEWEST_PIXELS &&
           SM_MIN(shape.width, shape.height) >= SHORTEST_SIDE;
}

/* Rounded up, for a picture that shrinks on load. */
static sm_shape stored_shape(const sm_header *header) {
    sm_shape shape = header->shape;
    shape.width <<= header->halvings;
    shape.height <<= header->halvings;
    return shape;
}

static bool reads(sm_bytes file, const sm_header *header) {
    (void)file;
    return header->plain && is_worth_it(stored_shape(header));
}

static size_t decoding_scratch(sm_bytes file, const sm_header *header) {
    return sm_jpeg_decoding_scratch(stored_shape(header), file.size, header->needs_preparing);
}

static bool decode(sm_lane *lane, sm_bytes file, const sm_header *header, const sm_image *to,
                   uint64_t *declined) {
    if (header->needs_preparing) {
        sm_cuda_decode_progressive_jpeg(lane, sm_buffer_bytes(&header->prepared), to, declined);
        return true;
    }
    sm_jpeg_scan scan;
    return sm_jpeg_read_scan_as_planned(file, header, &scan) &&
           sm_cuda_decode_jpeg(lane, &scan, to, declined);
}

static bool writes(sm_shape shape, const sm_encoding *how) {
    return !how->progressive && is_worth_it(shape);
}

static size_t encoding_scratch(sm_shape shape) {
    return SM_MIB + 6 * (sm_image_size(shape) + shape.height);
}

static bool encode(sm_lane *lane, const sm_image *image, const sm_encoding *how, sm_buffer *to) {
    static const uint8_t end[] = {0xff, JPEG_EOI};
    sm_jpeg_scan scan;
    return sm_jpeg_write_head(sm_encoded_shape(&sm_jpeg, image->shape), how, &scan, to) &&
           sm_device_append(lane, sm_cuda_encode_jpeg(lane, image, &scan),
                            (sm_bytes){end, sizeof end}, to);
}

const sm_device_codec sm_jpeg_on_cuda = {
    .reads = reads,
    .decoding_scratch = decoding_scratch,
    .prepare = sm_jpeg_index_as_planned,
    .decode = decode,
    .writes = writes,
    .encoding_scratch = encoding_scratch,
    .encode = encode,
};
