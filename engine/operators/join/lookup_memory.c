#include "engine/operators/join/lookup_memory.h"

#include "core/base/memory.h"

#include <stdlib.h>

#define LEAST_BUCKETS 64
/* How many rows before its turn a row's bucket is fetched into the cache. */
#define PREFETCH_ROWS 16
/* Finding a row in a tree and sorting it into the table's order costs about as much as walking past so many. */
#define WALKED_PER_LISTED 32

/*
 * A column's slots are on the heap, where growing them leaves no old copy behind as it would in the arena. Returns the
 * bytes that a slot takes.
 */
static size_t resize_slots(struct column *column, uint32_t size) {
    enum layout layout = column->type->layout;
    size_t value_bytes = column_value_size(column->type);
    column->valid = mem_resize(column->size ? column->valid : NULL, size);
    column->values = mem_resize(column->size ? column->values : NULL, size * value_bytes);
    column->size = size;
    for (size_t i = 0; layout == LAYOUT_STRUCT && i < column->type->field_count; i++)
        value_bytes += resize_slots(&column->children[i], size);
    return value_bytes + 1;
}

static void free_slots(struct column *column) {
    mem_free(column->valid);
    mem_free(column->values);
    for (size_t i = 0; column->type->layout == LAYOUT_STRUCT && i < column->type->field_count; i++)
        free_slots(&column->children[i]);
}

static void make_room(struct memory_table *table, const struct table_rows *rows) {
    const struct stored_columns *stored = table->stored = rows->stored;
    if (!table->arena) {
        table->arena = arena_new();
        table->columns = ARENA_ARRAY(table->arena, struct column *, stored->schema->field_count);
    }
    if (table->count + rows->rows.count <= table->capacity) return;
    table->capacity = MAX(table->count + rows->rows.count, table->capacity + table->capacity / 4);
    table->links = mem_resize(table->links, table->capacity * sizeof(*table->links));
    if (rows->intervals) table->nodes = mem_resize(table->nodes, table->capacity * sizeof(*table->nodes));
    table->slot_bytes = sizeof(*table->links) + (rows->intervals ? sizeof(*table->nodes) : 0);
    for (size_t i = 0; i < stored->count; i++) {
        struct column **column = &table->columns[stored->places[i]];
        if (!*column) *column = column_new(table->arena, rows->columns[stored->places[i]]->type, 0);
        table->slot_bytes += resize_slots(*column, table->capacity);
    }
}

static void grow_index(struct memory_table *table) {
    struct bucket *old = table->buckets;
    uint32_t old_count = table->bucket_count;
    table->bucket_count = MAX(2 * old_count, LEAST_BUCKETS);
    table->buckets = mem_zalloc(table->bucket_count * sizeof(*table->buckets));
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].key) *memory_table_bucket(table, (struct str){old[i].key, old[i].key_length}, old[i].hash) = old[i];
    mem_free(old);
}

static struct bucket *claim_bucket(struct memory_table *table, struct str key, uint32_t hash) {
    if (2 * table->used_buckets >= table->bucket_count) grow_index(table);
    struct bucket *bucket = memory_table_bucket(table, key, hash);
    if (bucket->key) return bucket;
    table->used_buckets++;
    *bucket =
        (struct bucket){arena_copy(table->arena, key.data, key.length), (uint32_t)key.length, hash, NO_ROW, NO_ROW};
    return bucket;
}

/* Chains the row after those whose parts are no later than its own. */
static void link_row(struct memory_table *table, struct bucket *bucket, uint32_t row, const struct table_parts *parts) {
    struct row_links *links = table->links;
    uint32_t part = links[row].part, previous = bucket->latest;
    while (previous != NO_ROW && table_parts_compare(parts, links[previous].part, part) > 0)
        previous = links[previous].previous;
    uint32_t next = previous == NO_ROW ? bucket->first : links[previous].next;
    for (; next != NO_ROW && table_parts_compare(parts, links[next].part, part) <= 0; next = links[next].next)
        previous = next;

    table->live_keys += bucket->first == NO_ROW;
    table->live_rows++;
    links[row].previous = previous;
    links[row].next = next;
    *(previous == NO_ROW ? &bucket->first : &links[previous].next) = row;
    if (next != NO_ROW) links[next].previous = row;
    bucket->latest = row;
}

void memory_table_add(struct memory_table *table, const struct table_rows *rows, const struct table_parts *parts) {
    if (!rows->rows.count) return;
    make_room(table, rows);
    for (size_t i = 0; i < table->stored->count; i++) {
        size_t place = table->stored->places[i];
        uint32_t slot = table->count;
        FOR_EACH_ROW (row, rows->rows)
            column_keep_value(table->arena, table->columns[place], slot++, rows->columns[place], row);
    }
    struct row_links *added = table->links + table->count;
    FOR_EACH_ROW (row, rows->rows) {
        uint32_t bytes = (uint32_t)MIN(stored_row_size(table->stored, rows->columns, row), UINT32_MAX);
        table->widest = MAX(table->widest, bytes);
        added[row_index] =
            (struct row_links){.hash = (uint32_t)hash_bytes(rows->keys[row]), .part = rows->part, .bytes = bytes};
    }
    FOR_EACH_ROW (row, rows->rows) {
        if (table->bucket_count && row_index + PREFETCH_ROWS < rows->rows.count)
            __builtin_prefetch(&table->buckets[added[row_index + PREFETCH_ROWS].hash & (table->bucket_count - 1)]);
        struct bucket *bucket = claim_bucket(table, rows->keys[row], added[row_index].hash);
        if (table->nodes) interval_tree_add(table->nodes, bucket->first, table->count, rows->intervals[row]);
        link_row(table, bucket, table->count++, parts);
    }
}

static void unlink_row(struct memory_table *table, uint32_t row) {
    struct row_links *links = table->links, own = links[row];
    if (own.previous != NO_ROW) links[own.previous].next = own.next;
    if (own.next != NO_ROW) links[own.next].previous = own.previous;
    if (table->nodes) interval_tree_drop(table->nodes, row);
    table->live_rows--;
    for (uint32_t place = own.hash;; place++) {
        struct bucket *bucket = &table->buckets[place & (table->bucket_count - 1)];
        if (!bucket->key) return;
        if (bucket->latest == row) bucket->latest = own.previous != NO_ROW ? own.previous : own.next;
        if (bucket->first != row) continue;
        bucket->first = own.next;
        table->live_keys -= own.next == NO_ROW;
        return;
    }
}

void memory_table_drop(struct memory_table *table, uint32_t part) {
    uint32_t low = 0, high = table->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (table->links[middle].part < part)
            low = middle + 1;
        else
            high = middle;
    }
    for (uint32_t row = low; row < table->count && table->links[row].part == part; row++) unlink_row(table, row);
}

void memory_table_clear(struct memory_table *table) {
    for (size_t i = 0; table->stored && i < table->stored->count; i++)
        free_slots(table->columns[table->stored->places[i]]);
    mem_free(table->links);
    mem_free(table->nodes);
    mem_free(table->buckets);
    arena_free(table->arena);
    *table = (struct memory_table){0};
}

size_t memory_table_bytes(const struct memory_table *table) {
    if (!table->arena) return 0;
    return arena_used(table->arena) + table->capacity * table->slot_bytes +
           table->bucket_count * sizeof(*table->buckets);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct memory_search *search = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = table_parts_compare(search->parts, search->table->links[a].part, search->table->links[b].part);
    return order ? order : (a > b) - (a < b);
}

static void walk_from(struct memory_search *search, uint32_t row) {
    const struct memory_table *table = search->table;
    while (row != NO_ROW && !intervals_meet(table->nodes[row].interval, search->wanted)) row = table->links[row].next;
    search->found = row;
}

static void take_listed(struct memory_search *search, size_t place) {
    const uint32_t *rows = (const uint32_t *)search->listed.data;
    search->place = place;
    search->found = place < search->listed.length / sizeof(*rows) ? rows[place] : NO_ROW;
}

void memory_search_start(struct memory_search *search, uint32_t first, struct interval wanted) {
    search->wanted = wanted;
    search->listed.length = 0;
    const struct interval_node *nodes = search->table->nodes;
    size_t most_bytes = interval_tree_count(nodes, first) / WALKED_PER_LISTED * sizeof(uint32_t);
    if (!most_bytes || !interval_tree_find(nodes, first, wanted, most_bytes, &search->listed)) {
        search->listed.length = 0;
        walk_from(search, first);
        return;
    }
    uint32_t *rows = (uint32_t *)search->listed.data;
    size_t count = search->listed.length / sizeof(*rows), ordered = 1;
    while (ordered < count && compare_rows(&rows[ordered - 1], &rows[ordered], search) < 0) ordered++;
    if (ordered < count) qsort_r(rows, count, sizeof(*rows), compare_rows, search);
    take_listed(search, 0);
}

void memory_search_next(struct memory_search *search) {
    if (search->listed.length)
        take_listed(search, search->place + 1);
    else
        walk_from(search, search->table->links[search->found].next);
}
