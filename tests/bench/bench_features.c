/* Times SIFT, SURF, the matching of descriptors and the mosaic's matching on a GPU, from pixels or
 * features on the device to results there. Each is first checked against the CPU back end.
 *
 *     bench_features PICTURE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/machine.h"
#include "kernels/ops/keypoints/features.h"
#include "kernels/ops/keypoints/neighbours.h"
#include "kernels/ops/mosaic/routines.h"
#include "kernels/ops/registry.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/codec.h"
#include "tests/support/rig.h"

enum { DESCRIPTORS = 10000, CELLS = 40000, TILES = 100000, CHECKED_CELLS = 2000 };

/* One for each back end. */
typedef struct {
    sm_lane *lane;
    sm_call call;
    char arguments[64];
    sm_features features[2];
    sm_matching matching;
    void *answers;
} bench;

static void expect_equal(const bench *host, const bench *device, const void *expected,
                         const void *actual, size_t size) {
    void *copy = malloc(size);
    sm_lane_copy(device->lane, copy, actual, size);
    if (!sm_lane_wait(device->lane) || !sm_lane_wait(host->lane) || !copy ||
        memcmp(copy, expected, size) != 0)
        rig_die("the back ends differ: %s", device->lane->error.detail);
    free(copy);
}

static void prepare(bench *b, const char *op, const char *arguments, const sm_image *picture) {
    snprintf(b->arguments, sizeof b->arguments, "%s", arguments);
    sm_lane_reset(b->lane);
    sm_call_init(&b->call, sm_op_find(op, &(sm_error){0}));
    sm_args_set_all(&b->call.args, b->arguments, &b->lane->error);
    sm_lane_import(b->lane, &b->call.inputs[SM_IMAGE], picture);
    b->features[0] = sm_detect_in(&b->call, b->lane, SM_IMAGE, SM_TO_LIST);
}

static void run_detector(void *context) {
    const bench *b = context;
    const uint64_t mark = sm_lane_mark(b->lane);
    sm_detect_in(&b->call, b->lane, SM_IMAGE, SM_TO_LIST);
    sm_lane_release(b->lane, mark);
}

static void run_match(void *context) {
    const bench *b = context;
    sm_find_neighbours(b->lane, b->answers, &b->features[0], &b->features[1], 0.8f);
}

static void time_detector(bench *both, const char *op, const char *arguments,
                          const sm_image *picture) {
    for (bench *b = both; b < both + 2; b++)
        prepare(b, op, arguments, picture);
    const sm_features *f = both->features;
    expect_equal(both, both + 1, f->keypoints, both[1].features->keypoints,
                 f->count * sizeof *f->keypoints);
    expect_equal(both, both + 1, f->descriptors, both[1].features->descriptors,
                 sizeof(float) * f->count * f->length);
    printf("| `%s?%s` at %dx%d: %d keypoints, described | %.2f |\n", op, arguments,
           picture->shape.width, picture->shape.height, f->count,
           rig_time(both[1].lane, run_detector, both + 1));
}

/* Two stretches of the picture's descriptors, which overlap in part. */
static void time_match(bench *both, const sm_image *picture) {
    for (bench *b = both; b < both + 2; b++) {
        prepare(b, "surf", "hessian_threshold=10", picture);
        const int all = b->features->count, count = b->features->count = SM_MIN(DESCRIPTORS, all);
        b->features[1] = b->features[0];
        b->features[1].descriptors += (size_t)SM_MIN(all - count, count / 2) * b->features->length;
        b->answers = sm_lane_alloc(b->lane, count * sizeof(sm_neighbour));
        run_match(b);
    }
    const int count = both->features->count;
    sm_neighbour *expected = both->answers,
                 *actual = sm_lane_alloc(both->lane, count * sizeof *actual);
    sm_lane_copy(both[1].lane, actual, both[1].answers, count * sizeof *actual);
    for (int i = 0; sm_lane_wait(both[1].lane) && i < count; i++)
        if (actual[i].index != expected[i].index)
            rig_die("the back ends match descriptor %d differently", i);
    printf("| matching %d descriptors against as many | %.2f |\n", count,
           rig_time(both[1].lane, run_match, both + 1));
}

static const sm_mosaic_routines *routines_of(const bench *b) {
    return b->lane->backend->id == SM_CPU ? sm_mosaic_cpu_routines() : sm_mosaic_cuda_routines();
}

static void run_nearest(void *context) {
    const bench *b = context;
    routines_of(b)->nearest(b->lane, b->answers, &b->matching);
}

static void time_nearest(bench *both) {
    const size_t each = sm_feature_size(SM_RGB, SM_MAX_CUTS), size = (CELLS + TILES) * each;
    uint8_t *patches = malloc(size);
    rig_noise(patches, size);
    for (bench *b = both; b < both + 2; b++) {
        sm_lane_reset(b->lane);
        uint8_t *features = sm_lane_alloc(b->lane, size);
        uint32_t *norms = sm_lane_alloc(b->lane, (CELLS + TILES) * sizeof *norms);
        b->matching = (sm_matching){SM_RGB,   SM_MAX_CUTS,
                                    1,        b == both ? CHECKED_CELLS : CELLS,
                                    TILES,    features + TILES * each,
                                    features, norms};
        b->answers = sm_lane_alloc(b->lane, CELLS * sizeof(sm_choice));
        routines_of(b)->describe(b->lane, features, norms, sm_lane_upload(b->lane, patches, size),
                                 CELLS + TILES, 1, &b->matching);
        run_nearest(b);
    }
    expect_equal(both, both + 1, both->answers, both[1].answers, CHECKED_CELLS * sizeof(sm_choice));
    printf("| the nearest of %d tiles for %d cells, at `cuts=8` | %.2f |\n", TILES, CELLS,
           rig_time(both[1].lane, run_nearest, both + 1));
    free(patches);
}

int main(int argc, char **argv) {
    rig gpu, cpu;
    sm_error error;
    sm_header header;
    sm_image picture;
    if (argc < 2)
        rig_die("usage: bench_features PICTURE");
    rig_open(&gpu, sm_cuda_backend(), 192 * SM_MIB);
    rig_open(&cpu, &sm_cpu_backend, 0);
    sm_parallel_open(sm_machine_cores());
    const sm_bytes file = rig_read_file(argv[1]);
    if (!sm_probe(file, SIZE_MAX, &header, &error) ||
        !sm_decode(file, &header, &picture, NULL, &error))
        rig_die("%s", error.detail);
    bench both[] = {{.lane = &cpu.lane}, {.lane = &gpu.lane}};
    printf("%s; %s.\n\n| on the device | ms |\n|---|--:|\n", gpu.device.name, basename(argv[1]));
    sm_image corner = picture;
    corner.shape.width = SM_MIN(picture.shape.width, 512);
    corner.shape.height = SM_MIN(picture.shape.height, 288);
    time_detector(both, "sift", "max_keypoints=20000", &picture);
    time_detector(both, "sift", "max_keypoints=400", &corner);
    if (sm_op_find("surf", &(sm_error){0})) {
        time_detector(both, "surf", "hessian_threshold=400", &picture);
        time_match(both, &picture);
    }
    time_nearest(both);
    return 0;
}
