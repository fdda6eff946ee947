/* imaginary's operations as our graphs. Its sizes depend on the picture's, so the file's header is
 * read first, and the size is followed from step to step. */
#pragma once

#include "server/api/common/context.h"
#include "server/api/common/form.h"

/* clang-format off */
#define SM_EACH_IMAGINARY_OPERATION(X) \
    X(autorotate, AUTOROTATE) X(blur, BLUR) X(convert, CONVERT) X(crop, CROP) X(enlarge, ENLARGE) \
    X(extract, EXTRACT) X(fit, FIT) X(flip, FLIP) X(flop, FLOP) X(resize, RESIZE) \
    X(rotate, ROTATE) X(smartcrop, SMARTCROP) X(thumbnail, THUMBNAIL) X(watermark, WATERMARK) \
    X(watermarkimage, WATERMARKIMAGE) X(zoom, ZOOM)
/* clang-format on */

/* Plans a job that has its one file. `name` is an operation's, or "pipeline", or "info", whose job
 * has no output. */
bool sm_translate(const char *name, const sm_form *form, const sm_exchange *exchange, sm_job *job);
