/* The CUDA back end: a lane is a non-blocking stream.
 *
 * A lane takes memory from its own arena, which costs no call into the driver. Larger needs go to
 * the device's stream-ordered pool, which keeps what it has grown to. So in steady state nothing
 * calls cudaMalloc, pins memory or synchronises the device; except on a GPU that has no such pools,
 * where those larger needs do. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/base/host.h"
#include "kernels/runtime/cuda/stream.h"

enum { OLDEST_ARCHITECTURE = 75, LEAST_PINNED_MIB = 16, INTEGRATED_SPARE_MIB = 256 };

static int open_devices;
static bool pinned; /* the host pool is, while any device is open */

/* An error that has ruined the context comes back from every later call. */
static bool context_is_sound(cudaStream_t stream) {
    const cudaError_t status = cudaStreamQuery(stream);
    cudaGetLastError();
    return status == cudaSuccess || status == cudaErrorNotReady;
}

static void explain(sm_error *error, cudaError_t status, bool sound) {
    if (!sound)
        sm_error_set(error, SM_DEVICE_FAULT, "the GPU failed: %s", cudaGetErrorString(status));
    else if (status == cudaErrorMemoryAllocation)
        sm_error_set(error, SM_OUT_OF_MEMORY, "the GPU is out of memory; try again later");
    else
        sm_error_set(error, SM_INTERNAL, "the GPU refused the work: %s",
                     cudaGetErrorString(status));
}

/* For calls that belong to no lane. */
static bool check(sm_error *error, cudaError_t status) {
    if (status != cudaSuccess) {
        cudaGetLastError();
        explain(error, status, status == cudaErrorMemoryAllocation);
    }
    return status == cudaSuccess;
}

bool sm_cuda_return(sm_lane *lane, cudaError_t status) {
    const bool sound = status == cudaSuccess || context_is_sound(sm_cuda_stream(lane));
    sm_lane_leave_driver(lane);
    if (status != cudaSuccess && (sound ? sm_lane_ok(lane) : lane->error.code != SM_DEVICE_FAULT))
        explain(&lane->error, status, sound);
    return status == cudaSuccess;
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
    /* What an integrated GPU's pool keeps, the host cannot use. */
    uint64_t keep = device->integrated ? INTEGRATED_SPARE_MIB * SM_MIB : UINT64_MAX;
    cudaMemPool_t pool;
    if (!check(error, cudaMemPoolCreate(&pool, &properties)))
        return false;
    device->state = pool;
    return check(error, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
}

/* Some systems, such as WSL2, pin only so much. CUDA refuses a copy from a block that is pinned in
 * part, so the pool shrinks to what is pinned; or, if nothing is, stays whole. */
static void pin_host_pool(sm_device *device) {
    const sm_bytes range = sm_host_range();
    size_t size = range.size;
    while (size > 0 &&
           cudaHostRegister((void *)range.data, size, cudaHostRegisterPortable) != cudaSuccess) {
        cudaGetLastError();
        size = size / 2 < LEAST_PINNED_MIB * SM_MIB ? 0 : SM_ROUND_UP(size / 2, 2 * SM_MIB);
    }
    pinned = size > 0;
    if (size == range.size)
        return;
    if (pinned)
        sm_host_shrink(size);
    snprintf(device->remark, sizeof device->remark,
             "only %zu of the %zu MiB of host_pool could be pinned", size / SM_MIB,
             range.size / SM_MIB);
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
    device->integrated = properties.integrated;
    if (!check(error, cudaSetDevice(device->ordinal)) ||
        !check(error, cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)) ||
        !check(error, cudaMemGetInfo(&device->memory_free, &device->memory_total)) ||
        (properties.memoryPoolsSupported && !make_pool(device, error)))
        return false;
    if (open_devices++ == 0)
        pin_host_pool(device);
    return true;
}

static void close_device(sm_device *device) {
    cudaSetDevice(device->ordinal);
    if (device->state)
        cudaMemPoolDestroy(device->state);
    if (--open_devices == 0 && pinned)
        cudaHostUnregister((void *)sm_host_range().data);
}

static bool open_lane(sm_lane *lane, size_t arena) {
    sm_cuda_lane *own = lane->state = calloc(1, sizeof *own);
    if (!own)
        return sm_fail_memory(&lane->error);
    SM_CUDA_CALL(lane, cudaSetDevice(lane->device->ordinal));
    for (int low_priority = 0; low_priority <= 1; low_priority++) /* a lower number goes first */
        SM_CUDA_CALL(lane, cudaStreamCreateWithPriority(&own->streams[low_priority],
                                                        cudaStreamNonBlocking, low_priority - 1));
    own->stream = own->streams[0];
    SM_CUDA_CALL(
        lane, cudaEventCreateWithFlags(&own->done, cudaEventBlockingSync | cudaEventDisableTiming));
    for (int i = 0; i < SM_LANE_STAMPS; i++)
        SM_CUDA_CALL(lane, cudaEventCreateWithFlags(&own->stamps[i], cudaEventDefault));
    SM_CUDA_CALL(
        lane, cudaHostAlloc((void **)&lane->mailbox, sizeof *lane->mailbox, cudaHostAllocPortable));
    void *base;
    if (arena > 0 && SM_CUDA_CALL(lane, cudaMalloc(&base, arena)))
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

static void set_low_priority(sm_lane *lane, bool low_priority) {
    sm_cuda_lane *own = lane->state;
    own->stream = own->streams[low_priority];
}

static void *keep(sm_lane *lane, size_t size) {
    cudaMemPool_t pool = lane->device->state;
    void *block;
    return SM_CUDA_CALL(lane,
                        pool ? cudaMallocFromPoolAsync(&block, size, pool, sm_cuda_stream(lane))
                             : cudaMalloc(&block, size))
               ? block
               : NULL;
}

/* Without a pool, this waits for all the work on the device. */
static cudaError_t free_after(const sm_device *device, void *block, cudaStream_t stream) {
    return device->state ? cudaFreeAsync(block, stream) : cudaFree(block);
}

/* On the default stream, which no lane waits for. */
static void discard(sm_lane *lane, const sm_device *device, void *kept) {
    cudaSetDevice(device->ordinal);
    if (lane)
        SM_CUDA_CALL(lane, free_after(device, kept, NULL));
    else
        free_after(device, kept, NULL);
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
        SM_CUDA_CALL(lane, free_after(lane->device, block, own->stream));
}

/* A copy to or from memory that is not pinned blocks its caller, for up to a second a gigabyte. */
static void copy(sm_lane *lane, void *to, const void *from, size_t size) {
    const size_t piece = 32 * SM_MIB;
    for (size_t at = 0; at < size && (at == 0 || sm_lane_go_on(lane)); at += piece)
        SM_CUDA_CALL(lane, cudaMemcpyAsync((uint8_t *)to + at, (const uint8_t *)from + at,
                                           SM_MIN(piece, size - at), cudaMemcpyDefault,
                                           sm_cuda_stream(lane)));
}

static void fill(sm_lane *lane, void *to, int byte, size_t size) {
    SM_CUDA_CALL(lane, cudaMemsetAsync(to, byte, size, sm_cuda_stream(lane)));
}

static void wait_for(sm_lane *lane) {
    const sm_cuda_lane *own = lane->state;
    if (SM_CUDA_CALL(lane, cudaEventRecord(own->done, own->stream)))
        SM_CUDA_CALL(lane, cudaEventSynchronize(own->done));
}

static void stamp(sm_lane *lane, int index) {
    const sm_cuda_lane *own = lane->state;
    SM_CUDA_CALL(lane, cudaEventRecord(own->stamps[index], own->stream));
}

static double between(sm_lane *lane, int first, int second) {
    const sm_cuda_lane *own = lane->state;
    float milliseconds = 0;
    SM_CUDA_CALL(lane,
                 cudaEventElapsedTime(&milliseconds, own->stamps[first], own->stamps[second]));
    return milliseconds;
}

const sm_backend *sm_cuda_backend(void) {
    static const sm_backend backend = {
        .id = SM_CUDA,
        .name = "cuda",
        .count = count,
        .open = open_device,
        .close = close_device,
        .open_lane = open_lane,
        .close_lane = close_lane,
        .set_low_priority = set_low_priority,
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
