/* A file in any image format, or in none. */
#include "tests/fuzz/picture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_picture((sm_bytes){data, size});
    return 0;
}
