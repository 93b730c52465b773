/*
 * Makes several rows of one: a row for each element in explode(), or for each window in window(). It keeps no state,
 * and emits at most BATCH_ROWS at a time, and fewer of wide rows, however many one input row gives.
 */
#include "engine/operators/expand.h"

#include "core/data/inferred_column.h"
#include "engine/operators/window.h"

/* Output slot i is copy number ordinals[i] of input slot rows[i]. */
struct copies {
    uint32_t *rows, *ordinals;
    uint32_t count;
};

struct expand {
    struct op op;
    const struct expr *argument;
    const char *names[3];
    /* How many rows an input row gives. It may reject the row and give none. */
    uint32_t (*count)(const struct expand *expand, struct piece *piece, const struct batch *batch,
                      const struct column *values, uint32_t row);
    void (*fill)(const struct expand *expand, struct arena *arena, const struct column *values, struct copies copies,
                 struct column **added);
    bool outer, with_position;
    struct window_spec window;
};

static bool emit_copies(struct expand *expand, struct piece *piece, const struct batch *batch,
                        const struct column *values, struct copies copies) {
    struct op *op = &expand->op;
    size_t passed = batch->schema->field_count;
    struct batch *out = batch_descend(piece->arena, batch, op->schema, copies.rows, copies.count);
    for (size_t i = 0; i < passed; i++)
        if (op->needed[i]) out->columns[i] = column_gather(piece->arena, batch->columns[i], copies.rows, copies.count);
    expand->fill(expand, piece->arena, values, copies, out->columns + passed);
    return op_emit(op, piece, out);
}

/* What each copy of a row passes on. Copies share it here, but a sink or a stateful step spells it out for each. */
static size_t passed_bytes(const struct op *op, const struct batch *batch, uint32_t row, size_t most) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (op->needed[i]) bytes += values_bytes(batch->columns[i], (struct selection){&row, 1}, most);
    return bytes;
}

static bool expand_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    struct expand *expand = (struct expand *)op;
    struct eval eval = op_eval_splittable(piece, batch);
    const struct column *values = expr_eval(expand->argument, &eval, batch->selection);
    if (eval.must_split) return op_push_halves(op, piece, input, &eval);
    struct selection rows = op_reject_failures(piece, &eval, batch->selection);

    struct copies copies = {.rows = arena_alloc(piece->arena, BATCH_ROWS * sizeof(uint32_t)),
                            .ordinals = arena_alloc(piece->arena, BATCH_ROWS * sizeof(uint32_t))};
    size_t mark = arena_used(piece->arena), most_bytes = rows_share_bytes(), bytes = 0;
    FOR_EACH_ROW (row, rows) {
        uint32_t count = expand->count(expand, piece, batch, values, row);
        size_t row_bytes = count > 1 ? passed_bytes(op, batch, row, most_bytes) : 0;
        for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
            copies.rows[copies.count] = row;
            copies.ordinals[copies.count++] = ordinal;
            bytes += row_bytes;
            if (copies.count < BATCH_ROWS && bytes < most_bytes) continue;
            if (!emit_copies(expand, piece, batch, values, copies) || !op_reclaim(op, piece, mark)) return false;
            copies.count = 0;
            bytes = 0;
        }
    }
    return emit_copies(expand, piece, batch, values, copies);
}

static const struct op_type expand_type = {
    .name = "expand",
    .prune = op_prune_passing,
    .trace = op_trace_passing,
    .push = expand_push,
};

/* The new column has no name that an expression could use, so it cannot make a name of the input ambiguous. */
static void add_column(const struct step_binding *step, struct expand *expand, const char *name,
                       const struct type *type, struct column_trait trait) {
    struct op *op = &expand->op;
    size_t index = op->schema->field_count;
    step_add_columns(step, op, &(struct field){"", type, expr_is_from_secret(expand->argument)}, 1);
    op->traits[index] = trait;
    op->traits[index].hidden = true;
    expand->names[index - op->inputs[0]->schema->field_count] = name;
}

const char *expanded_name(const struct op *op, size_t index) { return ((const struct expand *)op)->names[index]; }

static uint32_t count_elements(const struct expand *expand, struct piece *piece, const struct batch *batch,
                               const struct column *values, uint32_t row) {
    (void)piece;
    (void)batch;
    return MAX(values->spans[row].count, (uint32_t)expand->outer);
}

static void fill_elements(const struct expand *expand, struct arena *arena, const struct column *values,
                          struct copies copies, struct column **added) {
    uint32_t *elements = arena_alloc(arena, copies.count * sizeof(*elements));
    for (uint32_t i = 0; i < copies.count; i++) {
        struct span span = values->spans[copies.rows[i]];
        elements[i] = span.count ? span.start + copies.ordinals[i] : NO_ROW;
    }
    if (expand->with_position) {
        struct column *positions = *added++ = column_new(arena, type_of(TYPE_INT), copies.count);
        for (uint32_t i = 0; i < copies.count; i++)
            if (elements[i] != NO_ROW) column_set_i64(positions, i, copies.ordinals[i]);
    }
    for (size_t i = 0; i < values->type->field_count; i++)
        added[i] = column_gather(arena, &values->children[i], elements, copies.count);
}

bool is_generator(const struct ast *ast) {
    return ast_is_call(ast, "explode") || ast_is_call(ast, "explode_outer") || ast_is_call(ast, "posexplode") ||
           ast_is_call(ast, "posexplode_outer");
}

static const struct expr *bind_collection(const struct step_binding *step, const struct op *input,
                                          const struct ast *call) {
    if (call->arg_count != 1)
        return step_fail(step, call->pos, "%s() takes one argument, an ARRAY or a MAP", call->name);
    struct scope scope = step_scope(step, input);
    const struct expr *argument = step_bind_in(step, &scope, call->args[0]);
    if (argument && type_is_pending(argument->type)) /* A null casts to any type. */
        return expr_cast(&scope, argument, type_array(step->arena, argument->type), &(struct error){0});
    if (!argument || argument->type->layout == LAYOUT_SPAN) return argument;
    return step_fail(step, call->args[0]->pos, "%s() takes an ARRAY or a MAP, not %s%s", call->name,
                     type_name(step->arena, argument->type),
                     argument->type->id == TYPE_STRING ? "; split() or from_json() makes an array from text" : "");
}

struct op *expand_generator(const struct step_binding *step, struct op *input, const struct ast *call) {
    struct expand *expand = step_new_op(step, &expand_type, sizeof(*expand), &input, 1);
    expand->argument = bind_collection(step, input, call);
    if (!expand->argument) return NULL;
    step_reads(step, &expand->op, 0, expand->argument);
    expand->count = count_elements;
    expand->fill = fill_elements;
    expand->outer = strstr(call->name, "_outer") != NULL;
    expand->with_position = strncmp(call->name, "pos", 3) == 0;

    const struct type *type = expand->argument->type;
    if (expand->with_position) add_column(step, expand, "pos", type_of(TYPE_INT), (struct column_trait){0});
    for (size_t i = 0; i < type->field_count; i++)
        add_column(step, expand, type->id == TYPE_ARRAY ? "col" : type->fields[i].name, type->fields[i].type,
                   (struct column_trait){0});
    return &expand->op;
}

static uint32_t count_windows(const struct expand *expand, struct piece *piece, const struct batch *batch,
                              const struct column *times, uint32_t row) {
    uint32_t count = times->valid[row] ? windows_of(&expand->window, times->i64[row]).count : 0;
    if (!count)
        piece_reject_row(piece, batch, row, REJECT_ERROR, times->valid[row] ? WINDOW_EXTREME_TIME : WINDOW_NULL_TIME);
    return count;
}

static void fill_windows(const struct expand *expand, struct arena *arena, const struct column *times,
                         struct copies copies, struct column **added) {
    const struct window_spec *spec = &expand->window;
    const struct type *schema = expand->op.schema;
    *added = column_new(arena, schema->fields[schema->field_count - 1].type, copies.count);
    for (uint32_t i = 0; i < copies.count; i++) {
        int64_t start_us =
            windows_of(spec, times->i64[copies.rows[i]]).first_start_us + copies.ordinals[i] * spec->slide_us;
        window_set(*added, i, start_us, start_us + spec->size_us);
    }
}

struct op *expand_windows(const struct step_binding *step, struct op *input, const struct ast *call) {
    struct expand *expand = step_new_op(step, &expand_type, sizeof(*expand), &input, 1);
    struct column_trait trait;
    if (!window_bind(step, input, call, &expand->window, &expand->argument, &trait)) return NULL;
    step_reads(step, &expand->op, 0, expand->argument);
    expand->count = count_windows;
    expand->fill = fill_windows;
    add_column(step, expand, "window", window_type(step->arena, expand->argument->type), trait);
    return &expand->op;
}
