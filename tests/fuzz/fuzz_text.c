/* Base64, and the names that clients choose, on their way into JSON. */
#include <jansson.h>

#include "kernels/base/base64.h"
#include "kernels/base/text.h"
#include "tests/fuzz/fuzz.h"

static void decode_in_place_and_apart(sm_bytes text) {
    uint8_t *in_place = fuzz_copy(text), *apart = malloc(text.size / 4 * 3 + 3);
    const ptrdiff_t size = sm_base64_decode(apart, text);
    REQUIRE(sm_base64_decode(in_place, (sm_bytes){in_place, text.size}) == size);
    REQUIRE(size < 0 || memcmp(in_place, apart, size) == 0);
    free(in_place);
    free(apart);
}

static void encode_and_decode(sm_bytes bytes) {
    sm_buffer text = {0};
    REQUIRE(sm_write_base64(&text, bytes, NULL));
    REQUIRE(sm_base64_decode(text.data, sm_buffer_bytes(&text)) == (ptrdiff_t)bytes.size);
    REQUIRE(memcmp(text.data, bytes.data, bytes.size) == 0);
    sm_buffer_free(&text);
}

/* jansson is the judge of UTF-8 and of JSON. */
static void quote(const char *name) {
    char *utf8 = malloc(2 * strlen(name) + 1);
    sm_buffer text = {0};
    json_t *as_it_is = json_string(name);
    REQUIRE(sm_is_utf8(name) == (as_it_is != NULL));
    sm_copy_as_utf8(utf8, name);
    REQUIRE(sm_write_string(&text, utf8));
    json_t *read = json_loadb((char *)text.data, text.size, JSON_DECODE_ANY, NULL);
    REQUIRE(read && strcmp(json_string_value(read), as_it_is ? name : utf8) == 0);
    json_decref(read);
    json_decref(as_it_is);
    sm_buffer_free(&text);
    free(utf8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sm_bytes input = {data, size};
    decode_in_place_and_apart(input);
    encode_and_decode(input);
    char *name = fuzz_take_line(&input);
    quote(name);
    free(name);
    return 0;
}
