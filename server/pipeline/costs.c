/* What a planned job costs on a back end, in memory and in work. */
#include "server/codecs/colour_tables.h"
#include "server/codecs/device.h"
#include "server/pipeline/plan.h"
#include "server/pipeline/pyramid.h"

/* The passes over a picture that take as long as coding it on the host. */
enum { CODING_PASSES = 16, SLOW_CODING_PASSES = 256 };

static double coding_work(size_t size, bool slow) {
    return (double)size * (slow ? SLOW_CODING_PASSES : CODING_PASSES);
}

static size_t size_of(const sm_job *job, int value) {
    return sm_image_size(job->values[value].shape);
}

static bool device_reads(const sm_job *job, const sm_job_file *file, const sm_backend *backend) {
    return job->device_codecs == SM_ALL_CODECS &&
           sm_device_reads(backend, file->bytes, &file->header);
}

static bool device_writes(const sm_job *job, const sm_job_output *output,
                          const sm_backend *backend) {
    const sm_delivery *d = &output->delivery;
    return job->device_codecs != SM_NO_CODECS && !output->drops_band &&
           sm_device_writes(backend, d->codec, job->values[output->value].shape, &d->encoding);
}

size_t sm_job_text(const sm_job *job) {
    size_t size = job->is_pipeline ? sm_job_last(job)->call.text : 0; /* which it gives twice */
    for (int i = 0; i < job->node_count; i++)
        size += job->nodes[i].is_twin ? 0 : 2 * SM_KIB + job->nodes[i].call.text;
    return job->reply == SM_PICTURE_REPLY ? 0 : size + 2 * SM_KIB * job->output_count;
}

/* The most that the lane holds while the nodes run. It begins with the files' pictures, `*held`
 * bytes, and ends with the outputs'. */
static size_t peak_of_nodes(const sm_job *job, size_t *held) {
    size_t peak = *held;
    for (const sm_job_node *node = job->nodes; node < job->nodes + job->node_count; node++) {
        const size_t made = sm_call_draws(&node->call) ? size_of(job, sm_value_of(job, node)) : 0;
        peak = SM_MAX(peak, *held + made + node->call.scratch);
        *held += node->call.result_only ? 0 : made;
        for (int i = 0; i < SM_CALL_IMAGES; i++)
            *held -= node->frees[i] ? size_of(job, node->inputs[i]) : 0;
    }
    return peak;
}

/* The host's share allows for the device declining everything. */
sm_memory sm_job_memory(const sm_job *job, const sm_backend *backend) {
    size_t held = 0, reading = 0, writing = 0, scratch = 0, tables = 0, results = sm_job_text(job);
    for (int i = 0; i < job->file_count; i++) {
        const sm_job_file *file = &job->files[i];
        if (!sm_job_uses_file(job, i))
            continue;
        held += size_of(job, i);
        reading += size_of(job, i) + file->header.scratch;
        if (file->converts) {
            const size_t inks =
                file->header.inks
                    ? size_of(job, i) / 3 * 4 + SM_ROW_ALIGN * (size_t)job->values[i].shape.height
                    : 0;
            scratch = SM_MAX(scratch, inks + SM_LARGEST_COLOUR_TABLES);
            tables += SM_LARGEST_COLOUR_TABLES;
        }
        if (device_reads(job, file, backend)) {
            reading += file->bytes.size + SM_STAGED_EXTRA;
            scratch =
                SM_MAX(scratch, sm_device_decoding_scratch(backend, file->bytes, &file->header));
        }
    }
    const size_t decoding = held + scratch, running = peak_of_nodes(job, &held);
    size_t lane = SM_MAX(decoding, running);
    for (int i = 0; i < job->output_count; i++) {
        const sm_job_output *output = &job->outputs[i];
        const sm_delivery *d = &output->delivery;
        const sm_shape shape = job->values[output->value].shape;
        const size_t picture = sm_image_size(shape);
        const size_t copy = job->reply == SM_PICTURE_REPLY ? 0 : picture / 2 * 3; /* in base64 */
        reading += picture;
        writing += SM_MAX(picture, copy) + sm_encoding_memory(d->codec, shape, &d->encoding);
        const size_t encoding = device_writes(job, output, backend)
                                    ? sm_device_encoding_scratch(backend, d->codec, shape)
                                    : 0;
        const size_t converting = output->profile.size ? picture + SM_LARGEST_COLOUR_TABLES : 0;
        tables += output->profile.size ? SM_LARGEST_COLOUR_TABLES : 0;
        lane = SM_MAX(lane, held + converting + encoding);
    }
    results *= job->reply == SM_JSON_REPLY ? 1 : 2; /* a bundle has a copy */
    results += tables;
    if (job->reply == SM_PYRAMID_REPLY) {
        const sm_memory pyramid = sm_pyramid_memory(job, backend);
        results += pyramid.host;
        lane += pyramid.device;
    }
    for (int i = 0; i < job->node_count; i++)
        results += job->nodes[i].call.host_scratch;
    const size_t host = SM_MAX(reading, writing);
    return backend->uses_host_memory ? (sm_memory){SM_MAX(host, lane) + results, 0}
                                     : (sm_memory){host + results, lane};
}

void sm_job_route(sm_job *job, const sm_backend *backend) {
    job->backend = backend;
    for (int i = 0; i < job->file_count; i++) {
        sm_job_file *file = &job->files[i];
        if (!sm_job_uses_file(job, i))
            continue;
        const sm_codec *codec = file->header.codec;
        file->on_device = device_reads(job, file, backend);
        job->has_slow_codec |= codec->slow;
        if (!file->on_device)
            job->work += (1.0 + file->header.page) * coding_work(size_of(job, i), codec->slow);
        else if (file->header.needs_preparing)
            job->work += coding_work(file->bytes.size, false);
    }
    for (int i = 0; i < job->output_count; i++) {
        sm_job_output *output = &job->outputs[i];
        const sm_delivery *d = &output->delivery;
        output->on_device = device_writes(job, output, backend);
        job->has_slow_codec |= d->codec->slow;
        if (!output->on_device)
            job->work += coding_work(size_of(job, output->value),
                                     d->codec->slow_to_write || d->encoding.small);
    }
}
