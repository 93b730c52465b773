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
    const struct given_column *given;
    struct rule *items; /* Generated columns come after those that they may read, and checks last. */
    size_t count;
    bool *draws;
    bool *judged[ROWS_PROPOSED + 1]; /* For each kind of row, the columns in which a fault may be. */
};

static bool is_complete(struct given_column given) { return given.field && !given.null_is_missing; }

struct given_column *lake_given_columns(const struct type *table, const struct type *rows, struct arena *arena) {
    struct given_column *given = ARENA_ARRAY(arena, struct given_column, table->field_count);
    for (size_t i = 0; i < table->field_count; i++) {
        bool in_place = i < rows->field_count && name_equal(rows->fields[i].name, table->fields[i].name);
        int at = in_place ? (int)i : type_find_field(rows, table->fields[i].name);
        if (at >= 0) given[i].field = &rows->fields[at];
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
        bool is_default = rule.supplies && rule.supplies->kind == LAKE_DEFAULT;
        bool is_random = rule.expr && !is_default && !expr_is_deterministic(rule.expr);
        if (is_random) error_set(binder->err, ERR_FATAL, "it is random");
        if (!rule.expr || is_random) {
            binder->err->kind = ERR_FATAL;
            binder->err->pos = (struct pos){0};
            return error_prefix(binder->err, "change %s (%s)%s, since weir cannot compute it", rule.name, rule.sql,
                                is_default ? " or give the rows that column with a `set` step" : "");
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
    bool is_given = is_complete(binder->rules->given[supplied->column]);
    if (is_given && supplied->refuses_values)
        return error_set(binder->err, ERR_FATAL,
                         "column '%s' is GENERATED ALWAYS AS IDENTITY, so only the table may fill it; drop it from the "
                         "rows, or rename it",
                         column);
    if (supplied->kind == LAKE_IDENTITY && !is_given) {
        if (!binder->rules->draws) binder->rules->draws = ARENA_ARRAY(arena, bool, binder->scope.schema->field_count);
        binder->rules->draws[supplied->column] = true;
    }
    binder->rules->judged[ROWS_UPDATED][supplied->column] |=
        supplied->kind == LAKE_GENERATED || binder->rules->given[supplied->column].field;
    return (is_given && supplied->kind != LAKE_GENERATED) || add_rule(binder, rule);
}

/* So that a failure's message does not show a value that comes from a secret. */
static const struct type *with_secrets(const struct type *table, const struct given_column *given,
                                       struct arena *arena) {
    struct field *fields = arena_copy(arena, table->fields, table->field_count * sizeof *fields);
    for (size_t i = 0; i < table->field_count; i++)
        fields[i].from_secret = given[i].field && given[i].field->from_secret;
    return type_struct(arena, fields, table->field_count);
}

const struct row_rules *row_rules_bind(const struct lake_schema *schema, const struct given_column *given,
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
            rules->judged[kind][i] = kind <= ROWS_INSERTED || is_complete(given[i]);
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

bool row_rules_keep_stored(const struct row_rules *rules, size_t column) {
    const struct lake_supplied *supplied = rules ? lake_supplied_of(&rules->schema->rules, column) : NULL;
    return supplied && supplied->kind != LAKE_GENERATED && rules->given[column].null_is_missing;
}

/* Applying */

static void drop_failures(const struct eval *eval, struct batch *rows) {
    if (eval->failure_count) rows->selection = ROWS_WHERE(eval->arena, row, rows->selection, !eval->failures[row]);
}

/* Each identity column of a batch takes the same numbers. */
struct numbers {
    _Atomic int64_t *next;
    int64_t first; /* -1 until they are drawn. */
};

static struct column *identities(const struct rule *rule, struct eval *eval, struct selection rows,
                                 struct numbers *numbers) {
    struct column *column = column_new(eval->arena, type_of(TYPE_BIGINT), eval->batch->size);
    if (rows.count && numbers->first < 0)
        numbers->first = atomic_fetch_add(numbers->next, eval->batch->selection.count);
    int64_t number = numbers->first, last = lake_last_identity(rule->supplies);
    FOR_EACH_ROW (row, rows) {
        if (number < 0 || number > last)
            eval_fail(eval, row, "%s has run out of values", rule->name);
        else
            column_set_i64(column, row, lake_identity_value(rule->supplies, number++));
    }
    return column;
}

/* Rows that fail are dropped, and their messages name the rule. */
static struct column *compute(const struct rule *rule, struct eval *eval, struct batch *rows, struct selection among) {
    uint32_t failures = eval->failure_count;
    struct column *values = expr_eval(rule->expr, eval, among);
    if (eval->failure_count == failures) return values;
    FOR_EACH_ROW (row, among)
        if (eval->failures[row])
            eval->failures[row] =
                arena_printf(eval->arena, "%s cannot be computed: %s", rule->name, eval->failures[row]);
    drop_failures(eval, rows);
    return values;
}

static void check(const struct rule *rule, struct eval *eval, struct batch *rows) {
    const struct column *values = compute(rule, eval, rows, rows->selection);
    FOR_EACH_ROW (row, rows->selection)
        if (UNLIKELY(!values->i64[row]))
            eval_fail(eval, row, "%s (%s) is %s for this row", rule->name, rule->sql,
                      values->valid[row] ? "false" : "null");
}

static void compare(const struct row_rules *rules, const struct rule *rule, struct eval *eval,
                    struct column *computed) {
    size_t index = rule->supplies->column;
    const struct batch *seen = eval->batch;
    const struct column *brought = seen->columns[index],
                        *right = lake_spell_chars(rules->schema, index, computed, seen->selection, CHAR_TRIMMED,
                                                  eval->arena);
    FOR_EACH_ROW (row, seen->selection)
        if ((brought->valid[row] || !rules->given[index].null_is_missing) &&
            UNLIKELY(column_compare(right, row, brought, row) != 0))
            eval_fail(eval, row, "%s must equal %s, and does not in this row; leave the column out to have it computed",
                      rule->name, rule->sql);
}

/* `eval` reads `seen`, the same rows with each CHAR trimmed. */
static void supply(const struct row_rules *rules, const struct rule *rule, struct eval *eval, struct batch *seen,
                   struct batch *rows, struct numbers *numbers) {
    size_t index = rule->supplies->column;
    struct given_column given = rules->given[index];
    const struct column *brought = rows->columns[index];
    bool is_generated = rule->supplies->kind == LAKE_GENERATED;
    struct selection among = given.field && !is_generated
                                 ? ROWS_WHERE(eval->arena, row, seen->selection, !brought->valid[row])
                                 : seen->selection;
    struct column *values = rule->expr ? compute(rule, eval, seen, among) : identities(rule, eval, among, numbers);
    if (given.field && is_generated) compare(rules, rule, eval, values);
    if (is_complete(given)) return;
    if (given.field) values = lake_coalesce(eval->arena, brought, values, seen->selection);
    rows->columns[index] = values;
    seen->columns[index] = lake_spell_chars(rules->schema, index, values, seen->selection, CHAR_TRIMMED, eval->arena);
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
    struct numbers numbers = {next_identity, -1};
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (!applies_to(rule, kind)) continue;
        if (rule->supplies)
            supply(rules, rule, eval, seen, rows, &numbers);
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
