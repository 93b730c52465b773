#include "connectors/common/lake/row_rules.h"

#include "connectors/common/lake/conform.h"
#include "connectors/common/lake/lengths.h"

/* An expression of the table's. */
struct rule {
    const char *name, *sql;
    const struct expr *expr;              /* NULL for an identity. */
    bool is_decided;                      /* By the columns that rows bring. */
    const struct lake_supplied *supplies; /* NULL for a check. */
};

struct row_rules {
    const struct lake_schema *schema;
    const struct field *const *given;
    struct rule *items; /* Generated columns come after those that they may read, and checks last. */
    size_t count;
    bool *draws;
    bool *judged[ROWS_PROPOSED + 1]; /* For each kind of row, the columns in which a fault may be. */
};

const struct field **lake_given_columns(const struct type *table, const struct type *rows, struct arena *arena) {
    const struct field **given = ARENA_ARRAY(arena, const struct field *, table->field_count);
    for (size_t i = 0; i < table->field_count; i++) {
        bool in_place = i < rows->field_count && name_equal(rows->fields[i].name, table->fields[i].name);
        int at = in_place ? (int)i : type_find_field(rows, table->fields[i].name);
        if (at >= 0) given[i] = &rows->fields[at];
    }
    return given;
}

static void mark_names(const struct ast *ast, const struct type *table, bool *is_read) {
    int column = ast->kind == AST_NAME ? type_find_field(table, ast->name) : -1;
    if (column >= 0) is_read[column] = true;
    for (size_t i = 0; i < ast->arg_count; i++) mark_names(ast->args[i], table, is_read);
}

/* row_rules_bind reports SQL that does not parse. */
static void mark_sql(const char *sql, const struct type *table, bool *is_read) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error ignored;
    const struct ast *ast = ast_parse(snippet_of(sql), arena, &ignored);
    if (ast) mark_names(ast, table, is_read);
}

void lake_mark_ruled_columns(const struct lake_schema *schema, bool *is_read) {
    const struct lake_rules *rules = &schema->rules;
    for (size_t i = 0; i < rules->check_count; i++) mark_sql(rules->checks[i].sql, schema->type, is_read);
    for (size_t i = 0; i < rules->supplied_count; i++)
        if (rules->supplied[i].kind == LAKE_GENERATED) mark_sql(rules->supplied[i].sql, schema->type, is_read);
}

/* Binding */

struct binder {
    struct row_rules *rules;
    struct scope scope;
    struct error *err;
};

static bool add_rule(const struct binder *binder, struct rule rule) {
    const struct scope *scope = &binder->scope;
    struct row_rules *rules = binder->rules;
    if (rule.sql) {
        const struct ast *ast = ast_parse(snippet_of(rule.sql), scope->arena, binder->err);
        if (ast)
            rule.expr = rule.supplies ? expr_bind(scope, ast, binder->err)
                                      : expr_bind_condition(scope, ast, "a constraint", binder->err);
        if (rule.expr && rule.supplies)
            rule.expr = expr_cast(scope, rule.expr, scope->schema->fields[rule.supplies->column].type, binder->err);
        if (!rule.expr) {
            binder->err->kind = ERR_FATAL;
            binder->err->pos = (struct pos){0};
            return error_prefix(binder->err, "change %s (%s) or write to another table, since weir cannot compute it",
                                rule.name, rule.sql);
        }
    }
    rule.is_decided = !rule.supplies || rule.supplies->kind == LAKE_GENERATED;
    bool *is_read = ARENA_ARRAY(scope->arena, bool, scope->schema->field_count);
    if (rule.expr) expr_mark_columns(rule.expr, is_read);
    for (size_t i = 0; i < scope->schema->field_count; i++)
        rule.is_decided &= !is_read[i] || rules->judged[ROWS_PROPOSED][i];
    if (rule.supplies) rules->judged[ROWS_PROPOSED][rule.supplies->column] |= rule.is_decided;
    ARENA_PUSH(scope->arena, rules->items, rules->count, rule);
    return true;
}

static bool add_supplied(const struct binder *binder, const struct lake_supplied *supplied) {
    static const char *const kinds[] = {"the default of column", "the generated column", "the identity column"};
    struct arena *arena = binder->scope.arena;
    const char *column = binder->scope.schema->fields[supplied->column].name;
    struct rule rule = {arena_printf(arena, "%s '%s'", kinds[supplied->kind], column), supplied->sql,
                        .supplies = supplied};
    bool is_given = binder->rules->given[supplied->column];
    if (is_given && supplied->refuses_values)
        return error_set(binder->err, ERR_FATAL,
                         "column '%s' is GENERATED ALWAYS AS IDENTITY, so only the table may fill it; drop it from the "
                         "rows, or rename it",
                         column);
    if (supplied->kind == LAKE_IDENTITY && !is_given) {
        if (!binder->rules->draws) binder->rules->draws = ARENA_ARRAY(arena, bool, binder->scope.schema->field_count);
        binder->rules->draws[supplied->column] = true;
    }
    if (supplied->kind != LAKE_GENERATED) return is_given || add_rule(binder, rule);
    binder->rules->judged[ROWS_UPDATED][supplied->column] = true;
    return add_rule(binder, rule);
}

/* So that a failure's message does not show a value that comes from a secret. */
static const struct type *with_secrets(const struct type *table, const struct field *const *given,
                                       struct arena *arena) {
    struct field *fields = arena_copy(arena, table->fields, table->field_count * sizeof *fields);
    for (size_t i = 0; i < table->field_count; i++) fields[i].from_secret = given[i] && given[i]->from_secret;
    return type_struct(arena, fields, table->field_count);
}

const struct row_rules *row_rules_bind(const struct lake_schema *schema, const struct field *const *given,
                                       const struct time_zone *zone, struct arena *arena, struct error *err) {
    const struct lake_rules *declared = &schema->rules;
    if (declared->damage) {
        error_set(err, ERR_FATAL, "the table's schema is damaged at %s; set that again, or write to another table",
                  declared->damage);
        return NULL;
    }
    struct row_rules *rules = ARENA_NEW(arena, struct row_rules);
    *rules = (struct row_rules){schema, given};
    for (enum row_kind kind = ROWS_APPENDED; kind <= ROWS_PROPOSED; kind++) {
        rules->judged[kind] = ARENA_ARRAY(arena, bool, schema->type->field_count);
        for (size_t i = 0; i < schema->type->field_count; i++)
            rules->judged[kind][i] = kind <= ROWS_INSERTED || given[i];
    }
    struct binder binder = {rules, {arena, with_secrets(schema->type, given, arena), .zone = zone}, err};
    for (int generated = 0; generated <= 1; generated++)
        for (size_t i = 0; i < declared->supplied_count; i++)
            if ((declared->supplied[i].kind == LAKE_GENERATED) == generated &&
                !add_supplied(&binder, &declared->supplied[i]))
                return NULL;
    for (size_t i = 0; i < declared->check_count; i++)
        if (!add_rule(&binder, (struct rule){declared->checks[i].name, declared->checks[i].sql})) return NULL;
    return rules;
}

const bool *row_rules_draws(const struct row_rules *rules) { return rules->draws; }

/* Applying */

static void drop_failures(const struct eval *eval, struct batch *rows) {
    if (eval->failure_count) rows->selection = ROWS_WHERE(eval->arena, row, rows->selection, !eval->failures[row]);
}

static struct column *identities(const struct rule *rule, struct eval *eval, const struct batch *rows, int64_t number) {
    struct column *column = column_new(eval->arena, type_of(TYPE_BIGINT), rows->size);
    int64_t last = lake_last_identity(rule->supplies);
    FOR_EACH_ROW (row, rows->selection) {
        if (number < 0 || number > last)
            eval_fail(eval, row, "%s has run out of values", rule->name);
        else
            column_set_i64(column, row, lake_identity_value(rule->supplies, number++));
    }
    return column;
}

/* Rows that fail are dropped, and their messages name the rule. */
static struct column *compute(const struct rule *rule, struct eval *eval, struct batch *rows) {
    uint32_t failures = eval->failure_count;
    struct column *values = expr_eval(rule->expr, eval, rows->selection);
    if (eval->failure_count == failures) return values;
    FOR_EACH_ROW (row, rows->selection)
        if (eval->failures[row])
            eval->failures[row] =
                arena_printf(eval->arena, "%s cannot be computed: %s", rule->name, eval->failures[row]);
    drop_failures(eval, rows);
    return values;
}

static void check(const struct rule *rule, struct eval *eval, struct batch *rows) {
    const struct column *values = compute(rule, eval, rows);
    FOR_EACH_ROW (row, rows->selection)
        if (UNLIKELY(!values->i64[row]))
            eval_fail(eval, row, "%s (%s) is %s for this row", rule->name, rule->sql,
                      values->valid[row] ? "false" : "null");
}

/* `eval` reads `seen`, the same rows with each CHAR trimmed. */
static void supply(const struct row_rules *rules, const struct rule *rule, struct eval *eval, struct batch *seen,
                   struct batch *rows, int64_t first_identity) {
    size_t index = rule->supplies->column;
    struct column *values = rule->expr ? compute(rule, eval, seen) : identities(rule, eval, seen, first_identity);
    struct column *trimmed = lake_spell_chars(rules->schema, index, values, seen->selection, CHAR_TRIMMED, eval->arena);
    if (!rules->given[index]) {
        rows->columns[index] = values;
        seen->columns[index] = trimmed;
        return;
    }
    FOR_EACH_ROW (row, seen->selection)
        if (UNLIKELY(column_compare(trimmed, row, seen->columns[index], row) != 0))
            eval_fail(eval, row, "%s must equal %s, and does not in this row; leave the column out to have it computed",
                      rule->name, rule->sql);
}

static bool applies_to(const struct rule *rule, enum row_kind kind) {
    if (kind == ROWS_PROPOSED) return rule->is_decided;
    return kind != ROWS_UPDATED || !rule->supplies || rule->supplies->kind == LAKE_GENERATED;
}

static void apply_expressions(const struct row_rules *rules, enum row_kind kind, struct eval *eval, struct batch *rows,
                              _Atomic int64_t *next_identity) {
    struct batch *seen = batch_reshape(eval->arena, rows, rows->schema);
    bytes_put(seen->columns, rows->columns, rows->schema->field_count * sizeof(struct column *));
    lake_spell_all_chars(rules->schema, seen, CHAR_TRIMMED, eval->arena);
    eval->batch = seen;
    int64_t first_identity = -1;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (!applies_to(rule, kind)) continue;
        if (!rule->expr && first_identity < 0) first_identity = atomic_fetch_add(next_identity, seen->selection.count);
        if (rule->supplies)
            supply(rules, rule, eval, seen, rows, first_identity);
        else
            check(rule, eval, seen);
        drop_failures(eval, seen);
    }
    rows->selection = seen->selection;
    eval->batch = rows;
}

void row_rules_apply(const struct row_rules *rules, enum row_kind kind, struct eval *eval, struct batch *rows,
                     _Atomic int64_t *next_identity) {
    const struct lake_schema *schema = rules->schema;
    const bool *judged = rules->judged[kind];
    if (rules->count) apply_expressions(rules, kind, eval, rows, next_identity);
    for (size_t i = 0; i < schema->type->field_count; i++) {
        if (!judged[i] || !lake_may_refuse(schema, i, kind != ROWS_APPENDED)) continue;
        FOR_EACH_ROW (row, rows->selection) {
            const char *fault = lake_value_fault(schema, i, rows->columns[i], row, kind != ROWS_APPENDED, eval->arena);
            if (UNLIKELY(fault)) eval_fail(eval, row, "%s", fault);
        }
    }
    for (size_t i = 0; i < schema->rules.length_count; i++) {
        const struct lake_length *length = &schema->rules.lengths[i];
        if (!judged[length->column]) continue;
        FOR_EACH_ROW (row, rows->selection) {
            const char *fault = lake_length_fault(length, rows->columns[length->column], row, eval->arena);
            if (UNLIKELY(fault)) eval_fail(eval, row, "%s", fault);
        }
    }
    drop_failures(eval, rows);
}
