/* A tar, tar.gz or zip archive, which must keep to its limits. The same bytes then go through gzip
 * as two streams, and must come out of the windows as they went in. */
#include <stdio.h>

#include "kernels/base/bytes.h"
#include "server/codecs/archive.h"
#include "server/codecs/gzip_stream.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_FILE = 1 << 12, ROOM = 1 << 19, TAR_BLOCK = 512 };

static void mend_tar_checksums(uint8_t *file, size_t size) {
    enum { CHECKSUM = 148, DIGITS = 8, MAGIC = 257 };
    for (uint8_t *block = file; size >= TAR_BLOCK; block += TAR_BLOCK, size -= TAR_BLOCK) {
        if (memcmp(block + MAGIC, "ustar", 5) != 0)
            continue;
        unsigned sum = 0;
        memset(block + CHECKSUM, ' ', DIGITS);
        for (int i = 0; i < TAR_BLOCK; i++)
            sum += block[i];
        snprintf((char *)block + CHECKSUM, DIGITS, "%06o", sum);
    }
}

static bool visit(void *total, const char *name, sm_buffer *file, const char *problem,
                  sm_error *error) {
    (void)error;
    REQUIRE(strlen(name) < 3 * (size_t)ROOM);
    REQUIRE(problem ? file->size == 0 : file->size <= MAX_FILE);
    *(size_t *)total += file->size;
    return true;
}

static void unpack(sm_bytes archive) {
    size_t total = 0;
    sm_unpacking how = {MAX_FILE, ROOM, .visit = visit, .context = &total};
    sm_error error = {0};
    if (!sm_unpack(archive, &how, &error))
        fuzz_check_refusal(&error);
    REQUIRE(how.room <= ROOM && total <= ROOM - how.room);
}

/* One stored block holds up to 65,535 bytes. */
static void append_gzip(sm_buffer *to, sm_bytes part) {
    const uint16_t length[] = {part.size, ~part.size};
    const uint32_t trailer[] = {crc32(0, part.data, part.size), part.size};
    REQUIRE(sm_buffer_append(to, "\x1f\x8b\x08\0\0\0\0\0\0\0\1", 11) &&
            sm_buffer_append(to, length, sizeof length) &&
            sm_buffer_append(to, part.data, part.size) &&
            sm_buffer_append(to, trailer, sizeof trailer));
}

static void pass_through_gzip(sm_bytes plain) {
    sm_buffer packed = {0};
    sm_gzip_stream w;
    sm_bytes window;
    append_gzip(&packed, (sm_bytes){plain.data, plain.size / 3});
    append_gzip(&packed, sm_skip(plain, plain.size / 3));
    REQUIRE(sm_gzip_stream_open(&w, sm_buffer_bytes(&packed), NULL, NULL, plain.size));
    REQUIRE(sm_gzip_stream_next(&w, &window));
    REQUIRE(window.size == plain.size && memcmp(window.data, plain.data, plain.size) == 0);
    REQUIRE(sm_gzip_stream_next(&w, &window) && window.size == 0);
    sm_gzip_stream_close(&w);
    unpack(sm_buffer_bytes(&packed));
    sm_buffer_free(&packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *file = fuzz_copy((sm_bytes){data, size});
    mend_tar_checksums(file, size);
    if (sm_is_archive((sm_bytes){file, size})) {
        unpack((sm_bytes){file, size});
        pass_through_gzip((sm_bytes){file, SM_MIN(size, UINT16_MAX)});
    }
    free(file);
    return 0;
}
