/*
 * approx_percentile: a summary after Greenwald and Khanna ("Space-efficient online computation of quantile summaries",
 * 2001). It keeps some of the n values, in order, each with bounds on its rank. From one sample's lowest rank to the
 * next one's highest is never more than 2n / accuracy, so some sample is within n / accuracy of any rank. Merging two
 * summaries adds their spans, and so keeps that promise. Below `accuracy` values it drops none, and is exact.
 */
#include "engine/aggregates/families.h"

#include <stdlib.h>

/* New values wait, unsorted, until there are this many and as many as there are samples. */
#define MIN_PENDING 512

struct quantile_sketch {
    struct blob samples, pending;
};

enum { SAMPLES, PENDING };

struct sample {
    stored_i128 value;       /* As column_set_rank takes it. */
    int64_t lowest, highest; /* Ranks count from 1. */
};

/* Its first and last samples are the lowest and highest values, with exact ranks. */
struct summary {
    struct sample *samples;
    size_t count;
};

struct quantile_settings {
    struct fractions fractions;
    int64_t accuracy;
};

static int64_t values_seen(struct summary summary) {
    return summary.count ? summary.samples[summary.count - 1].lowest : 0;
}

/* The sample with its ranks counted among `other` too. It sorts just before other.samples[next]. */
static struct sample rank_among(struct sample sample, struct summary other, size_t next) {
    sample.lowest += next ? other.samples[next - 1].lowest : 0;
    sample.highest += next < other.count ? other.samples[next].highest - 1 : values_seen(other);
    return sample;
}

static struct summary combine(struct summary a, struct summary b, struct arena *arena) {
    struct summary both = {arena_alloc(arena, (a.count + b.count) * sizeof(struct sample)), a.count + b.count};
    for (size_t i = 0, j = 0; i + j < both.count;) {
        struct sample *out = &both.samples[i + j];
        if (j == b.count || (i < a.count && a.samples[i].value <= b.samples[j].value))
            *out = rank_among(a.samples[i++], b, j);
        else
            *out = rank_among(b.samples[j++], a, i);
    }
    return both;
}

static int compare_samples(const void *left, const void *right) {
    const struct sample *a = left, *b = right;
    return ORDER_OF(a->value, b->value);
}

/* All that the cell has seen, in the arena. */
static struct summary summarise(const struct accumulator *self, struct cell cell, struct arena *arena) {
    const struct quantile_sketch *sketch = accumulator_state(self, cell);
    const stored_i128 *values = (const void *)blob_data(accumulator_blob(self, cell, PENDING));
    struct summary pending = {.count = sketch->pending.length / sizeof(*values)};
    pending.samples = arena_alloc(arena, pending.count * sizeof(struct sample));
    for (size_t i = 0; i < pending.count; i++) pending.samples[i].value = values[i];
    qsort(pending.samples, pending.count, sizeof(struct sample), compare_samples);
    for (size_t i = 0; i < pending.count; i++) pending.samples[i].lowest = pending.samples[i].highest = (int64_t)i + 1;
    struct summary stored = {(void *)blob_data(accumulator_blob(self, cell, SAMPLES)),
                             sketch->samples.length / sizeof(struct sample)};
    return combine(stored, pending, arena);
}

/* Drops the samples that the error bound does not need, and makes the rest the cell's whole contents. */
static bool store(const struct accumulator *self, struct cell cell, struct summary summary, const struct heap *heap) {
    int64_t span = values_seen(summary) / ((const struct quantile_settings *)self->settings)->accuracy * 2;
    struct sample *samples = summary.samples;
    size_t kept = 0;
    for (size_t i = 0; i < summary.count; i++)
        if (!kept || i + 1 == summary.count || samples[i + 1].highest - samples[kept - 1].lowest > span)
            samples[kept++] = samples[i];
    struct str bytes = {(const char *)samples, kept * sizeof(*samples)};
    return blob_resize(heap, accumulator_blob(self, cell, PENDING), 0) &&
           blob_assign(heap, accumulator_blob(self, cell, SAMPLES), bytes);
}

static int128_t rank_of(const struct column *column, uint32_t row) {
    if (column->type->layout == LAYOUT_I128) return column->i128[row];
    return column->type->layout == LAYOUT_F64 ? double_to_rank(column->f64[row]) : column->i64[row];
}

static bool sketch_update(const struct accumulator *self, const struct accumulator_input *input,
                          const struct cell *cells, size_t count, const struct heap *heap) {
    size_t mark = arena_used(heap->scratch);
    for (size_t i = 0; i < count; i++) {
        int128_t value = rank_of(input->args[0], cells[i].row);
        char *out = blob_extend(heap, accumulator_blob(self, cells[i], PENDING), sizeof(value));
        if (!out) return false;
        memcpy(out, &value, sizeof(value));
        const struct quantile_sketch *sketch = accumulator_state(self, cells[i]);
        size_t waiting = sketch->pending.length / sizeof(value);
        if (waiting < MIN_PENDING || waiting < sketch->samples.length / sizeof(struct sample)) continue;
        if (!store(self, cells[i], summarise(self, cells[i], heap->scratch), heap)) return false;
        arena_rewind(heap->scratch, mark);
    }
    return true;
}

static bool sketch_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap) {
    struct arena *scratch = heap->scratch;
    return store(self, into, combine(summarise(self, into, scratch), summarise(self, from, scratch), scratch), heap);
}

static int128_t value_at(struct summary summary, double fraction, int64_t accuracy) {
    /* Spark answers with the extremes wherever the error allows them. */
    double error = 1 / (double)accuracy;
    if (fraction <= error) return summary.samples[0].value;
    if (fraction >= 1 - error) return summary.samples[summary.count - 1].value;

    int64_t rank = (int64_t)ceil(fraction * (double)values_seen(summary)), nearest = INT64_MAX;
    size_t best = 0;
    for (size_t i = 0; i < summary.count; i++) {
        int64_t distance = MAX(rank - summary.samples[i].lowest, summary.samples[i].highest - rank);
        if (distance >= nearest) continue;
        nearest = distance;
        best = i;
    }
    return summary.samples[best].value;
}

static void sketch_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct quantile_settings *settings = self->settings;
    const struct quantile_sketch *sketch = accumulator_state(self, cell);
    if (!sketch->samples.length && !sketch->pending.length) return;
    uint32_t slot = cell.row;
    out = fractions_output(&settings->fractions, eval->arena, out, &slot);
    size_t mark = arena_used(eval->arena);
    struct summary summary = summarise(self, cell, eval->arena);
    for (uint32_t i = 0; i < settings->fractions.count; i++)
        column_set_rank(out, slot + i, value_at(summary, settings->fractions.values[i], settings->accuracy));
    arena_rewind(eval->arena, mark);
}

bool bind_approx_percentile(const struct aggregate_call *call, struct accumulator *out) {
    static const struct accumulator_kind kind = {
        .size = sizeof(struct quantile_sketch),
        .blob_count = 2,
        .blob_offsets = {offsetof(struct quantile_sketch, samples), offsetof(struct quantile_sketch, pending)},
        .update = sketch_update,
        .merge = sketch_merge,
        .result = sketch_result,
    };
    struct quantile_settings settings = {.accuracy = 10000};
    if (!type_is_datetime(out->args[0]->type) && !numeric_argument(call, out, 0, true)) return false;
    if (!fractions_argument(call, out, &settings.fractions)) return false;
    if (out->arg_count == 3) {
        if (!type_is_integer(out->args[2]->type)) return wrong_argument(call, out, 2, "an integer as its accuracy");
        const struct column *given = constant_argument(call, out, 2, type_of(TYPE_BIGINT), "the accuracy");
        if (!given) return false;
        settings.accuracy = given->i64[0];
        if (settings.accuracy < 1 || settings.accuracy > INT32_MAX)
            return error_at(call->err, call->ast->args[2]->pos, "the accuracy of %s() must be from 1 to %d",
                            call->ast->name, INT32_MAX);
    }
    struct arena *arena = call->scope->arena;
    out->kind = &kind;
    out->type = settings.fractions.is_array ? type_array(arena, out->args[0]->type) : out->args[0]->type;
    out->settings = arena_copy(arena, &settings, sizeof(settings));
    out->arg_count = 1;
    return true;
}
