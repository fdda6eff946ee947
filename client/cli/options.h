/* The command's own options. They are taken out first, wherever they stand, since what remains can
 * be read only once the server has described the operation. */
#pragma once

#include <stdbool.h>

/* The first six apply to every command. */
typedef enum {
    URL,
    KEY_FILE,
    CA_FILE,
    TIMEOUT,
    PATIENCE,
    QUIET,
    JSON,
    OUTPUT,
    OUTPUT_DIR,
    EACH,
    PARALLEL,
    EXIT_CODE,
    AS_JOB,
    HELP,
    VERSION,
    OPTION_COUNT
} option;

#define WITH(option) (1u << (option))
_Static_assert(OPTION_COUNT <= 32, "WITH needs a bit for each option");

/* Words of the command line. They belong to argv. */
typedef struct {
    char **at;
    int count;
} words;

typedef struct {
    const char *given[OPTION_COUNT]; /* its value, "" for a flag, or NULL; they belong to argv */
    double timeout, patience;
    int parallel;
} options;

/* Leaves the other words in `line`, in their order. */
bool take_options(words *line, options *taken);

/* Fails if an option was given that is neither common nor among `accepted`. */
bool allow_options(const options *taken, unsigned accepted, const char *command);

void print_options(void);

/* Removes the first word and returns it, or NULL. */
const char *shift(words *line);

/* How much of an unknown word a message may repeat: not an option's value, which may be a key. */
int shown_length(const char *word);
