/* Only a block's header says where the next one starts, so an Avro file is read in `claim`, and decoded in parallel. */
#include "connectors/common/formats/avro/container.h"
#include "connectors/files/reader.h"

struct stretch {
    struct input *input;
    const struct avro_stretch *blocks; /* NULL for a file that has `changed`. */
};

static ssize_t read_at(void *input, void *out, size_t length, int64_t offset, struct error *err) {
    return input_read_at(input, out, length, offset, err);
}

/* Leaves `container` NULL when the file is to be passed over. */
static bool start_container(const struct reader *reader, struct input *input, struct error *err) {
    if (!input_start(input, err)) return false;
    if (!input_is_open(input)) return true;
    input_hash_head(input);
    struct avro_input bytes = {read_at, input, input->stamp.size, input->path, &input->named};
    input->container = avro_container_open(decoder_avro(reader->decoder), bytes, input - reader->inputs);
    return true;
}

static bool check_whole(const struct input *input, struct error *err) {
    const struct error *failure = avro_container_read_failure(input->container);
    if (failure && input_failure_fails_batch(input)) {
        *err = *failure;
        return false;
    }
    return input_is_unchanged(input) || input_fail_as_changed(input, err);
}

static enum claim claim_blocks(struct reader *reader, struct piece *piece, void **work) {
    for (; reader->next_input < reader->count; reader->next_input++) {
        struct input *input = &reader->inputs[reader->next_input];
        if (!input->changed && !input->container && !start_container(reader, input, piece->err)) return CLAIM_FAILED;
        if (!input->changed && !input->container) continue;
        struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
        stretch->input = input;
        bool is_last = true;
        if (input->container) stretch->blocks = avro_container_claim(input->container, piece->arena, &is_last);
        if (input->container && !check_whole(input, piece->err)) return CLAIM_FAILED;
        if (is_last) input_close(input);
        reader->next_input += is_last;
        return CLAIM_PIECE;
    }
    return CLAIM_END;
}

static bool decode_blocks(const struct reader *reader, struct piece *piece, void *work) {
    const struct stretch *stretch = work;
    struct input *input = stretch->input;
    if (!stretch->blocks) {
        input_reject(piece, input, REJECT_CHANGED, input->changed);
        return true;
    }
    struct path_filler filler = path_filler_of(reader->columns, input->path, input->stamp);
    piece->finisher = &filler.finisher;
    bool decoded = avro_stretch_read(stretch->blocks, piece, &input->partly_kept);
    piece->finisher = NULL;
    return decoded;
}

const struct format_reader avro_file_reader = {claim_blocks, decode_blocks};
