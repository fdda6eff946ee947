#include "kernels/runtime/param.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *sm_param_type_name(sm_param_type type) {
    static const char *const names[] = {"integer", "number",  "boolean", "choice",
                                        "size",    "numbers", "colour",  "text"};
    return names[type];
}

bool sm_parse_boolean(const char *text, bool *value) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (int i = 0; i < SM_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

/* The digits are copied out first, since strtod would read the size "0x5" as hexadecimal. */
bool sm_take_number(const char **text, double *number) {
    char digits[64], *end;
    const char *start = *text + strspn(*text, " ");
    const size_t length = strspn(start, "0123456789+-.eE");
    if (length == 0 || length >= sizeof digits)
        return false;
    memcpy(digits, start, length);
    digits[length] = '\0';
    *number = strtod(digits, &end);
    *text = start + length + strspn(start + length, " ");
    return !*end && isfinite(*number);
}

static bool take_number(const sm_param *param, const char **text, bool whole, double *number) {
    if (!sm_take_number(text, number) || (whole && *number != floor(*number)))
        return false;
    return !sm_param_is_bounded(param) || (*number >= param->min && *number <= param->max);
}

static bool parse_numbers(const sm_param *param, const char *text, int most, const char *separators,
                          sm_value *value) {
    const bool whole = param->type == SM_PARAM_INTEGER || param->type == SM_PARAM_SIZE;
    while (value->count < most &&
           take_number(param, &text, whole, &value->numbers[value->count++])) {
        if (!*text)
            return true;
        if (!strchr(separators, *text++))
            return false;
    }
    return false;
}

static bool parse_colour(const char *text, sm_value *value) {
    text += *text == '#';
    const size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] || (digits != 6 && digits != 8))
        return false;
    const unsigned long given = strtoul(text, NULL, 16),
                        all = digits == 6 ? given << 8 | 0xff : given;
    for (; value->count < 4; value->count++)
        value->numbers[value->count] = (double)(all >> (24 - 8 * value->count) & 0xff);
    return true;
}

static bool parse(const sm_param *param, const char *text, sm_value *value) {
    bool truth = true; /* a bare `?flag` */
    switch (param->type) {
    case SM_PARAM_INTEGER:
        if (!parse_numbers(param, text, 1, "", value))
            return false;
        value->integer = (int)value->numbers[0];
        return true;
    case SM_PARAM_NUMBER:
        return parse_numbers(param, text, 1, "", value);
    case SM_PARAM_NUMBERS:
        return param->count ? parse_numbers(param, text, (int)param->count, ",;", value) &&
                                  value->count == param->count
                            : parse_numbers(param, text, SM_FEW_NUMBERS, ",", value);
    case SM_PARAM_SIZE:
        if (!parse_numbers(param, text, 2, "xX", value))
            return false;
        value->numbers[1] = value->numbers[value->count - 1];
        return true;
    case SM_PARAM_BOOLEAN:
        if (*text && !sm_parse_boolean(text, &truth))
            return false;
        value->integer = truth;
        return true;
    case SM_PARAM_CHOICE:
        text = param->unalias ? param->unalias(text) : text;
        while (param->choices[value->integer] &&
               strcasecmp(param->choices[value->integer], text) != 0)
            value->integer++;
        return param->choices[value->integer] != NULL;
    case SM_PARAM_COLOUR:
        return parse_colour(text, value);
    case SM_PARAM_TEXT:
        value->text = text;
        return true;
    }
    return false;
}

static void append_accepted(const sm_param *param, sm_error *error) {
    static const char *const forms[] = {
        [SM_PARAM_INTEGER] = "a whole number",
        [SM_PARAM_NUMBER] = "a number",
        [SM_PARAM_BOOLEAN] = "true or false",
        [SM_PARAM_CHOICE] = "one of",
        [SM_PARAM_SIZE] = "N or WxH, in whole numbers",
        [SM_PARAM_NUMBERS] = "one to four numbers with commas between",
        [SM_PARAM_COLOUR] = "a colour in hexadecimal, as rrggbb or rrggbbaa",
        [SM_PARAM_TEXT] = "text",
    };
    if (param->count)
        sm_error_append(error, "%ld numbers with commas between", param->count);
    else
        sm_error_append(error, "%s", forms[param->type]);
    if (sm_param_is_bounded(param))
        sm_error_append(error, " from %.10g to %.10g", param->min, param->max);
    for (int i = 0; param->choices && param->choices[i]; i++)
        sm_error_append(error, "%s %s", i ? "," : "", param->choices[i]);
}

static bool same_value(const sm_param *param, const sm_value *a, const sm_value *b) {
    if (param->type == SM_PARAM_TEXT)
        return strcmp(a->text, b->text) == 0;
    for (int i = 0; i < SM_MAX_NUMBERS; i++)
        if (a->numbers[i] != b->numbers[i])
            return false;
    return a->integer == b->integer && (a->count == b->count || param->type == SM_PARAM_SIZE);
}

void sm_args_init(sm_args *args, const sm_param *params) {
    *args = (sm_args){.params = params};
    for (int i = 0; params[i].name; i++)
        if (params[i].fallback)
            parse(&params[i], params[i].fallback, &args->values[i]);
}

int sm_param_find(const sm_param *params, const char *name) {
    for (int i = 0; params[i].name; i++)
        if (strcmp(params[i].name, name) == 0)
            return i;
    return -1;
}

bool sm_refuse_param(const char *owner, const char *name, const sm_param *params,
                     const sm_param *more, sm_error *error) {
    const sm_param *const tables[] = {params, more};
    int listed = 0;
    sm_error_set(error, SM_UNKNOWN_PARAMETER, "%s has no parameter `%.60s`; it takes", owner, name);
    for (int i = 0; i < SM_COUNT(tables); i++)
        for (const sm_param *param = tables[i]; param && param->name; param++)
            sm_error_append(error, "%s %s", listed++ ? "," : "", param->name);
    sm_error_append(error, "%s", listed ? "" : " none");
    return false;
}

const sm_value *sm_args_get(const sm_args *args, const char *name) {
    return &args->values[sm_param_find(args->params, name)];
}

bool sm_args_set(sm_args *args, int index, const char *text, sm_error *error) {
    const sm_param *param = &args->params[index];
    sm_value value = {.given = true};
    if (!parse(param, text, &value)) {
        sm_error_set(error, SM_BAD_PARAMETER, "`%s` cannot be \"%.60s\"; it takes ", param->name,
                     text);
        append_accepted(param, error);
        return false;
    }
    if (args->values[index].given && !same_value(param, &args->values[index], &value))
        return sm_fail(error, SM_BAD_PARAMETER,
                       "`%s` is given twice with different values; give it once", param->name);
    args->values[index] = value;
    return true;
}

bool sm_args_set_all(sm_args *args, char *list, sm_error *error) {
    for (char *text; (text = strsep(&list, "&")) && *text;) {
        const char *name = strsep(&text, "=");
        const int index = sm_param_find(args->params, name);
        if (index < 0)
            return sm_fail(error, SM_UNKNOWN_PARAMETER, "there is no parameter `%.60s`", name);
        if (!sm_args_set(args, index, text ? text : "", error))
            return false;
    }
    return true;
}
