/* What the parts of the PNG codec share. libdeflate does all the compression. */
#pragma once

#include "kernels/codecs/png/stored.h"
#include "server/codecs/codec.h"

#define SM_PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

enum { SM_ZLIB_HEADER = 2 }; /* bytes, which say nothing that matters */

/* The bits of a colour type. */
enum { SM_PNG_INDEXED = 1, SM_PNG_COLOUR = 2, SM_PNG_ALPHA = 4 };

/* The chunks that matter, checked against each other. They point into the file. */
typedef struct {
    int width, height, depth, type, frames;
    bool interlaced;
    sm_bytes palette, transparency, exif, resolution;
    sm_bytes code_points, profile, srgb, gamma, chromaticities;
    sm_bytes data; /* from the first IDAT chunk to the end of the file */
    bool is_frame; /* of an animation: `data` is then just that frame's chunks */
} sm_png_chunks;

/* What an animation does with a frame before the next one. */
enum { SM_PNG_KEEP, SM_PNG_CLEAR, SM_PNG_UNDO };

typedef struct {
    sm_png_chunks png;
    int left, top, disposal;
    bool blends;
} sm_png_frame;

/* Reads all chunks but those of the pixels. */
bool sm_png_read_chunks(sm_bytes file, sm_png_chunks *png, sm_error *error);

/* Appends the contents of the IDAT chunks, once their checksums have vouched for them. */
bool sm_png_join_data(const sm_png_chunks *png, sm_buffer *to, const sm_cancel_token *cancel,
                      sm_error *error);

/* Takes the next frame off `rest`, which begins after the signature. It lies within the picture. */
bool sm_png_take_frame(sm_bytes *rest, const sm_png_chunks *png, sm_png_frame *frame,
                       sm_error *error);

/* Fills `to`, which has the sides that the chunks give. */
bool sm_png_read_pixels(const sm_png_chunks *png, const sm_image *to, const sm_cancel_token *cancel,
                        sm_error *error);

/* Notes the colour, resolution and orientation that the chunks state. */
void sm_png_read_statements(const sm_png_chunks *png, sm_header *header);

sm_png_storage sm_png_storage_of(const sm_png_chunks *png);

/* For stored pixels of at most 8 bits. */
void sm_png_make_lookup(const sm_png_chunks *png, sm_png_lookup *table);

bool sm_png_probe(sm_bytes file, sm_header *header, sm_error *error);
bool sm_png_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                   const sm_cancel_token *cancel, sm_error *error);

/* Writes the signature and every chunk that comes before IDAT. */
bool sm_png_write_head(sm_shape shape, const sm_encoding *how, sm_buffer *to);

extern const sm_device_codec sm_png_on_cuda;
