// From pixels to samples. A warp takes a macroblock, and each thread 4 by 2 of its pixels, so that
// eight neighbours have a quarter. The picture's last row and column are repeated to fill it.
#include "kernels/codecs/webp/stages.cuh"
#include "kernels/primitives/flatten.h"
#include "kernels/primitives/reduce.cuh"

namespace {

constexpr int THREADS = 128;

struct Colour {
    float red, green, blue, alpha;
};

__device__ Colour operator+(Colour a, Colour b) {
    return {a.red + b.red, a.green + b.green, a.blue + b.blue, a.alpha + b.alpha};
}

__device__ Colour weighted(Colour c, float weight) {
    return {c.red * weight, c.green * weight, c.blue * weight, weight};
}

// Of a sum of weighted colours.
__device__ Colour mean(Colour sum) {
    return sum.alpha > 0 ? weighted(sum, 1 / sum.alpha) : Colour{128, 128, 128, 0};
}

__device__ int sample(const sm_image &image, int x, int y, int channel) {
    return int(
        sm_byte_sample(sm_row(&image, y), image.shape.dtype, x * image.shape.channels + channel));
}

__device__ Colour colour_at(const sm_image &image, int x, int y) {
    const int channels = image.shape.channels, step = channels >= 3;
    x = min(x, image.shape.width - 1);
    y = min(y, image.shape.height - 1);
    return {float(sample(image, x, y, 0)), float(sample(image, x, y, step)),
            float(sample(image, x, y, 2 * step)),
            float(channels % 2 ? 255 : sample(image, x, y, channels - 1))};
}

// BT.601, with its footroom.
__device__ uint32_t luma_of(Colour c) {
    return uint32_t(16.5f + 0.256788f * c.red + 0.504129f * c.green + 0.097906f * c.blue);
}

__device__ void write_chroma(uint8_t *to, Colour c) {
    to[0] = uint8_t(128.5f - 0.148223f * c.red - 0.290993f * c.green + 0.439216f * c.blue);
    to[64] = uint8_t(128.5f + 0.439216f * c.red - 0.367788f * c.green - 0.071427f * c.blue);
}

// The colour of a wholly transparent pixel must not show, so it takes the mean of the others. The
// pixels just around the macroblock count too, since the decoder mixes neighbours.
__device__ void cover_hidden(Colour (&pixels)[8], const sm_image &image, int left, int top) {
    const int along = lane_index() % 16, beyond = lane_index() < 16 ? -1 : 16;
    const Colour beside = colour_at(image, max(left + beyond, 0), top + along),
                 over = colour_at(image, left + along, max(top + beyond, 0));
    Colour sum = weighted(beside, beside.alpha) + weighted(over, over.alpha);
#pragma unroll
    for (const Colour &pixel : pixels)
        sum = sum + weighted(pixel, pixel.alpha);
    const Colour visible = mean(warp_sum(sum));
#pragma unroll
    for (Colour &pixel : pixels)
        if (pixel.alpha == 0)
            pixel = {visible.red, visible.green, visible.blue, 0x1p-10f};
}

__device__ void write_alpha_at(const Encoding &e, const sm_image &image, int x, int y) {
    const auto at = [&](int across, int down) {
        return sample(image, across, down, image.shape.channels - 1);
    };
    const int own = at(x, y), left = x ? at(x - 1, y) : 0, above = y ? at(x, y - 1) : 0;
    const int gradient = left + above - (x && y ? at(x - 1, y - 1) : 0);
    e.alpha[0][size_t(y) * e.width + x] = uint8_t(own);
    e.alpha[1][size_t(y) * e.width + x] = uint8_t(own - SM_CLAMP(gradient, 0, 255));
    if (own < 255)
        e.counts->is_translucent = true;
}

// How much error a macroblock hides. As in SSIM, that grows with a quarter's variance, and the
// calmest quarter counts the most.
__device__ int activity_of(uint32_t sum, uint32_t squares) {
    constexpr float LEAST_VARIANCE = 20;
    const float mean = float(warp_sum(sum, 8)) / 64;
    const float variance = float(warp_sum(squares, 8)) / 64 - mean * mean;
    return int(-16 * log2f(warp_sum(1 / (variance + LEAST_VARIANCE)) / WARP));
}

__global__ void __launch_bounds__(THREADS)
    webp_make_planes(const __grid_constant__ Encoding e, sm_image image) {
    const int index = int(thread_index() / WARP), own = lane_index();
    if (index >= e.count())
        return;
    const int left = (own & 8) + own % 2 * 4, top = own / 16 * 8 + (own & 6);
    const int x = index % e.columns * 16 + left, y = index / e.columns * 16 + top;
    Colour pixels[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        pixels[i] = colour_at(image, x + i % 4, y + i / 4);
    if (e.alpha[0]) {
        cover_hidden(pixels, image, x - left, y - top);
        for (int i = 0; i < 8; i++)
            if (x + i % 4 < e.width && y + i / 4 < e.height)
                write_alpha_at(e, image, x + i % 4, y + i / 4);
    }

    uint8_t *to = e.samples[index].each;
    uint32_t sum = 0, squares = 0;
    Colour pairs[2] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const uint32_t luma = luma_of(pixels[i]);
        to[(top + i / 4) * 16 + left + i % 4] = uint8_t(luma);
        sum += luma;
        squares += luma * luma;
        pairs[i % 4 / 2] = pairs[i % 4 / 2] + weighted(pixels[i], pixels[i].alpha);
    }
    for (int i = 0; i < 2; i++)
        write_chroma(to + 256 + top / 2 * 8 + left / 2 + i, mean(pairs[i]));
    const int activity = activity_of(sum, squares);
    if (own == 0) {
        e.activities[index] = uint8_t(activity);
        atomicAdd(e.activity_sum, activity);
    }
}

} // namespace

void make_planes(sm_lane *lane, const Encoding &e, const sm_image &image) {
    launch(lane, webp_make_planes, grid_for(size_t(e.count()) * WARP, THREADS), e, image);
}
