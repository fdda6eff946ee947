/* The pixels of stored files, in a device's cache. A job goes to its lane in the hope of finding
 * them. If they are not there the file is decoded as any other, and they are kept. */
#pragma once

#include "server/pipeline/job.h"

static inline bool sm_may_be_cached(const sm_job_file *file) {
    return file->stored.path && !file->stored.is_uncached;
}

/* Gives each file that may be cached its entry, or notes that it has none. */
void sm_find_decoded(sm_lane *lane, sm_job *job);
void sm_give_decoded(sm_lane *lane, sm_job *job);

/* For what operations make of a value's pixels. It has no owner unless the value is a stored file
 * that has been decoded cleanly. */
sm_cache_key sm_key_of_value(const sm_lane *lane, const sm_job *job, int value);

/* The job gets a copy, since it may change or free it. */
void sm_copy_decoded(sm_lane *lane, const sm_job_file *file, sm_image *to);

/* `image` is as it was decoded. Waits for the lane. */
void sm_keep_decoded(sm_lane *lane, const sm_job_file *file, const sm_image *image);
