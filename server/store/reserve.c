#include "server/store/reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "kernels/base/common.h"

enum { PIECE = 64 << 10, RESERVE = 1 << 20, NEARLY_FULL = 16 << 20 };

/* A file system that gives no size is taken to have room. */
bool sm_reserve_lend(const char *path) {
    struct statvfs disk;
    return statvfs(path, &disk) == 0 && disk.f_blocks > 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize < NEARLY_FULL && truncate(path, 0) == 0;
}

bool sm_reserve_restock(const char *path) {
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    off_t size = lseek(file, 0, SEEK_END);
    while (size < RESERVE && posix_fallocate(file, size, PIECE) == 0)
        size += PIECE;
    close(file);
    return size >= RESERVE;
}
