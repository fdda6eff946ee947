/* The orientation, resolution, colour, time and camera in EXIF data, and in the same tags of a
 * TIFF. What the header has from elsewhere in the file comes first: see stated.h. */
#pragma once

#include "server/codecs/codec.h"
#include "server/codecs/directory.h"

/* With or without the "Exif" prefix. It may be empty. */
void sm_read_exif(sm_bytes exif, sm_header *header);

/* As HEIF and JPEG XL hold it: after four bytes that say how many more to skip. */
void sm_read_boxed_exif(sm_bytes box, sm_header *header);

void sm_read_exif_directory(const sm_directory *directory, sm_header *header);
