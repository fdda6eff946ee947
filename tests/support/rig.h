/* What the test and benchmark programs share: an open lane, and seeded random data. */
#pragma once

#include "kernels/runtime/op.h"

enum { RIG_SKIPPED = 77 }; /* the exit status of a program that needs a GPU and has none */

typedef struct {
    sm_device device;
    sm_lane lane;
} rig;

/* On the back end's first device; exits with RIG_SKIPPED if there is none. With no arena, each
 * block is an allocation of its own, whose edges a sanitizer can see. */
void rig_open(rig *r, const sm_backend *backend, size_t arena);
void rig_close(rig *r);

/* The median of the milliseconds that `work` keeps a lane busy, in batches without waits. */
double rig_time(sm_lane *lane, void (*work)(void *context), void *context);

/* Prints the message and exits with 1. */
_Noreturn void rig_die(const char *format, ...) SM_PRINTF(1, 2);

/* An environment variable's number, or `fallback`. */
int rig_setting(const char *name, int fallback);

void rig_seed(uint64_t seed);
uint64_t rig_random(void);

/* A seed of its own for each name and number, which SMALTI_TEST_SEED varies. */
void rig_seed_by_name(const char *name, int number);

/* Bits that look random, and depend only on these. */
uint64_t rig_scrambled(uint64_t bits);

/* From 0 up to 1. */
double rig_fraction(void);

/* From `low` to `high`, both included. */
int rig_between(int low, int high);

/* From `low` to `high`, where small numbers are as likely as large ones. */
int rig_any_scale(int low, int high);

void rig_noise(void *to, size_t size);

/* Stretches of noise, of a few values, of one value, and of earlier bytes again. */
void rig_stretches(uint8_t *bytes, int size);

/* The whole of a file, from malloc. */
sm_bytes rig_read_file(const char *path);
