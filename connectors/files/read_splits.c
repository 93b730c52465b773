/* Formats with a `file_reader`: a file is opened in `claim`, and each of its splits is a piece. */
#include "connectors/common/formats/file_reader.h"
#include "connectors/files/reader.h"

#include <errno.h>

struct work {
    struct input *input;
    void *split;
    const char *damage; /* In place of a split: why nothing of the file is read. */
};

static ssize_t read_at(void *input, void *out, size_t length, int64_t offset, struct error *err) {
    return input_read_at(input, out, length, offset, err);
}

static bool check(void *input, const struct error *failure, struct error *err) {
    if (!input_is_unchanged(input)) return input_fail_as_changed(input, err);
    if (!failure || !(failure->kind == ERR_CANCELLED || input_failure_fails_batch(input))) return true;
    *err = *failure;
    return false;
}

/* Leaves `file` NULL when the input gives no rows, and sets `*damage` if that is its own fault. */
static bool open_file(const struct reader *reader, struct input *input, struct piece *piece, const char **damage) {
    if (!storage_has(input->storage, STORE_REMOTE) || reader_needs_bytes(reader, input)) {
        if (!input_start(input, piece->err)) return false;
        if (!input_is_open(input)) return true;
        input_hash_head(input);
    }
    input->ranges_left = 1;
    input->file_reader = reader->decoder->format->file_reader;
    struct file_input bytes = {input->path,
                               input->stamp.size,
                               stamp_modified_us(input->stamp),
                               (uint32_t)(input - reader->inputs),
                               input_is_of_table(input),
                               &input->named,
                               &input->partly_kept,
                               input,
                               read_at,
                               check};
    struct error problem;
    /* An empty file is read if it is filled later, as in any format. */
    bool good = !bytes.size || input->file_reader->open(reader->decoder, bytes, &input->file, &problem);
    bool same = good || input_is_unchanged(input);
    if (!input->file) input_close(input);
    if (good) return true;
    if (same && problem.kind == ERR_DATA) {
        *damage = arena_strdup(piece->arena, problem.message);
        input->partly_kept = true;
        return true;
    }
    input->failure = EIO;
    input->outcome = same ? INPUT_FAILED : INPUT_STALE;
    if (!input_must_be_whole(input)) return true;
    *piece->err = problem;
    return same ? false : input_fail_as_changed(input, piece->err);
}

enum claim splits_claim(struct reader *reader, struct piece *piece, void **result) {
    struct work *work = *result = ARENA_NEW(piece->arena, struct work);
    while (reader->next_input < reader->count) {
        struct input *input = work->input = &reader->inputs[reader->next_input];
        if (!input->changed && !input->file && !open_file(reader, input, piece, &work->damage)) return CLAIM_FAILED;
        enum claim claim = input->file ? input->file_reader->claim(input->file, piece, &work->split) : CLAIM_END;
        input->ranges_left += claim == CLAIM_PIECE;
        if (claim != CLAIM_END) return claim;
        if (input->file) input_leave(input);
        reader->next_input++;
        if (input->changed || work->damage) return CLAIM_PIECE;
    }
    return CLAIM_END;
}

bool splits_read(const struct reader *reader, struct piece *piece, const void *claimed) {
    const struct work *work = claimed;
    struct input *input = work->input;
    if (input->changed) return input_reject(piece, input, REJECT_CHANGED, input->changed);
    if (work->damage) return input_reject(piece, input, REJECT_MALFORMED, work->damage);
    struct path_filler filler = path_filler_of(reader->columns, input->path, input->stamp);
    piece->finisher = &filler.finisher;
    bool decoded = input->file_reader->read(input->file, piece, work->split);
    piece->finisher = NULL;
    if (decoded) input_leave(input);
    return decoded;
}
