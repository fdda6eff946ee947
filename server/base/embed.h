/* Files that the assembler puts into the program. The Makefile must name them as dependencies. */
#pragma once

#include <stdint.h>

/* A label is global, since link-time optimisation may part a label from the code that uses it. */
#define SM_LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

/* Defines `start` and `end`, between which lie the bytes of the file at `path`. */
#define SM_EMBED_FILE(path, start, end)                                                            \
    __asm__(".pushsection .rodata\n" SM_LABEL(start) ".incbin \"" path                             \
                                                     "\"\n" SM_LABEL(end) ".popsection");          \
    extern const uint8_t(start)[], (end)[];
