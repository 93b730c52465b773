/*
 * The `call` step: sends each row to a program as a line of JSON, and adds the fields of its answer as columns. It
 * keeps the program's processes, and no state.
 *
 * Requests are encoded in parallel and sent one piece at a time. The program therefore sees rows in source order, and
 * all its processes share one batch however many threads there are.
 */
#include "config/program.h"
#include "config/size_text.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "engine/operators/call/processes.h"
#include "engine/operators/clauses.h"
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
    struct projected *args;
    size_t arg_count;
    bool gets_secrets; /* An argument is computed from a secret, so the answers count as secret too. */
    const struct json_writer *writer;
    const struct type *answer_type; /* `returns`, and then ERROR_FIELD. */
    const struct time_zone *zone;

    struct processes processes;
    bool warned;
};

/* One batch's requests. Line i is about slot batch->selection.rows[i]. */
struct requests {
    struct batch *batch;
    struct buffer lines;
    size_t *starts;
};

/* The answers to some of a batch's requests. */
struct answers {
    struct json_reader *reader;
    struct column *values;
    struct eval eval; /* For the rows that they are about, and their failures. */
};

static bool call_open(struct op *op, const struct op_context *context, struct error *err) {
    struct call *call = (struct call *)op;
    if (context->read_only) return true;
    call->processes.stopping = context->stopping;
    return processes_start(&call->processes, err) || error_prefix(err, "step '%s'", op->id);
}

static void call_close(struct op *op) { processes_stop(&((struct call *)op)->processes); }

static bool call_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    const struct call *call = (struct call *)op;
    struct eval eval = op_eval_splittable(piece, batch);
    if (batch->size > column_batch_rows(call->answer_type)) return op_push_halves(op, piece, input, &eval);
    struct column **args = ARENA_ARRAY(piece->arena, struct column *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) args[i] = expr_eval(call->args[i].expr, &eval, batch->selection);
    if (eval.must_split) return op_push_halves(op, piece, input, &eval);

    struct requests *requests = ARENA_NEW(piece->arena, struct requests);
    struct selection rows = op_reject_failures(piece, &eval, batch->selection);
    requests->batch = batch_narrow(piece->arena, batch, rows);
    requests->lines.arena = piece->arena;
    requests->starts = ARENA_ARRAY(piece->arena, size_t, rows.count + 1);
    for (uint32_t i = 0; i < rows.count; i++) {
        json_writer_append_row(call->writer, &requests->lines, args, rows.rows[i]);
        buffer_append_char(&requests->lines, '\n');
        requests->starts[i + 1] = requests->lines.length;
    }
    if (rows.count) op_defer(op, piece, requests);
    return true;
}

/* Why the line is no answer, or NULL when it is one. */
static const char *read_answer(struct answers *answers, uint32_t row, struct str line) {
    size_t blanks = 0;
    while (blanks < line.length && (line.data[blanks] == ' ' || line.data[blanks] == '\t')) blanks++;
    if (blanks == line.length || line.data[blanks] != '{') return "is no JSON object";
    if (line.length > budget_largest_item() / 2) { /* It is held as it was read, and again as values. */
        eval_fail(&answers->eval, row,
                  "the program's answer, of %s, is too large for memory_limit (%s); have it answer with less, or raise "
                  "memory_limit",
                  size_text((int64_t)line.length).text, size_text((int64_t)budget_limit(budget_current())).text);
        return NULL;
    }
    enum json_outcome outcome = json_read(answers->reader, line, answers->values, row);
    if (outcome == JSON_MALFORMED) return "is not valid JSON";

    const struct column *refusals = &answers->values->children[answers->values->type->field_count - 1];
    if (outcome != JSON_READ)
        eval_fail(&answers->eval, row, "the program's answer does not fit `returns`: %s",
                  json_reader_problem(answers->reader));
    else if (refusals->valid[row])
        eval_fail(&answers->eval, row, "%.*s", STR_ARGS(refusals->str[row]));
    return NULL;
}

static void warn_of_unused_keys(struct call *call, const struct answers *answers) {
    if (call->warned || !json_reader_met_unknown_key(answers->reader) || answers->eval.failures) return;
    for (size_t i = 0; i + 1 < call->answer_type->field_count && !call->warned; i++) {
        call->warned = !memchr(answers->values->children[i].valid, 1, answers->values->size);
        if (call->warned)
            report(call->op.run->context.reporter, REPORT_WARNING,
                   "step '%s': '%s' is null in the program's answers, which have keys that `returns` does not name; "
                   "check its spelling and letter case",
                   call->op.id, call->answer_type->fields[i].name);
    }
}

static bool blame_call(const struct call *call, struct error *err) {
    return err->kind != ERR_CANCELLED && error_prefix(err, "step '%s'", call->op.id);
}

/* Takes the answers to the first of `*rows`, as many as a step may hold at a time, and leaves the rest there. */
static bool take_answers(struct call *call, struct piece *piece, const struct batch *batch, struct selection *rows,
                         struct answers *answers) {
    struct batch *answered = batch_narrow(piece->arena, batch, (struct selection){rows->rows, 0});
    answers->reader = json_reader_new(piece->arena, call->answer_type, &(struct json_read_options){call->zone});
    answers->values = column_new(piece->arena, call->answer_type, batch->size);
    answers->eval = op_eval(piece, answered);
    size_t full = arena_used(piece->arena) + rows_share_bytes();
    for (; rows->count && arena_used(piece->arena) < full; rows->rows++, rows->count--) {
        struct str line;
        if (!processes_take_answer(&call->processes, &line, piece->err)) return false;
        const char *problem = read_answer(answers, rows->rows[0], line);
        if (problem) return processes_refuse_answer(&call->processes, line, problem, piece->err);
        answered->selection.count++;
    }
    warn_of_unused_keys(call, answers);
    return rows->count || processes_check_silent(&call->processes, piece->err);
}

static bool emit_answered(struct op *op, struct piece *piece, const struct answers *answers) {
    const struct batch *batch = answers->eval.batch;
    struct batch *out = batch_reshape(piece->arena, batch, op->schema);
    size_t passed = op->inputs[0]->schema->field_count;
    for (size_t i = 0; i < op->schema->field_count; i++)
        out->columns[i] = i < passed ? batch->columns[i] : &answers->values->children[i - passed];
    const char **failures = answers->eval.failures;
    for (uint32_t row = 0; failures && ((struct call *)op)->gets_secrets && row < batch->size; row++)
        if (failures[row]) failures[row] = "the program refused it, or its answer does not fit; " WITHHELD_REASON;
    out->selection = op_reject_failures(piece, &answers->eval, batch->selection);
    return op_emit(op, piece, out);
}

/* With `passes_turn`, the next piece may ask as soon as the last answer is in. */
static bool ask(struct op *op, struct piece *piece, const struct requests *requests, bool passes_turn, size_t mark) {
    struct call *call = (struct call *)op;
    struct selection rows = requests->batch->selection;
    if (!processes_send(&call->processes, requests->lines.data, requests->starts, rows.count, piece->err))
        return blame_call(call, piece->err);
    while (rows.count) {
        struct answers answers;
        if (!take_answers(call, piece, requests->batch, &rows, &answers)) return blame_call(call, piece->err);
        if (passes_turn && !rows.count) turn_pass(&op->run->turns[0]);
        if (!emit_answered(op, piece, &answers) || !op_reclaim(op, piece, mark)) return false;
    }
    return true;
}

/* The turn is all that guards the processes. Older pieces have had theirs, so its holder may wait for memory. */
static bool call_drain(struct op *op, struct piece *piece, bool last) {
    size_t count, mark = arena_used(piece->arena);
    void **items = op_take_deferred(op, piece, &count);
    if (!piece_await(piece, &op->run->turns[0], piece->number)) return false;
    if (last && !count) turn_pass(&op->run->turns[0]);
    for (size_t i = 0; i < count; i++)
        if (!ask(op, piece, items[i], last && i + 1 == count, mark)) return false;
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

static bool add_arg(const struct step_binding *step, struct call *call, const char *name, const struct ast *ast) {
    const struct expr *expr = step_bind(step, step->input, ast);
    if (!expr) return false;
    for (size_t i = 0; i < call->arg_count; i++)
        if (strcmp(call->args[i].name, name) == 0)
            return diagnose(step->diagnostics, ast->pos, "the program would get '%s' twice; name one with AS in `args`",
                            name);
    call->gets_secrets |= expr_is_from_secret(expr);
    ARENA_PUSH(step->arena, call->args, call->arg_count, (struct projected){name, expr});
    step_reads(step, &call->op, 0, expr);
    return true;
}

static bool add_star(const struct step_binding *step, struct call *call, const struct ast *star) {
    struct error err;
    struct scope scope = step_scope(step, step->input);
    struct ast columns = {0};
    if (!expr_expand_star(&scope, star, &columns, &err)) return diagnose_error(step->diagnostics, &err);
    for (size_t i = 0; i < columns.arg_count; i++)
        if (!add_arg(step, call, columns.args[i]->name, columns.args[i])) return false;
    return true;
}

static bool bind_arg(const struct step_binding *step, struct call *call, struct ast_item item) {
    if (item.ast->kind == AST_STAR && !item.alias_count) return add_star(step, call, item.ast);
    if (item.alias_count > 1) return diagnose(step->diagnostics, item.ast->pos, "an argument takes one name");
    return add_arg(step, call, item.alias_count ? item.aliases[0] : ast_column_name(item.ast, step->arena), item.ast);
}

static bool bind_args(const struct step_binding *step, struct call *call, struct ast_items args) {
    bool good = args.count || add_star(step, call, &(struct ast){AST_STAR, step->pos});
    for (size_t i = 0; i < args.count; i++) good &= args.items[i].ast && bind_arg(step, call, args.items[i]);
    struct field *fields = ARENA_ARRAY(step->arena, struct field, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        fields[i] = (struct field){call->args[i].name, call->args[i].expr->type};
    call->writer = json_writer_new(step->arena, type_struct(step->arena, fields, call->arg_count),
                                   (struct json_style){.zone = step->zone});
    return good;
}

static const struct type *bind_returns(const struct step_binding *step, struct snippet text) {
    struct error err;
    const struct type *returns = ddl_parse_schema(text, step->arena, &err);
    if (!returns) diagnose_error(step->diagnostics, &err);
    if (!returns || type_find_field(returns, ERROR_FIELD) < 0) return returns;
    return step_fail(step, snippet_pos(text, 0),
                     "an answer with " ERROR_FIELD " rejects its row, so that is no column; remove it from `returns`");
}

static struct op *call_bind(const struct step_binding *step) {
    const struct call_options *options = step->options;
    struct call *call = step_new_op(step, &call_type, sizeof(*call), &step->input, 1);
    const struct type *returns = bind_returns(step, options->returns);
    bool good = bind_args(step, call, select_parse(step, options->args));
    if (!program_bind(&options->program, &call->program, step->arena, step->diagnostics) || !good || !returns)
        return NULL;
    call->processes = (struct processes){&call->program, (size_t)options->workers, options->timeout_us};
    call->zone = step->zone;
    size_t count = returns->field_count, passed = step->input->schema->field_count;
    struct field *fields = ARENA_ARRAY(step->arena, struct field, count + 1);
    bytes_put(fields, returns->fields, count * sizeof *fields);
    fields[count] = (struct field){ERROR_FIELD, type_of(TYPE_STRING)};
    call->answer_type = type_struct(step->arena, fields, count + 1);
    for (size_t i = 0; i < count; i++) fields[i].from_secret = call->gets_secrets;
    step_add_columns(step, &call->op, fields, count);
    return step_with_columns(step, &call->op, passed, step_pass_all(step->arena, &call->op) + passed, count);
}

const struct step_type call_step = {
    .name = "call",
    .doc = "Asks a long-lived [program](calls.md#call) about each row, and adds its answer as columns, like a Spark "
           "UDF.",
    .options = call_option_defs,
    .options_size = sizeof(struct call_options),
    .bind = call_bind,
};
