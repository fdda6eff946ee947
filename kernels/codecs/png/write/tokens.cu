// A warp reads its segment once, for Adler-32 and to see how it repeats, and then parses it. Scans,
// masks and eroded pictures are mostly runs, which other matches would only break up.
#include "kernels/codecs/png/write/matches.cuh"
#include "kernels/codecs/png/write/runs.cuh"
#include "kernels/runtime/cuda/vector.cuh"

namespace {

constexpr int RUNS_PERCENT = 40; // of a segment's bytes that begin eight repeats

struct Survey {
    uint32_t repeated = 0, sum = 0, moment = 0; // moment: each byte times its position
};

// Returns the span's bits for `repeats`. What lies beyond the stream's end is zero.
__device__ uint32_t survey_span(const Segment &s, int base, Survey &survey) {
    const auto low = Vector<uint32_t>::load(s.bytes + base);
    const auto high = Vector<uint32_t>::load(s.bytes + base + VECTOR);
    uint32_t previous = base + s.history ? s.bytes[base - 1] << 24 : ~low.samples[0] << 24;
    uint32_t bits = 0, sum = 0;
#pragma unroll
    for (int i = 0; i < SPAN / 4; i++) {
        const uint32_t word = i < 4 ? low.samples[i % 4] : high.samples[i % 4];
        const uint32_t change = word ^ __funnelshift_r(previous, word, 24);
        const uint32_t same = ~(((change & 0x7f7f7f7f) + 0x7f7f7f7f) | change) & 0x80808080;
        bits |= same * 0x00204081 >> 28 << 4 * i;
        sum = __dp4a(word, 0x01010101u, sum);
        survey.moment = __dp4a(word, 0x03020100u + 0x04040404u * i, survey.moment);
        previous = word;
    }
    const int valid = SM_CLAMP(s.size - base, 0, SPAN);
    bits = valid ? bits << (SPAN - valid) >> (SPAN - valid) : 0;
    const uint32_t pairs = bits & bits >> 1, fours = pairs & pairs >> 2;
    survey.repeated += __popc(fours & fours >> 4);
    survey.sum += sum;
    survey.moment += sum * base;
    return bits;
}

__global__ void __launch_bounds__(WARP) png_tokenise(Deflation d) {
    __shared__ uint32_t histogram[SYMBOLS];
    __shared__ union {
        uint32_t repeats[SPANS + 2];
        Dictionary dictionary;
    } work;
    const size_t index = blockIdx.x, start = index * SEGMENT;
    const Segment s = {d.filtered + start, int(SM_MIN(d.size - start, size_t(SEGMENT))),
                       int(SM_MIN(start, size_t(HISTORY))), d.tokens + start, histogram};
    for (int i = lane_index(); i < SYMBOLS; i += WARP)
        histogram[i] = 0;
    if (lane_index() < 2)
        work.repeats[lane_index() * (SPANS + 1)] = 0;
    Survey survey;
#pragma unroll 4
    for (int span = lane_index(); span < SPANS; span += WARP)
        work.repeats[span + 1] = survey_span(s, span * SPAN, survey);
    __syncwarp();

    // Adler-32's second sum counts each byte once for each byte from there to the end.
    const uint64_t sum = warp_sum(survey.sum), moment = warp_sum(survey.moment % SM_ADLER_MODULUS);
    if (lane_index() == 0) {
        atomicAdd(&d.totals->bytes, sum);
        atomicAdd(&d.totals->weighted,
                  sum * ((d.size - start) % SM_ADLER_MODULUS) + WARP * SM_ADLER_MODULUS - moment);
    }

    const bool runs = 100 * int(warp_sum(survey.repeated)) > RUNS_PERCENT * s.size;
    const int count = runs ? parse_runs(s, work.repeats) : parse_matches(s, work.dictionary);
    __syncwarp();
    if (lane_index() == 0)
        d.token_counts[index] = count;
    for (int i = lane_index(); i < SYMBOLS; i += WARP)
        d.histograms[index * SYMBOLS + i] = uint16_t(histogram[i]);

    // The bits are ORed into the zlib stream, and clearing it here saves a launch.
    constexpr int ROOM = SEGMENT_ROOM / sizeof(uint4);
    for (int i = lane_index(); i < ROOM; i += WARP)
        reinterpret_cast<uint4 *>(d.zlib)[index * ROOM + i] = {};
}

} // namespace

void find_tokens(sm_lane *lane, const Deflation &d) {
    launch(lane, png_tokenise, {size_t(d.segments), WARP}, d);
}
