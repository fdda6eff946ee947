/* The tables, as the migrations that make them. A released migration never changes. */
#pragma once

#include "kernels/base/error.h"

/* A database's version is how many of these it has had. */
typedef struct {
    const char *const *migrations;
    int count;
} sm_schema;

extern const sm_schema sm_sqlite_schemas[2]; /* by sm_tables */
extern const sm_schema sm_postgres_schema;

/* What some rows of `tiles` take, as `max_storage` counts it. */
#define SM_TILES_BYTES                                                                             \
    "coalesce(sum(3 * side * coalesce(nullif(height, 0), side) + length(patches)), 0)"

/* Refuses the version of a later release. */
bool sm_check_version(sm_schema schema, int version, sm_error *error);
