/* The CUDA back end: a lane is a non-blocking stream.
 *
 * A lane takes memory from its own arena, which costs no call into the driver. Larger needs go to
 * the device's stream-ordered pool, which keeps what it has grown to. So in steady state nothing
 * calls cudaMalloc, pins memory or synchronises the device. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/host.h"
#include "kernels/cuda/codecs.h"
#include "kernels/cuda/stream.h"

enum { OLDEST_ARCHITECTURE = 75 };

static int open_devices; /* the host pool is pinned while there are any */

static bool check(sm_error *error, cudaError_t status) {
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or an error that the context survives would fail the next launch */
    if (error->code == SM_DEVICE_FAULT ||
        (error->code != SM_OK && status == cudaErrorMemoryAllocation))
        return false;
    if (status == cudaErrorMemoryAllocation)
        return sm_fail(error, SM_OUT_OF_MEMORY, "the GPU is out of memory; try again later");
    return sm_fail(error, SM_DEVICE_FAULT, "the GPU failed: %s", cudaGetErrorString(status));
}

bool sm_cuda_check(sm_lane *lane, cudaError_t status) {
    return check(&lane->error, status);
}

static int count(sm_error *why) {
    /* Both are read when CUDA starts. The first loads every kernel now, not in some client's
     * request. The second gives each stream its own hardware queue; the default is 8 for all. */
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);

    int devices = 0, driver = 0;
    const cudaError_t status = cudaGetDeviceCount(&devices);
    if (status == cudaSuccess && devices > 0)
        return devices;
    cudaDriverGetVersion(&driver);
    sm_error_set(why, SM_DEVICE_FAULT, "%s",
                 driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status));
    return 0;
}

static bool make_pool(sm_device *device, sm_error *error) {
    const struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = device->ordinal},
    };
    uint64_t keep = UINT64_MAX;
    cudaMemPool_t pool;
    if (!check(error, cudaMemPoolCreate(&pool, &properties)))
        return false;
    device->state = pool;
    return check(error, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
}

static bool pin_host_pool(sm_error *error) {
    const sm_bytes range = sm_host_range();
    if (open_devices == 0 && range.size > 0 &&
        !check(error, cudaHostRegister((void *)range.data, range.size, cudaHostRegisterPortable))) {
        sm_error_append(error, " (while pinning %zu MiB; a smaller host_pool may help)",
                        range.size / SM_MIB);
        return false;
    }
    open_devices++;
    return true;
}

static bool open_device(sm_device *device, sm_error *error) {
    struct cudaDeviceProp properties;
    error->code = SM_OK;
    if (!check(error, cudaGetDeviceProperties(&properties, device->ordinal)))
        return false;
    snprintf(device->name, sizeof device->name, "%.127s", properties.name);
    device->processors = properties.multiProcessorCount;
    if (properties.major * 10 + properties.minor < OLDEST_ARCHITECTURE)
        return sm_fail(error, SM_DEVICE_FAULT, "%s has compute capability %d.%d; 7.5 is needed",
                       device->name, properties.major, properties.minor);
    return check(error, cudaSetDevice(device->ordinal)) &&
           check(error, cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)) &&
           check(error, cudaMemGetInfo(&device->memory_free, &device->memory_total)) &&
           make_pool(device, error) && pin_host_pool(error);
}

static void close_device(sm_device *device) {
    const sm_bytes range = sm_host_range();
    cudaSetDevice(device->ordinal);
    cudaMemPoolDestroy(device->state);
    if (--open_devices == 0 && range.size > 0)
        cudaHostUnregister((void *)range.data);
}

static bool open_lane(sm_lane *lane, size_t arena) {
    sm_cuda_lane *own = lane->state = calloc(1, sizeof *own);
    if (!own)
        return sm_fail_memory(&lane->error);
    sm_cuda_check(lane, cudaSetDevice(lane->device->ordinal));
    for (int patient = 0; patient <= 1; patient++) /* a lower number goes first */
        sm_cuda_check(lane, cudaStreamCreateWithPriority(&own->streams[patient],
                                                         cudaStreamNonBlocking, patient - 1));
    own->stream = own->streams[0];
    sm_cuda_check(
        lane, cudaEventCreateWithFlags(&own->done, cudaEventBlockingSync | cudaEventDisableTiming));
    for (int i = 0; i < SM_LANE_STAMPS; i++)
        sm_cuda_check(lane, cudaEventCreateWithFlags(&own->stamps[i], cudaEventDefault));
    sm_cuda_check(
        lane, cudaHostAlloc((void **)&lane->mailbox, sizeof *lane->mailbox, cudaHostAllocPortable));
    void *base;
    if (arena > 0 && sm_cuda_check(lane, cudaMalloc(&base, arena)))
        own->arena = (sm_heap){.base = base, .size = arena};
    return sm_lane_ok(lane);
}

static void close_lane(sm_lane *lane) {
    sm_cuda_lane *own = lane->state;
    for (int i = 0; i < SM_COUNT(own->streams) && own->streams[i]; i++) {
        cudaStreamSynchronize(own->streams[i]);
        cudaStreamDestroy(own->streams[i]);
    }
    if (own->done)
        cudaEventDestroy(own->done);
    for (int i = 0; i < SM_LANE_STAMPS && own->stamps[i]; i++)
        cudaEventDestroy(own->stamps[i]);
    cudaFreeHost(lane->mailbox);
    cudaFree(own->arena.base);
    sm_heap_clear(&own->arena);
    free(own);
}

static void set_patient(sm_lane *lane, bool patient) {
    sm_cuda_lane *own = lane->state;
    own->stream = own->streams[patient];
}

static void *keep(sm_lane *lane, size_t size) {
    void *block;
    const cudaError_t status =
        cudaMallocFromPoolAsync(&block, size, lane->device->state, sm_cuda_stream(lane));
    return sm_cuda_check(lane, status) ? block : NULL;
}

/* On the default stream, which no lane waits for. */
static void discard(const sm_device *device, void *kept) {
    cudaSetDevice(device->ordinal);
    cudaFreeAsync(kept, NULL);
}

static void *allocate(sm_lane *lane, size_t size) {
    void *block = sm_heap_take(&((sm_cuda_lane *)lane->state)->arena, size);
    return block ? block : keep(lane, size);
}

static void release(sm_lane *lane, void *block) {
    sm_cuda_lane *own = lane->state;
    if (sm_heap_owns(&own->arena, block))
        sm_heap_give(&own->arena, block);
    else
        sm_cuda_check(lane, cudaFreeAsync(block, own->stream));
}

static void copy(sm_lane *lane, void *to, const void *from, size_t size) {
    sm_cuda_check(lane, cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, sm_cuda_stream(lane)));
}

static void fill(sm_lane *lane, void *to, int byte, size_t size) {
    sm_cuda_check(lane, cudaMemsetAsync(to, byte, size, sm_cuda_stream(lane)));
}

static void wait_for(sm_lane *lane) {
    const sm_cuda_lane *own = lane->state;
    if (sm_cuda_check(lane, cudaEventRecord(own->done, own->stream)))
        sm_cuda_check(lane, cudaEventSynchronize(own->done));
}

static void stamp(sm_lane *lane, int index) {
    const sm_cuda_lane *own = lane->state;
    sm_cuda_check(lane, cudaEventRecord(own->stamps[index], own->stream));
}

static double between(sm_lane *lane, int first, int second) {
    const sm_cuda_lane *own = lane->state;
    float milliseconds = 0;
    sm_cuda_check(lane,
                  cudaEventElapsedTime(&milliseconds, own->stamps[first], own->stamps[second]));
    return milliseconds;
}

const sm_backend *sm_cuda_backend(void) {
    static const sm_device_codecs codecs = {
        .decode_jpeg = sm_cuda_decode_jpeg,
        .encode_png = sm_cuda_encode_png,
        .encode_jpeg = sm_cuda_encode_jpeg,
    };
    static const sm_backend backend = {
        .id = SM_CUDA,
        .name = "cuda",
        .codecs = &codecs,
        .count = count,
        .open = open_device,
        .close = close_device,
        .open_lane = open_lane,
        .close_lane = close_lane,
        .set_patient = set_patient,
        .alloc = allocate,
        .free = release,
        .keep = keep,
        .discard = discard,
        .copy = copy,
        .fill = fill,
        .wait = wait_for,
        .stamp = stamp,
        .between = between,
    };
    return &backend;
}
