#include "server/api/v1/reply_format.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/http/fields.h"
#include "server/pipeline/pyramid.h"

enum { FAST, SMALL };
enum { HALF_CHROMA, FULL_CHROMA };

#define NAME(format) #format,
#define NOTHING(format)

static const char *const formats[] = {SM_EACH_FORMAT(NAME, NAME, NOTHING) "json", "zip", "dzi",
                                      NULL};
static const char *const compressions[] = {"fast", "small", NULL};
static const char *const subsamplings[] = {"420", "444", NULL};
static const char *const depths[] = {"1", NULL};
static const char *const embeddings[] = {SM_EACH_FORMAT(NAME, NOTHING, NOTHING) NULL};
static const char *const colours[] = {"auto", "srgb", "keep", NULL};

static const char *format_named(const char *text) {
    const sm_codec *codec = sm_codec_named(text);
    return codec ? codec->name : text;
}

const sm_param sm_reply_params[] = {
    [SM_FORMAT] = {"format", SM_PARAM_CHOICE,
                   .help =
                       "The reply's format. Without it Accept decides, and without a preference "
                       "there it is png, or npy for what PNG cannot hold, or json for an "
                       "operation that measures. zip holds the pictures and the result as files. "
                       "dzi is a zip of a mosaic's Deep Zoom pyramid.",
                   .choices = formats, .unalias = format_named},
    [SM_QUALITY] = {"quality", SM_PARAM_INTEGER, "85",
                    "For JPEG, WebP and AVIF. At 100, WebP is lossless.", .min = 1, .max = 100},
    [SM_COMPRESSION] = {"compression", SM_PARAM_CHOICE, "fast",
                        "Whether a PNG, TIFF, WebP or AVIF should be quick to make or small.",
                        .choices = compressions},
    [SM_SUBSAMPLING] =
        {"subsampling", SM_PARAM_CHOICE, "420",
         "Whether a JPEG or AVIF halves its colours' resolution. 444 does not, which keeps "
         "coloured text and lines sharp.",
         .choices = subsamplings},
    [SM_PROGRESSIVE] = {"progressive", SM_PARAM_BOOLEAN, "false",
                        .help = "Makes a JPEG that shows roughly while it loads. It is a little "
                                "smaller, and slower to make."},
    [SM_BITS] = {"bits", SM_PARAM_CHOICE,
                 .help = "1 makes a PNG of one bit, or a Group 4 TIFF. What is not zero is white.",
                 .choices = depths},
    [SM_DPI] = {"dpi", SM_PARAM_NUMBER,
                .help = "The resolution that a JPEG, PNG or TIFF states. Without it, the input's.",
                .min = 1, .max = 65535},
    [SM_COLOUR] = {"colour", SM_PARAM_CHOICE, "auto",
                   "When a picture with a colour profile is converted to sRGB: where the format "
                   "cannot carry the profile, always, or never.",
                   .choices = colours},
    [SM_EMBED] = {"embed", SM_PARAM_CHOICE,
                  .help = "Makes the reply JSON, with the picture in this format as a data URL.",
                  .choices = embeddings, .unalias = format_named},
    [SM_PAGE] = {"page", SM_PARAM_INTEGER, "1", "The page or frame of each input that has several.",
                 .min = 1, .max = 65535},
    {0},
};
_Static_assert(SM_COUNT(sm_reply_params) - 1 <= SM_MAX_PARAMS, "raise SM_MAX_PARAMS");

/* 3 for a range that names the type, 2 for its family, 1 for anything, and 0 for another. */
static int closeness_of(sm_phrase range, const char *type) {
    const size_t family = strcspn(type, "/") + 1;
    if (range.length == 0 || range.text[range.length - 1] != '*')
        return sm_phrase_is(range, type) ? 3 : 0;
    return range.length == family + 1 && strncasecmp(range.text, type, family) == 0
               ? 2
               : *range.text == '*';
}

static double weight_of(sm_phrase parameters) {
    while (parameters.length > 0) {
        sm_phrase parameter = sm_take_until(&parameters, ';');
        if (sm_phrase_is(sm_take_until(&parameter, '='), "q"))
            return strtod(parameter.text, NULL);
    }
    return 1;
}

/* How much an Accept header wants a media type, by its most specific range (RFC 9110, 12.5.1).
 * Among equal weights, a type that is named beats one that a wildcard covers, and an earlier one a
 * later. 0 is not at all. */
static double appeal(const char *accept, const char *type) {
    double best = 0;
    int closest = 0, position = 0;
    for (sm_phrase rest = sm_phrase_of(accept); rest.length > 0; position++) {
        sm_phrase member = sm_take_until(&rest, ',');
        const int closeness = closeness_of(sm_take_until(&member, ';'), type);
        if (closeness > closest) {
            const double q = weight_of(member);
            closest = closeness;
            best = q > 0 ? q + 1e-4 * closeness - 1e-7 * SM_MIN(position, 100) : 0;
        }
    }
    return best;
}

/* What can't hold the picture is no candidate, and ties go to the codecs' order. */
const sm_codec *sm_negotiate(const char *accept, sm_shape shape, bool measures) {
    sm_error unfit;
    const sm_codec *best = sm_can_encode(&sm_png, shape, &unfit) ? &sm_png : &sm_npy;
    double most = appeal(accept, best->media_type);
    for (const sm_codec *const *codec = sm_codecs; *codec; codec++) {
        const double wanted =
            sm_codec_writes(*codec) && !(*codec)->slow ? appeal(accept, (*codec)->media_type) : 0;
        if (wanted > most && sm_can_encode(*codec, shape, &unfit)) {
            most = wanted;
            best = *codec;
        }
    }
    const double as_json = appeal(accept, "application/json");
    return as_json > most || (measures && as_json == most) ? NULL : best;
}

sm_delivery sm_stated_delivery(const sm_args *reply) {
    const sm_value *args = reply->values;
    const sm_codec *named =
        args[SM_FORMAT].given ? sm_codec_named(formats[args[SM_FORMAT].integer]) : NULL;
    if (!named && args[SM_EMBED].given)
        named = sm_codec_named(embeddings[args[SM_EMBED].integer]);
    return (sm_delivery){
        .codec = named,
        .encoding = {.quality = args[SM_QUALITY].integer,
                     .small = args[SM_COMPRESSION].integer == SMALL,
                     .full_chroma = args[SM_SUBSAMPLING].integer == FULL_CHROMA,
                     .progressive = args[SM_PROGRESSIVE].integer,
                     .bilevel = args[SM_BITS].given,
                     .resolution = {args[SM_DPI].numbers[0], args[SM_DPI].numbers[0]}},
        .colour = args[SM_COLOUR].integer,
    };
}

bool sm_check_delivery(const sm_delivery *d, sm_shape shape, sm_error *error) {
    if (!d->encoding.bilevel)
        return sm_can_encode(d->codec, shape, error);
    return d->codec->bilevel ||
           sm_fail(error, SM_BAD_PARAMETER, "%s cannot have bits=1; ask for format=png or tiff",
                   d->codec->title);
}

bool sm_stated_reply(const sm_args *reply, sm_reply_kind otherwise, sm_reply_kind *kind,
                     sm_error *error) {
    const sm_value *args = reply->values;
    const char *format = args[SM_FORMAT].given  ? formats[args[SM_FORMAT].integer]
                         : args[SM_EMBED].given ? "json"
                                                : "";
    *kind = strcmp(format, "json") == 0  ? SM_JSON_REPLY
            : strcmp(format, "zip") == 0 ? SM_ZIP_REPLY
            : strcmp(format, "dzi") == 0 ? SM_PYRAMID_REPLY
                                         : otherwise;
    return !args[SM_EMBED].given || strcmp(format, "json") == 0 ||
           sm_fail(error, SM_BAD_PARAMETER,
                   "`embed` puts the picture into a JSON reply; leave out `format`, or give "
                   "format=json");
}

/* A step that is told where to draw is there for its picture. */
static bool choose_one(sm_job *job, const sm_args *reply, const char *accept) {
    const sm_job_node *last = sm_job_last(job);
    sm_delivery delivery = sm_stated_delivery(reply);
    if (!sm_stated_reply(reply, SM_PICTURE_REPLY, &job->reply, &job->error))
        return false;
    if (!delivery.codec && job->reply == SM_PICTURE_REPLY && delivery.encoding.bilevel)
        delivery.codec = appeal(accept, sm_tiff.media_type) > appeal(accept, sm_png.media_type)
                             ? &sm_tiff
                             : &sm_png;
    if (!delivery.codec && job->reply == SM_PICTURE_REPLY)
        delivery.codec =
            sm_negotiate(accept, last->call.output.shape,
                         last->call.op->measures && !sm_call_has(&last->call, SM_CANVAS));
    if (!delivery.codec) {
        job->reply = SM_JSON_REPLY;
        return true;
    }
    sm_job_output *output = sm_job_add_output(job, NULL, sm_value_of(job, last));
    if (output)
        output->delivery = delivery;
    return output != NULL;
}

static bool choose_pyramid(sm_job *job, const sm_args *reply) {
    const sm_encoding how = sm_stated_delivery(reply).encoding;
    if (job->output_count > 0)
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "format=dzi is of the last step's picture; leave out `outputs`");
    if (how.bilevel)
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "format=dzi is made of JPEGs, which cannot have bits=1");
    return sm_plan_pyramid(job, &how);
}

bool sm_choose_formats(sm_job *job, const sm_args *reply, const char *accept) {
    if (job->reply == SM_PYRAMID_REPLY)
        return choose_pyramid(job, reply);
    if (job->output_count == 0 && !choose_one(job, reply, accept))
        return false;
    for (int i = 0; i < job->output_count; i++) {
        sm_job_output *output = &job->outputs[i];
        const sm_shape shape = job->values[output->value].shape;
        if (!output->delivery.codec)
            output->delivery.codec =
                output->delivery.encoding.bilevel ? &sm_png : sm_negotiate("", shape, false);
        if (!sm_check_delivery(&output->delivery, shape, &output->error))
            return sm_job_blame_output(job, output);
    }
    return true;
}
