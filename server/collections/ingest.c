#include "server/collections/ingest.h"

#include <gnutls/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/runtime/cpu/parallel.h"
#include "kernels/runtime/op.h"
#include "server/codecs/adapt.h"
#include "server/codecs/archive.h"

enum { BATCH = 256, BATCH_BYTES = 64 << 20, MOST_LISTED = 10000, FORGET_AFTER = 4 << 20 };

/* In the spool, each is followed by what was made, and then by the file. */
typedef struct {
    char name[SM_TILE_NAME];
    uint8_t digest[SM_DIGEST];
    size_t made, file;
} record;

typedef struct {
    record record;
    sm_buffer file;
    sm_raw_item item;
} entry;

struct sm_ingest {
    const sm_settings *settings;
    const sm_item_kind *kind;
    sm_extent extent;
    size_t room; /* for the spool */
    sm_lender lender;
    sm_item_maker maker;
    sm_cancel_token *cancel;
    sm_error *error;
    sm_unpacking unpacking;
    const char *archive; /* the name of the one that is being unpacked */

    entry entries[BATCH];
    int count;
    size_t held, decoding;     /* what the batch holds, and what decoding all of it at once would */
    size_t incoming, borrowed; /* by a file that has yet to join it; and in all */

    sm_spool spool;
    size_t committed, forgotten; /* offsets in it */
    record current;
    sm_buffer skipped; /* of sm_skipped_file */
    int unlisted;
};

static bool is_sound(const sm_ingest *in) {
    return in->error->code == SM_OK;
}

static bool is_picture(sm_shape shape) {
    return shape.dtype == SM_U8 || shape.dtype == SM_U16;
}

static void decode_and_make(const sm_ingest *in, sm_raw_item *item) {
    sm_image picture = {0};
    if (sm_decode(item->file, &item->header, &picture, in->cancel, &item->problem) &&
        (is_picture(picture.shape) || sm_narrow(&picture, in->cancel, &item->problem))) {
        in->kind->make(item, &picture, in->cancel);
        sm_image_free(&picture);
    }
}

/* All that is done for an entry on the host's cores. */
static void prepare_entry(void *context, int index, int slot) {
    (void)slot;
    sm_ingest *in = context;
    entry *e = &in->entries[index];
    sm_raw_item *item = &e->item;
    if (item->problem.code != SM_OK || !sm_cancel_check(in->cancel, &item->problem))
        return;
    item->file = sm_buffer_bytes(&e->file);
    e->record.made = item->size;
    e->record.file = in->kind->keeps_files ? e->file.size : 0;
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, e->file.data, e->file.size, e->record.digest) < 0)
        sm_error_set(&item->problem, SM_INTERNAL, "GnuTLS gives no SHA-256");
    else if (!(item->made = calloc(1, item->size)))
        (void)sm_fail_memory(&item->problem);
    else if (!in->maker.make)
        decode_and_make(in, item);
}

static void make_items(sm_ingest *in) {
    sm_raw_item *sound[BATCH];
    int count = 0;
    sm_parallel(in->count, prepare_entry, in);
    for (entry *e = in->entries; e < in->entries + in->count; e++)
        if (e->item.problem.code == SM_OK)
            sound[count++] = &e->item;
    if (in->maker.make && count > 0)
        in->maker.make(in->maker.context, sound, count, in->error);
}

static void list_as_skipped(sm_ingest *in, const entry *e) {
    sm_skipped_file file = {.problem = e->item.problem};
    memcpy(file.name, e->record.name, sizeof file.name);
    if (in->skipped.size == MOST_LISTED * sizeof file ||
        !sm_buffer_append(&in->skipped, &file, sizeof file))
        in->unlisted++;
}

/* A file is not skipped for what is no fault of its own. */
static bool is_the_daemons(sm_code problem) {
    return problem == SM_QUEUE_FULL || problem == SM_NOT_READY || problem == SM_OUT_OF_MEMORY ||
           problem == SM_DEVICE_FAULT || problem == SM_INTERNAL;
}

static void file_away(sm_ingest *in, const entry *e, bool alone) {
    if (is_the_daemons(e->item.problem.code) || (e->item.problem.code != SM_OK && alone))
        *in->error = e->item.problem;
    else if (e->item.problem.code != SM_OK)
        list_as_skipped(in, e);
    else if (in->spool.size > in->room)
        sm_error_set(in->error, SM_BODY_TOO_LARGE,
                     "the %ss take more than the %zu bytes allowed (%s); add them to a %s in parts",
                     in->kind->noun, in->room,
                     in->room < in->settings->max_archive ? "4 times max_body" : "max_archive",
                     in->kind->keeps_files ? "collection" : "library");
    else if (sm_spool_append(&in->spool, &e->record, sizeof e->record, in->error) &&
             sm_spool_append(&in->spool, e->item.made, e->record.made, in->error) && e->record.file)
        sm_spool_append(&in->spool, e->file.data, e->record.file, in->error);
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
        sm_header_clear(&e->item.header);
        free(e->item.made);
    }
    in->count = 0;
    in->held = in->decoding = 0;
    cover(in, SM_MIN(in->incoming, in->borrowed));
}

static bool run_batch(sm_ingest *in, bool alone) {
    if (is_sound(in)) {
        if (cover(in, in->held + in->decoding + in->incoming))
            make_items(in);
        sm_cancel_check(in->cancel, in->error);
        sm_progress_report(in->cancel, in->unpacking.fraction);
    }
    for (int i = 0; i < in->count && is_sound(in); i++)
        file_away(in, &in->entries[i], alone);
    clear_batch(in);
    return is_sound(in);
}

static bool make_room(sm_ingest *in, size_t size) {
    const size_t most_held = in->maker.make ? SM_MIN(BATCH_BYTES, share_of(in) / 4) : BATCH_BYTES;
    return (in->count < BATCH && in->held <= most_held &&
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

static size_t size_of(const entry *e) {
    return e->file.size + e->item.header.profile.size + e->item.size;
}

/* Returns the memory that decoding it takes. */
static size_t probe(const sm_ingest *in, entry *e) {
    sm_raw_item *item = &e->item;
    const sm_header *h = &item->header;
    if (!sm_probe_page(sm_buffer_bytes(&e->file), 0, in->settings->max_pixels, &item->header,
                       in->cancel, &item->problem) ||
        !sm_check_greyable(h->shape, in->kind->noun, &item->problem))
        return 0;
    item->original = sm_upright_shape(h->shape, h->orientation);
    in->kind->plan(item);
    if (in->maker.make)
        return 0;
    const size_t memory = (1 + !is_picture(h->shape)) * sm_image_size(h->shape) + h->scratch;
    if (size_of(e) + memory <= share_of(in))
        return memory;
    sm_error_set(&item->problem, SM_IMAGE_TOO_LARGE,
                 "decoding it takes %zu MiB, which is too much of max_memory for a %s; that would "
                 "have to be %zuM",
                 SM_CEIL_DIV(memory, SM_MIB), in->kind->noun,
                 SM_CEIL_DIV(size_of(e) + memory, SM_MIB) * SM_MOST_INGESTS);
    item->size = 0;
    return 0;
}

static bool take_file(void *context, const char *name, sm_buffer *file, const char *problem,
                      sm_error *error) {
    (void)error;
    sm_ingest *in = context;
    entry e = {.file = *file, .item.extent = in->extent};
    *file = (sm_buffer){0};
    if (in->kind->name(e.record.name, name, &e.item.problem) && problem)
        sm_error_set(&e.item.problem,
                     problem == sm_too_large_a_file ? SM_IMAGE_TOO_LARGE : SM_DAMAGED_IMAGE, "%s",
                     problem);
    const size_t memory = e.item.problem.code != SM_OK ? 0 : probe(in, &e);
    if (e.item.problem.code != SM_OK) {
        sm_buffer_free(&e.file);
        sm_header_clear(&e.item.header);
    }
    make_room(in, size_of(&e) + memory);
    in->entries[in->count++] = e;
    in->incoming = 0;
    in->held += size_of(&e);
    in->decoding += memory;
    return is_sound(in);
}

/* A key begins with the archive's own folder, and lacks the ./ that tar puts before names. */
static bool take_unpacked(void *context, const char *name, sm_buffer *file, const char *problem,
                          sm_error *error) {
    const sm_ingest *in = context;
    const char *slash = strrchr(in->archive, '/');
    char key[2 * SM_TILE_NAME];
    snprintf(key, sizeof key, "%.*s%s", slash ? (int)(slash + 1 - in->archive) : 0, in->archive,
             name + 2 * (strncmp(name, "./", 2) == 0));
    return take_file(context, in->kind->keeps_files ? key : name, file, problem, error);
}

sm_ingest *sm_ingest_open(const sm_settings *settings, sm_lender lender, const sm_item_kind *kind,
                          sm_extent extent, size_t room, sm_cancel_token *cancel, sm_error *error) {
    sm_ingest *in = calloc(1, sizeof *in);
    if (!in) {
        (void)sm_fail_memory(error);
        return NULL;
    }
    in->settings = settings;
    in->kind = kind;
    in->extent = extent;
    in->room = room;
    in->lender = lender;
    in->cancel = cancel;
    in->error = error;
    in->unpacking = (sm_unpacking){SM_MIN(settings->max_body, share_of(in)),
                                   settings->max_archive,
                                   .cancel = cancel,
                                   .expect = expect_file,
                                   .visit = take_unpacked,
                                   .context = in};
    in->spool.folder = settings->spool_dir;
    return in;
}

void sm_ingest_delegate(sm_ingest *in, sm_item_maker maker) {
    in->maker = maker;
}

void sm_ingest_close(sm_ingest *in) {
    if (!in)
        return;
    in->incoming = 0;
    clear_batch(in);
    sm_spool_clear(&in->spool);
    sm_buffer_free(&in->skipped);
    free(in);
}

static bool unpack(sm_ingest *in, const char *name, sm_bytes archive, const sm_spool *source) {
    in->unpacking.source = source;
    in->archive = name;
    if (!sm_unpack(archive, &in->unpacking, in->error) && *name)
        sm_error_append(in->error, " (in `%.100s`)", name);
    return is_sound(in);
}

static bool add_file(sm_ingest *in, const char *name, sm_bytes file, const sm_spool *source,
                     bool alone) {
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

bool sm_ingest_add(sm_ingest *in, const char *name, sm_bytes file, const sm_spool *source,
                   bool alone) {
    if (!is_sound(in) || sm_is_archive(file))
        return is_sound(in) && unpack(in, name, file, source);
    if (!add_file(in, name, file, source, alone) && in->error->code == SM_UNSUPPORTED_FORMAT)
        sm_error_append(in->error, ", or a tar, tar.gz or zip of those");
    return is_sound(in);
}

bool sm_ingest_one(sm_ingest *in, const char *name, sm_bytes file) {
    return add_file(in, name, file, NULL, true);
}

bool sm_ingest_finish(sm_ingest *in) {
    return run_batch(in, false) && sm_spool_seal(&in->spool, in->error);
}

bool sm_ingest_next(sm_ingest *in, sm_made_item *item) {
    const record *r = &in->current;
    if (in->committed == in->spool.size || !sm_cancel_check(in->cancel, in->error))
        return false;
    if (in->committed - in->forgotten > FORGET_AFTER) {
        sm_spool_forget(&in->spool);
        in->forgotten = in->committed;
    }
    const uint8_t *at = sm_spool_bytes(&in->spool).data + in->committed;
    memcpy(&in->current, at, sizeof *r);
    *item = (sm_made_item){
        r->name, r->digest, {at + sizeof *r, r->made}, {at + sizeof *r + r->made, r->file}};
    in->committed += sizeof *r + r->made + r->file;
    return true;
}

size_t sm_ingest_size(const sm_ingest *in) {
    return in->spool.size;
}

sm_skipped sm_ingest_skipped(const sm_ingest *in) {
    return (sm_skipped){(const sm_skipped_file *)in->skipped.data,
                        (int)(in->skipped.size / sizeof(sm_skipped_file)), in->unlisted};
}
