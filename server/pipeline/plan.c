/* The shapes and the uses of a job's values. */
#include "server/pipeline/plan.h"

#include "server/codecs/colour.h"
#include "server/pipeline/profiles.h"

/* A small file can hold a large profile, and those are read before any memory is reserved. */
enum { MOST_PROFILES_MIB = 64 };

typedef struct {
    sm_job *job;
    size_t max_pixels;
    const sm_cancel_token *cancel;
    size_t profiles; /* bytes so far */
} planner;

static bool read_header(planner *p, int index) {
    sm_job *job = p->job;
    sm_job_file *file = &job->files[index];
    if (!sm_cancel_check(p->cancel, &job->error))
        return false;
    if (!file->header.codec && !sm_probe_page(file->bytes, job->page, p->max_pixels, &file->header,
                                              p->cancel, &file->error))
        return sm_job_blame_file(job, file);
    job->values[index] = (sm_job_value){
        .shape = sm_upright_shape(file->header.shape, file->header.orientation),
        .origin = index,
        .sources = UINT64_C(1) << index,
    };
    return (p->profiles += file->header.profile.size) <= MOST_PROFILES_MIB * SM_MIB ||
           sm_fail(&job->error, SM_IMAGE_TOO_LARGE,
                   "the files' colour profiles take over %d MiB together; send fewer files",
                   MOST_PROFILES_MIB);
}

/* Fails for a node whose picture is too large to be made. */
static bool check_output(sm_job *job, const sm_job_node *node, size_t max_pixels) {
    const sm_shape out = node->call.output.shape;
    return sm_check_size(out, max_pixels, &job->error) ||
           sm_fail(&job->error, SM_IMAGE_TOO_LARGE,
                   "the output would be %dx%d, which is over %zu pixels (max_pixels) or %d a side; "
                   "ask for a smaller one",
                   out.width, out.height, max_pixels, SM_MAX_SIDE) ||
           sm_job_blame(job, node, &job->error);
}

/* Makes sure of the shape of a value that is about to be used. */
static bool prepare(planner *p, int value) {
    sm_job *job = p->job;
    if (value >= job->file_count)
        return check_output(job, &job->nodes[value - job->file_count], p->max_pixels);
    return value == SM_NO_VALUE || job->values[value].shape.width || read_header(p, value);
}

/* A picture that a step of a pipeline takes only by its name, as `other`, may be meant for another
 * step. So it is left out where the step's arguments rule it out. */
static bool plan_call(sm_job *job, sm_job_node *node) {
    sm_call *call = &node->call;
    sm_error why;
    if (sm_call_plan(call, &job->error))
        return true;
    if (!job->is_pipeline || job->error.code != SM_BAD_PARAMETER)
        return false;
    for (int i = SM_IMAGE + 1; i < SM_MAX_INPUTS; i++) {
        if (!node->input_names[i] && !call->op->inputs[i].is_mask) {
            node->inputs[i] = SM_NO_VALUE;
            call->inputs[i].shape = (sm_shape){0};
        }
    }
    job->error.code = sm_call_plan(call, &why) ? SM_OK : job->error.code;
    return job->error.code == SM_OK;
}

/* A node's picture descends from its canvas if it has one, and else from its `image`; or, if that
 * is data, from the first input that has colours. */
static int first_input(const sm_job *job, const sm_job_node *node) {
    if (sm_call_has(&node->call, SM_CANVAS))
        return SM_CANVAS;
    for (int i = 0; i < SM_MAX_INPUTS && !node->call.op->makes_data; i++)
        if (node->inputs[i] != SM_NO_VALUE && !node->call.op->inputs[i].is_mask &&
            !job->values[node->inputs[i]].is_data)
            return i;
    return SM_IMAGE;
}

static sm_job_value output_of(const sm_job *job, const sm_job_node *node) {
    const int first = first_input(job, node);
    sm_job_value value = job->values[node->inputs[first]];
    value.shape = node->call.output.shape;
    value.sources |= sm_sources_of_inputs(job, node, first == SM_CANVAS ? SM_IMAGE + 1 : SM_IMAGE);
    value.is_data |= node->call.op->makes_data || node->call.makes_data;
    value.is_transposed ^= node->call.transposes;
    return value;
}

static sm_resolution resolution_of(const sm_job *job, const sm_job_value *value) {
    const sm_resolution r = job->files[value->origin].header.resolution;
    return value->is_transposed ? (sm_resolution){r.y, r.x} : r;
}

static void describe_file(const sm_job *job, const sm_job_value *value, sm_file_facts *to) {
    const sm_header *h = &job->files[value->origin].header;
    const sm_resolution r = resolution_of(job, value);
    *to = (sm_file_facts){h->codec->name, h->frames,       h->orientation,
                          {r.x, r.y},     h->capture.time, .camera = h->capture.camera};
    sm_describe_profile(sm_buffer_bytes(&h->profile), to->profile, sizeof to->profile);
}

/* Where no file has pages, only the first is there. */
static bool check_page(sm_job *job) {
    bool found = job->page == 0;
    for (int i = 0; i < job->file_count; i++)
        found |= job->files[i].header.page > 0;
    return found || sm_fail(&job->error, SM_MISMATCHED_INPUTS,
                            "there is no page %d; the file has 1", job->page + 1);
}

static bool plan_node(planner *p, sm_job_node *node) {
    sm_job *job = p->job;
    sm_call *call = &node->call;
    for (int i = 0; i < SM_CALL_IMAGES; i++) {
        if (!prepare(p, node->inputs[i]))
            return false;
        if (node->inputs[i] != SM_NO_VALUE)
            call->inputs[i].shape = job->values[node->inputs[i]].shape;
    }
    if (call->op->describes_file)
        describe_file(job, &job->values[node->inputs[SM_IMAGE]], &call->file);
    if (!plan_call(job, node))
        return sm_job_blame(job, node, &job->error);
    job->values[sm_value_of(job, node)] = output_of(job, node);
    job->work += call->work;
    return true;
}

bool sm_plan_nodes(sm_job *job, size_t max_pixels, const sm_cancel_token *cancel) {
    planner p = {job, max_pixels, .cancel = cancel};
    for (int i = 0; i < job->node_count; i++)
        if (!plan_node(&p, &job->nodes[i]))
            return false;
    for (int i = 0; i < job->output_count; i++)
        if (!prepare(&p, job->outputs[i].value))
            return false;
    return check_page(job);
}

static void plan_output(sm_job *job, sm_job_output *output) {
    sm_job_value *value = &job->values[output->value];
    const sm_header *origin = &job->files[value->origin].header;
    value->uses++;
    if (output->delivery.encoding.resolution.x == 0)
        output->delivery.encoding.resolution = resolution_of(job, value);
    output->drops_band = origin->extra_band && !output->delivery.codec->bands &&
                         value->shape.channels % 2 == 0 && !value->shape.alpha;
}

/* Has a file shrink as it is decoded, as far as all of its uses allow. */
static bool shrink_on_load(sm_job *job, int file) {
    sm_job_value *value = &job->values[file];
    sm_header *header = &job->files[file].header;
    sm_job_node *const end = job->nodes + job->node_count;
    int width = 0, height = 0, willing = 0;
    for (const sm_job_node *node = job->nodes; node < end; node++) {
        if (node->inputs[SM_IMAGE] == file && node->call.least_width) {
            width = SM_MAX(width, node->call.least_width);
            height = SM_MAX(height, node->call.least_height);
            willing++;
        }
    }
    if (willing == 0 || willing < value->uses)
        return true;
    const sm_shape original = value->shape;
    sm_shrink_on_load(header, width, height);
    value->shape = sm_upright_shape(header->shape, header->orientation);
    for (sm_job_node *node = job->nodes; node < end; node++) {
        if (node->inputs[SM_IMAGE] != file || !node->call.least_width)
            continue;
        node->call.original.shape = original;
        node->call.original.halvings = header->halvings;
        node->call.original.orientation = header->orientation;
        node->call.inputs[SM_IMAGE].shape = value->shape;
        job->work -= node->call.work;
        if (!sm_call_plan(&node->call, &job->error))
            return sm_job_blame(job, node, &job->error);
        job->work += node->call.work;
    }
    return true;
}

bool sm_plan_outputs(sm_job *job, size_t max_pixels) {
    for (int i = 0; i < job->output_count; i++)
        plan_output(job, &job->outputs[i]);
    /* From the end, the first use that is met is a value's last. */
    for (int n = job->node_count - 1; n >= 0; n--) {
        sm_job_node *node = &job->nodes[n];
        node->call.result_only = job->values[sm_value_of(job, node)].uses == 0;
        job->files[job->values[node->inputs[SM_IMAGE]].origin].is_described |=
            sm_call_needs_no_pixels(&node->call);
        for (int i = 0; i < SM_CALL_IMAGES && !sm_call_needs_no_pixels(&node->call); i++)
            node->frees[i] =
                node->inputs[i] != SM_NO_VALUE && job->values[node->inputs[i]].uses++ == 0;
    }
    for (sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++) {
        node->call.scalars_only = job->reply == SM_PICTURE_REPLY || node->is_twin;
        if (sm_call_draws(&node->call) && !check_output(job, node, max_pixels))
            return false;
    }
    for (int i = 0; i < job->file_count; i++)
        if (!shrink_on_load(job, i))
            return false;
    return sm_plan_profiles(job);
}
