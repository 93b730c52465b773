#include "connectors/files/reader.h"

#include "connectors/files/seen.h"
#include "connectors/formats/avro/container.h"
#include "connectors/formats/parquet/decoder.h"
#include "core/fs.h"
#include "core/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define MAX_FILES_PER_PIECE 32

_Static_assert(HEAD_SIZE <= STREAM_RANGE_SIZE, "the head hash is taken from the first range");

/* One range of a large file, or `count` small files. */
struct stretch {
    struct input *inputs;
    size_t count;
    int64_t offset;
    const struct avro_stretch *blocks; /* In place of a range. */
    struct parquet_stretch rows;       /* The same, if it has any. */
    const char *refusal;               /* Why nothing of a Parquet file is read. */
};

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

struct input *reader_add(struct reader *reader, const char *path, struct stamp stamp) {
    if (!reader->arena) reader->arena = arena_new();
    ARENA_PUSH(reader->arena, reader->inputs, reader->count,
               (struct input){.path = arena_strdup(reader->arena, path), .stamp = stamp, .fd = -1});
    return &reader->inputs[reader->count - 1];
}

static void finish_input(struct input *input) {
    fd_close(&input->fd);
    if (input->stream) input->partly_kept = !stream_kept_all(input->stream);
    stream_free(input->stream);
    input->stream = NULL;
    avro_container_close(input->container);
    input->container = NULL;
    parquet_close(input->parquet);
    input->parquet = NULL;
}

void reader_clear(struct reader *reader) {
    for (size_t i = 0; i < reader->count; i++) finish_input(&reader->inputs[i]);
    if (reader->arena) arena_free(reader->arena);
    *reader = (struct reader){.decoder = reader->decoder, .columns = reader->columns, .strict = reader->strict};
}

static bool fail_as_changed(const struct input *input, struct error *err) {
    return error_set(err, ERR_TRANSIENT, "%s changed while it was being read", input->path);
}

static int64_t bytes_to_read(const struct input *input) {
    return input->changed ? 0 : input->lines.length ? (int64_t)input->lines.length : input->stamp.size;
}

double reader_share_claimed(const struct reader *reader) {
    int64_t claimed = reader->next_offset, total = 0;
    for (size_t i = 0; i < reader->count; i++) {
        total += bytes_to_read(&reader->inputs[i]);
        if (i < reader->next_input) claimed += bytes_to_read(&reader->inputs[i]);
    }
    return claimed < total ? (double)claimed / (double)total : 1;
}

static bool start_stream(const struct reader *reader, struct input *input) {
    input->stream = stream_new(reader->decoder, input->path);
    if (input->lines_left_out) stream_resume(input->stream, input->lines_left_out);
    input->ranges_left = MAX(1, (bytes_to_read(input) + STREAM_RANGE_SIZE - 1) / STREAM_RANGE_SIZE);
    return true;
}

static void hash_head(struct input *input) {
    char head[HEAD_SIZE];
    struct error ignored; /* Whoever reads the file meets it too. */
    ssize_t got = fs_read_at(input->fd, head, (size_t)MIN(input->stamp.size, HEAD_SIZE), 0, input->path, &ignored);
    input->head_hash = hash_bytes((struct str){head, (size_t)MAX(got, 0)});
}

static bool start_container(const struct reader *reader, struct input *input) {
    hash_head(input);
    input->container = avro_container_open(decoder_avro(reader->decoder), input->fd, input->stamp.size, input->path,
                                           input - reader->inputs);
    return true;
}

/* Leaves the file closed when it is to be passed over. */
static bool start_input(const struct reader *reader, struct input *input, struct error *err) {
    if (input->lines.length) return start_stream(reader, input);
    struct stamp stamp;
    input->fd = input_open(input->path, &stamp);
    if (input->fd < 0) {
        input->failure = errno;
        input->outcome = INPUT_FAILED;
        if (!reader->strict) return true;
        return input->failure == ENOENT ? fail_as_changed(input, err)
                                        : error_system(err, input->failure, "cannot open %s", input->path);
    }
    if (!stamp_equal(stamp, input->stamp)) {
        finish_input(input);
        input->outcome = INPUT_MOVED_ON;
        return !reader->strict || fail_as_changed(input, err);
    }
    if (decoder_parquet(reader->decoder)) return true;
    return decoder_avro(reader->decoder) ? start_container(reader, input) : start_stream(reader, input);
}

static bool is_large(const struct input *input) { return bytes_to_read(input) > STREAM_RANGE_SIZE; }

static bool still_the_same(const struct input *input) {
    struct stat status;
    return fstat(input->fd, &status) == 0 && stamp_equal(stamp_of(&status), input->stamp);
}

/* Only a block's header says where the next one starts, so an Avro file is read here, and decoded in parallel. */
static enum claim claim_blocks(struct reader *reader, struct piece *piece, void **work) {
    for (; reader->next_input < reader->count; reader->next_input++) {
        struct input *input = &reader->inputs[reader->next_input];
        if (!input->changed && !input->container && !start_input(reader, input, piece->err)) return CLAIM_FAILED;
        if (!input->changed && !input->container) continue;
        struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
        *stretch = (struct stretch){.inputs = input, .count = 1};
        bool is_last = true;
        if (input->container) stretch->blocks = avro_container_claim(input->container, piece->arena, &is_last);
        if (reader->strict && !still_the_same(input)) {
            fail_as_changed(input, piece->err);
            return CLAIM_FAILED;
        }
        if (is_last) finish_input(input);
        reader->next_input += is_last;
        return CLAIM_PIECE;
    }
    return CLAIM_END;
}

static bool read_exactly(void *context, void *out, size_t length, int64_t offset, struct error *err) {
    const struct input *input = context;
    ssize_t got = fs_read_at(input->fd, out, length, offset, input->path, err);
    return got == (ssize_t)length || (got >= 0 && fail_as_changed(input, err));
}

/* Leaves `parquet` NULL when the file gives no rows, and sets `*refusal` if that is its own fault. */
static bool start_parquet(const struct reader *reader, struct input *input, struct piece *piece, const char **refusal) {
    if (!start_input(reader, input, piece->err)) return false;
    if (input->fd < 0) return true;
    hash_head(input);
    input->ranges_left = 1;
    struct error problem;
    struct parquet_input bytes = {read_exactly, input, input->stamp.size, input->path};
    /* An empty file is read if it is filled later, as in any format. */
    bool good = !bytes.size || parquet_decoder_open(decoder_parquet(reader->decoder), bytes, &input->parquet, &problem);
    bool same = good || still_the_same(input);
    if (!input->parquet) finish_input(input);
    if (good) return true;
    if (same && problem.kind == ERR_DATA) {
        *refusal = arena_printf(piece->arena, "the file cannot be read: %s", problem.message);
        input->partly_kept = true;
        return true;
    }
    input->failure = EIO;
    input->outcome = same ? INPUT_FAILED : INPUT_MOVED_ON;
    if (!reader->strict) return true;
    *piece->err = problem;
    return same ? false : fail_as_changed(input, piece->err);
}

static void leave_input(struct input *input) {
    if (atomic_fetch_sub(&input->ranges_left, 1) == 1) finish_input(input);
}

/* A Parquet file's footer is read here, and its pages in parallel. */
static enum claim claim_rows(struct reader *reader, struct piece *piece, void **work) {
    struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
    while (reader->next_input < reader->count) {
        struct input *input = &reader->inputs[reader->next_input];
        *stretch = (struct stretch){.inputs = input, .count = 1};
        if (!input->changed && !input->parquet && !start_parquet(reader, input, piece, &stretch->refusal))
            return CLAIM_FAILED;
        if (input->parquet && parquet_claim(input->parquet, &stretch->rows)) {
            input->ranges_left++;
            return CLAIM_PIECE;
        }
        if (input->parquet) leave_input(input);
        reader->next_input++;
        if (input->changed || stretch->refusal) return CLAIM_PIECE;
    }
    return CLAIM_END;
}

enum claim reader_claim(struct reader *reader, struct piece *piece, void **work) {
    if (decoder_parquet(reader->decoder)) return claim_rows(reader, piece, work);
    if (decoder_avro(reader->decoder)) return claim_blocks(reader, piece, work);
    for (; reader->next_input < reader->count; reader->next_input++) {
        struct input *input = &reader->inputs[reader->next_input];
        if (is_large(input) && reader->next_offset == 0) {
            if (!start_input(reader, input, piece->err)) return CLAIM_FAILED;
            if (!input->stream) continue;
        }
        struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
        *stretch = (struct stretch){.inputs = input, .count = 1, .offset = reader->next_offset};
        reader->next_offset += STREAM_RANGE_SIZE;
        if (reader->next_offset < bytes_to_read(input)) return CLAIM_PIECE;
        size_t most = MIN(MAX_FILES_PER_PIECE, reader->count - reader->next_input);
        for (int64_t bytes = bytes_to_read(input); stretch->count < most; stretch->count++) {
            bytes += bytes_to_read(&input[stretch->count]);
            if (bytes > STREAM_RANGE_SIZE) break;
        }
        reader->next_input += stretch->count;
        reader->next_offset = 0;
        return CLAIM_PIECE;
    }
    return CLAIM_END;
}

static void reject_file(struct piece *piece, const struct input *input, enum reject_reason reason,
                        const char *message) {
    piece_reject_record(piece, &(struct origin){.file = input->path}, 0, reason, message);
}

/* Several ranges may find the same damage; the first to do so accounts for it. */
static void reject_rest(struct piece *piece, struct input *input, const char *cause) {
    if (atomic_exchange(&input->outcome, INPUT_BROKEN) == INPUT_BROKEN) return;
    reject_file(piece, input, REJECT_CHANGED,
                arena_printf(piece->arena, "only a part of the file's %" PRId64 " bytes was read: %s",
                             input->stamp.size, cause));
}

static bool decode_range(const struct reader *reader, struct piece *piece, struct input *input, struct range range) {
    struct path_filler filler = path_filler_of(reader->columns, input->path, input->stamp);
    piece->finisher = &filler.finisher;
    bool decoded = stream_read(input->stream, piece, range);
    piece->finisher = NULL;
    if (decoded) leave_input(input);
    return decoded;
}

static bool read_range(const struct reader *reader, struct piece *piece, struct input *input, int64_t offset) {
    size_t wanted = (size_t)MIN(bytes_to_read(input) - offset, STREAM_RANGE_SIZE);
    struct range range = {.index = (uint32_t)(offset / STREAM_RANGE_SIZE),
                          .bytes = stream_range_buffer(piece->arena, wanted),
                          .end = offset + (int64_t)wanted == bytes_to_read(input) ? RANGE_LAST : RANGE_MORE};
    if (input->lines.length) {
        range.length = wanted;
        memcpy(range.bytes, input->lines.data + offset, wanted);
        return decode_range(reader, piece, input, range);
    }
    struct error problem;
    ssize_t got = fs_read_at(input->fd, range.bytes, wanted, offset, input->path, &problem);
    if (reader->strict && got < 0) {
        *piece->err = problem;
        return false;
    }
    if (reader->strict && (got != (ssize_t)wanted || !still_the_same(input))) return fail_as_changed(input, piece->err);
    if (got != (ssize_t)wanted && !is_large(input)) {
        /* No row of it has gone anywhere, so all of it can be tried again. */
        input->failure = EIO;
        input->outcome = got < 0 ? INPUT_FAILED : INPUT_MOVED_ON;
        finish_input(input);
        return true;
    }
    if (got != (ssize_t)wanted) {
        reject_rest(piece, input, got < 0 ? problem.message : "it shrank while it was being read");
        range.end = RANGE_BROKEN;
    }
    range.length = (size_t)MAX(got, 0);
    if (offset == 0) input->head_hash = hash_bytes((struct str){range.bytes, MIN(range.length, (size_t)HEAD_SIZE)});
    return decode_range(reader, piece, input, range);
}

static bool decode_blocks(const struct reader *reader, struct piece *piece, const struct stretch *stretch) {
    struct path_filler filler = path_filler_of(reader->columns, stretch->inputs->path, stretch->inputs->stamp);
    piece->finisher = &filler.finisher;
    bool decoded = avro_stretch_read(stretch->blocks, piece, &stretch->inputs->partly_kept);
    piece->finisher = NULL;
    return decoded;
}

static bool emit_rows(const struct reader *reader, struct piece *piece, struct input *input, struct parquet_rows rows) {
    for (uint32_t slot = 0; rows.failures && slot < rows.batch->size; slot++)
        if (rows.failures[slot])
            piece_reject_record(piece, rows.batch->origin, slot, REJECT_MALFORMED, rows.failures[slot]);
    struct path_filler filler = path_filler_of(reader->columns, input->path, input->stamp);
    piece->finisher = &filler.finisher;
    bool emitted = !rows.batch->selection.count || piece_emit(piece, rows.batch);
    piece->finisher = NULL;
    return emitted;
}

static bool decode_rows(const struct reader *reader, struct piece *piece, const struct stretch *stretch) {
    struct input *input = stretch->inputs;
    struct parquet_rows rows = {0};
    struct error problem;
    bool good = parquet_decode(input->parquet, &stretch->rows, piece->arena, piece, &rows, &problem);
    if (reader->strict && !still_the_same(input)) return fail_as_changed(input, piece->err);
    if (!good && problem.kind != ERR_DATA && (reader->strict || problem.kind == ERR_CANCELLED)) {
        *piece->err = problem;
        return false;
    }
    if (!good) reject_file(piece, input, problem.kind == ERR_DATA ? REJECT_MALFORMED : REJECT_CHANGED, problem.message);
    /* A reject holds none of the file's bytes. */
    if (!good || rows.failures) input->partly_kept = true;
    leave_input(input);
    return !good || !rows.batch || emit_rows(reader, piece, input, rows);
}

bool reader_read(const struct reader *reader, struct piece *piece, void *work) {
    const struct stretch *stretch = work;
    if (stretch->rows.rows) return decode_rows(reader, piece, stretch);
    if (stretch->refusal) {
        reject_file(piece, stretch->inputs, REJECT_MALFORMED, stretch->refusal);
        return true;
    }
    if (stretch->blocks) return decode_blocks(reader, piece, stretch);
    if (is_large(stretch->inputs)) return read_range(reader, piece, stretch->inputs, stretch->offset);
    for (struct input *input = stretch->inputs; input < stretch->inputs + stretch->count; input++) {
        if (input->changed) {
            reject_file(piece, input, REJECT_CHANGED, input->changed);
            continue;
        }
        if (!start_input(reader, input, piece->err)) return false;
        if (input->stream && !read_range(reader, piece, input, 0)) return false;
    }
    return true;
}
