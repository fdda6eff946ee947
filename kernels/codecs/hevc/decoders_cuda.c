#include "kernels/codecs/hevc/decoders.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "kernels/codecs/hevc/hevc_cuda.h"

enum { MOST_KEPT = 64, MOST_FOR_A_DEVICE = 16, USUAL_SIDE = 512 };

struct sm_cuvid_functions sm_cuvid;
static bool loaded;

typedef struct {
    int device, width, height;
    CUvideodecoder decoder;
} kept;

static struct {
    pthread_mutex_t lock;
    kept idle[MOST_KEPT]; /* the longest idle first */
    int count;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void load(void) {
    void *library = dlopen("libnvcuvid.so.1", RTLD_NOW);
    loaded = library != NULL;
#define FIND(name) loaded = loaded && (*(void **)&sm_cuvid.name = dlsym(library, "cuvid" #name));
    SM_EACH_CUVID_FUNCTION(FIND)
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

/* These two are called under the lock. */

static CUvideodecoder remove_idle(int index) {
    CUvideodecoder decoder = pool.idle[index].decoder;
    memmove(pool.idle + index, pool.idle + index + 1, (--pool.count - index) * sizeof *pool.idle);
    return decoder;
}

/* Returns the decoder that there is no room for, or NULL. */
static CUvideodecoder add_idle(kept own) {
    int count = 0, oldest = -1;
    for (int i = pool.count; i-- > 0;) {
        count += pool.idle[i].device == own.device;
        oldest = pool.idle[i].device == own.device ? i : oldest;
    }
    CUvideodecoder spare = NULL;
    if (count == MOST_FOR_A_DEVICE || pool.count == MOST_KEPT) {
        if (count == 0)
            return own.decoder;
        spare = remove_idle(oldest);
    }
    pool.idle[pool.count++] = own;
    return spare;
}

sm_decoders sm_take_decoders(sm_lane *lane, int width, int height) {
    sm_decoders taken = {.width = width, .height = height};
    pthread_mutex_lock(&pool.lock);
    for (int i = pool.count; i-- > 0 && taken.count < SM_MOST_DECODERS;) {
        const kept *k = &pool.idle[i];
        if (k->device == lane->device->ordinal && k->width == width && k->height == height)
            taken.each[taken.count++] = remove_idle(i);
    }
    pthread_mutex_unlock(&pool.lock);
    if (taken.count == 0)
        add_new(lane, &taken);
    return taken;
}

void sm_give_decoders(sm_lane *lane, const sm_decoders *d) {
    for (int i = 0; i < d->count; i++) {
        pthread_mutex_lock(&pool.lock);
        CUvideodecoder spare =
            add_idle((kept){lane->device->ordinal, d->width, d->height, d->each[i]});
        pthread_mutex_unlock(&pool.lock);
        if (spare)
            SM_CUVID_CALL(lane, DestroyDecoder(spare));
    }
}

void sm_cuda_warm_hevc(sm_lane *lane) {
    sm_decoders usual = {.width = USUAL_SIDE, .height = USUAL_SIDE};
    while (usual.count < SM_MOST_DECODERS && add_new(lane, &usual))
        continue;
    sm_give_decoders(lane, &usual);
}
