#include "server/pipeline/plan.h"

#include "kernels/base/bytes.h"
#include "server/codecs/colour.h"
#include "server/codecs/device.h"

enum { SMALL_PROFILE = 4096 }; /* a larger one may take too long to look into while planning */

/* The passes over a picture that take as long as coding it on the host. */
enum { CODING_PASSES = 16, SLOW_CODING_PASSES = 256 };

static sm_shape shape_of(const sm_job_input *input) {
    return sm_upright_shape(input->header.shape, input->header.orientation);
}

static bool check_output(const sm_call *call, size_t max_pixels, sm_error *error) {
    const sm_shape out = call->output.shape;
    return sm_check_size(out, max_pixels, error) ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "the output would be %dx%d, which is over %zu pixels (max_pixels) or %d a side; "
                   "ask for a smaller one",
                   out.width, out.height, max_pixels, SM_MAX_SIDE);
}

/* In a pipeline, `other` may be meant for another step than one whose arguments rule it out. */
static bool plan_call(sm_job *job, sm_call *call) {
    sm_error why;
    if (sm_call_plan(call, &job->error))
        return true;
    if (!job->is_pipeline || job->error.code != SM_BAD_PARAMETER)
        return false;
    call->inputs[SM_OTHER].shape = (sm_shape){0};
    job->error.code = sm_call_plan(call, &why) ? SM_OK : job->error.code;
    return job->error.code == SM_OK;
}

bool sm_plan_steps(sm_job *job, size_t max_pixels) {
    for (sm_job_input *input = job->inputs; input < job->inputs + SM_INPUT_COUNT; input++)
        if (input->file.data && !sm_probe(input->file, max_pixels, &input->header, &input->error))
            return sm_job_blame_input(job, input - job->inputs);
    sm_shape shape = shape_of(&job->inputs[SM_IMAGE]);
    for (sm_job_step *step = job->steps; step <= sm_job_last(job); step++) {
        sm_call *call = &step->call;
        call->file.format = job->inputs[SM_IMAGE].header.codec->name;
        call->file.frames = job->inputs[SM_IMAGE].header.frames;
        call->inputs[SM_IMAGE].shape = shape;
        for (int i = SM_OTHER; i < SM_INPUT_COUNT; i++)
            if (call->op->inputs[i].help && !step->declines[i])
                call->inputs[i].shape = shape_of(&job->inputs[i]);
        const bool feeds = !call->op->measures && step < sm_job_last(job);
        if (!plan_call(job, call) || (feeds && !check_output(call, max_pixels, &job->error)))
            return sm_job_blame(job, step, &job->error);
        shape = feeds ? call->output.shape : shape;
        job->work += call->work;
    }
    return true;
}

/* Colour */

static sm_bytes profile_of(const sm_job *job, sm_input_id input) {
    return sm_buffer_bytes(&job->inputs[input].header.profile);
}

static bool profiles_differ(const sm_job *job) {
    const sm_bytes a = profile_of(job, SM_IMAGE), b = profile_of(job, SM_OTHER);
    return job->inputs[SM_OTHER].file.data &&
           (a.size != b.size || (a.size && memcmp(a.data, b.data, a.size) != 0));
}

static void convert_inputs(sm_job *job) {
    for (int i = SM_IMAGE; i <= SM_OTHER; i++)
        job->inputs[i].converts =
            profile_of(job, i).size > SMALL_PROFILE ||
            sm_differs_from_srgb(job->inputs[i].header.shape, profile_of(job, i));
}

/* The output is converted rather than the input where that can be, so that what the steps measure
 * doesn't depend on the reply's format. */
static void place_profile(sm_job *job, sm_bytes profile) {
    enum { COLOUR_SPACE = 16, HEADER_SIZE = 132 };
    sm_delivery *d = &job->delivery;
    const sm_shape out = sm_job_shape(job);
    const bool grey = sm_colours(out) < 3;
    const bool fits =
        profile.size >= HEADER_SIZE && (grey ? sm_has_at(profile, COLOUR_SPACE, "GRAY")
                                             : sm_has_at(profile, COLOUR_SPACE, "RGB "));
    if (!fits && d->colour != SM_CONVERT_ALWAYS)
        return;
    if (d->colour != SM_CONVERT_ALWAYS &&
        d->codec->profiles & (grey ? SM_GREY_PROFILES : SM_RGB_PROFILES))
        d->encoding.profile = profile;
    else if (d->colour != SM_CONVERT_NEVER && fits && (out.dtype == SM_U8 || out.dtype == SM_U16))
        job->output_profile = profile;
    else if (d->colour != SM_CONVERT_NEVER)
        convert_inputs(job);
}

static void plan_colour(sm_job *job) {
    bool srgb = profiles_differ(job), picture = job->delivery.codec;
    for (int i = 0; i < job->step_count; i++) {
        srgb |= job->steps[i].call.op->wants_srgb;
        picture &= !job->steps[i].call.op->makes_data;
    }
    if (srgb)
        convert_inputs(job);
    else if (picture)
        place_profile(job, profile_of(job, SM_IMAGE));
}

static bool drops_band(const sm_job *job) {
    const sm_codec *codec = job->delivery.codec;
    const sm_shape out = sm_job_shape(job);
    return job->inputs[SM_IMAGE].header.extra_band && codec && !codec->bands &&
           out.channels % 2 == 0 && !out.alpha;
}

bool sm_plan_delivery(sm_job *job, size_t max_pixels) {
    sm_job_step *last = sm_job_last(job);
    for (sm_job_step *step = job->steps; step <= last; step++) {
        step->call.result_only = step == last ? !job->delivery.codec : step->call.op->measures;
        step->call.scalars_only = !job->delivery.json;
    }
    plan_colour(job);
    job->delivery.encoding.resolution = job->inputs[SM_IMAGE].header.resolution;
    job->drops_band = drops_band(job);
    return !sm_call_draws(&last->call) || check_output(&last->call, max_pixels, &job->error) ||
           sm_job_blame(job, last, &job->error);
}

/* The device */

static bool device_writes(const sm_job *job, const sm_backend *backend) {
    const sm_delivery *d = &job->delivery;
    return d->codec && job->output_profile.size == 0 && !job->drops_band &&
           sm_device_writes(backend, d->codec, sm_job_shape(job), &d->encoding);
}

size_t sm_job_text(const sm_job *job) {
    size_t size = job->is_pipeline ? sm_job_last(job)->call.text : 0; /* which it gives twice */
    for (int i = 0; i < job->step_count; i++)
        size += 2 * SM_KIB + job->steps[i].call.text;
    return job->delivery.json ? size : 0;
}

/* The host's share allows for the device declining everything. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend) {
    const sm_delivery *d = &job->delivery;
    const size_t picture = d->codec ? sm_image_size(sm_job_shape(job)) : 0;
    const size_t encoding =
        d->codec ? sm_encoding_memory(d->codec, sm_job_shape(job), &d->encoding) : 0;
    size_t inputs = 0, decoding = 0, results = sm_job_text(job);
    size_t most = device_writes(job, backend)
                      ? picture + sm_device_encoding_scratch(backend, d->codec, sm_job_shape(job))
                      : 0;
    for (const sm_job_input *input = job->inputs; input < job->inputs + SM_INPUT_COUNT; input++) {
        inputs += sm_image_size(shape_of(input));
        decoding += input->header.scratch;
        if (input->file.data && sm_device_reads(backend, &input->header)) {
            decoding += input->file.size;
            most =
                SM_MAX(most, sm_device_decoding_scratch(backend, &input->header, input->file.size));
        }
    }
    for (int i = 0; i < job->step_count; i++) {
        const sm_call *call = &job->steps[i].call;
        const size_t in = i > 0 ? sm_image_size(call->inputs[SM_IMAGE].shape) : 0;
        most = SM_MAX(most, in + (sm_call_draws(call) ? sm_image_size(call->output.shape) : 0) +
                                call->scratch);
        results += call->host_scratch;
    }
    const size_t embedded = d->json ? picture / 2 * 3 : 0; /* the file in base64 */
    const size_t host = SM_MAX(inputs + decoding + picture, SM_MAX(picture, embedded) + encoding);
    return backend->uses_host_memory ? (sm_memory){SM_MAX(host, inputs + most) + results, 0}
                                     : (sm_memory){host + results, inputs + most};
}

void sm_job_route(sm_job *job, const sm_backend *backend) {
    const sm_delivery *d = &job->delivery;
    for (sm_job_input *input = job->inputs; input < job->inputs + SM_INPUT_COUNT; input++) {
        input->on_device =
            input->file.data && !input->converts && sm_device_reads(backend, &input->header);
        if (!input->on_device)
            job->work += CODING_PASSES * (double)sm_image_size(input->header.shape);
    }
    job->encodes_on_device = device_writes(job, backend);
    if (d->codec && !job->encodes_on_device)
        job->work += (d->codec->slow || d->encoding.small ? SLOW_CODING_PASSES : CODING_PASSES) *
                     (double)sm_image_size(sm_job_shape(job));
}
