/*
 * The `call` step. Questions are encoded in parallel, and asked in turn, so a program sees rows in source order and
 * all its processes work on one slab of them however many threads there are.
 */
#include "config/program.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "engine/operators/call/processes.h"
#include "engine/operators/steps.h"
#include "engine/secret_columns.h"

#define ERROR_FIELD "_error"

struct call_options {
    struct program_options program;
    struct snippet_list args;
    struct snippet returns;
    int64_t timeout_us, workers;
};

static const struct option_def call_option_defs[] = {
    {"args", OPT_LIST, offsetof(struct call_options, args),
     .doc =
         "What the program gets of each row: expressions, each with an optional `AS name`. By default, all columns."},
    {"returns", OPT_SNIPPET, offsetof(struct call_options, returns), .required = true,
     .doc = "The fields of an answer, in Spark's DDL. They become columns, in place of any with the same names."},
    {"timeout", OPT_DURATION, offsetof(struct call_options, timeout_us), .fallback = "1 minute", .min = US_PER_MS,
     .doc = "The longest wait for one answer. The wait for the first includes the program's start."},
    {"workers", OPT_INT, offsetof(struct call_options, workers), .fallback = "1", .min = 1, .max = 64,
     .doc = "How many processes share the rows."},
    {"The program", OPT_GROUP, offsetof(struct call_options, program), .table = program_option_defs},
    {0},
};

/* Its columns are those of its input, and then `returns`. */
struct call {
    struct op op;
    struct program program;
    const struct expr **args;
    size_t arg_count;
    bool gets_secrets; /* So its answers count as computed from them. */
    const struct json_writer *writer;
    const struct type *answer_type; /* `returns`, and then ERROR_FIELD. */
    const struct time_zone *zone;

    struct processes processes;
    struct reporter *reporter;
    bool warned;
};

/* One batch on its way through the program. Question i is about slot batch->selection.rows[i]. */
struct questions {
    struct batch *batch;
    struct buffer lines;
    size_t *starts;
    struct json_reader *reader;
    struct column *answers;
    struct eval eval; /* For its failures. */
};

static bool call_open(struct op *op, const struct op_context *context, struct error *err) {
    struct call *call = (struct call *)op;
    if (context->read_only) return true;
    call->reporter = context->reporter;
    call->processes.stopping = context->stopping;
    return processes_start(&call->processes, err) || error_prefix(err, "step '%s'", op->id);
}

static void call_close(struct op *op) { processes_stop(&((struct call *)op)->processes); }

static bool call_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    const struct call *call = (struct call *)op;
    struct eval eval = op_eval(piece, batch);
    struct column **args = ARENA_ARRAY(piece->arena, struct column *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) args[i] = expr_eval(call->args[i], &eval, batch->selection);

    struct questions *questions = ARENA_NEW(piece->arena, struct questions);
    struct selection rows = op_reject_failures(piece, &eval, batch->selection);
    questions->batch = batch_narrow(piece->arena, batch, rows);
    questions->lines.arena = piece->arena;
    questions->starts = ARENA_ARRAY(piece->arena, size_t, rows.count + 1);
    for (uint32_t i = 0; i < rows.count; i++) {
        json_writer_append_row(call->writer, &questions->lines, args, rows.rows[i]);
        buffer_append_char(&questions->lines, '\n');
        questions->starts[i + 1] = questions->lines.length;
    }
    if (rows.count) op_defer(op, piece, questions);
    return true;
}

static const char *take_answer(void *context, uint32_t index, struct str line) {
    struct questions *questions = context;
    uint32_t row = questions->batch->selection.rows[index];
    size_t blanks = 0;
    while (blanks < line.length && (line.data[blanks] == ' ' || line.data[blanks] == '\t')) blanks++;
    if (blanks == line.length || line.data[blanks] != '{') return "is no JSON object";
    enum json_outcome outcome = json_read(questions->reader, line, questions->answers, row);
    if (outcome == JSON_MALFORMED) return "is not valid JSON";

    const struct column *refusals = &questions->answers->children[questions->answers->type->field_count - 1];
    if (outcome == JSON_MISFIT)
        eval_fail(&questions->eval, row, "the program's answer does not fit `returns`: %s",
                  json_reader_problem(questions->reader));
    else if (refusals->valid[row])
        eval_fail(&questions->eval, row, "%.*s", STR_ARGS(refusals->str[row]));
    return NULL;
}

static void warn_of_unused_keys(struct call *call, const struct questions *questions) {
    if (call->warned || !json_reader_met_unknown_key(questions->reader) || questions->eval.failures) return;
    for (size_t i = 0; i + 1 < call->answer_type->field_count && !call->warned; i++) {
        call->warned = !memchr(questions->answers->children[i].valid, 1, questions->answers->size);
        if (call->warned)
            report(call->reporter, REPORT_WARNING,
                   "step '%s': '%s' is null in the program's answers, which have keys that `returns` does not name; "
                   "check its spelling and letter case",
                   call->op.id, call->answer_type->fields[i].name);
    }
}

static bool blame_call(const struct call *call, struct error *err) {
    return err->kind != ERR_CANCELLED && error_prefix(err, "step '%s'", call->op.id);
}

static bool ask(struct call *call, struct piece *piece, struct questions *questions) {
    const struct batch *batch = questions->batch;
    questions->reader = json_reader_new(piece->arena, call->answer_type, &(struct json_read_options){call->zone});
    questions->answers = column_new(piece->arena, call->answer_type, batch->size);
    questions->eval = op_eval(piece, batch);
    if (!processes_exchange(&call->processes, questions->lines.data, questions->starts, batch->selection.count,
                            take_answer, questions, piece->err))
        return blame_call(call, piece->err);
    warn_of_unused_keys(call, questions);
    return true;
}

static bool emit_answered(struct op *op, struct piece *piece, const struct questions *questions) {
    const struct batch *batch = questions->batch;
    struct batch *out = batch_reshape(piece->arena, batch, op->schema);
    size_t passed = op->inputs[0]->schema->field_count;
    for (size_t i = 0; i < op->schema->field_count; i++)
        out->columns[i] = i < passed ? batch->columns[i] : &questions->answers->children[i - passed];
    const char **failures = questions->eval.failures;
    for (uint32_t row = 0; failures && ((struct call *)op)->gets_secrets && row < batch->size; row++)
        if (failures[row]) failures[row] = "the program refused it, or its answer does not fit; " WITHHELD_REASON;
    out->selection = op_reject_failures(piece, &questions->eval, batch->selection);
    size_t mark = arena_used(piece->arena);
    return op_emit(op, piece, out) && op_reclaim(op, piece, mark);
}

static bool call_drain(struct op *op, struct piece *piece, bool last) {
    size_t count;
    void **items = op_take_deferred(op, piece, &count);
    if (!piece_await(piece, &op->run->turns[0], piece->number)) return false;
    for (size_t i = 0; i < count; i++)
        if (!ask((struct call *)op, piece, items[i])) return false;
    if (last) turn_pass(&op->run->turns[0]);
    for (size_t i = 0; i < count; i++)
        if (!emit_answered(op, piece, items[i])) return false;
    return true;
}

static bool call_finish(struct op *op, bool *emits, struct error *err) {
    *emits = false;
    struct call *call = (struct call *)op;
    return processes_check_silent(&call->processes, err) || blame_call(call, err);
}

static const struct op_type call_type = {
    .name = "call",
    .prune = op_prune_passing,
    .trace = op_trace_passing,
    .open = call_open,
    .close = call_close,
    .push = call_push,
    .drain = call_drain,
    .finish = call_finish,
};

struct arg_list {
    struct field *fields;
    size_t count;
};

static bool add_arg(const struct step_binding *step, struct call *call, struct arg_list *list, const char *name,
                    const struct expr *expr, struct pos pos) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->fields[i].name, name) == 0)
            return diagnose(step->diagnostics, pos, "the program would get '%s' twice; name one with AS in `args`",
                            name);
    ARENA_PUSH(step->arena, list->fields, list->count, (struct field){name, expr->type});
    call->gets_secrets |= expr_is_from_secret(expr);
    ARENA_PUSH(step->arena, call->args, call->arg_count, expr);
    step_reads(step, &call->op, 0, expr);
    return true;
}

static bool add_star(const struct step_binding *step, struct call *call, struct arg_list *list,
                     const struct ast *star) {
    struct error err;
    struct scope scope = step_scope(step, step->input);
    struct ast columns = {0};
    if (!expr_expand_star(&scope, star, &columns, &err)) return diagnose_error(step->diagnostics, &err);
    for (size_t i = 0; i < columns.arg_count; i++) {
        const struct expr *expr = expr_bind(&scope, columns.args[i], &err);
        if (!expr) return diagnose_error(step->diagnostics, &err);
        if (!add_arg(step, call, list, columns.args[i]->name, expr, star->pos)) return false;
    }
    return true;
}

static bool bind_arg(const struct step_binding *step, struct call *call, struct arg_list *list, struct snippet text) {
    struct error err;
    struct ast_item item;
    if (!ast_parse_item(text, step->arena, &item, &err)) return diagnose_error(step->diagnostics, &err);
    if (item.ast->kind == AST_STAR && !item.alias_count) return add_star(step, call, list, item.ast);
    if (item.alias_count > 1) return diagnose(step->diagnostics, item.ast->pos, "an argument takes one name");
    struct scope scope = step_scope(step, step->input);
    const struct expr *expr = expr_bind(&scope, item.ast, &err);
    if (!expr) return diagnose_error(step->diagnostics, &err);
    const char *name = item.alias_count ? item.aliases[0] : ast_column_name(item.ast, step->arena);
    return add_arg(step, call, list, name, expr, item.ast->pos);
}

static bool bind_args(const struct step_binding *step, struct call *call, struct snippet_list args) {
    struct arg_list list = {0};
    bool good = args.count || add_star(step, call, &list, &(struct ast){AST_STAR, step->pos});
    for (size_t i = 0; i < args.count; i++) good &= bind_arg(step, call, &list, args.items[i]);
    call->writer = json_writer_new(step->arena, type_struct(step->arena, list.fields, list.count),
                                   (struct json_style){.zone = step->zone});
    return good;
}

static const struct type *bind_returns(const struct step_binding *step, struct snippet text) {
    struct error err;
    const struct type *returns = ddl_parse_schema(text, step->arena, &err);
    if (!returns)
        diagnose_error(step->diagnostics, &err);
    else if (type_find_field(returns, ERROR_FIELD) >= 0)
        diagnose(step->diagnostics, snippet_pos(text, 0),
                 "an answer with " ERROR_FIELD " rejects its row, so that is no column; remove it from `returns`");
    else
        return returns;
    return NULL;
}

static const struct type *joined(struct arena *arena, const struct type *first, const struct field *more,
                                 size_t count) {
    struct field *fields = ARENA_ARRAY(arena, struct field, first->field_count + count);
    bytes_put(bytes_put(fields, first->fields, first->field_count * sizeof *fields), more, count * sizeof *fields);
    return type_struct(arena, fields, first->field_count + count);
}

/* As `set` does, an answer's field takes the place of a column with its name. */
static struct op *replace_namesakes(const struct step_binding *step, struct op *call, const struct type *returns) {
    size_t passed = step->input->schema->field_count, count = 0;
    struct projected *columns = NULL;
    bool *placed = ARENA_ARRAY(step->arena, bool, returns->field_count);
    for (size_t i = 0; i < passed; i++) {
        int field = call->traits[i].needs_qualifier ? -1 : type_find_field(returns, call->schema->fields[i].name);
        if (field >= 0) placed[field] = true;
        ARENA_PUSH(step->arena, columns, count, step_passed(step->arena, call, field < 0 ? i : passed + (size_t)field));
    }
    for (size_t i = 0; i < returns->field_count; i++)
        if (!placed[i]) ARENA_PUSH(step->arena, columns, count, step_passed(step->arena, call, passed + i));
    return step_project(step, call, columns, count);
}

static struct op *call_bind(const struct step_binding *step) {
    const struct call_options *options = step->options;
    struct call *call = step_new_op(step, &call_type, sizeof(*call), &step->input, 1);
    const struct type *returns = bind_returns(step, options->returns), *input = step->input->schema;
    bool good = bind_args(step, call, options->args);
    if (!program_bind(&options->program, &call->program, step->arena, step->diagnostics) || !good || !returns)
        return NULL;
    call->processes = (struct processes){&call->program, (size_t)options->workers, options->timeout_us};
    call->zone = step->zone;
    call->answer_type = joined(step->arena, returns, &(struct field){ERROR_FIELD, type_of(TYPE_STRING)}, 1);
    struct field *added = arena_copy(step->arena, returns->fields, returns->field_count * sizeof *added);
    for (size_t i = 0; i < returns->field_count; i++) added[i].from_secret = call->gets_secrets;
    call->op.schema = joined(step->arena, input, added, returns->field_count);
    call->op.traits = ARENA_ARRAY(step->arena, struct column_trait, call->op.schema->field_count);
    bytes_put(call->op.traits, step->input->traits, input->field_count * sizeof *call->op.traits);
    return replace_namesakes(step, &call->op, returns);
}

const struct step_type call_step = {
    .name = "call",
    .doc = "Asks a long-lived [program](calls.md#call) about each row, and adds its answer as columns, like a Spark "
           "UDF.",
    .options = call_option_defs,
    .options_size = sizeof(struct call_options),
    .bind = call_bind,
};
