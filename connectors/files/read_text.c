/* Formats with `records`: a piece is one range of a large file, or some small files. */
#include "connectors/common/formats/records/signature.h"
#include "connectors/files/damage.h"
#include "connectors/files/line_ends.h"
#include "connectors/files/seen.h"
#include "core/base/hash.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_FILES_PER_PIECE 32

struct ranges {
    struct input *inputs;
    size_t count;
    int64_t offset;
    bool has_ranges; /* It is the range at `offset` of one large file. */
};

static bool is_large(const struct reader *reader, const struct input *input) {
    return input_size(input) > reader->range_size;
}

/* Leaves the file closed when it is to be skipped or is damaged. A table needs no test, since damage fails it whole. */
static bool start_file(const struct reader *reader, struct input *input, struct error *err) {
    if (input->damage) {
        input_close(input); /* An object is fetched ahead. */
        return true;
    }
    if (!input_start(input, err)) return false;
    if (reader->trusts || input_is_of_table(input) || !input_is_open(input)) return true;
    /* A local disk's error is met again, and accounted for, when the file is read. */
    if (!damage_test(input, reader->stopping, err) && (err->kind == ERR_CANCELLED || input_failure_fails_batch(input)))
        return false;
    if (input->damage) input_close(input);
    return true;
}

/* Leaves `stream` NULL when the file gives no rows. */
static bool start_stream(const struct reader *reader, struct input *input, struct error *err) {
    if (!input->lines.length && !start_file(reader, input, err)) return false;
    if (!input->lines.length && !input_is_open(input)) return true;
    input->stream = stream_new(reader->decoder, input->path);
    if (input_is_of_table(input)) stream_require_whole(input->stream, input->may_be_empty, &input->named);
    if (input->lines_left_out) stream_resume(input->stream, input->lines_left_out);
    input->ranges_left = MAX(1, (input_size(input) + reader->range_size - 1) / reader->range_size);
    return true;
}

enum claim ranges_claim(struct reader *reader, struct piece *piece, void **work) {
    if (!reader->range_size) reader->range_size = MAX((int64_t)stream_range_size(), HEAD_SIZE);
    for (; reader->next_input < reader->count; reader->next_input++) {
        struct input *input = &reader->inputs[reader->next_input];
        if (is_large(reader, input) && reader->next_offset == 0) {
            if (!start_stream(reader, input, piece->err)) return CLAIM_FAILED;
            if (!input->stream && !input->damage) continue;
        }
        struct ranges *ranges = *work = ARENA_NEW(piece->arena, struct ranges);
        *ranges = (struct ranges){.inputs = input, .count = 1, .offset = reader->next_offset};
        bool is_rejected = is_large(reader, input) && reader->next_offset == 0 && !input->stream;
        ranges->has_ranges = is_large(reader, input) && !is_rejected;
        reader->next_offset += reader->range_size;
        if (ranges->has_ranges && reader->next_offset < input_size(input)) return CLAIM_PIECE;
        size_t most = MIN(MAX_FILES_PER_PIECE, reader->count - reader->next_input);
        for (int64_t bytes = input_size(input); ranges->count < most; ranges->count++) {
            bytes += input_size(&input[ranges->count]);
            if (bytes > reader->range_size) break;
        }
        reader->next_input += ranges->count;
        reader->next_offset = 0;
        return CLAIM_PIECE;
    }
    return CLAIM_END;
}

/* Several ranges may find the same damage; the first to do so accounts for it. */
static void reject_rest(struct piece *piece, struct input *input, const char *cause) {
    if (atomic_exchange(&input->outcome, INPUT_BROKEN) == INPUT_BROKEN) return;
    input_reject(piece, input, REJECT_CHANGED,
                 arena_printf(piece->arena, "only a part of the file's %" PRId64 " bytes was read: %s",
                              input->stamp.size, cause));
}

/* A stream drops bytes at damage, but also at a record that is too long. Testing the file shows which it was. */
static bool check_trust(const struct reader *reader, struct input *input, struct error *err) {
    if (stream_kept_all(input->stream) || !input->is_trusted || atomic_exchange(&input->is_tested, true)) return true;
    /* Its reject says that the disk failed. */
    if (input->outcome == INPUT_BROKEN) return true;
    return damage_test(input, reader->stopping, err) &&
           (!input->damage || error_set(err, ERR_DATA, "%s: %s", input->path, input->damage));
}

static bool decode_range(const struct reader *reader, struct piece *piece, struct input *input, struct range range) {
    struct path_filler filler = path_filler_of(reader->columns, input->path, input->stamp);
    piece->finisher = &filler.finisher;
    bool decoded = stream_read(input->stream, piece, range) && check_trust(reader, input, piece->err);
    piece->finisher = NULL;
    if (decoded) input_leave(input);
    return decoded;
}

static bool read_range(const struct reader *reader, struct piece *piece, struct input *input, int64_t offset) {
    size_t wanted = (size_t)MIN(input_size(input) - offset, reader->range_size);
    struct range range = {.index = (uint32_t)(offset / reader->range_size),
                          .bytes = stream_range_buffer(piece->arena, wanted),
                          .end = offset + (int64_t)wanted == input_size(input) ? RANGE_LAST : RANGE_MORE};
    if (input->lines.length) {
        range.length = wanted;
        memcpy(range.bytes, input->lines.data + offset, wanted);
        return decode_range(reader, piece, input, range);
    }
    struct error problem;
    ssize_t got = input_read_at(input, range.bytes, wanted, offset, &problem);
    if (got < 0 && (is_large(reader, input) ? input_failure_fails_batch(input) : input_must_be_whole(input))) {
        *piece->err = problem;
        return false;
    }
    /* Rows of two versions of a file must not mix. */
    bool same = input_is_unchanged(input), whole = same && got == (ssize_t)wanted;
    if (input->strict ? !whole : !same && is_large(reader, input)) return input_fail_as_changed(input, piece->err);
    if (!whole && !is_large(reader, input)) {
        /* No row of it has gone anywhere, so all of it can be tried again. */
        input->failure = EIO;
        input->outcome = got < 0 ? INPUT_FAILED : INPUT_STALE;
        input_close(input);
        return true;
    }
    if (!whole) {
        reject_rest(piece, input, got < 0 ? problem.message : "it ends before the size that it shows");
        range.end = RANGE_BROKEN;
    }
    range.length = (size_t)MAX(got, 0);
    if (input->ends && !line_ends_check(input, (struct str){range.bytes, range.length}, offset, piece->err))
        return false;
    if (offset == 0 && reader->trusts)
        input->is_trusted = signature_of((struct str){range.bytes, range.length}, NULL).compression != COMPRESSION_NONE;
    if (offset == 0) input->head_hash = hash_bytes((struct str){range.bytes, MIN(range.length, (size_t)HEAD_SIZE)});
    return decode_range(reader, piece, input, range);
}

bool ranges_read(const struct reader *reader, struct piece *piece, const void *work) {
    const struct ranges *ranges = work;
    if (ranges->has_ranges) return read_range(reader, piece, ranges->inputs, ranges->offset);
    size_t mark = arena_used(piece->arena);
    for (struct input *input = ranges->inputs; input < ranges->inputs + ranges->count; input++) {
        if (!piece_reclaim(piece, mark)) return false;
        if (input->changed) {
            input_reject(piece, input, REJECT_CHANGED, input->changed);
            continue;
        }
        if (!start_stream(reader, input, piece->err)) return false;
        if (input->damage) input_reject(piece, input, REJECT_MALFORMED, input->damage);
        if (input->stream && !read_range(reader, piece, input, 0)) return false;
    }
    return true;
}
