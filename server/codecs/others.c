/* The formats that stb_image alone reads: GIF, PSD, Radiance HDR and TGA. */
#include "server/codecs/bytes.h"
#include "server/codecs/exif.h"
#include "server/codecs/stb.h"

static bool is_gif(sm_bytes file) {
    return sm_has_at(file, 0, "GIF87a") || sm_has_at(file, 0, "GIF89a");
}

static size_t palette_size(uint32_t flags) {
    return flags & 0x80 ? 6U << (flags & 7) : 0;
}

/* Counts the frames. The picture has alpha only if the first has a transparent colour. */
static bool probe_gif(sm_bytes file, sm_header *header, sm_error *error) {
    enum { EXTENSION = 0x21, FRAME = 0x2c, CONTROL = 0xf9 };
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

#define READ_ONLY(its_name, its_title, its_test, its_probe)                                        \
    {                                                                                              \
        .name = (its_name), .title = (its_title), .recognises = (its_test), .probe = (its_probe),  \
        .decode = sm_stb_decode                                                                    \
    }

const sm_codec sm_gif = READ_ONLY("gif", "GIF", is_gif, probe_gif);
const sm_codec sm_psd = READ_ONLY("psd", "PSD", is_psd, probe_psd);
const sm_codec sm_hdr = READ_ONLY("hdr", "HDR", is_hdr, sm_stb_probe);
const sm_codec sm_tga = READ_ONLY("tga", "TGA", is_tga, sm_stb_probe);
