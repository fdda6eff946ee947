#include "client/cli/folder.h"

#include <stdlib.h>
#include <string.h>

#include "client/cli/inputs.h"
#include "client/cli/output_list.h"
#include "client/cli/outputs.h"
#include "client/cli/terminal.h"

static bool is_nameless(const plan *p, size_t image) {
    return p->named_only || same(p->images.items[image].name, "-");
}

char *prefix_of(const plan *p, size_t image) {
    char *stem = stem_of(base_name(p->images.items[image].name));
    char *prefix = is_nameless(p, image) ? text_of("%s", "") : text_of("%s-", stem);
    free(stem);
    return prefix;
}

/* A result is named after its image, as DIR/photo.png. */
static bool name_result(const char *folder, plan *p, size_t image) {
    const char *name = p->images.items[image].name;
    if (is_nameless(p, image))
        return fail("%s has no name to give its result; use -o",
                    p->named_only ? "a pipeline without a FILE" : "stdin");
    char *stem = stem_of(base_name(name));
    char *file = text_of("%s.%s", stem, extension_for(format_for(name, p->format)));
    char *path = path_in(folder, "", file);
    list_add(&p->paths, name, path);
    free(path);
    free(file);
    free(stem);
    return true;
}

/* An output is named after its image and itself, as DIR/photo-small.png. The server has no say in
 * that, so clashes are found before anything is sent. */
static bool name_output(const session *s, plan *p, size_t image, size_t index) {
    const char *name = p->images.items[image].name;
    char *prefix = prefix_of(p, image);
    char *file = file_of_output(s->catalogue, p->steps, json_array_get(p->outputs, index),
                                format_for(name, p->format));
    char *path = path_in(s->options.given[OUTPUT_DIR], prefix, file);
    char *label = text_of("output %zu%s%s", index + 1, *prefix ? " of " : "", *prefix ? name : "");
    const bool ok = !strchr(file, '/') ||
                    fail("output %zu: `%s` has a slash; give it a name without", index + 1, file);
    list_add(&p->paths, label, path);
    free(label);
    free(path);
    free(file);
    free(prefix);
    return ok;
}

/* The folder comes before the last check, since a path such as new/.. leads nowhere without it. */
bool name_paths(const session *s, plan *p) {
    const char *folder = s->options.given[OUTPUT_DIR];
    bool ok = true;
    for (size_t image = 0; ok && image < p->images.count; image++) {
        ok = p->unpacks || name_result(folder, p, image);
        for (size_t i = 0; ok && p->unpacks && i < json_array_size(p->outputs); i++)
            ok = name_output(s, p, image, i);
    }
    return ok && check_distinct(&p->paths) && make_folder(folder) &&
           check_spared(&p->images, &p->paths);
}
