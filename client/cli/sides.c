#include "client/cli/sides.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/collection.h"
#include "client/cli/inputs.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

/* A file on one side alone is never sent, so its name has to tell. */
static bool is_picture(const char *path) {
    static const char *const extensions[] = {"avif", "bmp", "gif", "heic", "heif", "jpeg",
                                             "jpg",  "jxl", "pbm", "pgm",  "png",  "pnm",
                                             "ppm",  "psd", "tga", "tif",  "tiff", "webp"};
    return has_extension(path, extensions, COUNT(extensions));
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const pair *)a)->name, ((const pair *)b)->name);
}

/* What cannot be read is trouble, since a test must not pass for lack of its pictures. */
bool list_folder(list *pictures, const char *folder) {
    list files = {0}, skipped = {0};
    bool ok = is_folder(folder) ? add_tree(&files, &skipped, folder)
                                : fail("%s is no folder; a folder is compared with a folder or a "
                                       "collection, and a file with a file",
                                       folder);
    for (const pair *file = files.items; file < files.items + files.count; file++) {
        if (is_picture(file->value))
            list_add(pictures, path_below(folder, file->value), file->value);
    }
    for (size_t i = 0; i < skipped.count; i++)
        if (*base_name(skipped.items[i].name) != '.' &&
            (is_picture(skipped.items[i].name) || is_folder(skipped.items[i].name)))
            ok = fail("cannot compare %s: %s", skipped.items[i].name, skipped.items[i].value);
    if (pictures->count > 0)
        qsort(pictures->items, pictures->count, sizeof *pictures->items, by_name);
    list_clear(&files);
    list_clear(&skipped);
    return ok;
}

bool list_collection(list *pictures, const session *s, const char *collection, bool may_lack) {
    json_t *images = fetch_image_list(s, collection, NULL, may_lack);
    const bool ok = images;
    for (size_t i = 0; i < json_array_size(images); i++) {
        const char *key = string_at(json_array_get(images, i), "key");
        char *reference = text_of("%s/%s", collection, key);
        if (is_picture(key) && *key != '.' && !strstr(key, "/.")) /* as in a folder */
            list_add(pictures, key, reference);
        free(reference);
    }
    json_decref(images);
    return ok;
}

bool check_as_keys(const list *pictures) {
    bool ok = true;
    for (const pair *file = pictures->items; file < pictures->items + pictures->count; file++) {
        json_t *key = json_string(file->name);
        ok &= key || fail("the name %s is not UTF-8, as a key must be; rename it", file->value);
        json_decref(key);
    }
    return ok;
}
