/*
 * approx_percentile: a summary after Greenwald and Khanna ("Space-efficient online computation of quantile summaries",
 * 2001). It keeps some of the n values, in order, each with bounds on its rank. From one sample's lowest rank to the
 * next one's highest is never more than 2n / accuracy, so some sample is within n / accuracy of any rank. Merging two
 * summaries adds their spans, and so keeps that promise. Below `accuracy` values it drops none, and is exact.
 */
#include "engine/aggregates/chunks.h"
#include "engine/aggregates/families.h"

#include <stdlib.h>

/* New values wait, unsorted, until there are this many and as many as there are samples. */
#define MIN_PENDING 512
#define CHUNK_BYTES ((size_t)16 << 10)

struct quantile_sketch {
    struct blob samples, pending;
};

enum { SAMPLES, PENDING };

struct sample {
    stored_i128 value;       /* As column_set_rank takes it. */
    int64_t lowest, highest; /* Ranks count from 1. */
};

/*
 * What a large sketch has in place of its samples, from which it differs in length. Its chunks hold the samples, and
 * then the values that have waited longest. So a row does not cost the whole sketch when that is committed or spilled.
 */
struct large_sketch {
    struct chunks chunks;
    uint64_t sample_count;
};

_Static_assert(sizeof(struct large_sketch) % sizeof(struct sample) != 0, "the length tells them apart");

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

static struct large_sketch *if_large(char *value, const struct quantile_sketch *sketch) {
    return sketch->samples.length == sizeof(struct large_sketch) ? (void *)(value + sketch->samples.offset) : NULL;
}

struct contents {
    size_t sample_count, pending_count;
    struct sample *samples;
    const stored_i128 *pending;
};

/* Only the counts. */
static struct contents measure(const struct accumulator *self, struct cell cell) {
    const struct quantile_sketch *sketch = accumulator_state(self, cell);
    const struct large_sketch *large = if_large(cell.entry->value, sketch);
    size_t samples = large ? large->sample_count : sketch->samples.length / sizeof(struct sample);
    size_t bytes = (large ? large->chunks.bytes : sketch->samples.length) + sketch->pending.length;
    return (struct contents){samples, (bytes - samples * sizeof(struct sample)) / sizeof(stored_i128)};
}

/* Copies them into the scratch arena. */
static bool read_contents(const struct accumulator *self, struct cell cell, struct contents *contents,
                          const struct heap *heap) {
    *contents = measure(self, cell);
    uint64_t needed = (contents->sample_count + contents->pending_count) * sizeof(struct sample);
    if (needed > (uint64_t)heap->limit) {
        heap_fail_too_large(heap, cell.entry, cell.offset, heap->label, needed, "ask for a lower accuracy");
        return false;
    }
    char *out = arena_alloc(heap->scratch, contents->sample_count * sizeof(struct sample) +
                                               contents->pending_count * sizeof(stored_i128));
    contents->samples = (void *)out;
    contents->pending = (const void *)(contents->samples + contents->sample_count);
    const struct large_sketch *large = if_large(cell.entry->value, accumulator_state(self, cell));
    struct str bytes = blob_str(accumulator_blob(self, cell, SAMPLES));
    for (uint64_t number = 0; number < (large ? large->chunks.count : 1); number++) {
        if (large && !chunks_read(&large->chunks, number, &bytes, heap)) return false;
        out = bytes_put(out, bytes.data, bytes.length);
    }
    bytes = blob_str(accumulator_blob(self, cell, PENDING));
    bytes_put(out, bytes.data, bytes.length);
    return true;
}

/* All that the cell has seen, in the scratch arena. */
static bool summarise(const struct accumulator *self, struct cell cell, struct summary *summary,
                      const struct heap *heap) {
    struct contents stored;
    if (!read_contents(self, cell, &stored, heap)) return false;
    struct summary pending = {arena_alloc(heap->scratch, stored.pending_count * sizeof(struct sample)),
                              stored.pending_count};
    for (size_t i = 0; i < pending.count; i++) pending.samples[i].value = stored.pending[i];
    qsort(pending.samples, pending.count, sizeof(struct sample), compare_samples);
    for (size_t i = 0; i < pending.count; i++) pending.samples[i].lowest = pending.samples[i].highest = (int64_t)i + 1;
    *summary = combine((struct summary){stored.samples, stored.sample_count}, pending, heap->scratch);
    return true;
}

static bool add_chunks(struct chunks *chunks, struct str bytes, const struct heap *heap) {
    for (size_t at = 0; at < bytes.length; at += CHUNK_BYTES) {
        size_t length = MIN(bytes.length - at, CHUNK_BYTES);
        char *out = chunks_add(chunks, length, heap);
        if (!out) return false;
        memcpy(out, bytes.data + at, length);
    }
    return true;
}

/* Makes the cell large, with these samples and nothing else in its chunks. */
static bool store_samples(const struct accumulator *self, struct cell cell, struct str samples,
                          const struct heap *heap) {
    const struct large_sketch *old = if_large(cell.entry->value, accumulator_state(self, cell));
    struct large_sketch large = {old ? old->chunks : chunks_new(cell, heap), samples.length / sizeof(struct sample)};
    if (!chunks_delete_all(&large.chunks, heap) || !add_chunks(&large.chunks, samples, heap)) return false;
    if (!old) blob_abandon(accumulator_blob(self, cell, SAMPLES));
    return blob_assign(heap, accumulator_blob(self, cell, SAMPLES), (struct str){(char *)&large, sizeof(large)});
}

static bool clear_pending(struct blob_ref pending, const struct heap *heap) {
    if (blob_of(pending)->room > 2 * INLINE_BYTES) blob_abandon(pending);
    return blob_resize(heap, pending, 0);
}

static bool move_pending_to_chunks(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    if (!if_large(cell.entry->value, accumulator_state(self, cell)) &&
        !store_samples(self, cell, blob_str(accumulator_blob(self, cell, SAMPLES)), heap))
        return false;
    struct blob_ref pending = accumulator_blob(self, cell, PENDING);
    return add_chunks(&if_large(cell.entry->value, accumulator_state(self, cell))->chunks, blob_str(pending), heap) &&
           clear_pending(pending, heap);
}

/* Drops the samples that the error bound does not need, and makes the rest the cell's whole contents. */
static bool store(const struct accumulator *self, struct cell cell, struct summary summary, const struct heap *heap) {
    int64_t span = values_seen(summary) / ((const struct quantile_settings *)self->settings)->accuracy * 2;
    struct sample *samples = summary.samples;
    size_t kept = 0;
    for (size_t i = 0; i < summary.count; i++)
        if (!kept || i + 1 == summary.count || samples[i + 1].highest - samples[kept - 1].lowest > span)
            samples[kept++] = samples[i];
    return clear_pending(accumulator_blob(self, cell, PENDING), heap) &&
           store_samples(self, cell, (struct str){(const char *)samples, kept * sizeof(*samples)}, heap);
}

bool quantile_sketch_release(char *value, void *state, const struct heap *heap) {
    struct large_sketch *large = if_large(value, state);
    return !large || large->chunks.expiry_us != EXPIRES_NEVER || chunks_delete_all(&large->chunks, heap);
}

static bool add_value(const struct accumulator *self, struct cell cell, int128_t value, const struct heap *heap) {
    struct blob_ref pending = accumulator_blob(self, cell, PENDING);
    char *out = blob_extend(heap, pending, sizeof(value));
    if (!out) return false;
    memcpy(out, &value, sizeof(value));
    struct contents counts = measure(self, cell);
    if (counts.pending_count < MAX(MIN_PENDING, counts.sample_count))
        return blob_of(pending)->length < INLINE_BYTES || move_pending_to_chunks(self, cell, heap);
    size_t mark = arena_used(heap->scratch);
    struct summary summary;
    bool ok = summarise(self, cell, &summary, heap) && store(self, cell, summary, heap);
    arena_rewind(heap->scratch, mark);
    return ok;
}

static int128_t rank_of(const struct column *column, uint32_t row) {
    if (column->type->layout == LAYOUT_I128) return column->i128[row];
    return column->type->layout == LAYOUT_F64 ? double_to_rank(column->f64[row]) : column->i64[row];
}

static bool sketch_update(const struct accumulator *self, const struct accumulator_input *input,
                          const struct cell *cells, size_t count, const struct heap *heap) {
    for (size_t i = 0; i < count; i++)
        if (!add_value(self, cells[i], rank_of(input->args[0], cells[i].row), heap)) return false;
    return true;
}

/* A sketch that has no samples yet is only values, which cost less to add than a new summary does. */
static bool sketch_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap) {
    struct contents added = measure(self, from), other = measure(self, into);
    if (added.sample_count + added.pending_count > other.sample_count + other.pending_count)
        accumulator_swap(self, into, from);
    if (measure(self, from).sample_count) {
        struct summary a, b;
        return summarise(self, into, &a, heap) && summarise(self, from, &b, heap) &&
               store(self, into, combine(a, b, heap->scratch), heap);
    }
    if (!read_contents(self, from, &added, heap)) return false;
    for (size_t i = 0; i < added.pending_count; i++)
        if (!add_value(self, into, added.pending[i], heap)) return false;
    return true;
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

static bool sketch_read(const struct accumulator *self, struct cell cell, struct column *out, const struct heap *heap) {
    const struct quantile_settings *settings = self->settings;
    const struct quantile_sketch *sketch = accumulator_state(self, cell);
    if (!sketch->samples.length && !sketch->pending.length) return true;
    uint32_t slot = cell.row;
    out = fractions_output(&settings->fractions, heap->scratch, out, &slot);
    size_t mark = arena_used(heap->scratch);
    struct summary summary;
    if (!summarise(self, cell, &summary, heap)) return false;
    for (uint32_t i = 0; i < settings->fractions.count; i++)
        column_set_rank(out, slot + i, value_at(summary, settings->fractions.values[i], settings->accuracy));
    arena_rewind(heap->scratch, mark);
    return true;
}

bool bind_approx_percentile(const struct aggregate_call *call, struct accumulator *out) {
    static const struct accumulator_kind kind = {
        .size = sizeof(struct quantile_sketch),
        .blob_count = 2,
        .blob_offsets = {offsetof(struct quantile_sketch, samples), offsetof(struct quantile_sketch, pending)},
        .update = sketch_update,
        .merge = sketch_merge,
        .read = sketch_read,
        .release = quantile_sketch_release,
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
