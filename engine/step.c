#include "engine/step.h"

#include "core/data/inferred_column.h"
#include "engine/aggregates/functions.h"

void *step_new_op(const struct step_binding *step, const struct op_type *type, size_t size, struct op *const *inputs,
                  size_t input_count) {
    struct op *op = arena_zalloc(step->arena, size);
    op->type = type;
    op->id = step->id;
    op->pos = step->pos;
    op->input_count = input_count;
    op->inputs = arena_copy(step->arena, inputs, input_count * sizeof(struct op *));
    if (!input_count) return op;

    op->schema = inputs[0]->schema;
    op->traits = arena_copy(step->arena, inputs[0]->traits, op->schema->field_count * sizeof(*op->traits));
    op->is_table = true;
    for (size_t i = 0; i < input_count; i++) {
        op->is_table &= inputs[i]->is_table;
        op->has_inferred_schema |= inputs[i]->has_inferred_schema;
        op->after_aggregate |= inputs[i]->after_aggregate || inputs[i]->type->aggregate;
    }
    return op;
}

void step_add_columns(const struct step_binding *step, struct op *op, const struct field *fields, size_t count) {
    size_t before = op->schema->field_count;
    struct column_trait *traits = ARENA_ARRAY(step->arena, struct column_trait, before + count);
    struct field *all = ARENA_ARRAY(step->arena, struct field, before + count);
    bytes_put(traits, op->traits, before * sizeof(*traits));
    bytes_put(bytes_put(all, op->schema->fields, before * sizeof(*all)), fields, count * sizeof(*all));
    op->schema = type_struct(step->arena, all, before + count);
    op->traits = traits;
}

void step_reads(const struct step_binding *step, struct op *op, size_t input, const struct expr *expr) {
    if (expr) ARENA_PUSH(step->arena, op->reads, op->read_count, (struct op_read){input, expr});
}

void step_reads_key(const struct step_binding *step, struct op *op, size_t input, const struct expr *key) {
    ARENA_PUSH(step->arena, op->reads, op->read_count, (struct op_read){input, key, true});
}

void step_describe(const struct step_binding *step, struct op *op, const struct ast *ast, const char *name) {
    const char *sql = ast_sql(ast, step->arena);
    if (name) sql = arena_printf(step->arena, "%s AS %s", sql, name_sql(name, step->arena));
    ARENA_PUSH(step->arena, op->expressions, op->expression_count, sql);
}

const struct op_type alias_type = {
    .name = "alias",
    .prune = op_prune_passing,
    .trace = op_trace_passing,
    .push = op_push_passing,
};

struct op *step_qualify(const struct step_binding *step, struct op *input, const char *name) {
    struct op *alias = step_new_op(step, &alias_type, sizeof(*alias), &input, 1);
    for (size_t i = 0; i < alias->schema->field_count; i++)
        alias->traits[i].qualifier = alias->traits[i].needs_qualifier ? "" : name;
    return alias;
}

bool step_needs_stream(const struct step_binding *step, const char *what) {
    return !step->input->is_table ||
           diagnose(step->diagnostics, step->pos, "%s works on streams, and these rows come from a table alone", what);
}

struct scope step_scope(const struct step_binding *step, const struct op *op) {
    const char **qualifiers = ARENA_ARRAY(step->arena, const char *, op->schema->field_count);
    bool *needs_qualifier = ARENA_ARRAY(step->arena, bool, op->schema->field_count);
    bool *hidden = ARENA_ARRAY(step->arena, bool, op->schema->field_count);
    for (size_t i = 0; i < op->schema->field_count; i++) {
        hidden[i] = op->traits[i].hidden;
        qualifiers[i] = op->traits[i].qualifier;
        needs_qualifier[i] = op->traits[i].needs_qualifier;
    }
    return (struct scope){.arena = step->arena,
                          .schema = op->schema,
                          .qualifiers = qualifiers,
                          .needs_qualifier = needs_qualifier,
                          .hidden = hidden,
                          .zone = step->zone};
}

void *step_fail(const struct step_binding *step, struct pos pos, const char *format, ...) {
    diagnose(step->diagnostics, pos, "%s", ARENA_FORMAT(step->arena, format));
    return NULL;
}

const struct expr *step_bind_in(const struct step_binding *step, const struct scope *scope, const struct ast *ast) {
    struct error err;
    const struct expr *expr = expr_bind(scope, ast, &err);
    if (!expr) diagnose_error(step->diagnostics, &err);
    return expr;
}

const struct expr *step_bind(const struct step_binding *step, const struct op *input, const struct ast *ast) {
    struct scope scope = step_scope(step, input);
    return step_bind_in(step, &scope, ast);
}

const struct ast *step_parse(const struct step_binding *step, struct snippet text) {
    struct error err;
    const struct ast *ast = ast_parse(text, step->arena, &err);
    if (!ast) diagnose_error(step->diagnostics, &err);
    return ast;
}

const struct expr *step_condition(const struct step_binding *step, struct op *op, const struct ast *ast,
                                  const char *what) {
    if (!ast) return NULL;
    struct error err;
    struct scope scope = step_scope(step, step->input);
    const struct expr *condition = expr_bind_condition(&scope, ast, what, &err);
    if (!condition) diagnose_error(step->diagnostics, &err);
    step_reads(step, op, 0, condition);
    step_describe(step, op, ast, NULL);
    return condition;
}

const struct expr *step_compose(const struct step_binding *step, const char *sql, const char *const *names,
                                const struct expr *const *operands, size_t count) {
    struct field *fields = ARENA_ARRAY(step->arena, struct field, count);
    for (size_t i = 0; i < count; i++) fields[i] = expr_field(names[i], operands[i]);
    struct scope scope = {.arena = step->arena, .schema = type_struct(step->arena, fields, count), .zone = step->zone};
    struct error ignored;
    const struct ast *ast = ast_parse(snippet_of(sql), step->arena, &ignored);
    const struct expr *expr = ast ? expr_bind(&scope, ast, &ignored) : NULL;
    return expr ? expr_substitute(step->arena, expr, operands) : NULL;
}

int step_column(const struct step_binding *step, const struct op *input, struct snippet name) {
    /* The text is tried as a plain name before it is parsed, so that "order id" needs no backquotes. */
    int found = -1, matches = 0;
    for (size_t i = 0; i < input->schema->field_count; i++) {
        if (input->traits[i].needs_qualifier || !name_equal(input->schema->fields[i].name, name.text)) continue;
        found = (int)i;
        matches++;
    }
    if (matches == 1) {
        inferred_note_name(input->schema->fields[found].type, name.text);
        return found;
    }

    const struct ast *ast = step_parse(step, name);
    const struct expr *expr = ast ? step_bind(step, input, ast) : NULL;
    if (expr && expr->kind == EXPR_COLUMN) return (int)expr->column;
    if (expr)
        step_fail(step, snippet_pos(name, 0), "'%s' is not a column; make it one with a `set` step before this",
                  name.text);
    return -1;
}

bool step_read_list(const struct step_binding *step, const char *what, struct snippet_list *list) {
    *list = (struct snippet_list){0};
    struct option_def def = {.name = what, .type = OPT_LIST};
    if (step->node->kind != NODE_NULL && !option_read_value(step->node, &def, list, step->arena, step->diagnostics))
        return false;
    return list->count || diagnose(step->diagnostics, step->pos, "`%s` needs at least one entry", what);
}

bool step_event_time_column(const struct step_binding *step, const struct op *input, int *column) {
    const struct field *fields = input->schema->fields;
    *column = -1;
    for (size_t i = 0; i < input->schema->field_count; i++) {
        if (!input->traits[i].event_time) continue;
        if (*column >= 0)
            return diagnose(step->diagnostics, step->pos,
                            "this step's input has two event-time columns, '%s' and '%s', so it cannot tell which "
                            "rows are late; drop one of them before it",
                            fields[*column].name, fields[i].name);
        *column = (int)i;
    }
    return true;
}

bool step_is_qualified(const struct op *op, const struct ast *ast) {
    if (ast->kind != AST_FIELD || ast->args[0]->kind != AST_NAME) return false;
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->traits[i].qualifier && name_equal(op->traits[i].qualifier, ast->args[0]->name)) return true;
    return false;
}

static const struct ast *without_qualifiers(const struct step_binding *step, const struct ast *ast) {
    if (step_is_qualified(step->input, ast)) return ast_of_column(step->arena, ast->name, 0, ast->pos);
    struct ast *copy = arena_copy(step->arena, ast, sizeof(*ast));
    copy->args = ARENA_ARRAY(step->arena, const struct ast *, ast->arg_count + 1);
    for (size_t i = 0; i < ast->arg_count; i++) copy->args[i] = without_qualifiers(step, ast->args[i]);
    if (ast->filter) copy->filter = without_qualifiers(step, ast->filter);
    return copy;
}

const char *step_default_name(const struct step_binding *step, const struct ast *ast) {
    return aggregate_column_name(without_qualifiers(step, ast), step->arena);
}
