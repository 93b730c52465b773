/* Binds formats from YAML, and stands where the engine would to write down what a stream gives. */
#pragma once

#include "connectors/common/formats/records/messages.h"
#include "connectors/common/formats/records/stream.h"
#include "core/json/json_write.h"
#include "engine/refusals.h"
#include "tests/unit/unit.h"

static struct arena *arena;
static const char *complaint; /* The first diagnostic of the last binding. */

static void set_up(void) { arena = arena_new(); }
static void tear_down(void) { arena_free(arena); }

static inline struct connector_binding binding_of(const char *yaml, const struct option_def *table, void *options) {
    struct connector_binding binding = {.name = "s", .arena = arena, .diagnostics = diagnostics_new()};
    binding.node = config_parse("t.yaml", yaml, strlen(yaml), arena, binding.diagnostics);
    ASSERT(options_read(binding.node, "s", &(struct option_set){table, options}, 1, arena, binding.diagnostics));
    return binding;
}

static inline void note_complaint(struct connector_binding binding) {
    struct buffer text = {.arena = arena};
    diagnostics_render(binding.diagnostics, &text);
    complaint = arena_strndup(arena, buffer_text(&text), strcspn(buffer_text(&text), "\n"));
    diagnostics_free(binding.diagnostics);
}

static inline struct decoder *decoder_after(const char *yaml, enum framing framing, struct str inferred) {
    struct decoder_options options = {0};
    struct connector_binding binding = binding_of(
        yaml, framing == FRAMING_MESSAGES ? message_decoder_option_defs : file_decoder_option_defs, &options);
    binding.inferred_schema = inferred;
    struct decoder *decoder = decoder_bind(&binding, &options, framing);
    note_complaint(binding);
    return decoder;
}

static inline struct decoder *decoder_of(const char *yaml, enum framing framing) {
    return decoder_after(yaml, framing, (struct str){0});
}

static inline const struct batch *batch_of_messages(const struct decoder *decoder, const struct str *messages,
                                                    uint32_t count, const char **failures) {
    struct batch *batch;
    struct error err;
    ASSERT(decode_messages((struct record_set){decoder, arena, {0}, messages, count, failures}, false, &batch, &err));
    return batch;
}

/* A JSON array of the columns that were read. */
static inline void append_slot(struct buffer *out, const struct batch *batch, uint32_t slot) {
    const char *separator = "";
    buffer_append_char(out, '[');
    for (size_t i = 0; i < batch->schema->field_count; i++) {
        if (!batch->columns[i]) continue;
        buffer_append_text(out, separator);
        json_append_value(out, batch->columns[i], slot, (struct json_style){0});
        separator = ",";
    }
    buffer_append_char(out, ']');
}

struct recorder {
    struct piece piece;
    struct buffer rows, rejects; /* A line for each, which starts with its line number. */
    struct buffer kept;          /* The records of the rejects. */
};

bool piece_await(struct piece *piece, struct turn *turn, uint32_t ticket) {
    (void)piece;
    while (!turn_wait(turn, ticket)) continue;
    return true;
}

bool piece_keep_going(struct piece *piece) { return piece != NULL; }

bool piece_await_oldest(struct piece *piece) { return piece_keep_going(piece); }

bool piece_emit(struct piece *piece, const struct batch *batch) {
    struct buffer *out = &((struct recorder *)piece)->rows;
    FOR_EACH_ROW (row, batch->selection) {
        buffer_printf(out, "%d ", batch->origin->positions ? (int)batch->origin->positions[row] : 0);
        append_slot(out, batch, row);
        buffer_append_char(out, '\n');
    }
    return true;
}

bool piece_reclaim(struct piece *piece, size_t arena_mark) {
    arena_rewind(piece->arena, arena_mark);
    return true;
}

void piece_reject_record(struct piece *piece, const struct origin *origin, uint32_t slot, enum reject_reason reason,
                         const char *message) {
    struct recorder *recorder = (struct recorder *)piece;
    ASSERT(reason == REJECT_MALFORMED);
    buffer_printf(&recorder->rejects, "%d! %s\n", origin->positions ? (int)origin->positions[slot] : 0, message);
    if (origin->records) json_append_string(&recorder->kept, origin->records[slot]);
}

/* Only sinks call these two, but the list of formats links them in, and the engine's own would clash with the above. */
void piece_reject_row(struct piece *piece, const struct batch *batch, uint32_t row, enum reject_reason reason,
                      const char *message) {
    piece_reject_record(piece, batch->origin, row, reason, message);
}

void refusals_reject_drifted(struct piece *piece, const struct batch *batch, uint32_t row, const char *message) {
    piece_reject_row(piece, batch, row, REJECT_SINK, message);
}

struct transcript {
    const char *rows, *rejects, *kept;
};

static inline bool feed_range(struct stream *stream, struct recorder *recorder, uint32_t index, struct str bytes,
                              enum range_end end) {
    struct range range = {index, stream_range_buffer(recorder->piece.arena, bytes.length), bytes.length, end};
    bytes_put(range.bytes, bytes.data, bytes.length);
    return stream_read(stream, &recorder->piece, range);
}

static inline struct transcript read_in_ranges(const struct decoder *decoder, struct str file, size_t range_size,
                                               enum range_end ending) {
    AUTO_ARENA struct arena *piece_arena = arena_new();
    struct recorder recorder = {{piece_arena}, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    struct stream *stream = stream_new(decoder, "in");
    bool last = false;
    for (uint32_t index = 0; !last; index++) {
        size_t start = index * range_size;
        last = file.length - start < range_size;
        struct str bytes = {file.data + start, MIN(range_size, file.length - start)};
        ASSERT(feed_range(stream, &recorder, index, bytes, last ? ending : RANGE_MORE));
        arena_reset(piece_arena);
    }
    stream_free(stream);
    return (struct transcript){buffer_text(&recorder.rows), buffer_text(&recorder.rejects),
                               buffer_text(&recorder.kept)};
}

static inline struct transcript read_whole(const struct decoder *decoder, struct str file) {
    return read_in_ranges(decoder, file, file.length + 1, RANGE_LAST);
}

/* The same numbers for the same seed, on every machine. */
static inline uint32_t random_below(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 33) % limit);
}
#define RANDOM_OF(state, array) ((array)[random_below(state, COUNT_OF(array))])
