/* ITU-R BT.2390's curve, applied to each pixel's brightest channel so that hues stay. It leaves
 * shadows and midtones alone, and bends the rest so that the picture's peak lands on white. */
#include "server/sandbox/helper/tone.h"

#include <math.h>

enum { WHITE = 203, HLG_PEAK = 1000, PQ_PEAK = 10000 }; /* in cd/m2, by ITU-R BT.2408 */
enum { LEVELS = UINT16_MAX + 1 };

/* The constants of SMPTE ST 2084. */
static const double m1 = 2610.0 / 16384, m2 = 2523.0 / 32, c1 = 107.0 / 128, c2 = 2413.0 / 128,
                    c3 = 2392.0 / 128;

static double light_of_pq(double signal) {
    const double power = pow(signal, 1 / m2);
    return PQ_PEAK * pow(SM_MAX(power - c1, 0) / (c2 - c3 * power), 1 / m1);
}

static double pq_of_light(double light) {
    const double power = pow(light / PQ_PEAK, m1);
    return pow((c1 + c2 * power) / (1 + c3 * power), m2);
}

/* HLG gives the scene's light, from 0 to 1. */
static double scene_of_hlg(double signal) {
    return signal <= 0.5 ? signal * signal / 3
                         : (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

static double linear_of(double signal, int transfer) {
    return transfer == SM_PQ ? light_of_pq(signal) : scene_of_hlg(signal);
}

static double shown(double linear, int transfer) {
    return transfer == SM_PQ ? linear : HLG_PEAK * pow(linear, 1.2);
}

/* A Hermite spline above the knee, in PQ's signal as a share of the peak's. */
static double compressed(double light, double peak) {
    const double top = pq_of_light(peak), white = pq_of_light(WHITE) / top,
                 knee = 1.5 * white - 0.5, signal = pq_of_light(light) / top;
    if (peak <= WHITE || signal <= knee)
        return light;
    const double t = (signal - knee) / (1 - knee), s = 1 - t;
    return light_of_pq(
        top * (s * s * (1 + 2 * t) * knee + t * s * s * (1 - knee) + t * t * (3 - 2 * t) * white));
}

static int brightest(const uint8_t *row, sm_shape s, int x) {
    double most = 0;
    for (int c = 0; c < sm_colours(s); c++)
        most = SM_MAX(most, sm_sample(row, s.dtype, x * s.channels + c));
    return (int)most;
}

static int peak_of(const sm_image *image) {
    const sm_shape s = image->shape;
    int peak = 0;
    for (int y = 0; y < s.height; y++)
        for (int x = 0; x < s.width; x++)
            if (!s.alpha || sm_sample(sm_row(image, y), s.dtype, (x + 1) * s.channels - 1) > 0)
                peak = SM_MAX(peak, brightest(sm_row(image, y), s, x));
    return peak;
}

void sm_map_tones(const sm_image *image, int transfer) {
    static float linears[LEVELS], gains[LEVELS]; /* by a sample; by a pixel's brightest */
    static uint16_t samples[LEVELS];             /* by light */
    const sm_shape s = image->shape;
    const double top = sm_dtype_peak(s.dtype),
                 peak = shown(linear_of(peak_of(image) / top, transfer), transfer);
    for (int i = 1; i <= (int)top; i++) {
        const double linear = linear_of(i / top, transfer),
                     light = SM_MIN(shown(linear, transfer), peak);
        linears[i] = (float)linear;
        gains[i] = linear > 0 ? (float)(compressed(light, peak) / WHITE / linear * UINT16_MAX) : 0;
    }
    for (int i = 0; i < LEVELS; i++) {
        const double light = (double)i / UINT16_MAX;
        samples[i] = (uint16_t)lrint(
            top * (light <= 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055));
    }
    for (int y = 0; y < s.height; y++) {
        uint8_t *row = sm_row(image, y);
        for (int x = 0; x < s.width; x++) {
            const float gain = gains[brightest(row, s, x)];
            for (int at = x * s.channels; at < x * s.channels + sm_colours(s); at++) {
                const float light = gain * linears[(int)sm_sample(row, s.dtype, at)] + 0.5F;
                sm_set_sample(row, s.dtype, at, samples[(int)SM_MIN(light, UINT16_MAX)]);
            }
        }
    }
}
