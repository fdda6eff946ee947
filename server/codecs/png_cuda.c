/* PNG's row for CUDA: the host does the chunks, and the kernels what is inside IDAT. */
#include <string.h>

#include "kernels/codecs/png/png_cuda.h"
#include "kernels/primitives/remap.h"
#include "server/codecs/device.h"
#include "server/codecs/png.h"

/* Estimates in nanoseconds. The host's is for the easiest stream of that size; one that is no
 * smaller than its rows is only copied. The device's is its launches, and the wavefront's way along
 * a row and down all the rows. */
static bool is_worth_it(const sm_header *header, size_t file_size) {
    const double width = header->shape.width, height = header->shape.height;
    const double row = ceil(width * header->stored_bits / 8), size = (double)file_size;
    const double step = 4 * SM_CLAMP(header->stored_bits / 8, 1, 4);
    const double host = (size < row * height ? 3 : 0.3) * size + 0.15 * (width + row) * height;
    return (row + 1) * height <= SM_PNG_LARGEST_ROWS && host > 800e3 + 55 * (row + step * height);
}

static bool reads(sm_bytes file, const sm_header *header) {
    return header->plain && file.size <= SM_PNG_LARGEST_STREAM && is_worth_it(header, file.size);
}

static size_t decoding_scratch(sm_bytes file, const sm_header *header) {
    return sm_png_decoding_scratch(header->shape, file.size) +
           (header->orientation == SM_UPRIGHT ? 0 : sm_image_size(header->shape));
}

_Static_assert(sizeof(sm_png_lookup) + SM_PNG_MARGIN <= SM_STAGED_EXTRA, "staging is as planned");

/* The zlib header lands on the end of the lookup table, which is filled in afterwards. */
static bool stage(sm_lane *lane, const sm_png_chunks *png, sm_buffer *to) {
    sm_error ignored;
    to->capacity = sizeof(sm_png_lookup) + png->data.size + SM_PNG_MARGIN;
    if (!(to->data = sm_lane_staging(lane, to->capacity)))
        return false;
    to->size = sizeof(sm_png_lookup) - SM_ZLIB_HEADER;
    if (!sm_png_join_data(png, to, lane->cancel, &ignored) || to->size <= sizeof(sm_png_lookup))
        return false;
    memset(to->data, 0, sizeof(sm_png_lookup));
    if (sm_png_pixel_bits(sm_png_storage_of(png)) <= 8)
        sm_png_make_lookup(png, (sm_png_lookup *)to->data);
    memset(to->data + to->size, 0, SM_PNG_MARGIN);
    to->size += SM_PNG_MARGIN;
    return true;
}

static bool decode(sm_lane *lane, sm_bytes file, const sm_header *header, const sm_image *to,
                   uint64_t *declined) {
    sm_png_chunks png;
    sm_buffer staged;
    sm_error ignored;
    if (!sm_png_read_chunks(file, &png, &ignored) || !stage(lane, &png, &staged))
        return false;
    const sm_png_pixels pixels = {sm_png_storage_of(&png), sm_buffer_bytes(&staged)};
    sm_image stored = *to;
    if (header->orientation != SM_UPRIGHT && !sm_lane_image(lane, &stored, header->shape))
        return true;
    sm_cuda_decode_png(lane, &pixels, &stored, declined);
    if (header->orientation != SM_UPRIGHT) {
        sm_run_remap(lane, &(sm_remap){SM_MOVE, *to, stored, .orientation = header->orientation});
        sm_lane_free(lane, stored.data);
    }
    return true;
}

static bool writes(sm_shape shape, const sm_encoding *how) {
    (void)shape;
    return !how->small && !how->bilevel;
}

/* For each byte of the stream: itself, room for a token, and its bits. */
static size_t encoding_scratch(sm_shape shape) {
    return SM_MIB + 6 * (sm_image_size(shape) + shape.height);
}

static bool encode(sm_lane *lane, const sm_image *image, const sm_encoding *how, sm_buffer *to) {
    static const uint8_t end[] = "\0\0\0\0IEND\xae\x42\x60\x82";
    return sm_png_write_head(image->shape, how, to) &&
           sm_device_append(lane, sm_cuda_encode_png(lane, image), (sm_bytes){end, sizeof end - 1},
                            to);
}

const sm_device_codec sm_png_on_cuda = {
    .reads = reads,
    .decoding_scratch = decoding_scratch,
    .decode = decode,
    .decodes_slowly = true,
    .writes = writes,
    .encoding_scratch = encoding_scratch,
    .encode = encode,
};
