#include "server/codecs/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <locale.h>
#include <stdlib.h>

#include "kernels/base/bytes.h"
#include "kernels/base/text.h"
#include "server/codecs/gzip_stream.h"

enum { TAR_BLOCK = 512, PIECE = 256 << 10, SMALL_DIRECTORY = 16 << 20 };

typedef struct {
    struct archive *archive;
    sm_gzip_stream stream;
    sm_unpacking *how;
    sm_error *error;
    sm_error obstacle;    /* why the latest file that could not be read could not */
    size_t fetched;       /* by libarchive */
    bool begun, any_read; /* it has reached an entry; a file has given bytes */
} reader;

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

/* libarchive reads a zip's whole directory into memory before it gives the first entry. */
static bool has_vast_directory(const reader *r) {
    return !r->begun && r->fetched > SM_MAX(r->how->max_file, SMALL_DIRECTORY);
}

static la_ssize_t read_window(struct archive *a, void *context, const void **data) {
    reader *r = context;
    sm_bytes window;
    if (has_vast_directory(r) || !sm_gzip_stream_next(&r->stream, &window)) {
        archive_set_error(a, -1, "its compressed data or their checksum are wrong");
        return ARCHIVE_FATAL;
    }
    r->fetched += window.size;
    *data = window.data;
    return (la_ssize_t)window.size;
}

static la_int64_t seek(struct archive *a, void *context, la_int64_t offset, int whence) {
    (void)a;
    sm_gzip_stream *w = &((reader *)context)->stream;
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

static bool is_format(const reader *r, int format) {
    return (archive_format(r->archive) & ARCHIVE_FORMAT_BASE_MASK) == format;
}

/* The caller frees the result, which is NULL after a failure. */
static char *from_cp437(const char *name) {
    size_t left = strlen(name), room = 3 * left;
    char *utf8 = calloc(room + 1, 1), *from = (char *)name, *to = utf8;
    iconv_t converter = iconv_open("UTF-8", "CP437");
    if ((intptr_t)converter == -1) {
        free(utf8);
        return NULL;
    }
    if (utf8)
        iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    return utf8;
}

/* A zip's names are CP437 unless they are marked as UTF-8, but macOS and Linux write UTF-8 without
 * the mark. libarchive's option `hdrcharset` would garble those. */
static bool visit(const reader *r, struct archive_entry *entry, sm_buffer *file,
                  const char *problem) {
    const char *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
    char *recoded = is_format(r, ARCHIVE_FORMAT_ZIP) && !sm_is_utf8(name) ? from_cp437(name) : NULL;
    const bool ok =
        r->how->visit(r->how->context, recoded ? recoded : name, file, problem, r->error);
    free(recoded);
    return ok;
}

/* Returns libarchive's status. A few packed bytes can take long to unpack, so it goes in pieces.
 * Asking for a byte more than the size makes it reach the end, where it checks the checksum. */
static int read_file(const reader *r, sm_buffer *file, size_t size) {
    la_ssize_t got = 1;
    while (got > 0 && file->size <= size) {
        got = sm_is_cancelled(r->how->cancel)
                  ? ARCHIVE_FATAL
                  : archive_read_data(r->archive, file->data + file->size,
                                      SM_MIN(size + 1 - file->size, PIECE));
        file->size = got < 0 ? 0 : file->size + got;
    }
    return got < 0 ? (int)got : file->size > size ? ARCHIVE_FAILED : ARCHIVE_OK;
}

/* Returns the problem. libarchive tells of a method that it lacks only in its message. */
static const char *note_obstacle(reader *r, struct archive_entry *entry) {
    const char *why = archive_error_string(r->archive);
    const char *method = why ? strstr(why, "compression method (") : NULL;
    if (archive_entry_is_encrypted(entry))
        sm_error_set(&r->obstacle, SM_UNSUPPORTED_FORMAT, "it is encrypted");
    else if (method)
        sm_error_set(&r->obstacle, SM_UNSUPPORTED_FORMAT,
                     "it is packed with %.60s, which cannot be read",
                     strstr(method, "deflation-64") ? "Deflate64" : method);
    else
        sm_error_set(&r->obstacle, SM_DAMAGED_ARCHIVE, "it is damaged");
    archive_clear_error(r->archive);
    return r->obstacle.detail;
}

static bool take_file(reader *r, struct archive_entry *entry, size_t size) {
    sm_buffer file = {0};
    if (r->how->expect && !r->how->expect(r->how->context, size))
        return false;
    if (!sm_buffer_reserve(&file, size + 1))
        return sm_fail_memory(r->error);
    const int status = read_file(r, &file, size);
    r->any_read |= file.size > 0 && status == ARCHIVE_OK;
    file.size = status == ARCHIVE_OK ? file.size : 0;
    const bool ok =
        status == ARCHIVE_FATAL
            ? refuse_damage(archive_error_string(r->archive), r->error)
            : visit(r, entry, &file, status == ARCHIVE_OK ? NULL : note_obstacle(r, entry));
    sm_buffer_free(&file);
    return ok;
}

static bool take_entry(reader *r, struct archive_entry *entry) {
    const bool sized = archive_entry_size_is_set(entry);
    const size_t size = sized ? (size_t)archive_entry_size(entry) : 0;
    sm_buffer none = {0};
    if (size > r->how->room || r->how->room - size < TAR_BLOCK)
        return refuse_size(r->error);
    r->how->room -= size + TAR_BLOCK;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return true;
    if (!sized)
        return refuse_damage("it has no directory", r->error);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return visit(r, entry, &none, "it is a link or a special file");
    if (archive_entry_is_encrypted(entry))
        return visit(r, entry, &none, note_obstacle(r, entry));
    return size > r->how->max_file ? visit(r, entry, &none, sm_too_large_a_file)
                                   : take_file(r, entry, size);
}

static bool check_end(reader *r) {
    struct archive *a = r->archive;
    if (is_format(r, ARCHIVE_FORMAT_TAR) &&
        archive_filter_bytes(a, 0) - archive_read_header_position(a) < TAR_BLOCK)
        return refuse_damage("it has no end", r->error);
    const void *rest;
    la_ssize_t size = r->stream.inflating;
    while (size > 0) /* to reach gzip's checksum */
        size = read_window(a, r, &rest);
    if (size != 0)
        return refuse_damage(archive_error_string(a), r->error);
    return r->any_read || r->obstacle.code == SM_OK ||
           sm_fail(r->error, r->obstacle.code,
                   "no file in the archive can be read (%.200s); pack them again as a tar, or as a "
                   "zip with Deflate and no password",
                   r->obstacle.detail);
}

static bool take_entries(reader *r) {
    struct archive *a = r->archive;
    archive_read_support_format_tar(a);
    archive_read_support_format_zip(a);
    if (!r->stream.inflating)
        archive_read_set_seek_callback(a, seek);
    int status = archive_read_open(a, r, NULL, read_window, NULL);
    for (struct archive_entry *entry; status == ARCHIVE_OK || status == ARCHIVE_WARN;) {
        status = archive_read_next_header(a, &entry);
        r->begun |= status != ARCHIVE_FATAL;
        r->how->fraction = (double)r->stream.at / (double)r->stream.bytes.size;
        if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) &&
            !(sm_cancel_check(r->how->cancel, r->error) && take_entry(r, entry)))
            return false;
    }
    return status == ARCHIVE_EOF ? check_end(r) : refuse_damage(archive_error_string(a), r->error);
}

bool sm_unpack(sm_bytes archive, sm_unpacking *how, sm_error *error) {
    /* libarchive turns names into the thread's character set, and loses those that it can't. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    reader r = {.how = how, .error = error};
    if (sm_gzip_stream_open(&r.stream, archive, how->source, how->cancel, how->room))
        r.archive = archive_read_new();
    const bool ok = r.archive ? take_entries(&r) : sm_fail_memory(error);
    /* To libarchive, these three look like damage. */
    if (r.stream.too_large)
        refuse_size(error);
    if (!ok && has_vast_directory(&r))
        sm_error_set(error, SM_BODY_TOO_LARGE,
                     "the archive's list of files is larger than max_body or max_memory allows; "
                     "send it in parts, or as a tar");
    if (!ok)
        sm_cancel_check(how->cancel, error);
    archive_read_free(r.archive);
    sm_gzip_stream_close(&r.stream);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return ok;
}
