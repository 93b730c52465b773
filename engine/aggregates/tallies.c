/* Functions that count how often each distinct value was seen: mode, percentile and median. */
#include "core/base/budget.h"
#include "engine/aggregates/collection.h"

#include <stdlib.h>

/* ---- mode ---- */

static void mode_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    struct item best = {0}, item;
    struct str items = blob_str(accumulator_blob(self, cell, ITEMS));
    if (collection_if_large(self, cell))
        best = collection_mode(self, cell);
    else
        while (item_take(&items, true, &item))
            if (item_is_more_frequent(self->type, item, best)) best = item;
    if (best.tag) decode_copy(eval->arena, best.bytes, out, cell.row);
}

bool bind_mode(const struct aggregate_call *call, struct accumulator *out) {
    static const struct accumulator_kind kind = {COLLECTION_KIND, .prepare = collection_prepare, .result = mode_result};
    static const struct collection_form form = {.distinct = true, .tagged = true, .keeps_mode = true};
    if (type_contains(out->args[0]->type, TYPE_MAP))
        return wrong_argument(call, out, 0, "values that can be compared, which maps cannot");
    if (out->arg_count == 2 && !constant_argument(call, out, 1, type_of(TYPE_BOOLEAN), "the second argument"))
        return false;
    out->arg_count = 1;
    out->kind = &kind;
    out->type = out->args[0]->type;
    out->settings = &form;
    return true;
}

/* ---- percentile and median ---- */

/* Values too many to sort are counted in this many ranges, and then those of one range are, until one value is left. */
#define RANGE_BITS 13
#define RANGE_COUNT (1 << RANGE_BITS)
#define RANGE_LEVELS ((64 + RANGE_BITS - 1) / RANGE_BITS)

struct percentile_settings {
    struct collection_form form;
    struct fractions fractions;
};

static struct selection percentile_prepare(const struct accumulator *self, struct eval *eval, struct selection rows,
                                           struct accumulator_input *input) {
    if (self->arg_count == 1) return collection_prepare(self, eval, rows, input);
    uint32_t *kept = arena_alloc(eval->arena, rows.count * sizeof(*kept)), count = 0;
    FOR_EACH_ROW (row, rows) {
        int64_t frequency = input->args[1]->i64[row];
        if (frequency < 0)
            eval_fail(eval, row, "the frequency in %s is negative: %s", self->label,
                      self->from_secret ? "***" : arena_printf(eval->arena, "%jd", (intmax_t)frequency));
        if (frequency > 0) kept[count++] = row;
    }
    return collection_prepare(self, eval, (struct selection){kept, count}, input);
}

/* The values from `lowest` to `highest`, as double_to_rank gives them. */
struct tally {
    int64_t lowest, highest;
    int64_t through; /* How often they were seen; once summed, how many values are at or below them. */
};

/* The tallies, in order, of all the values from `lowest` to `highest`. */
struct tallies {
    int64_t lowest, highest;
    struct tally *items;
    size_t count;
};

/* The first level holds every value, and each other one the values of one tally of the level before. */
struct distribution {
    const struct accumulator *self;
    struct cell cell;
    const struct heap *heap;
    bool is_sorted; /* The first level has a tally for each value. */
    struct tallies levels[RANGE_LEVELS];
};

static int64_t rank_of(const struct accumulator *self, struct item item) {
    union {
        int64_t i64;
        double f64;
    } value;
    memcpy(&value, item.bytes.data + 1, sizeof(value));
    return double_to_rank(self->args[0]->type->layout == LAYOUT_F64 ? value.f64 : (double)value.i64);
}

static void tally_item(const struct distribution *all, struct tallies *level, struct item item) {
    int64_t rank = rank_of(all->self, item);
    if (all->is_sorted) {
        level->items[level->count++] = (struct tally){rank, rank, item.tag};
        return;
    }
    int width_bits = 64 - __builtin_clzll((uint64_t)level->highest - (uint64_t)level->lowest);
    struct tally *tally = &level->items[((uint64_t)rank - (uint64_t)level->lowest) >> MAX(width_bits - RANGE_BITS, 0)];
    if (!tally->through) *tally = (struct tally){rank, rank};
    *tally =
        (struct tally){MIN(tally->lowest, rank), MAX(tally->highest, rank), saturating_add(tally->through, item.tag)};
}

static bool tally_run(const struct distribution *all, struct tallies *level, struct str run) {
    enum { ITEMS_AT_ONCE = 128 };
    struct item items[ITEMS_AT_ONCE];
    while (run.length) {
        size_t count = 0;
        while (count < ITEMS_AT_ONCE && item_take(&run, true, &items[count])) {
            int64_t rank = rank_of(all->self, items[count]);
            count += rank >= level->lowest && rank <= level->highest;
        }
        if (!collection_refresh_tags(all->self, all->cell, items, count, all->heap)) return false;
        for (size_t i = 0; i < count; i++) tally_item(all, level, items[i]);
    }
    return true;
}

static int compare_tallies(const void *left, const void *right) {
    const struct tally *a = left, *b = right;
    return ORDER_OF(a->lowest, b->lowest);
}

/* Reads the whole collection once. `before` is how many values are below the range. */
static bool fill_level(const struct distribution *all, struct tallies *level, struct tally range, int64_t before) {
    size_t room = all->is_sorted ? collection_count(all->self, all->cell) : RANGE_COUNT;
    if (!level->items) level->items = arena_alloc(all->heap->scratch, room * sizeof(struct tally));
    memset(level->items, 0, room * sizeof(struct tally));
    *level = (struct tallies){range.lowest, range.highest, level->items, all->is_sorted ? 0 : room};
    for (uint64_t number = 0; number < collection_run_count(all->self, all->cell); number++) {
        struct str run;
        if (!collection_run(all->self, all->cell, number, &run, all->heap) || !tally_run(all, level, run)) return false;
    }
    if (all->is_sorted) qsort(level->items, room, sizeof(struct tally), compare_tallies);
    for (size_t i = 0; i < room; i++)
        before = level->items[i].through = saturating_add(level->items[i].through, before);
    return true;
}

/* The first tally that reaches past `position`; or, where a huge count has been rounded up, to the last value. */
static size_t tally_at(const struct tallies *level, double position) {
    size_t low = 0, high = level->count - 1;
    int64_t total = level->items[high].through;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((double)level->items[middle].through > position || level->items[middle].through == total)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The value at `position` in sorted order, from 0, with repeats counted. */
static bool value_at(struct distribution *all, double position, double *value) {
    int64_t before = 0;
    for (struct tallies *level = all->levels;; level++) {
        size_t at = tally_at(level, position);
        struct tally tally = level->items[at];
        *value = double_from_rank(tally.lowest);
        if (tally.lowest == tally.highest) return true;
        if (at) before = level->items[at - 1].through;
        bool is_filled = level[1].items && level[1].lowest == tally.lowest && level[1].highest == tally.highest;
        if (!is_filled && !fill_level(all, level + 1, tally, before)) return false;
    }
}

static bool interpolate(struct distribution *all, double fraction, double *value) {
    double position = (double)(all->levels->items[all->levels->count - 1].through - 1) * fraction;
    double below = floor(position), above = ceil(position), low, high;
    if (!value_at(all, below, &low) || !value_at(all, above, &high)) return false;
    *value = low == high ? low : (above - position) * low + (position - below) * high;
    return true;
}

static bool read_percentile(const struct accumulator *self, struct cell cell, struct column *out,
                            const struct heap *heap) {
    const struct fractions *fractions = &((const struct percentile_settings *)self->settings)->fractions;
    uint64_t count = collection_count(self, cell);
    if (!count) return true;
    uint32_t slot = cell.row;
    out = fractions_output(fractions, heap->scratch, out, &slot);
    size_t mark = arena_used(heap->scratch);
    /* A pass costs much less than a sort, which pays only where many passes would be needed. */
    uint64_t most_sorted =
        MIN((uint64_t)fractions->count * RANGE_COUNT, budget_share(32, SIZE_MAX) / sizeof(struct tally));
    struct distribution all = {self, cell, heap, count <= most_sorted};
    if (!fill_level(&all, all.levels, (struct tally){INT64_MIN, INT64_MAX}, 0)) return false;
    for (uint32_t i = 0; i < fractions->count; i++) {
        double value;
        if (!interpolate(&all, fractions->values[i], &value)) return false;
        if (out->type->layout == LAYOUT_F64)
            column_set_f64(out, slot + i, value);
        else
            column_set_i64(out, slot + i, value < 0x1p63 ? (int64_t)value : INT64_MAX);
    }
    arena_rewind(heap->scratch, mark);
    return true;
}

static bool bind_fractions(const struct aggregate_call *call, struct accumulator *out, struct fractions fractions) {
    static const struct accumulator_kind kind = {COLLECTION_KIND, .prepare = percentile_prepare,
                                                 .read = read_percentile};
    if (!numeric_argument(call, out, 0, true)) return false;
    if (!type_is_interval(out->args[0]->type) && !cast_argument(call, out, 0, TYPE_DOUBLE)) return false;
    struct percentile_settings settings = {{.distinct = true, .tagged = true}, fractions};
    out->kind = &kind;
    out->type = type_of(out->args[0]->type->id);
    if (fractions.is_array) out->type = type_array(call->scope->arena, out->type);
    out->settings = arena_copy(call->scope->arena, &settings, sizeof(settings));
    return true;
}

bool bind_percentile(const struct aggregate_call *call, struct accumulator *out) {
    struct fractions fractions;
    if (!fractions_argument(call, out, &fractions)) return false;
    if (out->arg_count == 3) {
        if (!type_is_integer(out->args[2]->type)) return wrong_argument(call, out, 2, "an integer as its frequency");
        out->args[1] = out->args[2];
    }
    out->arg_count--;
    return bind_fractions(call, out, fractions);
}

bool bind_median(const struct aggregate_call *call, struct accumulator *out) {
    static const double half = 0.5;
    return bind_fractions(call, out, (struct fractions){&half, 1, false});
}
