#include "server/pipeline/link.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/text.h"
#include "kernels/ops/registry.h"

/* What `both` also acts on. */
static const char twin_name[] = "other";

bool sm_check_name(const char *name, sm_error *error) {
    return (*name && strlen(name) <= SM_LONGEST_NAME && sm_is_utf8(name) &&
            !sm_find_control(name) && strcmp(name, "true") != 0 && strcmp(name, "false") != 0) ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "a picture cannot be named \"%.60s\"; a name is 1 to %d bytes of UTF-8 without "
                   "control characters, other than true and false",
                   name, SM_LONGEST_NAME);
}

static sm_job_name *find(const sm_job *job, const char *name) {
    for (int i = 0; i < job->name_count; i++)
        if (strcmp(job->names[i].name, name) == 0)
            return &job->names[i];
    return NULL;
}

static int latest(const sm_job *job, const char *name) {
    const sm_job_name *known = find(job, name);
    return known ? known->value : SM_NO_VALUE;
}

/* Where not all fit, the latest are the likeliest to be meant. */
bool sm_list_names(const sm_job *job, sm_error *error) {
    enum { ROOM = 400 }; /* which leaves some for the step's number */
    int first = job->name_count;
    for (size_t size = strlen(error->detail);
         first > 0 && (size += strlen(job->names[first - 1].name) + 2) < ROOM;)
        first--;
    sm_error_append(error, job->name_count ? "; the names so far are" : "; no file was sent");
    for (int i = first; i < job->name_count; i++)
        sm_error_append(error, "%s %s", i > first ? "," : "", job->names[i].name);
    if (first > 0)
        sm_error_append(error, "%s %d earlier one%s", first < job->name_count ? " and" : "", first,
                        sm_plural(first));
    return false;
}

int sm_find_value(const sm_job *job, const char *name, sm_error *error) {
    const int value = latest(job, name);
    if (value == SM_NO_VALUE) {
        sm_error_set(error, SM_BAD_PARAMETER, "no picture is named `%.128s`", name);
        sm_list_names(job, error);
    }
    return value;
}

static bool define(sm_job *job, const char *name, int value) {
    sm_job_name *known = find(job, name);
    if (known && (!sm_is_input_name(name) || strcmp(name, "image") == 0))
        return sm_fail(&job->error, SM_BAD_PARAMETER, "the name `%s` is given twice", name) ||
               sm_list_names(job, &job->error);
    if (!known && job->name_count == SM_MOST_NAMES)
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "over %d pictures have names, the files included; name only those that a "
                       "later step or an output needs",
                       SM_MOST_NAMES);
    *(known ? known : &job->names[job->name_count++]) = (sm_job_name){name, value};
    return true;
}

/* Inputs */

static bool refuse_name(sm_job *job, const sm_job_node *node, const char *name) {
    for (const sm_job_node *later = node; later < job->nodes + job->node_count; later++)
        if (later->name && strcmp(later->name, name) == 0)
            return sm_fail(&job->error, SM_BAD_PARAMETER,
                           "`%s` is not there until step %d has made it", name, later->step) ||
                   sm_list_names(job, &job->error);
    sm_find_value(job, name, &job->error);
    return false;
}

static bool has_twin(const sm_job *job, const sm_job_node *node) {
    return node + 1 < job->nodes + job->node_count && node[1].is_twin;
}

/* The picture that an input takes by its own name. A lone file is `image`, and no second input. */
static int namesake(const sm_job *job, const char *name) {
    const int value = latest(job, name);
    return value == 0 && job->file_count == 1 && job->files->alias &&
                   strcmp(job->files->alias, name) == 0
               ? SM_NO_VALUE
               : value;
}

/* The value for an input that its step doesn't name. Under `both`, `other` is no second input. */
static int implied(const sm_job *job, const sm_job_node *node, int input, int previous) {
    const char *name = sm_input_name(node->call.op, input);
    if (input == SM_IMAGE)
        return node->is_twin ? namesake(job, twin_name) : previous;
    if (!name || input == SM_CANVAS ||
        (strcmp(name, twin_name) == 0 && (node->is_twin || has_twin(job, node))))
        return SM_NO_VALUE;
    return namesake(job, name);
}

/* In place of a name, false keeps an input from a step, and true changes nothing. */
static bool link_input(sm_job *job, sm_job_node *node, int input, int previous) {
    const sm_job_node *step = node - (node->is_twin && input != SM_IMAGE);
    const char *name = step->input_names[input];
    bool wanted = true;
    if (name && (node->inputs[input] = latest(job, name)) != SM_NO_VALUE)
        return true;
    if (name && (input == SM_IMAGE || input == SM_CANVAS || !sm_parse_boolean(name, &wanted)))
        return refuse_name(job, node, name);
    node->inputs[input] = wanted ? implied(job, node, input, previous) : SM_NO_VALUE;
    return true;
}

static bool refuse_no_image(sm_job *job, const sm_job_node *node) {
    if (node->is_twin)
        sm_error_set(&job->error, SM_MISSING_INPUT,
                     "`both` needs a second picture, named `other`; send a file of that name "
                     "beside `image`, or give a step \"as\":\"other\"");
    else
        sm_error_set(&job->error, SM_MISSING_INPUT,
                     "no `image` arrived; send a file of that name, or give this step an `image`");
    return sm_list_names(job, &job->error);
}

static bool refuse_no_input(sm_job *job, const char *input) {
    return sm_fail(&job->error, SM_MISSING_INPUT,
                   "it needs the input `%s`; send a file of that name, or give this step "
                   "\"%s\":\"NAME\"",
                   input, input) ||
           sm_list_names(job, &job->error);
}

/* A step that measures hands on the picture that it measured, unless it is told where to draw. */
static bool link_node(sm_job *job, sm_job_node *node, int *previous) {
    const int own = sm_value_of(job, node);
    for (int i = 0; i < SM_CALL_IMAGES; i++)
        if (!link_input(job, node, i, *previous))
            return false;
    if (node->inputs[SM_IMAGE] == SM_NO_VALUE)
        return refuse_no_image(job, node);
    for (int i = 0; i < SM_MAX_INPUTS && job->is_pipeline; i++)
        if (node->call.op->inputs[i].required && node->inputs[i] == SM_NO_VALUE)
            return refuse_no_input(job, sm_input_name(node->call.op, i));
    if (node->is_twin)
        return define(job, twin_name, own);
    const bool hands_on = node->call.op->measures && node->inputs[SM_CANVAS] == SM_NO_VALUE;
    *previous = hands_on ? node->inputs[SM_IMAGE] : own;
    return !node->name || define(job, node->name, own);
}

bool sm_link(sm_job *job) {
    job->values = calloc(job->file_count + job->node_count, sizeof *job->values);
    job->names = calloc(SM_MOST_NAMES, sizeof *job->names);
    job->name_count = 0;
    if (!job->values || !job->names)
        return sm_fail_memory(&job->error);
    for (int i = 0; i < job->file_count; i++)
        if (!define(job, job->files[i].name, i) ||
            (job->files[i].alias && !define(job, job->files[i].alias, i)))
            return false;
    int previous = latest(job, "image");
    for (sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++)
        if (!link_node(job, node, &previous))
            return sm_job_blame(job, node, &job->error);
    return true;
}
