/* Writes a grey picture in HEVC (ITU-T H.265), with which a decoder's memory is overwritten.
 *
 * Every block is predicted from its neighbours, and adds nothing. The parameters are such that each
 * decision is then the likelier one, so the arithmetic code is all zeros up to its last bits. Only
 * the coder's range has to be followed, to know how many. */
#include <string.h>

#include "kernels/codecs/hevc/grid.h"

enum { IDR = 20, VPS = 32, SPS, PPS }; /* kinds of unit */
enum { QUANTISER = 51 };

typedef struct {
    uint8_t *to;
    unsigned byte, bits, zeros; /* the last counts the bytes just written */
} writer;

/* A 3 goes between bytes that would look like a start code. */
static void put(writer *w, uint32_t value, int count) {
    while (count-- > 0) {
        w->byte = w->byte << 1 | (count < 32 && value >> count & 1);
        if (++w->bits < 8)
            continue;
        if (w->zeros == 2 && w->byte <= 3) {
            *w->to++ = 3;
            w->zeros = 0;
        }
        *w->to++ = (uint8_t)w->byte;
        w->zeros = w->byte ? 0 : w->zeros + 1;
        w->byte = w->bits = 0;
    }
}

static void put_golomb(writer *w, uint32_t value) {
    put(w, value + 1, 2 * (31 - __builtin_clz(value + 1)) + 1);
}

/* Each character is a flag. A number that is 0 has the Golomb code 1. */
static void put_flags(writer *w, const char *flags) {
    for (; *flags; flags++)
        put(w, *flags == '1', *flags != ' ');
}

static void begin_unit(writer *w, int kind) {
    w->to = mempcpy(w->to, "\0\0\0\1", 4);
    put(w, kind << 9 | 1, 16);
}

static void align(writer *w) {
    put(w, 1, 1);
    put(w, 0, (int)(-w->bits % 8));
}

/* Main, at level 4. */
static void put_profile(writer *w) {
    put(w, 1, 8);
    put(w, 3U << 29, 32);
    put_flags(w, "1001"); /* progressive frames */
    put(w, 120, 44 + 8);
}

static void put_parameter_sets(writer *w, int width, int height) {
    begin_unit(w, VPS);
    put(w, 0x0c01ffff, 32); /* one layer */
    put_profile(w);
    put_flags(w, "1 111 000000 1 0 0"); /* one picture in memory; one set of layers; no timing */
    align(w);

    begin_unit(w, SPS);
    put(w, 1, 8);
    put_profile(w);
    put_flags(w, "1 010"); /* its id; 4:2:0 */
    put_golomb(w, width);
    put_golomb(w, height);
    put_flags(w, "0 11 1 1 111");   /* no cropping; 8 bits; short counts; one picture in memory */
    put_flags(w, "011 1 1 011 11"); /* blocks of 32; transforms of 4 to 16, split only by need */
    put_flags(w, "0000 1 00000");   /* no other tools, and no references */
    align(w);

    begin_unit(w, PPS);
    put_flags(w, "11 00 000 00 11"); /* the ids; no optional parts in a slice's header */
    put_golomb(w, 2 * (QUANTISER - 26) - 1);
    put_flags(w, "000 11 000000 0 0 0 0 1 00"); /* no other tools */
    align(w);
}

/* The range of the less likely decision, by a context's state and by the coder's range. */
static const uint8_t LESS_LIKELY[63][4] = {
    {128, 176, 208, 240}, {128, 167, 197, 227}, {128, 158, 187, 216}, {123, 150, 178, 205},
    {116, 142, 169, 195}, {111, 135, 160, 185}, {105, 128, 152, 175}, {100, 122, 144, 166},
    {95, 116, 137, 158},  {90, 110, 130, 150},  {85, 104, 123, 142},  {81, 99, 117, 135},
    {77, 94, 111, 128},   {73, 89, 105, 122},   {69, 85, 100, 116},   {66, 80, 95, 110},
    {62, 76, 90, 104},    {59, 72, 86, 99},     {56, 69, 81, 94},     {53, 65, 77, 89},
    {51, 62, 73, 85},     {48, 59, 69, 80},     {46, 56, 66, 76},     {43, 53, 63, 72},
    {41, 50, 59, 69},     {39, 48, 56, 65},     {37, 45, 54, 62},     {35, 43, 51, 59},
    {33, 41, 48, 56},     {32, 39, 46, 53},     {30, 37, 43, 50},     {29, 35, 41, 48},
    {27, 33, 39, 45},     {26, 31, 37, 43},     {24, 30, 35, 41},     {23, 28, 33, 39},
    {22, 27, 32, 37},     {21, 26, 30, 35},     {20, 24, 29, 33},     {19, 23, 27, 31},
    {18, 22, 26, 30},     {17, 21, 25, 28},     {16, 20, 23, 27},     {15, 19, 22, 25},
    {14, 18, 21, 24},     {14, 17, 20, 23},     {13, 16, 19, 22},     {12, 15, 18, 21},
    {12, 14, 17, 20},     {11, 14, 16, 19},     {11, 13, 15, 18},     {10, 12, 15, 17},
    {10, 12, 14, 16},     {9, 11, 13, 15},      {9, 11, 12, 14},      {8, 10, 12, 14},
    {8, 9, 11, 13},       {7, 9, 11, 12},       {7, 9, 10, 12},       {7, 8, 10, 11},
    {6, 8, 9, 11},        {6, 7, 9, 10},        {6, 7, 8, 9}};

/* A context's state, from the standard's number for it. */
static int first_state(int number) {
    const int state = ((number / 16 * 5 - 45) * QUANTISER >> 4) + number % 16 * 8 - 16;
    return state < 64 ? 63 - state : state - 64;
}

static void widen(writer *w, unsigned *range) {
    for (; *range < 256; *range *= 2)
        put(w, 0, 1);
}

static void decide(writer *w, unsigned *range, int *state) {
    *range -= LESS_LIKELY[*state][*range >> 6 & 3];
    *state = SM_MIN(*state + 1, 62);
    widen(w, range);
}

static void put_blocks(writer *w, int count) {
    int whole = first_state(184), likely_mode = first_state(184), same_mode = first_state(63);
    int no_chroma = first_state(94), no_luma = first_state(111);
    unsigned range = 510;
    for (int i = 0; i < count; i++) {
        widen(w, &range);
        decide(w, &range, &whole);
        decide(w, &range, &likely_mode);
        put(w, 0, 1); /* the first of those modes */
        decide(w, &range, &same_mode);
        for (int j = 0; j < 2 + 4; j++)
            decide(w, &range, j < 2 ? &no_chroma : &no_luma);
        range -= 2; /* which would end the slice */
    }
    put(w, range >> 1, 8); /* the ninth bit is the 1 that ends a unit */
    align(w);
}

size_t sm_hevc_make_blank(uint8_t *to, int width, int height) {
    writer w = {.to = to};
    put_parameter_sets(&w, width, height);
    begin_unit(&w, IDR);
    put_flags(&w, "1 0 1 011 1"); /* the picture's one slice, which is intra */
    align(&w);
    put_blocks(&w, width / SM_HEVC_BLOCK * (height / SM_HEVC_BLOCK));
    return w.to - to;
}
