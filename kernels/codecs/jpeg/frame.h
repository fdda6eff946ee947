/* A JPEG, as the device's codecs need it. */
#pragma once

#include "kernels/base/host.h"
#include "kernels/runtime/orientation.h"

SM_BEGIN_C

enum { SM_JPEG_COMPONENTS = 3, SM_JPEG_BLOCK = 64 };

/* Where each coefficient, row by row, comes in the stream. */
#define SM_JPEG_ZIGZAG                                                                             \
    {                                                                                              \
        0, 1, 5, 6, 14, 15, 27, 28, 2, 4, 7, 13, 16, 26, 29, 42, 3, 8, 12, 17, 25, 30, 41, 43, 9,  \
            11, 18, 24, 31, 40, 44, 53, 10, 19, 23, 32, 39, 45, 52, 54, 20, 22, 33, 38, 46, 51,    \
            55, 60, 21, 34, 37, 47, 50, 56, 59, 61, 35, 36, 48, 49, 57, 58, 62, 63                 \
    }

/* A Huffman table as the file gives it. */
typedef struct {
    uint8_t counts[17]; /* of the codes of each length; the first is unused */
    uint8_t symbols[256];
} sm_jpeg_code;

/* What the headers say. */
typedef struct {
    int width, height, orientation;
    int halvings;         /* of the picture as it is decoded: up to 3 */
    int components;       /* grey, or Y, Cb and Cr */
    int across, down;     /* blocks of Y to each one of Cb and Cr: 1 or 2, and 1 for grey */
    int restart_interval; /* in MCUs; 0 for none */
    uint16_t quantisers[SM_JPEG_COMPONENTS][SM_JPEG_BLOCK]; /* row by row */
} sm_jpeg_frame;

/* A baseline file's one scan. */
typedef struct {
    sm_jpeg_frame frame;
    sm_jpeg_code codes[SM_JPEG_COMPONENTS][2]; /* DC, AC */
    sm_bytes data; /* from the scan's first byte to the end of the file */
} sm_jpeg_scan;

/* One scan of a progressive file: the DC of some components, or a band of one component's AC. */
typedef struct {
    unsigned components; /* a bit for each */
    int first, last;     /* of its coefficients, in the stream's order */
    int shift;           /* the lowest of their bits that it holds */
    bool refines;        /* it holds only that bit, and earlier scans hold the higher ones */
    int restart_interval;
    sm_jpeg_code codes[SM_JPEG_COMPONENTS];
    sm_bytes data; /* up to the marker that ends it */
} sm_jpeg_progressive_scan;

enum { SM_JPEG_MOST_SCANS = 32 };

/* A progressive file. Between them its scans hold each bit of each coefficient once. */
typedef struct {
    sm_jpeg_frame frame;
    int count;
    sm_jpeg_progressive_scan scans[SM_JPEG_MOST_SCANS];
} sm_jpeg_script;

SM_SHARED int sm_jpeg_mcus_across(const sm_jpeg_frame *f) {
    return SM_CEIL_DIV(f->width, 8 * f->across);
}

SM_SHARED int sm_jpeg_mcus(const sm_jpeg_frame *f) {
    return sm_jpeg_mcus_across(f) * SM_CEIL_DIV(f->height, 8 * f->down);
}

/* In an MCU the blocks of Y come first. */
SM_SHARED int sm_jpeg_mcu_blocks(const sm_jpeg_frame *f) {
    return f->across * f->down + f->components - 1;
}

SM_SHARED int sm_jpeg_blocks(const sm_jpeg_frame *f) {
    return sm_jpeg_mcus(f) * sm_jpeg_mcu_blocks(f);
}

SM_END_C
