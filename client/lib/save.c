/* Writes a body beside its destination and renames it, so that a file is whole or untouched. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "client/lib/internal.h"

enum { MOST_LINKS = 40 };

/* The functions that return a bool leave the cause of a failure in errno. */
static bool write_all(int fd, smalti__span body) {
    while (body.start < body.end) {
        const ssize_t count = write(fd, body.start, body.end - body.start);
        if (count < 0 && errno != EINTR)
            return false;
        body.start += count > 0 ? count : 0;
    }
    return true;
}

static bool close_after(int fd, bool ok) {
    const int cause = errno;
    if (close(fd) != 0 && ok)
        return false;
    errno = cause;
    return ok;
}

/* Makes `path` name `name` in the same folder, or `name` itself if that is absolute. */
static bool move_beside(char path[PATH_MAX], const char *name) {
    const char *slash = *name == '/' ? NULL : strrchr(path, '/');
    const size_t kept = slash ? slash + 1 - path : 0, size = strlen(name) + 1;
    errno = ENAMETOOLONG;
    return kept + size <= PATH_MAX && memcpy(path + kept, name, size);
}

/* The number of a link such as /proc/self/fd/2, where /dev/stderr and /dev/fd/2 lead; or -1. */
static int descriptor_at(const char path[PATH_MAX]) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    struct statfs system;
    if (!*name || name[strspn(name, "0123456789")] ||
        !move_beside(memcpy(folder, path, sizeof folder), ".") || statfs(folder, &system) != 0 ||
        system.f_type != PROC_SUPER_MAGIC)
        return -1;
    return (int)strtol(name, NULL, 10);
}

/* A link stays a link, even one whose target is yet to be made. This stops at a descriptor. */
static bool follow_links(char path[PATH_MAX]) {
    for (int i = 0; i < MOST_LINKS; i++) {
        char target[PATH_MAX];
        const ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0 || descriptor_at(path) >= 0)
            return true;
        target[length] = '\0';
        if (!move_beside(path, target))
            return false;
    }
    errno = ELOOP;
    return false;
}

/* Creates a draft in the folder of `path`. The mode of mkstemp's file could be widened to the umask
 * only by changing that for every thread. */
static int create_beside(char path[PATH_MAX], mode_t mode) {
    uint64_t number;
    char name[32];
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        return -1;
    snprintf(name, sizeof name, ".smalti-%016" PRIx64, number);
    return move_beside(path, name) ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
}

/* Gives a new file the old one's owner and mode, as far as the file system and our rights allow.
 * The group's rights go only to the same group. */
static void inherit(int fd, const struct stat *old) {
    const bool same_group =
        fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0;
    fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
}

/* `old` describes the file that is there, or is NULL. Only then is there something for a crash to
 * destroy, so only then do we wait for the disk. */
static bool replace(const char target[PATH_MAX], const struct stat *old, smalti__span body) {
    char draft[PATH_MAX];
    if (old && faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0)
        return false;
    const int fd = create_beside(memcpy(draft, target, sizeof draft), old ? 0600 : 0666);
    if (fd < 0)
        return false;
    if (old)
        inherit(fd, old);
    if (close_after(fd, write_all(fd, body) && (!old || fsync(fd) == 0)) &&
        rename(draft, target) == 0)
        return true;
    const int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

/* A file that is open as a descriptor is written where that stands, as whoever opened it meant. If
 * the descriptor is another process's, the nearest thing is to append. */
static bool write_open_file(const char *link, int number, const struct stat *file,
                            smalti__span body) {
    struct stat ours;
    if (fstat(number, &ours) == 0 && ours.st_dev == file->st_dev && ours.st_ino == file->st_ino)
        return write_all(number, body);
    const int fd = open(link, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd >= 0 && close_after(fd, write_all(fd, body));
}

static bool write_file(const char *path, const struct stat *old, smalti__span body) {
    char target[PATH_MAX] = "";
    if (!move_beside(target, path) || !follow_links(target))
        return false;
    const int number = old ? descriptor_at(target) : -1;
    return number >= 0 ? write_open_file(target, number, old, body) : replace(target, old, body);
}

/* A pipe or a device cannot be replaced, and takes the bytes as they come. */
static bool pour(const char *path, smalti__span body, smalti_reply *reply) {
    const int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0 && isatty(fd))
        smalti__fail(reply, "cannot_write", "cannot write %s: it is a terminal", path);
    return fd >= 0 && close_after(fd, !reply->error && write_all(fd, body));
}

int smalti__save(smalti_reply *reply, smalti__span bytes, const char *path) {
    if (smalti_reply_error(reply))
        return -1;
    struct stat old;
    const bool exists = path && stat(path, &old) == 0;
    if (!path || !*path)
        smalti__fail(reply, "bad_argument", "the path to save to is empty");
    else if (!(exists && !S_ISREG(old.st_mode) ? pour(path, bytes, reply)
                                               : write_file(path, exists ? &old : NULL, bytes)))
        smalti__fail_errno(reply, "cannot_write", "write", path);
    return reply->error ? -1 : 0;
}

int smalti_reply_save(smalti_reply *reply, const char *path) {
    size_t size;
    const char *body = smalti_reply_body(reply, &size);
    return smalti__save(reply, (smalti__span){body, body + size}, path);
}
