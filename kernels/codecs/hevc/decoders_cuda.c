#include "kernels/codecs/hevc/decoders.h"

#include <pthread.h>
#include <string.h>

#include "kernels/base/symbols.h"
#include "kernels/base/wait.h"
#include "kernels/codecs/hevc/hevc_cuda.h"

/* Two decoders for each of a Hopper's engines keep those busy. One of the usual size takes 8 MiB.
 */
enum { MOST_DEVICES = 64, MOST_FOR_A_DEVICE = 14, USUAL_SIDE = 512 };

struct sm_cuvid_functions sm_cuvid;
static bool loaded;

typedef struct {
    int width, height;
    CUvideodecoder decoder;
} kept;

typedef struct {
    kept idle[MOST_FOR_A_DEVICE]; /* the longest idle first */
    int idle_count, busy, waiting;
} pool;

static pool pools[MOST_DEVICES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t given = PTHREAD_COND_INITIALIZER;

static void load(void) {
#define SYMBOL(name) {"cuvid" #name, &sm_cuvid.name},
    loaded = sm_load_symbols("libnvcuvid.so.1", (sm_symbol[]){SM_EACH_CUVID_FUNCTION(SYMBOL){0}});
}

bool sm_cuda_has_hevc(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded;
}

static bool add_new(sm_lane *lane, sm_decoders *to) {
    CUVIDDECODECREATEINFO wish = {.ulWidth = to->width,
                                  .ulHeight = to->height,
                                  .ulNumDecodeSurfaces = SM_SURFACES,
                                  .CodecType = cudaVideoCodec_HEVC,
                                  .ChromaFormat = cudaVideoChromaFormat_420,
                                  .ulCreationFlags = cudaVideoCreate_PreferCUVID,
                                  .OutputFormat = cudaVideoSurfaceFormat_NV12,
                                  .DeinterlaceMode = cudaVideoDeinterlaceMode_Weave,
                                  .ulTargetWidth = to->width,
                                  .ulTargetHeight = to->height,
                                  .ulNumOutputSurfaces = 1};
    const bool made = SM_CUVID_CALL(lane, CreateDecoder(&to->each[to->count], &wish));
    to->count += made;
    return made;
}

/* These three are called under the lock. */

static CUvideodecoder remove_idle(pool *p, int index) {
    CUvideodecoder decoder = p->idle[index].decoder;
    memmove(p->idle + index, p->idle + index + 1, (--p->idle_count - index) * sizeof *p->idle);
    return decoder;
}

/* False if the lane is late. */
static bool wait_for_room(pool *p, const sm_lane *lane) {
    p->waiting++;
    while (p->busy == MOST_FOR_A_DEVICE && !sm_lane_is_late(lane))
        sm_wait_briefly(&given, &lock);
    p->waiting--;
    return p->busy < MOST_FOR_A_DEVICE;
}

/* Jobs that wait get their share. */
static void take_idle(pool *p, sm_decoders *to) {
    const int most = SM_CLAMP(p->idle_count / (1 + p->waiting), 1, SM_MOST_DECODERS);
    for (int i = p->idle_count; i-- > 0 && to->count < most;)
        if (p->idle[i].width == to->width && p->idle[i].height == to->height)
            to->each[to->count++] = remove_idle(p, i);
}

static void give(pool *p, const sm_decoders *d, int places) {
    pthread_mutex_lock(&lock);
    for (int i = 0; i < d->count; i++)
        p->idle[p->idle_count++] = (kept){d->width, d->height, d->each[i]};
    p->busy -= places;
    pthread_cond_broadcast(&given);
    pthread_mutex_unlock(&lock);
}

sm_decoders sm_take_decoders(sm_lane *lane, int width, int height) {
    sm_decoders taken = {.width = width, .height = height};
    if (lane->device->ordinal >= MOST_DEVICES)
        return taken;
    pool *p = &pools[lane->device->ordinal];
    CUvideodecoder unsuited = NULL;
    pthread_mutex_lock(&lock);
    const bool has_room = wait_for_room(p, lane);
    take_idle(p, &taken);
    p->busy += has_room ? SM_MAX(taken.count, 1) : 0;
    if (p->busy + p->idle_count > MOST_FOR_A_DEVICE)
        unsuited = remove_idle(p, 0);
    pthread_mutex_unlock(&lock);
    if (unsuited)
        SM_CUVID_CALL(lane, DestroyDecoder(unsuited));
    if (has_room && taken.count == 0 && !add_new(lane, &taken))
        give(p, &taken, 1);
    return taken;
}

void sm_give_decoders(sm_lane *lane, const sm_decoders *decoders) {
    for (int i = 0; decoders->have_failed && i < decoders->count; i++)
        SM_CUVID_CALL(lane, DestroyDecoder(decoders->each[i]));
    if (decoders->count > 0)
        give(&pools[lane->device->ordinal], decoders->have_failed ? &(sm_decoders){0} : decoders,
             decoders->count);
}

/* Each is held until the last is made, since it would otherwise be taken again. */
void sm_cuda_warm_hevc(sm_lane *lane) {
    sm_decoders held[SM_MOST_DECODERS];
    for (int i = 0; i < SM_COUNT(held); i++)
        held[i] = sm_take_decoders(lane, USUAL_SIDE, USUAL_SIDE);
    for (int i = 0; i < SM_COUNT(held); i++)
        sm_give_decoders(lane, &held[i]);
}
