/* PNG's row for CUDA: the host writes the head, and the kernels the IDAT chunks. */
#include "kernels/codecs/png/png_cuda.h"
#include "server/codecs/device.h"
#include "server/codecs/png.h"

static bool writes(sm_shape shape, const sm_encoding *how) {
    (void)shape;
    return !how->small;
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
    .writes = writes,
    .encoding_scratch = encoding_scratch,
    .encode = encode,
};
