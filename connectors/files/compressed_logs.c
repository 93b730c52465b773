#include "connectors/files/compressed_logs.h"

#include "connectors/files/input.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/os/temp_file.h"

#include <archive.h>
#include <errno.h>

#define RETRY_US (10 * US_PER_SECOND)
#define BLOCK_SIZE ((size_t)64 * 1024)

struct compressed_log *compressed_log_of(struct compressed_logs *logs, struct stamp stamp) {
    size_t at = 0;
    while (at < logs->count && !stamp_equal(logs->items[at]->stamp, stamp)) at++;
    if (at == logs->count) {
        logs->items = mem_resize((void *)logs->items, ++logs->count * sizeof(struct compressed_log *));
        logs->items[at] = mem_zalloc(sizeof(struct compressed_log));
        logs->items[at]->stamp = stamp;
    }
    logs->items[at]->is_used = true;
    return logs->items[at];
}

void compressed_logs_prune(struct compressed_logs *logs) {
    for (size_t i = logs->count; i-- > 0;) {
        struct compressed_log *facts = logs->items[i];
        if (facts->is_used) {
            facts->is_used = false;
            continue;
        }
        mem_free(facts->damage);
        mem_free(facts);
        logs->items[i] = logs->items[--logs->count];
    }
}

void compressed_logs_free(struct compressed_logs *logs) {
    while (logs->count) compressed_logs_prune(logs);
    mem_free((void *)logs->items);
    logs->items = NULL;
}

static void free_archive(struct archive **archive) { archive_read_free(*archive); }

/* As input_decompress, which keeps gzip and zstd because libarchive does not test gzip's checksum. */
static bool decompress_log(struct input *input, text_taker take, void *context, struct error *err) {
    const char *ending = strrchr(input->path, '.');
    if (strcmp(ending, ".gz") == 0 || strcmp(ending, ".zst") == 0) return input_decompress(input, take, context, err);
    CLEANUP(free_archive) struct archive *archive = archive_read_new();
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_lzma(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_compress(archive);
    archive_read_support_format_empty(archive);
    (strcmp(ending, ".zip") == 0 ? archive_read_support_format_zip : archive_read_support_format_raw)(archive);
    AUTO_FREE char *text = mem_alloc(BLOCK_SIZE);
    struct archive_entry *entry;
    la_ssize_t status = archive_read_open_fd(archive, storage_file_fd(input->bytes), BLOCK_SIZE);
    /* A warning is about an entry's name, which is not used. */
    while (status >= ARCHIVE_WARN && status != ARCHIVE_EOF) {
        status = archive_read_next_header(archive, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) break;
        while ((status = archive_read_data(archive, text, BLOCK_SIZE)) > 0)
            if (!take(context, (struct str){text, (size_t)status}, err)) return false;
        if (status < 0) break;
    }
    if (!input_is_unchanged(input)) return input_fail_as_changed(input, err);
    bool is_compressed = archive_filter_count(archive) > 1 || archive_format(archive) != ARCHIVE_FORMAT_RAW;
    if (status != ARCHIVE_EOF || !is_compressed)
        input->damage = mem_printf("it is cut short, damaged, or no %s file", ending);
    return true;
}

struct copy {
    const struct cancel *stopping;
    int fd, failure;
    int64_t size;
};

static bool write_text(void *context, struct str text, struct error *err) {
    struct copy *copy = context;
    if (cancel_is_set(copy->stopping)) return error_cancelled(err);
    copy->size += (int64_t)text.length;
    if (fs_write(copy->fd, text.data, text.length, "", err)) return true;
    copy->failure = errno;
    return false;
}

/* Returns an errno value, or 0. */
static int decompress_into(struct copy *copy, struct storage *storage, const char *path, struct compressed_log *facts) {
    struct input input = {path, facts->stamp, storage};
    struct error err;
    if (!input_start(&input, &err) || !input_is_open(&input)) return input.failure ? input.failure : ENOENT;
    bool decompressed = decompress_log(&input, write_text, copy, &err);
    bool is_stale = !decompressed && (err.kind == ERR_CANCELLED || !input_is_unchanged(&input));
    input_close(&input);
    if (!decompressed) return is_stale ? ENOENT : copy->failure ? copy->failure : EIO;
    mem_free(facts->damage);
    facts->damage = input.damage;
    if (!position_move(&facts->whole, copy->fd, copy->size)) return EIO;
    facts->is_known = true;
    return facts->damage ? EBADMSG : 0;
}

int compressed_log_open(struct compressed_logs *logs, const char *path, struct compressed_log *facts) {
    if (facts->damage || clock_steady_us() < logs->retry_us) {
        errno = facts->damage ? EBADMSG : logs->failure;
        return -1;
    }
    struct copy copy = {logs->stopping, temp_file_descriptor(logs->folder->checkpoint_path)};
    int failure = copy.fd < 0 ? errno : decompress_into(&copy, logs->folder->storage, path, facts);
    if (!failure) return copy.fd;
    if (copy.fd < 0 || copy.failure || failure == EIO) {
        logs->failure = failure;
        logs->retry_us = clock_steady_us() + RETRY_US;
    }
    fd_close(&copy.fd);
    errno = failure;
    return -1;
}

static bool keep_start(void *context, struct str text, struct error *err) {
    struct position *start = context;
    start->offset = (int64_t)MIN(text.length, sizeof start->head);
    memcpy(start->head, text.data, (size_t)start->offset);
    return error_cancelled(err);
}

void compressed_log_peek(const struct compressed_logs *logs, const char *path, struct stamp stamp,
                         struct position *start) {
    struct input input = {path, stamp, logs->folder->storage};
    struct error ignored;
    start->offset = 0;
    if (input_start(&input, &ignored) && input_is_open(&input)) decompress_log(&input, keep_start, start, &ignored);
    input_close(&input);
}
