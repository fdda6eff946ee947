#include "server/codecs/foreign.h"

#include <string.h>

#include "kernels/base/bytes.h"

#define SIGNATURE(offset, literal) offset, literal, sizeof(literal) - 1

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *description;
} signatures[] = {
    {SIGNATURE(4, "ftyp"), "an MP4 or QuickTime video"},
    {SIGNATURE(4, "jP  "), "a JPEG 2000 image"},
    {SIGNATURE(0, "v/1\1"), "an OpenEXR image"},
    {SIGNATURE(0, "%PDF"), "a PDF document"},
    {SIGNATURE(0, "PK\3\4"), "a zip archive"},
    {SIGNATURE(0, "\x1f\x8b"), "gzip-compressed"},
    {SIGNATURE(0, "\x89PNG"), "a PNG that was altered as if it were text"},
    {SIGNATURE(0, "iVBORw0KGg"), "a PNG in base64, which belongs in a JSON body"},
    {SIGNATURE(0, "/9j/"), "a JPEG in base64, which belongs in a JSON body"},
    {SIGNATURE(0, "data:"), "a data URL, which belongs in a JSON body"},
    {SIGNATURE(0, "http"), "a URL, which the server never fetches"},
};

const char *sm_describe_foreign(sm_bytes file) {
    if (file.size == 0)
        return "empty";
    for (int i = 0; i < SM_COUNT(signatures); i++)
        if (file.size >= signatures[i].offset + signatures[i].size &&
            memcmp(file.data + signatures[i].offset, signatures[i].bytes, signatures[i].size) == 0)
            return signatures[i].description;

    char start[1024] = {0};
    const size_t size = SM_MIN(file.size, sizeof start - 1);
    memcpy(start, file.data, size);
    if (sm_has_at(file, 0, "--") && strcasestr(start, "content-disposition"))
        return "a multipart body, which needs its own Content-Type";
    if (size < 256 && !strchr(start, '\n') &&
        (strcasestr(start, ".jp") || strcasestr(start, ".png")))
        return "text that looks like a file's name (curl needs an @ before that)";
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)start[i] < '\t')
            return "in no known image format";
    if (strcasestr(start, "<html") || strcasestr(start, "<!doctype html"))
        return "an HTML page";
    if (strcasestr(start, "<svg"))
        return "an SVG drawing";
    return strstr(start, "<?xml") ? "an XML document" : "text";
}
