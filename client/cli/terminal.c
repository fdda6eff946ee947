#include "client/cli/terminal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PAGE_WIDTH = 80 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool status_shown;

/* The length of the UTF-8 character at `text`, or 0 if it is broken. */
static int decode(const unsigned char *text, unsigned *point) {
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    const int length = *text < 0x80   ? 1
                       : *text < 0xc0 ? 0
                       : *text < 0xe0 ? 2
                       : *text < 0xf0 ? 3
                                      : 4;
    *point = length == 1 ? *text : *text & (0xffu >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text[i] & 0x3f);
    }
    return *point >= least[length] && *point <= 0x10ffff && *point >> 11 != 0x1b ? length : 0;
}

/* With those that break a line or reorder it. */
static bool is_control(unsigned point) {
    return point < ' ' || (point >= 0x7f && point < 0xa0) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

/* In JSON, a raw tab or line break can only be space between tokens. */
static char *escape(const char *text, bool json) {
    char *copy = need(reallocarray(NULL, strlen(text) + 1, sizeof "\\u0000")), *to = copy;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        unsigned point;
        const int length = decode(at, &point);
        if (length > 0 && !is_control(point))
            to = mempcpy(to, at, length);
        else if (json && strchr("\t\r\n", *at))
            *to++ = ' ';
        else if (json || length > 1)
            to += sprintf(to, "\\u%04x", length > 0 ? point : 0xfffd);
        else
            to += sprintf(to, "\\x%02x", *at);
        at += length > 0 ? length : 1;
    }
    *to = '\0';
    return copy;
}

char *visible(const char *text) {
    return escape(text, false);
}

static void erase_status(void) {
    if (status_shown)
        fputs("\r\033[K", stderr);
    status_shown = false;
}

/* Frees `line`. Errors in writing are found when stdout is closed. */
static void put_line(FILE *to, const char *prefix, char *line) {
    pthread_mutex_lock(&lock);
    erase_status();
    fprintf(to, "%s%s\n", prefix, line);
    pthread_mutex_unlock(&lock);
    free(line);
}

static void put_formatted(FILE *to, const char *prefix, const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    put_line(to, prefix, visible(need(text)));
    free(text);
}

void say(FILE *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_formatted(to, "", format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_formatted(stderr, "smalti: ", format, arguments);
    va_end(arguments);
}

void say_json(const char *json) {
    char *line = escape(json, true);
    for (size_t length = strlen(line); length > 0 && line[length - 1] == ' ';)
        line[--length] = '\0';
    put_line(stdout, "", line);
}

/* The bytes of `text` for one line: whole words, and at least one. */
static size_t fitting(const char *text, size_t room) {
    size_t length = strcspn(text, " ");
    for (size_t next; text[length]; length = next) {
        next = length + 1 + strcspn(text + length + 1, " ");
        if (next > room)
            break;
    }
    return length;
}

void say_wrapped(const char *label, size_t indent, const char *text) {
    if (*label && (strlen(label) + 2 > indent || !*text)) {
        say(stdout, "%s", label);
        label = "";
    }
    for (; *(text += strspn(text, " ")); label = "") {
        const size_t length = fitting(text, PAGE_WIDTH - indent);
        say(stdout, "%-*s%.*s", (int)indent, label, (int)length, text);
        text += length;
    }
}

size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void show_status(const char *text) {
    struct winsize size = {0};
    pthread_mutex_lock(&lock);
    if (text) { /* a line that wrapped could not be erased */
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
        fprintf(stderr, "\r%.*s\033[K", (size.ws_col ? size.ws_col : PAGE_WIDTH) - 1, text);
        status_shown = true;
    } else {
        erase_status();
    }
    pthread_mutex_unlock(&lock);
}
