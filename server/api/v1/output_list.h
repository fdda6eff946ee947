/* `outputs`: the request's list of the pictures that it wants. */
#pragma once

#include "server/pipeline/job.h"

/* The name of the part, and of the file, that holds the JSON reply beside the pictures. */
#define SM_RESULT "result"

/* Gives a linked job its outputs and its kind of reply, if it has that list or asks for a zip.
 * `text` may be NULL. The `reply`'s arguments are each output's defaults. */
bool sm_read_outputs(const char *text, const sm_args *reply, sm_job *job);

/* An output's name with its format's extension. */
typedef struct {
    char text[SM_LONGEST_NAME + 16];
} sm_file_name;
sm_file_name sm_file_name_of(const sm_job_output *output);

/* Once they have their formats: fails if two outputs would be one file when a zip is unpacked. */
bool sm_check_file_names(sm_job *job);
