#include "server/codecs/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <time.h>

enum { PIECE = 16 << 20, ROOM_FOR_HEADERS = 1024 /* of each entry, and of the whole */ };

static la_ssize_t append(struct archive *zip, void *to, const void *data, size_t size) {
    (void)zip;
    return sm_buffer_append(to, data, size) ? (la_ssize_t)size : -1;
}

static bool write_entry(struct archive *zip, const sm_zip_entry *file,
                        const sm_cancel_token *cancel) {
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return false;
    archive_entry_copy_pathname(entry, file->name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)file->bytes.size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    bool ok = archive_write_header(zip, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    for (size_t at = 0; ok && at < file->bytes.size; at += PIECE)
        ok = !sm_is_cancelled(cancel) &&
             archive_write_data(zip, file->bytes.data + at, SM_MIN(PIECE, file->bytes.size - at)) >
                 0;
    return ok;
}

bool sm_write_zip(sm_buffer *to, const sm_zip_entry *entries, int count,
                  const sm_cancel_token *cancel) {
    size_t size = to->size + ROOM_FOR_HEADERS;
    for (int i = 0; i < count; i++)
        size += ROOM_FOR_HEADERS + entries[i].bytes.size;
    /* libarchive marks names as UTF-8 if that is the thread's character set. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    struct archive *zip = archive_write_new();
    bool ok = zip && sm_buffer_reserve(to, size) &&
              archive_write_set_format_zip(zip) == ARCHIVE_OK &&
              archive_write_zip_set_compression_store(zip) == ARCHIVE_OK &&
              archive_write_set_bytes_per_block(zip, 0) == ARCHIVE_OK &&
              archive_write_open(zip, to, NULL, append, NULL) == ARCHIVE_OK;
    for (int i = 0; ok && i < count; i++)
        ok = write_entry(zip, &entries[i], cancel);
    if (zip && !ok)
        archive_write_fail(zip);
    ok = ok && archive_write_close(zip) == ARCHIVE_OK;
    archive_write_free(zip);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return ok;
}
