#include "client/cli/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/signals.h"
#include "client/cli/terminal.h"

typedef struct {
    list *files, *skipped;
    size_t root;        /* the length of the top folder's path, with its slash */
    const char *prefix; /* what takes the place of that in a name */
} walk;

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *extension_of(const char *path) {
    const char *name = base_name(path), *dot = strrchr(name, '.');
    return dot && dot > name && dot[1] ? dot + 1 : NULL;
}

bool has_extension(const char *path, const char *const *extensions, size_t count) {
    const char *own = extension_of(path);
    for (size_t i = 0; own && i < count; i++)
        if (strcasecmp(own, extensions[i]) == 0)
            return true;
    return false;
}

char *stem_of(const char *path) {
    const char *extension = extension_of(path);
    return need(strndup(path, extension ? (size_t)(extension - 1 - path) : strlen(path)));
}

static int open_temporary(void) {
    const char *folder = getenv("TMPDIR");
    char *path = text_of("%s/smalti-XXXXXX", folder && *folder ? folder : "/tmp");
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        complain("cannot make %s: %s; set TMPDIR", path, strerror(errno));
    else
        unlink(path);
    free(path);
    return fd;
}

static bool copy_stream(int from, int to, const char *name, const char *place, uint64_t *size) {
    char buffer[64 << 10];
    for (ssize_t got; (got = read(from, buffer, sizeof buffer)) != 0; *size += got) {
        if (interrupted())
            return false;
        if (got < 0)
            return fail("cannot read %s: %s", name, strerror(errno));
        for (ssize_t done = 0, put; done < got; done += put)
            if ((put = write(to, buffer + done, got - done)) < 0)
                return fail("cannot keep %s in %s: %s", name, place, strerror(errno));
    }
    return true;
}

bool copy_file(const char *from, const char *to) {
    uint64_t size = 0;
    const int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return fail("cannot read %s: %s", from, strerror(errno));
    unlink(to);
    const int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    const bool ok = target < 0 ? fail("cannot write %s: %s", to, strerror(errno))
                               : copy_stream(source, target, from, to, &size);
    close(source);
    return target >= 0 && close(target) == 0 && ok;
}

const char *path_below(const char *folder, const char *path) {
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return path + length + strspn(path + length, "/");
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_stream(list *files, int from, const char *name) {
    uint64_t size = 0;
    const int copy = open_temporary();
    if (copy < 0 || !copy_stream(from, copy, same(name, "-") ? "stdin" : name, "TMPDIR", &size))
        return false;
    char *path = text_of("/proc/self/fd/%d", copy);
    list_add(files, name, path)->size = size;
    free(path);
    return true;
}

static bool add_stdin(list *files) {
    static bool taken;
    if (taken)
        return fail("stdin can be only one of the inputs");
    if (isatty(STDIN_FILENO))
        return fail("name a FILE, or pipe one in");
    taken = true;
    return add_stream(files, STDIN_FILENO, "-");
}

static bool add_pipe(list *files, const char *path) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return !interrupted() && fail("cannot read %s: %s", path, strerror(errno));
    const bool ok = add_stream(files, fd, path);
    close(fd);
    return ok;
}

bool add_input(list *files, const char *path) {
    struct stat status = {0};
    if (same(path, "-") || same(path, "/dev/stdin"))
        return add_stdin(files);
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return add_pipe(files, path);
    list_add(files, path, path)->size = status.st_size;
    return true;
}

bool check_input(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail("cannot read %s: %s", path, strerror(errno));
    return S_ISREG(status.st_mode) || fail("%s is not a regular file", path);
}

/* What is a picture is for the server to say. Films are too large to send only to be told. */
static bool is_film(const char *path) {
    static const char *const extensions[] = {"3gp", "avi", "m2ts", "m4v",  "mkv", "mov",
                                             "mp4", "mpg", "mts",  "webm", "wmv"};
    return has_extension(path, extensions, COUNT(extensions));
}

/* NULL for a folder to enter or a file to send. Links to folders could run in circles. */
static const char *reason_to_skip(const char *path, struct stat *status) {
    if (*base_name(path) == '.')
        return "it is hidden";
    if (lstat(path, status) != 0)
        return strerror(errno);
    if (S_ISDIR(status->st_mode))
        return NULL;
    if (stat(path, status) != 0 || access(path, R_OK) != 0)
        return strerror(errno);
    if (!S_ISREG(status->st_mode))
        return S_ISDIR(status->st_mode) ? "it is a link to a folder" : "it is not a regular file";
    return status->st_size == 0 ? "it is empty" : is_film(path) ? "it is a video" : NULL;
}

static int is_child(const struct dirent *entry) {
    return !same(entry->d_name, ".") && !same(entry->d_name, "..");
}

static bool add_folder(const walk *w, const char *folder);

static void add_child(const walk *w, const char *path) {
    struct stat status = {0};
    char *name = text_of("%s%s", w->prefix, path + w->root);
    const char *reason = reason_to_skip(path, &status);
    if (!reason && !S_ISDIR(status.st_mode))
        list_add(w->files, name, path)->size = status.st_size;
    else if (reason || !add_folder(w, path))
        list_add(w->skipped, name, reason ? reason : strerror(errno));
    free(name);
}

/* Fails, with errno, if the folder cannot be listed. */
static bool add_folder(const walk *w, const char *folder) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, is_child, alphasort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        char *path = text_of("%s/%s", folder, entries[i]->d_name);
        if (!interrupted())
            add_child(w, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return true;
}

/* A folder's own name and a slash, or nothing for the root. The caller frees it. */
static char *prefix_for(const char *folder) {
    char *path = text_of("%s", folder);
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
        path[--length] = '\0';
    char *real =
        same(base_name(path), ".") || same(base_name(path), "..") ? realpath(path, NULL) : NULL;
    const char *name = base_name(real ? real : path);
    char *prefix = text_of("%s%s", name, *name ? "/" : "");
    free(real);
    free(path);
    return prefix;
}

static bool add_top_folder(list *files, list *skipped, const char *path) {
    char *prefix = prefix_for(path);
    const walk w = {files, skipped, strlen(path) + 1, prefix};
    const bool ok = add_folder(&w, path) || fail("cannot read %s: %s", path, strerror(errno));
    free(prefix);
    return ok && !interrupted();
}

bool add_tree(list *files, list *skipped, const char *path) {
    struct stat status = {0};
    if (!same(path, "-") && stat(path, &status) != 0)
        return fail("cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return add_top_folder(files, skipped, path);
    if (!add_input(files, path))
        return false;
    char *name = files->items[files->count - 1].name;
    memmove(name, base_name(name), strlen(base_name(name)) + 1);
    return true;
}
