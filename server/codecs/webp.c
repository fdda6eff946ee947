/* WebP, by libwebp. */
#include <webp/demux.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include "kernels/base/bytes.h"
#include "server/codecs/adapt.h"
#include "server/codecs/exif.h"
#include "server/codecs/webp.h"

enum {
    PIECE = 1 << 16,          /* of a file that is being read */
    LARGE = 25 * 1000 * 1000, /* pixels; so many can come of a single piece */
    VAST =
        64 * 1000 * 1000, /* pixels, above which lossy coding takes twice the time to save memory */
};

static size_t area_of(sm_shape shape) {
    return (size_t)shape.width * shape.height;
}

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "RIFF") && sm_has_at(file, 8, "WEBP");
}

static sm_bytes chunk_of(const WebPDemuxer *demuxer, const char *name) {
    WebPChunkIterator chunk;
    return WebPDemuxGetChunk(demuxer, name, 1, &chunk)
               ? (sm_bytes){chunk.chunk.bytes, chunk.chunk.size}
               : (sm_bytes){0};
}

static bool probe(sm_bytes file, sm_header *header, sm_error *error) {
    WebPBitstreamFeatures f;
    WebPDemuxer *demuxer = WebPGetFeatures(file.data, file.size, &f) == VP8_STATUS_OK
                               ? WebPDemux(&(WebPData){file.data, file.size})
                               : NULL;
    if (!demuxer)
        return sm_fail_damaged(error, "WebP");
    const sm_bytes profile = chunk_of(demuxer, "ICCP"), exif = chunk_of(demuxer, "EXIF");
    header->shape = (sm_shape){f.width, f.height, 3 + !!f.has_alpha, SM_U8, f.has_alpha};

    header->frames = (int)WebPDemuxGetI(demuxer, WEBP_FF_FRAME_COUNT);
    header->scratch = (f.has_alpha ? 6 : 5) * area_of(header->shape);
    header->apart = area_of(header->shape) > LARGE;
    if (header->page > 0 && header->frames > 1) {
        header->scratch += 2 * sizeof(uint32_t) * area_of(header->shape);
        header->apart = true;
    }
    WebPDemuxDelete(demuxer);
    if (!sm_buffer_append(&header->profile, profile.data, profile.size))
        return sm_fail_memory(error);
    sm_read_exif(exif, header);
    return true;
}

/* libwebp's decoder stops only when it has used up its input, so it gets that in pieces. */
static bool read_frame(sm_bytes frame, WebPDecBuffer *to, const sm_cancel_token *cancel) {
    WebPIDecoder *decoder = WebPINewDecoder(to);
    VP8StatusCode status = decoder ? VP8_STATUS_SUSPENDED : VP8_STATUS_OUT_OF_MEMORY;

    for (size_t given = 0;
         status == VP8_STATUS_SUSPENDED && given < frame.size && !sm_is_cancelled(cancel);) {
        given = SM_MIN(given + PIECE, frame.size);
        status = WebPIUpdate(decoder, frame.data, given);
    }
    WebPIDelete(decoder);
    return status == VP8_STATUS_OK;
}

static bool play_up_to(int page, sm_bytes file, const sm_image *to, const sm_cancel_token *cancel) {
    WebPAnimDecoder *player = WebPAnimDecoderNew(&(WebPData){file.data, file.size}, NULL);
    WebPAnimInfo canvas;
    uint8_t *rgba = NULL;
    bool ok = player && WebPAnimDecoderGetInfo(player, &canvas) &&
              canvas.canvas_width == (unsigned)to->shape.width &&
              canvas.canvas_height == (unsigned)to->shape.height;
    for (int i = 0, time; ok && i <= page; i++)
        ok = !sm_is_cancelled(cancel) && WebPAnimDecoderGetNext(player, &rgba, &time);
    for (int y = 0; ok && rgba && y < to->shape.height; y++)
        for (int x = 0; x < to->shape.width; x++, rgba += 4)
            memcpy(sm_row(to, y) + x * to->shape.channels, rgba, to->shape.channels);
    WebPAnimDecoderDelete(player);
    return ok;
}

/* An animation's first frame may cover only a part of the picture. */
static bool decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    if (header->page > 0)
        return play_up_to(header->page, file, to, cancel) || sm_fail_damaged(error, "WebP");
    WebPDemuxer *demuxer = WebPDemux(&(WebPData){file.data, file.size});
    WebPIterator frame;
    bool ok = demuxer && WebPDemuxGetFrame(demuxer, 1, &frame) &&
              frame.x_offset + frame.width <= to->shape.width &&
              frame.y_offset + frame.height <= to->shape.height;
    if (ok) {
        const size_t size = to->stride * to->shape.height,
                     start =
                         frame.y_offset * to->stride + (size_t)frame.x_offset * to->shape.channels;
        WebPDecBuffer part = {to->shape.alpha ? MODE_RGBA : MODE_RGB, frame.width, frame.height,
                              .is_external_memory = true,
                              .u.RGBA = {to->data + start, (int)to->stride, size - start}};
        sm_blank(to, cancel);
        ok = read_frame((sm_bytes){frame.fragment.bytes, frame.fragment.size}, &part, cancel);
    }
    WebPDemuxDelete(demuxer);
    return ok || sm_fail_damaged(error, "WebP");
}

static int append(const uint8_t *data, size_t size, const WebPPicture *picture) {
    return sm_buffer_append(picture->custom_ptr, data, size);
}

/* Lossy coding would smear the colour of a wholly transparent pixel, so only `exact` keeps it. */
static void copy_pixels(WebPPicture *picture, const sm_image *image, bool exact) {
    const int channels = image->shape.channels, step = channels >= 3;
    for (int y = 0; y < picture->height && !sm_is_cancelled(picture->user_data); y++) {
        const uint8_t *p = sm_row(image, y);
        for (int x = 0; x < picture->width; x++, p += channels) {
            const uint32_t alpha = channels % 2 ? UINT8_MAX : p[channels - 1];
            picture->argb[(size_t)y * picture->argb_stride + x] =
                alpha || exact ? alpha << 24 | p[0] << 16 | p[step] << 8 | p[2 * step] : 0;
        }
    }
}

static bool add_profile(sm_buffer *file, sm_bytes profile) {
    WebPData whole = {0};
    WebPMux *mux = WebPMuxCreate(&(WebPData){file->data, file->size}, false);
    const bool made = mux &&
                      WebPMuxSetChunk(mux, "ICCP", &(WebPData){profile.data, profile.size},
                                      false) == WEBP_MUX_OK &&
                      WebPMuxAssemble(mux, &whole) == WEBP_MUX_OK;
    WebPMuxDelete(mux);
    file->size = 0;
    const bool ok = made && sm_buffer_append(file, whole.bytes, whole.size);
    WebPDataClear(&whole);
    return ok;
}

static int goes_on(int percent, const WebPPicture *picture) {
    (void)percent;
    return !sm_is_cancelled(picture->user_data);
}

static bool encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    WebPConfig config;
    WebPPicture picture;
    if (!WebPPictureInit(&picture) ||
        !WebPConfigPreset(&config, WEBP_PRESET_DEFAULT, (float)how->quality) ||
        (how->quality == SM_WEBP_LOSSLESS && !WebPConfigLosslessPreset(&config, 3)))
        return sm_fail(error, SM_INTERNAL, "libwebp is of another version than this was built for");
    config.exact = config.lossless;
    config.low_memory = area_of(image->shape) > VAST;
    picture.use_argb = true;
    picture.width = image->shape.width;
    picture.height = image->shape.height;
    picture.writer = append;
    picture.custom_ptr = to;
    picture.progress_hook = goes_on;
    picture.user_data = (void *)how->cancel;
    if (!WebPPictureAlloc(&picture))
        return sm_fail_memory(error);
    copy_pixels(&picture, image, config.exact);
    const bool ok = !sm_is_cancelled(how->cancel) && WebPEncode(&config, &picture) &&
                    (!how->profile.size || add_profile(to, how->profile));
    WebPPictureFree(&picture);
    if (picture.error_code == VP8_ENC_ERROR_PARTITION0_OVERFLOW ||
        picture.error_code == VP8_ENC_ERROR_PARTITION_OVERFLOW)
        return sm_fail(
            error, SM_UNENCODABLE,
            "WebP cannot hold so much detail; lower the quality, or ask for format=jpeg");
    return ok || sm_fail_memory(error);
}

static bool has_lossless_part(sm_shape shape, const sm_encoding *how) {
    return how->quality == SM_WEBP_LOSSLESS || shape.channels % 2 == 0;
}

/* The bytes for each pixel are a tenth more than noise was measured to take. Alpha is lossless. */
static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    const size_t each = has_lossless_part(shape, how) ? 46
                        : area_of(shape) > VAST       ? 10
                        : how->quality > 85           ? 40
                                                      : 30;
    return each * area_of(shape) + 8 * SM_MIB;
}

/* Between two reports of its progress, libwebp may spend 400 ms on a million pixels. */
static bool encodes_apart(sm_shape shape, const sm_encoding *how) {
    return area_of(shape) > (has_lossless_part(shape, how) ? 1 << 18 : 1 << 20);
}

const sm_codec sm_webp = {
    .name = "webp",
    .title = "WebP",
    .media_type = "image/webp",
    .extensions = {"webp"},
    .dtypes = 1U << SM_U8,
    .alpha = true,
    .profiles = SM_RGB_PROFILES,
    .slow_to_write = true,
    .max_side = WEBP_MAX_DIMENSION,
    .recognises = recognises,
    .probe = probe,
    .decode = decode,
    .encode = encode,
    .encoding_memory = encoding_memory,
    .encodes_apart = encodes_apart,
    .on_device = {[SM_CUDA] = SM_IF_CUDA(&sm_webp_on_cuda)},
};
