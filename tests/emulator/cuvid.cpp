// The driver's video decoder, by libde265. As the real one may, it leaves the part of a surface
// that a damaged picture does not reach as it was, and reports success. The linker sends the calls
// of sm_cuda_has_hevc here.
#include <libde265/de265.h>
#include <vector>

extern "C" {
#include "kernels/codecs/hevc/decoders.h"
}

namespace {

struct Decoder {
    unsigned width, height;
    std::vector<uint8_t> surfaces[SM_SURFACES], output;
};

// The parser does the work, and hands the decoder this in place of the stream.
struct Picture {
    const de265_image *image;
    bool is_whole;
};

CUresult create_decoder(CUvideodecoder *to, CUVIDDECODECREATEINFO *wish) {
    auto *d = new Decoder{unsigned(wish->ulWidth), unsigned(wish->ulHeight)};
    for (auto &surface : d->surfaces)
        surface.resize(d->width * d->height / 2 * 3);
    *to = d;
    return CUDA_SUCCESS;
}

CUresult decode_picture(CUvideodecoder decoder, CUVIDPICPARAMS *p) {
    auto &d = *static_cast<Decoder *>(decoder);
    const auto &picture = *reinterpret_cast<const Picture *>(p->pBitstreamData);
    for (unsigned c = 0; c < 3; c++) {
        const unsigned step = c ? 2 : 1, rows = d.height / step / (picture.is_whole ? 1 : 2);
        int stride;
        const uint8_t *from = de265_get_image_plane(picture.image, int(c), &stride);
        uint8_t *to = d.surfaces[p->CurrPicIdx].data() + (c ? d.width * d.height + c - 1 : 0);
        for (unsigned y = 0; y < rows; y++, from += stride, to += d.width)
            for (unsigned x = 0; x < d.width / step; x++)
                to[x * step] = from[x];
    }
    return CUDA_SUCCESS;
}

CUresult map(CUvideodecoder decoder, int surface, unsigned long long *at, unsigned *pitch,
             CUVIDPROCPARAMS *) {
    auto &d = *static_cast<Decoder *>(decoder);
    d.output = d.surfaces[surface];
    *at = uintptr_t(d.output.data());
    *pitch = d.width;
    return CUDA_SUCCESS;
}

void announce(const CUVIDPARSERPARAMS &parser, const Picture &picture) {
    CUVIDEOFORMAT f = {};
    CUVIDPICPARAMS p = {};
    CUVIDHEVCPICPARAMS &hevc = p.CodecSpecific.hevc;
    f.coded_width = f.display_area.right = hevc.pic_width_in_luma_samples =
        de265_get_image_width(picture.image, 0);
    f.coded_height = f.display_area.bottom = hevc.pic_height_in_luma_samples =
        de265_get_image_height(picture.image, 0);
    f.chroma_format = cudaVideoChromaFormat(de265_get_chroma_format(picture.image));
    f.bit_depth_luma_minus8 = de265_get_bits_per_pixel(picture.image, 0) - 8;
    f.video_signal_description.matrix_coefficients =
        de265_get_image_matrix_coefficients(picture.image);
    f.video_signal_description.video_full_range_flag =
        de265_get_image_full_range_flag(picture.image);
    p.intra_pic_flag = hevc.IdrPicFlag = true;
    p.pBitstreamData = reinterpret_cast<const uint8_t *>(&picture);
    if (parser.pfnSequenceCallback(parser.pUserData, &f))
        parser.pfnDecodePicture(parser.pUserData, &p);
}

CUresult parse(CUvideoparser parser, CUVIDSOURCEDATAPACKET *packet) {
    de265_decoder_context *decoder = de265_new_decoder();
    de265_push_data(decoder, packet->payload, int(packet->payload_size), 0, nullptr);
    de265_flush_data(decoder);
    for (int more = 1;
         more && !de265_peek_next_picture(decoder) && de265_decode(decoder, &more) == DE265_OK;)
        continue;
    if (const de265_image *image = de265_peek_next_picture(decoder))
        announce(*static_cast<CUVIDPARSERPARAMS *>(parser),
                 {image, de265_get_warning(decoder) == DE265_OK});
    de265_free_decoder(decoder);
    return CUDA_SUCCESS;
}

template <class T> CUresult destroy(void *object) {
    delete static_cast<T *>(object);
    return CUDA_SUCCESS;
}

bool load() {
    sm_cuvid.CreateDecoder = create_decoder;
    sm_cuvid.DestroyDecoder = destroy<Decoder>;
    sm_cuvid.DecodePicture = decode_picture;
    sm_cuvid.GetDecodeStatus = [](CUvideodecoder, int, CUVIDGETDECODESTATUS *to) {
        to->decodeStatus = cuvidDecodeStatus_Success;
        return CUDA_SUCCESS;
    };
    sm_cuvid.MapVideoFrame64 = map;
    sm_cuvid.UnmapVideoFrame64 = [](CUvideodecoder, unsigned long long) {
        return CUDA_SUCCESS;
    };
    sm_cuvid.CreateVideoParser = [](CUvideoparser *to, CUVIDPARSERPARAMS *wish) {
        *to = new CUVIDPARSERPARAMS(*wish);
        return CUDA_SUCCESS;
    };
    sm_cuvid.ParseVideoData = parse;
    sm_cuvid.DestroyVideoParser = destroy<CUVIDPARSERPARAMS>;
    return true;
}

} // namespace

extern "C" bool __wrap_sm_cuda_has_hevc() {
    static const bool loaded = load();
    return loaded;
}
