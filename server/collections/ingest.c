#include "server/collections/ingest.h"

#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "kernels/runtime/cpu/parallel.h"
#include "kernels/runtime/op.h"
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

struct sm_ingest {
    const sm_settings *settings;
    int tile_size;
    size_t room; /* for the spool */
    sm_lender lender;
    sm_cancel_token *cancel;
    sm_error *error;
    sm_unpacking unpacking;

    entry entries[BATCH];
    int count;
    size_t held, decoding;     /* what the batch holds, and what decoding all of it at once would */
    size_t incoming, borrowed; /* by a file that has yet to join it; and in all */

    sm_spool spool;
    size_t committed, forgotten; /* offsets in it */
    record current;
    json_t *skipped;
    int unlisted;
};

static size_t pixels_size(int side) {
    return 3 * (size_t)side * side;
}

static bool is_sound(const sm_ingest *in) {
    return in->error->code == SM_OK;
}

static bool is_picture(sm_shape shape) {
    return shape.dtype == SM_U8 || shape.dtype == SM_U16;
}

static void make_tile(void *context, int item, int slot) {
    (void)slot;
    entry *e = &((sm_ingest *)context)->entries[item];
    const sm_bytes file = sm_buffer_bytes(&e->file);
    sm_image picture = {0};
    const sm_cancel_token *cancel = ((sm_ingest *)context)->cancel;
    sm_cancel_check(cancel, &e->problem);
    if (e->problem.code != SM_OK || !sm_decode(file, &e->header, &picture, cancel, &e->problem) ||
        (!is_picture(picture.shape) && !sm_narrow(&picture, cancel, &e->problem)))
        return;
    /* A picture is converted before it shrinks only where flattening would otherwise come first. */
    const bool early = picture.shape.channels != 3;
    const sm_bytes profile = sm_buffer_bytes(&e->header.profile);
    if (early && sm_colours(picture.shape) % 2 == 1)
        sm_convert_to_srgb(&picture, &picture, false, profile, cancel, &e->problem);
    e->pixels = malloc(pixels_size(e->record.side));
    if (e->pixels || sm_fail_memory(&e->problem)) {
        const sm_image tile = sm_tile_image(e->pixels, e->record.side);
        sm_tile_pixels(e->pixels, e->record.side, &picture, cancel);
        if (!early)
            sm_convert_to_srgb(&tile, &tile, false, profile, cancel, &e->problem);
        sm_tile_patches(e->record.patches, e->pixels, e->record.side);
        if (gnutls_hash_fast(GNUTLS_DIG_SHA256, file.data, file.size, e->record.digest) < 0)
            sm_error_set(&e->problem, SM_INTERNAL, "GnuTLS gives no SHA-256");
    }
    sm_image_free(&picture);
}

static void list_as_skipped(sm_ingest *in, const entry *e) {
    char reason[2 * sizeof e->problem.detail];
    sm_copy_as_utf8(reason, e->problem.detail);
    if (json_array_size(in->skipped) == MOST_LISTED ||
        json_array_append_new(in->skipped,
                              json_pack("{ssss}", "name", e->record.name, "reason", reason)) != 0)
        in->unlisted++;
}

static void fail_with(const sm_ingest *in, const sm_error *problem) {
    *in->error = *problem;
    if (problem->code == SM_UNSUPPORTED_FORMAT)
        sm_error_append(in->error, ", or a tar, tar.gz or zip of those");
}

static void file_away(sm_ingest *in, const entry *e, bool alone) {
    if (e->problem.code == SM_OUT_OF_MEMORY || (e->problem.code != SM_OK && alone))
        fail_with(in, &e->problem);
    else if (e->problem.code != SM_OK)
        list_as_skipped(in, e);
    else if (in->spool.size > in->room)
        sm_error_set(
            in->error, SM_BODY_TOO_LARGE,
            "the tiles take more than the %zu bytes allowed (%s); add them to a library in parts",
            in->room, in->room < in->settings->max_archive ? "4 times max_body" : "max_archive");
    else if (sm_spool_append(&in->spool, &e->record, sizeof e->record, in->error))
        sm_spool_append(&in->spool, e->pixels, pixels_size(e->record.side), in->error);
}

/* No ingest borrows more than this, so they never wait for each other. */
static size_t share_of(const sm_ingest *in) {
    return in->settings->max_memory / SM_MOST_INGESTS;
}

/* Borrows or repays, to have `size` in all. */
static bool cover(sm_ingest *in, size_t size) {
    const size_t before = in->borrowed;
    in->borrowed = size;
    if (size < before)
        in->lender.repay(in->lender.context, before - size);
    return size <= before ||
           in->lender.borrow(in->lender.context, size - before, in->cancel, in->error);
}

static void clear_batch(sm_ingest *in) {
    for (entry *e = in->entries; e < in->entries + in->count; e++) {
        sm_buffer_free(&e->file);
        sm_header_clear(&e->header);
        free(e->pixels);
    }
    in->count = 0;
    in->held = in->decoding = 0;
    cover(in, SM_MIN(in->incoming, in->borrowed));
}

static bool run_batch(sm_ingest *in, bool alone) {
    if (is_sound(in)) {
        if (cover(in, in->held + in->decoding + in->incoming))
            sm_parallel(in->count, make_tile, in);
        sm_cancel_check(in->cancel, in->error);
        sm_progress_report(in->cancel, in->unpacking.fraction);
    }
    for (int i = 0; i < in->count && is_sound(in); i++)
        file_away(in, &in->entries[i], alone);
    clear_batch(in);
    return is_sound(in);
}

static bool make_room(sm_ingest *in, size_t size) {
    return (in->count < BATCH && in->held <= BATCH_BYTES &&
            in->held + in->decoding + size <= share_of(in)) ||
           run_batch(in, false);
}

static bool expect_file(void *context, size_t size) {
    sm_ingest *in = context;
    if (!make_room(in, size))
        return false;
    in->incoming = size;
    return cover(in, in->held + size);
}

/* A long name keeps its end, where the file's own name is. */
static void copy_name(char to[SM_TILE_NAME], const char *name) {
    const size_t length = strlen(name), most = SM_TILE_NAME / 2 - 1;
    const char *start = name + length - SM_MIN(length, most);
    while (start > name && (*start & 0xc0) == 0x80)
        start++;
    sm_copy_as_utf8(to, start);
}

static size_t size_of(const entry *e) {
    return e->file.size + e->header.profile.size + pixels_size(e->record.side);
}

/* Returns the memory that decoding it takes. */
static size_t probe(const sm_ingest *in, entry *e) {
    sm_header *h = &e->header;
    if (!sm_probe_page(sm_buffer_bytes(&e->file), 0, in->settings->max_pixels, h, in->cancel,
                       &e->problem) ||
        !sm_check_greyable(h->shape, "tile", &e->problem))
        return 0;
    e->record.side = SM_MIN(in->tile_size, SM_MIN(h->shape.width, h->shape.height));
    sm_shrink_on_load(h, 4 * in->tile_size, 4 * in->tile_size);
    const size_t memory = (1 + !is_picture(h->shape)) * sm_image_size(h->shape) + h->scratch;
    if (size_of(e) + memory <= share_of(in))
        return memory;
    e->record.side = 0;
    sm_error_set(&e->problem, SM_IMAGE_TOO_LARGE,
                 "decoding it takes %zu MiB, which is too much of max_memory for a tile",
                 SM_CEIL_DIV(memory, SM_MIB));
    return 0;
}

static bool take_file(void *context, const char *name, sm_buffer *file, const char *problem,
                      sm_error *error) {
    (void)error;
    sm_ingest *in = context;
    entry e = {.file = *file};
    *file = (sm_buffer){0};
    copy_name(e.record.name, name);
    if (problem)
        sm_error_set(&e.problem,
                     problem == sm_too_large_a_file ? SM_IMAGE_TOO_LARGE : SM_DAMAGED_IMAGE, "%s",
                     problem);
    const size_t memory = problem ? 0 : probe(in, &e);
    if (e.problem.code != SM_OK) {
        sm_buffer_free(&e.file);
        sm_header_clear(&e.header);
    }
    make_room(in, size_of(&e) + memory);
    in->entries[in->count++] = e;
    in->incoming = 0;
    in->held += size_of(&e);
    in->decoding += memory;
    return is_sound(in);
}

sm_ingest *sm_ingest_open(const sm_settings *settings, sm_lender lender, int tile_size, size_t room,
                          sm_cancel_token *cancel, sm_error *error) {
    sm_ingest *in = calloc(1, sizeof *in);
    if (!in || !(in->skipped = json_array())) {
        free(in);
        (void)sm_fail_memory(error);
        return NULL;
    }
    in->settings = settings;
    in->tile_size = tile_size;
    in->room = room;
    in->lender = lender;
    in->cancel = cancel;
    in->error = error;
    in->unpacking = (sm_unpacking){SM_MIN(settings->max_body, share_of(in)),
                                   settings->max_archive,
                                   .cancel = cancel,
                                   .expect = expect_file,
                                   .visit = take_file,
                                   .context = in};
    in->spool.folder = settings->spool_dir;
    return in;
}

void sm_ingest_close(sm_ingest *in) {
    if (!in)
        return;
    in->incoming = 0;
    clear_batch(in);
    sm_spool_clear(&in->spool);
    json_decref(in->skipped);
    free(in);
}

static bool unpack(sm_ingest *in, const char *name, sm_bytes archive, const sm_spool *source) {
    in->unpacking.source = source;
    if (!sm_unpack(archive, &in->unpacking, in->error) && *name)
        sm_error_append(in->error, " (in `%.100s`)", name);
    return is_sound(in);
}

bool sm_ingest_add(sm_ingest *in, const char *name, sm_bytes file, const sm_spool *source,
                   bool alone) {
    if (!is_sound(in) || sm_is_archive(file))
        return is_sound(in) && unpack(in, name, file, source);
    sm_buffer copy = {0};
    const bool large = file.size > in->unpacking.max_file;
    if (alone && file.size > in->settings->max_body)
        return sm_fail(
            in->error, SM_BODY_TOO_LARGE,
            "the file is no archive, and is larger than the %zu bytes allowed (max_body)",
            in->settings->max_body);
    if (!large && !expect_file(in, file.size))
        return false;
    if (!large && !sm_buffer_append(&copy, file.data, file.size))
        return sm_fail_memory(in->error);
    sm_spool_forget(source);
    return take_file(in, name, &copy, large ? sm_too_large_a_file : NULL, in->error) &&
           (!alone || run_batch(in, true));
}

static bool next_tile(void *context, sm_tile *tile, const uint8_t **digest) {
    sm_ingest *in = context;
    const record *r = &in->current;
    if (in->committed == in->spool.size || !sm_cancel_check(in->cancel, in->error))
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

bool sm_ingest_commit(sm_ingest *in, sm_store *store, const char *library, sm_addition *addition) {
    return run_batch(in, false) && sm_spool_seal(&in->spool, in->error) &&
           store->add(store, library, in->tile_size, (sm_tile_source){next_tile, in}, addition,
                      in->error);
}

size_t sm_ingest_size(const sm_ingest *in) {
    return in->spool.size;
}

json_t *sm_ingest_skipped(const sm_ingest *in, int *unlisted) {
    *unlisted = in->unlisted;
    return in->skipped;
}
