#include "client/cli/plan.h"

#include <stdlib.h>

#include "client/cli/inputs.h"
#include "client/cli/outputs.h"
#include "client/cli/steps.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

json_t *find_operation(session *s, const char *name) {
    const json_t *catalogue = session_catalogue(s);
    json_t *op = entry_named(json_object_get(catalogue, "ops"), name);
    if (catalogue && !op)
        complain("there is no command or operation `%.*s`; see `smalti --help` and `smalti ops`",
                 shown_length(name), name);
    return op;
}

static bool take_steps(session *s, plan *p) {
    if (p->read.operands.count == 0)
        return fail("a pipeline needs its steps; see `smalti pipeline --help`");
    json_t *steps = read_steps(p->read.operands.items[0].value);
    if (!steps)
        return false;
    json_decref(p->about);
    p->about = describe_steps(s->catalogue, steps);
    p->steps = need(json_dumps(steps, JSON_COMPACT));
    json_decref(steps);
    return true;
}

static bool read_line(session *s, const char *command, words line, plan *p) {
    const bool pipeline = same(command, "pipeline");
    if (!session_catalogue(s))
        return false;
    p->about =
        pipeline ? describe_steps(s->catalogue, NULL) : json_incref(find_operation(s, command));
    return p->about &&
           read_arguments(line, p->about, json_object_get(s->catalogue, "output_parameters"),
                          &p->read) &&
           (!pipeline || take_steps(s, p));
}

/* The format that --format, --json and -o agree on. */
static bool take_asked_format(const session *s, plan *p) {
    const char *output = s->options.given[OUTPUT], *asked = list_find(&p->read.params, "format");
    const char *extension = output ? extension_of(output) : NULL;
    const char *implied = format_named(s->catalogue, extension);
    const char *known = format_named(s->catalogue, asked);
    asked = known ? known : asked;
    if (s->options.given[JSON] && asked && !same(asked, "json"))
        return fail("--json and --format %s disagree; give one", asked);
    asked = s->options.given[JSON] ? "json" : asked;
    if (asked && implied && !same(asked, implied))
        return fail("the format is %s, but the name %s says %s", asked, output, implied);
    if (!asked && extension && !implied)
        return fail("the server writes no .%s files; name another kind, or give --format",
                    extension);
    p->format = asked ? asked : implied;
    return true;
}

static bool choose_format(const session *s, plan *p) {
    const options *o = &s->options;
    const bool only_checks = o->given[EXIT_CODE] && !o->given[OUTPUT] && !o->given[OUTPUT_DIR];
    if (!take_asked_format(s, p))
        return false;
    p->silent = only_checks && !p->format && o->given[QUIET];
    if (!p->format && (only_checks || list_find(&p->read.params, "embed") ||
                       json_is_true(json_object_get(p->about, "measures"))))
        p->format = "json";
    return true;
}

static bool has_number(const json_t *op, const char *member) {
    const char *type = string_at(entry_named(json_object_get(op, "result"), member), "type");
    return same(type, "integer") || same(type, "number");
}

/* In a pipeline, the last step that has the member is tested. */
static bool find_tested(const options *o, plan *p) {
    const char *member = o->given[EXIT_CODE];
    const json_t *steps = json_object_get(p->about, "steps");
    const size_t count = json_array_size(steps);
    if (!member)
        return true;
    if (has_number(count ? json_array_get(steps, count - 1) : p->about, member))
        p->tested = text_of("result.%s", member);
    for (size_t i = count; !p->tested && i-- > 0;)
        if (has_number(json_array_get(steps, i), member))
            p->tested = text_of("steps.%zu.result.%s", i, member);
    return p->tested || fail("%s no number `%s` for --exit-code to test",
                             steps ? "the steps' results have" : "the result has", member);
}

/* The operands are images, but for the second of two where the operation compares. */
static bool assign_operands(const options *o, plan *p, size_t *first, size_t *end) {
    const list *operands = &p->read.operands;
    *first = p->steps != NULL;
    *end = operands->count;
    p->each = o->given[EACH] || o->given[OUTPUT_DIR];
    if (*end - *first < 2)
        return true;
    if (p->each || list_find(&p->read.inputs, "other") ||
        !entry_named(json_object_get(p->about, "inputs"), "other"))
        return p->each = true;
    if (*end - *first > 2)
        return fail("`%s` takes a second FILE as `other`; for more, give --other or --each",
                    string_at(p->about, "name"));
    return list_add(&p->read.inputs, "other", operands->items[--*end].value);
}

static bool check_destination(const options *o, const plan *p, size_t images) {
    const char *output = o->given[OUTPUT];
    if (output && o->given[OUTPUT_DIR])
        return fail("give -o or -d, not both");
    if (p->submit || o->given[OUTPUT_DIR])
        return true;
    if (images > 1 && !(is_stdout(output) && same(p->format, "json")))
        return fail("%zu files make %zu results; name a folder for them with -d", images, images);
    if (!is_stdout(output))
        return check_output(output);
    return same(p->format, "json") || check_picture_to_stdout();
}

/* Only tiles come by the folder. As at the server, what cannot be one is passed over in silence. */
static bool add_shared(plan *p, const pair *input) {
    list skipped = {0};
    const size_t before = p->shared.count;
    const bool ok = same(input->name, "tiles") ? add_tree(&p->shared, &skipped, input->value)
                                               : add_input(&p->shared, input->value);
    list_clear(&skipped);
    while (p->fields.count < p->shared.count)
        list_add(&p->fields, input->name, "");
    return ok && (p->shared.count > before || fail("%s holds no files to send", input->value));
}

static bool gather_inputs(plan *p, size_t first, size_t end) {
    bool ok = first < end || add_input(&p->images, "-");
    for (size_t i = first; ok && i < end; i++)
        ok = add_input(&p->images, p->read.operands.items[i].value);
    for (size_t i = 0; ok && i < p->read.inputs.count; i++)
        ok = add_shared(p, &p->read.inputs.items[i]);
    for (size_t i = 0; ok && i < p->shared.count; i++) /* or every request would report it */
        ok = check_input(p->shared.items[i].value);
    return ok;
}

/* -o may edit the image in place. No result replaces another input, or the file of steps. */
static bool check_overwriting(const options *o, const plan *p) {
    list named = {0}, steps = {0};
    if (!is_stdout(o->given[OUTPUT]))
        list_add(&named, "", o->given[OUTPUT]);
    if (p->steps && *p->read.operands.items[0].value == '@')
        list_add(&steps, "", p->read.operands.items[0].value + 1);
    const list *outputs = o->given[OUTPUT_DIR] ? &p->outputs : &named;
    const bool ok = check_spared(&p->shared, outputs) && check_spared(&steps, outputs);
    list_clear(&named);
    list_clear(&steps);
    return ok;
}

bool make_plan(session *s, const char *command, words line, plan *p) {
    const options *o = &s->options;
    const char *folder = o->given[OUTPUT_DIR];
    size_t first, end;
    return read_line(s, command, line, p) && choose_format(s, p) && find_tested(o, p) &&
           assign_operands(o, p, &first, &end) && check_destination(o, p, end - first) &&
           gather_inputs(p, first, end) &&
           (!folder || name_outputs(&p->images, folder, p->format, &p->outputs)) &&
           check_overwriting(o, p);
}

void clear_plan(plan *p) {
    json_decref(p->about);
    free(p->steps);
    free(p->tested);
    clear_arguments(&p->read);
    list_clear(&p->images);
    list_clear(&p->outputs);
    list_clear(&p->shared);
    list_clear(&p->fields);
}

smalti_request *request_for(const plan *p, size_t image) {
    smalti_request *request = p->steps ? smalti_request_pipeline(p->steps)
                                       : smalti_request_op(string_at(p->about, "name"));
    const char *format = p->format;
    if (!format && p->outputs.count > 0)
        format = extension_of(p->outputs.items[image].value);
    set_params(request, &p->read);
    smalti_request_param(request, "format", format);
    smalti_request_file(request, "image", p->images.items[image].value, NULL);
    for (size_t i = 0; i < p->shared.count; i++)
        smalti_request_file(request, p->fields.items[i].name, p->shared.items[i].value,
                            p->shared.items[i].name);
    return request;
}
