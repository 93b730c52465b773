/* The spool is read twice: to sample its keys, in proportion to the memory that their changes take, and to sort it. */
#include "connectors/common/merge/split.h"

#include "connectors/common/merge/staged.h"
#include "core/base/hash.h"
#include "core/data/row_codec.h"

#include <endian.h>
#include <stdlib.h>

#define SAMPLES_FOR_A_BUCKET 32
/* Of a round. The rest allows for the error of the sample. */
#define BUCKET_PERCENT 75
/* Enough for long writes to each bucket. */
#define MOST_WAITING_BYTES ((size_t)16 << 20)

/* Keys are ordered by their first bytes, and then by their hash, so that keys with a long common start spread too. */
struct key_order {
    uint64_t words[4]; /* The last is the hash. */
};

static struct key_order order_of(struct column *const *key, size_t count, uint32_t row, struct str encoded) {
    struct key_order order = {0};
    char *start = (char *)order.words;
    const size_t last = COUNT_OF(order.words) - 1, room = last * sizeof *order.words;
    for (size_t i = 0, used = 0; i < count && used < room; i++) {
        enum layout layout = key[i]->type->layout;
        int64_t number = layout == LAYOUT_I64    ? key[i]->i64[row]
                         : layout == LAYOUT_I128 ? (int64_t)MAX(INT64_MIN, MIN(key[i]->i128[row], INT64_MAX))
                                                 : 0;
        uint64_t ordered = htobe64((uint64_t)number ^ UINT64_C(1) << 63);
        struct str bytes = layout == LAYOUT_STR ? key[i]->str[row] : (struct str){(char *)&ordered, sizeof ordered};
        bytes_put_short(start + used, bytes.data, MIN(bytes.length, room - used));
        used += bytes.length + (layout == LAYOUT_STR);
    }
    for (size_t i = 0; i < last; i++) order.words[i] = be64toh(order.words[i]);
    order.words[last] = hash_bytes(encoded);
    return order;
}

static bool is_before(const struct key_order *a, const struct key_order *b) {
    size_t i = 0;
    while (UNLIKELY(a->words[i] == b->words[i]) && i + 1 < COUNT_OF(a->words)) i++;
    return a->words[i] < b->words[i];
}

static int compare_orders(const void *a, const void *b) { return is_before(b, a) - is_before(a, b); }

uint32_t *merge_split_find(const struct merge_split *split, struct arena *arena, struct column *const *key,
                           struct selection rows, const struct str *encoded) {
    uint32_t *buckets = arena_alloc(arena, rows.count * sizeof *buckets);
    FOR_EACH_ROW (row, rows) {
        struct key_order order = order_of(key, split->key_count, row, encoded[row]);
        size_t low = 0;
        /* No branch, since keys may come at random. */
        for (size_t left = split->count, half; (half = left / 2); left -= half)
            low += half * !is_before(&order, &split->starts[low + half - 1]);
        buckets[row_index] = (uint32_t)low;
    }
    return buckets;
}

struct splitter {
    struct merge_split *split;
    const struct merge_reading *reading;
    struct staged_merge staged;
    struct arena *arena, *scratch;
    struct buffer *bound_bytes; /* Two for each key column, of which its bounds are views. */
    struct buffer samples;      /* Of struct key_order. */
    double until_sample;        /* In rounds. */
    uint64_t rows_read;

    /* Of the record at hand. */
    struct row_record record;
    struct column **key;
    const struct str *keys;
};

static bool read_record(struct splitter *splitter, struct str bytes, struct error *err) {
    if (cancel_is_set(splitter->reading->spool->context->stopping)) return error_cancelled(err);
    const struct merge_split *split = splitter->split;
    struct arena *scratch = splitter->scratch;
    arena_reset(scratch);
    splitter->record = row_record_read(scratch, splitter->staged.spooled, bytes);
    const struct batch *rows = splitter->record.rows;
    splitter->key = columns_at(scratch, rows->columns, split->key, split->key_count);
    splitter->keys = rows_encode(scratch, splitter->key, split->key_count, rows->selection, rows->size, CODEC_KEY);
    return true;
}

static void widen_bound(const struct splitter *splitter, size_t index, uint32_t slot) {
    const struct column *values = splitter->key[index];
    struct column *bounds = splitter->split->bounds[index];
    int outwards = slot ? 1 : -1;
    uint32_t best = 0;
    for (uint32_t row = 1; row < splitter->record.rows->size; row++)
        if (column_compare(values, row, values, best) * outwards > 0) best = row;
    if (bounds->valid[slot] && column_compare(values, best, bounds, slot) * outwards <= 0) return;
    char *bytes = buffer_reserve(&splitter->bound_bytes[2 * index + slot], value_encoded_size(values, best));
    value_encode(bytes, values, best, CODEC_EXACT);
    value_decode(splitter->arena, bytes, bounds, slot);
}

static bool sample_record(void *context, struct str bytes, struct error *err) {
    struct splitter *splitter = context;
    if (!read_record(splitter, bytes, err)) return false;
    size_t key_count = splitter->split->key_count, column_count = splitter->staged.spooled->field_count;
    for (size_t i = 0; i < 2 * key_count; i++) widen_bound(splitter, i / 2, i % 2);
    FOR_EACH_ROW (row, splitter->record.rows->selection) {
        size_t held = splitter->record.encoded[row].length + splitter->keys[row].length;
        splitter->until_sample -= merge_round_share(splitter->reading, column_count, 1, held);
        while (splitter->until_sample < 0) {
            struct key_order order = order_of(splitter->key, key_count, row, splitter->keys[row]);
            buffer_append(&splitter->samples, &order, sizeof order);
            /* Even steps could fall in with a pattern of the input. */
            uint64_t noise = hash_bytes((struct str){(char *)&splitter->samples.length, sizeof(size_t)}) % 1000;
            splitter->until_sample += (0.5 + (double)noise / 1000) * BUCKET_PERCENT / 100 / SAMPLES_FOR_A_BUCKET;
        }
    }
    return true;
}

static void choose_buckets(struct splitter *splitter) {
    struct merge_split *split = splitter->split;
    struct key_order *samples = (struct key_order *)splitter->samples.data, *starts = NULL;
    size_t sample_count = splitter->samples.length / sizeof *samples, count = 0;
    if (sample_count) qsort(samples, sample_count, sizeof *samples, compare_orders);
    for (size_t i = SAMPLES_FOR_A_BUCKET; i < sample_count; i += SAMPLES_FOR_A_BUCKET)
        if (!count || compare_orders(&starts[count - 1], &samples[i]) != 0)
            ARENA_PUSH(splitter->arena, starts, count, samples[i]);
    split->starts = starts;
    split->count = count + 1;
    struct room room = {MAX(8, budget_share(1, SIZE_MAX) / MOST_WAITING_BYTES),
                        splitter->reading->spool->context->room.beside};
    split->changes.overflow = overflow_new_in(splitter->arena, room);
    split->changes = merge_split_more(split, splitter->staged.spooled, splitter->arena);
}

static bool sort_record(void *context, struct str bytes, struct error *err) {
    struct splitter *splitter = context;
    if (!read_record(splitter, bytes, err)) return false;
    struct selection rows = splitter->record.rows->selection;
    const uint32_t *chosen = merge_split_find(splitter->split, splitter->scratch, splitter->key, rows, splitter->keys);
    uint64_t first_number = splitter->rows_read;
    splitter->rows_read += rows.count;
    return row_buckets_add(&splitter->split->changes, rows, chosen, splitter->record.encoded, first_number, err);
}

struct row_buckets merge_split_more(const struct merge_split *split, const struct type *schema, struct arena *arena) {
    return (struct row_buckets){split->changes.overflow, schema, split->count,
                                ARENA_ARRAY(arena, struct overflow_buffer, split->count)};
}

struct merge_split *merge_split_new(const struct merge_reading *reading, struct arena *arena, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct merge_split *split = ARENA_NEW(arena, struct merge_split);
    struct splitter splitter = {split, reading, .arena = arena, .scratch = scratch};
    if (!staged_merge_read(arena, reading->receipt, &splitter.staged, err)) return NULL;
    const struct merge_shape *shape = &splitter.staged.shape;
    *split = (struct merge_split){.key_count = shape->key_count,
                                  .key = shape->key,
                                  .bounds = ARENA_ARRAY(arena, struct column *, shape->key_count)};
    splitter.bound_bytes = ARENA_ARRAY(arena, struct buffer, 2 * shape->key_count);
    for (size_t i = 0; i < shape->key_count; i++) {
        split->bounds[i] = column_new(arena, shape->schema->fields[shape->key[i]].type, 2);
        splitter.bound_bytes[2 * i].arena = splitter.bound_bytes[2 * i + 1].arena = arena;
    }
    struct str receipt = splitter.staged.spool_receipt;
    bool sampled = spool_read(reading->spool, reading->marker, receipt, sample_record, &splitter, err);
    if (sampled) choose_buckets(&splitter);
    buffer_free(&splitter.samples);
    return sampled && spool_read(reading->spool, reading->marker, receipt, sort_record, &splitter, err) ? split : NULL;
}
