/*
 * The `watermark` step: passes rows on, and notes their latest event time for each reader's tap. It rejects only rows
 * beyond `max_ahead`. engine/run/watermarks.c turns those times into watermarks, and stores them.
 */
#include "engine/operators/watermark.h"

#include "core/time/interval_text.h"
#include "engine/operators/steps.h"

#include <stdio.h>

/* Input is mostly in time order, so the last rows of a batch nearly always hold its maximum. */
#define TAIL_ROWS 32

static const struct option_def watermark_option_defs[] = {
    {.name = "column",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct watermark_options, column),
     .required = true,
     .doc = "The event time: a TIMESTAMP column, or a window."},
    {.name = "delay",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct watermark_options, delay),
     .required = true,
     .doc = "A duration: how far the watermark stays behind the latest event time. A month counts as 31 days."},
    {.name = "idle_after",
     .type = OPT_DURATION,
     .offset = offsetof(struct watermark_options, idle_after_us),
     .min = US_PER_MS,
     .doc = "An input that is reachable, caught up and without rows for this long stops holding the watermark back. "
            "When all are idle, the watermark moves on by the idle time."},
    {.name = "max_ahead",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct watermark_options, max_ahead),
     .doc = "A duration: a row whose time is further than this ahead of the clock goes to `rejects`. By default, a row "
            "more than a day ahead is processed but does not move the watermark. With `off` it does, as in Spark."},
    {.name = "per_partition",
     .type = OPT_BOOL,
     .offset = offsetof(struct watermark_options, per_partition),
     .fallback = "false",
     .doc = "The slowest Kafka partition counts even when it is caught up. `idle_after` then applies to each."},
    {0},
};

static void watermark_check(struct op *op, struct diagnostics *diagnostics) {
    if (op->after_watermark)
        diagnose(diagnostics, op->pos,
                 "these rows already have a watermark, and a stream cannot take a second; remove one of the two");
}

static void watermark_prune(struct op *op, struct arena *arena) {
    const struct watermark *watermark = (struct watermark *)op;
    bool *needed = op->inputs[0]->needed;
    op_prune_passing(op, arena);
    for (size_t i = 0; i < watermark->tap_count; i++)
        for (size_t j = 0; j < watermark->taps[i]->condition_count; j++)
            expr_mark_columns(watermark->taps[i]->conditions[j], needed);
}

static _Atomic int64_t *maximum_for(struct watermark_tap *tap, const struct origin *origin) {
    for (size_t i = 0; origin && origin->topic && i < tap->hold_count; i++) {
        if (tap->holds[i]->source_name != origin->source) continue;
        struct partition_time *partition = event_time_find(&tap->holds[i]->time, origin->topic, origin->partition);
        if (partition && partition->is_listed) return &partition->batch_max_us;
    }
    return &tap->batch_max_us;
}

/*
 * Raises the tap's latest time by the rows that pass its filters. Only rows that are later than that time are tested. A
 * condition that fails is ignored here, since the filter itself reports it.
 */
static void observe(struct watermark_tap *tap, struct piece *piece, const struct batch *batch,
                    const struct column *times, struct selection rows) {
    struct watermark *watermark = tap->watermark;
    _Atomic int64_t *maximum = maximum_for(tap, batch->origin);
    int64_t known_us = *maximum;
    struct selection passed = ROWS_WHERE(piece->arena, row, rows, times->valid[row] & (times->i64[row] > known_us));
    struct eval eval = op_eval(piece, batch);
    for (size_t i = 0; i < tap->condition_count && passed.count; i++)
        passed = expr_select(tap->conditions[i], &eval, passed);

    int64_t max_us = known_us, limit_us = watermark->ignores_future ? piece->clock_us + US_PER_DAY : INT64_MAX;
    FOR_EACH_ROW (row, passed) {
        if (times->i64[row] <= limit_us)
            max_us = MAX(max_us, times->i64[row]);
        else if (watermark->future_rows++ == 0)
            (void)snprintf(watermark->first_future, sizeof(watermark->first_future), "%.400s has the event time %s",
                           batch->origin ? row_place(piece->arena, batch, row) : "a row",
                           instant_text(times->i64[row]).text);
    }
    while (max_us > known_us && !atomic_compare_exchange_weak(maximum, &known_us, max_us)) continue;
}

static struct selection reject_ahead(const struct watermark *watermark, struct piece *piece, const struct batch *batch,
                                     const struct column *times) {
    int64_t limit_us = saturating_add(piece->clock_us, watermark->max_ahead_us);
    uint32_t *kept = arena_alloc(piece->arena, batch->selection.count * sizeof(*kept));
    uint32_t count = 0;
    FOR_EACH_ROW (row, batch->selection) {
        if (times->i64[row] <= limit_us || !times->valid[row]) {
            kept[count++] = row;
            continue;
        }
        piece_reject_row(piece, batch, row, REJECT_AHEAD,
                         arena_printf(piece->arena, "its time, %s, is more than max_ahead (%s) after the clock, %s",
                                      instant_text(times->i64[row]).text, duration_text(watermark->max_ahead_us).text,
                                      instant_text(piece->clock_us).text));
    }
    return (struct selection){kept, count};
}

static bool watermark_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    const struct watermark *watermark = (struct watermark *)op;
    const struct column *times = event_times(batch->columns[watermark->column]);
    if (watermark->max_ahead_us)
        batch = batch_narrow(piece->arena, batch, reject_ahead(watermark, piece, batch, times));

    struct selection rows = batch->selection;
    uint32_t head = rows.count - MIN(rows.count, TAIL_ROWS);
    for (size_t i = 0; i < watermark->tap_count; i++) {
        observe(watermark->taps[i], piece, batch, times, (struct selection){rows.rows + head, rows.count - head});
        observe(watermark->taps[i], piece, batch, times, (struct selection){rows.rows, head});
    }
    return op_emit(op, piece, batch);
}

static const struct op_type watermark_type = {
    .name = "watermark",
    .check = watermark_check,
    .prune = watermark_prune,
    .trace = op_trace_passing,
    .push = watermark_push,
};

struct watermark *as_watermark(struct op *op) {
    return op->type == &watermark_type ? (struct watermark *)op : NULL;
}

bool watermark_delay_read(struct snippet text, int64_t *delay_us, struct diagnostics *diagnostics) {
    struct interval delay;
    struct error err;
    if (!interval_parse(str_of(text.text), snippet_pos(text, 0), &delay, &err))
        return diagnose_error(diagnostics, &err);
    int128_t total_us = (((int128_t)delay.months * 31) + delay.days) * US_PER_DAY + delay.us;
    if (total_us < 0 || total_us > INT64_MAX / 4)
        return diagnose(diagnostics, snippet_pos(text, 0), "delay cannot be %s; '0 seconds' is the shortest",
                        total_us < 0 ? "negative" : "that long");
    *delay_us = (int64_t)total_us / US_PER_MS * US_PER_MS;
    return true;
}

static bool read_max_ahead(const struct step_binding *step, struct snippet text, struct watermark *watermark) {
    struct error err;
    watermark->ignores_future = !text.text;
    if (!text.text || strcmp(text.text, "off") == 0) return true;
    if (!duration_parse(str_of(text.text), snippet_pos(text, 0), &watermark->max_ahead_us, &err))
        return diagnose(step->diagnostics, err.pos, "max_ahead must be a duration or `off`: %s", err.message);
    return watermark->max_ahead_us >= US_PER_MS ||
           diagnose(step->diagnostics, snippet_pos(text, 0), "max_ahead must be at least 1 millisecond, or `off`");
}

static bool check_column(const struct step_binding *step, struct snippet name, size_t column) {
    const struct type *type = step->input->schema->fields[column].type;
    if (type->id == TYPE_TIMESTAMP) return true;
    if (type->id == TYPE_STRUCT && type->field_count == 2 && name_equal(type->fields[1].name, "end") &&
        type->fields[1].type->id == TYPE_TIMESTAMP)
        return true;
    return diagnose(step->diagnostics, snippet_pos(name, 0),
                    "a watermark needs a TIMESTAMP column, and '%s' is %s; declare it as TIMESTAMP, or convert it in a "
                    "`set` step (%s) and put a `watermark` step after that",
                    name.text, type_name(step->arena, type),
                    type_is_numeric(type) ? "timestamp_seconds or timestamp_millis" : "CAST or to_timestamp");
}

static struct op *watermark_bind(const struct step_binding *step) {
    const struct watermark_options *options = step->options;
    struct watermark *watermark = step_new_op(step, &watermark_type, sizeof(*watermark), &step->input, 1);
    int column = step_column(step, step->input, options->column);
    bool good = column >= 0 && check_column(step, options->column, (size_t)column);
    good &= read_max_ahead(step, options->max_ahead, watermark);
    if (!watermark_delay_read(options->delay, &watermark->delay_us, step->diagnostics) || !good) return NULL;
    if (step->input->is_table)
        return step_fail(step, step->pos, "a table has no event time; put the watermark on a source");
    watermark->input_name = step->from;
    watermark->column = (size_t)column;
    step_reads(step, &watermark->op, 0, expr_of_field(step->arena, step->input->schema, watermark->column));
    watermark->idle_after_us = options->idle_after_us;
    watermark->per_partition = options->per_partition;
    watermark->op.traits[column].event_time = true;
    watermark->op.traits[column].delay_us = watermark->delay_us;
    return &watermark->op;
}

const struct step_type watermark_step = {
    .name = "watermark",
    .doc = "Names the event time and says how late a row may be, like Spark's `withWatermark`. The step drops nothing: "
           "the stateful steps after it close windows and refuse late rows.",
    .options = watermark_option_defs,
    .options_size = sizeof(struct watermark_options),
    .bind = watermark_bind,
};
