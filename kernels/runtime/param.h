/* Typed parameters: how they are declared, and how text becomes their values. */
#pragma once

#include "kernels/base/error.h"

SM_BEGIN_C

typedef enum {
    SM_PARAM_INTEGER,
    SM_PARAM_NUMBER,
    SM_PARAM_BOOLEAN,
    SM_PARAM_CHOICE,
    SM_PARAM_SIZE,    /* N or WxH */
    SM_PARAM_NUMBERS, /* with commas between: `count`, or else one to four */
    SM_PARAM_COLOUR,  /* rrggbb or rrggbbaa, as four numbers up to 255 */
    SM_PARAM_TEXT,    /* checked by the operation */
} sm_param_type;

/* A table of these ends with a NULL name. */
typedef struct {
    const char *name;
    sm_param_type type;
    const char *fallback; /* the default as a client would write it, or NULL for none */
    const char *help;
    double min, max;            /* of each number; both 0 for any finite one */
    const char *const *choices; /* ends with NULL */

    /* Turns another name for a choice into that choice, and leaves other text. May be NULL. */
    const char *(*unalias)(const char *text);
    long count;
} sm_param;

enum { SM_MAX_PARAMS = 20, SM_FEW_NUMBERS = 4, SM_MAX_NUMBERS = 9 };

/* One parameter's value. Which members count depends on its type. */
typedef struct {
    bool given;  /* by the client, not by the default */
    int integer; /* an integer, a boolean, or the index of a choice */
    int count;   /* of `numbers` written: 1 for a size given as N, which still fills two */
    double numbers[SM_MAX_NUMBERS];
    const char *text; /* borrowed from the caller of sm_args_set */
} sm_value;

/* The values of a table's parameters, in its order. */
typedef struct {
    const sm_param *params;
    sm_value values[SM_MAX_PARAMS];
} sm_args;

/* Starts from the defaults. */
void sm_args_init(sm_args *args, const sm_param *params);

/* The index of a parameter in its table, or -1. */
int sm_param_find(const sm_param *params, const char *name);

/* Fails, saying that `owner` has only the parameters of one or two tables. */
bool sm_refuse_param(const char *owner, const char *name, const sm_param *params,
                     const sm_param *more, sm_error *error);

/* The value of a parameter that the table has. */
const sm_value *sm_args_get(const sm_args *args, const char *name);

/* Fails on text that the parameter doesn't accept, and on a second, different value. */
bool sm_args_set(sm_args *args, int index, const char *text, sm_error *error);

/* Sets values from "name=value&name=value", which it cuts up in place and `args` then borrows. */
bool sm_args_set_all(sm_args *args, char *list, sm_error *error);

/* Reads a finite decimal number, and moves past it and any spaces. */
bool sm_take_number(const char **text, double *number);

/* Reads true, false, 1, 0, yes, no, on or off, in any case. */
bool sm_parse_boolean(const char *text, bool *value);

const char *sm_param_type_name(sm_param_type type);

static inline bool sm_param_is_bounded(const sm_param *param) {
    return param->min < param->max;
}

SM_END_C
