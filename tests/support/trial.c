#include "tests/support/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/rig.h"
#include "tests/support/scene.h"

enum {
    MOST_ATTEMPTS = 200000,
    ATTEMPTS_TO_HALVE = 400, /* a stretched number, while plans refuse */
    PATIENCE = 3,            /* setbacks before it comes down */
    ROOMY = 2000,            /* pixels */
    LARGEST_SET = 1200,
    LONGEST_PATTERN = 300, /* beyond what any operation takes */
};

/* Arguments */

/* From 0 to `most`. Every order of magnitude comes up, and the low ones most. */
static double any_magnitude(double most) {
    const double limit = 2 * pow(most, pow(rig_fraction(), 2));
    return rig_fraction() * SM_MIN(most, SM_MAX(limit, 2));
}

/* From the whole range, with its ends. */
static double any_number(const sm_param *param) {
    const bool bounded = sm_param_is_bounded(param);
    const double low = bounded ? param->min : -1e12, high = bounded ? param->max : 1e12;
    const double origin = SM_CLAMP(0, low, high);
    if (rig_between(0, 9) == 0)
        return rig_between(0, 1) ? low : high;
    return origin > low && rig_between(0, 3) == 0 ? origin - any_magnitude(origin - low)
                                                  : origin + any_magnitude(high - origin);
}

/* The first few refusals may have other causes, so they leave it at the top. */
static double stretched_number(const trial_recipe *r) {
    const double halvings = SM_MAX(r->setbacks - PATIENCE, 0);
    return r->stretched->min + (r->stretched->max - r->stretched->min) * exp2(-halvings);
}

/* Half of the fractions are quarters, which can tie with a sample. */
static void write_number(FILE *to, const trial_recipe *r, const sm_param *param) {
    const double number = param == r->stretched ? stretched_number(r) : any_number(param);
    const bool whole = param->type == SM_PARAM_INTEGER || param->type == SM_PARAM_SIZE;
    fprintf(to, "%.17g", whole ? rint(number) : rig_between(0, 1) ? rint(4 * number) / 4 : number);
}

static void write_numbers(FILE *to, const trial_recipe *r, const sm_param *param, int most,
                          char separator) {
    write_number(to, r, param);
    for (int more = param->count        ? param->count - 1
                    : rig_between(0, 1) ? rig_between(1, most - 1)
                                        : 0;
         more > 0; more--) {
        fputc(separator, to);
        write_number(to, r, param);
    }
}

static void write_pattern(FILE *to) {
    const int width = rig_any_scale(1, LONGEST_PATTERN), height = rig_any_scale(1, LONGEST_PATTERN);
    const int density = rig_between(1, 9);
    for (int y = 0; y < height; y++)
        for (int x = y ? -1 : 0; x < width; x++)
            fputc(x < 0 ? ',' : '0' + (rig_between(0, 9) < density), to);
}

static void write_choice(FILE *to, const char *const *choices) {
    int last = 0;
    while (choices[last + 1])
        last++;
    fputs(choices[rig_between(0, last)], to);
}

static void write_value(FILE *to, const trial_recipe *r, const sm_param *param) {
    switch (param->type) {
    case SM_PARAM_CHOICE:
        write_choice(to, param->choices);
        break;
    case SM_PARAM_BOOLEAN:
        fprintf(to, "%d", rig_between(0, 1));
        break;
    case SM_PARAM_INTEGER:
    case SM_PARAM_NUMBER:
        write_number(to, r, param);
        break;
    case SM_PARAM_SIZE:
        write_numbers(to, r, param, 2, 'x');
        break;
    case SM_PARAM_NUMBERS:
        write_numbers(to, r, param, SM_FEW_NUMBERS, ',');
        break;
    case SM_PARAM_COLOUR: /* half are grey, and half opaque */
        fprintf(to, "%06x",
                rig_between(0, 1) ? 0x10101 * rig_between(0, 255) : rig_between(0, 0xffffff));
        fprintf(to, "%02x", rig_between(0, 1) ? 255 : rig_between(0, 255));
        break;
    case SM_PARAM_TEXT:
        write_pattern(to);
        break;
    }
}

static char *draw_arguments(const trial_recipe *r) {
    char *text;
    size_t size;
    FILE *to = open_memstream(&text, &size);
    fputs(r->example ? r->example : "", to);
    for (const sm_param *param = r->op->params; !r->example && param->name; param++) {
        if (param != r->stretched && rig_between(0, 1))
            continue;
        fprintf(to, "%s=", param->name);
        write_value(to, r, param);
        fputc('&', to);
    }
    fclose(to);
    return text;
}

/* Inputs */

/* Mostly of the first's size, and often of its layout too. */
static sm_shape shape_beside(sm_shape first) {
    const int likeness = rig_between(0, 4);
    sm_shape own = likeness > 2 ? first : scene_shape();
    own.width = likeness ? first.width : rig_between(SM_MAX(1, first.width - 9), first.width + 9);
    own.height =
        likeness ? first.height : rig_between(SM_MAX(1, first.height - 9), first.height + 9);
    return own;
}

/* With `views`, the two pictures are to show the same thing. */
static void draw_shapes(sm_call *call, bool views) {
    const sm_shape first = call->inputs[SM_IMAGE].shape =
        views ? scene_view_shape() : scene_shape();
    for (int i = SM_IMAGE + 1; i < SM_MAX_INPUTS; i++) {
        const sm_input input = call->op->inputs[i];
        if (input.name && (input.required || rig_between(0, i) == 0))
            call->inputs[i].shape =
                views && !input.is_mask ? scene_view_shape() : shape_beside(first);
    }
    if (call->op->measures && rig_between(0, 3) == 0)
        call->inputs[SM_CANVAS].shape = shape_beside(first);
    call->set_size = call->op->set_kind ? rig_any_scale(1, LARGEST_SET) : 0;
}

static bool same_shape(sm_shape a, sm_shape b) {
    return a.width == b.width && a.height == b.height && a.channels == b.channels &&
           a.dtype == b.dtype;
}

static void paint_inputs(sm_call *call, bool views) {
    const uint64_t plane = rig_random();
    const sm_image *first = &call->inputs[SM_IMAGE];
    sm_error error;
    for (int i = 0; i < SM_CALL_IMAGES; i++) {
        sm_image *input = &call->inputs[i];
        if (!sm_call_has(call, i))
            continue;
        if (!sm_image_alloc(input, input->shape, &error))
            rig_die("%s", error.detail);
        if (views && i != SM_CANVAS && !call->op->inputs[i].is_mask)
            scene_paint_view(input, plane);
        else
            scene_paint_specks(input,
                               i > 0 && same_shape(input->shape, first->shape) ? first : NULL);
    }
    call->set = call->op->set_kind ? call->op->set_kind->make_sample(call->set_size) : NULL;
}

/* Trials */

bool trial_can_stretch(const sm_param *param) {
    return sm_param_is_bounded(param) && !param->count; /* points would all fall on one */
}

/* A large number shows little on a tiny picture, which is what a plan would let through first. */
static bool has_room(const sm_call *call, const trial_recipe *r) {
    const sm_shape shape = call->inputs[SM_IMAGE].shape;
    return !r->stretched || shape.width * shape.height >= ROOMY;
}

static bool attempt(trial *t, const trial_recipe *r) {
    const bool views = sm_param_find(r->op->params, "max_keypoints") >= 0 && rig_between(0, 3);
    sm_error unsuited;
    sm_call_init(&t->call, r->op);
    draw_shapes(&t->call, views);
    t->arguments = draw_arguments(r);
    t->list = strdup(t->arguments);
    if (!has_room(&t->call, r) || !sm_args_set_all(&t->call.args, t->list, &unsuited) ||
        !sm_call_plan(&t->call, &unsuited) || !r->affordable(&t->call)) {
        trial_free(t);
        return false;
    }
    paint_inputs(&t->call, views);
    return true;
}

/* From the bottom, a stretched number starts again at the top. */
static void set_back(trial_recipe *r, double halvings) {
    r->setbacks += halvings;
    if (r->stretched && stretched_number(r) < r->stretched->min + 0.5)
        r->setbacks = 0;
}

bool trial_draw(trial *t, trial_recipe *r) {
    while (r->attempts++ < MOST_ATTEMPTS) {
        const bool drawn = attempt(t, r);
        set_back(r, drawn ? 0.5 : 1.0 / ATTEMPTS_TO_HALVE);
        if (drawn)
            return true;
    }
    return false;
}

void trial_free(trial *t) {
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        sm_image_free(&t->call.inputs[i]);
    if (t->call.set)
        t->call.set->close(t->call.set);
    free(t->arguments);
    free(t->list);
}

_Noreturn void trial_fail(const trial *t, const char *problem) {
    for (int i = 0; i < SM_CALL_IMAGES; i++) {
        const sm_shape s = t->call.inputs[i].shape;
        if (s.width)
            printf("%s: %dx%dx%d %s%s\n", sm_input_name(t->call.op, i), s.width, s.height,
                   s.channels, sm_dtype_name(s.dtype), s.alpha ? " with alpha" : "");
    }
    rig_die("%s?%.1000s: %s", t->call.op->name, t->arguments, problem);
}
