/* Image files. Each format is one row of a table: an sm_codec, which says how the format is
 * recognised, read and written on the host and on each kind of device. A new format needs its row
 * and a line in SM_EACH_FORMAT. Everything here is thread-safe. */
#pragma once

#include "kernels/base/cancel.h"
#include "kernels/base/host.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/orientation.h"

typedef struct sm_codec sm_codec;
typedef struct sm_device_codec sm_device_codec;

/* In pixels per inch; both are 0 where it is not known. */
typedef struct {
    double x, y;
} sm_resolution;

/* A CMYK file's samples, where they can be had as they are. */
typedef enum { SM_NO_INKS, SM_INKS, SM_INVERTED_INKS } sm_inks;

/* When and with what a photograph was taken, as printable ASCII. Either may be empty. */
typedef struct {
    char time[32], camera[96];
} sm_capture;

/* What a file says about itself. */
typedef struct {
    const sm_codec *codec;
    sm_shape shape;  /* of its decoded pixels, before they are turned upright */
    int orientation; /* EXIF's */
    int frames;
    int page; /* the frame that is to be read, from 0; a probe is given it */
    sm_inks inks;
    bool extra_band;      /* its last channel is neither colour nor alpha */
    bool shrinks;         /* its decoder can halve it, up to three times */
    int halvings;         /* so often it is to do that; the shape is what comes of it */
    bool plain;           /* of the kind, within its format, that a device can decode */
    bool needs_preparing; /* for that, by the host (device.h) */
    bool apart; /* a helper decodes it (apart.h). A probe sets this if that cannot be stopped soon
                   enough */
    int stored_bits;   /* of a pixel before it is compressed, where a device needs to know */
    int density;       /* the most pixels that a byte of the file can hold; 0 for any number */
    size_t scratch;    /* the memory that decoding needs besides the image */
    sm_buffer profile; /* ICC, from the file or made from what it states; empty for sRGB */
    bool is_srgb;      /* whatever else the file states, but for a profile */
    sm_resolution resolution; /* of the upright picture */
    sm_capture capture;
    sm_buffer prepared;       /* what the host has made of the file for a device; mostly empty */
    struct sm_helper *helper; /* that has read it, and waits to decode the file; mostly NULL */
} sm_header;

typedef struct {
    int quality;                   /* 1 to 100 */
    bool small;                    /* spend time to save bytes */
    bool full_chroma, progressive; /* of JPEG; the first is 4:4:4 */
    bool bilevel;                  /* one bit for a pixel, which is white unless it is 0 */
    sm_bytes profile;              /* ICC; may be empty */
    const sm_cancel_token *cancel; /* may be NULL */
    sm_resolution resolution;
} sm_encoding;

enum { SM_GREY_PROFILES = 1, SM_RGB_PROFILES = 2 };

struct sm_codec {
    const char *name;
    const char *title; /* in messages */

    /* Where its files are read. The last kind's `probe`, `decode` and `encode` are the helper's. */
    enum { SM_TRUSTED, SM_SANDBOXED, SM_SANDBOX_ONLY } sandbox;
    bool slow; /* in every way: its work has low priority, and Accept never chooses it */

    /* What it can write. One that only reads has none of these, and no `encode`. */
    const char *media_type;
    const char *extensions[3]; /* of files, the usual one first; each is another name for it */
    unsigned profiles;
    unsigned dtypes;    /* a bit for each sm_dtype; 16 bits are narrowed if it has only 8 */
    bool alpha;         /* otherwise alpha is flattened on white */
    bool bands;         /* it can say that a second or fourth channel is not alpha */
    bool bilevel;       /* it can write any picture in one bit */
    bool slow_to_write; /* by an order of magnitude, even without `small` */
    int max_side;

    bool (*recognises)(sm_bytes file);

    /* Reads no pixels. The sides that it reports may be anything. */
    bool (*probe)(sm_bytes file, sm_header *header, sm_error *error);

    /* Fills every pixel of `to`, which has the header's shape, or fails. For a header with `inks`,
     * `to` may have four channels, and then gets those. Once the cancel token has fired it returns
     * promptly, with either verdict, and so does `encode`. */
    bool (*decode)(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error);

    /* Takes only shapes that it can write as they are. The caller frees `to` either way. */
    bool (*encode)(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error);

    /* The most memory that `encode` takes for any picture of that shape, with the file. */
    size_t (*encoding_memory)(sm_shape shape, const sm_encoding *how);

    /* Whether `encode` cannot be stopped soon enough, and so needs a process of its own. May be
     * NULL. */
    bool (*encodes_apart)(sm_shape shape, const sm_encoding *how);

    /* What each back end's devices can do themselves (device.h); NULL for nothing. */
    const sm_device_codec *on_device[SM_BACKEND_COUNT];
};

/* The formats, in the order in which they are tried and preferred. Browsers show the first kind,
 * which is written too; the last kind is only read. TGA has no signature, so it comes last. */
#define SM_EACH_FORMAT(SHOWN, WRITTEN, READ)                                                       \
    SHOWN(png)                                                                                     \
    SHOWN(jpeg)                                                                                    \
    SHOWN(webp)                                                                                    \
    SHOWN(avif)                                                                                    \
    WRITTEN(tiff)                                                                                  \
    WRITTEN(pnm)                                                                                   \
    WRITTEN(npy)                                                                                   \
    READ(heic)                                                                                     \
    READ(jxl)                                                                                      \
    READ(bmp)                                                                                      \
    READ(gif)                                                                                      \
    READ(psd)                                                                                      \
    READ(hdr)                                                                                      \
    READ(tga)

#define SM_DECLARE(name) extern const sm_codec sm_##name;
SM_EACH_FORMAT(SM_DECLARE, SM_DECLARE, SM_DECLARE)
#undef SM_DECLARE

/* Ends with NULL. */
extern const sm_codec *const sm_codecs[];

static inline bool sm_codec_writes(const sm_codec *codec) {
    return codec->media_type != NULL;
}

/* The codec with this name or extension, in any case; or NULL. */
const sm_codec *sm_codec_named(const char *name);

/* The codec that reads a file, by its first bytes, or NULL. */
const sm_codec *sm_codec_of(sm_bytes file);

/* For a decoder that can say no more about the cause. */
static inline bool sm_fail_damaged(sm_error *error, const char *title) {
    return sm_fail(error, SM_DAMAGED_IMAGE, "the %s is damaged or ends early; send the whole file",
                   title);
}

/* Refuses an image beyond `max_pixels` or SM_MAX_SIDE. */
bool sm_check_size(sm_shape shape, size_t max_pixels, sm_error *error);

/* What a probe begins with. */
static inline sm_header sm_blank_header(const sm_codec *codec, int page) {
    return (sm_header){codec, .orientation = SM_UPRIGHT, .frames = 1, .page = page};
}

/* Reads the header of a page, from 0. A file of one picture gives that for any page. The caller
 * clears the header, even after a failure. */
bool sm_probe_page(sm_bytes file, int page, size_t max_pixels, sm_header *header,
                   const sm_cancel_token *cancel, sm_error *error);
void sm_header_clear(sm_header *header);

static inline bool sm_probe(sm_bytes file, size_t max_pixels, sm_header *header, sm_error *error) {
    return sm_probe_page(file, 0, max_pixels, header, NULL, error);
}

/* Makes the header's shape smaller where that is quicker to decode, but the upright picture no
 * smaller than this. */
void sm_shrink_on_load(sm_header *header, int least_width, int least_height);

/* Allocates `image` and fills it with the upright picture. */
bool sm_decode(sm_bytes file, const sm_header *header, sm_image *image,
               const sm_cancel_token *cancel, sm_error *error);

/* As sm_decode, but a header with `inks` gives those, for the caller to convert by its profile. */
bool sm_decode_as_stored(sm_bytes file, const sm_header *header, sm_image *image,
                         const sm_cancel_token *cancel, sm_error *error);

/* Whether a codec can write a shape, if need be by narrowing or flattening it. */
bool sm_can_encode(const sm_codec *codec, sm_shape shape, sm_error *why_not);

/* The shape in which it does so. */
sm_shape sm_encoded_shape(const sm_codec *codec, sm_shape shape);

/* The most that sm_encode takes besides the image, with the file. */
size_t sm_encoding_memory(const sm_codec *codec, sm_shape shape, const sm_encoding *how);

bool sm_encode(const sm_codec *codec, const sm_image *image, const sm_encoding *how, sm_buffer *to,
               sm_error *error);
