/* Functions that keep every value, or every distinct one: collect_list, collect_set, mode, percentile and median. */
#include "core/base/hash.h"
#include "core/base/varint.h"
#include "core/data/row_codec.h"
#include "engine/aggregates/families.h"

#include <stdlib.h>

/*
 * Items lie one after another, each a varint length, that many bytes, and for some functions a tag of 8 bytes: the
 * row's time, or how often the value was seen.
 */
struct collection {
    struct blob items;
    uint32_t count;
    /* Where items are distinct and many: a hash table of their offsets plus one, at most half full. */
    struct blob index;
    uint32_t unused;
};

enum { ITEMS, INDEX };

/* Up to this many distinct items are searched one by one. */
#define UNINDEXED_ITEMS 8

struct collection_settings {
    bool distinct, tagged;
    struct fractions fractions;
};

struct item {
    struct str bytes;
    int64_t tag;
};

static const char *read_item(const char *in, bool tagged, struct item *item) {
    uint64_t length;
    in = varint_get(in, &length);
    *item = (struct item){.bytes = {in, length}};
    if (tagged) memcpy(&item->tag, in + length, sizeof(item->tag));
    return in + length + (tagged ? sizeof(item->tag) : 0);
}

static struct item *read_items(const struct accumulator *self, const char *in, uint32_t count, struct arena *arena) {
    const struct collection_settings *settings = self->settings;
    struct item *items = arena_alloc(arena, count * sizeof(*items));
    for (uint32_t i = 0; i < count; i++) in = read_item(in, settings->tagged, &items[i]);
    return items;
}

static bool append_item(const struct accumulator *self, struct cell cell, struct item item, const struct heap *heap) {
    const struct collection_settings *settings = self->settings;
    size_t tag_size = settings->tagged ? sizeof(item.tag) : 0;
    char *out = blob_extend(heap, accumulator_blob(self, cell, ITEMS),
                            varint_size(item.bytes.length) + item.bytes.length + tag_size);
    if (!out) return false;
    bytes_put(bytes_put(varint_put(out, item.bytes.length), item.bytes.data, item.bytes.length), &item.tag, tag_size);
    ((struct collection *)accumulator_state(self, cell))->count++;
    return true;
}

/* The slot of the index that leads to `bytes`, or the empty one where they belong. */
static uint32_t *find_slot(const struct accumulator *self, struct cell cell, struct str bytes) {
    struct blob_ref index = accumulator_blob(self, cell, INDEX);
    uint32_t *slots = (void *)blob_data(index);
    const char *items = blob_data(accumulator_blob(self, cell, ITEMS));
    size_t mask = blob_of(index)->length / sizeof(*slots) - 1;
    for (size_t at = hash_bytes(bytes) & mask;; at = (at + 1) & mask) {
        if (!slots[at]) return &slots[at];
        struct item item;
        read_item(items + slots[at] - 1, false, &item);
        if (str_equal(item.bytes, bytes)) return &slots[at];
    }
}

static bool grow_index(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    const struct collection_settings *settings = self->settings;
    struct blob_ref index = accumulator_blob(self, cell, INDEX);
    uint64_t length = MAX(2 * (uint64_t)blob_of(index)->length, sizeof(uint32_t) * 4 * UNINDEXED_ITEMS);
    if (!blob_resize(heap, index, 0) || !blob_resize(heap, index, length)) return false;
    struct str items = blob_str(accumulator_blob(self, cell, ITEMS));
    for (const char *at = items.data, *next; at < items.data + items.length; at = next) {
        struct item item;
        next = read_item(at, settings->tagged, &item);
        *find_slot(self, cell, item.bytes) = (uint32_t)(at - items.data) + 1;
    }
    return true;
}

/* The offset plus one of the item with these bytes, or 0. */
static uint32_t search_items(struct str items, bool tagged, struct str bytes) {
    for (const char *at = items.data, *next; at < items.data + items.length; at = next) {
        struct item item;
        next = read_item(at, tagged, &item);
        if (str_equal(item.bytes, bytes)) return (uint32_t)(at - items.data) + 1;
    }
    return 0;
}

static bool add_item(const struct accumulator *self, struct cell cell, struct item item, const struct heap *heap) {
    const struct collection_settings *settings = self->settings;
    if (!settings->distinct) return append_item(self, cell, item, heap);

    const struct collection *set = accumulator_state(self, cell);
    bool indexed = set->count >= UNINDEXED_ITEMS;
    if (indexed && set->count >= set->index.length / sizeof(uint32_t) / 2 && !grow_index(self, cell, heap))
        return false;
    struct blob_ref items = accumulator_blob(self, cell, ITEMS);
    uint32_t *slot = indexed ? find_slot(self, cell, item.bytes) : NULL;
    uint32_t found = slot ? *slot : search_items(blob_str(items), settings->tagged, item.bytes);
    if (!found) {
        if (slot) *slot = blob_of(items)->length + 1;
        return append_item(self, cell, item, heap);
    }
    if (settings->tagged) {
        char *at = blob_data(items) + found - 1;
        struct item seen;
        size_t size = (size_t)(read_item(at, true, &seen) - at);
        seen.tag = saturating_add(seen.tag, item.tag);
        memcpy(at + size - sizeof(seen.tag), &seen.tag, sizeof(seen.tag));
    }
    return true;
}

static struct selection collection_prepare(const struct accumulator *self, struct eval *eval, struct selection rows,
                                           struct accumulator_input *input) {
    const struct collection_settings *settings = self->settings;
    input->prepared =
        rows_encode(eval->arena, input->args, 1, rows, eval->batch->size, settings->distinct ? CODEC_KEY : CODEC_EXACT);
    return rows;
}

static bool collection_update(const struct accumulator *self, const struct accumulator_input *input,
                              const struct cell *cells, size_t count, const struct heap *heap) {
    const struct str *encoded = input->prepared;
    const int64_t *tags = self->arg_count > 1 ? input->args[1]->i64 : NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = cells[i].row;
        if (!add_item(self, cells[i], (struct item){encoded[row], tags ? tags[row] : 1}, heap)) return false;
    }
    return true;
}

static bool collection_merge(const struct accumulator *self, struct cell into, struct cell from,
                             const struct heap *heap) {
    uint32_t count = ((const struct collection *)accumulator_state(self, from))->count;
    struct str bytes = blob_copy(heap->scratch, accumulator_blob(self, from, ITEMS));
    const struct item *items = read_items(self, bytes.data, count, heap->scratch);
    for (uint32_t i = 0; i < count; i++)
        if (!add_item(self, into, items[i], heap)) return false;
    return true;
}

/* Items of one time keep the order in which they were stored. */
static int compare_tags(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    return a->tag != b->tag ? ORDER_OF(a->tag, b->tag) : ORDER_OF(a->bytes.data, b->bytes.data);
}

static void array_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct collection_settings *settings = self->settings;
    uint32_t count = ((const struct collection *)accumulator_state(self, cell))->count;
    struct str bytes = blob_copy(eval->arena, accumulator_blob(self, cell, ITEMS));
    struct item *items = read_items(self, bytes.data, count, eval->arena);
    if (settings->tagged) qsort(items, count, sizeof(*items), compare_tags);
    uint32_t first = column_extend(eval->arena, out, cell.row, count);
    for (uint32_t i = 0; i < count; i++) value_decode(eval->arena, items[i].bytes.data, out->children, first + i);
}

#define COLLECTION_KIND(prepare, result)                                                                               \
    {                                                                                                                  \
        sizeof(struct collection), 2, {offsetof(struct collection, items), offsetof(struct collection, index)},        \
            prepare, .update = collection_update, .merge = collection_merge, result                                    \
    }

static bool bind_array(const struct aggregate_call *call, struct accumulator *out,
                       struct collection_settings settings) {
    static const struct accumulator_kind kind = COLLECTION_KIND(collection_prepare, array_result);
    out->kind = &kind;
    out->type = type_array(call->scope->arena, out->args[0]->type);
    out->settings = arena_copy(call->scope->arena, &settings, sizeof(settings));
    return true;
}

bool bind_collect_list(const struct aggregate_call *call, struct accumulator *out) {
    if (call->session_time) out->args[out->arg_count++] = call->session_time;
    return bind_array(call, out, (struct collection_settings){.tagged = call->session_time != NULL});
}

bool bind_collect_set(const struct aggregate_call *call, struct accumulator *out) {
    if (type_contains(out->args[0]->type, TYPE_MAP))
        return wrong_argument(call, out, 0, "values that can be compared, which maps cannot");
    return bind_array(call, out, (struct collection_settings){.distinct = true});
}

/* ---- mode ---- */

static void mode_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    uint32_t count = ((const struct collection *)accumulator_state(self, cell))->count, best = 0;
    if (!count) return;
    size_t mark = arena_used(eval->arena);
    const struct item *items = read_items(self, blob_data(accumulator_blob(self, cell, ITEMS)), count, eval->arena);
    struct column *values = column_new(eval->arena, out->type, count);
    for (uint32_t i = 0; i < count; i++) {
        if (items[i].tag < items[best].tag) continue;
        value_decode(eval->arena, items[i].bytes.data, values, i);
        if (items[i].tag > items[best].tag || column_compare(values, i, values, best) < 0) best = i;
    }
    struct str chosen = items[best].bytes;
    arena_rewind(eval->arena, mark);
    decode_copy(eval->arena, chosen, out, cell.row);
}

bool bind_mode(const struct aggregate_call *call, struct accumulator *out) {
    static const struct accumulator_kind kind = COLLECTION_KIND(collection_prepare, mode_result);
    static const struct collection_settings settings = {.distinct = true, .tagged = true};
    if (type_contains(out->args[0]->type, TYPE_MAP))
        return wrong_argument(call, out, 0, "values that can be compared, which maps cannot");
    if (out->arg_count == 2 && !constant_argument(call, out, 1, type_of(TYPE_BOOLEAN), "the second argument"))
        return false;
    out->arg_count = 1;
    out->kind = &kind;
    out->type = out->args[0]->type;
    out->settings = &settings;
    return true;
}

/* ---- percentile and median ---- */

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

struct tally {
    int64_t rank;    /* The value, as double_to_rank gives it. */
    int64_t through; /* How often it was seen; once sorted, how many values are at or below it. */
};

static int compare_tallies(const void *left, const void *right) {
    const struct tally *a = left, *b = right;
    return ORDER_OF(a->rank, b->rank);
}

static struct tally *sorted_tallies(const struct accumulator *self, struct cell cell, uint32_t count,
                                    struct arena *arena) {
    struct tally *tallies = arena_alloc(arena, count * sizeof(*tallies));
    const char *in = blob_data(accumulator_blob(self, cell, ITEMS));
    for (uint32_t i = 0; i < count; i++) {
        struct item item;
        in = read_item(in, true, &item);
        union {
            int64_t i64;
            double f64;
        } value;
        memcpy(&value, item.bytes.data + 1, sizeof(value));
        double number = self->args[0]->type->layout == LAYOUT_F64 ? value.f64 : (double)value.i64;
        tallies[i] = (struct tally){double_to_rank(number), item.tag};
    }
    qsort(tallies, count, sizeof(*tallies), compare_tallies);
    for (uint32_t i = 1; i < count; i++)
        tallies[i].through = saturating_add(tallies[i].through, tallies[i - 1].through);
    return tallies;
}

/* The value at `position` in sorted order, from 0, with repeats counted. */
static double value_at(const struct tally *tallies, uint32_t count, double position) {
    uint32_t low = 0, high = count - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((double)tallies[middle].through > position)
            high = middle;
        else
            low = middle + 1;
    }
    return double_from_rank(tallies[low].rank);
}

static double interpolate(const struct tally *tallies, uint32_t count, double fraction) {
    double position = (double)(tallies[count - 1].through - 1) * fraction;
    double below = floor(position), above = ceil(position);
    double low = value_at(tallies, count, below), high = value_at(tallies, count, above);
    return low == high ? low : (above - position) * low + (position - below) * high;
}

static void percentile_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    const struct fractions *fractions = &((const struct collection_settings *)self->settings)->fractions;
    uint32_t count = ((const struct collection *)accumulator_state(self, cell))->count, slot = cell.row;
    if (!count) return;
    out = fractions_output(fractions, eval->arena, out, &slot);
    size_t mark = arena_used(eval->arena);
    const struct tally *tallies = sorted_tallies(self, cell, count, eval->arena);
    for (uint32_t i = 0; i < fractions->count; i++) {
        double value = interpolate(tallies, count, fractions->values[i]);
        if (out->type->layout == LAYOUT_F64)
            column_set_f64(out, slot + i, value);
        else
            column_set_i64(out, slot + i, value < 0x1p63 ? (int64_t)value : INT64_MAX);
    }
    arena_rewind(eval->arena, mark);
}

static bool bind_fractions(const struct aggregate_call *call, struct accumulator *out, struct fractions fractions) {
    static const struct accumulator_kind kind = COLLECTION_KIND(percentile_prepare, percentile_result);
    if (!numeric_argument(call, out, 0, true)) return false;
    if (!type_is_interval(out->args[0]->type) && !cast_argument(call, out, 0, TYPE_DOUBLE)) return false;
    struct collection_settings settings = {.distinct = true, .tagged = true, .fractions = fractions};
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
