#include "connectors/files/input.h"

#include "connectors/common/formats/file_reader.h"
#include "connectors/common/formats/records/signature.h"
#include "connectors/files/seen.h"
#include "connectors/files/watch.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>

#define DECOMPRESS_STEP ((size_t)64 << 10)

int input_open(const char *path, struct stamp *stamp) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) return -1;
    struct stat status;
    int failure = fstat(fd, &status) != 0 ? errno : S_ISREG(status.st_mode) ? 0 : ENOENT;
    if (!failure) {
        *stamp = stamp_of(&status);
        return fd;
    }
    fd_close(&fd);
    errno = failure;
    return -1;
}

bool input_fail_as_changed(const struct input *input, struct error *err) {
    return error_set(err, ERR_TRANSIENT, "%s changed while it was being read", input->path);
}

/* `failure` is 0 for a file that is there, but in another version. */
static bool skip_input(struct input *input, int failure, struct error *err) {
    input_close(input);
    input->failure = failure;
    input->outcome = failure ? INPUT_FAILED : INPUT_STALE;
    if (!input->strict) return true;
    if (!failure || failure == ENOENT) return input_fail_as_changed(input, err);
    return error_system(err, failure, "cannot open %s", input->path);
}

static bool open_bytes(struct input *input, struct error *err) {
    struct storage_entry entry = {input->path, input->stamp.size, .version = input->stamp.inode};
    if (!input->bytes) input->bytes = storage_file_open_entry(input->storage, &entry, err);
    return input->bytes;
}

void input_fetch(struct input *input) {
    struct error ignored; /* input_start meets it too. */
    if (input_size(input) > 0) open_bytes(input, &ignored);
}

bool input_start(struct input *input, struct error *err) {
    struct error problem;
    bool opened = open_bytes(input, &problem);
    if (!opened && storage_has(input->storage, STORE_POSIX)) return skip_input(input, errno, err);
    enum storage_access access = opened ? storage_file_await(input->bytes, &problem) : STORAGE_FAILED;
    if (access == STORAGE_READABLE && input_is_unchanged(input)) return true;
    if (access != STORAGE_FAILED && access != STORAGE_REFUSED)
        return skip_input(input, access == STORAGE_GONE ? ENOENT : 0, err);
    if (access == STORAGE_FAILED || input->strict) {
        *err = problem;
        return false;
    }
    input->refusal = mem_strdup(problem.message);
    return skip_input(input, EACCES, err);
}

ssize_t input_read_at(const struct input *input, void *out, size_t length, int64_t offset, struct error *err) {
    ssize_t got = length ? storage_read_up_to(input->bytes, out, length, offset, err) : 0;
    if (got < 0 && err->kind == ERR_DATA) input_fail_as_changed(input, err);
    return got;
}

static bool read_step(const struct input *input, char *out, int64_t offset, struct str *bytes, struct error *err) {
    size_t wanted = (size_t)MIN(input->stamp.size - offset, (int64_t)DECOMPRESS_STEP);
    ssize_t got = input_read_at(input, out, wanted, offset, err);
    *bytes = (struct str){out, wanted};
    return got >= 0 && (got == (ssize_t)wanted || input_fail_as_changed(input, err));
}

static void free_decompressor(struct decompressor **decompressor) { decompressor_free(*decompressor); }

bool input_decompress(struct input *input, text_taker take, void *context, struct error *err) {
    AUTO_FREE char *compressed = mem_alloc(2 * DECOMPRESS_STEP);
    char *text = compressed + DECOMPRESS_STEP;
    struct str rest;
    if (!read_step(input, compressed, 0, &rest, err)) return false;
    enum compression compression = signature_of(rest, NULL).compression;
    if (!compression) return true;
    CLEANUP(free_decompressor) struct decompressor *decompressor = decompressor_new(compression);
    for (int64_t offset = (int64_t)rest.length;;) {
        bool final = offset == input->stamp.size;
        size_t length = decompress(decompressor, &rest, final, text, DECOMPRESS_STEP);
        if (!take(context, (struct str){text, length}, err)) return false;
        if (length == DECOMPRESS_STEP) continue;
        if (final || decompressor_problem(decompressor)) break;
        if (!read_step(input, compressed, offset, &rest, err)) return false;
        offset += (int64_t)rest.length;
    }
    if (!input_is_unchanged(input)) return input_fail_as_changed(input, err);
    if (decompressor_problem(decompressor)) input->damage = mem_strdup(decompressor_problem(decompressor));
    return true;
}

bool input_failure_fails_batch(const struct input *input) {
    return input_must_be_whole(input) || watch_misses_changes(input->path);
}

void input_hash_head(struct input *input) {
    char head[HEAD_SIZE];
    struct error ignored; /* Whoever reads the file meets it too. */
    ssize_t got = input_read_at(input, head, (size_t)MIN(input->stamp.size, HEAD_SIZE), 0, &ignored);
    input->head_hash = hash_bytes((struct str){head, (size_t)MAX(got, 0)});
}

bool input_is_unchanged(const struct input *input) {
    struct stat status;
    if (storage_has(input->storage, STORE_WHOLE_FILES)) return true;
    return input->bytes && fstat(storage_file_fd(input->bytes), &status) == 0 &&
           stamp_equal(stamp_of(&status), input->stamp);
}

bool input_reject(struct piece *piece, const struct input *input, enum reject_reason reason, const char *message) {
    if (input_is_of_table(input))
        return error_set(piece->err, ERR_DATA, "%s: %s; " WHOLE_FILE_ADVICE, input->path, message);
    piece_reject_record(piece, &(struct origin){.file = input->path}, 0, reason, message);
    return true;
}

void input_leave(struct input *input) {
    if (atomic_fetch_sub(&input->ranges_left, 1) == 1) input_close(input);
}

void input_close(struct input *input) {
    storage_file_close(input->bytes);
    input->bytes = NULL;
    if (input->stream) input->partly_kept = !stream_kept_all(input->stream);
    stream_free(input->stream);
    input->stream = NULL;
    if (input->file) input->file_reader->close(input->file);
    input->file = NULL;
}
