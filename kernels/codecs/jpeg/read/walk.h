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

typedef struct {
    int count, columns; /* of its components, and of its MCUs */
    bool refines;
    sm_jpeg_band bands[SM_JPEG_COMPONENTS];
    sm_jpeg_table tables[SM_JPEG_COMPONENTS]; /* unless it refines */
} sm_jpeg_dc_scan;

/* Adds what the scan says of some MCUs to the DC of all the frame's blocks. */
bool sm_jpeg_walk_dc(sm_jpeg_walker *w, const sm_jpeg_dc_scan *scan, int first, int count,
                     int16_t *dc);

typedef struct {
    sm_jpeg_band band;
    bool refines;
    const sm_jpeg_table *table;

    /* By their first bits, what the short codes that make a coefficient do. A first scan's moves so
     * far, or else 64. A refinement's has 1 << the zeros that it passes, or else 0; and its length
     * is less that move. */
    uint16_t moves[1 << SM_JPEG_FAST_BITS];
    int8_t lengths[1 << SM_JPEG_FAST_BITS];
} sm_jpeg_ac_scan;

void sm_jpeg_begin_ac(sm_jpeg_ac_scan *to, const sm_jpeg_indexed_scan *scan,
                      const sm_jpeg_table *table);

/* Notes where each block begins, and adds to the masks of their coefficients that are not zero. */
bool sm_jpeg_walk_ac(sm_jpeg_walker *w, const sm_jpeg_ac_scan *scan, int count, uint64_t *nonzero,
                     uint32_t *starts);
