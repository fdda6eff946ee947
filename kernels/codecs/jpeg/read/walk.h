/* The host's walks through a progressive file's scans. Each takes a run of blocks that holds no
 * restart marker, and is false for anything that libjpeg would not read in just this way. */
#pragma once

#include "kernels/codecs/jpeg/read/progressive.h"

/* A block can't take more bytes than this, so a walk may read as many beyond `end`. */
enum { SM_JPEG_WALK_MARGIN = 320 };

typedef struct {
    const uint8_t *bytes; /* unstuffed */
    uint32_t at, end;     /* in bits: the walk's place, and the end of its restart interval */
    uint32_t ended;       /* the next blocks, whose band an earlier code has ended */
    uint32_t dc[SM_JPEG_COMPONENTS]; /* of each component's last block */
} sm_jpeg_walker;

/* Adds what a DC scan says of one block. Only a first scan has a table. */
bool sm_jpeg_walk_dc(sm_jpeg_walker *w, const sm_jpeg_band *band, const sm_jpeg_table *table,
                     int16_t *dc);

/* Notes where each block begins, and adds to the masks of their coefficients that are not zero. */
bool sm_jpeg_walk_ac(sm_jpeg_walker *w, const sm_jpeg_indexed_scan *scan,
                     const sm_jpeg_table *table, int count, uint64_t *nonzero, uint32_t *starts);
