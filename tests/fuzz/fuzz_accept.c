/* The Accept header. Whatever it says, the reply has a format that can hold the picture. */
#include "server/api/v1/reply_format.h"
#include "tests/fuzz/fuzz.h"

static void choose(const char *accept, sm_shape shape, bool measures) {
    sm_error error;
    const sm_codec *codec = sm_negotiate(accept, shape, measures);
    REQUIRE(!codec || (codec->encode && sm_can_encode(codec, shape, &error)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *accept = fuzz_take_line(&(sm_bytes){data, size});
    choose(accept, (sm_shape){9, 9, 3, SM_U8, false}, false);
    choose(accept, (sm_shape){70000, 1, 4, SM_U16, true}, true);
    choose(accept, (sm_shape){9, 9, 2, SM_F32, false}, false);
    free(accept);
    return 0;
}
