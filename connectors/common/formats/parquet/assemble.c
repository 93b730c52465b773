#include "connectors/common/formats/parquet/assemble.h"

#include "connectors/common/formats/parquet/convert.h"
#include "core/text/ddl.h"

static bool refuse(struct arena *arena, const struct shape *shape, const struct type *type, const char *path,
                   struct error *err) {
    const struct shape *unsupported;
    const struct type *found = shape_type(arena, shape, &unsupported);
    if (!found)
        return error_set(err, ERR_DATA,
                         "column '%s' holds Parquet's %s, which weir cannot read; leave it out of `schema`", path,
                         unsupported->unsupported);
    return error_set(err, ERR_DATA, "column '%s' is %s in the file, which cannot be read as %s; correct `schema`", path,
                     ddl_type_text(arena, found), ddl_type_text(arena, type));
}

static bool match_part(struct matching *matching, struct arena *arena, const struct shape *shape,
                       const struct type *type, const char *path, struct match *match, struct error *err) {
    if (!shape || (shape->type && shape->type->id == TYPE_VOID)) return true;
    if (shape->unsupported || !(shape_is_leaf(shape) ? can_convert(shape, type) : shape->kind == type->id))
        return refuse(arena, shape, type, path, err);
    *match = (struct match){shape, path, ARENA_ARRAY(arena, struct match, type->field_count), matching->leaf_count};
    for (size_t i = 0; i < type->field_count; i++) {
        struct field field = type->fields[i];
        bool named = shape->kind == TYPE_STRUCT;
        if (!match_part(matching, arena, named ? shape_find_child(shape, field.name) : &shape->children[i], field.type,
                        named ? arena_printf(arena, "%s.%s", path, field.name) : path, &match->children[i], err))
            return false;
    }
    if (matching->leaf_count == match->leaf) {
        /* Even when none of its fields is read, a struct is null or not, and a list has a length. */
        struct used_leaf leaf = {shape, path, !shape_is_leaf(shape)};
        while (!shape_is_leaf(leaf.shape)) leaf.shape = leaf.shape->children;
        ARENA_PUSH(arena, matching->leaves, matching->leaf_count, leaf);
    }
    if (type->layout == LAYOUT_SPAN) matching->leaves[match->leaf].item_bytes += column_item_bytes(type);
    return true;
}

bool matching_build(struct matching *matching, struct arena *arena, const struct footer *footer,
                    const struct type *schema, const bool *needed, struct error *err) {
    *matching = (struct matching){.schema = schema,
                                  .needed = needed ? arena_copy(arena, needed, schema->field_count) : NULL,
                                  .columns = ARENA_ARRAY(arena, struct match, schema->field_count),
                                  .calendar = &footer->calendar};
    for (size_t i = 0; i < schema->field_count; i++) {
        struct field field = schema->fields[i];
        if (needed && !needed[i]) continue;
        matching->row_bytes += column_slot_bytes(field.type);
        if (!match_part(matching, arena, shape_find_child(&footer->root, field.name), field.type, field.name,
                        &matching->columns[i], err))
            return false;
    }
    return true;
}

struct assembly {
    const struct matching *matching;
    struct arena *arena;
    const struct leaf_rows *leaves;
    uint32_t row_count;
    const char **failures;
};

/* Which levels begin a slot of a column: those of at most `repetition` and at least `definition`. */
struct slots {
    uint32_t count;
    uint8_t repetition, definition;
};

static inline bool begins_slot(const struct leaf_rows *levels, size_t i, struct slots slots) {
    return levels->repetitions[i] <= slots.repetition && levels->definitions[i] >= slots.definition;
}

/* Also sets the spans of a list. False when the levels do not have the slots that the parent's gave. */
static bool set_structure(const struct leaf_rows *levels, const struct shape *shape, struct slots slots,
                          struct column *column) {
    bool is_list = column->type->layout == LAYOUT_SPAN;
    if (!is_list && !slots.repetition && levels->level_count == slots.count) {
        uint8_t *valid = column->valid, least = shape->definition;
        const uint8_t *definitions = levels->definitions;
        for (uint32_t i = 0; i < slots.count; i++) valid[i] = definitions[i] >= least;
        return true;
    }
    struct slots items = {0, slots.repetition + 1, shape->definition + 1};
    uint32_t count = 0;
    for (size_t i = 0; i < levels->level_count; i++) {
        /* A level that goes on with a list must have an item in it. */
        if (is_list && levels->repetitions[i] >= items.repetition &&
            (!count || !column->spans[count - 1].count || levels->definitions[i] < items.definition))
            return false;
        if (begins_slot(levels, i, slots)) {
            if (count == slots.count) return false;
            column->valid[count++] = levels->definitions[i] >= shape->definition;
        }
        if (!is_list || !begins_slot(levels, i, items)) continue;
        if (!column->spans[count - 1].count++) column->spans[count - 1].start = column->taken;
        column->taken++;
    }
    return count == slots.count;
}

/* Fails the rows of the slots that have a problem. */
static void fail_rows(struct assembly *assembly, const struct match *match, struct slots slots,
                      const char *const *problems) {
    const struct leaf_rows *levels = &assembly->leaves[match->leaf];
    if (!assembly->failures) assembly->failures = ARENA_ARRAY(assembly->arena, const char *, assembly->row_count);
    for (size_t i = 0, rows = 0; i < levels->level_count; i++) {
        rows += !levels->repetitions[i];
        const char *problem = begins_slot(levels, i, slots) ? *problems++ : NULL;
        if (problem && !assembly->failures[rows - 1])
            assembly->failures[rows - 1] =
                arena_printf(assembly->arena, "a value of column '%s' %s", match->path, problem);
    }
}

static void fail_null_keys(struct assembly *assembly, const struct match *map, struct slots items,
                           const struct column *keys) {
    if (!memchr(keys->valid, 0, items.count)) return;
    const char **problems = ARENA_ARRAY(assembly->arena, const char *, items.count);
    for (uint32_t i = 0; i < items.count; i++) problems[i] = keys->valid[i] ? NULL : "is a map with a null key";
    fail_rows(assembly, map, items, problems);
}

static bool fill(struct assembly *assembly, const struct match *match, struct slots slots, struct column *column) {
    if (!match->shape) return true;
    const struct leaf_rows *levels = &assembly->leaves[match->leaf];
    if (!set_structure(levels, match->shape, slots, column)) return false;
    if (shape_is_leaf(match->shape)) {
        const char **problems = convert_values(match->shape, assembly->matching->calendar, assembly->arena,
                                               levels->values, column, slots.count);
        if (problems) fail_rows(assembly, match, slots, problems);
        return true;
    }
    if (column->type->layout == LAYOUT_SPAN)
        slots = (struct slots){column->taken, slots.repetition + 1, match->shape->definition + 1};
    for (size_t i = 0; i < column->type->field_count; i++) {
        column_grow(assembly->arena, &column->children[i], slots.count);
        if (!fill(assembly, &match->children[i], slots, &column->children[i])) return false;
    }
    if (column->type->id == TYPE_MAP) fail_null_keys(assembly, match, slots, column->children);
    return true;
}

bool assemble(const struct matching *matching, struct arena *arena, const struct leaf_rows *leaves, uint32_t count,
              struct parquet_rows *rows, struct error *err) {
    struct assembly assembly = {.matching = matching, .arena = arena, .leaves = leaves, .row_count = count};
    const struct type *schema = matching->schema;
    struct batch *batch = batch_new(arena, schema, count);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (matching->needed && !matching->needed[i]) continue;
        batch->columns[i] = column_new(arena, schema->fields[i].type, count);
        if (!fill(&assembly, &matching->columns[i], (struct slots){.count = count}, batch->columns[i]))
            return error_set(err, ERR_DATA, "column '%s' is damaged: its parts disagree", schema->fields[i].name);
    }
    *rows = (struct parquet_rows){batch, assembly.failures};
    if (assembly.failures) batch->selection = selection_without(arena, assembly.failures, count);
    return true;
}
