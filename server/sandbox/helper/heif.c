/* Reading HEIC and AVIF through libheif. It joins a grid's tiles and undoes YCbCr too, but for the
 * grids that a GPU can decode (grid.h). The file's boxes say how the picture is cropped and turned;
 * EXIF's orientation only repeats that turn. */
#include <stdlib.h>
#include <string.h>

#include "server/codecs/boxes.h"
#include "server/codecs/exif.h"
#include "server/codecs/stated.h"
#include "server/sandbox/helper/codecs.h"
#include "server/sandbox/helper/grid.h"
#include "server/sandbox/helper/libheif.h"
#include "server/sandbox/helper/tone.h"

enum { BT709 = 1, UNSPECIFIED = 2 }; /* in ITU-T H.273 */
enum { MOST_PICTURES = 4096 };

typedef struct {
    const sm_codec *codec;
    sm_bytes file;
    uint8_t *untransformed; /* a copy of the file, for libheif */
    struct heif_context *context;
    struct heif_image_handle *handle;
    heif_item_id item;
    sm_framing framing;
    int frames, primaries, transfer;
    bool limited_range;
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

/* Counts the pages. The primary picture is the first, and the others follow in the file's order. */
static heif_item_id find_page(picture *p, heif_item_id primary, int page) {
    static heif_item_id ids[MOST_PICTURES];
    const int count =
        libheif.context_get_list_of_top_level_image_IDs(p->context, ids, MOST_PICTURES);
    heif_item_id found = primary;
    p->frames = 1;
    for (int i = 0; i < count; i++)
        if (ids[i] != primary && !sm_is_part(p->file, ids[i]) && p->frames++ == page)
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
    p->limited_range = !nclx->full_range_flag;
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
    if (!(p->untransformed = malloc(file.size)))
        return sm_fail_memory(error);
    sm_hide_transforms(memcpy(p->untransformed, file.data, file.size), file.size);
    p->context = libheif.context_alloc();
    libheif.context_set_max_decoding_threads(p->context, sm_helper_threads);
    if (!check(p,
               libheif.context_read_from_memory_without_copy(p->context, p->untransformed,
                                                             file.size, NULL),
               error) ||
        !check(p, libheif.context_get_primary_image_ID(p->context, &primary), error))
        return false;
    p->item = find_page(p, primary, header->page);
    if (!check(p, libheif.context_get_image_handle(p->context, p->item, &p->handle), error))
        return false;
    read_code_points(p);
    return sm_read_framing(file, p->item, libheif.image_handle_get_width(p->handle),
                           libheif.image_handle_get_height(p->handle), &p->framing) ||
           sm_fail_damaged(error, p->codec->title);
}

static void close_picture(const picture *p) {
    if (p->handle)
        libheif.image_handle_release(p->handle);
    if (p->context)
        libheif.context_free(p->context);
    free(p->untransformed);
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
}

/* libheif holds the planes, and two stages of their conversion. */
static size_t scratch_for(const picture *p, sm_shape shape) {
    shape.channels = 3 + shape.alpha;
    return 4 * sm_image_size(shape) + 2 * p->file.size + 24 * SM_MIB;
}

/* The caller frees `to` either way. */
static bool pack(const picture *p, sm_buffer *to) {
    return p->codec == &sm_heic && sm_has_libde265() && !sm_is_hdr(p->transfer) &&
           !libheif.image_handle_has_alpha_channel(p->handle) &&
           sm_pack_grid(p->file, p->item, &p->framing, to);
}

bool sm_heif_prepare(sm_bytes file, const sm_header *header, sm_buffer *to, sm_error *error) {
    picture p;
    return open_picture(&p, file, header, error) &&
           (pack(&p, to) || sm_fail_damaged(error, "HEIC"));
}

bool sm_heif_probe(sm_bytes file, sm_header *header, sm_error *error) {
    picture p;
    sm_buffer packed = {0};
    bool ok = open_picture(&p, file, header, error);
    if (ok) {
        const bool alpha = libheif.image_handle_has_alpha_channel(p.handle);
        const bool deep = libheif.image_handle_get_luma_bits_per_pixel(p.handle) > 8;
        header->shape = (sm_shape){
            libheif.image_handle_get_width(p.handle), libheif.image_handle_get_height(p.handle),
            (sm_has_only_greys(file) ? 1 : 3) + alpha, deep ? SM_U16 : SM_U8, alpha};
        header->frames = p.frames;
        if (sm_check_size(header->shape, SIZE_MAX, &(sm_error){0})) {
            header->scratch = scratch_for(&p, header->shape);
            header->shape.width = p.framing.width;
            header->shape.height = p.framing.height;
        }
        ok = read_colour(&p, header, error);
        read_exif(&p, header);
        header->orientation = p.framing.orientation;
        header->plain = pack(&p, &packed);
    }
    sm_buffer_free(&packed);
    close_picture(&p);
    return ok;
}

/* How libheif's RGB is to be understood. Deep samples lie in the low bits. */
typedef struct {
    uint32_t top, black, white;
    bool premultiplied;
} levels;

/* libheif widens a limited range as it undoes YCbCr, which grey does not need. */
static levels levels_of(const picture *p, sm_shape s, int bits) {
    const uint32_t top = (1U << bits) - 1;
    const bool limited = p->limited_range && sm_colours(s) == 1;
    return (levels){top, limited ? 16U << (bits - 8) : 0, limited ? 235U << (bits - 8) : top,
                    libheif.image_handle_is_premultiplied_alpha(p->handle)};
}

static uint32_t rescaled(uint32_t value, uint32_t whole, uint32_t peak) {
    return (SM_MIN(value, whole) * peak + whole / 2) / SM_MAX(whole, 1);
}

static void copy_row(uint8_t *to, const uint8_t *from, sm_shape s, levels l) {
    const uint32_t peak = (uint32_t)sm_dtype_peak(s.dtype);
    const int step = 3 + s.alpha;
    if (s.dtype == SM_U8 && s.channels == step && !l.premultiplied) {
        memcpy(to, from, sm_row_size(s));
        return;
    }
    for (int x = 0; x < s.width; x++) {
        const uint32_t alpha = s.alpha ? (uint32_t)sm_sample(from, s.dtype, x * step + 3) : l.top;
        const uint32_t whole = l.premultiplied && alpha ? rescaled(alpha, l.top, l.white - l.black)
                                                        : l.white - l.black;
        for (int c = 0; c < sm_colours(s); c++) {
            const uint32_t value = (uint32_t)sm_sample(from, s.dtype, x * step + c);
            sm_set_sample(to, s.dtype, x * s.channels + c,
                          rescaled(SM_MAX(value, l.black) - l.black, whole, peak));
        }
        if (s.alpha)
            sm_set_sample(to, s.dtype, (x + 1) * s.channels - 1, rescaled(alpha, l.top, peak));
    }
}

static bool copy_pixels(const picture *p, const struct heif_image *from, const sm_image *to) {
    const enum heif_channel all = heif_channel_interleaved;
    const sm_shape s = to->shape;
    const int bits = s.dtype == SM_U16 ? libheif.image_get_bits_per_pixel_range(from, all) : 8;
    int stride = 0;
    const uint8_t *data = libheif.image_get_plane_readonly(from, all, &stride);
    if (!data || libheif.image_get_width(from, all) < p->framing.left + s.width ||
        libheif.image_get_height(from, all) < p->framing.top + s.height || bits < 8 || bits > 16)
        return false;
    const levels l = levels_of(p, s, bits);
    data += (size_t)p->framing.left * (3 + s.alpha) * sm_dtype_size(s.dtype);
    for (int y = 0; y < s.height; y++)
        copy_row(sm_row(to, y), data + (size_t)(p->framing.top + y) * stride, s, l);
    return true;
}

/* Unless it is strict, libheif leaves a grid's damaged tiles blank. */
static bool decode_by_libheif(const picture *p, const sm_image *to, sm_error *error) {
    static const enum heif_chroma layouts[2][2] = {
        {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
        {heif_chroma_interleaved_RRGGBB_LE, heif_chroma_interleaved_RRGGBBAA_LE}};
    struct heif_image *image;
    struct heif_decoding_options *options = libheif.decoding_options_alloc();
    options->strict_decoding = true;
    if (!check(p,
               libheif.decode_image(p->handle, &image, heif_colorspace_RGB,
                                    layouts[to->shape.dtype == SM_U16][to->shape.alpha], options),
               error))
        return false;
    if (!copy_pixels(p, image, to))
        return sm_fail_damaged(error, p->codec->title);
    if (sm_is_hdr(p->transfer))
        sm_map_tones(to, p->transfer);
    return true;
}

bool sm_heif_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                    const sm_cancel_token *cancel, sm_error *error) {
    (void)cancel;
    picture p;
    sm_buffer packed = {0};
    if (!open_picture(&p, file, header, error))
        return false;
    const bool is_grid = pack(&p, &packed) && sm_hevc_is_grid(sm_buffer_bytes(&packed), to->shape);
    const sm_grid_verdict verdict =
        is_grid ? sm_decode_grid(sm_buffer_bytes(&packed), to) : SM_GRID_UNUSUAL;
    sm_buffer_free(&packed);
    return verdict == SM_GRID_UNUSUAL ? decode_by_libheif(&p, to, error)
           : verdict == SM_GRID_TOO_LARGE
               ? sm_fail_memory(error)
               : verdict == SM_GRID_DECODED || sm_fail_damaged(error, "HEIC");
}
