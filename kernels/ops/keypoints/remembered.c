/* An entry is the descriptors and then the keypoints, and its host part is their sm_features. */
#include "kernels/ops/keypoints/remembered.h"

#include <stdlib.h>

/* Each setting makes an entry, and this bounds their number. */
enum { SMALLEST_ENTRY = 256 << 10 };

static sm_cache_key key_of(const sm_call *call, int settings) {
    sm_cache_key key = call->cache_keys[SM_SCENE];
    for (const sm_value *v = call->args.values; v < call->args.values + settings; v++)
        key = sm_derive_key(sm_derive_key(key, v->integer), v->numbers[0]);
    return key;
}

static size_t descriptors_size(const sm_features *f) {
    return sizeof *f->descriptors * f->count * f->length;
}

static size_t size_of(const sm_features *f) {
    return descriptors_size(f) + f->count * sizeof *f->keypoints;
}

/* A copy in one block of size_of(from) bytes. */
static sm_features copied(sm_lane *lane, uint8_t *block, const sm_features *from) {
    sm_features to = *from;
    to.descriptors = (float *)block;
    to.keypoints = block ? (sm_keypoint *)(block + descriptors_size(from)) : NULL;
    sm_lane_copy(lane, to.descriptors, from->descriptors, descriptors_size(from));
    sm_lane_copy(lane, to.keypoints, from->keypoints, from->count * sizeof *from->keypoints);
    return to;
}

typedef struct {
    sm_lane *lane;
    const sm_features *features;
} keeping;

static void fill(sm_cached *entry, void *context) {
    const keeping *k = context;
    if ((entry->host = malloc(sizeof(sm_features))) || sm_fail_memory(&k->lane->error))
        *(sm_features *)entry->host = copied(k->lane, entry->data, k->features);
}

sm_features sm_recall_scene(const sm_call *call, sm_lane *lane, int settings) {
    const sm_cache_key key = key_of(call, settings);
    sm_cached *entry = key.owner ? sm_cache_find(lane, key) : NULL;
    const sm_features f = entry
                              ? copied(lane, sm_lane_alloc(lane, size_of(entry->host)), entry->host)
                              : sm_detect_in(call, lane, SM_SCENE, SM_TO_MATCH);
    const size_t size = SM_MAX(size_of(&f), SMALLEST_ENTRY);
    if (!entry && key.owner && sm_lane_go_on(lane) && size <= sm_cache_limit(lane->device->cache))
        entry = sm_cache_take(lane, key, size, fill, &(keeping){lane, &f});
    sm_cache_give(lane, entry);
    return f;
}
