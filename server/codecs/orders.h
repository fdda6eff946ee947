/* What the daemon and a helper say to each other, and the checks on the helper's part. A file may
 * have subverted the helper, so what it says is plain numbers and bytes that may be anything.
 *
 *     order    then                           verdict, and if that is good
 *     probe    the file                       a summary, and the profile
 *     decode   the file, unless it has it     the pixels
 *     prepare  likewise                       what a device needs of it
 *     encode   the profile and the pixels     the file */
#pragma once

#include "server/codecs/codec.h"

typedef enum { SM_PROBE, SM_DECODE_FILE, SM_PREPARE_FILE, SM_ENCODE_FILE } sm_order_kind;

typedef struct {
    sm_order_kind kind;
    int format; /* its place in sm_codecs */
    int page, threads;
    sm_shape shape;  /* of the pixels */
    sm_encoding how; /* without its pointers */
    size_t size;     /* of the file or the profile */
} sm_order;

typedef struct {
    uint64_t size; /* of what follows, but for a summary or pixels */
    int32_t code;
    char detail[400];
} sm_verdict;

/* A header. */
typedef struct {
    int32_t width, height, channels, dtype, alpha;
    int32_t orientation, frames, inks, extra_band, density, plain;
    uint64_t scratch;
    sm_resolution resolution;
    sm_capture capture;
} sm_summary;

enum { SM_LARGEST_PROFILE = 64 << 20 };

sm_summary sm_summarise(const sm_header *header);

/* Fills in a header, unless no file could have one like that. */
bool sm_accept_summary(const sm_summary *summary, sm_header *header);

/* Gives its error, which is SM_OK for none; unless no codec would say so. */
bool sm_accept_verdict(const sm_verdict *verdict, sm_error *error);
