#include "client/cli/plan.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/folder.h"
#include "client/cli/inputs.h"
#include "client/cli/output_list.h"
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

json_t *request_options(bool pipeline) {
    json_t *own = need(json_pack(
        "[{ssssss}]", "name", "outputs", "type", "list", "help",
        "Several pictures from one request, as 'large.jpg | small.webp quality=80', JSON or @FILE. "
        "They need -d DIR, -o FILE.zip or --json."));
    if (pipeline)
        json_array_append_new(own, json_pack("{ssssss}", "name", "file", "type", "name=path",
                                             "help", "A file that steps take by this name."));
    if (pipeline)
        json_array_append_new(own,
                              json_pack("{ssssss}", "name", "reference", "type", "collection/key",
                                        "help", "A stored picture, as `other`."));
    return own;
}

/* Notes the file of a chain that is given as @FILE, and returns the chain. */
static const char *note_source(plan *p, const char *chain) {
    if (*chain == '@')
        list_add(&p->sources, "", chain + 1);
    return chain;
}

static bool take_steps(const session *s, plan *p) {
    if (p->read.operands.count == 0)
        return fail("a pipeline needs its steps; see `smalti pipeline --help`");
    p->steps = read_steps(note_source(p, p->read.operands.items[0].value));
    if (!p->steps)
        return false;
    json_decref(p->about);
    p->about = describe_steps(s->catalogue, p->steps);
    return true;
}

static bool take_named_files(plan *p) {
    for (size_t i = 0; i < p->read.params.count; i++) {
        const pair *param = &p->read.params.items[i];
        const char *equals = strchr(param->value, '=');
        if (!same(param->name, "file"))
            continue;
        if (!equals || equals == param->value || !equals[1])
            return fail("--file takes NAME=PATH, not `%s`", param->value);
        char *name = need(strndup(param->value, equals - param->value));
        list_add(&p->read.inputs, name, equals + 1);
        free(name);
    }
    return (!list_find(&p->read.inputs, "steps") && !list_find(&p->read.inputs, "outputs")) ||
           fail("a file cannot be named `steps` or `outputs`, which are the pipeline's own");
}

static bool take_outputs(const session *s, plan *p) {
    const name_scope scope = {s->catalogue, p->steps, json_object_get(p->about, "inputs"),
                              &p->read.inputs};
    if (list_find(&p->read.params, "outputs"))
        p->outputs = need(json_array());
    for (size_t i = 0; i < p->read.params.count; i++)
        if (same(p->read.params.items[i].name, "outputs") &&
            !read_output_list(note_source(p, p->read.params.items[i].value), &scope, p->outputs))
            return false;
    return true;
}

bool read_line(session *s, const char *command, words line, plan *p) {
    const bool pipeline = same(command, "pipeline");
    if (!session_catalogue(s))
        return false;
    p->about =
        pipeline ? describe_steps(s->catalogue, NULL) : json_incref(find_operation(s, command));
    json_t *more = request_options(pipeline);
    json_array_extend(more, json_object_get(s->catalogue, "output_parameters"));
    if (same(command, "diff")) { /* compare.c's own */
        json_array_append_new(more, json_pack("{ss}", "name", "collection"));
        json_array_append_new(more, json_pack("{ssss}", "name", "approve", "type", "boolean"));
    }
    const bool ok = p->about && read_arguments(line, p->about, more, &p->read) &&
                    (!pipeline || (take_steps(s, p) && take_named_files(p))) && take_outputs(s, p);
    json_decref(more);
    return ok;
}

/* Finds the format that --format, --json and -o agree on. Beside outputs that go to a folder,
 * --json only prints the result. A name in .zip yields to --format, unless there are outputs, whose
 * format that then is. */
static bool take_asked_format(const session *s, plan *p) {
    const options *o = &s->options;
    const char *output = o->given[OUTPUT], *asked = list_find(&p->read.params, "format");
    const char *extension = output ? extension_of(output) : NULL;
    const char *implied = format_named(s->catalogue, extension);
    const char *known = format_named(s->catalogue, asked);
    asked = known ? known : asked;
    if (same(implied, "dzi"))
        return fail("a pyramid comes as a zip; give --format dzi, and a name in .zip");
    const bool json = o->given[JSON] && !(p->outputs && o->given[OUTPUT_DIR] && !is_bundle(asked));
    if (json && asked && !same(asked, "json"))
        return fail("--json and --format %s disagree; give one", asked);
    asked = json ? "json" : asked;
    if (same(implied, "zip") && asked && !p->outputs) {
        implied = asked;
    } else if (same(implied, "zip") && asked && !is_bundle(asked)) {
        fill_formats(p->outputs, asked);
        asked = implied;
    }
    if (json_array_size(p->outputs) == 1 && output && !is_bundle(implied) && !is_bundle(asked))
        asked = format_of_output(s->catalogue, json_array_get(p->outputs, 0), asked);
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
    const bool measures = json_is_true(json_object_get(p->about, "measures"));
    if (!take_asked_format(s, p))
        return false;
    p->silent = only_checks && !p->outputs && !p->format && o->given[QUIET];
    if (!p->format &&
        (list_find(&p->read.params, "embed") || (!p->outputs && (only_checks || measures))))
        p->format = "json";
    p->unpacks = p->outputs && o->given[OUTPUT_DIR] && !is_bundle(p->format);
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

/* Whether the request has a use for a file sent as `input`. */
static bool takes(const session *s, const plan *p, const char *input) {
    if (!p->steps) {
        json_t *step = need(json_object());
        for (size_t i = 0; i < p->read.params.count; i++)
            json_object_set_new(step, p->read.params.items[i].name,
                                json_of_text(p->read.params.items[i].value));
        const bool taken =
            step_accepts(step, entry_named(json_object_get(p->about, "inputs"), input));
        json_decref(step);
        return taken;
    }
    return steps_take(s->catalogue, p->steps, &p->read.inputs, input) ||
           (outputs_take(p->outputs, input) &&
            !steps_give(p->steps, json_array_size(p->steps), input));
}

/* The operands are images, but for the second of two where the operation compares. Without any,
 * the image is stdin, unless --file has given the pipeline all that it needs. */
static bool assign_operands(const session *s, plan *p, size_t *first, size_t *end) {
    const list *operands = &p->read.operands;
    const bool has_image = list_find(&p->read.inputs, "image");
    *first = p->steps != NULL;
    *end = operands->count;
    if (has_image && *first < *end)
        return fail("a FILE and --file image=PATH are both `image`; give one");
    p->named_only = p->steps && *first == *end && list_find(&p->read.params, "file") &&
                    (has_image || !takes(s, p, "image"));
    p->each = !p->named_only && (s->options.given[EACH] || s->options.given[OUTPUT_DIR]);
    if (*end - *first < 2)
        return true;
    if (p->each || list_find(&p->read.inputs, "other") || list_find(&p->read.params, "reference") ||
        !takes(s, p, "other"))
        return p->each = true;
    if (*end - *first > 2)
        return fail("`%s` takes a second FILE as `other`; for more, give --other or --each",
                    string_at(p->about, "name"));
    return list_add(&p->read.inputs, "other", operands->items[--*end].value);
}

static void warn_of_mistaken_output(const plan *p, const char *output) {
    const json_t *choices =
        json_object_get(entry_named(json_object_get(p->about, "parameters"), "output"), "choices");
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (same(output, json_string_value(json_array_get(choices, i))))
            complain("--output names a file; for the parameter, give --%s %s", option_of("output"),
                     output);
}

static bool check_destination(const options *o, const plan *p, size_t images) {
    const char *output = o->given[OUTPUT];
    warn_of_mistaken_output(p, output);
    if (output && o->given[OUTPUT_DIR])
        return fail("give -o or -d, not both");
    if (p->submit || o->given[OUTPUT_DIR])
        return true;
    if (images > 1 && !(is_stdout(output) && same(p->format, "json")))
        return fail("%zu files make %zu results; name a folder for them with -d", images, images);
    if (json_array_size(p->outputs) > 1 && !is_bundle(p->format))
        return fail("%zu outputs do not fit in one picture; give -d DIR, -o FILE.zip or --json",
                    json_array_size(p->outputs));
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
    if (p->named_only)
        list_add(&p->images, "", "");
    bool ok = first < end || p->named_only || add_input(&p->images, "-");
    for (size_t i = first; ok && i < end; i++)
        ok = add_input(&p->images, p->read.operands.items[i].value);
    for (size_t i = 0; ok && i < p->read.inputs.count; i++)
        ok = add_shared(p, &p->read.inputs.items[i]);
    for (size_t i = 0; ok && i < p->shared.count; i++) /* or every request would report it */
        ok = check_input(p->shared.items[i].value);
    return ok;
}

/* -o may edit the image in place. No result replaces another input, or a chain's file. */
static bool check_overwriting(const options *o, const plan *p) {
    list named = {0};
    if (!is_stdout(o->given[OUTPUT]))
        list_add(&named, "", o->given[OUTPUT]);
    const list *paths = o->given[OUTPUT_DIR] ? &p->paths : &named;
    const bool ok = check_spared(&p->shared, paths) && check_spared(&p->sources, paths);
    list_clear(&named);
    return ok;
}

bool make_plan(session *s, const char *command, words line, plan *p) {
    const options *o = &s->options;
    size_t first, end;
    return read_line(s, command, line, p) && choose_format(s, p) && find_tested(o, p) &&
           assign_operands(s, p, &first, &end) && check_destination(o, p, end - first) &&
           gather_inputs(p, first, end) && (!o->given[OUTPUT_DIR] || name_paths(s, p)) &&
           check_overwriting(o, p);
}

void clear_plan(plan *p) {
    json_decref(p->about);
    json_decref(p->steps);
    json_decref(p->outputs);
    free(p->tested);
    clear_arguments(&p->read);
    list_clear(&p->images);
    list_clear(&p->paths);
    list_clear(&p->shared);
    list_clear(&p->fields);
    list_clear(&p->sources);
}

static void set_json(smalti_request *request, const char *name, const json_t *value) {
    char *text = value ? need(json_dumps(value, JSON_COMPACT)) : NULL;
    smalti_request_param(request, name, text);
    free(text);
}

smalti_request *request_for(const plan *p, size_t image) {
    const pair *input = &p->images.items[image];
    smalti_request *request =
        p->steps ? smalti_request_pipeline(NULL) : smalti_request_op(string_at(p->about, "name"));
    set_params(request, &p->read);
    if (p->steps) {
        set_json(request, "steps", p->steps);
        smalti_request_param(request, "file", NULL); /* the command's own option */
    }
    set_json(request, "outputs", p->outputs);
    smalti_request_param(request, "format",
                         p->paths.count > 0 ? format_for(input->name, p->format) : p->format);
    if (!p->named_only)
        smalti_request_file(request, "image", input->value, NULL);
    for (size_t i = 0; i < p->shared.count; i++)
        smalti_request_file(request, p->fields.items[i].name, p->shared.items[i].value,
                            p->shared.items[i].name);
    return request;
}
