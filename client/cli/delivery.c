#include "client/cli/delivery.h"

#include <stdlib.h>

#include "client/cli/outputs.h"
#include "client/cli/session.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

/* Puts `file` first in an object. The rest stays as the server wrote it, to the last digit. */
static void say_labelled(const char *json, const char *file) {
    json_t *name = json_of_text(file);
    char *quoted = need(json_dumps(name, JSON_ENCODE_ANY));
    char *line = text_of("{\"file\":%s,%s", quoted, json + 1);
    say_json(line);
    free(line);
    free(quoted);
    json_decref(name);
}

bool deliver_json(const smalti_reply *reply, const char *file) {
    const char *json = smalti_reply_json(reply);
    if (!succeeded(reply, file))
        return false;
    if (!json)
        return fail("the result is not JSON; `job submit` takes --json");
    if (file && *json == '{')
        say_labelled(json, file);
    else
        say_json(json);
    return fflush(stdout) == 0; /* main explains a failure */
}

static bool print_bytes(const smalti_reply *reply) {
    size_t size;
    const void *body = smalti_reply_output_count(reply) > 0
                           ? smalti_reply_output_body(reply, 0, &size)
                           : smalti_reply_body(reply, &size);
    return check_picture_to_stdout() && fwrite(body, 1, size, stdout) == size &&
           fflush(stdout) == 0;
}

bool deliver(smalti_reply *reply, const char *output, const char *file) {
    const size_t count = smalti_reply_output_count(reply);
    if (!succeeded(reply, file))
        return false;
    if (count > 1)
        return fail("the result has %zu outputs; name a folder for them with -d", count);
    if (is_stdout(output))
        return count == 0 && smalti_reply_json(reply) ? deliver_json(reply, file)
                                                      : print_bytes(reply);
    if (count > 0)
        smalti_reply_output_save(reply, 0, output);
    else
        smalti_reply_save(reply, output);
    return succeeded(reply, file);
}

bool deliver_outputs(smalti_reply *reply, const pair *paths, size_t count, const char *file) {
    if (!smalti_reply_error(reply) && smalti_reply_output_count(reply) != count)
        return fail("the reply has %zu outputs, and not the %zu that were asked for",
                    smalti_reply_output_count(reply), count);
    for (size_t i = 0; i < count; i++)
        smalti_reply_output_save(reply, i, paths[i].value);
    return succeeded(reply, file);
}

bool warn_of_unused(smalti_reply *reply) {
    size_t count = 0;
    for (const char *name; (name = smalti_reply_unused(reply, count)); count++)
        complain("warning: no step or output uses the file `%s`", name);
    return count > 0;
}
