/* Holds CUDA against C for every operation in the registry, with odd sizes, padded strides, guard
 * bytes and poisoned scratch: on its examples, on random arguments, and with each of its numbers as
 * large as is affordable.
 *
 *     test_backends [cpu|cuda [OPERATION]]
 *
 * With `cpu` the C code is held against itself, which still shows any dependence on padding, on
 * scratch or on the number of threads. SMALTI_TEST_TRIALS and SMALTI_TEST_SEED vary the run. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops/registry.h"
#include "kernels/runtime/cpu/parallel.h"
#include "tests/support/guard.h"
#include "tests/support/rig.h"
#include "tests/support/trial.h"

enum { THREADS = 3, MOST_DRAWS = 1000 /* for one comparison */ };

/* What is affordable for each of SMALTI_TEST_TRIALS, so that a longer run also reaches further. */
enum { OUTPUT_EACH = 1 << 19, SCRATCH_EACH = 16 << 20, WORK_EACH = 2 << 20 };

typedef struct {
    rig reference, subject;
    int compared, redrawn; /* calls of the operation in hand */
} bench;

typedef struct {
    sm_image image;
    json_t *result; /* NULL if it was refused while it ran */
    int refusal;
} outcome;

/* Running */

static sm_image padded_image(sm_lane *lane, sm_shape shape) {
    const size_t stride = sm_tight_stride(shape) + SM_ROW_ALIGN * (size_t)rig_between(0, 2);
    return (sm_image){shape, stride,
                      sm_lane_alloc(lane, stride * (shape.height - 1) + sm_tight_stride(shape))};
}

/* The image's bytes, and with them those between its rows, on the host. */
static sm_image fetch(sm_lane *lane, const sm_image *image) {
    const size_t size = image->stride * (image->shape.height - 1) + sm_tight_stride(image->shape);
    const sm_image host = {image->shape, image->stride, malloc(size)};
    sm_lane_copy(lane, host.data, image->data, size);
    sm_lane_wait(lane);
    return host;
}

static sm_image place(sm_lane *lane, const sm_image *source) {
    const sm_image image = padded_image(lane, source->shape), host = fetch(lane, &image);
    const int last = source->shape.height - 1, size = sm_row_size(source->shape);
    for (int y = 0; y <= last; y++)
        memcpy(sm_row(&host, y), sm_row(source, y), size);
    sm_lane_copy(lane, image.data, host.data, host.stride * last + size);
    sm_lane_wait(lane);
    free(host.data);
    return image;
}

static bool gaps_are_equal(const sm_image *a, const sm_image *b) {
    const size_t owned = sm_tight_stride(a->shape);
    for (int y = 0; y < a->shape.height - 1; y++)
        if (memcmp(sm_row(a, y) + owned, sm_row(b, y) + owned, a->stride - owned) != 0)
            return false;
    return true;
}

static json_t *whole_result(const sm_call *call) {
    enum { LIST_NAMES = 64 };
    sm_buffer text = {0};
    json_t *report = sm_call_report(call);
    json_t *whole = sm_call_write(call, report, NULL, &text)
                        ? json_loadb((char *)text.data, text.size, 0, NULL)
                        : NULL;
    if (!whole)
        rig_die("%s gives no JSON", call->op->name);
    if (text.size > json_dumpb(report, NULL, 0, 0) + call->text + LIST_NAMES)
        rig_die("%s lists more than the %zu bytes that it plans", call->op->name, call->text);
    json_decref(report);
    sm_buffer_free(&text);
    return whole;
}

static outcome run(const trial *t, sm_lane *lane) {
    sm_call call = t->call;
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        if (sm_call_has(&call, i))
            call.inputs[i] = place(lane, &t->call.inputs[i]);
    call.output = padded_image(lane, call.output.shape);
    const sm_image before = fetch(lane, &call.output);
    const size_t held = guarded.peak = guarded.held;

    sm_call_run(&call, lane);
    const bool ran = sm_lane_wait(lane);
    const int code = lane->error.code;
    if (!ran && code != SM_TOO_FEW_TILES && code != SM_MISMATCHED_INPUTS)
        trial_fail(t, lane->error.detail);
    lane->error.code = SM_OK;
    const outcome out = {fetch(lane, &call.output), ran ? whole_result(&call) : NULL, code};
    if (guarded.peak - held > call.scratch)
        trial_fail(t, "takes more scratch than it plans");
    sm_lane_reset(lane);
    if (guarded.breached || !gaps_are_equal(&before, &out.image))
        trial_fail(t, "writes outside its memory");
    free(before.data);
    sm_call_clear(&call);
    return out;
}

static void forget(const outcome *out) {
    free(out->image.data);
    json_decref(out->result);
}

/* Comparing */

/* Sums of floats may be added in another order; everything else must be equal. */
static bool results_agree(json_t *a, json_t *b) {
    if (json_is_real(a) && json_is_real(b))
        return fabs(json_real_value(a) - json_real_value(b)) <= 1e-9 * fabs(json_real_value(a));
    if (!json_is_object(a) || json_object_size(a) != json_object_size(b))
        return json_equal(a, b);
    const char *name;
    json_t *member;
    json_object_foreach(a, name, member) {
        if (!results_agree(member, json_object_get(b, name)))
            return false;
    }
    return json_is_object(b);
}

static void compare(const trial *t, const outcome *expected, const outcome *actual) {
    const sm_shape shape = expected->image.shape;
    char problem[1024];
    if (expected->refusal != actual->refusal)
        trial_fail(t, "is refused by one and not by the other, or for another reason");
    for (int y = 0; expected->result && y < shape.height; y++) {
        for (int i = 0; i < shape.width * shape.channels; i++) {
            const double a = sm_sample(sm_row(&expected->image, y), shape.dtype, i);
            const double b = sm_sample(sm_row(&actual->image, y), shape.dtype, i);
            if (a == b || (isnan(a) && isnan(b)))
                continue;
            snprintf(problem, sizeof problem, "sample %d of row %d is %g, not %g", i, y, b, a);
            trial_fail(t, problem);
        }
    }
    if (expected->result && !results_agree(expected->result, actual->result)) {
        snprintf(problem, sizeof problem, "the result is %.400s, not %.400s",
                 json_dumps(actual->result, 0), json_dumps(expected->result, 0));
        trial_fail(t, problem);
    }
}

static void hold(const trial *t, const outcome *expected, sm_lane *subject) {
    sm_parallel_open(THREADS);
    const outcome actual = run(t, subject);
    sm_parallel_close();
    compare(t, expected, &actual);
    forget(&actual);
}

static bool is_flat(const sm_image *image) {
    const int size = sm_pixel_size(image->shape);
    for (int y = 0; y < image->shape.height; y++)
        for (int x = 0; x < image->shape.width; x++)
            if (memcmp(sm_row(image, y) + x * size, image->data, size) != 0)
                return false;
    return true;
}

/* Whether the trial counts. A refusal doesn't, nor does a picture that a stretched number has made
 * flat. The emulator is slow, so of those the subject gets only a recipe's `first`. */
static bool try_one(bench *b, const trial *t, bool stretched, bool first) {
    const outcome expected = run(t, &b->reference.lane);
    const bool counts = expected.result && !(stretched && is_flat(&expected.image));
    if (counts || first)
        hold(t, &expected, &b->subject.lane);
    forget(&expected);
    b->compared += counts;
    b->redrawn += !counts;
    return counts;
}

/* Choosing */

static int trial_count(void) {
    return rig_setting("SMALTI_TEST_TRIALS", 3);
}

static bool is_small(const sm_call *call) {
    const size_t trials = trial_count();
    return sm_image_size(call->output.shape) <= trials * OUTPUT_EACH &&
           call->scratch <= trials * SCRATCH_EACH;
}

/* Those that draw on demand search, and plan for the most that they could find. */
static bool is_small_and_quick(const sm_call *call) {
    const double most = (double)trial_count() * WORK_EACH * (call->op->draws_on_demand ? 16 : 1);
    return is_small(call) && call->work <= most;
}

/* Draws until one call has been compared. */
static void compare_one(bench *b, trial_recipe recipe) {
    rig_seed_by_name(recipe.op->name, b->compared);
    recipe.affordable = recipe.example ? is_small : is_small_and_quick;
    trial t;
    for (int draws = 0; draws < MOST_DRAWS && trial_draw(&t, &recipe); draws++) {
        /* Half of the calls have their launches split, as far larger ones would. */
        b->subject.lane.most_queued = b->compared % 2 ? t.call.work / rig_between(1, 4) : HUGE_VAL;
        const bool compared = try_one(b, &t, recipe.stretched, draws == 0);
        trial_free(&t);
        if (compared)
            return;
    }
    rig_die("%s is compared too seldom: no input is both affordable and accepted for `%s`",
            recipe.op->name,
            recipe.example     ? recipe.example
            : recipe.stretched ? recipe.stretched->name
                               : "random arguments");
}

static void compare_all(bench *b, const sm_op *op) {
    const int trials = trial_count();
    b->compared = b->redrawn = 0;
    for (int i = 0; i < trials; i++) {
        for (const char *const *example = op->examples; *example; example++) {
            compare_one(b, (trial_recipe){op, .example = *example});
            compare_one(b, (trial_recipe){.op = op});
        }
        for (const sm_param *param = op->params; i % 2 == 0 && param->name; param++)
            if (trial_can_stretch(param))
                compare_one(b, (trial_recipe){op, .stretched = param});
    }
    if (b->compared < 2 * trials)
        rig_die("%s is compared too seldom: it has no examples", op->name);
    printf("%s: %d compared, %d drawn again\n", op->name, b->compared, b->redrawn);
}

int main(int argc, char **argv) {
    const bool cuda = argc > 1 && strcmp(argv[1], "cuda") == 0;
    bench b;
    rig_open(&b.subject, cuda ? sm_cuda_backend() : &sm_cpu_backend, 0);
    rig_open(&b.reference, &sm_cpu_backend, 0);
    guard_lane(&b.reference.lane);
    guard_lane(&b.subject.lane);
    int total = 0;
    for (const sm_op *const *op = sm_ops; *op; op++) {
        if (argc > 2 && strcmp(argv[2], (*op)->name) != 0)
            continue;
        compare_all(&b, *op);
        total += b.compared;
    }
    printf("%d trials agree on %s\n", total, b.subject.device.name);
    rig_close(&b.reference);
    rig_close(&b.subject);
    return total == 0;
}
