/*
 * The `expect` step: tests each row against named rules, and rejects it, warns or fails when one is broken. It keeps
 * only each rule's count of warnings in the current micro-batch.
 */
#include "engine/operators/steps.h"

#include <inttypes.h>

enum on_fail { ON_FAIL_REJECT, ON_FAIL_WARN, ON_FAIL_FAIL };

struct rule {
    struct snippet check;
    enum on_fail on_fail;
    const char *name, *shown, *message;
    const struct expr *condition;
    _Atomic int64_t warned; /* Rows of this micro-batch. */
};

struct expect {
    struct op op;
    struct rule *rules;
    size_t rule_count;
};

static const struct option_def rule_options[] = {
    {.name = "check", .type = OPT_SNIPPET, .offset = offsetof(struct rule, check), .required = true},
    {.name = "on_fail",
     .type = OPT_CHOICE,
     .offset = offsetof(struct rule, on_fail),
     .fallback = "reject",
     .choices = (const char *const[]){"reject", "warn", "fail", NULL}},
    {0},
};

static bool expect_open(struct op *op, const struct op_context *context, struct error *err) {
    struct expect *expect = (struct expect *)op;
    for (size_t i = 0; i < expect->rule_count; i++) expect->rules[i].warned = 0;
    (void)context, (void)err;
    return true;
}

/* Narrows `*rows` to those that go on. */
static bool apply_rule(struct rule *rule, struct piece *piece, const struct batch *batch, struct selection *rows) {
    struct eval eval = op_eval(piece, batch);
    const struct column *holds = expr_eval(rule->condition, &eval, *rows);
    struct selection judged = op_reject_failures(piece, &eval, *rows);

    uint32_t *kept = arena_alloc(piece->arena, judged.count * sizeof(*kept));
    uint32_t count = 0, warned = 0;
    FOR_EACH_ROW (row, judged) {
        if (holds->i64[row] || rule->on_fail == ON_FAIL_WARN) {
            kept[count++] = row;
            warned += !holds->i64[row];
        } else if (rule->on_fail == ON_FAIL_REJECT) {
            piece_reject_row(piece, batch, row, REJECT_EXPECTATION, rule->message);
        } else {
            return error_set(piece->err, ERR_DATA,
                             "%s: %s, and its on_fail is `fail`; correct the input, or change the rule",
                             row_place(piece->arena, batch, row), rule->message);
        }
    }
    rule->warned += warned;
    *rows = (struct selection){kept, count};
    return true;
}

static bool expect_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    struct expect *expect = (struct expect *)op;
    struct selection rows = batch->selection;
    for (size_t i = 0; i < expect->rule_count && rows.count; i++)
        if (!apply_rule(&expect->rules[i], piece, batch, &rows)) return false;
    return op_emit(op, piece, batch_narrow(piece->arena, batch, rows));
}

static bool expect_finish(struct op *op, bool *emits, struct error *err) {
    (void)err;
    struct expect *expect = (struct expect *)op;
    for (size_t i = 0; i < expect->rule_count; i++) {
        struct rule *rule = &expect->rules[i];
        int64_t count = atomic_exchange(&rule->warned, 0);
        if (count)
            report(op->run->context.reporter, REPORT_WARNING, "%s: %" PRId64 " row%s broke rule '%s' (%s) and went on",
                   op->id, count, count == 1 ? "" : "s", rule->name, rule->shown);
    }
    *emits = false;
    return true;
}

static const struct op_type expect_type = {
    .name = "expect",
    .prune = op_prune_passing,
    .trace = op_trace_passing,
    .open = expect_open,
    .push = expect_push,
    .finish = expect_finish,
};

static bool bind_rule(const struct step_binding *step, struct op *op, const struct node_entry *entry,
                      struct rule *rule) {
    rule->name = entry->key->scalar.text;
    if (entry->value->kind == NODE_SCALAR)
        rule->check = entry->value->scalar;
    else if (!options_read(entry->value, arena_printf(step->arena, "rule '%s'", rule->name),
                           &(struct option_set){rule_options, rule}, 1, step->arena, step->diagnostics))
        return false;
    rule->shown = snippet_shown(rule->check, 0, strlen(rule->check.text), step->arena);
    rule->message = arena_printf(step->arena, "the row breaks rule '%s' (%s)", rule->name, rule->shown);
    rule->condition = step_condition(step, op, step_parse(step, rule->check), "a rule");
    return rule->condition != NULL;
}

static struct op *expect_bind(const struct step_binding *step) {
    if (step->node->kind != NODE_MAP || !step->node->count)
        return step_fail(step, step->node->pos,
                         "`expect` takes a mapping of rule names to conditions, such as {has_id: id IS NOT NULL}");
    struct expect *expect = step_new_op(step, &expect_type, sizeof(*expect), &step->input, 1);
    expect->rule_count = step->node->count;
    expect->rules = ARENA_ARRAY(step->arena, struct rule, expect->rule_count);
    bool good = true;
    for (size_t i = 0; i < expect->rule_count; i++)
        good &= bind_rule(step, &expect->op, &step->node->entries[i], &expect->rules[i]);
    return good ? &expect->op : NULL;
}

const struct step_type expect_step = {
    .name = "expect",
    .doc = "Takes a mapping of rule names to conditions, or to `{check: CONDITION, on_fail: ACTION}`. A row for which "
           "a condition is false or null breaks the rule. The action `reject` (the default) sends it to `rejects`, "
           "once, under the first rule that it breaks; `warn` counts it in the log and lets it pass; `fail` stops the "
           "pipeline.",
    .bind = expect_bind,
};
