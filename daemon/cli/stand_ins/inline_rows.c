/* The source for the `rows` of a case: it takes only replay input, as JSON objects of columns. */
#include "daemon/cli/stand_ins/replay_source.h"

#include "config/node_edit.h"
#include "connectors/common/formats/records/messages.h"

struct row_source {
    struct source base;
    struct decoder *decoder;
    const struct replay_item *items;
    size_t count, claimed;
};

static bool rows_open(struct source *base, const struct connector_context *context, const bool *needed,
                      const struct replay_item *items, size_t count, struct error *err) {
    (void)err;
    struct row_source *source = (struct row_source *)base;
    *source = (struct row_source){source->base, source->decoder, items, count};
    decoder_open(source->decoder, context);
    decoder_select(source->decoder, needed);
    return true;
}

static enum claim rows_claim(struct source *base, struct piece *piece, void **work) {
    struct row_source *source = (struct row_source *)base;
    (void)piece;
    if (source->claimed >= source->count) return CLAIM_END;
    *work = (void *)(source->items + source->claimed);
    source->claimed += BATCH_ROWS;
    return CLAIM_PIECE;
}

static bool rows_read(struct source *base, struct piece *piece, void *work) {
    const struct row_source *source = (struct row_source *)base;
    const struct replay_item *items = work;
    uint32_t count = (uint32_t)MIN(source->items + source->count - items, BATCH_ROWS);
    struct str *records = ARENA_ARRAY(piece->arena, struct str, count);
    int64_t *lines = ARENA_ARRAY(piece->arena, int64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        records[i] = items[i].record;
        lines[i] = items[i].position;
    }
    struct origin *origin = ARENA_NEW(piece->arena, struct origin);
    *origin = (struct origin){.file = items->file, .format = "json", .records = records, .positions = lines};
    const char **failures = ARENA_ARRAY(piece->arena, const char *, count);
    struct record_set set = {source->decoder, piece->arena, {piece->number, origin->file}, records, count, failures};
    struct batch *batch;
    if (!decode_messages(set, false, &batch, piece->err)) return false;
    if (!batch) return true;
    batch->origin = origin;
    for (uint32_t i = 0; i < count; i++)
        if (failures[i]) piece_reject_record(piece, origin, i, REJECT_MALFORMED, failures[i]);
    return !batch->selection.count || piece_emit(piece, batch);
}

static bool rows_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    (void)offer;
    return decoder_infer(((struct row_source *)base)->decoder, inferred, err);
}

static void rows_close(struct source *base) { ((struct row_source *)base)->count = 0; }

static const struct source_type rows_type = {.name = "inline",
                                             .open_replay = rows_open,
                                             .claim = rows_claim,
                                             .read = rows_read,
                                             .infer = rows_infer,
                                             .close = rows_close};

struct source *inline_rows_bind(const struct connector_binding *binding, struct snippet schema,
                                struct replay_batch *replay_batch) {
    static const char *const spellings[] = {"timestamp_format", "date_format", "time_zone", "zone_abbreviations"};
    struct arena *arena = binding->arena;
    struct pos pos = binding->node->pos;
    const struct node *node = node_with_text(arena, node_new(arena, NODE_MAP, pos), "format", "json");
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        node = node_with(arena, node, spellings[i], node_get(binding->node, spellings[i]));
    if (schema.text)
        node = node_with(arena, node, "schema", node_of_snippet(arena, schema, pos));
    else
        node = node_with(arena, node, "schema_hints", node_get(binding->node, "schema_hints"));

    struct decoder_options *options = ARENA_NEW(arena, struct decoder_options);
    if (!options_read(node, binding->name, &(struct option_set){message_decoder_option_defs, options}, 1, arena,
                      binding->diagnostics))
        return NULL;
    struct connector_binding own = *binding;
    own.node = node;
    struct row_source *source = ARENA_NEW(arena, struct row_source);
    source->decoder = decoder_bind(&own, options, FRAMING_MESSAGES);
    if (!source->decoder) return NULL;
    source->base = (struct source){&rows_type, source->decoder->output, "inline rows", -1,
                                   .has_partitions = true /* It may stand for Kafka. */};
    decoder_describe_inference(source->decoder, &source->base);
    return replay_source_bind(binding, &source->base, replay_batch);
}
