/* The syntax that headers' values share (RFC 9110, 5.6): lists with commas between, parameters with
 * semicolons between, and quoted strings, in which neither counts. */
#pragma once

#include <string.h>
#include <strings.h>

#include "kernels/base/common.h"

/* A part of some text that ends with a zero. */
typedef struct {
    const char *text;
    size_t length;
} sm_phrase;

static inline sm_phrase sm_phrase_of(const char *text) {
    return (sm_phrase){text, strlen(text)};
}

/* Ignores case. */
static inline bool sm_phrase_is(sm_phrase phrase, const char *text) {
    return phrase.length == strlen(text) && strncasecmp(phrase.text, text, phrase.length) == 0;
}

static inline sm_phrase sm_trimmed(sm_phrase phrase) {
    while (phrase.length > 0 && strchr(" \t", phrase.text[phrase.length - 1]))
        phrase.length--;
    const size_t blanks = phrase.length ? strspn(phrase.text, " \t") : 0;
    return (sm_phrase){phrase.text + blanks, phrase.length - blanks};
}

/* Takes what comes before the next separator off `rest`, and gives it without blanks around it. */
static inline sm_phrase sm_take_until(sm_phrase *rest, char separator) {
    const sm_phrase all = *rest;
    size_t at = 0;
    for (bool quoted = false; at < all.length && (quoted || all.text[at] != separator); at++) {
        quoted ^= all.text[at] == '"';
        at += quoted && all.text[at] == '\\' && at + 1 < all.length;
    }
    const size_t taken = SM_MIN(at + 1, all.length);
    *rest = (sm_phrase){all.text + taken, all.length - taken};
    return sm_trimmed((sm_phrase){all.text, at});
}

/* Whether a list has this member, with or without a value and parameters. */
static inline bool sm_list_has(const char *list, const char *name) {
    for (sm_phrase rest = sm_phrase_of(list); rest.length > 0;) {
        sm_phrase member = sm_take_until(&rest, ','), setting = sm_take_until(&member, ';');
        if (sm_phrase_is(sm_take_until(&setting, '='), name))
            return true;
    }
    return false;
}

/* A Content-Type without its parameters. */
static inline sm_phrase sm_media_type(const char *content_type) {
    sm_phrase rest = sm_phrase_of(content_type);
    return sm_take_until(&rest, ';');
}
