#include "server/api/v1/output.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/http/fields.h"

enum { FORMAT, QUALITY, COMPRESSION, COLOUR, EMBED };
enum { FAST, SMALL };

#define NAME(format) #format,
#define NOTHING(format)

static const char *const formats[] = {SM_EACH_FORMAT(NAME, NAME, NOTHING) "json", NULL};
static const char *const compressions[] = {"fast", "small", NULL};
static const char *const embeddings[] = {SM_EACH_FORMAT(NAME, NOTHING, NOTHING) NULL};
static const char *const colours[] = {"auto", "srgb", "keep", NULL};

static const char *format_named(const char *text) {
    const sm_codec *codec = sm_codec_named(text);
    return codec ? codec->name : text;
}

const sm_param sm_output_params[] = {
    [FORMAT] = {"format", SM_PARAM_CHOICE,
                .help = "The reply's format. Without it Accept decides, and without a preference "
                        "there it is png, or npy for what PNG cannot hold, or json for an "
                        "operation that measures.",
                .choices = formats, .unalias = format_named},
    [QUALITY] = {"quality", SM_PARAM_INTEGER, "85", "For JPEG and WebP. At 100, WebP is lossless.",
                 .min = 1, .max = 100},
    [COMPRESSION] = {"compression", SM_PARAM_CHOICE, "fast",
                     "Whether a PNG or TIFF should be quick to make or small.",
                     .choices = compressions},
    [COLOUR] = {"colour", SM_PARAM_CHOICE, "auto",
                "When a picture with a colour profile is converted to sRGB: where the format "
                "cannot carry the profile, always, or never.",
                .choices = colours},
    [EMBED] = {"embed", SM_PARAM_CHOICE,
               .help = "Makes the reply JSON, with the picture in this format as a data URL.",
               .choices = embeddings, .unalias = format_named},
    {0},
};
_Static_assert(SM_COUNT(sm_output_params) - 1 <= SM_MAX_PARAMS, "raise SM_MAX_PARAMS");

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

/* NULL for JSON. What can't hold the picture is no candidate, and ties go to the codecs' order. */
static const sm_codec *negotiate(const char *accept, sm_shape shape, bool measures) {
    sm_error unfit;
    const sm_codec *best = sm_can_encode(&sm_png, shape, &unfit) ? &sm_png : &sm_npy;
    double most = appeal(accept, best->media_type);
    for (const sm_codec *const *codec = sm_codecs; *codec; codec++) {
        const double wanted = (*codec)->encode ? appeal(accept, (*codec)->media_type) : 0;
        if (wanted > most && sm_can_encode(*codec, shape, &unfit)) {
            most = wanted;
            best = *codec;
        }
    }
    const double as_json = appeal(accept, "application/json");
    return as_json > most || (measures && as_json == most) ? NULL : best;
}

bool sm_output_choose(const sm_args *output, const char *accept, sm_shape shape, bool measures,
                      sm_delivery *d, sm_error *error) {
    const sm_value *args = output->values;
    *d = (sm_delivery){
        .codec = args[FORMAT].given  ? sm_codec_named(formats[args[FORMAT].integer])
                 : args[EMBED].given ? NULL
                                     : negotiate(accept, shape, measures),
        .encoding = {.quality = args[QUALITY].integer, .small = args[COMPRESSION].integer == SMALL},
        .colour = args[COLOUR].integer,
    };
    d->json = !d->codec;
    if (args[EMBED].given && !d->json)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`embed` puts the picture into a JSON reply; leave out `format`, or give "
                       "format=json");
    if (args[EMBED].given)
        d->codec = sm_codec_named(embeddings[args[EMBED].integer]);
    return !d->codec || sm_can_encode(d->codec, shape, error);
}
