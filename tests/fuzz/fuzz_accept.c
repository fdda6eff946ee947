/* The Accept header. Whatever it says, the reply has a format that can hold the picture. */
#include "server/api/v1/output.h"
#include "tests/fuzz/fuzz.h"

static void choose(const char *accept, sm_shape shape, bool measures) {
    sm_args output;
    sm_delivery delivery;
    sm_error error;
    sm_args_init(&output, sm_output_params);
    REQUIRE(sm_output_choose(&output, accept, shape, measures, &delivery, &error));
    REQUIRE(delivery.json == !delivery.codec);
    REQUIRE(delivery.json ||
            (delivery.codec->encode && sm_can_encode(delivery.codec, shape, &error)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *accept = fuzz_take_line(&(sm_bytes){data, size});
    choose(accept, (sm_shape){9, 9, 3, SM_U8, false}, false);
    choose(accept, (sm_shape){70000, 1, 4, SM_U16, true}, true);
    choose(accept, (sm_shape){9, 9, 2, SM_F32, false}, false);
    free(accept);
    return 0;
}
