/* Reading HEIC and AVIF through libheif, which joins a grid's tiles, undoes YCbCr, and crops and
 * turns the picture as its boxes say. EXIF's orientation only repeats that turn. */
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/boxes.h"
#include "server/codecs/exif.h"
#include "server/codecs/stated.h"
#include "server/sandbox/helper/codecs.h"
#include "server/sandbox/helper/libheif.h"
#include "server/sandbox/helper/tone.h"

enum { BT709 = 1, UNSPECIFIED = 2 }; /* in ITU-T H.273 */
enum { MOST_PICTURES = 4096 };

typedef struct {
    const sm_codec *codec;
    sm_bytes file;
    struct heif_context *context;
    struct heif_image_handle *handle;
    int frames, primaries, transfer;
} picture;

/* Before 1.18, libheif gives up on a file whose gain map has depth or mattes, as iOS 18's have. */
static bool is_too_new(const picture *p, struct heif_error e) {
    return libheif.get_version_number() < LIBHEIF_MAKE_VERSION(1, 18, 0) &&
           (strstr(e.message, "Too many auxiliary") ||
            strstr(e.message, "not correctly assigned") ||
            (e.subcode == heif_suberror_Nonexisting_item_referenced &&
             sm_has_brand(p->file, "tmap")));
}

static bool check(const picture *p, struct heif_error e, sm_error *error) {
    const char *title = p->codec->title;
    if (e.code == heif_error_Ok)
        return true;
    if (e.code == heif_error_Memory_allocation_error)
        return sm_fail_memory(error);
    if (is_too_new(p, e))
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "this %s, like those of iOS 18, needs libheif 1.18 or later, and the server "
                       "has %s; send a JPEG, or update it there",
                       title, libheif.get_version());
    if (!sm_find_box(p->file, "meta").data && sm_find_box(p->file, "moov").data)
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "the %s is a video without a still picture; send one frame of it", title);
    if (e.code == heif_error_Unsupported_feature || e.code == heif_error_Unsupported_filetype ||
        e.code == heif_error_Plugin_loading_error)
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "the server's libheif %s cannot read this %s (%.200s); send a JPEG",
                       libheif.get_version(), title, e.message);
    return sm_fail(error, SM_DAMAGED_IMAGE,
                   "the %s is damaged or ends early (%.200s); send the whole file", title,
                   e.message);
}

/* A full box begins with a byte for its version, and three for flags. */
static sm_bytes after_version(sm_bytes box) {
    return box.size >= 4 ? sm_skip(box, 4) : (sm_bytes){0};
}

static sm_bytes find_in_meta(sm_bytes file, const char *type) {
    return sm_find_box(after_version(sm_find_box(file, "meta")), type);
}

/* Whether another picture is derived from it. Some writers leave a grid's tiles unhidden. */
static bool is_part(sm_bytes file, heif_item_id id) {
    const sm_bytes references = find_in_meta(file, "iref");
    const int size = sm_number_at(references, 0, 1, true) ? 4 : 2;
    for (sm_bytes rest = after_version(references), box; (box = sm_take_box(&rest, "dimg")).data;)
        for (size_t at = size + 2; at < box.size; at += size)
            if (sm_number_at(box, at, size, true) == id)
                return true;
    return false;
}

/* Counts the pages. The primary picture is the first, and the others follow in the file's order. */
static heif_item_id find_page(picture *p, heif_item_id primary, int page) {
    static heif_item_id ids[MOST_PICTURES];
    const int count =
        libheif.context_get_list_of_top_level_image_IDs(p->context, ids, MOST_PICTURES);
    heif_item_id found = primary;
    p->frames = 1;
    for (int i = 0; i < count; i++)
        if (ids[i] != primary && !is_part(p->file, ids[i]) && p->frames++ == page)
            found = ids[i];
    return found;
}

static void read_code_points(picture *p) {
    struct heif_color_profile_nclx *nclx = NULL;
    p->primaries = p->transfer = UNSPECIFIED;
    if (libheif.image_handle_get_nclx_color_profile(p->handle, &nclx).code != heif_error_Ok)
        return;
    p->primaries = nclx->color_primaries;
    p->transfer = nclx->transfer_characteristics;
    libheif.nclx_color_profile_free(nclx);
}

static bool check_decoder(const picture *p, sm_error *error) {
    const bool av1 = p->codec == &sm_avif;
    return libheif.have_decoder_for_format(av1 ? heif_compression_AV1 : heif_compression_HEVC) ||
           sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "the server's libheif has no decoder for %s; send a JPEG, or install "
                   "libheif-plugin-%s there",
                   p->codec->title, av1 ? "dav1d" : "libde265");
}

/* Close it even after a failure. */
static bool open_picture(picture *p, sm_bytes file, const sm_header *header, sm_error *error) {
    heif_item_id primary;
    *p = (picture){header->codec, .file = file};
    if (!sm_check_libheif(p->codec->title, error) || !check_decoder(p, error))
        return false;
    p->context = libheif.context_alloc();
    libheif.context_set_max_decoding_threads(p->context, sm_helper_threads);
    if (!check(
            p,
            libheif.context_read_from_memory_without_copy(p->context, file.data, file.size, NULL),
            error) ||
        !check(p, libheif.context_get_primary_image_ID(p->context, &primary), error) ||
        !check(p,
               libheif.context_get_image_handle(p->context, find_page(p, primary, header->page),
                                                &p->handle),
               error))
        return false;
    read_code_points(p);
    return true;
}

static void close_picture(const picture *p) {
    if (p->handle)
        libheif.image_handle_release(p->handle);
    if (p->context)
        libheif.context_free(p->context);
}

/* Whether no coded picture in the file has colour. Older libheifs tell only by decoding it. */
static bool is_grey(sm_bytes file) {
    enum { HEVC_CHROMA = 16, AV1_FLAGS = 2, AV1_MONOCHROME = 0x10 };
    const sm_bytes properties = sm_find_box(find_in_meta(file, "iprp"), "ipco");
    int pictures = 0, greys = 0;
    for (sm_bytes rest = properties, box; (box = sm_take_box(&rest, "hvcC")).data; pictures++)
        greys += (sm_number_at(box, HEVC_CHROMA, 1, true) & 3) == 0;
    for (sm_bytes rest = properties, box; (box = sm_take_box(&rest, "av1C")).data; pictures++)
        greys += (sm_number_at(box, AV1_FLAGS, 1, true) & AV1_MONOCHROME) != 0;
    return pictures > 0 && greys == pictures;
}

/* Of high dynamic range, a profile would describe the samples before their tones are mapped. */
static bool read_colour(const picture *p, sm_header *header, sm_error *error) {
    const bool hdr = sm_is_hdr(p->transfer);
    const size_t size = hdr ? 0 : libheif.image_handle_get_raw_color_profile_size(p->handle);
    if (size > 0 && !sm_buffer_reserve(&header->profile, size))
        return sm_fail_memory(error);
    if (size > 0 &&
        !libheif.image_handle_get_raw_color_profile(p->handle, header->profile.data).code)
        header->profile.size = size;
    if (p->primaries != UNSPECIFIED || p->transfer != UNSPECIFIED)
        sm_state_code_points(header, p->primaries == UNSPECIFIED ? BT709 : p->primaries,
                             hdr || p->transfer == UNSPECIFIED ? SM_SRGB_TRANSFER : p->transfer);
    return true;
}

static void read_exif(const picture *p, sm_header *header) {
    heif_item_id id;
    if (libheif.image_handle_get_list_of_metadata_block_IDs(p->handle, "Exif", &id, 1) < 1)
        return;
    const size_t size = libheif.image_handle_get_metadata_size(p->handle, id);
    uint8_t *block = malloc(size);
    if (block && !libheif.image_handle_get_metadata(p->handle, id, block).code)
        sm_read_boxed_exif((sm_bytes){block, size}, header);
    free(block);
    if (sm_orientation_transposes(header->orientation))
        header->resolution = (sm_resolution){header->resolution.y, header->resolution.x};
    header->orientation = SM_UPRIGHT;
}

/* libheif holds the planes, a turned copy, and two stages of their conversion. */
static size_t scratch_for(sm_shape shape) {
    shape.channels = 3 + shape.alpha;
    return 5 * sm_image_size(shape) + 24 * SM_MIB;
}

bool sm_heif_probe(sm_bytes file, sm_header *header, sm_error *error) {
    picture p;
    bool ok = open_picture(&p, file, header, error);
    if (ok) {
        const bool alpha = libheif.image_handle_has_alpha_channel(p.handle);
        const bool deep = libheif.image_handle_get_luma_bits_per_pixel(p.handle) > 8;
        header->shape = (sm_shape){libheif.image_handle_get_width(p.handle),
                                   libheif.image_handle_get_height(p.handle),
                                   (is_grey(file) ? 1 : 3) + alpha, deep ? SM_U16 : SM_U8, alpha};
        header->frames = p.frames;
        if (sm_check_size(header->shape, SIZE_MAX, &(sm_error){0}))
            header->scratch = scratch_for(header->shape) + file.size;
        ok = read_colour(&p, header, error);
        read_exif(&p, header);
    }
    close_picture(&p);
    return ok;
}

/* From libheif's RGB, with alpha if `to` has it. Deep samples lie in the low bits. */
static void copy_row(uint8_t *to, const uint8_t *from, sm_shape s, int bits, bool premultiplied) {
    const uint32_t peak = (uint32_t)sm_dtype_peak(s.dtype), top = (1U << bits) - 1;
    const int step = 3 + s.alpha;
    if (s.dtype == SM_U8 && s.channels == step && !premultiplied) {
        memcpy(to, from, sm_row_size(s));
        return;
    }
    for (int x = 0; x < s.width; x++) {
        const uint32_t alpha = s.alpha ? (uint32_t)sm_sample(from, s.dtype, x * step + 3) : top;
        for (int c = 0; c < s.channels; c++) {
            const bool colour = c < sm_colours(s);
            const uint32_t value =
                               colour ? (uint32_t)sm_sample(from, s.dtype, x * step + c) : alpha,
                           whole = colour && premultiplied && alpha ? alpha : top;
            sm_set_sample(to, s.dtype, x * s.channels + c,
                          (uint32_t)((SM_MIN(value, whole) * peak + whole / 2) / whole));
        }
    }
}

static bool copy_pixels(const picture *p, const struct heif_image *from, const sm_image *to) {
    const enum heif_channel all = heif_channel_interleaved;
    const int bits = libheif.image_get_bits_per_pixel_range(from, all);
    const bool premultiplied = libheif.image_handle_is_premultiplied_alpha(p->handle);
    int stride = 0;
    const uint8_t *data = libheif.image_get_plane_readonly(from, all, &stride);
    if (!data || libheif.image_get_width(from, all) != to->shape.width ||
        libheif.image_get_height(from, all) != to->shape.height ||
        (to->shape.dtype == SM_U16 && (bits < 8 || bits > 16)))
        return false;
    for (int y = 0; y < to->shape.height; y++)
        copy_row(sm_row(to, y), data + (size_t)y * stride, to->shape,
                 to->shape.dtype == SM_U16 ? bits : 8, premultiplied);
    return true;
}

/* Unless it is strict, libheif leaves a grid's damaged tiles blank. */
bool sm_heif_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                    const sm_cancel_token *cancel, sm_error *error) {
    static const enum heif_chroma layouts[2][2] = {
        {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
        {heif_chroma_interleaved_RRGGBB_LE, heif_chroma_interleaved_RRGGBBAA_LE}};
    (void)cancel;
    picture p;
    struct heif_image *image;
    if (!open_picture(&p, file, header, error))
        return false;
    struct heif_decoding_options *options = libheif.decoding_options_alloc();
    options->strict_decoding = true;
    if (!check(&p,
               libheif.decode_image(p.handle, &image, heif_colorspace_RGB,
                                    layouts[to->shape.dtype == SM_U16][to->shape.alpha], options),
               error))
        return false;
    if (!copy_pixels(&p, image, to))
        return sm_fail_damaged(error, p.codec->title);
    if (sm_is_hdr(p.transfer))
        sm_map_tones(to, p.transfer);
    return true;
}
