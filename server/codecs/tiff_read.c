/* Reading a TIFF's main picture, from strips or tiles. YCbCr and rarer colour spaces go through
 * libtiff's conversion to RGBA. */
#include <stdlib.h>
#include <string.h>

#include "kernels/base/bytes.h"
#include "kernels/primitives/remap.h"
#include "server/codecs/colour.h"
#include "server/codecs/exif.h"
#include "server/codecs/tiff.h"
#include "server/codecs/tiff_samples.h"

enum { MOST_PAGES = 65535, MOST_SAMPLES = 16, LARGE_BLOCK = 8 << 20, LARGE_JPEG = 1 << 20 };

typedef struct {
    sm_tiff_file file;
    TIFF *tiff;
    sm_directory directory;
    uint16_t samples, photometric, compression, orientation;
    bool direct, planar, premultiplied;
    sm_tiff_samples kind;
    int used, skipped; /* of the samples; the second are those between the colours and alpha */
    sm_shape shape;
    uint32_t block_width, block_height; /* of a strip or a tile */
    size_t block_size, listed;          /* the second counts the offsets that the file has */
    bool by_rows;                       /* its strips would each take too long */
    const sm_cancel_token *cancel;
    sm_bytes profile;
} page;

static bool refuse(sm_error *error) {
    return sm_fail(error, SM_DAMAGED_IMAGE,
                   "the TIFF is damaged or ends early (%s); send the whole file",
                   sm_tiff_complaint());
}

static uint16_t short_field(const page *p, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(p->tiff, tag, &value);
    return value;
}

static uint32_t long_field(const page *p, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(p->tiff, tag, &value);
    return SM_MIN(value, INT32_MAX);
}

static bool is_grey(const page *p) {
    return p->photometric <= PHOTOMETRIC_MINISBLACK;
}

static bool needs_conversion(const page *p) {
    return p->photometric == PHOTOMETRIC_SEPARATED || p->photometric == PHOTOMETRIC_CIELAB ||
           p->photometric == PHOTOMETRIC_ICCLAB;
}

/* Its entries should have 16 bits. Some writers give them 8, or those 8 in the high byte alone. */
static bool find_palette(page *p) {
    const uint16_t **colours = p->kind.palette;
    unsigned bits = 0;
    if (!TIFFGetField(p->tiff, TIFFTAG_COLORMAP, &colours[0], &colours[1], &colours[2]))
        return false;
    for (int i = 0; i < 1 << p->kind.bits; i++)
        bits |= colours[0][i] | colours[1][i] | colours[2][i];
    p->kind.palette_peak = bits <= 0xff ? 0xff : bits & 0xff ? 0xffff : 0xff00;
    return true;
}

static void find_shape(page *p) {
    uint16_t extras = 0, *kinds = NULL;
    TIFFGetFieldDefaulted(p->tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    p->kind.bits = short_field(p, TIFFTAG_BITSPERSAMPLE);
    p->kind.format = short_field(p, TIFFTAG_SAMPLEFORMAT);
    const sm_dtype dtype = sm_tiff_dtype(&p->kind);
    const bool indexed = p->photometric == PHOTOMETRIC_PALETTE,
               plain = is_grey(p) || p->photometric == PHOTOMETRIC_RGB;
    const int colours = is_grey(p) ? 1 : 3, stored = indexed ? 1
                                                     : p->photometric == PHOTOMETRIC_SEPARATED
                                                         ? 4
                                                         : colours;
    int first = 0; /* of the extra samples that is alpha */
    while (first < extras && kinds[first] == EXTRASAMPLE_UNSPECIFIED)
        first++;
    /* Some writers don't say that the fourth sample of RGB is alpha. */
    const bool alpha = p->samples > stored + first &&
                       (extras ? first < extras : p->photometric == PHOTOMETRIC_RGB);
    p->direct = p->samples >= stored && p->samples <= MOST_SAMPLES &&
                (plain ? dtype != SM_DTYPE_COUNT
                       : (dtype == SM_U8 || dtype == SM_U16) &&
                             (indexed ? find_palette(p) : needs_conversion(p)));
    const bool bands = p->direct && plain && !alpha && p->samples <= SM_MAX_CHANNELS;
    p->used = bands ? p->samples : stored + alpha;
    p->premultiplied = alpha && (!p->direct || (extras && kinds[first] == EXTRASAMPLE_ASSOCALPHA));
    p->skipped = alpha ? first : 0;
    p->shape =
        (sm_shape){(int)long_field(p, TIFFTAG_IMAGEWIDTH), (int)long_field(p, TIFFTAG_IMAGELENGTH),
                   bands ? p->samples : colours + alpha, p->direct ? dtype : SM_U8, alpha};
}

/* libjpeg turns YCbCr into RGB, as it would for libtiff's RGBA. */
static void ask_for_rgb(page *p) {
    if (p->photometric == PHOTOMETRIC_YCBCR && !p->planar && p->samples == 3 &&
        p->compression == COMPRESSION_JPEG && short_field(p, TIFFTAG_BITSPERSAMPLE) == 8 &&
        TIFFSetField(p->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        p->photometric = PHOTOMETRIC_RGB;
}

static void find_blocks(page *p) {
    const bool tiled = TIFFIsTiled(p->tiff);
    p->listed =
        sm_find_tag(&p->directory, tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS).count;
    p->block_width = long_field(p, tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH);
    p->block_height = tiled
                          ? long_field(p, TIFFTAG_TILELENGTH)
                          : SM_MIN(long_field(p, TIFFTAG_ROWSPERSTRIP), (uint32_t)p->shape.height);
    p->block_size = tiled ? TIFFTileSize(p->tiff) : TIFFStripSize(p->tiff);
    p->by_rows = p->direct && !tiled && p->block_size > LARGE_BLOCK &&
                 p->compression != COMPRESSION_JBIG && p->compression != COMPRESSION_WEBP;
}

static uint32_t block_count(const page *p) {
    return TIFFIsTiled(p->tiff) ? TIFFNumberOfTiles(p->tiff) : TIFFNumberOfStrips(p->tiff);
}

static size_t buffer_size(const page *p) {
    return p->by_rows ? (size_t)TIFFScanlineSize(p->tiff) : p->block_size;
}

/* Close `tiff`, if there is one, even after a failure. */
static bool open_page(page *p, sm_bytes file, int index, sm_error *error) {
    char why[1024];
    uint32_t profile_size = 0;
    *p = (page){.file.bytes = file, .photometric = PHOTOMETRIC_MINISBLACK};
    if (!sm_tiff_find_page(file, index, &p->directory, error))
        return false;
    if (!(p->tiff = sm_tiff_open(&p->file, "r")) ||
        (TIFFCurrentDirOffset(p->tiff) != p->directory.at &&
         !TIFFSetSubDirectory(p->tiff, p->directory.at)))
        return refuse(error);
    p->compression = short_field(p, TIFFTAG_COMPRESSION);
    TIFFGetField(p->tiff, TIFFTAG_PHOTOMETRIC, &p->photometric);
    TIFFGetField(p->tiff, TIFFTAG_ICCPROFILE, &profile_size, &p->profile.data);
    p->profile.size = profile_size;
    p->samples = short_field(p, TIFFTAG_SAMPLESPERPIXEL);
    p->orientation = short_field(p, TIFFTAG_ORIENTATION);
    p->planar = short_field(p, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    ask_for_rgb(p);
    find_shape(p);
    find_blocks(p);
    if (p->block_width == 0 || p->block_height == 0 || p->block_size == 0)
        return refuse(error);
    if (!TIFFIsCODECConfigured(p->compression))
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "the TIFF's compression cannot be read; save it with LZW or ZIP");
    if (is_grey(p) && !p->shape.alpha && p->samples > SM_MAX_CHANNELS)
        return sm_fail(error, SM_UNSUPPORTED_FORMAT, "the TIFF has %d bands; an image has up to %d",
                       p->samples, SM_MAX_CHANNELS);
    return p->direct || TIFFRGBAImageOK(p->tiff, why) ||
           sm_fail(
               error, SM_UNSUPPORTED_FORMAT,
               "this kind of TIFF cannot be read (%.200s); save it in 8 or 16 bits, or as floats",
               why);
}

static void close_page(const page *p) {
    if (p->tiff)
        TIFFClose(p->tiff);
}

/* Follows only the links between the pages, which costs nothing for what they hold. */
static int count_pages(TIFF *tiff) {
    const int count = TIFFNumberOfDirectories(tiff);
    return SM_CLAMP(count, 1, MOST_PAGES);
}

static size_t largest_stored_block(const page *p) {
    size_t most = 0;
    for (uint32_t i = 0, count = SM_MIN(block_count(p), p->file.bytes.size); i < count; i++)
        most = SM_MAX(most, TIFFGetStrileByteCount(p->tiff, i));
    return SM_MIN(most, p->file.bytes.size);
}

/* A block of JPEG may be progressive, with many scans. The last strip of a plane may hold a far
 * taller picture than it shows, which libtiff allows. Returns the size of the largest picture. */
static size_t largest_jpeg(const page *p) {
    const uint32_t planes = p->planar ? SM_MIN(p->samples, MOST_SAMPLES) : 1;
    size_t most = p->block_size;
    for (uint32_t plane = 1; plane <= planes; plane++) {
        const uint32_t last = block_count(p) / planes * plane - 1;
        const size_t start = SM_MIN(TIFFGetStrileOffset(p->tiff, last), p->file.bytes.size);
        sm_header inner = {0};
        sm_error ignored;
        if (sm_jpeg.probe(sm_skip(p->file.bytes, start), &inner, &ignored))
            most = SM_MAX(most, sm_image_size(inner.shape));
        sm_header_clear(&inner);
    }
    return most;
}

/* The newer decoders keep a block or two of their own, and libtiff may copy a stored one. */
static void plan_reading(const page *p, sm_header *header) {
    const size_t most = (size_t)1 << 50, block = SM_MIN(p->block_size, most),
                 stored = largest_stored_block(p);
    const size_t width = p->shape.width, height = p->shape.height;
    const size_t jpeg = p->compression == COMPRESSION_JPEG ? SM_MIN(largest_jpeg(p), most) : 0;
    const size_t own = p->compression >= COMPRESSION_JBIG ? 2 * block : 2 * jpeg;
    header->scratch = own + stored +
                      2 * sizeof(uint64_t) * SM_MIN(block_count(p), p->file.bytes.size) +
                      SM_MIN(buffer_size(p), most) * (p->planar && !p->direct ? 4 : 1);
    if (!p->direct)
        header->scratch += sizeof(uint32_t) * SM_MIN(width * SM_MIN(p->block_height, height), most);
    else if (needs_conversion(p))
        header->scratch += SM_MIN(width * height, most) * p->used * sm_dtype_size(p->shape.dtype);
    header->apart = jpeg > LARGE_JPEG ||
                    (p->by_rows ? stored > 2 * block : SM_MAX(block, stored) > LARGE_BLOCK);
}

bool sm_tiff_probe(sm_bytes file, sm_header *header, sm_error *error) {
    page p;
    const bool ok = open_page(&p, file, header->page, error) &&
                    (sm_buffer_append(&header->profile, p.profile.data, p.profile.size) ||
                     sm_fail_memory(error));
    if (ok) {
        header->shape = p.shape;
        header->extra_band = !p.shape.alpha && p.shape.channels % 2 == 0;
        header->inks = p.direct && p.photometric == PHOTOMETRIC_SEPARATED ? SM_INKS : SM_NO_INKS;
        header->is_srgb = needs_conversion(&p) || p.photometric == PHOTOMETRIC_MINISWHITE;
        sm_read_exif_directory(&p.directory, header);
        header->orientation = p.orientation >= 1 && p.orientation <= 8 ? p.orientation : SM_UPRIGHT;
        header->frames = count_pages(p.tiff);
        plan_reading(&p, header);
    }
    close_page(&p);
    return ok;
}

static size_t block_stride(const page *p) {
    return SM_CEIL_DIV((size_t)p->block_width * (p->planar ? 1 : p->samples) * p->kind.bits, 8);
}

/* `plane` is the one of the used samples that a planar file's block holds. */
static void place_block(const page *p, const sm_image *to, const uint8_t *block, int left, int top,
                        int plane) {
    sm_tiff_row row = {block,
                       (int)SM_MIN(p->block_width, (uint32_t)(to->shape.width - left)),
                       p->planar ? 1 : p->samples,
                       plane,
                       p->planar ? 1 : p->used,
                       p->planar ? 0 : p->skipped};
    const int64_t end = SM_MIN((int64_t)top + (p->by_rows ? 1 : p->block_height), to->shape.height);
    for (int y = top; y < end && !sm_is_cancelled(p->cancel); y++) {
        sm_tiff_place(&p->kind, row, sm_row(to, y) + left * sm_pixel_size(to->shape), to->shape);
        row.data += block_stride(p);
    }
}

/* GDAL leaves out blocks of zeros. libtiff fills up lists that are too short in the same way. */
static bool is_left_out(const page *p, uint32_t index) {
    return TIFFGetStrileOffset(p->tiff, index) == 0 &&
           TIFFGetStrileByteCount(p->tiff, index) == 0 && index < p->listed;
}

static bool read_block(const page *p, uint8_t *block, uint32_t x, uint32_t y, int plane) {
    const bool tiled = TIFFIsTiled(p->tiff);
    const uint32_t index =
        tiled ? TIFFComputeTile(p->tiff, x, y, 0, plane) : TIFFComputeStrip(p->tiff, y, plane);
    if (is_left_out(p, index)) {
        memset(block, 0, buffer_size(p));
        return true;
    }
    if (p->by_rows)
        return TIFFReadScanline(p->tiff, block, y, plane) > 0;
    return (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(p->tiff, index, block, -1) > 0;
}

static bool read_blocks(const page *p, const sm_image *to, sm_error *error) {
    uint8_t *block = buffer_size(p) / (p->by_rows ? 1 : p->block_height) >= block_stride(p)
                         ? calloc(buffer_size(p), 1)
                         : NULL;
    bool ok = block;
    for (int plane = 0; ok && plane < (p->planar ? p->used : 1); plane++) {
        for (int64_t y = 0; ok && y < to->shape.height; y += p->by_rows ? 1 : p->block_height) {
            for (int64_t x = 0; ok && x < to->shape.width; x += p->block_width) {
                ok = read_block(p, block, x, y, plane + (plane == p->used - 1 ? p->skipped : 0)) &&
                     !sm_is_cancelled(p->cancel);
                place_block(p, to, block, (int)x, (int)y, plane);
            }
        }
    }
    free(block);
    return ok || refuse(error);
}

static void place_rgba(const page *p, const sm_image *to, const uint32_t *pixel, int top, int end) {
    const sm_shape shape = to->shape;
    for (int y = top; y < end && !sm_is_cancelled(p->cancel); y++)
        for (int x = 0; x < shape.width; x++, pixel++)
            for (int c = 0; c < shape.channels; c++)
                sm_row(to, y)[x * shape.channels + c] =
                    (uint8_t)(*pixel >> (c < sm_colours(shape) ? 8 * c : 24));
}

/* A row of blocks at a time. */
static bool read_as_rgba(const page *p, const sm_image *to, sm_error *error) {
    const int width = to->shape.width, height = to->shape.height,
              band = (int)SM_MIN(p->block_height, (uint32_t)height);
    char why[1024];
    TIFFRGBAImage reader;
    if (!TIFFRGBAImageBegin(&reader, p->tiff, true, why))
        return sm_fail(error, SM_DAMAGED_IMAGE, "the TIFF is damaged (%.200s); save it anew", why);
    reader.req_orientation = p->orientation; /* which leaves the rows as they are stored */
    uint32_t *raster = calloc((size_t)width * band, sizeof *raster);
    bool ok = raster || sm_fail_memory(error);
    for (int top = 0; ok && top < height && !sm_is_cancelled(p->cancel); top += band) {
        const int rows = SM_MIN(band, height - top);
        reader.row_offset = top;
        ok = TIFFRGBAImageGet(&reader, raster, width, rows) || refuse(error);
        place_rgba(p, to, raster, top, top + rows);
    }
    TIFFRGBAImageEnd(&reader);
    free(raster);
    return ok;
}

/* Undoes premultiplied alpha, and white being zero. */
static void straighten(const page *p, const sm_image *image, bool inverted) {
    const bool premultiplied = p->premultiplied;
    const sm_shape s = image->shape;
    const double peak = sm_dtype_peak(s.dtype),
                 white = sm_dtype_is_float(s.dtype) ? 1 : peak + sm_dtype_floor(s.dtype);
    for (int y = 0; (premultiplied || inverted) && y < s.height && !sm_is_cancelled(p->cancel);
         y++) {
        uint8_t *row = sm_row(image, y);
        for (int i = 0; i < s.width * s.channels; i += s.channels) {
            const double alpha = premultiplied ? sm_sample(row, s.dtype, i + s.channels - 1) : peak;
            for (int c = 0; alpha > 0 && c < sm_colours(s); c++) {
                const double value = sm_sample(row, s.dtype, i + c) * peak / alpha;
                sm_set_sample(row, s.dtype, i + c,
                              sm_saturated(inverted ? white - value : value, s.dtype));
            }
        }
    }
}

static bool read_and_convert(const page *p, const sm_image *to, sm_error *error) {
    const bool inks = p->photometric == PHOTOMETRIC_SEPARATED;
    sm_image stored;
    sm_shape shape = to->shape;
    shape.channels = p->used;
    bool ok = sm_image_alloc(&stored, shape, error) && read_blocks(p, &stored, error);
    if (ok && inks) {
        straighten(p, &stored, false);
        ok = sm_convert_to_srgb(to, &stored, false, p->profile, p->cancel, error);
    } else if (ok) {
        ok = sm_lab_to_srgb(to, &stored, p->photometric == PHOTOMETRIC_CIELAB, p->cancel) ||
             sm_fail_memory(error);
    }
    sm_image_free(&stored);
    return ok;
}

/* Tiles may reach far beyond the picture, and any number of blocks may share the same bytes, so a
 * small file with a small picture could take hours. */
static bool check_effort(const page *p, sm_error *error) {
    const uint32_t count = block_count(p);
    const size_t size = p->file.bytes.size,
                 most = 256 * SM_MIB + 2 * (size + MOST_SAMPLES * sm_image_size(p->shape));
    size_t bytes = 0; /* in and out */
    for (uint32_t i = 0; i < count && bytes <= most; i++)
        bytes +=
            SM_MIN(TIFFGetStrileByteCount(p->tiff, i), size) + SM_CLAMP(p->block_size, 16, most);
    return bytes <= most ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "the TIFF's strips or tiles hold far more than its picture; save it anew");
}

/* Whether there is an end-of-line code early in the first block. No run has its eleven zeros. */
static bool marks_lines(const page *p) {
    enum { ZEROS = 11, SEARCHED = 4096 };
    const uint64_t start = TIFFGetStrileOffset(p->tiff, 0),
                   size = TIFFGetStrileByteCount(p->tiff, 0);
    const bool reversed = short_field(p, TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB;
    int zeros = 0;
    for (size_t bit = 0; zeros < ZEROS && bit < 8 * SM_MIN(size / 2 + 1, SEARCHED); bit++) {
        const uint32_t byte = sm_number_at(p->file.bytes, start + bit / 8, 1, true);
        zeros = byte >> (reversed ? bit % 8 : 7 - bit % 8) & 1 ? 0 : zeros + 1;
    }
    return zeros == ZEROS;
}

/* libtiff's Group 3 insists on end-of-line codes. Its decoder for plain runs has the same codes
 * without them. */
static void read_bare_fax_as_runs(const page *p) {
    if (p->compression != COMPRESSION_CCITTFAX3)
        return;
    const uint32_t options = long_field(p, TIFFTAG_GROUP3OPTIONS);
    if (options & GROUP3OPT_2DENCODING || marks_lines(p))
        return;
    TIFFSetField(p->tiff, TIFFTAG_COMPRESSION, COMPRESSION_CCITTRLE);
    TIFFSetField(p->tiff, TIFFTAG_FAXMODE,
                 FAXMODE_NORTC | FAXMODE_NOEOL |
                     (options & GROUP3OPT_FILLBITS ? FAXMODE_BYTEALIGN : 0));
    sm_tiff_heed_warnings(); /* after a row of the wrong length, nothing brings it back into step */
}

bool sm_tiff_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                    const sm_cancel_token *cancel, sm_error *error) {
    page p;
    bool ok = open_page(&p, file, header->page, error) && check_effort(&p, error);
    p.cancel = cancel;
    const bool converts =
        p.direct && needs_conversion(&p) && to->shape.channels == p.shape.channels;
    if (ok) {
        sm_tiff_forgive(); /* what it said about a tag does no harm */
        read_bare_fax_as_runs(&p);
    }
    ok = ok &&
         (!p.direct  ? read_as_rgba
          : converts ? read_and_convert
                     : read_blocks)(&p, to, error) &&
         (!*sm_tiff_complaint() || refuse(error));
    if (ok && !converts)
        straighten(&p, to, p.direct && p.photometric == PHOTOMETRIC_MINISWHITE);
    close_page(&p);
    return ok;
}
