/* Whatever the device's JPEG decoder accepts, libjpeg-turbo must accept too, with the same pixels.
 */
#include <string.h>

#include "server/codecs/jpeg.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/jpeg_loops.h"

static void compare(sm_bytes file, sm_header header) {
    header.orientation = SM_UPRIGHT;
    if (file.size % 2)
        sm_shrink_on_load(&header, 5, 1);
    const sm_shape shape = header.shape;
    sm_image actual, expected;
    sm_jpeg_scan scan;
    sm_error error;
    REQUIRE(header.needs_preparing || sm_jpeg_read_scan(file, &scan));
    REQUIRE(sm_image_alloc(&actual, shape, &error) && sm_image_alloc(&expected, shape, &error));
    if (jpeg_decode_in_loops(file, &header, &actual)) {
        REQUIRE(sm_jpeg_decode(file, &header, &expected, NULL, &error));
        for (int y = 0; y < shape.height; y++)
            REQUIRE(memcmp(sm_row(&actual, y), sm_row(&expected, y), sm_row_size(shape)) == 0);
    }
    sm_image_free(&actual);
    sm_image_free(&expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const sm_bytes file = {data, size};
    sm_header header;
    sm_error error;
    if (sm_probe(file, FUZZ_MAX_PIXELS, &header, &error) && header.codec == &sm_jpeg &&
        header.plain)
        compare(file, header);
    sm_header_clear(&header);
    return 0;
}
