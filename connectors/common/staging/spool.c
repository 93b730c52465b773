/*
 * A record is its length and the hash of its bytes, as two little-endian 64-bit numbers, and then the bytes. A receipt
 * is 'I' and the records, or 'F' and the size of the file that holds them. This is part of the checkpoint's format.
 */
#include "connectors/common/staging/spool.h"

#include "connectors/common/staging/leftovers.h"
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* The disk starts on each stretch this long while the file is still written, which keeps its fsync short. */
#define WRITE_BACK_BYTES ((uint64_t)4 << 20)

enum { RECEIPT_INLINE = 'I', RECEIPT_FILE = 'F' };

struct frame {
    uint64_t length, hash;
};

static char *file_path(const struct spool *spool, struct commit_marker marker) {
    return mem_printf("%s/%s%" PRId64 "-%016" PRIx64, spool->folder, spool->prefix, marker.batch_id, marker.token);
}

bool spool_open(struct spool *spool, const struct connector_context *context, const struct sink_recovery *recovery,
                struct error *err) {
    *spool = (struct spool){.context = context,
                            .folder = mem_printf("%s.spool", context->checkpoint_path),
                            .prefix = mem_printf("%016" PRIx64 "-", hash_bytes(str_of(context->id)))};
    AUTO_FREE char *pending = file_path(spool, recovery->pending);
    return remove_leftovers(spool->folder, spool->prefix, path_name(pending), err);
}

static void forget_batch(struct spool *spool) {
    if (spool->path) fd_close(&spool->fd);
    mem_free(spool->path);
    buffer_free(&spool->waiting);
    spool->path = NULL;
    spool->size = 0;
}

void spool_close(struct spool *spool) {
    forget_batch(spool);
    mem_free(spool->folder);
    mem_free(spool->prefix);
    *spool = (struct spool){0};
}

void spool_begin(struct spool *spool, struct commit_marker marker) {
    forget_batch(spool);
    spool->marker = marker;
}

/* Writes what is waiting, and then `more`. */
static bool write_out(struct spool *spool, struct str more, struct error *err) {
    if (!spool->path) {
        if (!fs_make_folders(spool->folder, 0700, err)) return false;
        spool->path = file_path(spool, spool->marker);
        spool->fd = fs_create(spool->path, 0600, err);
        if (spool->fd < 0) return false;
    }
    struct str waiting = buffer_str(&spool->waiting);
    spool->waiting.length = 0;
    uint64_t written = spool->size / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    spool->size += waiting.length + more.length;
    if (written && spool->size - written >= WRITE_BACK_BYTES)
        (void)sync_file_range(spool->fd, 0, (off_t)written, SYNC_FILE_RANGE_WRITE);
    return fs_write(spool->fd, waiting.data, waiting.length, spool->path, err) &&
           fs_write(spool->fd, more.data, more.length, spool->path, err);
}

bool spool_append(struct spool *spool, struct str record, struct error *err) {
    struct frame frame = {htole64(record.length), htole64(hash_bytes(record))};
    buffer_append(&spool->waiting, &frame, sizeof frame);
    if (spool->waiting.length + record.length > SPOOL_INLINE_LIMIT) return write_out(spool, record, err);
    buffer_append(&spool->waiting, record.data, record.length);
    return true;
}

static bool make_durable(const struct spool *spool, int *fd, const char *path, struct error *err) {
    return fs_finish(fd, path, err) && fs_sync_folder(spool->folder, err);
}

bool spool_sync(const struct spool *spool, struct commit_marker marker, struct str receipt, struct error *err) {
    if (!receipt.length || receipt.data[0] != RECEIPT_FILE) return true;
    AUTO_FREE char *path = file_path(spool, marker);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 ? make_durable(spool, &fd, path, err) : error_system(err, errno, "cannot open %s", path);
}

bool spool_stage(struct spool *spool, struct buffer *receipt, struct error *err) {
    if (spool->path) {
        if (!write_out(spool, STR(""), err)) return false;
        CRASH_POINT("spool_written");
        if (!spool->syncs_later && !make_durable(spool, &spool->fd, spool->path, err)) return false;
        uint64_t size = htole64(spool->size);
        buffer_append_char(receipt, RECEIPT_FILE);
        buffer_append(receipt, &size, sizeof size);
    } else if (spool->waiting.length) {
        buffer_append_char(receipt, RECEIPT_INLINE);
        buffer_append(receipt, spool->waiting.data, spool->waiting.length);
    }
    forget_batch(spool);
    return true;
}

/* The records of a batch, in `bytes` or else in `fd`. */
struct records {
    const struct spool *spool;
    const char *path;
    const char *bytes;
    int fd;
    uint64_t offset, size;
};

static bool fail_as_lost(const struct records *records, const char *how, struct error *err) {
    error_set(err, ERR_FATAL, "the committed output in %s is %s. Restore it together with the checkpoint",
              records->path, how);
    return sink_offer_reset(records->spool->context, true, "To go on without that batch's rows", err);
}

static bool take(struct records *records, uint64_t length, struct buffer *out, struct error *err) {
    if (length > records->size - records->offset) return fail_as_lost(records, "damaged", err);
    out->length = 0;
    char *room = buffer_reserve(out, length);
    if (records->bytes) {
        bytes_put(room, records->bytes + records->offset, length);
    } else {
        ssize_t got = fs_read_at(records->fd, room, length, (int64_t)records->offset, records->path, err);
        if (got != (ssize_t)length) return got >= 0 && fail_as_lost(records, "damaged", err);
    }
    out->length = length;
    records->offset += length;
    return true;
}

static bool visit_records(struct records *records, spool_visitor *visit, void *context, struct error *err) {
    AUTO_BUFFER struct buffer record = {0};
    while (records->offset < records->size) {
        struct frame frame;
        if (!take(records, sizeof frame, &record, err)) return false;
        bytes_put(&frame, buffer_text(&record), sizeof frame);
        if (!take(records, le64toh(frame.length), &record, err)) return false;
        if (hash_bytes(buffer_str(&record)) != le64toh(frame.hash)) return fail_as_lost(records, "damaged", err);
        if (!visit(context, buffer_str(&record), err)) return false;
    }
    return true;
}

bool spool_read(const struct spool *spool, struct commit_marker marker, struct str receipt, spool_visitor *visit,
                void *context, struct error *err) {
    if (receipt.length == 0) return true;
    struct records records = {.spool = spool, .path = spool->context->checkpoint_path};
    if (receipt.data[0] == RECEIPT_INLINE) {
        records.bytes = receipt.data + 1;
        records.size = receipt.length - 1;
        return visit_records(&records, visit, context, err);
    }
    if (receipt.length != 1 + sizeof records.size) return fail_as_lost(&records, "damaged", err);
    memcpy(&records.size, receipt.data + 1, sizeof records.size);
    records.size = le64toh(records.size);
    AUTO_FREE char *path = file_path(spool, marker);
    records.path = path;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno == ENOENT ? fail_as_lost(&records, "gone", err) : error_system(err, errno, "cannot open %s", path);
    if ((uint64_t)status.st_size != records.size) return fail_as_lost(&records, "damaged", err);
    records.fd = fd;
    return visit_records(&records, visit, context, err);
}

bool spool_release(const struct spool *spool, struct commit_marker marker, struct error *err) {
    AUTO_FREE char *path = file_path(spool, marker);
    if (!fs_remove(path, err)) return false;
    CRASH_POINT("spool_released");
    return true;
}
