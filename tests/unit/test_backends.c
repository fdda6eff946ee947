/* Holds CUDA against C for every operation in the registry, on its examples and on random
 * arguments, with odd sizes, padded strides, guard bytes and poisoned scratch.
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

#include "kernels/cpu/parallel.h"
#include "kernels/mosaic/tiles.h"
#include "tests/support/guard.h"
#include "tests/support/rig.h"

enum { THREADS = 3, LONGEST_LIST = 4096, LARGEST_OUTPUT = 4 << 20, MOST_WORK = 1 << 22 };

typedef struct {
    const sm_op *op;
    char arguments[LONGEST_LIST];
    sm_image inputs[SM_INPUT_COUNT]; /* on the host */
    sm_tiles *tiles;
} trial;

typedef struct {
    sm_image image;
    json_t *result; /* NULL if it was refused while it ran */
} outcome;

static _Noreturn void report(const trial *t, const char *problem) {
    for (int i = 0; i < SM_INPUT_COUNT; i++) {
        const sm_shape s = t->inputs[i].shape;
        if (s.width)
            printf("%s: %dx%dx%d %s%s\n", sm_input_names[i], s.width, s.height, s.channels,
                   sm_dtype_name(s.dtype), s.alpha ? " with alpha" : "");
    }
    rig_die("%s?%s: %s", t->op->name, t->arguments, problem);
}

/* Random inputs */

/* Small numbers are as likely as large ones. */
static int any_scale(int low, int high) {
    const int limit = 1 << rig_between(1, (int)log2(high - low + 1) + 1);
    return rig_between(low, SM_MIN(high, low + limit));
}

static sm_shape random_shape(void) {
    static const int largest[][2] = {{9, 9}, {70, 70}, {330, 200}, {4400, 20}, {40, 1500}};
    const int *sides = largest[rig_between(0, SM_COUNT(largest) - 1)];
    sm_shape shape = {rig_between(1, sides[0]), rig_between(1, sides[1]), rig_between(1, 4),
                      rig_between(0, 2) ? rig_between(0, SM_DTYPE_COUNT - 1) : SM_U8, false};
    shape.alpha = shape.channels % 2 == 0 && rig_between(0, 1);
    return shape;
}

static double random_sample(sm_dtype dtype) {
    static const double oddities[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-42, 3e38, -3e38};
    const double low = sm_dtype_floor(dtype), range = sm_dtype_peak(dtype) - low + 1;
    if (!sm_dtype_is_float(dtype))
        return low + (double)(rig_random() % (uint64_t)range);
    return rig_between(0, 20000) ? rig_between(-300000, 300000) / 1000.0
                                 : oddities[rig_between(0, SM_COUNT(oddities) - 1)];
}

/* Noise, or a few specks on a flat ground or on `base`. Over a long window, noise alone would give
 * the same extreme everywhere. */
static void paint(sm_image *image, sm_shape shape, const sm_image *base) {
    sm_error error;
    if (!sm_image_alloc(image, shape, &error))
        rig_die("%s", error.detail);
    const int rarity = rig_between(0, 2) ? any_scale(1, 2000) : 0;
    const double ground = rig_between(0, 3) ? random_sample(shape.dtype) : 0;
    for (int y = 0; y < shape.height; y++)
        for (int i = 0; i < shape.width * shape.channels; i++)
            sm_set_sample(sm_row(image, y), shape.dtype, i,
                          rig_between(0, rarity) == 0 ? random_sample(shape.dtype)
                          : base                      ? sm_sample(sm_row(base, y), shape.dtype, i)
                                                      : ground);
}

static void choose_inputs(trial *t) {
    const sm_shape shape = random_shape();
    paint(&t->inputs[SM_IMAGE], shape, NULL);
    t->tiles = t->op->tiles ? sm_noise_tiles(any_scale(1, 1200)) : NULL;
    for (int i = SM_IMAGE + 1; i < SM_INPUT_COUNT; i++) {
        if (!t->op->inputs[i].help || (!t->op->inputs[i].required && rig_between(0, i) > 0))
            continue;
        sm_shape own = random_shape();
        const int likeness = rig_between(0, 4);
        own.width =
            likeness ? shape.width : rig_between(SM_MAX(1, shape.width - 9), shape.width + 9);
        own.height =
            likeness ? shape.height : rig_between(SM_MAX(1, shape.height - 9), shape.height + 9);
        paint(&t->inputs[i], likeness > 2 ? shape : own, likeness > 2 ? t->inputs : NULL);
    }
}

static void write_pattern(FILE *to) {
    const int width = any_scale(1, 40), height = any_scale(1, 40), density = rig_between(1, 9);
    for (int y = 0; y < height; y++)
        for (int x = y ? -1 : 0; x < width; x++)
            fputc(x < 0 ? ',' : '0' + (rig_between(0, 9) < density), to);
}

static void write_value(FILE *to, const sm_param *param) {
    const int low = (int)SM_MAX(param->min, -1e4);
    const int high = sm_param_is_bounded(param) ? (int)SM_MIN(param->max, 1e4) : 300;
    int choices = 0;
    switch (param->type) {
    case SM_PARAM_CHOICE:
        while (param->choices[choices])
            choices++;
        fputs(param->choices[rig_between(0, SM_MAX(choices, 1) - 1)], to);
        break;
    case SM_PARAM_BOOLEAN:
        fprintf(to, "%d", rig_between(0, 1));
        break;
    case SM_PARAM_INTEGER:
        fprintf(to, "%d", any_scale(low, SM_MIN(high, low + 6)));
        break;
    case SM_PARAM_SIZE:
        fprintf(to, "%d", any_scale(low, high));
        if (rig_between(0, 1))
            fprintf(to, "x%d", any_scale(low, high));
        break;
    case SM_PARAM_NUMBER:
    case SM_PARAM_NUMBERS:
        fprintf(to, "%g", any_scale(4 * low, 4 * high) / 4.0);
        break;
    case SM_PARAM_TEXT:
        write_pattern(to);
        break;
    }
}

static void choose_arguments(trial *t, const char *example) {
    FILE *to = fmemopen(t->arguments, sizeof t->arguments, "w");
    fputs(example ? example : "", to);
    for (const sm_param *param = t->op->params; !example && param->name; param++) {
        if (rig_between(0, 2) == 0)
            continue;
        fprintf(to, "%s=", param->name);
        write_value(to, param);
        fputc('&', to);
    }
    fclose(to);
}

/* Running and comparing */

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
    sm_buffer text = {0};
    json_t *report = sm_call_report(call);
    json_t *whole = sm_call_write(call, report, &text)
                        ? json_loadb((char *)text.data, text.size, 0, NULL)
                        : NULL;
    if (!whole)
        rig_die("%s gives no JSON", call->op->name);
    json_decref(report);
    sm_buffer_free(&text);
    return whole;
}

/* False if the arguments don't suit the inputs. */
static bool run(const trial *t, sm_lane *lane, outcome *out) {
    char list[LONGEST_LIST];
    sm_call call;
    sm_error unsuited;
    memcpy(list, t->arguments, sizeof list);
    sm_call_init(&call, t->op);
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        call.inputs[i].shape = t->inputs[i].shape;
    call.tiles = t->tiles;
    call.tile_count = t->tiles ? t->tiles->count : 0;
    if (!sm_args_set_all(&call.args, list, &unsuited) || !sm_call_plan(&call, &unsuited) ||
        sm_image_size(call.output.shape) > LARGEST_OUTPUT ||
        (t->op->draws_on_demand && call.work > MOST_WORK))
        return false;
    for (int i = 0; i < SM_INPUT_COUNT; i++)
        if (sm_call_has(&call, i))
            call.inputs[i] = place(lane, &t->inputs[i]);
    call.output = padded_image(lane, call.output.shape);
    const sm_image before = fetch(lane, &call.output);
    const size_t held = guarded.peak = guarded.held;

    sm_call_run(&call, lane);
    const bool ran = sm_lane_wait(lane);
    if (!ran && lane->error.code != SM_TOO_FEW_TILES && lane->error.code != SM_MISMATCHED_INPUTS)
        report(t, lane->error.detail);
    lane->error.code = SM_OK;
    *out = (outcome){fetch(lane, &call.output), ran ? whole_result(&call) : NULL};
    if (guarded.peak - held > call.scratch)
        report(t, "takes more scratch than it plans");
    sm_lane_reset(lane);
    if (guarded.breached || !gaps_are_equal(&before, &out->image))
        report(t, "writes outside its memory");
    free(before.data);
    sm_call_clear(&call);
    return true;
}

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
    if (!expected->result && !actual->result)
        return;
    for (int y = 0; y < shape.height; y++) {
        for (int i = 0; i < shape.width * shape.channels; i++) {
            const double a = sm_sample(sm_row(&expected->image, y), shape.dtype, i);
            const double b = sm_sample(sm_row(&actual->image, y), shape.dtype, i);
            if (a == b || (isnan(a) && isnan(b)))
                continue;
            snprintf(problem, sizeof problem, "sample %d of row %d is %g, not %g", i, y, b, a);
            report(t, problem);
        }
    }
    if (!results_agree(expected->result, actual->result)) {
        snprintf(problem, sizeof problem, "the result is %.400s, not %.400s",
                 json_dumps(actual->result, 0), json_dumps(expected->result, 0));
        report(t, problem);
    }
}

/* With no example, the arguments are random. */
static void try_until_suited(const sm_op *op, const char *example, rig *reference, rig *subject) {
    for (int attempt = 0; attempt < 1000; attempt++) {
        trial t = {.op = op};
        outcome outcomes[2];
        choose_arguments(&t, example);
        choose_inputs(&t);
        sm_parallel_close();
        const bool suited = run(&t, &reference->lane, &outcomes[0]);
        sm_parallel_open(THREADS);
        if (suited && run(&t, &subject->lane, &outcomes[1])) {
            compare(&t, &outcomes[0], &outcomes[1]);
            for (int i = 0; i < 2; i++) {
                free(outcomes[i].image.data);
                json_decref(outcomes[i].result);
            }
        }
        for (int i = 0; i < SM_INPUT_COUNT; i++)
            sm_image_free(&t.inputs[i]);
        if (t.tiles)
            t.tiles->close(t.tiles);
        if (suited)
            return;
    }
    rig_die("%s: no input suits %s", op->name, example ? example : "random arguments");
}

int main(int argc, char **argv) {
    const bool cuda = argc > 1 && strcmp(argv[1], "cuda") == 0;
    const int trials = rig_setting("SMALTI_TEST_TRIALS", 3);
    rig reference, subject;
    rig_open(&subject, cuda ? sm_cuda_backend() : &sm_cpu_backend, 0);
    rig_open(&reference, &sm_cpu_backend, 0);
    guard_lane(&reference.lane);
    guard_lane(&subject.lane);
    int total = 0;
    for (const sm_op *const *op = sm_ops; *op; op++) {
        if (argc > 2 && strcmp(argv[2], (*op)->name) != 0)
            continue;
        rig_seed(1000 * (uint64_t)rig_setting("SMALTI_TEST_SEED", 1) + (op - sm_ops));
        for (const char *const *example = (*op)->examples; *example; example++)
            for (int i = 0; i < 2 * trials; i++, total++)
                try_until_suited(*op, i % 2 ? NULL : *example, &reference, &subject);
    }
    printf("%d trials agree on %s\n", total, subject.device.name);
    sm_parallel_close();
    rig_close(&reference);
    rig_close(&subject);
    return total == 0;
}
