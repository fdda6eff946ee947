/* Takes a grid's tiles through the decoders. Each tile goes to a slot, which is a surface of a
 * decoder, and is fetched from there when the slot is next needed.
 *
 * Where a tile is short or damaged, the engine leaves the surface as it was: with an earlier
 * picture. It reports such tiles, and they are declined; but nothing promises that it reports them
 * all. A surface cannot be cleared from outside, so each job also begins by decoding a grey picture
 * into all of its own. */
#include "kernels/codecs/hevc/decoders.h"
#include "kernels/codecs/hevc/hevc_cuda.h"
#include "kernels/runtime/cuda/stream.h"

enum {
    EVERY_SLOT = -1,
    LARGEST_BUFFER = 20 /* pictures that the standard lets a stream hold, and more */
};

typedef struct {
    sm_lane *lane;
    const sm_hevc_grid *grid;
    sm_hevc_planes planes;
    sm_decoders decoders;
    CUvideoparser parser;
    int slots;

    /* For the parser's callbacks, and from them. */
    int slot, pictures;
    bool suits; /* the latest sequence does, and so has each picture */
    sm_hevc_coding coding;
} decoding;

static CUvideodecoder decoder_of(const decoding *d, int slot) {
    return d->decoders.each[slot % d->decoders.count];
}

static int surface_of(const decoding *d, int slot) {
    return slot / d->decoders.count;
}

/* Takes the outcome of a call on a decoder. */
static bool check(decoding *d, bool succeeded) {
    d->decoders.have_failed |= !succeeded;
    return succeeded;
}

static int on_sequence(void *context, CUVIDEOFORMAT *f) {
    decoding *d = context;
    const int width = d->grid->tile_width, height = d->grid->tile_height;
    d->suits = f->chroma_format == cudaVideoChromaFormat_420 && f->bit_depth_luma_minus8 == 0 &&
               f->bit_depth_chroma_minus8 == 0 && f->coded_width == (unsigned)width &&
               f->coded_height == (unsigned)height && f->display_area.left == 0 &&
               f->display_area.top == 0 && f->display_area.right == width &&
               f->display_area.bottom == height;
    d->coding = (sm_hevc_coding){f->video_signal_description.matrix_coefficients,
                                 f->video_signal_description.video_full_range_flag};
    return d->suits;
}

/* An IDR picture refers to no other, so any surface will do for it. */
static int on_picture(void *context, CUVIDPICPARAMS *given) {
    decoding *d = context;
    CUVIDPICPARAMS p = *given;
    const CUVIDHEVCPICPARAMS *hevc = &p.CodecSpecific.hevc;
    d->suits &= ++d->pictures == 1 && hevc->IdrPicFlag && p.intra_pic_flag &&
                hevc->pic_width_in_luma_samples == d->grid->tile_width &&
                hevc->pic_height_in_luma_samples == d->grid->tile_height;
    for (int slot = 0; d->suits && slot < d->slots; slot++) {
        p.CurrPicIdx = surface_of(d, slot);
        if (d->slot == slot || d->slot == EVERY_SLOT)
            d->suits = check(d, sm_cuvid.DecodePicture(decoder_of(d, slot), &p) == CUDA_SUCCESS);
    }
    return d->suits;
}

/* False unless the stream is one picture of a tile's kind. */
static bool submit(decoding *d, sm_bytes stream, int slot) {
    CUVIDSOURCEDATAPACKET packet = {CUVID_PKT_ENDOFPICTURE, stream.size, stream.data, 0};
    d->slot = slot;
    d->pictures = 0;
    return SM_CUVID_CALL(d->lane, ParseVideoData(d->parser, &packet)) && d->suits &&
           d->pictures == 1;
}

static bool wipe_surfaces(decoding *d) {
    uint8_t blank[SM_HEVC_LONGEST_BLANK];
    const size_t size = sm_hevc_make_blank(blank, d->grid->tile_width, d->grid->tile_height);
    return submit(d, (sm_bytes){blank, size}, EVERY_SLOT);
}

/* The decoder fills its one output on the lane's stream, so that need not be waited for. */
static bool fetch(decoding *d, int tile) {
    CUvideodecoder decoder = decoder_of(d, tile % d->slots);
    const int surface = surface_of(d, tile % d->slots);
    CUVIDPROCPARAMS how = {.progressive_frame = 1,
                           .output_stream = (CUstream)sm_cuda_stream(d->lane)};
    CUVIDGETDECODESTATUS status = {0};
    unsigned long long output;
    unsigned pitch;
    if (!check(d, SM_CUVID_CALL(d->lane, MapVideoFrame64(decoder, surface, &output, &pitch, &how))))
        return false;
    SM_CUVID_CALL(d->lane, GetDecodeStatus(decoder, surface, &status));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers */
    sm_cuda_place_tile(d->lane, &d->planes, d->grid, tile, (const uint8_t *)(uintptr_t)output,
                       pitch);
    return check(d, SM_CUVID_CALL(d->lane, UnmapVideoFrame64(decoder, output))) &&
           status.decodeStatus == cuvidDecodeStatus_Success;
}

static bool decode_tiles(decoding *d) {
    const int count = d->grid->columns * d->grid->rows;
    bool ok = wipe_surfaces(d);
    for (int i = 0; ok && i < count + d->slots; i++)
        ok = (i < d->slots || fetch(d, i - d->slots)) &&
             (i >= count || submit(d, sm_hevc_tile(d->grid, i), i % d->slots)) &&
             (i > 0 || sm_hevc_choose_factors(&d->planes, d->grid, d->coding)) &&
             sm_lane_ok(d->lane) && sm_cancel_check(d->lane->cancel, &d->lane->error);
    return ok;
}

static bool decode(decoding *d) {
    CUVIDPARSERPARAMS wish = {.CodecType = cudaVideoCodec_HEVC,
                              .ulMaxNumDecodeSurfaces = LARGEST_BUFFER,
                              .pUserData = d,
                              .pfnSequenceCallback = on_sequence,
                              .pfnDecodePicture = on_picture};
    if (!SM_CUVID_CALL(d->lane, CreateVideoParser(&d->parser, &wish)))
        return false;
    d->decoders = sm_take_decoders(d->lane, d->grid->tile_width, d->grid->tile_height);
    d->slots = SM_SURFACES * d->decoders.count;
    const bool ok = d->slots > 0 && decode_tiles(d);
    SM_CUVID_CALL(d->lane, DestroyVideoParser(d->parser));
    sm_lane_wait(d->lane);
    sm_give_decoders(d->lane, &d->decoders);
    return ok;
}

bool sm_cuda_decode_hevc(sm_lane *lane, const sm_hevc_grid *grid, int orientation,
                         const sm_image *to) {
    uint8_t *memory = sm_lane_alloc(lane, sm_hevc_planes_size(grid));
    if (!memory)
        return false;
    decoding d = {lane, grid, .planes = sm_hevc_planes_in(memory, grid, orientation, to)};
    const bool ok = decode(&d);
    if (ok)
        sm_cuda_make_pixels(lane, &d.planes);
    sm_lane_free(lane, memory);
    return ok;
}
