/* Help. All that it says of an operation comes from the server. */
#include <ctype.h>
#include <stdlib.h>

#include "client/cli/commands.h"
#include "client/cli/plan.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

enum { INDENT = 28, NAME_INDENT = 14 };

static const char USAGE[] =
    "usage: smalti OP [FILE]... [--PARAMETER VALUE]... [-o FILE | -d DIR | --json]\n"
    "       smalti pipeline STEPS [FILE]... [-o FILE | -d DIR | --json]\n"
    "       smalti COMMAND ...\n"
    "\n"
    "Runs image operations on a Smalti daemon. A FILE of -, or none, is stdin.\n"
    "`smalti ops` lists the operations, and `smalti OP --help` describes one.\n"
    "`smalti pipeline --help` explains named pictures and several outputs.\n"
    "\n"
    "  smalti erode scan.png --element hline --size 43 -o out.png\n"
    "  smalti absdiff new.png old.png --json\n"
    "  smalti diff old/ new/ -d report/\n"
    "  smalti search --collection archive crop.jpg\n"
    "  smalti library add holiday ~/Pictures\n"
    "  smalti mosaic portrait.jpg --library holiday -o poster.jpg\n"
    "  smalti pipeline 'gray | resize width=800' *.jpg -d small --format jpeg";

static const char PIPELINE_USAGE[] =
    "usage: smalti pipeline STEPS [FILE]... [-o FILE | -d DIR | --json]\n"
    "\n"
    "Runs several operations in one request. STEPS is one of:\n"
    "\n"
    "  'gray | erode size=5'\n"
    "  '[{\"op\":\"gray\"},{\"op\":\"erode\",\"size\":5}]'\n"
    "  @FILE, which holds either\n"
    "\n"
    "Each step takes the picture of the one before. Names make a graph of that:\n"
    "\n"
    "  as=NAME                   names the step's picture\n"
    "  image=NAME, other=NAME    takes a named picture or file; so for any input\n"
    "  other=false               keeps that input from the step\n"
    "  both                      does the same to `other`\n"
    "  draw=NAME                 draws what the step measures on that picture\n"
    "\n"
    "A FILE is named `image`, and a second one `other` if a step needs that.\n"
    "\n"
    "  smalti pipeline 'gray both | absdiff' new.png old.png --json\n"
    "  smalti pipeline 'absdiff image=a other=b' --file a=a.png --file b=b.png --json\n"
    "  smalti pipeline 'resize width=1024 as=large | resize width=256 as=small' \\\n"
    "      photo.jpg --outputs 'large.jpg | small.webp quality=80' -d out\n"
    "\n"
    "The last writes out/photo-large.jpg and out/photo-small.webp.\n"
    "Further inputs and the output's parameters are options, as for one operation.";

/* Frees `text` after appending to it. */
static char *extend(char *text, const char *before, const json_t *value, const char *after) {
    char *shown = text_of_value(value), *longer = text_of("%s%s%s%s", text, before, shown, after);
    free(shown);
    free(text);
    return longer;
}

static char *explain_param(const json_t *param) {
    const json_t *choices = json_object_get(param, "choices");
    const json_t *fallback = json_object_get(param, "default");
    const size_t count = json_array_size(choices);
    char *text = text_of("%s", string_at(param, "help"));
    for (size_t i = 0; i < count; i++)
        text = extend(text, i ? ", " : " One of ", json_array_get(choices, i),
                      i + 1 < count ? "" : ".");
    if (json_object_get(param, "min"))
        text = extend(extend(text, " From ", json_object_get(param, "min"), ""), " to ",
                      json_object_get(param, "max"), ".");
    if (fallback && !json_is_null(fallback) && !json_is_false(fallback))
        text = extend(text, " Default: ", fallback, ".");
    return text;
}

static void print_option(const char *name, const char *kind, const char *text) {
    char *spelled = respell(text_of("%s", name), '_', '-'), *upper = text_of("%s", kind);
    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    char *label = same(kind, "boolean") ? text_of("  --[no-]%s", spelled)
                                        : text_of("  --%s %s", spelled, upper);
    say_wrapped(label, INDENT, text);
    free(label);
    free(upper);
    free(spelled);
}

static void print_param(const json_t *param) {
    char *text = explain_param(param);
    print_option(option_of(string_at(param, "name")), string_at(param, "type"), text);
    free(text);
}

static void print_named(const json_t *entry, size_t indent, const char *member) {
    char *label = text_of("  %s", string_at(entry, "name"));
    say_wrapped(label, indent, string_at(entry, member));
    free(label);
}

static void print_input(const json_t *input) {
    if (same(string_at(input, "name"), "image"))
        say_wrapped("  FILE", INDENT, string_at(input, "help"));
    else
        print_option(string_at(input, "name"), "file", string_at(input, "help"));
}

static void print_field(const json_t *field) {
    print_named(field, INDENT, "help");
}

static void print_summary(const json_t *op) {
    print_named(op, NAME_INDENT, "summary");
}

static void print_section(const char *title, const json_t *entries,
                          void (*print)(const json_t *entry)) {
    if (title && json_array_size(entries) > 0)
        printf("\n%s:\n", title);
    for (size_t i = 0; i < json_array_size(entries); i++)
        print(json_array_get(entries, i));
}

static void print_request_options(const char *title, bool pipeline) {
    json_t *own = request_options(pipeline);
    print_section(title, own, print_param);
    json_decref(own);
}

static bool describe_operation(session *s, const char *name) {
    const json_t *op = find_operation(s, name), *inputs = json_object_get(op, "inputs");
    if (!op)
        return false;
    if (s->options.given[JSON]) {
        print_json(op);
        return true;
    }
    say(stdout, "usage: smalti %s %s [OPTION]...", name,
        entry_named(inputs, "other") ? "FILE [OTHER]" : "[FILE]...");
    if (same(name, "diff"))
        puts("       smalti diff OLD_FOLDER NEW_FOLDER [-d REPORT_FOLDER] [OPTION]...\n"
             "       smalti diff --collection NAME FOLDER [--approve] [-d REPORT_FOLDER] "
             "[OPTION]...");
    putchar('\n');
    say_wrapped("", 0, string_at(op, "summary"));
    print_section("Inputs", inputs, print_input);
    print_section("Parameters", json_object_get(op, "parameters"), print_param);
    print_section("Output", json_object_get(s->catalogue, "output_parameters"), print_param);
    print_request_options(NULL, false);
    print_section("Result, with --json", json_object_get(op, "result"), print_field);
    puts("\n`smalti --help` has the options that all operations share.");
    return true;
}

bool list_operations(session *s, const arguments *read) {
    if (read->operands.count > 0)
        return describe_operation(s, operand(read, 0));
    if (!session_catalogue(s))
        return false;
    if (s->options.given[JSON])
        print_json(s->catalogue);
    else
        print_section(NULL, json_object_get(s->catalogue, "ops"), print_summary);
    return true;
}

static void print_commands(const subcommand *table) {
    for (; table->name; table++) {
        char *label = text_of("  %s %s", table->name, table->operands);
        say_wrapped(label, INDENT, table->help);
        free(label);
    }
}

static void print_usage(void) {
    printf("%s\n\nCommands:\n", USAGE);
    print_commands(plain_commands);
    print_commands(library_commands);
    print_commands(collection_commands);
    print_commands(job_commands);
    puts("\nOptions:");
    print_options();
    puts("\nThe exit status is 0, or 1 for a difference under diff or --exit-code, or 2 for "
         "trouble.");
}

bool print_help(session *s, const char *topic) {
    if (!topic || same(topic, "help") || find_subcommand(plain_commands, topic)) {
        print_usage();
    } else if (same(topic, "pipeline")) {
        puts(PIPELINE_USAGE);
        print_request_options("Options", true);
    } else if (same(topic, "library") || same(topic, "collection") || same(topic, "job")) {
        printf("usage: smalti %s COMMAND ...\n\n", topic);
        print_commands(same(topic, "job")       ? job_commands
                       : same(topic, "library") ? library_commands
                                                : collection_commands);
    } else {
        return session_open(s) && describe_operation(s, topic);
    }
    return true;
}
