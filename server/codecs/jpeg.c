/* Writing JPEG on the CPU, and the codec's entry. */
#include "server/codecs/jpeg.h"

#include <jerror.h>
#include <math.h>

#include "kernels/base/bytes.h"
#include "server/codecs/stated.h"

typedef struct {
    struct jpeg_destination_mgr manager;
    sm_buffer *buffer;
    size_t expected;
} destination;

static void make_room(j_compress_ptr jpeg, size_t size) {
    sm_buffer *buffer = ((destination *)jpeg->dest)->buffer;
    if (!sm_buffer_reserve(buffer, buffer->size + size))
        ERREXIT1(jpeg, JERR_OUT_OF_MEMORY, 0);
    jpeg->dest->next_output_byte = buffer->data + buffer->size;
    jpeg->dest->free_in_buffer = buffer->capacity - buffer->size;
}

static void begin(j_compress_ptr jpeg) {
    make_room(jpeg, ((destination *)jpeg->dest)->expected + 4 * SM_KIB);
}

static boolean grow(j_compress_ptr jpeg) {
    sm_buffer *buffer = ((destination *)jpeg->dest)->buffer;
    buffer->size = buffer->capacity;
    make_room(jpeg, buffer->size);
    return TRUE;
}

static void end(j_compress_ptr jpeg) {
    sm_buffer *buffer = ((destination *)jpeg->dest)->buffer;
    buffer->size = buffer->capacity - jpeg->dest->free_in_buffer;
}

static double rounding_error(sm_resolution r, double unit) {
    return (fabs(remainder(r.x * unit, 1)) + fabs(remainder(r.y * unit, 1))) / unit;
}

/* JFIF has whole numbers of 16 bits, in either of two units. */
static void set_density(j_compress_ptr jpeg, sm_resolution r) {
    const bool metric = SM_MAX(r.x, r.y) > UINT16_MAX ||
                        rounding_error(r, SM_CENTIMETRE) + 0.01 < rounding_error(r, SM_INCH);
    const double unit = metric ? SM_CENTIMETRE : SM_INCH, x = round(r.x * unit),
                 y = round(r.y * unit);
    if (SM_MIN(x, y) < 1 || SM_MAX(x, y) > UINT16_MAX)
        return;
    jpeg->density_unit = metric ? SM_JFIF_CENTIMETRE : SM_JFIF_INCH;
    jpeg->X_density = (UINT16)x;
    jpeg->Y_density = (UINT16)y;
}

static void write_head(j_compress_ptr jpeg, sm_shape shape, const sm_encoding *how) {
    jpeg->image_width = shape.width;
    jpeg->image_height = shape.height;
    jpeg->input_components = shape.channels;
    jpeg->in_color_space = shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, how->quality, TRUE);
    if (how->full_chroma)
        jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    if (how->progressive)
        jpeg_simple_progression(jpeg);
    if (how->resolution.x > 0)
        set_density(jpeg, how->resolution);
    jpeg_start_compress(jpeg, TRUE);
    if (how->profile.size)
        jpeg_write_icc_profile(jpeg, how->profile.data, (unsigned)how->profile.size);
    jpeg_write_scanlines(jpeg, NULL, 0); /* the first call writes the tables */
}

static void write_pixels(j_compress_ptr jpeg, const sm_image *image) {
    for (int y = 0; y < image->shape.height; y++)
        jpeg_write_scanlines(jpeg, &(JSAMPROW){sm_row(image, y)}, 1);
    jpeg_finish_compress(jpeg);
}

/* An image without pixels gets only its headers. */
static bool encode(const sm_image *image, const sm_encoding *how, sm_buffer *to, sm_error *error) {
    sm_jpeg_trap trap;
    struct jpeg_compress_struct jpeg = {.err = sm_jpeg_set_trap(&trap, error)};
    struct jpeg_progress_mgr monitor = {.progress_monitor = sm_jpeg_check_cancel};
    destination sink = {
        {.init_destination = begin, .empty_output_buffer = grow, .term_destination = end},
        to,
        image->data ? (size_t)image->shape.width * image->shape.height / 2 : 0};
    if (setjmp(trap.escape)) {
        jpeg_destroy_compress(&jpeg);
        return false;
    }
    jpeg_create_compress(&jpeg);
    jpeg.dest = &sink.manager;
    jpeg.progress = &monitor;
    trap.cancel = how->cancel;
    write_head(&jpeg, image->shape, how);
    if (image->data)
        write_pixels(&jpeg, image);
    else
        end(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return true;
}

bool sm_jpeg_write_head(sm_shape shape, const sm_encoding *how, sm_jpeg_scan *scan, sm_buffer *to) {
    sm_error ignored;
    return encode(&(sm_image){.shape = shape}, how, to, &ignored) &&
           sm_jpeg_read_scan(sm_buffer_bytes(to), scan);
}

static bool recognises(sm_bytes file) {
    return sm_has_at(file, 0, "\xff\xd8\xff");
}

/* Noise takes up to a byte for a sample, and two at the highest qualities. The buffer is there
 * twice while it grows. A progressive file needs all its coefficients at once. */
static size_t encoding_memory(sm_shape shape, const sm_encoding *how) {
    const size_t blocks = (size_t)SM_CEIL_DIV(shape.width, 16) * SM_CEIL_DIV(shape.height, 16) *
                          (shape.channels == 1 ? 4
                           : how->full_chroma  ? 12
                                               : 6);
    return blocks * DCTSIZE2 * ((how->quality > 85 ? 4 : 2) + how->progressive * sizeof(JCOEF)) +
           64 * (size_t)shape.width + 64 * SM_KIB;
}

const sm_codec sm_jpeg = {
    .name = "jpeg",
    .title = "JPEG",
    .media_type = "image/jpeg",
    .extensions = {"jpg"},
    .dtypes = 1U << SM_U8,
    .profiles = SM_GREY_PROFILES | SM_RGB_PROFILES,
    .max_side = JPEG_MAX_DIMENSION,
    .recognises = recognises,
    .probe = sm_jpeg_probe,
    .decode = sm_jpeg_decode,
    .encode = encode,
    .encoding_memory = encoding_memory,
    .on_device = {[SM_CUDA] = SM_IF_CUDA(&sm_jpeg_on_cuda)},
};
