#pragma once

#include "server/codecs/codec.h"
#include "tests/fuzz/fuzz.h"

/* Reads an image file as a job would. Its header must make sense, and neither the verdict nor any
 * pixel may depend on what the memory held before. */
void fuzz_picture(sm_bytes file);

void fuzz_check_header(const sm_header *header);
