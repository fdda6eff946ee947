#include "tests/fuzz/picture.h"

#include <string.h>

#include "server/codecs/colour.h"

/* A job that plans more than it may have is refused before it decodes. */
enum { MOST_SCRATCH = 4 << 20, TILE_SIDE = 4 };

void fuzz_check_header(const sm_header *header) {
    const sm_shape s = header->shape;
    REQUIRE(s.width > 0 && s.height > 0 && (int64_t)s.width * s.height <= FUZZ_MAX_PIXELS);
    REQUIRE(s.channels >= 1 && s.channels <= SM_MAX_CHANNELS && s.dtype < SM_DTYPE_COUNT);
    REQUIRE(!s.alpha || s.channels % 2 == 0);
    REQUIRE(header->orientation >= 1 && header->orientation <= 8);
    REQUIRE(header->page >= 0 && header->page < header->frames);
    REQUIRE(header->resolution.x >= 0 && header->resolution.x < 1e9);
    REQUIRE(memchr(header->capture.camera, 0, sizeof header->capture.camera));
    REQUIRE(memchr(header->capture.time, 0, sizeof header->capture.time));
}

static bool decode(sm_bytes file, const sm_header *header, uint8_t dirt, sm_image *image) {
    sm_error error = {0};
    fuzz_dirt = dirt;
    const bool ok =
        (file.size % 2 ? sm_decode : sm_decode_as_stored)(file, header, image, NULL, &error);
    if (!ok)
        fuzz_check_refusal(&error);
    return ok;
}

static void decode_twice(sm_bytes file, const sm_header *header) {
    sm_image first, second;
    if (!decode(file, header, 0, &first))
        return;
    REQUIRE(decode(file, header, 0xa5, &second));
    REQUIRE(fuzz_same_pixels(&first, &second));
    if (sm_colours(first.shape) != 4)
        sm_convert_to_srgb(&first, &first, false, sm_buffer_bytes(&header->profile), NULL,
                           &(sm_error){0});
    sm_image_free(&first);
    sm_image_free(&second);
}

void fuzz_picture(sm_bytes file) {
    sm_header header;
    sm_error error = {0};
    if (sm_probe_page(file, (int)(file.size % 3), FUZZ_MAX_PIXELS, &header, NULL, &error)) {
        fuzz_check_header(&header);
        if (file.size % 4 == 0)
            sm_shrink_on_load(&header, TILE_SIDE, TILE_SIDE);
        if (header.scratch <= MOST_SCRATCH)
            decode_twice(file, &header);
    } else {
        fuzz_check_refusal(&error);
    }
    sm_header_clear(&header);
}
