/* What the parts of the WebP codec share. */
#pragma once

#include "server/codecs/codec.h"

enum { SM_WEBP_LOSSLESS = 100 }; /* the quality that means so */

extern const sm_device_codec sm_webp_on_cuda;
