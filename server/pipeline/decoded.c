#include "server/pipeline/decoded.h"

#include <stdlib.h>

static sm_cache_key key_of(const sm_job_file *file) {
    sm_cache_key key = file->stored.key;
    key.variant ^= (uint64_t)file->header.page << 2 | file->header.halvings;
    return key;
}

void sm_find_decoded(sm_lane *lane, sm_job *job) {
    for (int i = 0; i < job->file_count; i++) {
        sm_job_file *file = &job->files[i];
        if (sm_may_be_cached(file) && sm_job_uses_file(job, i))
            file->stored.is_uncached = !(file->stored.entry = sm_cache_find(lane, key_of(file)));
    }
}

void sm_give_decoded(sm_lane *lane, sm_job *job) {
    for (int i = 0; i < job->file_count; i++) {
        sm_cache_give(lane, job->files[i].stored.entry);
        job->files[i].stored.entry = NULL;
    }
}

sm_cache_key sm_key_of_value(const sm_lane *lane, const sm_job *job, int value) {
    const sm_job_file *file = value >= 0 && value < job->file_count ? &job->files[value] : NULL;
    if (!file || !file->stored.path ||
        (!file->stored.entry && file->on_device && lane->mailbox->declined[value]))
        return (sm_cache_key){0};
    return sm_derive_key(key_of(file), file->converts);
}

void sm_copy_decoded(sm_lane *lane, const sm_job_file *file, sm_image *to) {
    const sm_cached *entry = file->stored.entry;
    if (sm_lane_image(lane, to, *(const sm_shape *)entry->host))
        sm_lane_copy(lane, to->data, entry->data, sm_image_size(to->shape));
}

typedef struct {
    sm_lane *lane;
    const sm_image *image;
} keeping;

static void fill(sm_cached *entry, void *context) {
    const keeping *k = context;
    sm_shape *shape = entry->host = malloc(sizeof *shape);
    if (shape || sm_fail_memory(&k->lane->error))
        sm_lane_copy(k->lane, entry->data, k->image->data, sm_image_size(*shape = k->image->shape));
}

void sm_keep_decoded(sm_lane *lane, const sm_job_file *file, const sm_image *image) {
    const size_t size = sm_image_size(image->shape);
    if (image->stride == sm_tight_stride(image->shape) &&
        size <= sm_cache_limit(lane->device->cache))
        sm_cache_give(lane, sm_cache_take(lane, key_of(file), size, fill, &(keeping){lane, image}));
}
