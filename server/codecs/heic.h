/* HEIC on a GPU's video decoder. */
#pragma once

#include "server/codecs/codec.h"

/* The setting video_decoder. It is set once, before any device is opened. */
extern bool sm_uses_video_decoder;

extern const sm_device_codec sm_heic_on_cuda;
