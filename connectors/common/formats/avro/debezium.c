#include "connectors/common/formats/avro/debezium.h"

#include "connectors/common/formats/debezium/change.h"
#include "connectors/common/formats/debezium/typed_rows.h"
#include "connectors/common/formats/inference/conversion.h"
#include "core/text/number_text.h"

struct debezium_avro {
    const struct decoder *decoder;
    const char *problem; /* Why none of the writer's records can be read, or NULL. */
    struct connect_type row;
    int before, after, op, ts_ms, source;  /* Fields of the event; the last two may be -1. */
    int source_fields[SOURCE_FIELD_COUNT]; /* Fields of `source`, or -1. */
};

/* NULL for a union of several types, which stays as Avro has it. */
static const struct avro_node *without_null(const struct avro_node *node) {
    const struct avro_node *found = node;
    for (size_t i = 0; node->kind == AVRO_UNION && i < node->count; i++) {
        if (node->fields[i].node->kind == AVRO_NULL) continue;
        if (found != node) return NULL;
        found = node->fields[i].node;
    }
    return found->kind == AVRO_UNION ? NULL : found;
}

static struct connect_type connect_type_of(struct arena *arena, const struct avro_node *node, const struct type *wire) {
    struct connect_type type = {wire};
    if (!(node = without_null(node))) return type;
    type.precision = node->precision;
    type.scale = node->scale;
    if (node->connect_name) connect_type_name(&type, str_of(node->connect_name));
    if (node->logical == AVRO_DECIMAL && wire->id == TYPE_BINARY) type.meaning = CONNECT_DECIMAL;
    if (!type_is_nested(wire)) return type;
    type.children = ARENA_ARRAY(arena, struct connect_type, wire->field_count);
    for (size_t i = 0; i < wire->field_count; i++) {
        const struct type *child = wire->fields[i].type;
        if (wire->id == TYPE_MAP && i == 0)
            type.children[i].wire = child;
        else
            type.children[i] = connect_type_of(arena, node->fields[wire->id == TYPE_STRUCT ? i : 0].node, child);
    }
    return type;
}

const struct debezium_avro *debezium_avro_new(const struct decoder *decoder, struct arena *arena,
                                              const struct avro_node *writer, const struct type *wire) {
    struct debezium_avro *avro = ARENA_NEW(arena, struct debezium_avro);
    *avro = (struct debezium_avro){decoder,
                                   .before = connect_field(wire, "before", TYPE_STRUCT),
                                   .after = connect_field(wire, "after", TYPE_STRUCT),
                                   .op = type_find_field(wire, "op"),
                                   .ts_ms = type_find_field(wire, "ts_ms"),
                                   .source = connect_field(wire, "source", TYPE_STRUCT)};
    writer = without_null(writer);
    if (avro->op < 0 || !writer) {
        avro->problem = change_problem(&(struct change){0}, arena);
    } else if (avro->before < 0 || avro->after < 0 ||
               !type_equal(wire->fields[avro->before].type, wire->fields[avro->after].type)) {
        avro->problem = "the event's `before` and `after` are not records of one type, as Debezium writes a table's "
                        "rows; keep its topic out of the source, or remove `envelope`";
    } else {
        avro->row = connect_type_of(arena, writer->fields[avro->after].node, wire->fields[avro->after].type);
        avro->problem = typed_rows_problem(decoder, arena, &avro->row);
    }
    for (size_t i = 0; i < SOURCE_FIELD_COUNT; i++) avro->source_fields[i] = -1;
    const struct type *source = avro->source < 0 ? NULL : wire->fields[avro->source].type;
    for (size_t i = 0; source && i < source->field_count; i++) {
        enum source_field field = source_field_named(str_of(source->fields[i].name));
        if (field < SOURCE_FIELD_COUNT) avro->source_fields[field] = (int)i;
    }
    return avro;
}

bool debezium_avro_changes_schema(const struct debezium_avro *avro, struct arena *arena, struct input_origin origin) {
    return !avro->problem && typed_rows_change_schema(avro->decoder, arena, origin, &avro->row);
}

/* As JSON would spell it. `room` has NUMBER_TEXT_MAX bytes. */
static struct str text_at(const struct column *record, int field, uint32_t slot, char *room) {
    const struct column *column = field < 0 ? NULL : &record->children[field];
    if (!column || !column->valid[slot]) return (struct str){0};
    if (column->type->id == TYPE_STRING) return column->str[slot];
    if (column->type->id == TYPE_BOOLEAN) return column->i64[slot] ? STR("true") : STR("false");
    return (struct str){room, type_is_integer(column->type) ? (size_t)(int64_put(room, column->i64[slot]) - room) : 0};
}

/* Leaves the changed row in `after`, which is null if there is a problem. */
static const char *read_event(const struct debezium_avro *avro, struct arena *arena, struct column *events,
                              struct column *changes, uint32_t slot) {
    char room[SOURCE_FIELD_COUNT + 2][NUMBER_TEXT_MAX];
    struct column *before = &events->children[avro->before], *after = &events->children[avro->after];
    struct change change = {text_at(events, avro->op, slot, room[SOURCE_FIELD_COUNT]),
                            text_at(events, avro->ts_ms, slot, room[SOURCE_FIELD_COUNT + 1]),
                            .has_before = before->valid[slot], .has_after = after->valid[slot]};
    for (size_t i = 0; avro->source >= 0 && i < SOURCE_FIELD_COUNT; i++)
        change.source[i] = text_at(&events->children[avro->source], avro->source_fields[i], slot, room[i]);
    const char *problem = change_problem(&change, arena);
    if (problem || change_is_delete(&change)) column_set_null(after, slot);
    if (problem) return problem;
    if (change_is_delete(&change)) column_copy_value(arena, after, slot, before, slot);
    change_store(&change, arena, changes, slot);
    return NULL;
}

struct batch *debezium_avro_convert(const struct debezium_avro *avro, struct arena *arena, struct input_origin origin,
                                    struct column *events, const char **problems) {
    struct column *changes = change_columns_new(avro->decoder, arena, events->size);
    for (uint32_t slot = 0; slot < events->size; slot++) {
        if (!events->valid[slot]) continue;
        const char *problem = avro->problem ? avro->problem : read_event(avro, arena, events, changes, slot);
        if (!problems[slot]) problems[slot] = problem;
    }
    struct batch *batch = avro->problem ? conversion_null_batch(avro->decoder, arena, events->size)
                                        : typed_rows_convert(avro->decoder, arena, origin, &avro->row,
                                                             &events->children[avro->after], problems);
    change_columns_attach(changes, batch);
    return batch;
}
