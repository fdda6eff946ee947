#include "tests/unit/extremes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/rig.h"

enum { TRIES = 150, BOARD = 255 }; /* tries for each parameter; the side of the text's pattern */

/* A parameter's value: left out, or a share of its range on a logarithmic scale. */
typedef struct {
    double shares[SM_MAX_PARAMS]; /* below 0 for left out */
} point;

static double any_share(void) {
    const int kind = rig_between(0, 3);
    return kind == 0 ? -1 : kind == 1 ? rig_between(0, 2) > 0 : rig_between(0, 1000) / 1e3;
}

static void write_value(FILE *to, const sm_param *param, double share) {
    const double low = sm_param_is_bounded(param) ? param->min : 0;
    const double high = sm_param_is_bounded(param) ? param->max : 1e9;
    const double number = SM_MIN(high, low - 1 + pow(high - low + 1, share) + 1e-9 * share);
    int choices = 0;
    switch (param->type) {
    case SM_PARAM_CHOICE:
        while (param->choices[choices])
            choices++;
        fputs(param->choices[(int)(share * (choices - 0.001))], to);
        break;
    case SM_PARAM_BOOLEAN:
        fprintf(to, "%d", share >= 0.5);
        break;
    case SM_PARAM_INTEGER:
    case SM_PARAM_SIZE:
        fprintf(to, "%.0f", number);
        break;
    case SM_PARAM_NUMBER:
    case SM_PARAM_NUMBERS: /* the squares make a matrix that is not singular */
        fprintf(to, "%.7g", number);
        for (int i = 1; i < param->count; i++)
            fprintf(to, ",%d", i * i);
        break;
    case SM_PARAM_COLOUR: /* which needs every channel */
        fputs("20406080", to);
        break;
    case SM_PARAM_TEXT: /* a checkerboard, which has the most runs */
        for (int i = 1; i < BOARD * (BOARD + 1); i++)
            fputc(i % (BOARD + 1) ? '0' + (i + i / (BOARD + 1)) % 2 : ',', to);
        break;
    }
}

/* Text comes last, so that the rest can be read where a long list is cut short. */
static char *spell(const sm_param *params, const point *p) {
    char *list = NULL;
    size_t size;
    FILE *to = open_memstream(&list, &size);
    for (int text = 0; text <= 1; text++) {
        for (int i = 0; params[i].name; i++) {
            if (p->shares[i] < 0 || (params[i].type == SM_PARAM_TEXT) != text)
                continue;
            fprintf(to, "%s=", params[i].name);
            write_value(to, &params[i], p->shares[i]);
            fputc('&', to);
        }
    }
    fclose(to);
    return list;
}

char *find_extreme(const sm_param *params, double (*cost)(const char *arguments, void *context),
                   void *context) {
    int count = 0;
    point best;
    while (params[count].name)
        best.shares[count++] = -1;
    double most = 0;
    for (int try = 0; try <= TRIES * count; try++) {
        point p = best;
        for (int changes = try ? rig_between(1, 3) : 0; changes > 0; changes--)
            p.shares[rig_between(0, count - 1)] = any_share();
        char *arguments = spell(params, &p);
        const double own = cost(arguments, context);
        free(arguments);
        if (own >= most) {
            most = own;
            best = p;
        }
    }
    return most > 0 ? spell(params, &best) : NULL;
}
