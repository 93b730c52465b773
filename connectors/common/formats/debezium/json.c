#include "connectors/common/formats/debezium/json.h"

#include "connectors/common/formats/debezium/json_event.h"
#include "connectors/common/formats/debezium/schemaless.h"
#include "connectors/common/formats/debezium/typed_rows.h"
#include "connectors/common/formats/inference/conversion.h"
#include "connectors/common/formats/notices.h"
#include "core/json/json_read.h"

/* The events that become one batch, in groups that share a schema. */
struct event_set {
    const struct decoder *decoder;
    struct arena *arena;
    struct input_origin origin;
    uint32_t count;
    const char **failures;
    struct column_room *room;
    struct str *rows;    /* For each slot; NULL `data` where there is none. */
    uint32_t *group_of;  /* For each slot, its place in `schemas`, or NO_ROW. */
    struct str *schemas; /* Each once; empty for events without one. */
    size_t schema_count;
    struct batch *batch; /* NULL until a group has been decoded. */
    bool has_change;
};

static uint32_t group_for(struct event_set *set, struct str schema) {
    for (size_t i = set->schema_count; i-- > 0;)
        if (set->schemas[i].data == schema.data || str_equal(set->schemas[i], schema)) return (uint32_t)i;
    ARENA_PUSH(set->arena, set->schemas, set->schema_count, schema);
    return (uint32_t)set->schema_count - 1;
}

/* `changes` is NULL for keys. */
static void read_events(struct event_set *set, const struct str *records, struct column *changes) {
    struct json_event event = {0};
    for (uint32_t slot = 0; slot < set->count; slot++) {
        set->group_of[slot] = NO_ROW;
        if (!records[slot].data || set->failures[slot]) continue;
        set->failures[slot] = json_event_read(set->arena, records[slot], !changes, &event);
        if (set->failures[slot]) continue;
        if (event.row.data) {
            set->rows[slot] = event.row;
            set->group_of[slot] = group_for(set, event.schema);
            event.schema = set->schemas[set->group_of[slot]];
            if (changes) change_store(&event.change, set->arena, changes, slot);
        } else if (notice_is_due(set->decoder, STR("a tombstone"))) {
            report(set->decoder->reporter, REPORT_INFO,
                   "%s: %s has a tombstone, which only follows a delete, so it is skipped. Others are not mentioned",
                   set->decoder->owner, origin_text(set->origin, set->arena));
        }
    }
}

/* The rows of one schema. They keep their slots if the set has no other schema, and are otherwise packed. */
struct group {
    struct selection slots;
    bool is_in_place;
    uint32_t size;
    struct str *rows;
    const char **failures;
};

static uint32_t own_slot(const struct group *group, uint32_t i) {
    return group->is_in_place ? group->slots.rows[i] : i;
}

static struct group group_of(const struct event_set *set, struct selection slots) {
    struct group group = {slots, set->schema_count == 1};
    group.size = group.is_in_place ? set->count : slots.count;
    group.rows = ARENA_ARRAY(set->arena, struct str, group.size);
    group.failures = ARENA_ARRAY(set->arena, const char *, group.size);
    for (uint32_t i = 0; i < slots.count; i++) group.rows[own_slot(&group, i)] = set->rows[slots.rows[i]];
    return group;
}

/* Takes the group's failures, and from `decoded` those of its rows that it has. */
static void take_rows(struct event_set *set, const struct group *group, struct batch *decoded) {
    bool is_whole = group->is_in_place && !set->batch;
    if (!set->batch) set->batch = is_whole ? decoded : conversion_null_batch(set->decoder, set->arena, set->count);
    for (uint32_t i = 0; i < group->slots.count; i++) {
        uint32_t own = own_slot(group, i), slot = group->slots.rows[i];
        set->failures[slot] = group->failures[own];
        for (size_t column = 0; !is_whole && !set->failures[slot] && column < decoded->schema->field_count; column++)
            if (decoded->columns[column] && set->batch->columns[column])
                column_copy_value(set->arena, set->batch->columns[column], slot, decoded->columns[column], own);
    }
}

/* NULL for a schema that does not describe the row, which then counts as none. */
static const struct connect_type *row_type(const struct event_set *set, struct str schema, bool decimals_are_numbers) {
    struct connect_type *type = ARENA_NEW(set->arena, struct connect_type);
    if (!connect_type_parse(set->arena, schema, decimals_are_numbers, type) || type->wire->id != TYPE_STRUCT)
        return NULL;
    if (!set->decoder->is_key) {
        int field = MAX(type_find_field(type->wire, "after"), type_find_field(type->wire, "before"));
        type = field < 0 ? NULL : &type->children[field];
    }
    return type && type->wire->id == TYPE_STRUCT && type->wire->field_count ? type : NULL;
}

/* Reads the rows in the types that Connect writes them in. */
static void read_wire(const struct event_set *set, const struct group *group, struct column *wire) {
    struct arena *arena = set->arena;
    struct json_read_options options = {.zone = time_zone_utc(), .room = set->room};
    struct json_reader *reader = json_reader_new(arena, wire->type, &options);
    for (uint32_t slot = 0; slot < group->size; slot++) {
        if (!group->rows[slot].data) continue;
        const char *problem = NULL;
        if (json_read(reader, group->rows[slot], wire, slot) != JSON_READ) problem = json_reader_problem(reader);
        if (json_reader_met_unknown_key(reader)) {
            problem = "it has a field that the schema lacks";
            reader = json_reader_new(arena, wire->type, &options);
            column_set_null(wire, slot);
        }
        if (problem)
            group->failures[slot] = arena_printf(arena, "the row contradicts the event's own schema: %s", problem);
    }
}

/* The schema does not show Connect's `decimal.format`, so rows that fail as BASE64 are tried as NUMERIC. */
static void decode_group(struct event_set *set, struct str schema, struct selection slots, bool decimals_are_numbers) {
    const struct connect_type *row = schema.length ? row_type(set, schema, decimals_are_numbers) : NULL;
    struct group group = group_of(set, slots);
    if (!row) {
        struct batch *decoded = schemaless_decode((struct record_set){set->decoder, set->arena, set->origin, group.rows,
                                                                      group.size, group.failures, .room = set->room});
        set->has_change |= !decoded;
        if (decoded) take_rows(set, &group, decoded);
        return;
    }
    const char *problem = typed_rows_problem(set->decoder, set->arena, row);
    if (problem) {
        FOR_EACH_ROW (slot, slots) set->failures[slot] = problem;
        return;
    }
    set->has_change |= typed_rows_change_schema(set->decoder, set->arena, set->origin, row);
    if (set->has_change) return;
    if (set->room && !column_room_take(set->room, group.size, column_slot_bytes(row->wire))) return;
    struct column *wire = column_new(set->arena, row->wire, group.size);
    size_t room = set->room ? set->room->left : 0;
    read_wire(set, &group, wire);
    if (set->room &&
        !column_room_take(set->room, room - set->room->left, conversion_growth(set->decoder, row->wire) - 1))
        return;
    uint32_t *unread = arena_alloc(set->arena, slots.count * sizeof *unread), unread_count = 0;
    for (uint32_t i = 0; i < slots.count; i++)
        if (group.failures[own_slot(&group, i)]) unread[unread_count++] = slots.rows[i];
    take_rows(set, &group, typed_rows_convert(set->decoder, set->arena, set->origin, row, wire, group.failures));
    if (unread_count && !decimals_are_numbers)
        decode_group(set, schema, (struct selection){unread, unread_count}, true);
}

struct batch *debezium_decode_json(const struct record_set *events) {
    const struct decoder *decoder = events->decoder;
    struct arena *arena = events->arena;
    uint32_t count = events->count;
    struct event_set set = {decoder,
                            arena,
                            events->origin,
                            count,
                            events->failures,
                            events->room,
                            .rows = ARENA_ARRAY(arena, struct str, count),
                            .group_of = arena_alloc(arena, count * sizeof(uint32_t))};
    for (uint32_t slot = 0; slot < count; slot++)
        if (!events->failures[slot] && !record_set_take_copies(events, events->records[slot])) return NULL;
    struct column *changes = decoder->is_key ? NULL : change_columns_new(decoder, arena, count);
    read_events(&set, events->records, changes);
    const struct selection *groups =
        selection_split(arena, selection_all(arena, count), set.group_of, set.schema_count);
    for (size_t i = 0; i < set.schema_count; i++) decode_group(&set, set.schemas[i], groups[i], false);
    if (set.has_change) return NULL;

    struct batch *batch = set.batch ? set.batch : conversion_null_batch(decoder, arena, count);
    if (changes) change_columns_attach(changes, batch);
    batch->selection = decoded_slots(arena, set.rows, set.failures, count);
    return batch;
}
