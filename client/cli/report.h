/* What `smalti diff` has found in two folders, and its report as a page that needs no server. */
#pragma once

#include "client/cli/list.h"

/* In the order of the report. */
typedef enum { UNREADABLE, CHANGED, RESIZED, ADDED, REMOVED, PASSED, VERDICT_COUNT } verdict;

enum { OLD, NEW, OVERLAY, VIEW_COUNT };

typedef struct {
    const char *name;     /* below the two folders */
    const char *paths[2]; /* old and new; NULL for none. The old may be a reference */
    verdict verdict;
    char *detail;            /* for a person; may be NULL */
    char *views[VIEW_COUNT]; /* the pictures of the report, by their names in its folder; or NULL */
    double changed, fraction, ssim; /* the last is NaN unless it was measured */
} finding;

extern const char *const verdict_names[VERDICT_COUNT], *const view_names[VIEW_COUNT];

/* Returns how many have each verdict, in words, which the caller frees. */
char *summary_of(const finding *findings, size_t count);

/* Writes index.html. */
bool write_report(const char *folder, const finding *findings, size_t count);
