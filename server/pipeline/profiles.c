#include "server/pipeline/profiles.h"

#include "kernels/base/bytes.h"

_Static_assert(SM_MOST_NAMES <= 64, "a set of files is the bits of a word");

typedef struct {
    const sm_job *job;
    uint64_t alike[SM_MOST_NAMES]; /* for each file, those with the same profile */
    uint64_t in_srgb;
} colours;

uint64_t sm_sources_of_inputs(const sm_job *job, const sm_job_node *node, int first) {
    uint64_t sources = 0;
    for (int i = first; i < (node->call.op->ignores_profiles ? 1 : SM_MAX_INPUTS); i++)
        if (node->inputs[i] != SM_NO_VALUE && !node->call.op->inputs[i].is_mask)
            sources |= job->values[node->inputs[i]].sources;
    return sources;
}

static sm_bytes profile_of(const sm_job *job, int file) {
    return sm_buffer_bytes(&job->files[file].header.profile);
}

static void find_alike(colours *c) {
    for (int i = 0; i < c->job->file_count; i++) {
        const sm_bytes a = profile_of(c->job, i);
        for (int j = 0; j < c->job->file_count; j++) {
            const sm_bytes b = profile_of(c->job, j);
            if (a.size == b.size && (a.size == 0 || i == j || memcmp(a.data, b.data, a.size) == 0))
                c->alike[i] |= UINT64_C(1) << j;
        }
    }
}

/* Brings files whose colours meet to sRGB, unless they are all in one space already. */
static void reconcile(colours *c, uint64_t files, bool wants_srgb) {
    if (wants_srgb || files & c->in_srgb || files & ~c->alike[__builtin_ctzll(files)])
        c->in_srgb |= files;
}

typedef enum { DROP, EMBED, CONVERT_OUTPUT, CONVERT_FILES } treatment;

/* The output is converted rather than its files where that can be, so that what the steps measure
 * doesn't depend on the reply's format. */
static treatment treatment_of(const colours *c, const sm_job_output *output) {
    enum { COLOUR_SPACE = 16, HEADER_SIZE = 132 };
    const sm_job_value *value = &c->job->values[output->value];
    const sm_delivery *d = &output->delivery;
    const sm_bytes profile = profile_of(c->job, value->origin);
    const bool grey = sm_colours(value->shape) < 3, always = d->colour == SM_CONVERT_ALWAYS;
    const bool fits =
        profile.size >= HEADER_SIZE && (grey ? sm_has_at(profile, COLOUR_SPACE, "GRAY")
                                             : sm_has_at(profile, COLOUR_SPACE, "RGB "));
    if (value->is_data || d->encoding.bilevel || value->sources & c->in_srgb || (!fits && !always))
        return DROP;
    if (!always && d->codec->profiles & (grey ? SM_GREY_PROFILES : SM_RGB_PROFILES))
        return EMBED;
    if (d->colour == SM_CONVERT_NEVER)
        return DROP;
    const bool whole = (value->shape.dtype == SM_U8 || value->shape.dtype == SM_U16) &&
                       sm_colours(value->shape) % 2 == 1;
    return fits && whole ? CONVERT_OUTPUT : CONVERT_FILES;
}

/* Converting one file may oblige another that it meets elsewhere, so this is repeated. */
static void spread_srgb(colours *c, int outputs) {
    const sm_job *job = c->job;
    uint64_t before;
    do {
        before = c->in_srgb;
        for (const sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++) {
            reconcile(c, sm_sources_of_inputs(job, node, SM_IMAGE), node->call.op->wants_srgb);
            reconcile(c, job->values[sm_value_of(job, node)].sources, false);
        }
        for (int i = 0; i < outputs; i++)
            if (treatment_of(c, &job->outputs[i]) == CONVERT_FILES)
                c->in_srgb |= job->values[job->outputs[i].value].sources;
    } while (c->in_srgb != before);
}

static bool check_kept(sm_job *job, uint64_t for_outputs) {
    for (int i = 0; i < job->output_count; i++) {
        const int origin = job->values[job->outputs[i].value].origin;
        if (job->outputs[i].delivery.colour == SM_CONVERT_NEVER && for_outputs >> origin & 1 &&
            profile_of(job, origin).size > 0)
            return sm_fail(&job->error, SM_BAD_PARAMETER,
                           "output %d has colour=keep, but another needs `%s` converted to sRGB "
                           "before the steps; give both the same `colour`, or send the file twice",
                           i + 1, job->files[origin].name);
    }
    return true;
}

bool sm_plan_profiles(sm_job *job) {
    colours c = {.job = job};
    find_alike(&c);
    spread_srgb(&c, 0);
    const uint64_t for_steps = c.in_srgb;
    spread_srgb(&c, job->output_count);

    for (int i = 0; i < job->file_count; i++)
        job->files[i].converts = job->files[i].header.inks != SM_NO_INKS ||
                                 (c.in_srgb >> i & 1 && profile_of(job, i).size > 0 &&
                                  sm_colours(job->files[i].header.shape) % 2 == 1);
    for (int i = 0; i < job->output_count; i++) {
        sm_job_output *output = &job->outputs[i];
        const sm_bytes profile = profile_of(job, job->values[output->value].origin);
        const treatment how = treatment_of(&c, output);
        if (how == EMBED)
            output->delivery.encoding.profile = profile;
        else if (how == CONVERT_OUTPUT)
            output->profile = profile;
    }
    return check_kept(job, c.in_srgb & ~for_steps);
}
