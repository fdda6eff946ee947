/* The formats that stb_image alone reads: GIF, PSD, Radiance HDR and TGA. */
#include "server/codecs/bytes.h"
#include "server/codecs/exif.h"
#include "server/codecs/stb.h"

enum { EXTENSION = 0x21, FRAME = 0x2c, CONTROL = 0xf9 }; /* in a GIF */

static bool is_gif(sm_bytes file) {
    return sm_has_at(file, 0, "GIF87a") || sm_has_at(file, 0, "GIF89a");
}

static size_t palette_size(uint32_t flags) {
    return flags & 0x80 ? 6U << (flags & 7) : 0;
}

/* Counts the frames. The picture has alpha only if the first has a transparent colour. */
static bool probe_gif(sm_bytes file, sm_header *header, sm_error *error) {
    bool transparent = false;
    header->frames = 0;
    for (size_t at = 13 + palette_size(sm_number_at(file, 10, 1, false)); at < file.size; at++) {
        const uint8_t kind = file.data[at];
        if (kind != EXTENSION && kind != FRAME)
            break;
        if (kind == EXTENSION && sm_number_at(file, at + 1, 1, false) == CONTROL &&
            header->frames == 0)
            transparent = sm_number_at(file, at + 3, 1, false) & 1;
        header->frames += kind == FRAME;
        at += kind == FRAME ? 11 + palette_size(sm_number_at(file, at + 9, 1, false)) : 2;
        while (at < file.size && file.data[at] > 0)
            at += 1 + file.data[at];
    }
    const bool ok = sm_stb_probe(file, header, error);
    header->shape.channels = 3 + transparent;
    header->shape.alpha = transparent;
    return ok;
}

/* Where the first frame's LZW data begin. 0 if there are none, or after a control block of the
 * wrong size, from which stb_image would go on to another place. */
static size_t find_codes(sm_bytes file) {
    size_t at = 13 + palette_size(sm_number_at(file, 10, 1, false));
    for (; sm_number_at(file, at, 1, false) == EXTENSION; at++) {
        if (sm_number_at(file, at + 1, 1, false) == CONTROL && !sm_has_at(file, at + 2, "\4"))
            return 0;
        for (at += 2; at < file.size && file.data[at] > 0;)
            at += 1 + file.data[at];
    }
    const size_t codes = at + 10 + palette_size(sm_number_at(file, at + 9, 1, false));
    return codes < file.size && file.data[at] == FRAME ? codes : 0;
}

/* The pixels that LZW data stand for, as stb_image reads them, up to a little over `most`. */
static size_t count_pixels(sm_bytes data, size_t most) {
    enum { WIDEST = 12, CODES = 8192 };
    uint16_t extra[CODES] = {0}; /* each code's pixels, less one */
    const int root = SM_MIN(data.data[0], WIDEST), clear = 1 << root;
    int width = root + 1, next = clear + 2, last = -1, held = 0;
    size_t count = 0, left = 0;
    for (size_t at = 1, bits = 0; count <= most && next < CODES;) {
        for (; held < width; held += 8, left--) {
            if ((left == 0 && (left = sm_number_at(data, at++, 1, false)) == 0) || at >= data.size)
                return count;
            bits |= (size_t)data.data[at++] << held;
        }
        const int code = (int)(bits & ((1U << width) - 1));
        bits >>= width;
        held -= width;
        if (code == clear + 1 || code > next)
            break;
        if (code == clear) {
            width = root + 1;
            next = clear + 2;
            last = -1;
            continue;
        }
        if (last >= 0)
            extra[next++] = extra[last] + 1;
        count += 1 + extra[last = code];
        width += next % (1 << width) == 0 && next < 1 << WIDEST;
    }
    return count;
}

/* stb_image works through all the codes even when the picture is full, and each byte of them can
 * stand for thousands of pixels. */
static bool decode_gif(sm_bytes file, const sm_image *to, sm_error *error) {
    const size_t at = find_codes(file),
                 most = 2 * (size_t)to->shape.width * to->shape.height + 65536;
    if (at == 0 || count_pixels(sm_skip(file, at), most) > most)
        return sm_fail(error, SM_DAMAGED_IMAGE,
                       "the GIF is damaged or ends early; send the whole file");
    return sm_stb_decode(file, to, error);
}

static bool is_psd(sm_bytes file) {
    return sm_has_at(file, 0, "8BPS");
}

static bool read_resources(sm_bytes file, sm_header *header) {
    enum { PROFILE = 1039, EXIF = 1058 };
    size_t at = 34 + (size_t)sm_number_at(file, 26, 4, true);
    for (const size_t end = at + sm_number_at(file, at - 4, 4, true);
         at < end && sm_has_at(file, at, "8BIM");) {
        const uint32_t id = sm_number_at(file, at + 4, 2, true);
        at += 10 + (sm_number_at(file, at + 6, 1, true) + 2) / 2 * 2;
        const size_t size = sm_number_at(file, at - 4, 4, true);
        if (at + size > file.size)
            break;
        if (id == EXIF)
            header->orientation = sm_exif_orientation((sm_bytes){file.data + at, size});
        if (id == PROFILE && !header->profile.size &&
            !sm_buffer_append(&header->profile, file.data + at, size))
            return false;
        at += SM_ROUND_UP(size, 2);
    }
    return true;
}

static bool probe_psd(sm_bytes file, sm_header *header, sm_error *error) {
    enum { CHANNELS = 12, DEPTH = 22, MODE = 24, RGB = 3 };
    if (file.size > MODE + 2 && sm_number_at(file, MODE, 2, true) != RGB)
        return sm_fail(error, SM_UNSUPPORTED_FORMAT,
                       "the PSD is not in RGB; change its mode, or save it as TIFF");
    if (!sm_stb_probe(file, header, error))
        return false;
    header->shape.alpha = sm_number_at(file, CHANNELS, 2, true) > 3;
    header->shape.channels = 3 + header->shape.alpha;
    header->shape.dtype = sm_number_at(file, DEPTH, 2, true) == 16 ? SM_U16 : SM_U8;
    return read_resources(file, header) || sm_fail_memory(error);
}

static bool is_hdr(sm_bytes file) {
    return sm_has_at(file, 0, "#?RADIANCE\n") || sm_has_at(file, 0, "#?RGBE\n");
}

/* It has no signature, so every field of its header must make sense. */
static bool is_tga(sm_bytes file) {
    if (file.size < 18)
        return false;
    const int mapped = file.data[1], kind = file.data[2] & ~8, depth = file.data[16];
    return kind >= 1 && kind <= 3 && mapped == (kind == 1) && sm_number_at(file, 12, 2, false) &&
           sm_number_at(file, 14, 2, false) &&
           (depth == 15 || (depth % 8 == 0 && depth >= 8 && depth <= 32)) && file.data[17] < 64;
}

#define READ_ONLY(its_name, its_title, its_test, its_probe, its_decode)                            \
    {                                                                                              \
        .name = (its_name), .title = (its_title), .recognises = (its_test), .probe = (its_probe),  \
        .decode = (its_decode)                                                                     \
    }

const sm_codec sm_gif = READ_ONLY("gif", "GIF", is_gif, probe_gif, decode_gif);
const sm_codec sm_psd = READ_ONLY("psd", "PSD", is_psd, probe_psd, sm_stb_decode);
const sm_codec sm_hdr = READ_ONLY("hdr", "HDR", is_hdr, sm_stb_probe, sm_stb_decode);
const sm_codec sm_tga = READ_ONLY("tga", "TGA", is_tga, sm_stb_probe, sm_stb_decode);
