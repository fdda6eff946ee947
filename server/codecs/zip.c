#include "server/codecs/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PIECE = 16 << 20, INDEX_ENTRY = 128 /* besides its name */ };

struct sm_zip {
    struct archive *archive;
    sm_buffer bytes;
    size_t index_size;
    locale_t utf8; /* libarchive marks names as UTF-8 if that is the thread's character set */
};

/* Once the bytes are gone, what follows is dropped. */
static la_ssize_t append(struct archive *archive, void *bytes, const void *data, size_t size) {
    (void)archive;
    sm_buffer *to = bytes;
    return !to->data || sm_buffer_append(to, data, size) ? (la_ssize_t)size : -1;
}

sm_zip *sm_zip_open(size_t size) {
    sm_zip *zip = calloc(1, sizeof *zip);
    if (!zip)
        return NULL;
    zip->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    zip->archive = archive_write_new();
    if (zip->archive && sm_buffer_reserve(&zip->bytes, size) &&
        archive_write_set_format_zip(zip->archive) == ARCHIVE_OK &&
        archive_write_zip_set_compression_store(zip->archive) == ARCHIVE_OK &&
        archive_write_set_bytes_per_block(zip->archive, 0) == ARCHIVE_OK &&
        archive_write_open(zip->archive, &zip->bytes, NULL, append, NULL) == ARCHIVE_OK)
        return zip;
    sm_zip_close(zip);
    return NULL;
}

static bool write_header(const sm_zip *zip, const char *name, size_t size) {
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return false;
    locale_t before = uselocale(zip->utf8);
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    const bool ok = archive_write_header(zip->archive, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    uselocale(before);
    return ok;
}

bool sm_zip_add(sm_zip *zip, const char *name, sm_bytes file, const sm_cancel_token *cancel) {
    bool ok = write_header(zip, name, file.size);
    zip->index_size += INDEX_ENTRY + strlen(name);
    for (size_t at = 0; ok && at < file.size; at += PIECE)
        ok = !sm_is_cancelled(cancel) &&
             archive_write_data(zip->archive, file.data + at, SM_MIN(PIECE, file.size - at)) > 0;
    return ok;
}

size_t sm_zip_size(const sm_zip *zip) {
    return zip->bytes.size + zip->index_size;
}

bool sm_zip_finish(sm_zip *zip, sm_buffer *to) {
    if (archive_write_close(zip->archive) != ARCHIVE_OK)
        return false;
    sm_buffer_trim(&zip->bytes);
    *to = zip->bytes;
    zip->bytes = (sm_buffer){0};
    return true;
}

/* An open archive is ended into nothing, since libarchive leaks one that is marked as failed. */
void sm_zip_close(sm_zip *zip) {
    if (!zip)
        return;
    sm_buffer_free(&zip->bytes);
    archive_write_free(zip->archive);
    if (zip->utf8)
        freelocale(zip->utf8);
    free(zip);
}
