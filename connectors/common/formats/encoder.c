#include "connectors/common/formats/encoder.h"

#include "core/base/memory.h"

struct encoder *encoder_bind(const struct connector_binding *binding, const struct option_choice *format,
                             const bool *written, enum framing framing) {
    struct encoder *encoder = ARENA_NEW(binding->arena, struct encoder);
    *encoder = (struct encoder){format->type, .framing = framing, .zone = binding->zone};
    encoder->schema = schema_subset(binding->arena, binding->schema, written);
    size_t *sources = ARENA_ARRAY(binding->arena, size_t, encoder->schema->field_count);
    encoder->sources = sources;
    for (size_t i = 0; i < binding->schema->field_count; i++)
        if (!written || written[i]) *sources++ = i;
    bool good = options_refuse_foreign(binding->node, format, binding->diagnostics);
    if (encoder->format->bind_encoder) good &= encoder->format->bind_encoder(binding, format->options, encoder);
    return good ? encoder : NULL;
}

const struct fit *encoder_fit(const struct rescuer *rescuer, const struct format_type *format, const bool *is_partition,
                              struct connector_binding *binding) {
    /* A format that states no types takes any column. */
    if (!rescuer || !(format->fit || format->capabilities & FORMAT_STATES_TYPES)) return NULL;
    const struct type *input = binding->schema;
    struct target_rules rules = {rescuer->inferred_columns, .may_add = true, .takes_name = format->takes_name,
                                 .needs = needs_of(binding->arena, is_partition, input->field_count)};
    if (format->fit) return format->fit(rescuer, &rules, binding);
    binding->schema = target_columns(binding->arena, &rules, input, NULL);
    return fit_new(binding->arena, &(struct fit_rules){rescuer, input, binding->schema, rules.needs});
}

static void encode(const struct encoder *encoder, const struct batch *batch, struct selection rows, struct buffer *out,
                   struct str *messages) {
    AUTO_FREE struct column **columns = mem_alloc(encoder->schema->field_count * sizeof(struct column *));
    for (size_t i = 0; i < encoder->schema->field_count; i++) columns[i] = batch->columns[encoder->sources[i]];
    struct batch written = {.schema = encoder->schema, .columns = columns, .size = batch->size, .selection = rows};
    encoder->format->encode(encoder, &written, out, messages);
}

void encode_lines(const struct encoder *encoder, const struct batch *batch, struct selection rows, struct buffer *out) {
    encode(encoder, batch, rows, out, NULL);
}

struct str *encode_messages(const struct encoder *encoder, struct arena *arena, const struct batch *batch,
                            struct selection rows) {
    struct str *messages = ARENA_ARRAY(arena, struct str, rows.count);
    struct buffer out = {.arena = arena};
    encode(encoder, batch, rows, &out, messages);
    const char *at = buffer_text(&out);
    for (uint32_t i = 0; i < rows.count; at += messages[i++].length)
        if (messages[i].data) messages[i].data = at;
    return messages;
}
