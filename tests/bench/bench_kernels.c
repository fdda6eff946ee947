/* Times operations on a GPU beside a device copy and NPP, and prints a Markdown table. Each result
 * is first checked against the CPU back end's.
 *
 *     bench_kernels [TEXT...]    only the rows whose names contain a TEXT */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/host.h"
#include "kernels/base/machine.h"
#include "kernels/ops/registry.h"
#include "kernels/runtime/cpu/parallel.h"
#include "tests/bench/npp_cuda.h"
#include "tests/support/rig.h"

enum { OTHER = SM_IMAGE + 1 }; /* of absdiff */
enum { SIDE = 16384 };

typedef struct {
    const char *op, *arguments;
    int channels;
    int peer_width, peer_height; /* of NPP's element; 0 for no peer */
} row;

static const row rows[] = {
    {"absdiff", "", 1, 1, 1},
    {"absdiff", "", 3, 0, 0},
    {"erode", "size=3", 1, 3, 3},
    {"erode", "size=3", 3, 0, 0},
    {"erode", "element=cross", 1, 0, 0},
    {"erode", "element=hline&size=43", 1, 43, 1},
    {"erode", "element=hline&size=51", 1, 0, 0},
    {"erode", "element=hline&size=511", 1, 511, 1},
    {"erode", "element=vline&size=43", 1, 0, 0},
    {"erode", "element=vline&size=51", 1, 1, 51},
    {"erode", "element=vline&size=511", 1, 1, 511},
    {"erode", "element=slash&size=43", 1, 0, 0},
    {"erode", "element=slash&size=51", 1, 0, 0},
    {"erode", "element=slash&size=511", 1, 0, 0},
    {"erode", "element=backslash&size=43", 1, 0, 0},
    {"erode", "element=backslash&size=51", 1, 0, 0},
    {"erode", "element=backslash&size=511", 1, 0, 0},
    {"erode", "size=43", 1, 43, 43},
    {"erode", "element=ellipse&size=43", 1, 0, 0},
    {"erode", "element=hline&size=43", 3, 0, 0},
    {"erode", "element=hline&size=511", 3, 0, 0},
    {"erode", "element=vline&size=43", 3, 0, 0},
    {"erode", "element=vline&size=511", 3, 0, 0},
    {"erode", "element=slash&size=43", 3, 0, 0},
    {"erode", "element=slash&size=511", 3, 0, 0},
    {"erode", "element=backslash&size=43", 3, 0, 0},
    {"erode", "element=backslash&size=511", 3, 0, 0},
    {"erode", "size=43", 3, 0, 0},
    {"erode", "element=ellipse&size=43", 3, 0, 0},
    {"median", "size=3", 1, 0, 0},
    {"median", "size=5", 1, 0, 0},
    {"median", "size=3", 3, 0, 0},
    {"median", "size=5", 3, 0, 0},
    {"lbp", "", 1, 0, 0},
    {"lbp", "radius=3&max_transitions=2", 1, 0, 0},
    {"lbp", "radius=40", 1, 0, 0},
    {"lbp", "grid=1", 1, 0, 0},
    {"lbp", "grid=8&max_transitions=2", 1, 0, 0},
};

/* Two inputs and an output, on the host or on the device. */
typedef struct {
    sm_lane *lane;
    uint8_t *a, *b, *out;
    const row *row;
    sm_call call;
    char list[64];
} bench;

static const size_t bytes = (size_t)SIDE * SIDE;

/* A colour image has a third of the rows, and so as many bytes. */
static void prepare(bench *b, const row *r) {
    const sm_shape shape = {SIDE, SIDE / r->channels, r->channels, SM_U8, false};
    const size_t stride = sm_tight_stride(shape);
    sm_error error;
    b->row = r;
    snprintf(b->list, sizeof b->list, "%s", r->arguments);
    sm_call_clear(&b->call);
    sm_call_init(&b->call, sm_op_find(r->op, &(sm_error){0}));
    b->call.inputs[SM_IMAGE] = (sm_image){shape, stride, b->a};
    b->call.scalars_only = !strstr(r->arguments, "grid");
    if (strcmp(r->op, "absdiff") == 0)
        b->call.inputs[OTHER] = (sm_image){shape, stride, b->b};
    if (!sm_args_set_all(&b->call.args, b->list, &error) || !sm_call_plan(&b->call, &error))
        rig_die("%s", error.detail);
    b->call.output = (sm_image){shape, stride, b->out};
}

static void run_ours(void *context) {
    bench *b = context;
    sm_call_run(&b->call, b->lane);
}

static void run_copy(void *context) {
    const bench *b = context;
    copy_on_device(b->lane, b->out, b->a, bytes);
}

static void run_npp(void *context) {
    const bench *b = context;
    if (b->call.op->inputs[OTHER].name)
        npp_absdiff(&b->call.output, &b->call.inputs[SM_IMAGE], &b->call.inputs[OTHER]);
    else
        npp_erode(&b->call.output, &b->call.inputs[SM_IMAGE], b->row->peer_width,
                  b->row->peer_height);
}

static void check(bench *device, bench *host, uint8_t *fetched) {
    const size_t size = sm_image_size(host->call.output.shape);
    run_ours(device);
    sm_lane_copy(device->lane, fetched, device->out, size);
    run_ours(host);
    if (!sm_lane_wait(device->lane))
        rig_die("%s", device->lane->error.detail);
    json_t *expected = sm_call_report(&host->call), *actual = sm_call_report(&device->call);
    if (memcmp(fetched, host->out, size) != 0 || !json_equal(expected, actual))
        rig_die("%s?%s differs from the CPU's", host->row->op, host->row->arguments);
    sm_buffer lists[2] = {{0}};
    if (!host->call.scalars_only &&
        (!sm_call_write(&host->call, expected, NULL, lists) ||
         !sm_call_write(&device->call, actual, NULL, lists + 1) || lists[0].size != lists[1].size ||
         memcmp(lists[0].data, lists[1].data, lists[0].size) != 0))
        rig_die("the histograms differ from the CPU's");
    sm_buffer_free(lists);
    sm_buffer_free(lists + 1);
    json_decref(expected);
    json_decref(actual);
}

/* Bright noise with rare dark specks, so that long windows differ too. */
static void make_inputs(bench *host, bench *device) {
    rig_noise(host->a, bytes);
    rig_noise(host->b, bytes);
    for (size_t i = 0; i < bytes; i++)
        host->a[i] |= host->b[i] ? 0xc0 : 0;
    /* NPP reads beyond an image's edges, so that one lies in the middle of a larger block. */
    uint8_t *middle = sm_lane_alloc(device->lane, 2 * bytes);
    device->b = sm_lane_upload(device->lane, host->b, bytes);
    device->out = sm_lane_alloc(device->lane, bytes);
    if (!device->out)
        rig_die("%s", device->lane->error.detail);
    device->a = middle + bytes / 2;
    sm_lane_copy(device->lane, device->a, host->a, bytes);
}

static bool is_wanted(const char *name, char **texts) {
    bool wanted = !*texts;
    for (; *texts; texts++)
        wanted |= strstr(name, *texts) != NULL;
    return wanted;
}

int main(int argc, char **argv) {
    (void)argc;
    rig gpu, cpu;
    sm_error error;
    sm_host_open(2 * SM_MIB, &error);
    rig_open(&gpu, sm_cuda_backend(), 4 * bytes);
    rig_open(&cpu, &sm_cpu_backend, 0);
    sm_parallel_open(sm_machine_cores());
    uint8_t *memory = malloc(4 * bytes);
    if (!memory)
        rig_die("out of memory");
    bench host = {.lane = &cpu.lane, memory, memory + bytes, memory + 2 * bytes};
    bench device = {.lane = &gpu.lane};
    make_inputs(&host, &device);
    const bool npp = npp_open(&gpu.lane);

    const double copy = rig_time(&gpu.lane, run_copy, &device);
    printf("%s; a device copy of %dx%d bytes takes %.3f ms.%s\n\n", gpu.device.name, SIDE, SIDE,
           copy, npp ? "" : " NPP was not found.");
    printf("| operation | ms | device copies | NPP, ms |\n|---|--:|--:|--:|\n");
    for (const row *r = rows; r < rows + SM_COUNT(rows); r++) {
        char name[96], peer[16] = "";
        snprintf(name, sizeof name, "`%s%s%s`%s", r->op, *r->arguments ? "?" : "", r->arguments,
                 r->channels == 3 ? ", RGB" : "");
        if (!is_wanted(name, argv + 1))
            continue;
        prepare(&host, r);
        prepare(&device, r);
        check(&device, &host, memory + 3 * bytes);
        const double ours = rig_time(&gpu.lane, run_ours, &device);
        if (npp && r->peer_width)
            snprintf(peer, sizeof peer, "%.3f", rig_time(&gpu.lane, run_npp, &device));
        printf("| %s | %.3f | %.2f | %s |\n", name, ours, ours / copy, peer);
        fflush(stdout);
    }
    free(memory);
    return 0;
}
