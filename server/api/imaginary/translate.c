#include "server/api/imaginary/translate.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include "kernels/ops/registry.h"
#include "server/api/imaginary/wishes.h"
#include "server/api/v1/bind.h"
#include "server/api/v1/reply_format.h"
#include "server/pipeline/link.h"

#define EXAMPLE "[{\"operation\":\"fit\",\"params\":{\"width\":256,\"height\":256}}]"

enum { MOST_OPERATIONS = 10, USUAL_QUALITY = 75 };

#define KIND(name, tag) tag,
#define NAME(name, tag) #name,
typedef enum { SM_EACH_IMAGINARY_OPERATION(KIND) KIND_COUNT } kind;
static const char *const names[] = {SM_EACH_IMAGINARY_OPERATION(NAME)};

typedef struct {
    int width, height;
} size;

typedef struct {
    sm_job *job;
    size now;          /* of the picture after the nodes so far */
    sm_wishes writing; /* the latest of each wish, for the reply */
} draft;

/* Adds a node, with arguments as in a query. A failure stays in the job. */
SM_PRINTF(3, 4) static void add(draft *d, const char *name, const char *format, ...) {
    sm_job *job = d->job;
    sm_job_node *node = job->error.code == SM_OK
                            ? sm_job_add_node(job, sm_op_find(name, &job->error), false)
                            : NULL;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (node)
        sm_args_set_all(&node->call.args, text, &job->error); /* none of them borrows its text */
}

static int number(const sm_wishes *w, sm_wish_index which) {
    return w->values[which].integer;
}

static unsigned background_of(const sm_wishes *w) {
    const double *c = w->values[SM_WISH_BACKGROUND].numbers;
    return (unsigned)c[0] << 16 | (unsigned)c[1] << 8 | (unsigned)c[2];
}

/* Checks */

static bool check_needs(kind k, const sm_wishes *w, sm_error *error) {
    const bool width = number(w, SM_WISH_WIDTH), height = number(w, SM_WISH_HEIGHT);
    const bool sized = k == CROP || k == RESIZE || k == SMARTCROP || k == THUMBNAIL;
    const bool area = number(w, SM_WISH_AREA_WIDTH) && number(w, SM_WISH_AREA_HEIGHT);
    const char *lack = sized && !width && !height                         ? "`width` or `height`"
                       : (k == FIT || k == ENLARGE) && !(width && height) ? "`width` and `height`"
                       : k == EXTRACT && !area                     ? "`areawidth` and `areaheight`"
                       : k == ROTATE && !number(w, SM_WISH_ROTATE) ? "`rotate`"
                       : k == ZOOM && !number(w, SM_WISH_FACTOR)   ? "`factor`"
                       : k == BLUR && !(w->values[SM_WISH_SIGMA].numbers[0] > 0) ? "`sigma`"
                       : k == CONVERT && !w->values[SM_WISH_TYPE].given          ? "`type`"
                                                                                 : NULL;
    if (k == WATERMARK || k == WATERMARKIMAGE)
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "%s is refused, since the server %s; /v1/ops/composite lays one file over another",
            names[k], k == WATERMARK ? "draws no text" : "fetches no URL");
    return !lack || sm_fail(error, SM_BAD_PARAMETER, "%s needs %s", names[k], lack);
}

/* Steps */

static void turn(draft *d, kind k, const sm_wishes *w) {
    const int quarters = number(w, SM_WISH_ROTATE) / 90 % 4;
    if (quarters)
        add(d, "rotate", "angle=%d", 90 * quarters);
    if (quarters % 2)
        d->now = (size){d->now.height, d->now.width};
    if (k == FLIP || number(w, SM_WISH_FLIP))
        add(d, "flip", "axis=horizontal");
    if (k == FLOP || number(w, SM_WISH_FLOP))
        add(d, "flip", "axis=vertical");
}

static int scaled(int side, int from, int to) {
    return (int)SM_CLAMP(round((double)side * to / from), 1, SM_MAX_SIDE);
}

static size fitted(size from, size within) {
    return (double)from.width * within.height > (double)within.width * from.height
               ? (size){within.width, scaled(from.height, from.width, within.width)}
               : (size){scaled(from.width, from.height, within.height), within.height};
}

static bool crops(kind k, const sm_wishes *w) {
    const sm_value *no_crop = &w->values[SM_WISH_NO_CROP];
    return k == CROP || k == SMARTCROP || (k == ENLARGE && !no_crop->integer) ||
           (k == RESIZE && no_crop->given && !no_crop->integer);
}

/* A picture stays as it is only if both of its sides are too short; and where imaginary has no
 * other way to reach two sides, it stretches. */
static void resize(draft *d, kind k, const sm_wishes *w) {
    const size from = d->now;
    const char *gravity = k == SMARTCROP ? "smart" : sm_choice_of(w, SM_WISH_GRAVITY);
    const bool covers = crops(k, w), pads = !covers && k == RESIZE;
    const bool stretches =
        k != FIT && (number(w, SM_WISH_FORCE) || !(covers || pads || k == ENLARGE));
    size to = {number(w, SM_WISH_WIDTH), number(w, SM_WISH_HEIGHT)};
    const bool both = to.width && to.height;
    if (!to.width && !to.height)
        return;
    if (!to.height)
        to.height = covers ? from.height : scaled(from.height, from.width, to.width);
    if (!to.width)
        to.width = covers ? from.width : scaled(from.width, from.height, to.height);
    if (covers && !both && !stretches)
        to = (size){SM_MIN(to.width, from.width), SM_MIN(to.height, from.height)};
    if (k == FIT || (k == ENLARGE && !covers && !stretches))
        to = fitted(from, to);
    if (!stretches && k != ENLARGE && from.width < to.width && from.height < to.height)
        return;
    add(d, "resize", "width=%d&height=%d&filter=fast&fit=%s&gravity=%s&background=%06x", to.width,
        to.height,
        stretches      ? "fill"
        : covers       ? "cover"
        : pads && both ? "pad"
                       : "fill",
        covers && gravity ? gravity : "centre", background_of(w));
    d->now = to;
}

/* libvips's zoom is given one more than the factor. */
static void zoom(draft *d, const sm_wishes *w) {
    const int times = number(w, SM_WISH_FACTOR) + 1;
    d->now = (size){d->now.width * times, d->now.height * times};
    add(d, "resize", "width=%d&height=%d&fit=fill&filter=nearest", d->now.width, d->now.height);
}

static void extract(draft *d, const sm_wishes *w) {
    const int left = number(w, SM_WISH_LEFT), top = number(w, SM_WISH_TOP);
    const size area = {number(w, SM_WISH_AREA_WIDTH), number(w, SM_WISH_AREA_HEIGHT)};
    if (!area.width || !area.height)
        return;
    if (d->job->error.code == SM_OK &&
        (left + area.width > d->now.width || top + area.height > d->now.height))
        sm_error_set(&d->job->error, SM_BAD_PARAMETER, "the area reaches outside the %dx%d picture",
                     d->now.width, d->now.height);
    add(d, "crop", "x=%d&y=%d&width=%d&height=%d", left, top, area.width, area.height);
    d->now = area;
}

/* Any operation heeds most parameters, in this order. */
static bool translate(draft *d, const char *name, const sm_wishes *w) {
    sm_error *error = &d->job->error;
    const char *space = sm_choice_of(w, SM_WISH_SPACE);
    kind k = 0;
    while (k < KIND_COUNT && strcasecmp(names[k], name) != 0)
        k++;
    if (k == KIND_COUNT)
        return sm_fail(error, SM_BAD_PARAMETER, "there is no operation `%.60s`", name);
    if (!check_needs(k, w, error))
        return false;
    turn(d, k, w);
    resize(d, k, w);
    if (k == ZOOM)
        zoom(d, w);
    if (k == ZOOM || k == EXTRACT)
        extract(d, w);
    if (w->values[SM_WISH_SIGMA].numbers[0] > 0)
        add(d, "blur", "sigma=%.17g", w->values[SM_WISH_SIGMA].numbers[0]);
    if (w->values[SM_WISH_BACKGROUND].given)
        add(d, "flatten", "background=%06x", background_of(w));
    if (space && strcmp(space, "bw") == 0)
        add(d, "gray", "%s", "");
    for (int i = 0; i < SM_WISH_COUNT; i++)
        if (w->values[i].given)
            d->writing.values[i] = w->values[i];
    return error->code == SM_OK;
}

/* Pipelines */

static bool translate_element(draft *d, json_t *element) {
    sm_job *job = d->job;
    const char *name = json_string_value(json_object_get(element, "operation"));
    const draft before = *d;
    const int nodes = job->node_count;
    sm_wishes wishes;
    if (!name)
        return sm_fail(&job->error, SM_BAD_PARAMETER,
                       "each of `operations` needs an `operation`, as in " EXAMPLE);
    if (sm_wishes_of_json(&wishes, json_object_get(element, "params"), &job->error) &&
        translate(d, name, &wishes))
        return true;
    if (job->error.code != SM_BAD_PARAMETER ||
        !json_is_true(json_object_get(element, "ignore_failure")))
        return false;
    *d = before;
    job->node_count = nodes; /* they own nothing yet */
    job->error.code = SM_OK;
    return true;
}

static bool translate_pipeline(draft *d, const sm_form *form) {
    const char *text = "[]";
    for (int i = form->count - 1; i >= 0; i--)
        if (form->items[i].origin == SM_FROM_QUERY &&
            strcmp(form->items[i].name, "operations") == 0)
            text = (const char *)form->items[i].value.data;
    json_t *list =
        sm_parse_list("operations", text, MOST_OPERATIONS, "operations", EXAMPLE, &d->job->error);
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = translate_element(d, json_array_get(list, i));
    json_decref(list);
    return ok;
}

/* The reply */

static const char *format_of(const draft *d, const char *accept) {
    const sm_header *h = &d->job->files->header;
    const char *type = sm_choice_of(&d->writing, SM_WISH_TYPE);
    if (type && strcmp(type, "auto") != 0)
        return type;
    if (type && strstr(accept, sm_webp.media_type))
        return sm_webp.name;
    if (h->codec == &sm_png || h->codec == &sm_webp || h->codec == &sm_tiff)
        return h->codec->name;
    return h->shape.alpha || h->codec == &sm_gif ? sm_png.name : sm_jpeg.name;
}

/* A picture that is to lose its profile is converted, and WebP stays lossy. */
static bool set_reply(const draft *d, const char *accept, sm_args *reply) {
    const sm_wishes *w = &d->writing;
    const char *format = format_of(d, accept);
    const int quality = number(w, SM_WISH_QUALITY) ? number(w, SM_WISH_QUALITY) : USUAL_QUALITY;
    char text[128];
    snprintf(text, sizeof text, "format=%s&quality=%d&progressive=%d&colour=%s", format,
             SM_MIN(quality, strcmp(format, sm_webp.name) == 0 ? 99 : 100),
             number(w, SM_WISH_INTERLACE),
             number(w, SM_WISH_STRIP) || number(w, SM_WISH_NO_PROFILE) ? "srgb" : "auto");
    return sm_args_set_all(reply, text, &d->job->error);
}

static bool make_nodes(draft *d, const char *name, const sm_form *form) {
    sm_wishes wishes;
    if (!(strcmp(name, "pipeline") == 0
              ? translate_pipeline(d, form)
              : sm_wishes_of_query(&wishes, form, &d->job->error) && translate(d, name, &wishes)))
        return false;
    if (d->job->node_count == 0 || d->job->files->header.shape.dtype != SM_U8)
        add(d, "convert", "dtype=u8");
    return d->job->error.code == SM_OK;
}

bool sm_translate(const char *name, const sm_form *form, const sm_exchange *exchange, sm_job *job) {
    const size_t max_pixels = exchange->api->settings->max_pixels;
    sm_header *header = &job->files->header;
    sm_args reply;
    if (!sm_probe_page(job->files->bytes, 0, max_pixels, header, exchange->cancel, &job->error))
        return false;
    const sm_shape upright = sm_upright_shape(header->shape, header->orientation);
    draft d = {job, .now = {upright.width, upright.height}};
    sm_args_init(&reply, sm_reply_params);
    if (strcmp(name, "info") == 0)
        add(&d, "info", "verify=false");
    else if (!make_nodes(&d, name, form) || !set_reply(&d, exchange->accept, &reply))
        return false;
    return job->error.code == SM_OK && sm_link(job) &&
           sm_plan_bound(job, &reply, "", max_pixels, exchange->cancel);
}
