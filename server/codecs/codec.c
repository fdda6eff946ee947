#include "server/codecs/codec.h"

#include <strings.h>

#include "server/codecs/adapt.h"
#include "server/codecs/apart.h"
#include "server/codecs/foreign.h"
#include "server/sandbox/sandbox.h"

#define ROW(name) &sm_##name,
const sm_codec *const sm_codecs[] = {SM_EACH_FORMAT(ROW, ROW, ROW) NULL};

static bool is_named(const sm_codec *codec, const char *name) {
    for (int i = 0; i < SM_COUNT(codec->extensions) && codec->extensions[i]; i++)
        if (strcasecmp(codec->extensions[i], name) == 0)
            return true;
    return strcasecmp(codec->name, name) == 0;
}

const sm_codec *sm_codec_named(const char *name) {
    const sm_codec *const *codec = sm_codecs;
    while (*codec && !is_named(*codec, name))
        codec++;
    return *codec;
}

const sm_codec *sm_codec_of(sm_bytes file) {
    const sm_codec *const *codec = sm_codecs;
    while (*codec && !(*codec)->recognises(file))
        codec++;
    return *codec;
}

bool sm_check_size(sm_shape shape, size_t max_pixels, sm_error *error) {
    if ((size_t)shape.width * shape.height > max_pixels)
        return sm_fail(
            error, SM_IMAGE_TOO_LARGE,
            "%dx%d is more than the %zu pixels allowed (max_pixels); use a smaller image",
            shape.width, shape.height, max_pixels);
    if (shape.width > SM_MAX_SIDE || shape.height > SM_MAX_SIDE)
        return sm_fail(error, SM_IMAGE_TOO_LARGE,
                       "%dx%d has a side of more than %d pixels; use a smaller image", shape.width,
                       shape.height, SM_MAX_SIDE);
    return true;
}

static bool refuse_format(sm_bytes file, sm_error *error) {
    sm_error_set(error, SM_UNSUPPORTED_FORMAT, "the file is %s; send one of",
                 sm_describe_foreign(file));
    for (int i = 0; sm_codecs[i]; i++)
        sm_error_append(error, "%s %s", i ? "," : "", sm_codecs[i]->title);
    return false;
}

void sm_header_clear(sm_header *header) {
    sm_buffer_free(&header->profile);
    sm_buffer_free(&header->prepared);
    sm_dismiss_helper(header);
}

bool sm_probe_page(sm_bytes file, int page, size_t max_pixels, sm_header *header,
                   const sm_cancel_token *cancel, sm_error *error) {
    *header = sm_blank_header(sm_codec_of(file), page);
    if (!header->codec)
        return refuse_format(file, error);
    const bool apart = sm_reads_apart(header->codec);
    if (!(apart ? sm_probe_apart(file, header, cancel, error)
                : header->codec->probe(file, header, error)))
        return false;
    header->apart = apart || (header->apart && sm_sandbox() != SM_NO_HELPERS);
    if (header->frames == 1 && page > 0) { /* what the probe has made of that page may not hold */
        sm_header_clear(header);
        return sm_probe_page(file, 0, max_pixels, header, cancel, error);
    }
    if (header->page >= header->frames)
        return sm_fail(error, SM_MISMATCHED_INPUTS, "there is no page %d; the %s has %d", page + 1,
                       header->codec->title, header->frames);
    if (header->shape.width <= 0 || header->shape.height <= 0)
        return sm_fail(error, SM_DAMAGED_IMAGE, "the %s has no pixels", header->codec->title);
    if (!sm_check_size(header->shape, max_pixels, error))
        return false;
    if (header->density &&
        (size_t)header->shape.width * header->shape.height / header->density > file.size)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the %s ends early: %zu bytes cannot hold %dx%d pixels; send the whole file",
                       header->codec->title, file.size, header->shape.width, header->shape.height);
    if (sm_orientation_transposes(header->orientation))
        header->resolution = (sm_resolution){header->resolution.y, header->resolution.x};
    if (header->shape.channels != 3)
        header->inks = SM_NO_INKS;
    if (header->apart)
        header->scratch +=
            file.size + (size_t)(header->inks ? 2 : 1) * sm_image_size(header->shape);
    if (header->orientation != SM_UPRIGHT)
        header->scratch += sm_image_size(header->shape);
    return true;
}

void sm_shrink_on_load(sm_header *header, int least_width, int least_height) {
    enum { MOST_HALVINGS = 3 };
    sm_shape *shape = &header->shape;
    const sm_shape least =
        sm_upright_shape((sm_shape){.width = least_width, least_height}, header->orientation);
    const size_t turning = header->orientation != SM_UPRIGHT;
    header->scratch -= turning * sm_image_size(*shape);
    while (header->shrinks && header->halvings < MOST_HALVINGS && shape->width >= 2 * least.width &&
           shape->height >= 2 * least.height) {
        shape->width = SM_CEIL_DIV(shape->width, 2);
        shape->height = SM_CEIL_DIV(shape->height, 2);
        header->halvings++;
    }
    header->scratch += turning * sm_image_size(*shape);
}

static bool turn(sm_image *image, int orientation, const sm_cancel_token *cancel, sm_error *error) {
    sm_image stored = *image;
    const bool ok = sm_image_alloc(image, sm_upright_shape(stored.shape, orientation), error);
    if (ok)
        sm_turn_upright(image, &stored, orientation, cancel);
    sm_image_free(&stored);
    return ok;
}

bool sm_decode(sm_bytes file, const sm_header *header, sm_image *image,
               const sm_cancel_token *cancel, sm_error *error) {
    const bool ok =
        sm_image_alloc(image, header->shape, error) &&
        (header->apart ? sm_decode_apart : header->codec->decode)(file, header, image, cancel,
                                                                  error) &&
        (header->orientation == SM_UPRIGHT || turn(image, header->orientation, cancel, error));
    if (sm_cancel_check(cancel, error) && ok)
        return true;
    sm_image_free(image);
    return false;
}

bool sm_decode_as_stored(sm_bytes file, const sm_header *header, sm_image *image,
                         const sm_cancel_token *cancel, sm_error *error) {
    sm_header stored = *header;
    stored.shape.channels += header->inks != SM_NO_INKS;
    return sm_decode(file, &stored, image, cancel, error);
}

sm_shape sm_encoded_shape(const sm_codec *codec, sm_shape shape) {
    if (shape.dtype == SM_U16 && !(codec->dtypes & 1U << SM_U16))
        shape.dtype = SM_U8;
    if (shape.alpha && !codec->alpha) {
        shape.channels--;
        shape.alpha = false;
    }
    return shape;
}

bool sm_can_encode(const sm_codec *codec, sm_shape shape, sm_error *why_not) {
    shape = sm_encoded_shape(codec, shape);
    if (!(codec->dtypes & 1U << shape.dtype))
        return sm_fail(why_not, SM_UNENCODABLE,
                       "%s cannot hold %s samples; ask for format=npy or tiff, or add a convert "
                       "step with dtype=u8",
                       codec->title, sm_dtype_name(shape.dtype));
    if (shape.channels % 2 == 0 && !codec->alpha)
        return sm_fail(why_not, SM_UNENCODABLE,
                       "%s cannot hold %d channels of data; ask for format=npy", codec->title,
                       shape.channels);
    if (SM_MAX(shape.width, shape.height) > codec->max_side)
        return sm_fail(why_not, SM_UNENCODABLE,
                       "%s cannot hold %dx%d, as its sides end at %d; ask for format=png",
                       codec->title, shape.width, shape.height, codec->max_side);
    return true;
}

static bool encodes_apart(const sm_codec *codec, sm_shape shape, const sm_encoding *how) {
    return codec->sandbox == SM_SANDBOX_ONLY ||
           (sm_sandbox() != SM_NO_HELPERS && codec->encodes_apart &&
            codec->encodes_apart(shape, how));
}

size_t sm_encoding_memory(const sm_codec *codec, sm_shape shape, const sm_encoding *how) {
    const sm_shape reduced = sm_encoded_shape(codec, shape);
    const size_t copies =
        (sm_pixel_size(reduced) != sm_pixel_size(shape)) +
        2 * encodes_apart(codec, reduced, how); /* the helper's pixels, and its file */
    return copies * sm_image_size(reduced) + codec->encoding_memory(reduced, how) +
           3 * how->profile.size;
}

bool sm_encode(const sm_codec *codec, const sm_image *image, const sm_encoding *how, sm_buffer *to,
               sm_error *error) {
    const sm_shape shape = sm_encoded_shape(codec, image->shape);
    sm_image reduced = {0};
    if (sm_pixel_size(shape) != sm_pixel_size(image->shape)) {
        if (!sm_image_alloc(&reduced, shape, error))
            return false;
        sm_reduce(&reduced, image, how->cancel);
        image = &reduced;
    }
    const bool ok =
        !sm_is_cancelled(how->cancel) &&
        (encodes_apart(codec, shape, how) ? sm_encode_apart(codec, image, how, to, error)
                                          : codec->encode(image, how, to, error));
    sm_image_free(&reduced);
    sm_buffer_trim(to);
    return sm_cancel_check(how->cancel, error) && ok;
}
