/* Radiance HDR, which stb_image reads. */
#include "kernels/base/bytes.h"
#include "server/codecs/stb.h"

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "#?RADIANCE\n") || sm_has_at(file, 0, "#?RGBE\n");
}

const sm_codec sm_hdr = {.name = "hdr",
                         .title = "HDR",
                         .sandbox = SM_SANDBOXED,
                         .recognises = recognises,
                         .probe = sm_stb_probe,
                         .decode = sm_stb_decode};
