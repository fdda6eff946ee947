#include "server/api/v1/output_list.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/api/common/form.h"
#include "server/api/v1/reply_format.h"
#include "server/pipeline/link.h"

#define EXAMPLE "[{\"from\":\"small\",\"format\":\"webp\"},{\"from\":\"large\"}]"

/* One element of the list. The texts are from malloc, or NULL. */
typedef struct {
    char *from, *name;
    sm_args args;
} wish;

static bool read_member(wish *w, const char *name, const json_t *value, sm_error *error) {
    const int param = sm_param_find(sm_reply_params, name);
    char **own = strcmp(name, "from") == 0 ? &w->from : strcmp(name, "name") == 0 ? &w->name : NULL;
    if (!own && (param < 0 || param >= SM_EMBED)) {
        sm_error_set(error, SM_UNKNOWN_PARAMETER,
                     "it has no parameter `%.60s`; it takes from, name", name);
        for (int i = 0; i < SM_EMBED; i++)
            sm_error_append(error, ", %s", sm_reply_params[i].name);
        return false;
    }
    sm_item item = {.name = (char *)name};
    bool ok = sm_item_from_json(&item, value, error);
    if (own)
        return (*own = item.owned) && ok;
    w->args.values[param].given = false; /* it overrides the reply's */
    ok = ok && sm_args_set(&w->args, param, item.owned, error) &&
         (param != SM_FORMAT || sm_codec_named(item.owned) ||
          sm_fail(error, SM_BAD_PARAMETER,
                  "its `format` must be a picture's; format=%s goes beside `outputs`",
                  (const char *)item.owned));
    free(item.owned);
    return ok;
}

/* The name is a part's, and with an extension a file's. */
static bool check_name(const sm_job *job, const char *name, sm_error *error) {
    if (!sm_check_name(name, error))
        return false;
    if (*name == '.' || strpbrk(name, "/\\") || strcmp(name, SM_RESULT) == 0)
        return sm_fail(error, SM_BAD_PARAMETER,
                       "it cannot be named `%s`; give it a `name` without slashes or a dot at the "
                       "start, other than `" SM_RESULT "`",
                       name);
    for (int i = 0; i < job->output_count; i++)
        if (strcmp(job->outputs[i].name, name) == 0)
            return sm_fail(error, SM_BAD_PARAMETER,
                           "the name `%s` is given twice, first to output %d; give this one a "
                           "`name` of its own",
                           name, i + 1);
    return true;
}

/* Without `from`, it is the last step's picture. */
static bool add_output(sm_job *job, const wish *w) {
    const sm_job_node *last = sm_job_last(job);
    const int value = w->from ? sm_find_value(job, w->from, &job->error) : sm_value_of(job, last);
    const char *name = w->name ? w->name : w->from ? w->from : last->name ? last->name : "image";
    sm_job_output *output = value != SM_NO_VALUE && check_name(job, name, &job->error)
                                ? sm_job_add_output(job, name, value)
                                : NULL;
    if (output)
        output->delivery = sm_stated_delivery(&w->args);
    return output != NULL;
}

static bool read_output(sm_job *job, size_t index, json_t *object, const sm_args *reply) {
    wish w = {.args = *reply};
    const char *name;
    json_t *value;
    bool ok = json_is_object(object) ||
              sm_fail(&job->error, SM_BAD_PARAMETER, "it must be an object, as in " EXAMPLE);
    json_object_foreach(object, name, value) {
        ok = ok && (json_is_null(value) || read_member(&w, name, value, &job->error));
    }
    ok = ok && add_output(job, &w);
    free(w.from);
    free(w.name);
    const sm_error cause = job->error;
    return ok || sm_fail(&job->error, cause.code, "output %zu: %.480s", index + 1, cause.detail);
}

bool sm_read_outputs(const char *text, const sm_args *reply, sm_job *job) {
    if (!sm_stated_reply(reply, text ? SM_MULTIPART_REPLY : SM_PICTURE_REPLY, &job->reply,
                         &job->error))
        return false;
    if (!text)
        return job->reply != SM_ZIP_REPLY || add_output(job, &(wish){.args = *reply});
    json_t *list =
        sm_parse_list(SM_OUTPUTS, text, SM_MOST_OUTPUTS, "outputs", EXAMPLE, &job->error);
    bool ok = list || sm_list_names(job, &job->error);
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = read_output(job, i, json_array_get(list, i), reply);
    json_decref(list);
    return ok;
}

sm_file_name sm_file_name_of(const sm_job_output *output) {
    const sm_codec *codec = output->delivery.codec;
    const char *dot = strrchr(output->name, '.');
    const bool has_extension = dot && sm_codec_named(dot + 1) == codec;
    sm_file_name file;
    snprintf(file.text, sizeof file.text, "%s%s%s", output->name, has_extension ? "" : ".",
             has_extension ? "" : codec->extensions[0]);
    return file;
}

/* The disks of macOS and Windows ignore case. */
bool sm_check_file_names(sm_job *job) {
    for (int i = 0; job->reply == SM_ZIP_REPLY && i < job->output_count; i++) {
        const sm_file_name own = sm_file_name_of(&job->outputs[i]);
        for (int j = 0; j < i; j++)
            if (strcasecmp(own.text, sm_file_name_of(&job->outputs[j]).text) == 0)
                return sm_fail(&job->error, SM_BAD_PARAMETER,
                               "outputs %d and %d would both be the file `%s`; give one another "
                               "`name`",
                               j + 1, i + 1, own.text);
    }
    return true;
}
