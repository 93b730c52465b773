/*
 * The `union` step, which matches columns by name, and a query's UNION, which matches them by position. Each input gets
 * a projection to the common types, and the operator then passes all rows on. It keeps no state.
 */
#include "core/data/inferred_column.h"
#include "engine/operators/clauses.h"
#include "engine/operators/steps.h"

#define MIXED_UNION "a union cannot mix a stream and a table; declare both under `sources`, or use `join`"

static const struct op_type union_type = {
    .name = "union",
    .prune = op_prune_passing,
    .trace = op_trace_passing,
    .push = op_push_passing,
};

static int find_visible(const struct op *op, const char *name) {
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (!op->traits[i].hidden && name_equal(op->schema->fields[i].name, name)) return (int)i;
    return -1;
}

/* Whether `other` has every visible column of `op`, and no two of those share a name. */
static bool check_columns(const struct step_binding *step, struct pos pos, const struct op *op, const char *name,
                          const struct op *other, const char *other_name) {
    for (size_t i = 0; i < op->schema->field_count; i++) {
        const char *column = op->schema->fields[i].name;
        if (op->traits[i].hidden) continue;
        if (find_visible(op, column) != (int)i)
            return diagnose(step->diagnostics, pos,
                            "%s has two columns named '%s'; rename or drop one before the union", name, column);
        if (find_visible(other, column) < 0)
            return diagnose(step->diagnostics, pos,
                            "%s has column '%s' and %s does not; drop it from one, or add it to the other with "
                            "`set: {%s: NULL}`",
                            name, column, other_name, column);
    }
    return true;
}

/* SQL for `value` with the fields of its structs, at any depth, in the order of `model`; NULL when they already are. */
static const char *reordering_sql(struct arena *arena, const char *value, const struct type *type,
                                  const struct type *model, int depth) {
    if (type->id != model->id || type->field_count != model->field_count) return NULL;
    if (type->id == TYPE_ARRAY) {
        const char *element = arena_printf(arena, "e%d", depth);
        const char *inner = reordering_sql(arena, element, type->fields[0].type, model->fields[0].type, depth + 1);
        return inner ? arena_printf(arena, "transform(%s, %s -> %s)", value, element, inner) : NULL;
    }
    struct buffer sql = {.arena = arena};
    bool differs = false;
    for (size_t i = 0; type->id == TYPE_STRUCT && i < model->field_count; i++) {
        int place = type_find_field(type, model->fields[i].name);
        if (place < 0) return NULL;
        struct buffer name = {.arena = arena};
        buffer_append_quoted(&name, model->fields[i].name, '`');
        const char *field = arena_printf(arena, "%s.%s", value, buffer_text(&name));
        const char *inner = reordering_sql(arena, field, type->fields[place].type, model->fields[i].type, depth);
        differs |= inner || place != (int)i;
        buffer_printf(&sql, "%s%s AS %s", i ? ", " : "", inner ? inner : field, buffer_text(&name));
    }
    return differs ? arena_printf(arena, "if(%s IS NULL, NULL, struct(%s))", value, buffer_text(&sql)) : NULL;
}

/* The column of `input` that goes into `field`. Nested fields are matched by name too. */
static const struct expr *column_for(const struct step_binding *step, const struct op *input, struct field field) {
    const struct expr *column = step_passed(step->arena, input, (size_t)find_visible(input, field.name)).expr;
    const char *sql = reordering_sql(step->arena, "v", column->type, field.type, 0);
    const struct expr *reordered = sql ? step_compose(step, sql, (const char *[]){"v"}, &column, 1) : NULL;
    return reordered ? reordered : column;
}

/* Widens `fields`, the columns of the union so far, to take those of `other` too. */
static bool widen(const struct step_binding *step, struct snippet name, const struct op *other, struct field *fields,
                  size_t count) {
    struct pos pos = snippet_pos(name, 0);
    const char *quoted = arena_printf(step->arena, "'%s'", name.text);
    if (other->is_table != step->input->is_table) return diagnose(step->diagnostics, pos, MIXED_UNION);
    if (!check_columns(step, pos, step->input, "this stream", other, quoted) ||
        !check_columns(step, pos, other, quoted, step->input, "this stream"))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct type *theirs = column_for(step, other, fields[i])->type;
        const struct type *common = type_common(step->arena, fields[i].type, theirs);
        if (!common)
            return diagnose(step->diagnostics, pos, "column '%s' is %s in this stream and %s in %s; CAST one of them",
                            fields[i].name, type_name(step->arena, fields[i].type), type_name(step->arena, theirs),
                            quoted);
        fields[i].type = common;
    }
    return true;
}

static struct op *align(const struct step_binding *step, struct op *input, const struct field *fields, size_t count,
                        bool inferred) {
    struct scope scope = step_scope(step, input);
    struct projected *columns = ARENA_ARRAY(step->arena, struct projected, count);
    for (size_t i = 0; i < count; i++) {
        struct error err;
        const struct expr *column =
            step->in_query ? step_passed(step->arena, input, i).expr : column_for(step, input, fields[i]);
        const struct expr *cast = expr_cast(&scope, column, fields[i].type, &err);
        if (inferred) cast = cast_without_rounding(step->arena, column, cast);
        if (!cast) return step_fail(step, step->pos, "column '%s': %s", fields[i].name, err.message);
        columns[i] = step_projected(input, fields[i].name, cast);
    }
    return step_project(step, input, columns, count);
}

static struct op *unite(const struct step_binding *step, struct op **inputs, size_t input_count,
                        const struct field *fields, size_t count) {
    bool inferred = false;
    for (size_t i = 0; i < input_count; i++) inferred |= inputs[i]->has_inferred_schema;
    for (size_t i = 0; i < input_count; i++) {
        inputs[i] = align(step, inputs[i], fields, count, inferred);
        if (!inputs[i]) return NULL;
    }
    struct op *op = step_new_op(step, &union_type, sizeof(*op), inputs, input_count);
    struct field *united = arena_copy(step->arena, op->schema->fields, count * sizeof(*united));
    for (size_t i = 0; i < input_count; i++) {
        for (size_t j = 0; j < count; j++) {
            const struct field *field = &inputs[i]->schema->fields[j];
            united[j].from_secret |= field->from_secret;
            united[j].is_rescued_data |= field->is_rescued_data;
            united[j].type = inferred_note_mixture(united[j].type, field->type);
        }
    }
    op->schema = type_struct(step->arena, united, count);
    return op;
}

static bool widen_by_position(const struct step_binding *step, struct pos pos, const struct op *other,
                              struct field *fields, size_t count) {
    if (other->is_table != step->input->is_table) return diagnose(step->diagnostics, pos, MIXED_UNION);
    if (other->schema->field_count != count)
        return diagnose(step->diagnostics, pos,
                        "the first query of this UNION has %zu column%s and this one has %zu; select NULL for a "
                        "missing one",
                        count, count == 1 ? "" : "s", other->schema->field_count);
    for (size_t i = 0; i < count; i++) {
        const struct type *theirs = other->schema->fields[i].type;
        const struct type *common = type_common(step->arena, fields[i].type, theirs);
        if (!common)
            return diagnose(step->diagnostics, pos,
                            "UNION matches columns by their place, and column %zu is %s here but %s before; reorder "
                            "them, or CAST one",
                            i + 1, type_name(step->arena, theirs), type_name(step->arena, fields[i].type));
        fields[i].type = common;
    }
    return true;
}

struct op *union_by_position(const struct step_binding *step, struct op **inputs, const struct pos *places,
                             size_t count) {
    const struct type *first = inputs[0]->schema;
    struct field *fields = arena_copy(step->arena, first->fields, first->field_count * sizeof(*fields));
    bool good = true;
    for (size_t i = 1; i < count; i++)
        good &= widen_by_position(step, places[i], inputs[i], fields, first->field_count);
    return good ? unite(step, inputs, count, fields, first->field_count) : NULL;
}

static struct op *union_bind(const struct step_binding *step) {
    struct snippet_list names;
    if (!step_read_list(step, "union", &names)) return NULL;
    const struct type *visible = op_visible_columns(step->input, step->arena);
    size_t count = visible->field_count;
    struct field *fields = arena_copy(step->arena, visible->fields, count * sizeof(*fields));

    struct op **inputs = ARENA_ARRAY(step->arena, struct op *, names.count + 1);
    inputs[0] = step->input;
    bool good = true;
    for (size_t i = 0; i < names.count; i++) {
        inputs[i + 1] = step_resolve(step, names.items[i]);
        good &= inputs[i + 1] && widen(step, names.items[i], inputs[i + 1], fields, count);
    }
    return good ? unite(step, inputs, names.count + 1, fields, count) : NULL;
}

const struct step_type union_step = {
    .name = "union",
    .doc = "Takes a list of sources or streams and adds their rows. Columns are matched by name, like Spark's "
           "`unionByName`.",
    .bind = union_bind,
};
