#pragma once

#include "kernels/base/common.h"

/* The orientation in EXIF data, with or without the "Exif" prefix. Upright if there is none. */
int sm_exif_orientation(sm_bytes exif);
