#include "server/codecs/stb.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "server/codecs/stoppable.h"

enum { MOST_BLOCKS = 16 };

static _Thread_local struct {
    sm_bytes file;
    size_t at;
    const char *buffer; /* its own, which it may fill with less than it asks for */
    jmp_buf escape;
    void *blocks[MOST_BLOCKS];
} fence;

static void *take(size_t size) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (!fence.blocks[i]) {
            sm_shield(true);
            fence.blocks[i] = calloc(size, 1);
            sm_shield(false);
            return fence.blocks[i];
        }
    }
    return NULL;
}

static void give(void *block) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        if (fence.blocks[i] == block) {
            sm_shield(true);
            free(block);
            fence.blocks[i] = NULL;
            sm_shield(false);
            return;
        }
    }
}

#ifdef __clang_analyzer__ /* its code is not ours to mend */
#include <stb/stb_image.h>
void *(*const sm_stb_takes)(size_t) = take;
#else
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_TGA
#define STBI_ONLY_HDR
#define STBI_NO_STDIO
#define STBI_MAX_DIMENSIONS SM_MAX_SIDE
#define STBI_ASSERT(condition) ((condition) ? (void)0 : longjmp(fence.escape, 1))
#define STBI_MALLOC take
#define STBI_FREE give
#define STBI_REALLOC(block, size) NULL /* none of these formats needs it */
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>
#endif

static int read_bytes(void *unused, char *to, int wanted) {
    (void)unused;
    const size_t size = SM_MIN((size_t)wanted, fence.file.size - fence.at);
    fence.buffer = fence.buffer ? fence.buffer : to;
    if (size < (to == fence.buffer ? 1 : (size_t)wanted))
        longjmp(fence.escape, 1);
    memcpy(to, fence.file.data + fence.at, size);
    fence.at += size;
    return (int)size;
}

static void skip_bytes(void *unused, int count) {
    (void)unused;
    fence.at += SM_MIN((size_t)count, fence.file.size - fence.at);
}

static int is_at_end(void *unused) {
    (void)unused;
    return fence.at == fence.file.size;
}

static void give_all(void) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        free(fence.blocks[i]);
        fence.blocks[i] = NULL;
    }
}

static bool measure(sm_bytes file, sm_shape *shape) {
    *shape = (sm_shape){0};
    const bool ok = !setjmp(fence.escape) &&
                    stbi_info_from_memory(file.data, (int)SM_MIN(file.size, INT32_MAX),
                                          &shape->width, &shape->height, &shape->channels);
    give_all();
    return ok;
}

bool sm_stb_probe(sm_bytes file, sm_header *header, sm_error *error) {
    sm_shape *shape = &header->shape;
    if (!measure(file, shape))
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the %s is damaged, or of a kind that cannot be read; save it as PNG",
                       header->codec->title);

    shape->alpha = shape->channels % 2 == 0;
    shape->dtype = header->codec == &sm_hdr ? SM_F32 : SM_U8;
    header->scratch = (size_t)shape->width * shape->height * sm_pixel_size(*shape);
    return true;
}

static bool load(const sm_image *to) {
    static const stbi_io_callbacks io = {read_bytes, skip_bytes, is_at_end};
    const sm_shape s = to->shape;
    int width = 0, height = 0, stored;
    const uint8_t *pixels =
        s.dtype == SM_F32
            ? (void *)stbi_loadf_from_callbacks(&io, NULL, &width, &height, &stored, s.channels)
            : (void *)stbi_load_from_callbacks(&io, NULL, &width, &height, &stored, s.channels);
    const bool ok = pixels && width == s.width && height == s.height;
    for (int y = 0; ok && y < height; y++)
        memcpy(sm_row(to, y), pixels + (size_t)y * sm_row_size(s), sm_row_size(s));
    return ok;
}

typedef struct {
    const sm_image *to;
    enum { CUT_SHORT, REFUSED, LOADED } outcome;
} loading;

static void load_within_fence(void *context) {
    loading *l = context;
    if (!setjmp(fence.escape))
        l->outcome = load(l->to) ? LOADED : REFUSED;
}

bool sm_stb_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)header;
    loading l = {to, CUT_SHORT};
    fence.file = file;
    fence.at = 0;
    fence.buffer = NULL;
    sm_run_stoppable(cancel, load_within_fence, &l);
    give_all();
    if (l.outcome == CUT_SHORT)
        return sm_fail_damaged(error, "file");
    return l.outcome == LOADED ||
           sm_fail(error, SM_DAMAGED_IMAGE,
                   "the file is damaged, or of a kind that cannot be read (%s); save it as PNG",
                   stbi_failure_reason());
}
