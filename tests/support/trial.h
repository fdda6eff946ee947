/* Random calls of any operation in the registry, from the rig's seed: arguments, and inputs that
 * suit them. All of it follows from the operation's declaration. */
#pragma once

#include "kernels/runtime/op.h"

/* What to draw. The caller sets the first members, and zeroes the rest. */
typedef struct {
    const sm_op *op;
    const char *example;       /* the arguments; NULL for random ones */
    const sm_param *stretched; /* of random ones, a number to make as large as will do; or NULL */
    bool (*affordable)(const sm_call *call); /* judges a call by its plan */

    int attempts;
    double setbacks; /* each of which halves the stretched number */
} trial_recipe;

typedef struct {
    sm_call call;    /* planned; its inputs are on the host */
    char *arguments; /* as a query */
    char *list;      /* which `call` borrows */
} trial;

/* Whether a parameter has a range, and so can be stretched. */
bool trial_can_stretch(const sm_param *param);

/* Draws until the plan accepts a call that is affordable; false once the recipe's attempts are used
 * up. If the call shows nothing when it runs, draw again: the stretched number comes down.
 */
bool trial_draw(trial *t, trial_recipe *recipe);
void trial_free(trial *t);

/* Prints the inputs and the arguments with the problem, and exits with 1. */
_Noreturn void trial_fail(const trial *t, const char *problem);
