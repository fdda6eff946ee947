#include "server/api/v1/tiles.h"

#include "kernels/primitives/resample.h"
#include "server/api/v1/libraries.h"
#include "server/collections/kinds.h"

enum { BODIES = 4 }; /* of the largest size, that sent tiles may grow to */

static const char private_library[] = "tiles";

bool sm_form_has_tiles(const sm_form *form) {
    for (int i = 0; i < form->count; i++)
        if (sm_item_is_tiles(&form->items[i]))
            return true;
    return false;
}

static bool refuse_all(const sm_ingest *ingest, sm_error *error) {
    const sm_skipped skipped = sm_ingest_skipped(ingest);
    return sm_fail(error, SM_TOO_FEW_TILES, "0 of the `tiles` are images (%.100s: %.300s)",
                   skipped.count ? skipped.files->name : "",
                   skipped.count ? skipped.files->problem.detail : "the archive is empty");
}

/* Cells of several proportions get squares. */
static sm_extent largest_cell(const sm_job *job) {
    sm_extent largest = {0};
    bool are_alike = true;
    for (const sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++) {
        if (node->call.op->set_kind != &sm_tile_kind)
            continue;
        const sm_extent own = sm_stated_extent(sm_args_get(&node->call.args, "tile_size"));
        are_alike &= own.width * largest.height == own.height * largest.width;
        largest = (sm_extent){SM_MAX(largest.width, own.width), SM_MAX(largest.height, own.height)};
    }
    const int side = SM_MAX(largest.width, largest.height);
    return are_alike ? largest : (sm_extent){side, side};
}

/* They are kept as large as a library of the default size would keep them, or as the cells are. */
static sm_extent private_size(const sm_job *job) {
    const sm_extent cell = largest_cell(job);
    const int side = SM_MAX(cell.width, cell.height),
              kept = SM_MAX(side, SM_DEFAULT_TILE_SIZE.width);
    return (sm_extent){sm_in_proportion(cell.width, side, kept),
                       sm_in_proportion(cell.height, side, kept)};
}

static bool keep_privately(const sm_exchange *exchange, const sm_form *form, sm_job *job,
                           sm_sent_tiles *sent) {
    const sm_settings *settings = exchange->api->settings;
    sm_addition addition;
    if (!(sent->store = sm_store_open(NULL)))
        return sm_fail_memory(&job->error);
    sm_progress_focus(exchange->cancel, 0, 0.1);
    sm_ingest *ingest = sm_ingest_open(
        settings, sm_scheduler_lender(exchange->api->scheduler), &sm_tile_items, private_size(job),
        SM_MIN(settings->max_archive, BODIES * settings->max_body), exchange->cancel, &job->error);
    for (const sm_item *item = form->items; ingest && item < form->items + form->count; item++)
        if (sm_item_is_tiles(item))
            sm_ingest_add(ingest, item->filename ? item->filename : "", item->value, NULL, false);
    const bool ok = ingest &&
                    sm_commit_tiles(ingest, sent->store, private_library, private_size(job),
                                    &addition, &job->error) &&
                    (addition.added > 0 || refuse_all(ingest, &job->error));
    sent->size = ok ? sm_ingest_size(ingest) : 0;
    sm_count_spooled(exchange, (ptrdiff_t)sent->size);
    sm_ingest_close(ingest);
    return ok && sm_check_spooled(exchange, &job->error);
}

static sm_stored_set *open_view(void *context, const char *name, sm_error *error) {
    sm_store *store = context;
    return (sm_stored_set *)store->view(store, name, error);
}

static bool find_for_node(const sm_exchange *exchange, const sm_form *form, sm_job *job,
                          sm_job_node *node, sm_sent_tiles *kept) {
    const sm_value *named = sm_args_get(&node->call.args, sm_tile_kind.param);
    const bool sent = sm_form_has_tiles(form);
    sm_library library;
    if (named->given && sent)
        return sm_fail(&job->error, SM_BAD_PARAMETER, "give `library` or `tiles`, not both");
    if (!named->given && !sent)
        return sm_fail(&job->error, SM_MISSING_INPUT,
                       "%s needs a `library` (GET /v1/libraries lists them), or `tiles` sent along "
                       "(curl -F image=@FILE -F tiles=@ARCHIVE)",
                       node->call.op->name);
    if (!(sent ? kept->store || keep_privately(exchange, form, job, kept)
               : sm_check_set_name("library", named->text, &job->error)))
        return false;
    sm_store *store = sent ? kept->store : exchange->store;
    node->set = (sm_set_source){open_view, store, sent ? private_library : named->text};
    if (!store->describe(store, node->set.name, &library, &job->error))
        return false;
    node->call.set_size = library.tiles;
    return true;
}

bool sm_find_tiles(const sm_exchange *exchange, const sm_form *form, sm_job *job,
                   sm_sent_tiles *sent) {
    for (sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (node->call.op->set_kind == &sm_tile_kind &&
            !find_for_node(exchange, form, job, node, sent))
            return sm_job_blame(job, node, &job->error);
    return true;
}

void sm_drop_tiles(const sm_exchange *exchange, const sm_sent_tiles *sent) {
    if (!sent->store)
        return;
    sent->store->close(sent->store);
    sm_count_spooled(exchange, -(ptrdiff_t)sent->size);
}
