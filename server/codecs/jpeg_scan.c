/* Which JPEGs the device's decoder takes, and their headers in its terms. libjpeg reads those, so
 * the two decoders can't disagree about them. */
#include <string.h>

#include "kernels/codecs/jpeg/read/progressive.h"
#include "server/codecs/jpeg.h"

enum { NARROWEST = 5 }; /* libjpeg doesn't interpolate chroma that is two samples wide */

static bool has_codes(j_decompress_ptr jpeg, const jpeg_component_info *c) {
    return (unsigned)c->dc_tbl_no < NUM_HUFF_TBLS && jpeg->dc_huff_tbl_ptrs[c->dc_tbl_no] &&
           (unsigned)c->ac_tbl_no < NUM_HUFF_TBLS && jpeg->ac_huff_tbl_ptrs[c->ac_tbl_no];
}

/* A progressive file's scans name their components, so there the names must differ. */
static bool suits_scans(j_decompress_ptr jpeg, int component) {
    const jpeg_component_info *c = &jpeg->comp_info[component];
    if (!jpeg->progressive_mode)
        return component < jpeg->comps_in_scan && jpeg->cur_comp_info[component] == c &&
               has_codes(jpeg, c);
    for (int other = 0; other < component; other++)
        if (jpeg->comp_info[other].component_id == c->component_id)
            return false;
    return true;
}

bool sm_jpeg_shrinks(j_decompress_ptr jpeg) {
    jpeg->scale_denom *= 2;
    jpeg_calc_output_dimensions(jpeg);
    jpeg->scale_denom /= 2;
    return jpeg->output_width < jpeg->image_width;
}

bool sm_jpeg_is_plain(j_decompress_ptr jpeg) {
    const bool grey = jpeg->jpeg_color_space == JCS_GRAYSCALE;
    if (jpeg->arith_code || jpeg->data_precision != 8 || jpeg->image_width < NARROWEST ||
        (!grey && jpeg->jpeg_color_space != JCS_YCbCr) || !sm_jpeg_shrinks(jpeg))
        return false;
    for (int i = 0; i < jpeg->num_components; i++) {
        const jpeg_component_info *c = &jpeg->comp_info[i];
        const int most = grey ? MAX_SAMP_FACTOR : i == 0 ? 2 : 1;
        if (!suits_scans(jpeg, i) || (unsigned)c->quant_tbl_no >= NUM_QUANT_TBLS ||
            !jpeg->quant_tbl_ptrs[c->quant_tbl_no] || c->h_samp_factor > most ||
            c->v_samp_factor > most)
            return false;
    }
    return true;
}

static void copy_code(sm_jpeg_code *to, const JHUFF_TBL *from) {
    memcpy(to->counts, from->bits, sizeof to->counts);
    memcpy(to->symbols, from->huffval, sizeof to->symbols);
}

static void copy_frame(sm_jpeg_frame *to, j_decompress_ptr jpeg) {
    const bool grey = jpeg->num_components == 1;
    *to = (sm_jpeg_frame){.width = (int)jpeg->image_width,
                          .height = (int)jpeg->image_height,
                          .orientation = SM_UPRIGHT,
                          .components = jpeg->num_components,
                          .across = grey ? 1 : jpeg->comp_info[0].h_samp_factor,
                          .down = grey ? 1 : jpeg->comp_info[0].v_samp_factor,
                          .restart_interval = (int)jpeg->restart_interval};
    for (int i = 0; i < jpeg->num_components; i++)
        memcpy(to->quantisers[i], jpeg->quant_tbl_ptrs[jpeg->comp_info[i].quant_tbl_no]->quantval,
               sizeof to->quantisers[i]);
}

static bool follow_plan(sm_jpeg_frame *frame, const sm_header *header) {
    frame->orientation = header->orientation;
    frame->halvings = header->halvings;
    return header->shape.width >= NARROWEST;
}

static void describe(j_decompress_ptr jpeg, void *context) {
    sm_jpeg_scan *scan = context;
    if (!sm_jpeg_is_plain(jpeg) || jpeg->progressive_mode)
        return;
    copy_frame(&scan->frame, jpeg);
    for (int i = 0; i < jpeg->num_components; i++) {
        const jpeg_component_info *c = &jpeg->comp_info[i];
        copy_code(&scan->codes[i][0], jpeg->dc_huff_tbl_ptrs[c->dc_tbl_no]);
        copy_code(&scan->codes[i][1], jpeg->ac_huff_tbl_ptrs[c->ac_tbl_no]);
    }
    scan->data = (sm_bytes){jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
}

bool sm_jpeg_read_scan(sm_bytes file, sm_jpeg_scan *scan) {
    sm_error ignored;
    scan->data = (sm_bytes){0};
    return sm_jpeg_with_header(file, describe, scan, &ignored) && scan->data.data;
}

bool sm_jpeg_read_scan_as_planned(sm_bytes file, const sm_header *header, sm_jpeg_scan *scan) {
    return sm_jpeg_read_scan(file, scan) && follow_plan(&scan->frame, header);
}

static void describe_first(j_decompress_ptr jpeg, void *context) {
    sm_jpeg_first_scan *first = context;
    copy_frame(&first->frame, jpeg);
    for (int i = 0; i < jpeg->num_components; i++)
        first->ids[i] = jpeg->comp_info[i].component_id;
    first->data = jpeg->src->next_input_byte;
}

bool sm_jpeg_index_as_planned(sm_bytes file, const sm_header *header, sm_buffer *to,
                              const sm_cancel_token *cancel) {
    sm_jpeg_first_scan first;
    sm_jpeg_script script;
    sm_error ignored;
    return sm_jpeg_with_header(file, describe_first, &first, &ignored) &&
           follow_plan(&first.frame, header) &&
           sm_jpeg_read_script(file, &first, &script, cancel) &&
           sm_jpeg_make_index(&script, to, cancel);
}
