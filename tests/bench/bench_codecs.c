/* The device's codecs alone: pictures a second on several streams, each with a thread of its own.
 * Reading starts from the file in host memory, and writing ends with one there. What is read is
 * first checked against libjpeg-turbo, and so is a JPEG; a PNG is read back.
 *
 *     bench_codecs JPEG [MILLISECONDS] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/base/clock.h"
#include "server/codecs/device.h"
#include "tests/bench/nvjpeg_cuda.h"
#include "tests/support/rig.h"

enum { MOST_STREAMS = 16 };

static struct {
    sm_bytes file;
    sm_header header;
    sm_image expected;
    sm_buffer jpeg;
    double duration;
} input;

typedef struct {
    sm_lane lane;
    const sm_codec *codec; /* NULL to read */
    sm_image image;
    sm_buffer file;
    pthread_t thread;
    double rate;
} stream;

static void read_once(stream *s) {
    uint64_t *declined = s->lane.mailbox->declined;
    sm_lane_reset(&s->lane);
    if (!sm_device_decode(&s->lane, input.file, &input.header, &s->image, declined) ||
        !sm_lane_wait(&s->lane) || *declined)
        rig_die("the device declines the file: %s", s->lane.error.detail);
}

static void write_once(stream *s) {
    if (!sm_device_encode(&s->lane, s->codec, &s->image, &(sm_encoding){.quality = 85}, &s->file) ||
        !sm_lane_wait(&s->lane))
        rig_die("the device declines to write: %s", s->lane.error.detail);
}

static void *work(void *context) {
    stream *s = context;
    const double start = sm_now();
    int count = 0;
    do {
        sm_buffer_free(&s->file);
        (s->codec ? write_once : read_once)(s);
        count++;
    } while (sm_now() < start + input.duration);
    s->rate = 1e3 * count / (sm_now() - start);
    return NULL;
}

static void *work_by_nvjpeg(void *context) {
    stream *s = context;
    s->rate = nvjpeg_writing_rate(&s->lane, &s->image, input.duration);
    return NULL;
}

static void check(sm_image *actual) {
    for (int y = 0; y < actual->shape.height; y++)
        if (memcmp(sm_row(actual, y), sm_row(&input.expected, y), sm_row_size(actual->shape)) != 0)
            rig_die("row %d is wrong", y);
    sm_image_free(actual);
}

static void prepare(stream *s, const sm_device *device) {
    sm_image back;
    sm_header header;
    if (!sm_lane_open(&s->lane, device, 192 * SM_MIB))
        rig_die("%s", s->lane.error.detail);
    read_once(s);
    sm_lane_export(&s->lane, &back, &s->image);
    sm_lane_wait(&s->lane);
    check(&back);
    sm_buffer_free(&s->file);
    s->codec = &sm_png;
    write_once(s);
    if (!sm_probe(sm_buffer_bytes(&s->file), SIZE_MAX, &header, &s->lane.error) ||
        !sm_decode(sm_buffer_bytes(&s->file), &header, &back, NULL, &s->lane.error))
        rig_die("%s", s->lane.error.detail);
    check(&back);
    sm_buffer_free(&s->file);
    s->codec = &sm_jpeg;
    write_once(s);
    if (s->file.size != input.jpeg.size || memcmp(s->file.data, input.jpeg.data, s->file.size) != 0)
        rig_die("the JPEG is not libjpeg-turbo's");
}

static double rate_of(stream *streams, int count, void *(*task)(void *), const sm_codec *codec) {
    double rate = 0;
    for (stream *s = streams; s < streams + count; s++) {
        s->codec = codec;
        pthread_create(&s->thread, NULL, task, s);
    }
    for (stream *s = streams; s < streams + count; s++) {
        pthread_join(s->thread, NULL);
        rate += s->rate;
    }
    return rate;
}

int main(int argc, char **argv) {
    static stream streams[MOST_STREAMS];
    const sm_codec *const tasks[] = {NULL, &sm_png, &sm_jpeg};
    rig gpu;
    sm_error error;
    if (argc < 2)
        rig_die("usage: bench_codecs JPEG [MILLISECONDS]");
    sm_host_open(512 * SM_MIB, &error);
    rig_open(&gpu, sm_cuda_backend(), 0);
    input.file = rig_read_file(argv[1]);
    input.duration = argc > 2 ? strtod(argv[2], NULL) : 400;
    if (!sm_probe(input.file, SIZE_MAX, &input.header, &error) ||
        !sm_decode(input.file, &input.header, &input.expected, NULL, &error) ||
        !sm_encode(&sm_jpeg, &input.expected, &(sm_encoding){.quality = 85}, &input.jpeg, &error))
        rig_die("%s", error.detail);
    for (int i = 0; i < MOST_STREAMS; i++)
        prepare(&streams[i], &gpu.device);

    printf("%s; %s; pictures a second.\n\n", gpu.device.name, basename(argv[1]));
    printf("| streams | reading JPEG | writing PNG | writing JPEG | nvJPEG, writing |\n"
           "|--:|--:|--:|--:|--:|\n");
    const bool peer = input.header.shape.channels == 3 && nvjpeg_open();
    for (int count = 1; count <= MOST_STREAMS; count *= 4) {
        printf("| %d |", count);
        for (int i = 0; i < SM_COUNT(tasks); i++)
            printf(" %.0f |", rate_of(streams, count, work, tasks[i]));
        printf(peer ? " %.0f |\n" : " |\n",
               peer ? rate_of(streams, count, work_by_nvjpeg, NULL) : 0);
        fflush(stdout);
    }
    if (peer)
        printf("\nnvJPEG's hardware decoder reads %.0f, in batches.\n",
               nvjpeg_reading_rate(&gpu.lane, input.file, input.header.shape, input.duration));
    return 0;
}
