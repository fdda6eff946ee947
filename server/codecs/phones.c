/* The rows of HEIC, AVIF and JPEG XL. The code that reads and writes them is in sandbox/helper. */
#include "kernels/base/bytes.h"
#include "server/codecs/boxes.h"
#include "server/codecs/heic.h"

bool sm_uses_video_decoder;

static bool is_avif(sm_bytes file) {
    return sm_has_brand(file, "avif") || sm_has_brand(file, "avis");
}

static bool is_heic(sm_bytes file) {
    static const char *const brands[] = {"heic", "heix", "hevc", "hevx", "mif1", "msf1"};
    bool found = false;
    for (int i = 0; i < SM_COUNT(brands); i++)
        found |= sm_has_brand(file, brands[i]);
    return found && !is_avif(file);
}

static bool is_jxl(sm_bytes file) {
    return sm_has_at(file, 0, "\xff\x0a") || sm_has_at(file, 0, "\0\0\0\x0cJXL \r\n\x87\n");
}

/* A third more than libaom was measured to take. Alpha is a second picture. */
static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    const size_t area = (size_t)(shape.width + 320) * (shape.height + 320);
    return (how->full_chroma ? 130 : 90) * area + 32 * SM_MIB;
}

const sm_codec sm_avif = {
    .name = "avif",
    .title = "AVIF",
    .sandbox = SM_SANDBOX_ONLY,
    .slow = true,
    .media_type = "image/avif",
    .extensions = {"avif"},
    .dtypes = 1U << SM_U8,
    .alpha = true,
    .profiles = SM_GREY_PROFILES | SM_RGB_PROFILES,
    .slow_to_write = true,
    .max_side = 16384,
    .recognises = is_avif,
    .encoding_memory = encoding_memory,
};

const sm_codec sm_heic = {.name = "heic",
                          .title = "HEIC",
                          .sandbox = SM_SANDBOX_ONLY,
                          .slow = true,
                          .recognises = is_heic,
                          .on_device = {[SM_CUDA] = SM_IF_CUDA(&sm_heic_on_cuda)}};

const sm_codec sm_jxl = {.name = "jxl",
                         .title = "JPEG XL",
                         .sandbox = SM_SANDBOX_ONLY,
                         .slow = true,
                         .recognises = is_jxl};
