/* All that a subverted helper could say of a file. */
#include <string.h>

#include "server/codecs/orders.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/picture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sm_summary summary = {0};
    sm_verdict verdict = {0};
    sm_header header = sm_blank_header(&sm_heic, 0);
    sm_error error = {0};
    memcpy(&summary, data, SM_MIN(size, sizeof summary));
    memcpy(&verdict, data, SM_MIN(size, sizeof verdict));
    if (sm_accept_summary(&summary, &header)) {
        header.shape.width = header.shape.height = 1; /* which sm_probe checks */
        fuzz_check_header(&header);
    }
    if (sm_accept_verdict(&verdict, &error))
        REQUIRE(error.code < SM_DEVICE_FAULT && strlen(error.detail) <= sizeof verdict.detail);
    return 0;
}
