#include "engine/rescue/target.h"

#include "core/json/exact_cast.h"

/* The type that a source has for a column or a field of that name, or NULL. */
static const struct type *inferred_type_of(const struct type *inferred, const char *name) {
    const struct type *found = NULL;
    for (size_t i = 0; !found && i < inferred->field_count; i++) {
        const struct field *field = &inferred->fields[i];
        found = inferred->id == TYPE_STRUCT && name_equal(field->name, name) ? field->type
                                                                             : inferred_type_of(field->type, name);
    }
    return found;
}

bool name_is_inferred(const struct type *inferred_columns, const char *name) {
    for (size_t i = 0; i < inferred_columns->field_count; i++)
        if (inferred_type_of(inferred_columns->fields[i].type, name)) return true;
    return false;
}

/*
 * Whether a type that was not inferred conflicts with the table's. A computed column may have widened with its inputs,
 * so it only has to overlap. A type that a source states, as a Delta table does, has to fit like a declared one.
 */
static bool conflicts_with_table(const struct target_rules *rules, const struct field *field,
                                 const struct type *stored) {
    const struct type *type = field->type, *source = inferred_type_of(rules->inferred_columns, field->name);
    if (type->inferred || (source && source->inferred)) return false;
    return source && !type_is_nested(type) ? !type_holds_all(stored, type) : !type_holds_some(stored, type);
}

bool type_is_unknown(const struct type *type) {
    for (size_t i = type->id == TYPE_MAP; i < type->field_count; i++)
        if (!type_is_unknown(type->fields[i].type)) return false;
    return type->id == TYPE_VOID || type_is_nested(type);
}

enum column_need *needs_of(struct arena *arena, const bool *is_key, size_t count) {
    enum column_need *needs = ARENA_ARRAY(arena, enum column_need, count);
    for (size_t i = 0; is_key && i < count; i++) needs[i] = is_key[i] ? NEED_VALUE : NEED_NOTHING;
    return needs;
}

static const struct type *held_type(struct arena *arena, const struct target_rules *rules, const struct type *input,
                                    const struct type *table);

/* The type of field `i` of `input` in the destination; NULL when it is left out. */
static const struct type *field_type(struct arena *arena, const struct target_rules *rules, const struct type *input,
                                     size_t i, const struct type *table, bool is_nested) {
    const struct field *field = &input->fields[i];
    const struct type *type = field->type;
    bool is_inferred = name_is_inferred(rules->inferred_columns, field->name);
    if (type_find_field(input, field->name) != (int)i) return is_inferred ? NULL : type;
    int place = table ? type_find_field(table, field->name) : -1;
    if (place >= 0) {
        const struct type *stored = table->fields[place].type;
        return rules->is_strict && conflicts_with_table(rules, field, stored) ? type
                                                                              : held_type(arena, rules, type, stored);
    }
    if (rules->takes_name && !rules->takes_name(field->name, is_nested)) return is_inferred ? NULL : type;
    if (!rules->may_add) return rules->is_strict && !is_inferred && !type_is_unknown(type) ? type : NULL;
    if (!rules->nests_as_json) return held_type(arena, rules, type, NULL);
    return (type->id == TYPE_ARRAY ? type->fields[0].type : type)->id == TYPE_VOID ? NULL : type;
}

/* The result has the table's fields too, so that it is never empty where the table has the STRUCT. */
static const struct type *held_struct(struct arena *arena, const struct target_rules *rules, const struct type *input,
                                      const struct type *table) {
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; table && i < table->field_count; i++) ARENA_PUSH(arena, fields, count, table->fields[i]);
    for (size_t i = 0; i < input->field_count; i++) {
        struct field field = input->fields[i];
        if (!(field.type = field_type(arena, rules, input, i, table, true))) continue;
        int place = table ? type_find_field(table, field.name) : -1;
        if (place >= 0)
            fields[place].type = field.type;
        else
            ARENA_PUSH(arena, fields, count, field);
    }
    return count ? type_struct(arena, fields, count) : NULL;
}

static const struct type *held_type(struct arena *arena, const struct target_rules *rules, const struct type *input,
                                    const struct type *table) {
    if (table && (table == input || table->id != input->id || !type_is_nested(table))) return table;
    if (!type_is_nested(input)) return input->id == TYPE_VOID ? NULL : input;
    if (input->id == TYPE_STRUCT) return held_struct(arena, rules, input, table);
    struct field parts[2] = {0};
    for (size_t i = 0; i < input->field_count; i++) {
        parts[i].type = held_type(arena, rules, input->fields[i].type, table ? table->fields[i].type : NULL);
        if (!parts[i].type) return NULL;
    }
    return type_nested(arena, input->id, parts, input->field_count);
}

const struct type *target_columns(struct arena *arena, const struct target_rules *rules, const struct type *input,
                                  const struct type *table) {
    const struct type **types = ARENA_ARRAY(arena, const struct type *, input->field_count);
    bool has_data = false; /* Partitions alone make no file. */
    for (size_t i = 0; i < input->field_count; i++) {
        types[i] = field_type(arena, rules, input, i, table, false);
        has_data |= types[i] && (table || !rules->needs || rules->needs[i] != NEED_VALUE);
    }
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < input->field_count; i++) {
        struct field field = input->fields[i];
        bool is_needed = rules->needs && rules->needs[i] != NEED_NOTHING;
        if (!types[i] && !is_needed && has_data) continue;
        has_data |= !types[i] && !is_needed;
        field.type = types[i] ? types[i] : type_is_unknown(field.type) ? type_of(TYPE_STRING) : field.type;
        ARENA_PUSH(arena, fields, count, field);
    }
    return type_struct(arena, fields, count);
}
