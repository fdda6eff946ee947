#include "server/base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CAPACITY = 2 << 20, GATHERING = 20000 /* microseconds */ };

/* Lines gather in one buffer while the other is written. */
static char buffers[2][CAPACITY];
static int gathering;
static size_t gathered;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static atomic_bool is_open;
static atomic_size_t unwritten;
static _Atomic uint64_t dropped;

/* Not through stdio, whose lock a stalled writer would hold against exit. */
static void put(const char *text, size_t size) {
    for (ssize_t done; size > 0 && (done = write(STDERR_FILENO, text, size)) > 0; size -= done)
        text += done;
}

static void *write_lines(void *unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (gathered == 0)
            pthread_cond_wait(&posted, &lock);
        const char *lines = buffers[gathering];
        const size_t size = gathered;
        gathering = !gathering;
        gathered = 0;
        pthread_mutex_unlock(&lock);
        put(lines, size);
        unwritten -= size;
        usleep(GATHERING);
    }
    return unused;
}

void sm_log_open(void) {
    pthread_t writer;
    if (pthread_create(&writer, NULL, write_lines, NULL) != 0)
        return;
    pthread_setname_np(writer, "log");
    pthread_detach(writer);
    is_open = true;
}

void sm_log_record(sm_bytes line) {
    if (!is_open) {
        put((const char *)line.data, line.size);
        return;
    }
    pthread_mutex_lock(&lock);
    if (line.size <= CAPACITY - gathered) {
        memcpy(buffers[gathering] + gathered, line.data, line.size);
        gathered += line.size;
        unwritten += line.size;
        pthread_cond_signal(&posted);
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&lock);
}

void sm_log(const char *format, ...) {
    char line[1024] = "smaltid: ", *end = line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);
    va_end(arguments);
    for (; *end; end++)
        if ((unsigned char)*end < ' ' || *end == 0x7f)
            *end = '?';
    *end++ = '\n';
    sm_log_record((sm_bytes){(const uint8_t *)line, end - line});
}

void sm_log_flush(void) {
    for (int i = 0; i < 1000 && unwritten > 0; i++)
        usleep(1000);
}

uint64_t sm_log_dropped(void) {
    return dropped;
}
