// A block of threads follows a run, window by window, to learn its size and where it ends. Then one
// thread follows the chain of runs from the stream's start, which gives the true ones their places.
#include "kernels/codecs/png/read/tokens.cuh"
#include "kernels/primitives/scan.cuh"

namespace {

// Estimates in nanoseconds, by which a run gives up once the host would have been quicker.
constexpr uint32_t BLOCK_TIME = 3000, CODES_TIME = 20000, ROUND_TIME = 8000;
constexpr uint64_t LEAST_PATIENCE = 400000, MOST_PATIENCE = 100000000;

// Pieces that are still out of step after so many rounds are tried from GUESSES bits at once.
constexpr int PLAIN_ROUNDS = 3, GUESSES = 16, GUESSED_PIECES = PIECES / GUESSES;

struct Shared {
    Decoder decoder;
    uint8_t exits[PIECES];   // how far each piece's last token reaches into the next
    uint8_t guessed[PIECES]; // the exits of each guess
    uint32_t verdicts[2];
    uint32_t word; // from one thread to all
};

// Every thread holds the same copy of this.
struct Follower {
    const Inflation &f;
    Shared &shared;
    uint64_t time_left; // to the block, after its earlier runs
    uint32_t run, start, at, size = 0;
    uint64_t spent = 0;
    bool has_fixed_codes = false;

    // Gives all threads what `work` returns on one.
    template <class Work> __device__ uint32_t alone(Work work, int thread = 0) const {
        __syncthreads();
        if (int(threadIdx.x) == thread)
            shared.word = work();
        __syncthreads();
        return shared.word;
    }

    // False once the run has overrun the stream, the picture, its time or the turns.
    __device__ bool may_go_on() const {
        const uint64_t earned = (at - start) / 4 + size / 5;
        const uint64_t patience = LEAST_PATIENCE + f.bits / 32 + f.size / 64 + earned;
        return at <= f.bits && size <= f.size && spent < min(patience, time_left) &&
               alone([&] { return atomicAdd(&f.progress->turns, 1); }) < 4 * f.most_windows;
    }

    __device__ Window *add_window(uint32_t stored, uint32_t count) const {
        const uint32_t index = alone([&] { return atomicAdd(&f.progress->windows, 1); });
        if (index >= f.most_windows)
            return nullptr;
        Window *w = f.windows + index;
        if (threadIdx.x == 0) {
            w->run = run;
            w->offset = size;
            w->start = at;
            w->stored = stored;
            w->count = count;
        }
        return w;
    }

    __device__ bool pass_stored_block() {
        at = SM_ROUND_UP(at + 3, 8) + 32;
        const uint32_t lengths = bits_at(f.words, at - 32), length = lengths & 0xffff;
        if (lengths >> 16 != (length ^ 0xffff) || (length > 0 && !add_window(length, 0)))
            return false;
        at += 8 * length;
        size += length;
        return true;
    }

    // As the decoder's, but fixed codes are kept from block to block.
    __device__ uint32_t read_codes(uint32_t header, uint32_t type) {
        const bool known = type == FIXED && has_fixed_codes;
        has_fixed_codes = type == FIXED;
        spent += known ? 0 : CODES_TIME;
        return known ? header + 3 : shared.decoder.read_codes(f, header, type);
    }

    // `entry` is the bits of the piece before its first token.
    __device__ Walk walk_piece(int piece, uint32_t entry) const {
        return shared.decoder.walk(piece * PIECE_BITS + entry, (piece + 1) * PIECE_BITS);
    }

    __device__ static uint8_t exit_of(int piece, const Walk &w) {
        return w.stop == LITERAL ? uint8_t(w.at - (piece + 1) * PIECE_BITS) : 0;
    }

    // Where a picture is flat its tokens repeat, and a piece that is out of step can stay so for
    // ever. Rounds would then mend one piece each. This tries the next pieces from each of their
    // first bits, and follows the true exits through those guesses.
    __device__ void guess_ahead(int first, int count) const {
        const int piece = first + threadIdx.x / GUESSES;
        if (piece < count)
            shared.guessed[threadIdx.x] = exit_of(piece, walk_piece(piece, threadIdx.x % GUESSES));
        alone([&] {
            for (int i = 0; i < GUESSED_PIECES && first + i < count; i++) {
                const int entry = shared.exits[first + i - 1];
                if (entry >= GUESSES)
                    break;
                shared.exits[first + i] = shared.guessed[i * GUESSES + entry];
            }
            return 0;
        });
    }

    // Walks the pieces until each begins where the one before it ends, as far as the first that
    // stops. Each round settles at least one more. Returns the index of the last that counts.
    __device__ int bring_into_step(int count, uint32_t &entry, Walk &own) {
        const int piece = threadIdx.x;
        const uint32_t none = 2 * (count - 1) + 1;
        uint32_t wanted = piece == 0 ? at % PIECE_BITS : 0;
        entry = UINT32_MAX;
        for (int round = 0;; round++) {
            uint32_t &verdict = shared.verdicts[round % 2];
            if (piece < count && entry != wanted)
                own = walk_piece(piece, entry = wanted);
            shared.exits[piece] = exit_of(piece, own);
            if (piece == 0)
                verdict = none;
            __syncthreads();
            wanted = piece > 0 ? shared.exits[piece - 1] : wanted;
            if (piece < count && (entry != wanted || own.stop != LITERAL))
                atomicMin(&verdict, 2 * piece + (entry == wanted));
            __syncthreads();
            spent += ROUND_TIME;
            const uint32_t first = verdict / 2;
            if (verdict % 2)
                return int(first);
            if (round >= PLAIN_ROUNDS) {
                guess_ahead(int(first), count);
                wanted = piece > 0 ? shared.exits[piece - 1] : wanted;
                spent += ROUND_TIME;
                __syncthreads();
            }
        }
    }

    // Returns END or INVALID, or LITERAL if the block goes on. The window ends by the bit `limit`.
    __device__ Kind measure_window(uint32_t limit) {
        const uint32_t base = at / PIECE_BITS * PIECE_BITS;
        const int count = int(min(PIECES, (limit - base) / PIECE_BITS));
        shared.decoder.load(f, base, count * PIECE_WORDS + 4);
        uint32_t entry;
        Walk own = {0, 0, INVALID};
        const int last = bring_into_step(count, entry, own);
        const Prefix<uint32_t> place = block_prefix(int(threadIdx.x) <= last ? own.size : 0);
        const uint32_t end = alone([&] { return own.at << 2 | own.stop; }, last);
        Window *w = place.total > 0 ? add_window(0, last + 1) : nullptr;
        if (w) {
            w->pieces[threadIdx.x] = place.before << 6 | (entry & 63);
            for (int i = threadIdx.x; i < SYMBOLS; i += PIECES)
                w->lengths[i] = shared.decoder.lengths[i];
        }
        at = base + (end >> 2);
        size += place.total;
        return w || place.total == 0 ? Kind(end & 3) : INVALID;
    }

    // The run whose header is here, or 0.
    __device__ uint32_t find_run() const {
        for (uint32_t probe = 0; probe < MOST_PROBES; probe++)
            if (const uint32_t found = *slot_for(f, at, probe); !found || f.runs[found].start == at)
                return found;
        return 0;
    }

    // The run that would resume this block after the present stretch, or 0. Blocks with fixed codes
    // are alike, but for the last.
    __device__ uint32_t find_resumer(uint32_t header, uint32_t head) const {
        const uint32_t next = f.stretches[at / STRETCH].resumer;
        const uint32_t theirs = next ? f.runs[next].header : 0;
        return theirs == header || (head >> 1 == FIXED && head == (bits_at(f.words, theirs) & 7))
                   ? next
                   : 0;
    }

    // Returns 0 at the block's end; or the run that takes over inside it; or NO_RUN.
    __device__ uint32_t pass_coded_block(uint32_t header, uint32_t head) {
        const uint32_t first_token = read_codes(header, head >> 1);
        if (first_token == 0)
            return NO_RUN;
        for (at = max(at, first_token); may_go_on();) {
            const uint32_t next = find_resumer(header, head);
            const uint32_t limit = next ? SM_ROUND_UP(at + 1, STRETCH) : f.bits + PIECE_BITS;
            if (const Kind stop = measure_window(limit); stop != LITERAL)
                return stop == END ? 0 : NO_RUN;
            if (next && f.runs[next].start == at)
                return next;
        }
        return NO_RUN;
    }

    // Returns the run's `next`.
    __device__ uint32_t follow(uint32_t header) {
        for (; may_go_on(); header = at) {
            const uint32_t head = bits_at(f.words, header) & 7, type = head >> 1;
            if (const uint32_t next = at != start && type == DYNAMIC ? find_run() : 0)
                return next;
            spent += BLOCK_TIME;
            if (type > DYNAMIC || (type == STORED && !pass_stored_block()))
                break;
            if (const uint32_t next = type == STORED ? 0 : pass_coded_block(header, head))
                return next;
            if (head & 1)
                return at <= f.bits && size <= f.size ? LAST_RUN : NO_RUN;
        }
        return NO_RUN;
    }
};

__device__ uint32_t run_count(const Inflation &f) {
    return min(1 + f.progress->runs, f.most_runs);
}

__global__ void __launch_bounds__(PIECES, 4) png_measure_runs(const __grid_constant__ Inflation f) {
    __shared__ Shared shared;
    uint64_t time_left = MOST_PATIENCE;
    for (uint32_t run = blockIdx.x; run < run_count(f); run += gridDim.x) {
        const uint32_t start = run ? f.runs[run].start : 0;
        Follower follower = {f, shared, time_left, run, start, start};
        const uint32_t next = follower.follow(run ? f.runs[run].header : 0);
        time_left -= min(time_left, follower.spent + 1);
        if (threadIdx.x == 0) {
            Run &r = f.runs[run];
            r.size = follower.size;
            r.next = next;
            r.place = UNPLACED;
            r.end = follower.at;
        }
        __syncthreads();
    }
}

// Each run ends later than it begins, so the chain has an end. The block first brings the runs into
// its cache, for the one thread that follows them.
__global__ void __launch_bounds__(PIECES) png_chain_runs(Inflation f) {
    constexpr uint32_t CACHED = 4096;
    __shared__ uint2 links[CACHED];
    for (uint32_t i = threadIdx.x; i < min(run_count(f), CACHED); i += PIECES)
        links[i] = {f.runs[i].size, f.runs[i].next};
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    uint32_t run = 0, last = 0, place = 0;
    while (run < LAST_RUN && place <= f.size) {
        const uint2 link = run < CACHED ? links[run] : uint2{f.runs[run].size, f.runs[run].next};
        f.runs[last = run].place = place;
        place += link.x;
        run = link.y;
    }
    const uint32_t trailer = SM_ROUND_UP(f.runs[last].end, 8);
    if (run == LAST_RUN && place == f.size && trailer + 32 <= f.bits)
        f.progress->adler = __byte_perm(bits_at(f.words, trailer), 0, 0x0123);
    else
        f.progress->failed = true;
}

} // namespace

void measure_runs(sm_lane *lane, const Inflation &f) {
    constexpr int USUAL_BLOCK_BITS = 65536; // or more
    const size_t blocks = SM_MIN(f.bits / USUAL_BLOCK_BITS + 16, 8u * lane->device->processors);
    launch(lane, png_measure_runs, {blocks, PIECES, 32.0 * f.bits}, f);
    launch(lane, png_chain_runs, {1, PIECES}, f);
}
