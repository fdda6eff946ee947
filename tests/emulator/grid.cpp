// Runs a grid on the calling thread: one block after another, each of its threads as a fiber that
// gives way only when it has to wait. Every other grid runs backwards, and so does every other
// block, which shows up code that counts on an order. x86-64 only.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "cuda_runtime.h"

constexpr int WARP = 32, MOST_THREADS = 1024;
constexpr size_t STACK = (64 << 10) + 64 /* to spread the tops over the cache */;

// Pushes the registers that a call must preserve, and pops another stack's.
extern "C" void switch_stack(void **from, void *to);
asm(R"(
    .pushsection .text
switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

namespace {

// Threads that have returned count as having arrived.
struct Barrier {
    int alive, arrived;
    unsigned round;
    uint64_t values[2][WARP]; // for this round and the last, which a slow thread may still read

    void open_if_full() {
        if (arrived < alive)
            return;
        arrived = 0;
        round++;
    }
};

struct Fiber {
    void *stack;
    const Barrier *awaited;
    unsigned round;
    bool finished;
};

struct Block {
    std::unique_ptr<char[]> stacks{new char[MOST_THREADS * STACK]};
    void (*run)(void *);
    void *context;
    void *scheduler;
    Fiber fibers[MOST_THREADS];
    Barrier all, warps[MOST_THREADS / WARP];
    unsigned grids = 0;
};

thread_local Block *block;

// Its frame never returns, so it must have no guards that the sanitizer would leave poisoned.
__attribute__((no_sanitize("address"))) void run_fiber() {
    block->run(block->context);
    Fiber &self = block->fibers[threadIdx.x];
    self.finished = true;
    for (Barrier *barrier : {&block->all, &block->warps[threadIdx.x / WARP]}) {
        barrier->alive--;
        barrier->open_if_full();
    }
    switch_stack(&self.stack, block->scheduler);
}

// The values of the round that the caller is about to join.
uint64_t *values_of(Barrier &barrier) {
    uint64_t *values = barrier.values[barrier.round % 2];
    if (barrier.arrived == 0)
        std::fill_n(values, WARP, 0);
    return values;
}

void wait_at(Barrier &barrier) {
    Fiber &self = block->fibers[threadIdx.x];
    self.awaited = &barrier;
    self.round = barrier.round;
    barrier.arrived++;
    barrier.open_if_full();
    switch_stack(&self.stack, block->scheduler);
}

void run_block(int threads, bool backwards) {
    block->all = {threads};
    for (int i = 0; i < threads; i++) {
        void **top = reinterpret_cast<void **>(block->stacks.get() + (i + 1) * STACK);
        top[-1] = nullptr;
        top[-2] = reinterpret_cast<void *>(run_fiber);
        block->fibers[i] = {top - 8};
        if (i % WARP == 0)
            block->warps[i / WARP] = {std::min(WARP, threads - i)};
    }
    while (block->all.alive > 0) {
        bool moved = false;
        for (int i = 0; i < threads; i++) {
            threadIdx = backwards ? threads - 1 - i : i;
            const Fiber &fiber = block->fibers[threadIdx.x];
            if (fiber.finished || (fiber.awaited && fiber.awaited->round == fiber.round))
                continue;
            moved = true;
            switch_stack(&block->scheduler, fiber.stack);
        }
        if (!moved) {
            fputs("emulator: a block's threads wait at different barriers\n", stderr);
            abort();
        }
    }
}

} // namespace

int emulator::meet_block(bool vote) {
    uint64_t *count = values_of(block->all);
    *count += vote;
    wait_at(block->all);
    return int(*count);
}

const uint64_t *emulator::meet_warp(uint64_t value) {
    Barrier &warp = block->warps[threadIdx.x / WARP];
    uint64_t *values = values_of(warp);
    values[threadIdx.x % WARP] = value;
    wait_at(warp);
    return values;
}

cudaError_t emulator::run_grid(const cudaLaunchConfig_t &config, void (*run)(void *),
                               void *context) {
    if (config.blockDim.x - 1 >= MOST_THREADS || config.gridDim.x - 1 >= INT32_MAX)
        return cudaErrorInvalidConfiguration;
    thread_local const auto own = std::make_unique<Block>();
    block = own.get();
    block->run = run;
    block->context = context;
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    const bool backwards = block->grids++ % 2;
    for (unsigned i = 0; i < gridDim.x; i++) {
        blockIdx = backwards ? gridDim.x - 1 - i : i;
        run_block(int(blockDim.x), i % 2 != backwards);
    }
    return cudaSuccess;
}
