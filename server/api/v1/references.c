#include "server/api/v1/references.h"

#include <string.h>

#include "server/api/v1/libraries.h"
#include "server/collections/kinds.h"

const sm_param sm_reference_param = {
    "reference", SM_PARAM_TEXT, .help = "A stored picture in place of other, as COLLECTION/KEY."};

bool sm_takes_reference(const sm_op *op) {
    return sm_input_find(op, "other") >= 0;
}

bool sm_add_reference(sm_job *job, const char *name, const char *reference) {
    for (const sm_job_file *file = job->files; file < job->files + job->file_count; file++)
        if (strcmp(file->name, name) == 0)
            return (file->stored.path && strcmp(file->stored.path, reference) == 0) ||
                   sm_fail(&job->error, SM_BAD_PARAMETER,
                           "give `%.130s` or `reference`, and only once", name);
    sm_job_file *file = sm_job_add_file(job, name, (sm_bytes){0});
    if (file)
        file->stored.path = reference;
    return file;
}

bool sm_needs_collections(const sm_job *job) {
    bool needs = sm_job_takes(job, &sm_collection_kind);
    for (int i = 0; i < job->file_count; i++)
        needs |= job->files[i].stored.path != NULL;
    return needs;
}

typedef struct {
    const sm_exchange *exchange;
    sm_job_file *file;
    size_t held; /* by the job's references so far */
    sm_error *error;
} fetching;

/* The cache knows a picture by its contents, so a replaced one cannot be taken for its successor;
 * and by its collection, or a quick reply would tell that another namespace has it too. */
static void keep_file(void *context, const sm_stored_image *image) {
    fetching *f = context;
    const sm_settings *settings = f->exchange->api->settings;
    const size_t size = image->file.size;
    uint64_t words[SM_DIGEST / sizeof(uint64_t)];
    memcpy(words, image->digest, sizeof words);
    f->file->stored.key =
        (sm_cache_key){words[0] | UINT64_C(1) << 63, 0, words[1] ^ image->collection};
    if (f->held > 0 && f->held + size > settings->max_body)
        sm_error_set(f->error, SM_BODY_TOO_LARGE,
                     "the references take over %zu bytes together (max_body); use fewer",
                     settings->max_body);
    else if (!sm_may_upload(f->exchange, 0, settings->max_body))
        sm_error_set(f->error, SM_OUT_OF_MEMORY,
                     "too many large pictures are waiting (max_memory); try again shortly");
    else if (sm_buffer_append(&f->file->stored.file, image->file.data, size) ||
             sm_fail_memory(f->error))
        sm_count_upload(f->exchange, (ptrdiff_t)size);
    f->held += size;
    f->file->bytes = sm_buffer_bytes(&f->file->stored.file);
}

static bool fetch(sm_store *store, fetching *f) {
    const char *path = f->file->stored.path, *slash = strchr(path, '/');
    char name[SM_LIBRARY_NAME + 2];
    if (!slash)
        return sm_fail(f->error, SM_BAD_PARAMETER,
                       "`reference` cannot be \"%.60s\"; it takes COLLECTION/KEY", path);
    snprintf(name, sizeof name, "%.*s", (int)(slash - path), path);
    return sm_check_set_name("collection", name, f->error) && sm_check_key(slash + 1, f->error) &&
           sm_read_image(store, name, slash + 1, keep_file, f, f->error);
}

static sm_stored_set *open_view(void *store, const char *name, sm_error *error) {
    return (sm_stored_set *)sm_view_collection(store, name, error);
}

static bool find_set(sm_store *store, sm_job_node *node, sm_error *error) {
    const char *name = sm_args_get(&node->call.args, sm_collection_kind.param)->text;
    node->set = (sm_set_source){open_view, store, name};
    if (!name)
        return sm_fail(error, SM_MISSING_INPUT,
                       "%s needs a `collection`; GET /v1/collections lists them",
                       node->call.op->name);
    return sm_check_set_name("collection", name, error) &&
           sm_describe_collection(store, name, &node->call.set_size, error);
}

bool sm_read_collections(const sm_exchange *exchange, sm_job *job) {
    sm_store *store = exchange->store;
    fetching f = {exchange, job->files, 0, &job->error};
    for (; f.file < job->files + job->file_count; f.file++)
        if (f.file->stored.path && !fetch(store, &f))
            return false;
    for (sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (node->call.op->set_kind == &sm_collection_kind && !find_set(store, node, &job->error))
            return sm_job_blame(job, node, &job->error);
    return true;
}

void sm_drop_references(const sm_exchange *exchange, sm_job *job) {
    for (int i = 0; i < job->file_count; i++) {
        sm_count_upload(exchange, -(ptrdiff_t)job->files[i].stored.file.size);
        sm_buffer_free(&job->files[i].stored.file);
    }
}
