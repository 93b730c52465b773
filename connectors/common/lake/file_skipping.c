#include "connectors/common/lake/file_skipping.h"

#include "connectors/common/lake/lengths.h"
#include "connectors/common/lake/partition_values.h"

/* How a column's value may compare with another value, as bits. */
enum { BELOW = 1, SAME = 2, ABOVE = 4, ANY_ORDER = 7 };

struct skipping {
    const struct lake_schema *schema;
    const struct lake_file *file;
    struct batch *partition; /* One row, with only the partition columns. */
    int64_t clock_us;
    struct arena *arena;
    struct lake_bounds *bounds; /* For each column, once it has been asked for. */
};

bool lake_reads_only_partitions(const struct lake_schema *schema, const struct expr *expr, struct arena *scratch) {
    bool *used = ARENA_ARRAY(scratch, bool, schema->type->field_count);
    expr_mark_columns(expr, used);
    for (size_t i = 0; i < schema->type->field_count; i++)
        if (used[i] && schema->in_files[i]) return false;
    return true;
}

/* In slot 0. NULL when it may differ from row to row, or fails. */
static const struct column *file_value(const struct skipping *skipping, const struct expr *expr) {
    if (expr->kind == EXPR_LITERAL) return expr->value;
    if (!lake_reads_only_partitions(skipping->schema, expr, skipping->arena)) return NULL;
    struct eval eval = {skipping->arena, skipping->partition, skipping->clock_us,
                        .arena_mark = arena_used(skipping->arena)};
    const struct column *value = expr_eval(expr, &eval, skipping->partition->selection);
    return eval.failure_count ? NULL : value;
}

static bool is_call(const struct expr *expr, const char *name) {
    return expr->kind == EXPR_CALL && strcmp(expr->name, name) == 0;
}

/* NULL unless `expr` is a column of the file, or one that is cast to a wider integer. */
static const struct lake_bounds *bounds_of(const struct skipping *skipping, const struct expr *expr) {
    if (is_call(expr, "cast") && type_is_integer(expr->type) && type_is_integer(expr->args[0]->type) &&
        expr->type->id >= expr->args[0]->type->id)
        expr = expr->args[0];
    const struct lake_schema *schema = skipping->schema;
    if (expr->kind != EXPR_COLUMN || !schema->in_files[expr->column] || type_is_nested(expr->type)) return NULL;
    struct lake_bounds *bounds = &skipping->bounds[expr->column];
    if (!bounds->values) *bounds = lake_file_bounds(schema, expr->column, skipping->file, NULL, skipping->arena);
    return bounds;
}

static unsigned orders_against(const struct skipping *skipping, const struct expr *column, const struct expr *other) {
    const struct lake_bounds *bounds = bounds_of(skipping, column);
    const struct column *value = bounds ? file_value(skipping, other) : NULL;
    if (!value || value->type->layout != column->type->layout || value->type->scale != column->type->scale)
        return ANY_ORDER;
    if (bounds->all_null || !value->valid[0]) return 0;
    int least = bounds->values->valid[0] ? column_compare(bounds->values, 0, value, 0) : -1;
    int greatest = bounds->values->valid[1] ? column_compare(bounds->values, 1, value, 0) : 1;
    return (least < 0 ? BELOW : 0) | (least <= 0 && greatest >= 0 ? SAME : 0) | (greatest > 0 ? ABOVE : 0);
}

static unsigned orders_of(const struct skipping *skipping, const struct expr *left, const struct expr *right) {
    unsigned turned = orders_against(skipping, right, left);
    return orders_against(skipping, left, right) &
           ((turned & BELOW ? ABOVE : 0) | (turned & SAME) | (turned & ABOVE ? BELOW : 0));
}

/* False only when no row gives `wanted`. A null is neither value. */
static bool may_give(const struct skipping *skipping, const struct expr *expr, bool wanted) {
    static const struct {
        const char *name;
        unsigned orders;
    } comparisons[] = {{"=", SAME}, {"<", BELOW}, {"<=", BELOW | SAME}, {">", ABOVE}, {">=", ABOVE | SAME}};
    const struct expr **args = expr->args;
    if (is_call(expr, "not")) return may_give(skipping, args[0], !wanted);
    if (is_call(expr, "and") || is_call(expr, "or")) {
        bool one_is_enough = is_call(expr, "or") == wanted;
        for (size_t i = 0; i < expr->arg_count; i++)
            if (may_give(skipping, args[i], wanted) == one_is_enough) return one_is_enough;
        return !one_is_enough;
    }
    const struct column *value = file_value(skipping, expr);
    if (value) return value->valid[0] && value->i64[0] == wanted;
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (is_call(expr, comparisons[i].name))
            return orders_of(skipping, args[0], args[1]) & (wanted ? comparisons[i].orders : ~comparisons[i].orders);
    if (is_call(expr, "in") && wanted) {
        for (size_t i = 1; i < expr->arg_count; i++)
            if (orders_against(skipping, args[0], args[i]) & SAME) return true;
        return false;
    }
    const struct lake_bounds *bounds =
        is_call(expr, wanted ? "isnotnull" : "isnull") ? bounds_of(skipping, args[0]) : NULL;
    return !bounds || !bounds->all_null;
}

enum lake_matches lake_file_matches(const struct lake_schema *schema, const struct time_zone *zone,
                                    struct lake_condition condition, const struct lake_file *file,
                                    struct arena *scratch) {
    struct skipping skipping = {schema,
                                file,
                                batch_new(scratch, schema->type, 1),
                                condition.clock_us,
                                scratch,
                                ARENA_ARRAY(scratch, struct lake_bounds, schema->type->field_count)};
    for (size_t i = 0; i < schema->partition_count; i++) {
        size_t place = schema->partition_columns[i];
        struct column *column = skipping.partition->columns[place] =
            column_new(scratch, schema->type->fields[place].type, 1);
        struct error ignored; /* Reading the file reports it. */
        if (!lake_partition_read(schema, place, file, zone, column, 0, &ignored)) return LAKE_ROWS_MAY_MATCH;
    }
    lake_spell_all_chars(schema, skipping.partition, CHAR_PADDED, scratch);
    if (!may_give(&skipping, condition.expr, true)) return LAKE_NO_ROW_MATCHES;
    return file_value(&skipping, condition.expr) ? LAKE_ALL_ROWS_MATCH : LAKE_ROWS_MAY_MATCH;
}
