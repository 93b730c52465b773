/*
 * The `rate` source, and the one to copy for a new source. Its position is the next value, and where in which
 * second that falls. As in Spark, rows come a whole second at a time, unless the trigger is real_time, and those of the
 * seconds spent stopped follow after a restart.
 */
#include "core/os/clock.h"
#include "engine/connector.h"

#include <inttypes.h>

#define MAX_BATCH_ROWS 1000000 /* But a batch has at least one second's rows. */

extern const struct source_type rate_source;

struct rate_options {
    int64_t rows_per_second;
};

static const struct option_def option_defs[] = {
    {.name = "rows_per_second",
     .type = OPT_INT,
     .offset = offsetof(struct rate_options, rows_per_second),
     .fallback = "1",
     .min = 1,
     .max = 1000000000,
     .doc = "How many rows each second gives."},
    {0},
};

struct rate {
    struct source base;
    int64_t rows_per_second;

    const struct connector_context *context;
    int64_t value, time_us; /* The position: the next value, and the start of its second. */
    int64_t emitted;        /* Rows of that second before it. */
    int64_t end_us;         /* Rows after this are not offered. */
    int64_t rows;           /* The offer. */
    int64_t claimed_rows;
};

/* Rows of the offer, counted from its first. */
struct stretch {
    int64_t first;
    uint32_t count;
};

static struct source *rate_bind(const struct connector_binding *binding) {
    const struct field fields[] = {{"timestamp", type_of(TYPE_TIMESTAMP)}, {"value", type_of(TYPE_BIGINT)}};
    struct rate *rate = ARENA_NEW(binding->arena, struct rate);
    rate->base = (struct source){.type = &rate_source,
                                 .schema = type_struct(binding->arena, fields, COUNT_OF(fields)),
                                 .identity = "a rate",
                                 .wake_fd = -1};
    rate->rows_per_second = ((const struct rate_options *)binding->options)->rows_per_second;
    return &rate->base;
}

static bool rate_open(struct source *base, const struct connector_context *context, const bool *needed,
                      struct error *err) {
    (void)needed; /* Both columns are cheap to make. */
    struct rate *rate = (struct rate *)base;
    rate->context = context;
    rate->value = rate->time_us = rate->emitted = rate->rows = 0;
    rate->end_us = context->available_now ? clock_wall_us() : INT64_MAX;
    if (!kv_get_i64(context->kv, "value", &rate->value, err) ||
        !kv_get_i64(context->kv, "given", &rate->emitted, err) ||
        !kv_get_i64(context->kv, "time_us", &rate->time_us, err))
        return false;
    if (rate->emitted >= rate->rows_per_second) { /* The rate was lowered, so this second has had its rows. */
        rate->time_us += US_PER_SECOND;
        rate->emitted = 0;
    }
    return true;
}

static bool rate_save(struct source *base, struct error *err) {
    struct rate *rate = (struct rate *)base;
    rate->value += rate->rows;
    rate->time_us += (rate->emitted + rate->rows) / rate->rows_per_second * US_PER_SECOND;
    rate->emitted = (rate->emitted + rate->rows) % rate->rows_per_second;
    rate->rows = 0;
    return kv_put_i64(rate->context->kv, "value", rate->value, err) &&
           kv_put_i64(rate->context->kv, "given", rate->emitted, err) &&
           kv_put_i64(rate->context->kv, "time_us", rate->time_us, err);
}

static bool rate_plan(struct source *base, struct offer *offer, struct error *err) {
    struct rate *rate = (struct rate *)base;
    int64_t now_us = clock_wall_us();
    if (rate->time_us == 0) { /* The very first start is stored at once, so that the next run counts from it. */
        rate->time_us = now_us - now_us % US_PER_MS;
        if (!rate_save(base, err)) return false;
    }
    int64_t per_second = rate->rows_per_second, passed_us = MAX(0, MIN(now_us, rate->end_us) - rate->time_us);
    int64_t due = passed_us / US_PER_SECOND * per_second, next_us = US_PER_SECOND;
    if (rate->context->real_time) {
        int64_t begun = passed_us % US_PER_SECOND / US_PER_MS * per_second / 1000; /* A millisecond at a time. */
        due += begun;
        next_us = ((begun + 1) * 1000 + per_second - 1) / per_second * US_PER_MS;
    }
    int64_t waiting = MAX(0, due - rate->emitted);
    rate->rows = MIN(waiting, MAX(1, MAX_BATCH_ROWS / per_second) * per_second);
    rate->claimed_rows = 0;
    offer->has_data = rate->rows > 0;
    offer->is_small = rate->rows <= BATCH_ROWS;
    offer->size = rate->rows;
    offer->lag = waiting - rate->rows;
    offer->retry_us = next_us - passed_us % US_PER_SECOND;
    return true;
}

static enum claim rate_claim(struct source *base, struct piece *piece, void **work) {
    struct rate *rate = (struct rate *)base;
    int64_t left = rate->rows - rate->claimed_rows;
    if (left == 0) return CLAIM_END;
    struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
    *stretch = (struct stretch){rate->claimed_rows, (uint32_t)MIN(left, BATCH_ROWS)};
    rate->claimed_rows += stretch->count;
    return CLAIM_PIECE;
}

static bool rate_read(struct source *base, struct piece *piece, void *work) {
    const struct rate *rate = (struct rate *)base;
    const struct stretch *stretch = work;
    struct batch *batch = batch_new(piece->arena, base->schema, stretch->count);
    struct column *times = batch->columns[0] = column_new(piece->arena, type_of(TYPE_TIMESTAMP), batch->size);
    struct column *values = batch->columns[1] = column_new(piece->arena, type_of(TYPE_BIGINT), batch->size);
    for (uint32_t row = 0; row < batch->size; row++) {
        int64_t number = stretch->first + row;
        column_set_i64(times, row, rate->time_us + (rate->emitted + number) * US_PER_SECOND / rate->rows_per_second);
        column_set_i64(values, row, rate->value + number);
    }
    return piece_emit(piece, batch);
}

static void rate_close(struct source *base) { ((struct rate *)base)->context = NULL; }

static bool rate_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err) {
    (void)base;
    int64_t value = 0;
    if (!kv_get_i64(kv, "value", &value, err)) return false;
    buffer_printf(out, "next value: %" PRId64 "\n", value);
    return true;
}

const struct source_type rate_source = {
    .name = "rate",
    .doc = "Makes rows at a steady rate: `timestamp`, and `value`, which counts from 0.",
    .options = option_defs,
    .options_size = sizeof(struct rate_options),
    .capabilities = SOURCE_PLANS_AHEAD,
    .lag_unit = "rows",
    .bind = rate_bind,
    .open = rate_open,
    .plan = rate_plan,
    .claim = rate_claim,
    .read = rate_read,
    .save = rate_save,
    .close = rate_close,
    .describe = rate_describe,
};
