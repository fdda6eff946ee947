/* The system's libheif, which is loaded at run time. So a bundle brings no HEVC decoder, whose
 * patents are licensed apart, and a newer libheif serves without a new build. */
#pragma once

#include <libheif/heif.h>

#include "kernels/base/error.h"

/* clang-format off */
#define SM_EACH_HEIF_FUNCTION(X) \
    X(get_version) X(get_version_number) X(context_alloc) X(context_free) \
    X(context_read_from_memory_without_copy) X(context_set_max_decoding_threads) \
    X(context_get_primary_image_ID) X(context_get_list_of_top_level_image_IDs) \
    X(context_get_image_handle) X(image_handle_release) X(image_handle_get_width) \
    X(image_handle_get_height) X(image_handle_has_alpha_channel) \
    X(image_handle_is_premultiplied_alpha) X(image_handle_get_luma_bits_per_pixel) \
    X(image_handle_get_raw_color_profile_size) X(image_handle_get_raw_color_profile) \
    X(image_handle_get_nclx_color_profile) X(image_handle_get_list_of_metadata_block_IDs) \
    X(image_handle_get_metadata_size) X(image_handle_get_metadata) X(nclx_color_profile_alloc) \
    X(nclx_color_profile_free) X(decoding_options_alloc) X(decode_image) X(image_get_width) \
    X(image_get_height) X(image_get_bits_per_pixel_range) X(image_get_plane_readonly) \
    X(image_create) X(image_add_plane) X(image_get_plane) X(image_set_raw_color_profile) \
    X(image_set_nclx_color_profile) X(encoding_options_alloc) X(context_get_encoder_for_format) \
    X(encoder_set_lossy_quality) X(encoder_set_parameter) X(context_encode_image) \
    X(context_write) X(have_decoder_for_format) X(init)
/* clang-format on */

#define SM_POINTER(name) __typeof__(heif_##name) *(name);
extern struct sm_libheif { SM_EACH_HEIF_FUNCTION(SM_POINTER) } libheif;
#undef SM_POINTER

/* Loads its plugins too. */
void sm_load_libheif(void);

/* Fails if it is not there. `title` is the format that needs it. */
bool sm_check_libheif(const char *title, sm_error *error);
