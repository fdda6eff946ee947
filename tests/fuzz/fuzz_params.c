/* An operation's parameters, parsed and planned, and run on a small image where that is cheap.
 * The input is three lines: the operation, five characters that choose the inputs' shape, and
 * `name=value&name=value`. The mutator draws on the registry, so a new operation needs no seeds. */
#include <jansson.h>
#include <stdio.h>

#include "kernels/ops/registry.h"
#include "tests/fuzz/fuzz.h"

enum { SET_SIZE = 12, MOST_MEMORY = 2 << 20, MOST_OUTPUT = 1 << 15, MOST_WORK = 1 << 18 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static sm_lane *the_lane(void) {
    static sm_device device;
    static sm_lane lane;
    if (!lane.state)
        REQUIRE(sm_device_open(&device, &sm_cpu_backend, 0, &lane.error) &&
                sm_lane_open(&lane, &device, 0));
    return &lane;
}

static void choose_inputs(sm_call *call, const char *line) {
    uint8_t c[6] = {0};
    snprintf((char *)c, sizeof c, "%s", line);
    sm_shape shape = {1 + c[0] % 32, 1 + c[1] % 32, 1 + c[2] % 4, c[3] % SM_DTYPE_COUNT, false};
    shape.alpha = shape.channels % 2 == 0 && c[4] & 1;
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (call->op->inputs[i].required || (call->op->inputs[i].name && c[4] >> i & 1))
            call->inputs[i].shape = shape;
    call->set_size = call->op->set_kind ? SET_SIZE : 0;
}

static void paint(sm_lane *lane, sm_image *image, uint32_t state) {
    const sm_shape s = image->shape;
    REQUIRE(sm_lane_image(lane, image, s));
    for (int y = 0; y < s.height; y++)
        for (int i = 0; i < s.width * s.channels; i++)
            sm_set_sample(sm_row(image, y), s.dtype, i,
                          (state = state * 1664525 + 1013904223) >> 25);
}

static void check_result(const sm_call *call) {
    sm_buffer text = {0};
    json_t *report = sm_call_report(call);
    REQUIRE(report && sm_call_write(call, report, NULL, &text));
    json_t *whole = json_loadb((char *)text.data, text.size, 0, NULL);
    REQUIRE(json_is_object(whole));
    json_decref(whole);
    json_decref(report);
    sm_buffer_free(&text);
}

static void run(sm_call *call, sm_lane *lane) {
    for (int i = 0; i < SM_MAX_INPUTS; i++)
        if (sm_call_has(call, i))
            paint(lane, &call->inputs[i], i);
    call->set = call->set_size ? call->op->set_kind->make_sample(call->set_size) : NULL;
    if (sm_call_run(call, lane) && sm_lane_wait(lane))
        check_result(call);
    else
        fuzz_check_refusal(&lane->error);
    sm_call_clear(call);
    sm_lane_reset(lane);
    if (call->set)
        call->set->close(call->set);
}

static bool is_cheap(const sm_call *call) {
    const sm_shape out = call->output.shape;
    REQUIRE(out.width > 0 && out.height > 0 && call->work >= 0);
    return (int64_t)out.width * out.height <= MOST_OUTPUT && call->work <= MOST_WORK &&
           call->scratch <= MOST_MEMORY && call->host_scratch <= MOST_MEMORY;
}

static void use(const sm_op *op, const char *shape, char *list) {
    sm_call call;
    sm_error error = {0};
    sm_call_init(&call, op);
    choose_inputs(&call, shape);
    if (!sm_args_set_all(&call.args, list, &error) || !sm_call_plan(&call, &error))
        fuzz_check_refusal(&error);
    else if (is_cheap(&call))
        run(&call, the_lane());
}

static const sm_op *take_op(sm_bytes *rest) {
    sm_error error;
    char *name = fuzz_take_line(rest);
    const sm_op *op = sm_op_find(name, &error);
    free(name);
    return op;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sm_bytes rest = {data, size};
    const sm_op *op = take_op(&rest);
    char *shape = fuzz_take_line(&rest), *list = fuzz_take_line(&rest);
    if (op)
        use(op, shape, list);
    free(shape);
    free(list);
    return 0;
}

/* Mutation */

/* From a list that ends with NULL. */
static const char *pick(const char *const *list, unsigned *seed) {
    const char *picked = "";
    for (int i = 0; list[i]; i++)
        picked = rand_r(seed) % (i + 1) ? picked : list[i];
    return picked;
}

static void write_example(FILE *to, unsigned *seed) {
    const sm_op *op = sm_ops[0];
    for (int i = 1; sm_ops[i]; i++)
        op = rand_r(seed) % (i + 1) ? op : sm_ops[i];
    const int dtype = rand_r(seed) % 2 ? SM_U8 : rand_r(seed) % SM_DTYPE_COUNT;
    fprintf(to, "%s\n%c%c%c%c%c\n%s", op->name, '@' + rand_r(seed) % 32, '@' + rand_r(seed) % 32,
            '@' + rand_r(seed) % 4, 10 * SM_DTYPE_COUNT + dtype, '@' + rand_r(seed) % 8,
            pick(op->examples, seed));
}

static void write_number(FILE *to, const sm_param *param, unsigned *seed) {
    const double edges[] = {param->min, param->max, param->min + 1, param->max - 1, 0,     0.5,
                            -1,         1e-300,     1e300,          -1e300,         0x1p31};
    fprintf(to, "%.17g",
            rand_r(seed) % 2 ? edges[rand_r(seed) % SM_COUNT(edges)] : rand_r(seed) % 20);
}

static void write_argument(FILE *to, const sm_op *op, unsigned *seed) {
    const sm_param *param = NULL;
    for (int i = 0; op->params[i].name; i++)
        param = rand_r(seed) % (i + 1) ? param : &op->params[i];
    if (!param)
        return;
    fprintf(to, "%s=", param->name);
    if (param->choices) {
        fputs(pick(param->choices, seed), to);
        return;
    }
    write_number(to, param, seed);
    for (int i = 0; i < 3 && param->type >= SM_PARAM_SIZE && rand_r(seed) % 2; i++) {
        fputc(param->type == SM_PARAM_SIZE ? 'x' : ',', to);
        write_number(to, param, seed);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    const sm_op *op = take_op(&(sm_bytes){data, size});
    const int way = rand_r(&seed) % 8;
    if (op && way >= 4)
        return LLVMFuzzerMutate(data, size, capacity);
    char text[512] = "";
    FILE *to = fmemopen(text, sizeof text - 1, "w");
    const size_t kept = op && way > 0 ? size : 0;
    if (kept) {
        fputs(data[size - 1] == '\n' ? "" : "&", to);
        write_argument(to, op, &seed);
    } else {
        write_example(to, &seed);
    }
    fclose(to);
    const size_t added = strnlen(text, capacity - kept);
    memcpy(data + kept, text, added);
    return kept + added;
}
