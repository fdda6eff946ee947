#include "server/api/common/space_figures.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/store/spaces.h"

static sm_space_figures *find(sm_space_figures *figures, const char *name) {
    while (figures && strcmp(figures->name, name) != 0)
        figures = figures->next;
    return figures;
}

sm_space_figures *sm_figures_of(sm_spaces *spaces, const char *name) {
    for (;;) {
        sm_space_figures *first = spaces->first, *figures = find(first, name);
        if (figures || !(figures = calloc(1, sizeof *figures)))
            return figures;
        snprintf(figures->name, sizeof figures->name, "%s", name);
        figures->next = first;
        if (atomic_compare_exchange_strong(&spaces->first, &first, figures))
            return figures;
        free(figures);
    }
}

static void note_stored(void *spaces, const char *name, int64_t bytes) {
    sm_space_figures *figures = sm_figures_of(spaces, name);
    if (figures)
        figures->surveyed = bytes;
}

void sm_spaces_survey(sm_spaces *spaces, const sm_store *store) {
    sm_error ignored;
    const bool whole = sm_each_space(store, note_stored, spaces, &ignored);
    for (sm_space_figures *figures = spaces->first; figures; figures = figures->next) {
        if (whole)
            figures->stored = figures->surveyed;
        figures->surveyed = 0;
    }
}

void sm_spaces_clear(sm_spaces *spaces) {
    for (sm_space_figures *figures; (figures = spaces->first); free(figures))
        spaces->first = figures->next;
}
