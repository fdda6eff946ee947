#include "server/jobs/intake.h"

#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "kernels/cpu/parallel.h"
#include "kernels/op.h"
#include "server/codecs/adapt.h"
#include "server/codecs/archive.h"
#include "server/codecs/codec.h"
#include "server/codecs/colour.h"

enum { BATCH = 256, BATCH_BYTES = 64 << 20, MOST_LISTED = 10000, FORGET_AFTER = 4 << 20 };

/* In the spool, each is followed by its pixels. */
typedef struct {
    char name[SM_TILE_NAME];
    uint8_t digest[SM_DIGEST], patches[3 * SM_TILE_PATCHES];
    int side;
} record;

typedef struct {
    record record;
    sm_buffer file;
    sm_header header;
    uint8_t *pixels;
    sm_error problem;
} entry;

struct sm_intake {
    const sm_settings *settings;
    int tile_size;
    sm_scheduler *scheduler;
    sm_watch *watch;
    sm_error *error;
    sm_unpacking unpacking;

    entry entries[BATCH];
    int count;
    size_t held, decoding; /* what the batch holds, and what decoding all of it at once would */

    sm_spool spool;
    size_t committed, forgotten; /* offsets in it */
    record current;
    json_t *skipped;
    int unlisted;
};

static size_t pixels_size(int side) {
    return 3 * (size_t)side * side;
}

static bool is_sound(const sm_intake *in) {
    return in->error->code == SM_OK;
}

static bool is_picture(sm_shape shape) {
    return shape.dtype == SM_U8 || shape.dtype == SM_U16;
}

static void make_tile(void *context, int item, int slot) {
    (void)slot;
    entry *e = &((sm_intake *)context)->entries[item];
    const sm_bytes file = sm_buffer_bytes(&e->file);
    sm_image picture = {0};
    sm_watch_check(((sm_intake *)context)->watch, &e->problem);
    if (e->problem.code != SM_OK || !sm_decode(file, &e->header, &picture, &e->problem) ||
        (!is_picture(picture.shape) && !sm_narrow(&picture, &e->problem)))
        return;
    /* It is converted before it shrinks only where flattening would otherwise come first. */
    const bool early = picture.shape.channels != 3;
    if (early)
        sm_convert_to_srgb(&picture, sm_buffer_bytes(&e->header.profile));
    e->pixels = malloc(pixels_size(e->record.side));
    if (e->pixels || sm_fail_memory(&e->problem)) {
        const sm_image tile = sm_tile_image(e->pixels, e->record.side);
        struct sha256_ctx hash;
        sm_tile_pixels(e->pixels, e->record.side, &picture);
        if (!early)
            sm_convert_to_srgb(&tile, sm_buffer_bytes(&e->header.profile));
        sm_tile_patches(e->record.patches, e->pixels, e->record.side);
        sha256_init(&hash);
        sha256_update(&hash, file.size, file.data);
        sha256_digest(&hash, SM_DIGEST, e->record.digest);
    }
    sm_image_free(&picture);
}

static void list_as_skipped(sm_intake *in, const entry *e) {
    char reason[2 * sizeof e->problem.detail];
    sm_copy_as_utf8(reason, e->problem.detail);
    if (json_array_size(in->skipped) == MOST_LISTED ||
        json_array_append_new(in->skipped,
                              json_pack("{ssss}", "name", e->record.name, "reason", reason)) != 0)
        in->unlisted++;
}

static void fail_with(const sm_intake *in, const sm_error *problem) {
    *in->error = *problem;
    if (problem->code == SM_UNSUPPORTED_FORMAT)
        sm_error_append(in->error, ", or a tar, tar.gz or zip of those");
}

static void file_away(sm_intake *in, const entry *e, bool alone) {
    if (e->problem.code == SM_OUT_OF_MEMORY || (e->problem.code != SM_OK && alone))
        fail_with(in, &e->problem);
    else if (e->problem.code != SM_OK)
        list_as_skipped(in, e);
    else if (in->spool.size > in->settings->max_archive)
        sm_error_set(in->error, SM_BODY_TOO_LARGE,
                     "the tiles take more than max_archive allows; send them in parts");
    else if (sm_spool_append(&in->spool, &e->record, sizeof e->record, in->error))
        sm_spool_append(&in->spool, e->pixels, pixels_size(e->record.side), in->error);
}

static void clear_batch(sm_intake *in) {
    for (entry *e = in->entries; e < in->entries + in->count; e++) {
        sm_buffer_free(&e->file);
        sm_buffer_free(&e->header.profile);
        free(e->pixels);
    }
    in->count = 0;
    in->held = in->decoding = 0;
}

static bool run_batch(sm_intake *in, bool alone) {
    if (is_sound(in)) {
        if (sm_scheduler_borrow(in->scheduler, in->decoding, in->watch, in->error))
            sm_parallel(in->count, make_tile, in);
        sm_scheduler_repay(in->scheduler, in->decoding);
        sm_watch_check(in->watch, in->error);
        sm_watch_report(in->watch, in->unpacking.fraction);
    }
    for (int i = 0; i < in->count && is_sound(in); i++)
        file_away(in, &in->entries[i], alone);
    clear_batch(in);
    return is_sound(in);
}

/* A long name keeps its end, where the file's own name is. */
static void copy_name(char to[SM_TILE_NAME], const char *name) {
    const size_t length = strlen(name), most = SM_TILE_NAME / 2 - 1;
    const char *start = name + length - SM_MIN(length, most);
    while (start > name && (*start & 0xc0) == 0x80)
        start++;
    sm_copy_as_utf8(to, start);
}

/* Returns the memory that decoding it takes. */
static size_t probe(const sm_intake *in, entry *e) {
    sm_header *h = &e->header;
    if (!sm_probe(sm_buffer_bytes(&e->file), in->settings->max_pixels, h, &e->problem) ||
        !sm_check_greyable(h->shape, "tile", &e->problem))
        return 0;
    e->record.side = SM_MIN(in->tile_size, SM_MIN(h->shape.width, h->shape.height));
    sm_shrink_on_load(h, 4 * in->tile_size);
    const size_t memory = (1 + !is_picture(h->shape)) * sm_image_size(h->shape) + h->scratch;
    if (memory <= in->settings->max_memory / SM_MOST_INTAKES)
        return memory;
    sm_error_set(&e->problem, SM_IMAGE_TOO_LARGE,
                 "decoding it takes %zu MiB, which is too much of max_memory for a tile",
                 SM_CEIL_DIV(memory, SM_MIB));
    return 0;
}

static bool take_file(void *context, const char *name, sm_buffer *file, const char *problem,
                      sm_error *error) {
    (void)error;
    sm_intake *in = context;
    entry e = {.file = *file};
    *file = (sm_buffer){0};
    copy_name(e.record.name, name);
    if (problem)
        sm_error_set(&e.problem, SM_DAMAGED_IMAGE, "%s", problem);
    const size_t memory = problem ? 0 : probe(in, &e);
    if (in->count == BATCH || in->held > BATCH_BYTES ||
        in->decoding + memory > in->settings->max_memory / SM_MOST_INTAKES)
        run_batch(in, false);
    in->entries[in->count++] = e;
    in->held += e.file.capacity + e.header.profile.capacity + pixels_size(e.record.side);
    in->decoding += memory;
    return is_sound(in);
}

sm_intake *sm_intake_open(const sm_settings *settings, sm_scheduler *scheduler, int tile_size,
                          sm_watch *watch, sm_error *error) {
    sm_intake *in = calloc(1, sizeof *in);
    if (!in || !(in->skipped = json_array())) {
        free(in);
        (void)sm_fail_memory(error);
        return NULL;
    }
    in->settings = settings;
    in->tile_size = tile_size;
    in->scheduler = scheduler;
    in->watch = watch;
    in->error = error;
    in->unpacking = (sm_unpacking){settings->max_body, settings->max_archive, .visit = take_file,
                                   .context = in};
    in->spool.folder = settings->spool_dir;
    return in;
}

void sm_intake_close(sm_intake *in) {
    if (!in)
        return;
    clear_batch(in);
    sm_spool_clear(&in->spool);
    json_decref(in->skipped);
    free(in);
}

static bool unpack(sm_intake *in, const char *name, sm_bytes archive, const sm_spool *source) {
    in->unpacking.source = source;
    if (!sm_unpack(archive, &in->unpacking, in->error) && *name)
        sm_error_append(in->error, " (in `%.100s`)", name);
    return is_sound(in);
}

bool sm_intake_add(sm_intake *in, const char *name, sm_bytes file, const sm_spool *source,
                   bool alone) {
    if (!is_sound(in) || sm_is_archive(file))
        return is_sound(in) && unpack(in, name, file, source);
    sm_buffer copy = {0};
    const bool large = file.size > in->settings->max_body;
    if (large && alone)
        return sm_fail(
            in->error, SM_BODY_TOO_LARGE,
            "the file is no archive, and is larger than the %zu bytes allowed (max_body)",
            in->settings->max_body);
    if (!large && !sm_buffer_append(&copy, file.data, file.size))
        return sm_fail_memory(in->error);
    sm_spool_forget(source);
    return take_file(in, name, &copy, large ? "it is larger than max_body allows" : NULL,
                     in->error) &&
           (!alone || run_batch(in, true));
}

static bool next_tile(void *context, sm_tile *tile, const uint8_t **digest) {
    sm_intake *in = context;
    const record *r = &in->current;
    if (in->committed == in->spool.size || !sm_watch_check(in->watch, in->error))
        return false;
    if (in->committed - in->forgotten > FORGET_AFTER) {
        sm_spool_forget(&in->spool);
        in->forgotten = in->committed;
    }
    const uint8_t *at = sm_spool_bytes(&in->spool).data + in->committed;
    memcpy(&in->current, at, sizeof *r);
    *tile = (sm_tile){0, r->name, r->side, r->patches, at + sizeof *r};
    *digest = r->digest;
    in->committed += sizeof *r + pixels_size(r->side);
    return true;
}

bool sm_intake_commit(sm_intake *in, sm_store *store, const char *library, sm_addition *addition) {
    return run_batch(in, false) && sm_spool_seal(&in->spool, in->error) &&
           store->add(store, library, in->tile_size, (sm_tile_source){next_tile, in}, addition,
                      in->error);
}

json_t *sm_intake_skipped(const sm_intake *in, int *unlisted) {
    *unlisted = in->unlisted;
    return in->skipped;
}
