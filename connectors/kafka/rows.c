#include "connectors/kafka/rows.h"

#include "connectors/common/formats/records/messages.h"
#include "connectors/common/formats/registry/client.h"
#include "connectors/common/formats/registry/format.h"
#include "core/text/utf8.h"

const struct option_def row_option_defs[] = {
    {.name = "tombstones",
     .type = OPT_CHOICE,
     .offset = offsetof(struct row_options, tombstones),
     .choices = (const char *const[]){"skip", "keep", NULL},
     .fallback = "skip",
     .doc = "What to do with a record whose value is null. Skipped ones are counted in the log; a kept one is a row "
            "with null for its value."},
    {.name = "key_format",
     .type = OPT_VARIANT,
     .offset = offsetof(struct row_options, key_format),
     .variant = formats_to_read_keys,
     .doc = "Decodes `_metadata.key`: `text` gives a STRING, and the others a STRUCT of `key_schema`."},
    {.name = "key_schema",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct row_options, key_schema),
     .doc = "The fields of a `json` or `csv` key, as Spark DDL. An `avro` key can go without."},
    {.name = "schema_registry",
     .type = OPT_NODE,
     .offset = offsetof(struct row_options, schema_registry),
     .doc = REGISTRY_OPTION_DOC},
    {.name = "Formats",
     .type = OPT_GROUP,
     .offset = offsetof(struct row_options, value),
     .table = message_decoder_option_defs},
    {0},
};

enum part {
    PART_KEY,
    PART_VALUE,
    PART_TOPIC,
    PART_PARTITION,
    PART_OFFSET,
    PART_TIMESTAMP,
    PART_TIMESTAMP_TYPE,
    PART_HEADERS,
    PART_TOMBSTONE,
};

static const enum part plain_parts[] = {PART_KEY,    PART_VALUE,     PART_TOPIC,          PART_PARTITION,
                                        PART_OFFSET, PART_TIMESTAMP, PART_TIMESTAMP_TYPE, PART_HEADERS};
static const enum part metadata_parts[] = {PART_KEY,       PART_TOPIC,          PART_PARTITION, PART_OFFSET,
                                           PART_TIMESTAMP, PART_TIMESTAMP_TYPE, PART_HEADERS,   PART_TOMBSTONE};
#define PART_COUNT COUNT_OF(plain_parts)

static const struct type *parts_type(struct arena *arena, const enum part *parts, const struct type *key) {
    const struct field header[] = {{"key", type_of(TYPE_STRING)}, {"value", type_of(TYPE_BINARY)}};
    const struct field known[] = {
        [PART_KEY] = {"key", key},
        [PART_VALUE] = {"value", type_of(TYPE_BINARY)},
        [PART_TOPIC] = {"topic", type_of(TYPE_STRING)},
        [PART_PARTITION] = {"partition", type_of(TYPE_INT)},
        [PART_OFFSET] = {"offset", type_of(TYPE_BIGINT)},
        [PART_TIMESTAMP] = {"timestamp", type_of(TYPE_TIMESTAMP)},
        [PART_TIMESTAMP_TYPE] = {"timestampType", type_of(TYPE_INT)},
        [PART_HEADERS] = {"headers", type_array(arena, type_struct(arena, header, COUNT_OF(header)))},
        [PART_TOMBSTONE] = {"tombstone", type_of(TYPE_BOOLEAN)},
    };
    struct field fields[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++) fields[i] = known[parts[i]];
    return type_struct(arena, fields, PART_COUNT);
}

static bool check_key_schema(const struct connector_binding *binding, const struct row_options *options) {
    const struct format_type *format = options->key_format.type;
    struct pos pos = node_pos(binding->node, options->key_schema.text ? "key_schema" : "key_format");
    if (!format)
        return !options->key_schema.text || diagnose(binding->diagnostics, pos, "key_schema needs 'key_format'");
    if (options->key_schema.text)
        return !format->columns ||
               diagnose(binding->diagnostics, pos, "key_format %s takes no 'key_schema'; remove it", format->name);
    return !format_parses_values(format) ||
           diagnose(binding->diagnostics, pos, "key_format %s needs 'key_schema', such as id BIGINT", format->name);
}

static const struct type *key_type(const struct decoder *key) {
    if (!key) return type_of(TYPE_BINARY);
    const struct type *schema = key->output;
    return key->is_bare && schema->fields[0].type->id != TYPE_STRUCT ? schema->fields[0].type : schema;
}

/* The stored inferred schema is the value's part and, if the key has one, a zero byte and the key's. */
static void split_inferred(struct row_maker *maker, struct str inferred) {
    const char *zero = inferred.length ? memchr(inferred.data, 0, inferred.length) : NULL;
    maker->value_inferred = zero ? (struct str){inferred.data, (size_t)(zero - inferred.data)} : inferred;
    if (zero) maker->key_inferred = (struct str){zero + 1, inferred.length - maker->value_inferred.length - 1};
}

static bool bind_decoded(struct row_maker *maker, const struct connector_binding *binding,
                         const struct row_options *options, const struct format_type *key_format) {
    struct connector_binding part = *binding;
    split_inferred(maker, binding->inferred_schema);
    part.inferred_schema = maker->value_inferred;
    maker->value = decoder_bind(&part, &options->value, FRAMING_MESSAGES);
    part.inferred_schema = maker->key_inferred;
    part.name = arena_printf(binding->arena, "%s.key", binding->name);
    if (!maker->value) return false;
    if (key_format && !(maker->key = decoder_bind_key(&part, &options->value, key_format, options->key_schema)))
        return false;
    const struct type *value = maker->value->output;
    if (type_find_field(value, "_metadata") >= 0)
        return diagnose(binding->diagnostics, node_pos(binding->node, "schema"),
                        "the schema cannot have a column '_metadata': the source adds its own");
    struct field *fields = ARENA_ARRAY(binding->arena, struct field, value->field_count + 1);
    bytes_put(fields, value->fields, value->field_count * sizeof *fields);
    fields[value->field_count] =
        (struct field){"_metadata", parts_type(binding->arena, metadata_parts, key_type(maker->key))};
    maker->schema = type_struct(binding->arena, fields, value->field_count + 1);
    return true;
}

bool row_maker_bind(struct row_maker *maker, const struct connector_binding *binding,
                    const struct row_options *options) {
    const struct node *node = binding->node;
    const struct format_type *format = options->value.format.type, *key_format = options->key_format.type;
    bool good = check_key_schema(binding, options);
    if (format) {
        good &= bind_decoded(maker, binding, options, good ? key_format : NULL);
    } else {
        if (key_format)
            good = diagnose(binding->diagnostics, node_pos(node, "key_format"),
                            "key_format needs 'format'; without one, key and value are both BINARY");
        good &= decoder_refuse_options(binding, &options->value);
        maker->schema = parts_type(binding->arena, plain_parts, type_of(TYPE_BINARY));
    }
    if (!(format && format->registry) && !(key_format && key_format->registry)) good &= registry_refuse(binding);
    maker->tombstones = options->tombstones;
    if (good) maker->needed = ARENA_ARRAY(binding->arena, bool, maker->schema->field_count);
    return good;
}

static struct source key_inference(const struct row_maker *maker) {
    struct source key = {0};
    if (maker->key) decoder_describe_inference(maker->key, &key);
    return key;
}

void row_maker_describe_inference(const struct row_maker *maker, struct source *source) {
    if (maker->value) decoder_describe_inference(maker->value, source);
    source->infers_schema |= key_inference(maker).infers_schema;
    source->samples |= key_inference(maker).samples;
}

static bool fetch_schema(const struct decoder *decoder, const char *topic, bool *has_change, struct error *err) {
    return !decoder || !decoder->format->registry ||
           decoder->format->registry->fetch_schema(decoder, topic, has_change, err);
}

bool row_maker_consult(const struct row_maker *maker, const char *topic, bool *has_change, struct error *err) {
    return fetch_schema(maker->value, topic, has_change, err) && fetch_schema(maker->key, topic, has_change, err);
}

bool row_maker_infer(const struct row_maker *maker, struct buffer *inferred, struct error *err) {
    AUTO_BUFFER struct buffer key_change = {0};
    if (!decoder_infer(maker->value, inferred, err) || (maker->key && !decoder_infer(maker->key, &key_change, err)))
        return false;
    if (!inferred->length && !key_change.length) return true;
    if (!inferred->length) buffer_append(inferred, maker->value_inferred.data, maker->value_inferred.length);
    struct str key = key_change.length ? buffer_str(&key_change) : maker->key_inferred;
    if (key.length) buffer_append_char(inferred, 0);
    buffer_append(inferred, key.data, key.length);
    return true;
}

bool row_maker_open(struct row_maker *maker, const struct connector_context *context, const bool *needed) {
    memcpy(maker->needed, needed, maker->schema->field_count * sizeof *needed);
    maker->needed[maker->schema->field_count - 1] |= key_inference(maker).samples;
    if (maker->value) {
        decoder_open(maker->value, context);
        decoder_select(maker->value, needed);
    }
    if (maker->key && maker->key->format->registry) decoder_open(maker->key, context);
    return needed[maker->schema->field_count - 1]; /* Either `headers` or `_metadata`. */
}

/* Slots from consecutive records of one partition, on their way to one batch. A record may fill several, or none. */
struct message_group {
    const struct row_maker *maker;
    struct arena *arena;
    const struct record **records;
    const struct str *values, *originals; /* As frame_messages gives them. */
    uint32_t count;
    const char **failures;
    struct input_origin origin;
    struct piece *piece;
    struct column_room *room;
    struct batch *batch;
    bool has_change; /* The records call for another schema, under which they will be read again. */
    bool failed;     /* See the piece's `err`. */
};

/* NULL when it has set `has_change` or `failed`. */
static const struct batch *decode(const struct decoder *decoder, struct message_group *group,
                                  const struct str *messages, const char **failures) {
    struct batch *batch = NULL;
    struct record_set set = {decoder,      group->arena, group->origin,         messages,
                             group->count, failures,     .piece = group->piece, .room = group->room};
    group->failed |= !decode_messages(set, !decoder->is_key, &batch, group->piece->err);
    group->has_change |= !batch && !group->failed;
    return batch;
}

static void fail_record(struct message_group *group, uint32_t slot, const char *message) {
    if (!group->failures[slot]) group->failures[slot] = message;
}

static void set_bytes(struct column *column, uint32_t slot, struct str bytes) {
    if (bytes.data) column_set_str(column, slot, bytes);
}

static void set_headers(struct message_group *group, struct column *column, uint32_t slot) {
    const struct record *record = group->records[slot];
    if (record->header_count == 0) return; /* Null, as in Spark. */
    if (group->room && !column_room_take(group->room, record->header_count, column_item_bytes(column->type))) return;
    uint32_t first = column_extend(group->arena, column, slot, record->header_count);
    struct column *header = &column->children[0];
    const char *at = record_headers(record);
    for (uint32_t i = first; i < first + record->header_count; i++) {
        struct str name, value;
        at = record_read_header(at, &name, &value);
        if (!utf8_is_valid(name)) fail_record(group, slot, "the name of a header is not valid UTF-8");
        header->valid[i] = 1;
        column_set_str(&header->children[0], i, name);
        set_bytes(&header->children[1], i, value);
    }
}

static void fill_part(struct message_group *group, enum part part, struct column *column) {
    struct str topic = str_of(group->records[0]->partition->topic);
    for (uint32_t slot = 0; slot < group->count; slot++) {
        const struct record *record = group->records[slot];
        int64_t time_us = 0;
        switch (part) {
        case PART_KEY: set_bytes(column, slot, record_key(record)); break;
        case PART_VALUE: set_bytes(column, slot, record_value(record)); break;
        case PART_TOPIC: column_set_str(column, slot, topic); break;
        case PART_PARTITION: column_set_i64(column, slot, record->partition->id); break;
        case PART_OFFSET: column_set_i64(column, slot, record->offset); break;
        case PART_TIMESTAMP:
            if (!__builtin_mul_overflow(record->timestamp_ms, US_PER_MS, &time_us))
                column_set_i64(column, slot, time_us);
            break;
        case PART_TIMESTAMP_TYPE: column_set_i64(column, slot, record->timestamp_type); break;
        case PART_HEADERS: set_headers(group, column, slot); break;
        case PART_TOMBSTONE: column_set_i64(column, slot, record->value_length < 0); break;
        }
    }
}

static void decode_keys(const struct decoder *decoder, struct message_group *group, struct column *column) {
    struct str *keys = ARENA_ARRAY(group->arena, struct str, group->count);
    /* A row may have failed because its key exceeds the room, and must not exceed it again. */
    for (uint32_t slot = 0; slot < group->count; slot++)
        if (!group->failures[slot]) keys[slot] = record_key(group->records[slot]);
    const char **failures = ARENA_ARRAY(group->arena, const char *, group->count);
    const struct batch *decoded = decode(decoder, group, keys, failures);
    if (!decoded) return;
    bool is_struct = column->type->id == TYPE_STRUCT;
    struct column *fields = is_struct ? column->children : column;
    FOR_EACH_ROW (slot, decoded->selection) {
        if (is_struct) column->valid[slot] = 1;
        for (size_t i = 0; i < decoded->schema->field_count; i++)
            column_copy_value(group->arena, &fields[i], slot, decoded->columns[i], slot);
    }
    for (uint32_t slot = 0; slot < group->count; slot++)
        if (failures[slot]) fail_record(group, slot, arena_printf(group->arena, "in the key: %s", failures[slot]));
}

static struct column *make_metadata(const struct row_maker *maker, struct message_group *group,
                                    const struct type *type) {
    struct column *metadata = column_new(group->arena, type, group->count);
    memset(metadata->valid, 1, group->count);
    for (size_t i = 0; i < PART_COUNT; i++) {
        if (metadata_parts[i] == PART_KEY && maker->key)
            decode_keys(maker->key, group, &metadata->children[i]);
        else
            fill_part(group, metadata_parts[i], &metadata->children[i]);
    }
    return metadata;
}

static void make_decoded(const struct record_set *fitting, void *context) {
    struct message_group *group = context;
    const struct row_maker *maker = group->maker;
    group->count = fitting->count;
    group->room = fitting->room;
    group->has_change = false;
    struct batch *batch = group->batch = batch_new(group->arena, maker->schema, group->count);
    if (group->failed) return;
    size_t last = maker->schema->field_count - 1;
    const struct batch *decoded = decode(maker->value, group, group->values, group->failures);
    if (!decoded) return;
    batch->selection = decoded->selection;
    for (size_t i = 0; i < last; i++) batch->columns[i] = decoded->columns[i];
    for (uint32_t slot = 0; maker->tombstones == TOMBSTONES_KEEP && slot < group->count; slot++)
        for (size_t i = 0; !group->values[slot].data && i < last; i++)
            if (batch->columns[i]) column_set_null(batch->columns[i], slot);
    if (maker->needed[last]) batch->columns[last] = make_metadata(maker, group, maker->schema->fields[last].type);
}

static void make_plain(const struct row_maker *maker, struct message_group *group) {
    struct batch *batch = group->batch = batch_new(group->arena, maker->schema, group->count);
    for (size_t i = 0; i < PART_COUNT; i++) {
        if (!maker->needed[i]) continue;
        batch->columns[i] = column_new(group->arena, maker->schema->fields[i].type, group->count);
        fill_part(group, plain_parts[i], batch->columns[i]);
    }
}

/* It may take only the first of the slots, and lowers group->count to those. */
static bool emit_run(struct row_maker *maker, struct piece *piece, struct message_group *group) {
    group->origin = (struct input_origin){piece->number, .topic = group->records[0]->partition->topic};
    group->piece = piece;
    struct record_set set = {maker->value, group->arena, .count = group->count, .failures = group->failures};
    if (maker->value)
        decode_as_many_as_fit(&set, make_decoded, group);
    else
        make_plain(maker, group);
    if (group->failed || group->has_change) return !group->failed;

    int64_t *offsets = arena_alloc(group->arena, group->count * sizeof *offsets);
    for (uint32_t slot = 0; slot < group->count; slot++) offsets[slot] = group->records[slot]->offset;
    struct origin *origin = ARENA_NEW(group->arena, struct origin);
    *origin =
        (struct origin){.topic = group->records[0]->partition->topic,
                        .partition = group->records[0]->partition->id,
                        .format = maker->value && maker->value->format->records ? maker->value->format->name : NULL,
                        .records = group->originals,
                        .positions = offsets};
    struct batch *batch = group->batch;
    batch->origin = origin;

    uint32_t *rows = arena_alloc(group->arena, group->count * sizeof *rows), kept = 0;
    int64_t skipped = 0;
    for (uint32_t slot = 0, next = 0; slot < group->count; slot++) {
        bool is_decoded = next < batch->selection.count && batch->selection.rows[next] == slot;
        next += is_decoded;
        if (!group->values[slot].data && maker->tombstones == TOMBSTONES_SKIP)
            skipped++;
        else if (group->failures[slot])
            piece_reject_record(piece, origin, slot, REJECT_MALFORMED, group->failures[slot]);
        else if (is_decoded || !group->values[slot].data)
            rows[kept++] = slot;
    }
    if (skipped) atomic_fetch_add(&maker->skipped_tombstones, skipped);
    batch->selection = (struct selection){rows, kept};
    return kept == 0 || piece_emit(piece, batch);
}

static bool emit_framed(struct row_maker *maker, struct piece *piece, const struct record **records,
                        struct message_records framed) {
    size_t mark = arena_used(piece->arena);
    for (size_t done = 0, most = BATCH_ROWS; done < framed.count;) {
        uint32_t count = (uint32_t)MIN(framed.count - done, most);
        const struct record **slots = arena_alloc(piece->arena, count * sizeof(const struct record *));
        for (uint32_t slot = 0; slot < count; slot++) slots[slot] = records[framed.messages[done + slot]];
        struct message_group group = {maker, piece->arena,          slots, framed.texts + done, framed.originals + done,
                                      count, framed.failures + done};
        if (!emit_run(maker, piece, &group) || !piece_reclaim(piece, mark)) return false;
        done += group.count;
        most = MIN(2 * group.count, BATCH_ROWS);
    }
    return true;
}

static bool emit_records(struct row_maker *maker, struct piece *piece, const struct record **records, uint32_t count) {
    struct str *values = arena_alloc(piece->arena, count * sizeof *values);
    for (uint32_t i = 0; i < count; i++) values[i] = record_value(records[i]);
    if (!maker->value) {
        const char **failures = ARENA_ARRAY(piece->arena, const char *, count);
        return emit_run(maker, piece,
                        &(struct message_group){maker, piece->arena, records, values, values, count, failures});
    }
    struct input_origin origin = {piece->number, .topic = records[0]->partition->topic};
    size_t mark = arena_used(piece->arena);
    for (uint32_t done = 0, taken; done < count; done += taken) {
        struct message_records framed;
        taken = frame_messages(maker->value, piece->arena, origin, values + done, count - done, &framed, piece->err);
        if (!taken || !emit_framed(maker, piece, records + done, framed) || !piece_reclaim(piece, mark)) return false;
    }
    return true;
}

bool row_maker_emit(struct row_maker *maker, struct piece *piece, const struct buffer *records) {
    const struct record **group = arena_alloc(piece->arena, BATCH_ROWS * sizeof(const struct record *));
    for (size_t at = 0, mark = arena_used(piece->arena); at < records->length;) {
        uint32_t count = 0;
        const struct partition *partition = record_at(records, at)->partition;
        while (at < records->length && count < BATCH_ROWS && record_at(records, at)->partition == partition) {
            group[count++] = record_at(records, at);
            at += record_at(records, at)->size;
        }
        if (!emit_records(maker, piece, group, count) || (at < records->length && !piece_reclaim(piece, mark)))
            return false;
    }
    return true;
}
