/* A PNG whose checksums are mended first, so that a mutation gets past them. */
#include <libdeflate.h>

#include "kernels/base/bytes.h"
#include "tests/fuzz/picture.h"

enum { SIGNATURE = 8, FRAME = 12 };

static void mend_checksums(uint8_t *file, size_t size) {
    for (size_t at = SIGNATURE; at + FRAME <= size;) {
        const size_t length = sm_read_number(file + at, 4, true);
        if (length > size - at - FRAME)
            return;
        sm_write_big32(file + at + 8 + length, libdeflate_crc32(0, file + at + 4, 4 + length));
        at += FRAME + length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *file = fuzz_copy((sm_bytes){data, size});
    mend_checksums(file, size);
    fuzz_picture((sm_bytes){file, size});
    free(file);
    return 0;
}
