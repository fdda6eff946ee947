#include "server/codecs/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "server/codecs/bytes.h"
#include "server/codecs/windows.h"

enum { TAR_BLOCK = 512 };

const char sm_too_large_a_file[] = "it is larger than max_body or max_memory allows";

static bool is_tar(sm_bytes file) {
    enum { CHECKSUM = 148, DIGITS = 8 };
    unsigned sum = DIGITS * ' ', stated = 0;
    for (size_t i = 0; file.size >= TAR_BLOCK && i < TAR_BLOCK; i++) {
        if (i < CHECKSUM || i >= CHECKSUM + DIGITS)
            sum += file.data[i];
        else if (file.data[i] >= '0' && file.data[i] <= '7')
            stated = 8 * stated + (file.data[i] - '0');
    }
    return sum == stated || sm_has_at(file, 257, "ustar");
}

bool sm_is_archive(sm_bytes file) {
    uint8_t start[TAR_BLOCK];
    if (sm_is_gzip(file))
        return is_tar((sm_bytes){start, sm_peek_gzip(file, start, sizeof start)});
    return sm_has_at(file, 0, "PK\3\4") || sm_has_at(file, 0, "PK\5\6") ||
           sm_has_at(file, 0, "PK00PK") || is_tar(file);
}

static la_ssize_t read_window(struct archive *a, void *windows, const void **data) {
    sm_bytes window;
    if (!sm_next_window(windows, &window)) {
        archive_set_error(a, -1, "its compressed data or their checksum are wrong");
        return ARCHIVE_FATAL;
    }
    *data = window.data;
    return (la_ssize_t)window.size;
}

static la_int64_t seek(struct archive *a, void *windows, la_int64_t offset, int whence) {
    (void)a;
    sm_windows *w = windows;
    const la_int64_t size = (la_int64_t)w->bytes.size;
    const la_int64_t origin = whence == SEEK_SET   ? 0
                              : whence == SEEK_CUR ? (la_int64_t)w->at
                                                   : size;
    w->at = origin + SM_CLAMP(offset, -origin, size - origin);
    return (la_int64_t)w->at;
}

static bool refuse_damage(const char *why, sm_error *error) {
    return sm_fail(error, SM_DAMAGED_ARCHIVE,
                   "the archive is damaged or ends early (%.200s); send a whole tar, tar.gz or zip",
                   why ? why : "no cause is known");
}

static bool refuse_size(sm_error *error) {
    return sm_fail(error, SM_BODY_TOO_LARGE,
                   "the archive unpacks to more than max_archive allows; send it in parts");
}

static bool take_entry(struct archive *a, struct archive_entry *entry, sm_unpacking *how,
                       sm_error *error) {
    const char *name = archive_entry_pathname(entry), *problem = NULL;
    const bool sized = archive_entry_size_is_set(entry);
    const size_t size = sized ? (size_t)archive_entry_size(entry) : 0;
    sm_buffer file = {0};
    if (size > how->room || how->room - size < TAR_BLOCK)
        return refuse_size(error);
    how->room -= size + TAR_BLOCK;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return true;
    if (!sized)
        return refuse_damage("it has no directory", error);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        problem = "it is a link or a special file";
    else if (archive_entry_is_encrypted(entry))
        problem = "it is encrypted";
    else if (size > how->max_file)
        problem = sm_too_large_a_file;
    else if (how->expect && !how->expect(how->context, size))
        return false;
    else if (!sm_buffer_reserve(&file, size + 1))
        return sm_fail_memory(error);

    /* Asking for a byte more makes it reach the end, where it checks the checksum. */
    const la_ssize_t got = problem ? 0 : archive_read_data(a, file.data, size + 1);
    file.size = SM_MAX(got, 0);
    if (got < 0)
        problem = "it is damaged, or packed by a method that cannot be read";
    const bool ok = got == ARCHIVE_FATAL
                        ? refuse_damage(archive_error_string(a), error)
                        : how->visit(how->context, name ? name : "", &file, problem, error);
    sm_buffer_free(&file);
    return ok;
}

static bool take_entries(struct archive *a, sm_windows *w, sm_unpacking *how, sm_error *error) {
    archive_read_support_format_tar(a);
    archive_read_support_format_zip(a);
    if (!w->inflating)
        archive_read_set_seek_callback(a, seek);
    int status = archive_read_open(a, w, NULL, read_window, NULL);
    for (struct archive_entry *entry; status == ARCHIVE_OK || status == ARCHIVE_WARN;) {
        status = archive_read_next_header(a, &entry);
        how->fraction = (double)w->at / (double)w->bytes.size;
        if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) && !take_entry(a, entry, how, error))
            return false;
    }
    if (status != ARCHIVE_EOF)
        return refuse_damage(archive_error_string(a), error);
    if ((archive_format(a) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        archive_filter_bytes(a, 0) - archive_read_header_position(a) < TAR_BLOCK)
        return refuse_damage("it has no end", error);
    const void *rest;
    la_ssize_t size = w->inflating;
    while (size > 0) /* to reach gzip's checksum */
        size = read_window(a, w, &rest);
    return size == 0 || refuse_damage(archive_error_string(a), error);
}

bool sm_unpack(sm_bytes archive, sm_unpacking *how, sm_error *error) {
    /* libarchive turns names into the thread's character set, and loses those that it can't. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    sm_windows w;
    struct archive *a =
        sm_windows_open(&w, archive, how->source, how->room) ? archive_read_new() : NULL;
    const bool ok = a ? take_entries(a, &w, how, error) : sm_fail_memory(error);
    if (w.too_large)
        refuse_size(error);
    archive_read_free(a);
    sm_windows_close(&w);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return ok;
}
