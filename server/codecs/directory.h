/* The directories of tags that TIFF and EXIF share, read in place. What is missing, or lies beyond
 * the file, has no values. */
#pragma once

#include "kernels/base/common.h"

typedef struct {
    sm_bytes file;
    bool big_endian;
    int word;  /* the size of an offset: 8 in BigTIFF, and otherwise 4 */
    size_t at; /* 0 for no directory */
} sm_directory;

typedef struct {
    const uint8_t *data;
    size_t count;
    int type;
    bool big_endian;
} sm_tag;

sm_directory sm_first_directory(sm_bytes file);
sm_directory sm_next_directory(const sm_directory *directory);

/* The directory that one of a tag's values points to. */
sm_directory sm_child_directory(const sm_directory *directory, int tag, size_t index);

sm_tag sm_find_tag(const sm_directory *directory, int tag);

/* A whole number or a fraction; 0 beyond the count. */
double sm_tag_value(sm_tag tag, size_t index);

static inline double sm_value_of(const sm_directory *directory, int tag) {
    return sm_tag_value(sm_find_tag(directory, tag), 0);
}
