#include "server/base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { IN_MEMORY = 4 << 20 };

bool sm_fail_storage(sm_error *error, int number) {
    if (number == ENOSPC || number == EDQUOT || number == EFBIG)
        return sm_fail(error, SM_STORAGE_FULL,
                       "the server's disk is full, and nothing was changed; free some space in "
                       "data_dir, or delete a library or a collection");
    return sm_fail(error, SM_STORAGE_FAILED, "the server cannot write to its data_dir: %s",
                   strerror(number));
}

static bool open_file(sm_spool *s, sm_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/spool-XXXXXX", s->folder);
    s->file = mkostemp(path, O_CLOEXEC);
    s->filed = s->file >= 0;
    return s->filed ? unlink(path) == 0 || sm_fail_storage(error, errno)
                    : sm_fail_storage(error, errno);
}

static bool flush(sm_spool *s, sm_error *error) {
    if (!s->filed && !open_file(s, error))
        return false;
    for (size_t at = 0; at < s->memory.size;) {
        const ssize_t written = write(s->file, s->memory.data + at, s->memory.size - at);
        if (written < 0 && errno != EINTR)
            return sm_fail_storage(error, errno);
        at += SM_MAX(written, 0);
    }
    s->memory.size = 0;
    return true;
}

bool sm_spool_append(sm_spool *s, const void *data, size_t size, sm_error *error) {
    if (s->folder && s->memory.size + size > IN_MEMORY && !flush(s, error))
        return false;
    s->size += size;
    return sm_buffer_append_uncached(&s->memory, data, size) || sm_fail_memory(error);
}

bool sm_spool_spill(sm_spool *s, sm_error *error) {
    if (!flush(s, error))
        return false;
    sm_buffer_free(&s->memory);
    return true;
}

bool sm_spool_seal(sm_spool *s, sm_error *error) {
    if (!s->filed)
        return true;
    if (!sm_spool_spill(s, error))
        return false;
    void *map = mmap(NULL, s->size, PROT_READ, MAP_SHARED, s->file, 0);
    s->map = map == MAP_FAILED ? NULL : map;
    return s->map || sm_fail_memory(error);
}

sm_bytes sm_spool_bytes(const sm_spool *s) {
    return s->map ? (sm_bytes){s->map, s->size} : sm_buffer_bytes(&s->memory);
}

void sm_spool_forget(const sm_spool *s) {
    if (s && s->map)
        madvise(s->map, s->size, MADV_DONTNEED);
}

void sm_spool_clear(sm_spool *s) {
    if (s->map)
        munmap(s->map, s->size);
    if (s->filed)
        close(s->file);
    sm_buffer_free(&s->memory);
    *s = (sm_spool){0};
}
