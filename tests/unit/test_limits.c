/* Holds every operation of the registry, and every codec, to three things:
 *
 *   - whenever it is cancelled, it stops promptly;
 *   - it takes no more memory than was planned;
 *   - if its plan calls it brief, it is.
 *
 *     test_limits cpu|cuda MEGAPIXELS SAMPLE...
 *
 * Each operation runs with the arguments that plan the most work, and with those that plan the most
 * memory while still being brief. Each codec reads the SAMPLEs, of which it must have one, and
 * writes noise in each of its manners.
 *
 * The longest stretch between two checks of the cancel token, with the time to unwind, is the worst
 * delay that any deadline could have met. Here it is counted in CPU time on one thread, and only a
 * delay far beyond the target fails. With SMALTI_TEST_BENCH=DEADLINE_MS it is counted by the clock,
 * with all cores at work, and only reported. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/machine.h"
#include "kernels/ops/registry.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/api/v1/outcome.h"
#include "server/pipeline/link.h"
#include "server/pipeline/plan.h"
#include "server/pipeline/run.h"
#include "server/sandbox/sandbox.h"
#include "tests/support/rig.h"
#include "tests/unit/extremes.h"
#include "tests/unit/meter.h"

/* In milliseconds. */
enum { SHORT_DEADLINE = 80, LONG_DEADLINE = 4000, LONGEST_DELAY = 600, LONGEST_BRIEF_RUN = 2000 };

enum {
    SET_SIZE = 2000,
    SLACK_MIB = 3
}; /* stacks, and the pages of code that a job is first to run */
#define BRIEF_WORK 0x1p28

static rig subject;
static size_t max_pixels;
static int bench_deadline, cases, failures;
static double worst_delay;

static sm_stored_set *open_sample(void *kind, const char *name, sm_error *error) {
    (void)name, (void)error;
    return ((const sm_set_kind *)kind)->make_sample(SET_SIZE);
}

typedef struct {
    const sm_op *op;
    char *arguments; /* from malloc */
    sm_bytes file;   /* for each input that the operation needs */
    sm_reply_kind reply;
    sm_delivery delivery; /* without a codec, there is no picture */
    const char *label;
    bool is_costliest, has_every_input;
} request;

static bool add_output(sm_job *job, const request *r) {
    const char *name = r->reply == SM_PICTURE_REPLY ? NULL : "picture";
    sm_job_output *output = sm_job_add_output(job, name, sm_value_of(job, job->nodes));
    output->delivery = r->delivery;
    return sm_can_encode(r->delivery.codec, job->nodes->call.output.shape, &job->error);
}

static bool plan(sm_job *job, const request *r) {
    sm_job_node *node = sm_job_add_node(job, r->op, false);
    node->set = (sm_set_source){open_sample, (void *)r->op->set_kind, ""};
    node->call.set_size = r->op->set_kind ? SET_SIZE : 0;
    node->texts[0] = strdup(r->arguments);
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (r->op->inputs[i].required || (r->has_every_input && r->op->inputs[i].name))
            sm_job_add_file(job, r->op->inputs[i].name, r->file);
    job->reply = r->reply;
    return sm_args_set_all(&node->call.args, node->texts[0], &job->error) && sm_link(job) &&
           sm_plan_nodes(job, max_pixels, NULL) && (!r->delivery.codec || add_output(job, r)) &&
           sm_plan_outputs(job, max_pixels);
}

/* As the scheduler and the route would. */
static void run(sm_job *job, sm_cancel_token *cancel) {
    sm_reply reply = {0};
    for (sm_stage stage;
         (stage = sm_job_next(job)) != SM_STAGE_COUNT && sm_cancel_check(cancel, &job->error);) {
        if (stage == SM_DECODE)
            sm_job_decode(job, cancel);
        else if (stage == SM_RUN)
            sm_job_run(job, &subject.lane, cancel);
        else
            sm_job_encode(job, cancel);
    }
    sm_reply_outcome(&reply, job, "any", cancel);
    sm_reply_clear(&reply);
}

static void demand(bool holds, const char *otherwise) {
    failures += !holds;
    if (!holds)
        printf("    FAILS: %s\n", otherwise);
}

static void try(const request *r) {
    sm_job job = {0};
    sm_cancel_token cancel;
    const sm_backend *backend = subject.lane.backend;
    if (!plan(&job, r))
        rig_die("%s?%.200s on %s: %s", r->op->name, r->arguments, r->label, job.error.detail);
    const bool brief = job.work <= BRIEF_WORK;
    sm_job_route(&job, backend);
    sm_cancel_after(&cancel,
                    bench_deadline    ? bench_deadline
                    : r->is_costliest ? SHORT_DEADLINE
                                      : LONG_DEADLINE,
                    "timeout");
    meter_start(&subject.lane, !bench_deadline && backend->uses_host_memory);
    run(&job, &cancel);
    const sm_memory planned = sm_job_memory(&job, backend);
    const sm_error verdict = job.error;
    sm_job_clear(&job);
    const reading m = meter_stop();

    printf("%-9s %-22s %-4s %6.0f ms, delay %4.0f; MiB %4zu of %4zu, device %4zu of %4zu  %.110s\n",
           r->op->name, r->label, verdict.code == SM_DEADLINE ? "cut" : "", m.elapsed, m.delay,
           m.memory.host / SM_MIB, planned.host / SM_MIB, m.memory.device / SM_MIB,
           planned.device / SM_MIB, r->arguments);
    cases++;
    worst_delay = SM_MAX(worst_delay, m.delay);
    demand(verdict.code == SM_OK || verdict.code == SM_DEADLINE ||
               verdict.code == SM_MISMATCHED_INPUTS || verdict.code == SM_TOO_FEW_TILES,
           verdict.detail);
    demand(m.memory.device <= planned.device, "it takes more of the device than it plans");
    if (bench_deadline || !backend->uses_host_memory)
        return;
    demand(m.memory.host <= planned.host + SLACK_MIB * SM_MIB, "it takes more than it plans");
    demand(m.delay <= LONGEST_DELAY, "it does not check its cancel token");
    demand(!brief || m.elapsed <= LONGEST_BRIEF_RUN, "it works far more than it plans");
}

/* Operations */

typedef enum { NOISE, FLAT, CHEQUERED } content;

static sm_bytes file_of(sm_shape shape, content kind) {
    sm_image image;
    sm_buffer file = {0};
    sm_error error;
    if (!sm_image_alloc(&image, shape, &error))
        rig_die("%s", error.detail);
    if (kind == NOISE)
        rig_noise(image.data, sm_image_size(shape));
    for (int y = 0; kind != NOISE && y < shape.height; y++)
        for (size_t i = 0; i < image.stride; i++)
            sm_row(&image, y)[i] = kind == FLAT || (i + y) % 2 ? 0x40 : 0;
    if (!sm_encode(shape.alpha ? &sm_png : &sm_npy, &image, &(sm_encoding){0}, &file, &error))
        rig_die("%s", error.detail);
    sm_image_free(&image);
    return sm_buffer_bytes(&file);
}

typedef struct {
    const char *label;
    sm_bytes file;
} picture;

static double cost_of(const char *arguments, void *context) {
    request r = *(const request *)context;
    sm_job job = {0};
    r.arguments = (char *)arguments;
    const bool planned = plan(&job, &r);
    const double cost = !planned                ? 0
                        : r.is_costliest        ? job.work
                        : job.work > BRIEF_WORK ? 1 / job.work
                                                : (double)sm_job_memory(&job, &sm_cpu_backend).host;
    sm_job_clear(&job);
    return cost;
}

static void try_op(const sm_op *op, const picture *p, bool costliest) {
    const sm_reply_kind reply = rig_between(SM_JSON_REPLY, SM_ZIP_REPLY);
    request r = {op, NULL, p->file, reply, {.codec = &sm_npy}, p->label, costliest, false};
    for (int turn = 0; turn <= (op->inputs[1].name && !op->inputs[1].required); turn++) {
        r.has_every_input = turn;
        if ((r.arguments = find_extreme(op->params, cost_of, &r)))
            try(&r);
        free(r.arguments);
    }
}

static bool is_wanted(const char *name) {
    const char *only = getenv("SMALTI_TEST_ONLY");
    return !only || strcmp(only, name) == 0;
}

/* The first picture suits every operation, and each gets one more; in the benchmark, all. */
static void try_ops(double pixels) {
    const int side = (int)sqrt(pixels), long_side = (int)SM_MIN(pixels / 16, SM_MAX_SIDE);
    const int short_side = (int)(pixels / long_side);
    const picture pictures[] = {
        {"noise", file_of((sm_shape){side, side, 3, SM_U8, false}, NOISE)},
        {"flat", file_of((sm_shape){side, side, 1, SM_U8, false}, FLAT)},
        {"chequered", file_of((sm_shape){side, side, 1, SM_U8, false}, CHEQUERED)},
        {"wide noise", file_of((sm_shape){long_side, short_side, 1, SM_U16, false}, NOISE)},
        {"tall noise", file_of((sm_shape){short_side, long_side, 2, SM_U8, true}, NOISE)},
    };
    for (const sm_op *const *op = sm_ops; *op; op++) {
        rig_seed_by_name((*op)->name, 0);
        const int before = cases, extra = rig_between(1, SM_COUNT(pictures) - 1);
        for (int i = 0; is_wanted((*op)->name) && i < 2 * SM_COUNT(pictures); i++)
            if (bench_deadline ? i % 2 : i / 2 == 0 || i / 2 == extra)
                try_op(*op, &pictures[i / 2], i % 2);
        if (is_wanted((*op)->name) && cases == before)
            rig_die("no arguments suit %s", (*op)->name);
    }
    for (int i = 0; i < SM_COUNT(pictures); i++)
        sm_host_free((void *)pictures[i].file.data);
}

/* Codecs */

static void try_writing(const sm_codec *codec, sm_bytes file) {
    static const sm_encoding manners[] = {
        {.quality = 85}, {.quality = 100, .small = true, .full_chroma = true, .progressive = true}};
    sm_error error;
    for (int i = 0; sm_codec_writes(codec) && i < SM_COUNT(manners); i++) {
        char label[64];
        snprintf(label, sizeof label, "to %s %s", i ? "the best" : "a quick", codec->name);
        try(&(request){sm_op_find("convert", &error),
                       "",
                       file,
                       i == 0 ? SM_JSON_REPLY : SM_PICTURE_REPLY,
                       {codec, .encoding = manners[i]},
                       label,
                       .is_costliest = false});
    }
}

static void try_reading(const sm_codec *codec, char **paths) {
    const int before = cases;
    sm_error error;
    for (; *paths; paths++) {
        const sm_bytes file = rig_read_file(*paths);
        if (sm_codec_of(file) == codec)
            try(&(request){sm_op_find("info", &error),
                           "",
                           file,
                           SM_JSON_REPLY,
                           {0},
                           basename(*paths),
                           .is_costliest = false});
        free((void *)file.data);
    }
    if (cases == before)
        rig_die("no sample is a %s", codec->title);
}

static void try_codecs(double pixels, char **paths) {
    const int side = (int)SM_MIN(sqrt(pixels), 16000);
    const sm_bytes noise = file_of((sm_shape){side, side, 3, SM_U8, false}, NOISE);
    for (const sm_codec *const *codec = sm_codecs; *codec; codec++) {
        if (!is_wanted((*codec)->name))
            continue;
        try_reading(*codec, paths);
        try_writing(*codec, noise);
    }
    sm_host_free((void *)noise.data);
}

int main(int argc, char **argv) {
    if (argc < 3)
        rig_die("usage: test_limits cpu|cuda MEGAPIXELS SAMPLE...");
    const double pixels = 1e6 * strtod(argv[2], NULL);
    max_pixels = (size_t)(2 * pixels);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if ((bench_deadline = rig_setting("SMALTI_TEST_BENCH", 0)))
        sm_parallel_open(sm_machine_cores());
    rig_open(&subject, strcmp(argv[1], "cuda") == 0 ? sm_cuda_backend() : &sm_cpu_backend, 0);
    const sm_settings settings = {
        .sandbox = true, .threads = 2, .max_memory = SIZE_MAX / 4, .sandbox_timeout = 60000};
    sm_sandbox_open(&settings);
    try_ops(pixels);
    try_codecs(pixels, argv + 3);
    printf("%d cases on %s, %d faults; the worst delay is %.0f ms\n", cases, subject.device.name,
           failures, worst_delay);
    sm_sandbox_close();
    rig_close(&subject);
    sm_parallel_close();
    return failures > 0;
}
