/* The functions of a library that is loaded at run time, since a machine may lack it. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

typedef struct {
    const char *name; /* NULL ends a list */
    void *to;         /* the function pointer that gets its address */
} sm_symbol;

/* False unless the library is there, with every symbol. It is never unloaded. */
static inline bool sm_load_symbols(const char *file, const sm_symbol *symbols) {
    void *library = dlopen(file, RTLD_NOW);
    bool found = library;
    for (const sm_symbol *s = symbols; found && s->name; s++)
        found = (*(void **)s->to = dlsym(library, s->name));
    return found;
}
