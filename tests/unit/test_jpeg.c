/* Fuzzes the device's JPEG decoder against libjpeg-turbo. Whatever it accepts must be a file that
 * libjpeg-turbo accepts, with the same pixels; and it must accept sound files.
 *
 *     test_jpeg [cpu|cuda]
 *
 * With `cpu` the threads' code runs in plain loops. SMALTI_TEST_TRIALS and SMALTI_TEST_SEED vary
 * the run. */
#include <stdlib.h>
#include <string.h>

#include "server/codecs/jpeg.h"
#include "tests/support/decoding.h"
#include "tests/support/guard.h"
#include "tests/support/jpeg_loops.h"
#include "tests/support/rig.h"

enum { MOST_PIXELS = 1 << 20, MUTANTS = 12 };

static void *zeroed(size_t count, size_t size) {
    void *block = calloc(count, size);
    if (!block)
        rig_die("out of memory");
    return block;
}

/* Files */

static void write_rows(j_compress_ptr jpeg) {
    const int size = (int)jpeg->image_width * jpeg->input_components;
    const int grain = 1 << rig_between(3, 8), slope = rig_between(0, 3);
    const bool has_flat_rows = rig_between(0, 1);
    uint8_t *row = zeroed(size, 1);
    for (int y = 0; y < (int)jpeg->image_height; y++) {
        const int noise = has_flat_rows && y / 24 % 2 ? 0 : grain - 1;
        for (int i = 0; i < size; i++)
            row[i] = (uint8_t)(slope * (y + i / (1 + i % 3)) + rig_between(0, noise));
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    free(row);
}

/* A component's AC in one or two bands, which may be refined. */
static int add_bands(jpeg_scan_info *scans, int count, int component) {
    const int split = rig_between(1, 63), shift = rig_between(0, 1) * rig_between(1, 2);
    const int lower = split < 63 && rig_between(0, 1) ? 0 : shift;
    scans[count++] = (jpeg_scan_info){1, {component}, 1, split, 0, lower};
    if (split < 63)
        scans[count++] = (jpeg_scan_info){1, {component}, split + 1, 63, 0, shift};
    for (int high = shift; high > 0; high--)
        scans[count++] =
            (jpeg_scan_info){1, {component}, lower ? 1 : split + 1, 63, high, high - 1};
    return count;
}

/* The DC of the first components comes together, and that of the others together too. */
static int add_dc(jpeg_scan_info *scans, int count, int components, int high, int low) {
    const int first = rig_between(1, components);
    scans[count++] = (jpeg_scan_info){first, {0, 1, 2}, 0, 0, high, low};
    if (first < components)
        scans[count++] = (jpeg_scan_info){components - first, {first, 2}, 0, 0, high, low};
    return count;
}

static void choose_script(j_compress_ptr jpeg, jpeg_scan_info *scans) {
    const int shift = rig_between(0, 1);
    int count = add_dc(scans, 0, jpeg->num_components, 0, shift);
    for (int c = 0; c < jpeg->num_components; c++)
        count = add_bands(scans, count, c);
    jpeg->scan_info = scans;
    jpeg->num_scans = shift ? add_dc(scans, count, jpeg->num_components, 1, 0) : count;
}

static sm_bytes random_file(void) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *data = NULL;
    unsigned long size = 0;
    const int side = rig_between(0, 5) ? 70 : 300;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &size);
    jpeg.image_width = rig_between(5, side);
    jpeg.image_height = rig_between(1, side);
    jpeg.input_components = rig_between(0, 3) ? 3 : 1;
    jpeg.in_color_space = jpeg.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, rig_between(5, 100), TRUE);
    jpeg.comp_info[0].h_samp_factor = rig_between(1, 2);
    jpeg.comp_info[0].v_samp_factor = rig_between(1, 2);
    jpeg.optimize_coding = rig_between(0, 1);
    jpeg.restart_interval = rig_between(0, 1) * rig_between(1, 1 << rig_between(0, 7));
    jpeg_scan_info scans[SM_JPEG_MOST_SCANS];
    if (rig_between(0, 1))
        choose_script(&jpeg, scans);
    jpeg_start_compress(&jpeg, TRUE);
    write_rows(&jpeg);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return (sm_bytes){data, size};
}

/* Changes the headers or the scan, or cuts a stretch out while the end marker stays. */
static sm_bytes mutant_of(sm_bytes file) {
    uint8_t *data = memcpy(zeroed(file.size, 1), file.data, file.size);
    int size = (int)file.size;
    for (int changes = rig_between(1, 3); changes > 0 && size > 8; changes--) {
        const int at = rig_between(2, rig_between(0, 2) ? size - 3 : SM_MIN(size - 3, 620));
        const int kind = rig_between(0, 5);
        if (kind < 2) {
            data[at] ^= 1 << rig_between(0, 7);
        } else if (kind < 4) {
            data[at] = (uint8_t)rig_random();
        } else if (kind == 4) {
            memset(data + at, rig_between(0, 1) * 0xfe, rig_between(1, SM_MIN(size - 2 - at, 200)));
        } else {
            const int end = rig_between(0, 1) ? size - 2 : rig_between(at, size - 2);
            memmove(data + at, data + end, size - end);
            size -= end - at;
        }
    }
    return (sm_bytes){data, size};
}

/* Trials */

static bool in_loops(sm_lane *lane, sm_bytes file, sm_header *header, const sm_image *to) {
    (void)lane;
    return jpeg_decode_in_loops(file, header, to);
}

/* `lane` is NULL for the loops. */
static bool try_file(sm_lane *lane, sm_bytes file) {
    return try_decoder(lane ? decode_on_lane : in_loops, lane, file, MOST_PIXELS);
}

int main(int argc, char **argv) {
    const bool cuda = argc > 1 && strcmp(argv[1], "cuda") == 0;
    const int files = rig_setting("SMALTI_TEST_TRIALS", 3) * (cuda ? 15 : 150);
    rig device;
    sm_lane *lane = cuda ? &device.lane : NULL;
    if (cuda) {
        rig_open(&device, sm_cuda_backend(), 0);
        guard_lane(lane);
    }
    rig_seed(rig_setting("SMALTI_TEST_SEED", 1));
    int sound = 0, mutants = 0;
    for (int i = 0; i < files; i++) {
        const sm_bytes file = random_file();
        sound += try_file(lane, file);
        for (int j = 0; j < MUTANTS; j++) {
            const sm_bytes mutant = mutant_of(file);
            mutants += try_file(lane, mutant);
            free((void *)mutant.data);
        }
        free((void *)file.data);
    }
    if (cuda)
        rig_close(&device);
    printf("%d of %d sound files and %d of %d mutated files agree; the rest were declined\n", sound,
           files, mutants, files * MUTANTS);
    return 10 * sound < 9 * files || mutants == 0;
}
