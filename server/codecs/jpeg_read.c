/* Reading JPEG on the CPU. Its pixels are the definition that the device's decoder meets. */
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "server/codecs/colour.h"
#include "server/codecs/exif.h"
#include "server/codecs/jpeg.h"
#include "server/codecs/stated.h"

enum {
    EXIF_MARKER = JPEG_APP0 + 1,
    PROFILE_MARKER = JPEG_APP0 + 2,
    MOST_SCANS = 100, /* each costs a pass over the image; encoders write about 10 */
    MOST_MARKERS = 4096,
    LARGEST_UNIT = MAX_SAMP_FACTOR * DCTSIZE, /* to which the sides are padded */
    BATCH = 16,
};

static _Noreturn void refuse(j_decompress_ptr jpeg, sm_code code, const char *detail) {
    sm_error_set(((sm_jpeg_trap *)jpeg->err)->error, code, "%s", detail);
    sm_jpeg_escape((j_common_ptr)jpeg);
}

static _Noreturn void refuse_kind(j_decompress_ptr jpeg) {
    refuse(jpeg, SM_UNSUPPORTED_FORMAT,
           "this kind of JPEG cannot be read; send an ordinary 8-bit one");
}

/* libjpeg keeps saved markers in a list that it walks for each new one. */
static bool has_too_many_markers(sm_bytes file) {
    int count = 0;
    for (size_t at = 2; at + 4 <= file.size;) {
        const uint8_t *marker = file.data + at;
        if (marker[0] != 0xff || marker[1] == 0xff || marker[1] < 0xc0 || marker[1] >> 3 == 0x1a)
            at++; /* a stray byte, padding, or a marker without a length */
        else if (marker[1] == 0xda || ++count > MOST_MARKERS)
            break;
        else
            at += 2 + SM_MAX(sm_read_number(marker + 2, 2, true), 2);
    }
    return count > MOST_MARKERS;
}

bool sm_jpeg_with_header(sm_bytes file, void (*use)(j_decompress_ptr jpeg, void *context),
                         void *context, sm_error *error) {
    if (has_too_many_markers(file))
        return sm_fail(error, SM_DAMAGED_IMAGE, "the JPEG's header has over %d segments",
                       MOST_MARKERS);
    sm_jpeg_trap trap;
    struct jpeg_decompress_struct jpeg = {.err = sm_jpeg_set_trap(&trap, error)};
    if (setjmp(trap.escape)) {
        jpeg_destroy_decompress(&jpeg);
        return false;
    }
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, file.data, file.size);
    jpeg_save_markers(&jpeg, EXIF_MARKER, 0xffff);
    jpeg_save_markers(&jpeg, PROFILE_MARKER, 0xffff);
    jpeg_read_header(&jpeg, TRUE);
    jpeg_save_markers(&jpeg, EXIF_MARKER, 0);
    jpeg_save_markers(&jpeg, PROFILE_MARKER, 0);
    use(&jpeg, context);
    jpeg_destroy_decompress(&jpeg);
    return true;
}

static sm_bytes exif_of(j_decompress_ptr jpeg) {
    for (jpeg_saved_marker_ptr m = jpeg->marker_list; m; m = m->next) {
        const sm_bytes data = {m->data, m->data_length};
        if (m->marker == EXIF_MARKER && sm_has_at(data, 0, "Exif\0"))
            return data;
    }
    return (sm_bytes){0};
}

static void read_statements(j_decompress_ptr jpeg, sm_header *header) {
    JOCTET *profile;
    unsigned size;
    if (jpeg_read_icc_profile(jpeg, &profile, &size)) {
        const bool kept = sm_buffer_append(&header->profile, profile, size);
        free(profile);
        if (!kept)
            refuse(jpeg, SM_OUT_OF_MEMORY, "the server is out of memory; try again later");
    }
    header->is_srgb = jpeg->out_color_space == JCS_CMYK;
    if (jpeg->density_unit == SM_JFIF_INCH || jpeg->density_unit == SM_JFIF_CENTIMETRE)
        sm_state_resolution(header, jpeg->X_density, jpeg->Y_density,
                            jpeg->density_unit == SM_JFIF_INCH ? SM_INCH : SM_CENTIMETRE);
    sm_read_exif(exif_of(jpeg), header);
}

static void describe(j_decompress_ptr jpeg, void *context) {
    sm_header *header = context;
    if (jpeg->out_color_space == JCS_UNKNOWN)
        refuse(jpeg, SM_UNSUPPORTED_FORMAT, "the JPEG is neither grey, colour nor CMYK");
    if (jpeg->data_precision != 8)
        refuse_kind(jpeg);
    header->shape = (sm_shape){(int)jpeg->image_width, (int)jpeg->image_height,
                               jpeg->num_components == 1 ? 1 : 3, SM_U8, false};
    header->shrinks = sm_jpeg_shrinks(jpeg);
    header->density =
        jpeg->arith_code ? 0 : 16 * 8 * DCTSIZE2; /* a bit for a block of up to 32x32 */
    header->inks = jpeg->out_color_space == JCS_CMYK ? SM_INVERTED_INKS : SM_NO_INKS;
    header->plain = sm_jpeg_is_plain(jpeg);
    header->needs_preparing = jpeg->progressive_mode;
    header->scratch =
        (size_t)(jpeg->image_width + LARGEST_UNIT) * (jpeg->image_height + LARGEST_UNIT) *
        jpeg->num_components *
        (jpeg_has_multiple_scans(jpeg) * sizeof(JCOEF) + (jpeg->out_color_space == JCS_CMYK));
    read_statements(jpeg, header);
}

bool sm_jpeg_probe(sm_bytes file, sm_header *header, sm_error *error) {
    return sm_jpeg_with_header(file, describe, header, error);
}

/* Counts the scans, and notes which components they have covered. libjpeg calls it for each row
 * of blocks. */
typedef struct {
    struct jpeg_progress_mgr manager;
    unsigned components;
} scan_count;

static void monitor_scans(j_common_ptr object) {
    j_decompress_ptr jpeg = (j_decompress_ptr)object;
    sm_jpeg_check_cancel(object);
    if (jpeg->input_scan_number > MOST_SCANS)
        refuse(jpeg, SM_IMAGE_TOO_LARGE, "the JPEG has over 100 scans; save it with fewer");
    for (int i = 0; i < jpeg->comps_in_scan; i++)
        ((scan_count *)jpeg->progress)->components |= 1U << jpeg->cur_comp_info[i]->component_index;
}

/* A file of several scans may stop cleanly between two. Encoders may leave out fine detail on
 * purpose, so missing bits are held against a file only if it lacks its end marker. */
static bool has_all_scans(j_decompress_ptr jpeg, const scan_count *scans, bool ran_out) {
    if (scans->components != (1U << jpeg->num_components) - 1)
        return false;
    for (int c = 0; ran_out && jpeg->progressive_mode && c < jpeg->num_components; c++)
        for (int k = 0; k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    return true;
}

static void read_rows(j_decompress_ptr jpeg, const sm_image *to) {
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[BATCH];
        const int count = (int)SM_MIN(BATCH, jpeg->output_height - jpeg->output_scanline);
        for (int i = 0; i < count; i++)
            rows[i] = sm_row(to, (int)jpeg->output_scanline + i);
        jpeg_read_scanlines(jpeg, rows, count);
    }
}

typedef struct {
    sm_bytes file;
    int halvings;
    const sm_image *to;
    const sm_cancel_token *cancel;
    scan_count scans;
    sm_image inks;
    JOCTET *profile;
} decoding;

/* A file with Adobe's marker stores 255 for no ink. Those without it are rare, and do as well. */
static void read_inks(j_decompress_ptr jpeg, decoding *d) {
    unsigned size = 0;
    sm_shape shape = d->to->shape;
    shape.channels = 4;
    if (!sm_image_alloc(&d->inks, shape, ((sm_jpeg_trap *)jpeg->err)->error))
        sm_jpeg_escape((j_common_ptr)jpeg);
    jpeg_read_icc_profile(jpeg, &d->profile, &size);
    read_rows(jpeg, &d->inks);
    if (!sm_convert_to_srgb(d->to, &d->inks, true, (sm_bytes){d->profile, size}, d->cancel,
                            ((sm_jpeg_trap *)jpeg->err)->error))
        sm_jpeg_escape((j_common_ptr)jpeg);
}

/* An interrupted download can leave a file at its full size, with zeros for the rest. Those decode
 * without complaint. libjpeg reads a few bytes ahead, so a little of them proves nothing. */
static bool has_read_zero_tail(j_decompress_ptr jpeg, sm_bytes file) {
    enum { READ_AHEAD = 16 };
    const size_t at =
        SM_MIN((uintptr_t)jpeg->src->next_input_byte - (uintptr_t)file.data, file.size);
    size_t end = file.size;
    while (end > 0 && file.data[end - 1] == 0)
        end--;
    return at > end + READ_AHEAD;
}

/* What libjpeg is about to write must be what the buffer was made for. */
static void check_output(j_decompress_ptr jpeg, sm_shape shape) {
    const int channels = jpeg->out_color_space == JCS_CMYK ? 4 : shape.channels;
    if (jpeg->output_width != (unsigned)shape.width ||
        jpeg->output_height != (unsigned)shape.height || jpeg->output_components != channels ||
        jpeg->data_precision != 8)
        refuse_kind(jpeg);
}

static void read_pixels(j_decompress_ptr jpeg, void *context) {
    decoding *d = context;
    ((sm_jpeg_trap *)jpeg->err)->cancel = d->cancel;
    jpeg->progress = &d->scans.manager;
    monitor_scans((j_common_ptr)jpeg);
    jpeg->scale_denom <<= d->halvings;
    jpeg_start_decompress(jpeg);
    check_output(jpeg, d->to->shape);
    /* At the end of its input the source moves on to an end marker of its own. */
    const bool ran_out =
        (uintptr_t)jpeg->src->next_input_byte - (uintptr_t)d->file.data > d->file.size;
    if (!has_all_scans(jpeg, &d->scans, ran_out))
        refuse(jpeg, SM_DAMAGED_IMAGE, "the JPEG ends before its last scan; send the whole file");
    if (jpeg->output_components != d->to->shape.channels)
        read_inks(jpeg, d);
    else
        read_rows(jpeg, d->to);
    if (has_read_zero_tail(jpeg, d->file))
        refuse(jpeg, SM_DAMAGED_IMAGE,
               "the JPEG ends early, and zeros fill the rest; send the whole file");
}

bool sm_jpeg_decode(sm_bytes file, const sm_header *header, const sm_image *to,
                    const sm_cancel_token *cancel, sm_error *error) {
    decoding d = {file, header->halvings, to, cancel,
                  .scans.manager.progress_monitor = monitor_scans};
    const bool ok = sm_jpeg_with_header(file, read_pixels, &d, error);
    sm_image_free(&d.inks);
    free(d.profile);
    return ok;
}
