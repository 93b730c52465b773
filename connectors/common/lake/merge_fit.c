#include "connectors/common/lake/merge_fit.h"

#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/lengths.h"
#include "connectors/common/merge/unchanged.h"
#include "core/text/ddl.h"
#include "engine/op.h"

size_t merge_place_in(const struct lake_schema *schema, const struct merge_shape *shape, size_t column) {
    return (size_t)type_find_field(schema->type, shape->schema->fields[column].name);
}

bool merge_check_columns(const struct merge_shape *shape, const struct lake_schema *schema, struct error *err) {
    for (size_t i = 0; i < shape->key_count + shape->sequence_count; i++) {
        size_t column = merge_compared_column(shape, i);
        const struct field *ours = &shape->schema->fields[column];
        int place = type_find_field(schema->type, ours->name);
        if (place < 0)
            return error_set(err, ERR_FATAL,
                             "`merge` compares column '%s', which the table has dropped; restore the table",
                             ours->name);
        const struct type *theirs = schema->type->fields[place].type;
        if (ours->type->layout == theirs->layout && ours->type->scale == theirs->scale &&
            (ours->type->id == TYPE_DATE) == (theirs->id == TYPE_DATE))
            continue;
        AUTO_ARENA struct arena *arena = arena_new();
        return error_set(err, ERR_FATAL, "`merge` compares column '%s', which is %s in the table; cast it to that",
                         ours->name, ddl_type_text(arena, theirs));
    }
    return true;
}

/* Such a row would be stored under a null, and never be found again. */
static const char *empty_key_fault(const struct merge_shape *shape, const bool *is_partition,
                                   const struct batch *changes, uint32_t row, struct arena *arena) {
    for (size_t i = 0; i < shape->key_count; i++) {
        const struct column *column = changes->columns[shape->key[i]];
        if (is_partition[i] && column->type->layout == LAYOUT_STR && !column->str[row].length)
            return arena_printf(arena, "the merge key '%s' is an empty string, which as a partition is null",
                                shape->schema->fields[shape->key[i]].name);
    }
    return NULL;
}

/* The table's keys are read padded, and must compare equal. */
static void pad_keys(const struct merge_shape *shape, const struct lake_schema *schema, struct batch *changes,
                     struct arena *arena) {
    for (size_t i = 0; i < shape->key_count + shape->sequence_count; i++) {
        size_t column = merge_compared_column(shape, i);
        changes->columns[column] = lake_spell_chars(schema, merge_place_in(schema, shape, column),
                                                    changes->columns[column], changes->selection, CHAR_PADDED, arena);
    }
}

/* A delete brings no values. A partial change is judged when it has met the table's row, if there are rules to meet. */
static struct selection rows_to_judge(const struct merge_shape *shape, const struct lake_schema *schema,
                                      const struct batch *changes, struct arena *arena) {
    const int64_t *deletes = changes->columns[changes->schema->field_count - 1]->i64;
    uint8_t *const *unchanged = lake_has_rules(&schema->rules) ? unchanged_find(arena, shape, changes) : NULL;
    return ROWS_WHERE(arena, row, changes->selection, !deletes[row] && !(unchanged && unchanged[row]));
}

void merge_admit(const struct merge_shape *shape, const struct lake_schema *schema, const struct row_rules *rules,
                 struct piece *piece, const struct batch *original, struct batch *changes) {
    struct arena *arena = piece->arena;
    struct batch visible = *changes;
    visible.schema = shape->schema;
    visible.selection = rows_to_judge(shape, schema, changes, arena);
    struct batch *rows = lake_conform(arena, &visible, schema->type);
    struct eval eval = op_eval(piece, rows);
    row_rules_apply(rules, ROWS_PROPOSED, &eval, rows, NULL);
    bool *is_partition = ARENA_ARRAY(arena, bool, shape->key_count);
    for (size_t i = 0; i < shape->key_count; i++)
        is_partition[i] = !schema->in_files[merge_place_in(schema, shape, shape->key[i])];
    pad_keys(shape, schema, changes, arena);
    uint32_t *kept = arena_alloc(arena, changes->selection.count * sizeof *kept), count = 0;
    FOR_EACH_ROW (row, changes->selection) {
        const char *fault = empty_key_fault(shape, is_partition, changes, row, arena);
        if (!fault && eval.failures) fault = eval.failures[row];
        if (fault)
            piece_reject_row(piece, original, row, REJECT_SINK, fault);
        else
            kept[count++] = row;
    }
    changes->selection = (struct selection){kept, count};
}
