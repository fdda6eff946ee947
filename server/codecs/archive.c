#include "server/codecs/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "server/codecs/bytes.h"

enum { WINDOW = 256 << 10, FORGET_AFTER = 4 << 20, ENTRY_COST = 512 };

typedef struct {
    sm_bytes bytes;
    size_t at, unforgotten;
    const sm_spool *source;
} reader;

static la_ssize_t read_window(struct archive *a, void *context, const void **window) {
    (void)a;
    reader *r = context;
    const size_t size = SM_MIN(r->bytes.size - r->at, WINDOW);
    if ((r->unforgotten += size) > FORGET_AFTER) {
        sm_spool_forget(r->source);
        r->unforgotten = 0;
    }
    *window = r->bytes.data + r->at;
    r->at += size;
    return (la_ssize_t)size;
}

static la_int64_t seek(struct archive *a, void *context, la_int64_t offset, int whence) {
    (void)a;
    reader *r = context;
    const la_int64_t size = (la_int64_t)r->bytes.size;
    const la_int64_t origin = whence == SEEK_SET   ? 0
                              : whence == SEEK_CUR ? (la_int64_t)r->at
                                                   : size;
    r->at = origin + SM_CLAMP(offset, -origin, size - origin);
    return (la_int64_t)r->at;
}

static struct archive *open_archive(reader *r) {
    struct archive *a = archive_read_new();
    if (a) {
        archive_read_support_filter_gzip(a);
        archive_read_support_format_tar(a);
        archive_read_support_format_zip_seekable(a);
        archive_read_set_seek_callback(a, seek);
        archive_read_open(a, r, NULL, read_window, NULL);
    }
    return a;
}

bool sm_is_archive(sm_bytes file) {
    return sm_has_at(file, 257, "ustar") || sm_has_at(file, 0, "PK\3\4") ||
           sm_has_at(file, 0, "PK\5\6") || sm_has_at(file, 0, "\x1f\x8b\x08");
}

static bool refuse_damage(struct archive *a, sm_error *error) {
    const char *why = archive_error_string(a);
    return sm_fail(error, SM_DAMAGED_ARCHIVE,
                   "the archive is damaged or ends early (%.200s); send a whole tar, tar.gz or zip",
                   why ? why : "no cause is known");
}

static bool spend(sm_unpacking *how, size_t size, sm_error *error) {
    if (size > how->room)
        return sm_fail(error, SM_BODY_TOO_LARGE,
                       "the archive unpacks to more than max_archive allows; send it in parts");
    how->room -= size;
    return true;
}

static bool take_entry(struct archive *a, struct archive_entry *entry, sm_unpacking *how,
                       sm_error *error) {
    const char *name = archive_entry_pathname(entry), *problem = NULL;
    const size_t size = archive_entry_size(entry);
    sm_buffer file = {0};
    if (!spend(how, ENTRY_COST, error) || !spend(how, size, error))
        return false;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return true;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        problem = "it is a link or a special file";
    else if (archive_entry_is_encrypted(entry))
        problem = "it is encrypted";
    else if (size > how->max_file)
        problem = "it is larger than max_body allows";
    else if (!sm_buffer_reserve(&file, size + 1))
        return sm_fail_memory(error);

    /* Asking for a byte more makes it reach the end, where it checks the checksum. */
    const la_ssize_t got = problem ? 0 : archive_read_data(a, file.data, size + 1);
    file.size = SM_MAX(got, 0);
    if (got < 0)
        problem = "it is damaged, or packed by a method that cannot be read";
    const bool ok = got == ARCHIVE_FATAL
                        ? refuse_damage(a, error)
                        : how->visit(how->context, name ? name : "", &file, problem, error);
    sm_buffer_free(&file);
    return ok;
}

bool sm_unpack(sm_bytes archive, sm_unpacking *how, sm_error *error) {
    /* libarchive turns names into the thread's character set, and loses those that it can't. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    reader r = {.bytes = archive, .source = how->source};
    struct archive *a = open_archive(&r);
    bool ok = a || sm_fail_memory(error);
    if (ok && archive_errno(a))
        ok = refuse_damage(a, error);
    for (int status = ARCHIVE_OK; ok && status != ARCHIVE_EOF;) {
        struct archive_entry *entry;
        status = archive_read_next_header(a, &entry);
        if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
            ok = take_entry(a, entry, how, error);
        else if (status != ARCHIVE_EOF)
            ok = refuse_damage(a, error);
    }
    archive_read_free(a);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return ok;
}
