// The WebP encoder's memory, and its stages in order. It waits twice: for the counts, by which the
// host chooses the codes, and for the partitions' sizes.
#include "kernels/codecs/webp/stages.cuh"

namespace {

// For each macroblock. A detailed photograph takes about two thirds of that at quality 99.
constexpr size_t MOST_SYMBOLS = 2560;

constexpr size_t LARGEST_MODES = (1 << 19) - 1; // bytes

// The host's side of the copies.
struct Staged {
    Counts counts;
    uint32_t sizes[2];
    Symbol header[LONGEST_HEADER];
};

size_t lay_out_zeros(Encoding &e, uint8_t *block) {
    Parts parts = {block, 0};
    e.counts = parts.take<Counts>(1);
    e.activity_sum = parts.take<uint32_t>(1);
    e.turns = parts.take<uint32_t>(1);
    e.edges = parts.take<uint64_t>(size_t(e.count()) * EDGE_WORDS);
    return parts.size;
}

bool analyse(sm_lane *lane, Encoding &e, const sm_image &image, Counts &counts) {
    const size_t cleared = lay_out_zeros(e, nullptr);
    auto *block = allocate<uint8_t>(lane, cleared);
    lay_out_zeros(e, block);
    e.samples = allocate<Samples>(lane, e.count());
    e.activities = allocate<uint8_t>(lane, e.count());
    e.macroblocks = allocate<Macroblock>(lane, e.count());
    e.before = allocate<SymbolCounts>(lane, e.count() + 1);
    for (int i = 0; image.shape.channels % 2 == 0 && i < ALPHA_FILTERS; i++)
        e.alpha[i] = allocate<uint8_t>(lane, size_t(e.width) * e.height);
    if (!sm_lane_ok(lane))
        return false;

    sm_lane_fill(lane, block, 0, cleared);
    make_planes(lane, e, image);
    choose_modes(lane, e);
    count_symbols(lane, e);
    if (e.alpha[0])
        count_alpha(lane, e);
    sm_lane_copy(lane, &counts, e.counts, sizeof counts);
    sm_lane_free(lane, e.samples);
    return sm_lane_wait(lane) && sm_lane_go_on(lane);
}

bool write(sm_lane *lane, const Encoding &e, Staged &staged, sm_webp_parts &parts) {
    const SymbolCounts count = staged.counts.symbols;
    Probabilities probabilities;
    const int header = spell_header(e, staged.counts, probabilities, staged.header);
    auto *modes = allocate<Symbol>(lane, header + count.modes);
    auto *tokens = allocate<Symbol>(lane, count.tokens + 1);
    auto *sizes = allocate<uint32_t>(lane, 2);
    if (!sizes)
        return false;

    sm_lane_copy(lane, modes, staged.header, header * sizeof *modes);
    sm_lane_fill(lane, tokens + count.tokens, 0, sizeof *tokens); // so that there is one
    write_symbols(lane, e, probabilities, modes + header, tokens);
    sm_lane_free(lane, e.macroblocks);
    parts.modes.data = code_booleans(lane, modes, header + count.modes, sizes);
    parts.tokens.data = code_booleans(lane, tokens, count.tokens + 1, sizes + 1);
    parts.alpha = staged.counts.is_translucent ? write_alpha(lane, e, staged.counts) : sm_bytes{};
    sm_lane_copy(lane, staged.sizes, sizes, sizeof staged.sizes);
    if (!sm_lane_wait(lane))
        return false;
    parts.modes.size = staged.sizes[0];
    parts.tokens.size = staged.sizes[1];
    return parts.modes.size > 0 && parts.modes.size <= LARGEST_MODES && parts.tokens.size > 0;
}

} // namespace

// A symbol takes two bytes itself, and under two while it is coded. Alpha is there three times.
size_t sm_webp_encoding_scratch(sm_shape shape) {
    const size_t count = size_t(SM_CEIL_DIV(shape.width, 16)) * SM_CEIL_DIV(shape.height, 16);
    return SM_MIB + count * (4 * MOST_SYMBOLS + (shape.channels % 2 ? 0 : 4 * 256));
}

bool sm_cuda_encode_webp(sm_lane *lane, const sm_image *image, int quality, sm_webp_parts *parts) {
    const int width = image->shape.width, height = image->shape.height;
    Encoding e = {width, height, SM_CEIL_DIV(width, 16), SM_CEIL_DIV(height, 16)};
    choose_quantisers(e, quality);
    auto *staged = static_cast<Staged *>(sm_lane_staging(lane, sizeof(Staged)));
    return staged && analyse(lane, e, *image, staged->counts) &&
           size_t(staged->counts.symbols.modes) + staged->counts.symbols.tokens <=
               MOST_SYMBOLS * e.count() &&
           write(lane, e, *staged, *parts);
}
