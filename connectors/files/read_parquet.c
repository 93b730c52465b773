/* A Parquet file's footer is read in `claim`, and its pages in parallel. */
#include "connectors/common/formats/parquet/decoder.h"
#include "connectors/files/reader.h"

#include <errno.h>

struct stretch {
    struct input *input;
    struct parquet_file_stretch rows;
    const char *damage; /* Why nothing of the file is read. */
};

static bool read_exactly(void *input, void *out, size_t length, int64_t offset, struct error *err) {
    ssize_t got = input_read_at(input, out, length, offset, err);
    return got == (ssize_t)length || (got >= 0 && input_fail_as_changed(input, err));
}

/* Leaves `parquet` NULL when the file gives no rows, and sets `*damage` if that is its own fault. */
static bool start_parquet(const struct reader *reader, struct input *input, struct piece *piece, const char **damage) {
    if (!input_start(input, piece->err)) return false;
    if (!input_is_open(input)) return true;
    input_hash_head(input);
    input->ranges_left = 1;
    struct error problem;
    struct parquet_input bytes = {read_exactly, input, input->stamp.size, input->path};
    /* An empty file is read if it is filled later, as in any format. */
    bool good = !bytes.size || parquet_file_open(reader->decoder, bytes, (uint32_t)(input - reader->inputs),
                                                 &input->parquet, &input->named, &problem);
    bool same = good || input_is_unchanged(input);
    if (!input->parquet) input_close(input);
    if (good) return true;
    if (same && problem.kind == ERR_DATA) {
        *damage = arena_printf(piece->arena, "the file cannot be read: %s", problem.message);
        input->partly_kept = true;
        return true;
    }
    input->failure = EIO;
    input->outcome = same ? INPUT_FAILED : INPUT_MOVED_ON;
    if (!input_must_be_whole(input)) return true;
    *piece->err = problem;
    return same ? false : input_fail_as_changed(input, piece->err);
}

static enum claim claim_rows(struct reader *reader, struct piece *piece, void **work) {
    struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
    while (reader->next_input < reader->count) {
        struct input *input = &reader->inputs[reader->next_input];
        *stretch = (struct stretch){input};
        if (!input->changed && !input->parquet && !start_parquet(reader, input, piece, &stretch->damage))
            return CLAIM_FAILED;
        if (input->parquet && parquet_file_claim(input->parquet, &stretch->rows)) {
            input->ranges_left++;
            return CLAIM_PIECE;
        }
        if (input->parquet) input_leave(input);
        reader->next_input++;
        if (input->changed || stretch->damage) return CLAIM_PIECE;
    }
    return CLAIM_END;
}

static bool emit_rows(const struct reader *reader, struct piece *piece, struct input *input, struct batch *batch) {
    struct path_filler filler = path_filler_of(reader->columns, input->path, input->stamp);
    piece->finisher = &filler.finisher;
    bool emitted = !batch->selection.count || piece_emit(piece, batch);
    piece->finisher = NULL;
    return emitted;
}

static bool decode_rows(const struct reader *reader, struct piece *piece, void *work) {
    const struct stretch *stretch = work;
    struct input *input = stretch->input;
    if (input->changed || stretch->damage)
        return input_reject(piece, input, input->changed ? REJECT_CHANGED : REJECT_MALFORMED,
                            input->changed ? input->changed : stretch->damage);
    struct batch *batch;
    struct error problem;
    bool good = parquet_file_decode(input->parquet, &stretch->rows, piece, &batch, &problem);
    if (!input_is_unchanged(input)) return input_fail_as_changed(input, piece->err);
    if (!good && problem.kind != ERR_DATA && (input_failure_fails_batch(input) || problem.kind == ERR_CANCELLED)) {
        *piece->err = problem;
        return false;
    }
    enum reject_reason reason = !good && problem.kind == ERR_DATA ? REJECT_MALFORMED : REJECT_CHANGED;
    if (!good && !input_reject(piece, input, reason, problem.message)) return false;
    /* A reject holds none of the file's bytes. */
    if (!good || (batch && batch->selection.count < batch->size)) input->partly_kept = true;
    input_leave(input);
    return !good || !batch || emit_rows(reader, piece, input, batch);
}

const struct format_reader parquet_file_reader = {claim_rows, decode_rows};
