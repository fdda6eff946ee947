/* What becomes of a job's colour profiles. A picture keeps its file's profile where it can. A file
 * is converted to sRGB as it is decoded if its colours meet those of a file with another profile,
 * or go into an operation that wants sRGB. It is decoded once, so that then holds for all of its
 * uses. */
#pragma once

#include "server/pipeline/job.h"

/* A bit for each file whose colours reach a node through its inputs from `first` on. */
uint64_t sm_sources_of_inputs(const sm_job *job, const sm_job_node *node, int first);

/* Marks the files that are converted, and gives each output its profile. It fails if one output
 * obliges a conversion that another has forbidden. */
bool sm_plan_profiles(sm_job *job);
