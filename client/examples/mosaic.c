/* cc mosaic.c $(pkg-config --cflags --libs smalti) && ./a.out URL photos.zip in.jpg out.png */
#include <smalti.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 5)
        return fprintf(stderr, "usage: %s URL TILES.zip PICTURE OUT.png\n", argv[0]), 2;
    smalti_client *client = smalti_client_new(argv[1]);
    smalti_request *request = smalti_request_op("mosaic");
    smalti_request_file(request, "tiles", argv[2], NULL);
    smalti_request_file(request, "image", argv[3], NULL);
    smalti_request_param(request, "columns", "40");
    smalti_reply *reply = smalti_send(client, request);
    const int failed = smalti_reply_save(reply, argv[4]) != 0;
    fprintf(stderr, "%s\n", failed ? smalti_reply_error(reply) : "done");
    smalti_reply_free(reply);
    smalti_request_free(request);
    smalti_client_free(client);
    return failed;
}
