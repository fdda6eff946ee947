/* Level 0 is one pixel, and each next level is twice the size, up to the mosaic's own. A level is
 * cut into pieces, and each piece into JPEGs. A piece of the last level is drawn; any other is made
 * of the four below it, halved. That goes depth first, so each level holds one piece at a time. */
#include "server/pipeline/pyramid.h"

#include <stdio.h>

#include "kernels/ops/mosaic/drawing.h"
#include "kernels/runtime/cpu/parallel.h"
#include "server/codecs/device.h"

enum { TILE = SM_PYRAMID_TILE, TILES_ACROSS = 4, PIECE = TILES_ACROSS * TILE };
enum { PIECE_TILES = TILES_ACROSS * TILES_ACROSS };
enum { MOST_MEGAPIXELS = 2000, MOST_MEGABYTES = 1500 };
enum { TILE_HEADERS = 1024 /* the JPEG's and the zip's */, ROOM_FOR_PAGE = 64 << 10 };

static int last_level_of(sm_shape mosaic) {
    int level = 0;
    while (1 << level < SM_MAX(mosaic.width, mosaic.height))
        level++;
    return level;
}

static sm_shape halved(sm_shape shape, int times) {
    shape.width = SM_CEIL_DIV(shape.width, 1 << times);
    shape.height = SM_CEIL_DIV(shape.height, 1 << times);
    return shape;
}

/* The square of `side` at a corner, as far as it lies within a shape. */
static sm_rectangle square_in(sm_shape shape, int x, int y, int side) {
    return (sm_rectangle){x, y, SM_MIN(side, shape.width - x), SM_MIN(side, shape.height - y)};
}

static sm_shape shape_of(sm_rectangle r) {
    return (sm_shape){r.width, r.height, 3, SM_U8, false};
}

static int tile_count(sm_shape shape) {
    return SM_CEIL_DIV(shape.width, TILE) * SM_CEIL_DIV(shape.height, TILE);
}

/* The plan */

static bool check_mosaic(const sm_call *call, sm_error *error) {
    const sm_shape shape = call->output.shape;
    if (call->op->set_kind != &sm_tile_kind)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "format=dzi is for a mosaic, and the picture is made by `%s`; ask for "
                       "another format",
                       call->op->name);
    if (shape.alpha)
        return sm_fail(
            error, SM_BAD_PARAMETER,
            "format=dzi is made of JPEGs, which have no alpha; give an opaque `background`");
    return ((int64_t)shape.width * shape.height <= MOST_MEGAPIXELS * INT64_C(1000000) &&
            SM_MAX(shape.width, shape.height) <= SM_MAX_SIDE) ||
           sm_fail(error, SM_IMAGE_TOO_LARGE,
                   "the mosaic would be %dx%d, and format=dzi allows %d megapixels and %d a side; "
                   "give fewer `columns` or a smaller `tile_size`",
                   shape.width, shape.height, MOST_MEGAPIXELS, SM_MAX_SIDE);
}

/* The call is planned again, now that it is known not to draw. */
bool sm_plan_pyramid(sm_job *job, const sm_encoding *how) {
    enum { PASSES = 16 };
    sm_call *call = &sm_job_last(job)->call;
    call->result_only = true;
    if (!check_mosaic(call, &job->error) || !sm_call_plan(call, &job->error))
        return false;
    job->pyramid.encoding = *how;
    job->work += PASSES * (double)sm_image_size(call->output.shape);
    return true;
}

/* The most that the JPEGs may take in the zip. Encoding holds a file twice over. */
static size_t room_for_tiles(const sm_job *job) {
    const sm_shape mosaic = sm_job_last(job)->call.output.shape;
    size_t room = 0;
    for (int i = 0; i <= last_level_of(mosaic); i++)
        room += sm_encoding_memory(&sm_jpeg, halved(mosaic, i), &job->pyramid.encoding) / 2 +
                (size_t)tile_count(halved(mosaic, i)) * TILE_HEADERS;
    return SM_MIN(room, MOST_MEGABYTES * (size_t)1000000);
}

sm_memory sm_pyramid_memory(const sm_job *job, const sm_backend *backend) {
    sm_call call = sm_job_last(job)->call;
    const sm_mosaic_plan plan = sm_mosaic_plan_of(&call);
    const sm_shape mosaic = call.output.shape, piece = shape_of(square_in(mosaic, 0, 0, PIECE)),
                   tile = shape_of(square_in(mosaic, 0, 0, TILE));
    const sm_encoding *how = &job->pyramid.encoding;
    call.scratch = call.host_scratch = 0;
    sm_size_drawing(&call, &plan, (sm_extent){PIECE, PIECE});
    sm_memory memory = {call.host_scratch + room_for_tiles(job) + ROOM_FOR_PAGE +
                            sm_image_size(piece) +
                            tile_count(piece) * sm_encoding_memory(&sm_jpeg, tile, how),
                        call.scratch};
    for (int i = 0; i <= last_level_of(mosaic); i++) {
        memory.host += (size_t)tile_count(halved(mosaic, i)) * TILE_HEADERS; /* the zip's index */
        memory.device += sm_image_size(shape_of(square_in(halved(mosaic, i), 0, 0, PIECE)));
    }
    if (sm_device_writes(backend, &sm_jpeg, tile, how))
        memory.device += sm_device_encoding_scratch(backend, &sm_jpeg, tile);
    return memory;
}

/* A piece's JPEGs */

typedef struct {
    sm_lane *lane;
    sm_zip *zip;
    size_t room;
    sm_encoding encoding;
    sm_shape mosaic;
    int last_level;
    sm_drawing drawing;
    double drawn; /* as a share of the mosaic */
} pyramid;

typedef struct {
    const pyramid *pyramid;
    sm_image piece; /* on the host, if any file is left to that */
    int count;
    struct {
        sm_rectangle part;
        sm_buffer file;
        sm_error error;
    } tiles[PIECE_TILES];
} cutting;

/* Returns how many are left to the host. */
static int encode_on_device(cutting *c, const sm_image *piece) {
    sm_lane *lane = c->pyramid->lane;
    const sm_encoding *how = &c->pyramid->encoding;
    int left = 0;
    for (int i = 0; i < c->count; i++) {
        const sm_image tile = sm_part_of(piece, c->tiles[i].part);
        left += !sm_device_writes(lane->backend, &sm_jpeg, tile.shape, how) ||
                !sm_device_encode(lane, &sm_jpeg, &tile, how, &c->tiles[i].file);
    }
    return left;
}

static void encode_tile(void *context, int index, int slot) {
    (void)slot;
    cutting *c = context;
    const sm_image tile = sm_part_of(&c->piece, c->tiles[index].part);
    if (!c->tiles[index].file.data)
        sm_encode(&sm_jpeg, &tile, &c->pyramid->encoding, &c->tiles[index].file,
                  &c->tiles[index].error);
}

static void encode_on_host(cutting *c, const sm_image *piece) {
    sm_lane *lane = c->pyramid->lane;
    sm_image copy = {0};
    if (!lane->backend->uses_host_memory && sm_lane_ok(lane))
        sm_lane_export(lane, &copy, piece);
    c->piece = copy.data ? copy : *piece;
    if (sm_lane_wait(lane))
        sm_parallel(c->count, encode_tile, c);
    sm_image_free(&copy);
    for (int i = 0; i < c->count && sm_lane_ok(lane); i++)
        lane->error = c->tiles[i].error;
}

static bool add_tile(const pyramid *p, int level, int x, int y, sm_bytes file) {
    char name[64];
    snprintf(name, sizeof name, "mosaic_files/%d/%d_%d.jpeg", level, x / TILE, y / TILE);
    if (sm_zip_size(p->zip) + file.size + TILE_HEADERS > p->room)
        return sm_fail(&p->lane->error, SM_IMAGE_TOO_LARGE,
                       "the pyramid would take over the %zu MB allowed; give a lower `quality`, or "
                       "make the mosaic smaller",
                       p->room / 1000000);
    return sm_zip_add(p->zip, name, file, NULL) || sm_fail_memory(&p->lane->error);
}

static void write_tiles(const pyramid *p, const sm_image *piece, int level, sm_point at) {
    cutting c = {.pyramid = p};
    for (int y = 0; y < piece->shape.height; y += TILE)
        for (int x = 0; x < piece->shape.width; x += TILE)
            c.tiles[c.count++].part = square_in(piece->shape, x, y, TILE);
    if (encode_on_device(&c, piece) > 0)
        encode_on_host(&c, piece);
    sm_lane_wait(p->lane);
    for (int i = 0; i < c.count; i++) {
        if (sm_lane_ok(p->lane))
            add_tile(p, level, at.x + c.tiles[i].part.x, at.y + c.tiles[i].part.y,
                     sm_buffer_bytes(&c.tiles[i].file));
        sm_buffer_free(&c.tiles[i].file);
    }
}

/* The pieces */

static void draw_piece(pyramid *p, const sm_image *piece, sm_point at) {
    sm_draw_part(&p->drawing, piece, at);
    p->drawn +=
        (double)piece->shape.width * piece->shape.height / p->mosaic.width / p->mosaic.height;
    sm_progress_report(p->lane->cancel, SM_CHOOSING_SHARE + (1 - SM_CHOOSING_SHARE) * p->drawn);
}

/* Makes the piece of a level that begins `at`, if the level reaches there, with all below it. Half
 * of it goes into its quarter of `above`, unless that is NULL. */
static void make_piece(pyramid *p, int level, sm_point at, const sm_image *above) {
    const sm_shape shape =
        shape_of(square_in(halved(p->mosaic, p->last_level - level), at.x, at.y, PIECE));
    sm_image piece;
    if (SM_MIN(shape.width, shape.height) <= 0 || !sm_lane_go_on(p->lane) ||
        !sm_lane_image(p->lane, &piece, shape))
        return;
    if (level == p->last_level)
        draw_piece(p, &piece, at);
    for (int i = 0; level < p->last_level && i < 4; i++)
        make_piece(p, level + 1, (sm_point){2 * at.x + i % 2 * PIECE, 2 * at.y + i / 2 * PIECE},
                   &piece);
    if (above && sm_lane_ok(p->lane))
        sm_halve_part(p->lane, above, (sm_point){at.x / 2 % PIECE, at.y / 2 % PIECE}, &piece);
    if (sm_lane_ok(p->lane))
        write_tiles(p, &piece, level, at);
    sm_lane_free(p->lane, piece.data);
}

static bool add_description(sm_zip *zip, sm_shape mosaic) {
    char text[256];
    const int size =
        snprintf(text, sizeof text,
                 "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                 "<Image xmlns=\"http://schemas.microsoft.com/deepzoom/2008\" Format=\"jpeg\" "
                 "Overlap=\"0\" TileSize=\"%d\">\n  <Size Width=\"%d\" Height=\"%d\"/>\n</Image>\n",
                 TILE, mosaic.width, mosaic.height);
    return sm_zip_add(zip, "mosaic.dzi", (sm_bytes){(const uint8_t *)text, size}, NULL);
}

void sm_make_pyramid(sm_job *job, sm_lane *lane) {
    const sm_call *call = &sm_job_last(job)->call;
    const sm_shape mosaic = call->output.shape;
    const uint64_t mark = sm_lane_mark(lane);
    pyramid p = {lane, .room = room_for_tiles(job), job->pyramid.encoding, mosaic,
                 .last_level = last_level_of(mosaic)};
    p.encoding.cancel = lane->cancel;
    p.zip = job->pyramid.zip = sm_zip_open(p.room + call->text + ROOM_FOR_PAGE);
    if (!p.zip || !add_description(p.zip, mosaic))
        (void)sm_fail_memory(&lane->error);
    else if (sm_open_drawing(&p.drawing, call, lane, (sm_extent){PIECE, PIECE}))
        make_piece(&p, 0, (sm_point){0, 0}, NULL);
    sm_close_drawing(&p.drawing);
    sm_lane_release(lane, mark);
}
