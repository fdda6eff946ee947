/* The boxes of a HEIC, as the helper reads them; and a packed grid, as a subverted helper could
 * send it. */
#include "server/sandbox/helper/grid.h"
#include "tests/fuzz/fuzz.h"

static void check_grid(sm_bytes packed, sm_shape shown) {
    const sm_hevc_grid *g = (const sm_hevc_grid *)packed.data;
    sm_hevc_planes planes;
    for (int i = 0; i < g->columns * g->rows; i++) {
        const sm_bytes tile = sm_hevc_tile(g, i);
        REQUIRE(tile.size > 0 && tile.data > packed.data &&
                tile.data + tile.size <= packed.data + packed.size);
    }
    REQUIRE(g->left + shown.width <= g->columns * g->tile_width);
    REQUIRE(g->top + shown.height <= g->rows * g->tile_height);
    sm_hevc_choose_factors(&planes, g, (sm_hevc_coding){0});
    sm_hevc_make_blank((uint8_t[SM_HEVC_LONGEST_BLANK]){0}, g->tile_width, g->tile_height);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const sm_shape whole = {300, 150, 3, SM_U8, false};
    const sm_bytes file = {fuzz_copy((sm_bytes){data, size}), size};
    if (sm_hevc_is_grid(file, whole))
        check_grid(file, whole);
    for (uint32_t item = 1; item <= 3; item++) {
        sm_framing f;
        sm_buffer packed = {0};
        if (sm_read_framing(file, item, whole.width, whole.height, &f) &&
            sm_pack_grid(file, item, &f, &packed))
            check_grid(sm_buffer_bytes(&packed), (sm_shape){.width = f.width, f.height});
        sm_buffer_free(&packed);
    }
    sm_has_only_greys(file);
    sm_hide_transforms((uint8_t *)file.data, size);
    free((void *)file.data);
    return 0;
}
