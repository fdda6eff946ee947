/* What a back end provides: devices, and lanes on them.
 *
 * A lane is a queue of work that runs in order (a CUDA stream, or simply the calling thread), with
 * the memory that this work uses. One thread drives a lane. Code outside the back ends uses the
 * functions of lane.h, not this table. */
#pragma once

#include "kernels/base/error.h"

SM_BEGIN_C

typedef enum { SM_CPU, SM_CUDA, SM_BACKEND_COUNT } sm_backend_id;

/* For a table with an entry for each back end, so that a build without CUDA refers to no kernel. */
#ifdef SM_WITH_CUDA
#define SM_IF_CUDA(entry) entry
#else
#define SM_IF_CUDA(entry) NULL
#endif

typedef struct sm_backend sm_backend;
typedef struct sm_lane sm_lane;
typedef struct sm_cache sm_cache;

typedef struct {
    const sm_backend *backend;
    int ordinal;
    char name[128];
    size_t memory_total, memory_free; /* when it was opened */
    bool integrated;                  /* a GPU whose memory is the host's */
    char remark[128];                 /* what it does without, for the log; mostly empty */
    int processors;                   /* cores or multiprocessors */
    sm_cache *cache;
    void *state;
} sm_device;

struct sm_backend {
    sm_backend_id id;
    const char *name;
    bool uses_host_memory; /* so that images need no copy in or out */

    /* How many devices there are; with 0, `why` says what is missing. */
    int (*count)(sm_error *why);
    bool (*open)(sm_device *device, sm_error *error);
    void (*close)(sm_device *device);

    /* Frees a block from `keep` that no lane uses any more. `lane` is the caller's, or NULL. */
    void (*discard)(sm_lane *lane, const sm_device *device, void *kept);

    /* The rest report failure in the lane's error. */
    bool (*open_lane)(sm_lane *lane, size_t arena);
    void (*close_lane)(sm_lane *lane);
    void (*set_low_priority)(sm_lane *lane, bool low_priority); /* may be NULL */
    void *(*alloc)(sm_lane *lane, size_t size);
    void (*free)(sm_lane *lane, void *block);
    void *(*keep)(sm_lane *lane, size_t size); /* for any of the device's lanes, after a wait */
    void (*copy)(sm_lane *lane, void *to, const void *from, size_t size);
    void (*fill)(sm_lane *lane, void *to, int byte, size_t size);
    void (*wait)(sm_lane *lane);
    void (*stamp)(sm_lane *lane, int index);
    double (*between)(sm_lane *lane, int first, int second);
};

extern const sm_backend sm_cpu_backend;

/* NULL in a build without CUDA. */
const sm_backend *sm_cuda_backend(void);

/* A device starts with a cache that keeps nothing, and must not move while it is open. */
bool sm_device_open(sm_device *device, const sm_backend *backend, int ordinal, sm_error *error);
void sm_device_close(sm_device *device);

SM_END_C
