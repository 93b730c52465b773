/* Functions that count how often each distinct value was seen: mode, percentile and median. */
#include "engine/aggregates/collection.h"
#include "engine/aggregates/tally_runs.h"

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

/*
 * While the distinct values are few, the state is a small collection. Once that `is_large`, its `index` holds runs
 * (tally_runs.h), and its `items` the `struct tally`s that wait to become the next one.
 */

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

static struct collection *state_of(const struct accumulator *self, struct cell cell) {
    return accumulator_state(self, cell);
}

static struct tally tally_of(const struct accumulator *self, struct item item) {
    union {
        int64_t i64;
        double f64;
    } value;
    memcpy(&value, item.bytes.data + 1, sizeof(value));
    return (struct tally){double_to_rank(self->args[0]->type->layout == LAYOUT_F64 ? value.f64 : (double)value.i64),
                          item.tag};
}

/* A copy of those that are in the entry, in either form. */
static struct tallies entry_tallies(const struct accumulator *self, struct cell cell, struct arena *arena) {
    struct str items = blob_str(accumulator_blob(self, cell, ITEMS));
    if (state_of(self, cell)->is_large)
        return (struct tallies){arena_copy(arena, items.data, items.length), items.length / sizeof(struct tally)};
    struct tallies all = {arena_alloc(arena, state_of(self, cell)->count * sizeof(struct tally)), 0};
    for (struct item item; item_take(&items, true, &item);) all.items[all.count++] = tally_of(self, item);
    return all;
}

/* The large form soon takes little of the entry, whose other cells may be of format 1 and of any size. */
static struct heap without_limit(const struct heap *heap) {
    struct heap unlimited = *heap;
    unlimited.limit = INT64_MAX;
    return unlimited;
}

/* Moves the entry's tallies to a new run. */
static bool make_run(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    size_t mark = arena_used(heap->scratch);
    struct tallies tallies = entry_tallies(self, cell, heap->scratch);
    struct collection *state = state_of(self, cell);
    struct blob_ref items = accumulator_blob(self, cell, ITEMS), runs = accumulator_blob(self, cell, INDEX);
    if (state->items.room > 2 * INLINE_BYTES) blob_abandon(items);
    if (!state->is_large) blob_abandon(runs);
    state->is_large = true;
    state->count = 0;
    struct heap unlimited = without_limit(heap);
    bool ok = blob_resize(heap, items, 0) && tally_runs_add(cell, runs, tallies, &unlimited);
    arena_rewind(heap->scratch, mark);
    return ok;
}

static bool make_run_if_full(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    const struct collection *state = state_of(self, cell);
    return !state->is_large || state->items.length < INLINE_BYTES || make_run(self, cell, heap);
}

/* `heap` is without_limit. */
static ALWAYS_INLINE bool add_waiting(const struct accumulator *self, struct cell cell, const struct tally *tallies,
                                      size_t count, const struct heap *heap) {
    char *out = blob_extend(heap, accumulator_blob(self, cell, ITEMS), count * sizeof(*tallies));
    if (out) memcpy(out, tallies, count * sizeof(*tallies));
    return out != NULL;
}

static ALWAYS_INLINE bool add_item(const struct accumulator *self, struct cell cell, struct item item,
                                   const struct heap *heap, const struct heap *unlimited) {
    bool added = false;
    if (!state_of(self, cell)->is_large &&
        !(collection_add_if_small(self, cell, item, &added, heap) && (added || make_run(self, cell, heap))))
        return false;
    if (added) return true;
    struct tally tally = tally_of(self, item);
    return add_waiting(self, cell, &tally, 1, unlimited);
}

/* Runs are made at the end, so that a hot key's are long. */
static bool percentile_update(const struct accumulator *self, const struct accumulator_input *input,
                              const struct cell *cells, size_t count, const struct heap *heap) {
    const struct str *encoded = input->prepared;
    const int64_t *tags = self->arg_count > 1 ? input->args[1]->i64 : NULL;
    struct heap unlimited = without_limit(heap);
    for (size_t i = 0; i < count; i++) collection_prefetch(self, cells[i]);
    for (const struct cell *cell = cells; cell < cells + count; cell++)
        if (!add_item(self, *cell, (struct item){encoded[cell->row], tags ? tags[cell->row] : 1}, heap, &unlimited))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!make_run_if_full(self, cells[i], heap)) return false;
    return true;
}

static bool percentile_merge(const struct accumulator *self, struct cell into, struct cell from,
                             const struct heap *heap) {
    struct heap unlimited = without_limit(heap);
    if (state_of(self, from)->is_large && !state_of(self, into)->is_large) accumulator_swap(self, into, from);
    if (state_of(self, from)->is_large) {
        struct tallies waiting = entry_tallies(self, from, heap->scratch);
        if (!add_waiting(self, into, waiting.items, waiting.count, &unlimited) ||
            !tally_runs_take(into, accumulator_blob(self, into, INDEX), accumulator_blob(self, from, INDEX),
                             &unlimited))
            return false;
    } else {
        struct str items = blob_copy(heap->scratch, accumulator_blob(self, from, ITEMS));
        for (struct item item; item_take(&items, true, &item);)
            if (!add_item(self, into, item, heap, &unlimited)) return false;
    }
    return make_run_if_full(self, into, heap);
}

bool percentile_release(char *value, void *state, const struct heap *heap) {
    const struct collection *collection = state;
    struct chunks *runs = (void *)(value + collection->index.offset);
    for (size_t i = 0; collection->is_large && i < collection->index.length / sizeof(*runs); i++)
        if (runs[i].expiry_us == EXPIRES_NEVER && !chunks_delete_all(&runs[i], heap)) return false;
    return true;
}

static bool interpolate(struct distribution *all, double fraction, double *value) {
    double position = (double)(all->total - 1) * fraction, below = floor(position), above = ceil(position);
    int64_t low_rank = 0, high_rank = 0;
    if (!distribution_rank_at(all, below, &low_rank) || !distribution_rank_at(all, above, &high_rank)) return false;
    double low = double_from_rank(low_rank), high = double_from_rank(high_rank);
    *value = low == high ? low : (above - position) * low + (position - below) * high;
    return true;
}

static bool read_percentile(const struct accumulator *self, struct cell cell, struct column *out,
                            const struct heap *heap) {
    const struct fractions *fractions = &((const struct percentile_settings *)self->settings)->fractions;
    const struct collection *state = state_of(self, cell);
    if (!state->is_large && !state->count) return true;
    uint32_t slot = cell.row;
    out = fractions_output(fractions, heap->scratch, out, &slot);
    size_t mark = arena_used(heap->scratch);
    struct str runs = state->is_large ? blob_str(accumulator_blob(self, cell, INDEX)) : STR("");
    struct distribution all;
    if (!distribution_open(&all, runs, entry_tallies(self, cell, heap->scratch), 2 * (size_t)fractions->count, heap))
        return false;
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
    static const struct accumulator_kind kind = {
        COLLECTION_STATE,          .prepare = percentile_prepare, .update = percentile_update,
        .merge = percentile_merge, .release = percentile_release, .read = read_percentile};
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
