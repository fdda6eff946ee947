/* Reading JPEG XL through libjxl. The header's orientation is binding, and EXIF's is not. */
#include "server/sandbox/helper/codecs.h"

#if __has_include(<jxl/decode.h>)
#include <jxl/decode.h>
#include <jxl/thread_parallel_runner.h>

#include <string.h>

#include "server/codecs/exif.h"
#include "server/codecs/stated.h"
#include "server/sandbox/helper/tone.h"

#if JPEGXL_MAJOR_VERSION == 0 && JPEGXL_MINOR_VERSION < 9
#define OF_THE_PIXELS NULL, JXL_COLOR_PROFILE_TARGET_DATA
#else
#define OF_THE_PIXELS JXL_COLOR_PROFILE_TARGET_DATA
#endif

enum { LARGEST_EXIF = 1 << 20, SCRATCH_EACH = 72 /* bytes for a pixel */ };

typedef struct {
    JxlDecoder *decoder;
    JxlBasicInfo info;
    JxlColorEncoding colour; /* of the pixels, */
    bool is_encoded;         /* unless only a profile describes them */
} reader;

static bool damaged(sm_error *error) {
    return sm_fail_damaged(error, "JPEG XL");
}

/* libjxl cannot convert a lossy picture back to its ICC profile, and would leave it linear. */
static void choose_colour(reader *r) {
    r->is_encoded = !JxlDecoderGetColorAsEncodedProfile(r->decoder, OF_THE_PIXELS, &r->colour);
    if (r->info.uses_original_profile ||
        (r->is_encoded && r->colour.transfer_function != JXL_TRANSFER_FUNCTION_LINEAR))
        return;
    if (!r->is_encoded)
        r->colour = (JxlColorEncoding){r->info.num_color_channels == 1 ? JXL_COLOR_SPACE_GRAY
                                                                       : JXL_COLOR_SPACE_RGB,
                                       JXL_WHITE_POINT_D65, .primaries = JXL_PRIMARIES_SRGB};
    r->colour.transfer_function = JXL_TRANSFER_FUNCTION_SRGB;
    JxlDecoderSetPreferredColorProfile(r->decoder, &r->colour);
    r->is_encoded = !JxlDecoderGetColorAsEncodedProfile(r->decoder, OF_THE_PIXELS, &r->colour);
}

static JxlDecoder *open_decoder(sm_bytes file, int events) {
    JxlDecoder *decoder = JxlDecoderCreate(NULL);
    if (decoder) {
        JxlDecoderSubscribeEvents(decoder, events);
        JxlDecoderSetInput(decoder, file.data, file.size);
    }
    return decoder;
}

/* Reads up to the first frame. */
static bool open_reader(reader *r, sm_bytes file, int events, void *threads, sm_error *error) {
    *r = (reader){.decoder = open_decoder(file, JXL_DEC_COLOR_ENCODING | events)};
    if (!r->decoder)
        return sm_fail_memory(error);
    JxlDecoderSetKeepOrientation(r->decoder, JXL_TRUE);
    JxlDecoderSetUnpremultiplyAlpha(r->decoder, JXL_TRUE);
    if (threads)
        JxlDecoderSetParallelRunner(r->decoder, JxlThreadParallelRunner, threads);
    if (JxlDecoderProcessInput(r->decoder) != JXL_DEC_COLOR_ENCODING ||
        JxlDecoderGetBasicInfo(r->decoder, &r->info) != JXL_DEC_SUCCESS)
        return damaged(error);
    choose_colour(r);
    for (uint32_t i = 0; i < r->info.num_extra_channels; i++) {
        JxlExtraChannelInfo extra;
        if (!JxlDecoderGetExtraChannelInfo(r->decoder, i, &extra) &&
            extra.type == JXL_CHANNEL_BLACK)
            return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                           "a JPEG XL in CMYK cannot be read; save it in RGB, or as TIFF");
    }
    return true;
}

static bool is_hdr(const reader *r) {
    return r->is_encoded && sm_is_hdr(r->colour.transfer_function);
}

static sm_shape shape_of(const reader *r) {
    const JxlBasicInfo *info = &r->info;
    const bool alpha = info->alpha_bits > 0;
    const bool real = info->exponent_bits_per_sample && info->uses_original_profile && !is_hdr(r);
    return (sm_shape){(int)info->xsize, (int)info->ysize, (int)info->num_color_channels + alpha,
                      real                                                  ? SM_F32
                      : SM_MAX(info->bits_per_sample, info->alpha_bits) > 8 ? SM_U16
                                                                            : SM_U8,
                      alpha};
}

static sm_chromaticity point_of(const double xy[2]) {
    return (sm_chromaticity){xy[0], xy[1]};
}

static bool read_colour(const reader *r, sm_header *header) {
    const JxlColorEncoding *c = &r->colour;
    size_t size = 0;
    if (is_hdr(r) || (r->is_encoded && c->transfer_function == JXL_TRANSFER_FUNCTION_SRGB)) {
        sm_colour_space space = sm_srgb;
        if (c->color_space == JXL_COLOR_SPACE_RGB)
            space.primaries =
                (sm_primaries){point_of(c->white_point_xy), point_of(c->primaries_red_xy),
                               point_of(c->primaries_green_xy), point_of(c->primaries_blue_xy)};
        sm_state_colour(header, &space);
    } else if (!JxlDecoderGetICCProfileSize(r->decoder, OF_THE_PIXELS, &size)) {
        if (!sm_buffer_reserve(&header->profile, size))
            return false;
        if (!JxlDecoderGetColorAsICCProfile(r->decoder, OF_THE_PIXELS, header->profile.data, size))
            header->profile.size = size;
    }
    return true;
}

/* The box may be compressed. */
static void read_exif(sm_bytes file, sm_header *header) {
    static uint8_t exif[LARGEST_EXIF];
    JxlDecoder *decoder = open_decoder(file, JXL_DEC_BOX);
    JxlBoxType type = {0};
    if (!decoder)
        return;
    JxlDecoderSetDecompressBoxes(decoder, JXL_TRUE);
    JxlDecoderCloseInput(decoder);
    while (memcmp(type, "Exif", 4) != 0 && JxlDecoderProcessInput(decoder) == JXL_DEC_BOX)
        JxlDecoderGetBoxType(decoder, type, JXL_TRUE);
    if (memcmp(type, "Exif", 4) == 0 && !JxlDecoderSetBoxBuffer(decoder, exif, sizeof exif)) {
        JxlDecoderProcessInput(decoder);
        sm_read_boxed_exif((sm_bytes){exif, sizeof exif - JxlDecoderReleaseBoxBuffer(decoder)},
                           header);
    }
    JxlDecoderDestroy(decoder);
}

static int count_frames(const reader *r) {
    int count = 0;
    while (r->info.have_animation && JxlDecoderProcessInput(r->decoder) == JXL_DEC_FRAME)
        count++;
    return SM_MAX(count, 1);
}

bool sm_jxl_probe(sm_bytes file, sm_header *header, sm_error *error) {
    reader r;
    bool ok = open_reader(&r, file, JXL_DEC_FRAME, NULL, error);
    if (ok) {
        header->shape = shape_of(&r);
        header->scratch =
            SM_MIN((size_t)r.info.xsize * r.info.ysize, (size_t)1 << 40) * SCRATCH_EACH +
            16 * SM_MIB;
        ok = read_colour(&r, header) || sm_fail_memory(error);
        read_exif(file, header);
        header->orientation = (int)r.info.orientation;
        header->frames = count_frames(&r);
    }
    JxlDecoderDestroy(r.decoder);
    return ok;
}

/* Nothing is freed, since the helper ends with the picture. */
bool sm_jxl_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)cancel;
    const sm_dtype dtype = to->shape.dtype;
    const JxlPixelFormat format = {to->shape.channels,
                                   dtype == SM_U8    ? JXL_TYPE_UINT8
                                   : dtype == SM_U16 ? JXL_TYPE_UINT16
                                                     : JXL_TYPE_FLOAT,
                                   JXL_NATIVE_ENDIAN, SM_ROW_ALIGN};
    void *threads =
        JxlThreadParallelRunnerCreate(NULL, sm_helper_threads > 1 ? sm_helper_threads : 0);
    reader r;
    if (!open_reader(&r, file, JXL_DEC_FULL_IMAGE, threads, error))
        return false;
    JxlDecoderSkipFrames(r.decoder, header->page);
    if (JxlDecoderProcessInput(r.decoder) != JXL_DEC_NEED_IMAGE_OUT_BUFFER ||
        JxlDecoderSetImageOutBuffer(r.decoder, &format, to->data, sm_image_size(to->shape)) ||
        JxlDecoderProcessInput(r.decoder) != JXL_DEC_FULL_IMAGE)
        return damaged(error);
    if (is_hdr(&r))
        sm_map_tones(to, r.colour.transfer_function);
    return true;
}

#else

bool sm_jxl_probe(sm_bytes file, sm_header *header, sm_error *error) {
    return sm_jxl_decode(file, header, NULL, NULL, error);
}

bool sm_jxl_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error) {
    (void)file, (void)header, (void)to, (void)cancel;
    return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                   "JPEG XL needs libjxl, which this server was built without; send a JPEG");
}

#endif
