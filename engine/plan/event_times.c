/* Finds the sources whose rows reach each watermark, and the column of each that is the event time. */
#include "engine/plan/plan.h"

/* An operator's column whose value times `unit_us` is the event time. */
struct time_column {
    bool is_reached;
    int column; /* -1 when the time is computed in another way. */
    int64_t unit_us;
};

/* 0 unless the call does no more than multiply its argument by this. */
static int64_t scale_of(const struct expr *call) {
    if (call->kind != EXPR_CALL || call->arg_count != 1 || !type_is_integer(call->args[0]->type)) return 0;
    if (strcmp(call->name, "timestamp_seconds") == 0) return US_PER_SECOND;
    if (strcmp(call->name, "timestamp_millis") == 0) return US_PER_MS;
    if (strcmp(call->name, "timestamp_micros") == 0) return 1;
    if (strcmp(call->name, "cast") != 0) return 0;
    return call->type->id == TYPE_TIMESTAMP ? US_PER_SECOND : call->type->id == TYPE_BIGINT;
}

static struct time_column trace_up(const struct op *op, size_t input, struct time_column time, struct arena *arena) {
    const struct expr *expr =
        time.column >= 0 && op->type->trace ? op->type->trace(op, input, (size_t)time.column, arena) : NULL;
    for (; expr && scale_of(expr); expr = expr->args[0]) time.unit_us *= scale_of(expr);
    time.column = expr && expr->kind == EXPR_COLUMN ? (int)expr->column : -1;
    return time;
}

static void merge(struct time_column *into, struct time_column time) {
    if (into->is_reached && (into->column != time.column || into->unit_us != time.unit_us)) time.column = -1;
    *into = time;
}

/* By operator index. */
static struct time_column *trace_all(const struct plan *plan, const struct watermark *watermark) {
    struct time_column *times = ARENA_ARRAY(plan->arena, struct time_column, plan->op_count);
    bool is_plain = watermark->op.schema->fields[watermark->column].type->id == TYPE_TIMESTAMP;
    times[watermark->op.index] = (struct time_column){true, is_plain ? (int)watermark->column : -1, 1};
    for (size_t i = watermark->op.index + 1; i-- > 0;) {
        const struct op *op = plan->ops[i];
        for (size_t j = 0; j < op->input_count && times[i].is_reached; j++)
            merge(&times[op->inputs[j]->index], trace_up(op, j, times[i], plan->arena));
    }
    return times;
}

static void add_hold(struct plan *plan, struct watermark_tap *tap, struct scan *scan, struct time_column time) {
    struct hold *hold = ARENA_NEW(plan->arena, struct hold);
    *hold = (struct hold){{time.column, time.unit_us, tap->watermark->delay_us}, tap, scan, scan->name};
    ARENA_PUSH(plan->arena, tap->holds, tap->hold_count, hold);
    ARENA_PUSH(plan->arena, plan->holds, plan->hold_count, hold);
    /* The source's statistics have to serve all of its watermarks. */
    struct event_time *first = scan->source->event_time;
    if (!first)
        scan->source->event_time = &hold->time;
    else if (first->column != time.column || first->unit_us != time.unit_us)
        first->column = -1;
}

static void plan_holds(struct plan *plan, const struct watermark *watermark, struct diagnostics *diagnostics) {
    const struct time_column *times = trace_all(plan, watermark);
    bool has_partitions = false;
    for (size_t i = 0; i < plan->source_count; i++) {
        struct scan *scan = plan->sources[i];
        if (!times[scan->op.index].is_reached) continue;
        has_partitions |= scan->source->has_partitions;
        for (size_t j = 0; j < watermark->tap_count; j++)
            if (watermark->taps[j]->reader->type->keyed)
                add_hold(plan, watermark->taps[j], scan, times[scan->op.index]);
    }
    if (!watermark->per_partition) return;
    if (!has_partitions)
        diagnose(diagnostics, watermark->op.pos,
                 "per_partition is for the partitions of a Kafka source, and '%s' reads none; remove it",
                 watermark->input_name);
    for (size_t i = 0; i < watermark->op.index; i++)
        if (times[i].is_reached && plan->ops[i]->type->keyed)
            diagnose(diagnostics, watermark->op.pos,
                     "per_partition needs each row's partition, which is not known after step '%s'; put the watermark "
                     "before that step",
                     plan->ops[i]->id);
}

void plan_event_times(struct plan *plan, struct diagnostics *diagnostics) {
    for (size_t i = 0; i < plan->op_count; i++)
        if (as_watermark(plan->ops[i])) plan_holds(plan, as_watermark(plan->ops[i]), diagnostics);
}
