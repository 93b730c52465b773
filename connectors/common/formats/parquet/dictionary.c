#include "connectors/common/formats/parquet/dictionary.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/text/digits.h"

#define MAX_DICTIONARY_BYTES ((size_t)1 << 20)
/* When nearly all of this many values differ, the rest are not tried. */
#define TRIAL_VALUES 16384
#define WORDS 3
#define SHORT_BYTES (WORDS * sizeof(uint64_t))

/*
 * A key for the hash table. A short value is there whole, padded with zeros so that no branch depends on its length. A
 * long value is there as its length and hash.
 */
struct summary {
    uint64_t words[WORDS];
};

struct entry {
    struct summary summary;
    uint32_t offset; /* In the dictionary's values. */
    uint32_t hash;
};

struct table {
    uint32_t *slots; /* An entry's number from 1, or 0. At most a quarter are taken. */
    size_t mask;
    struct entry *entries;
};

static void table_free(struct table *table) {
    mem_free(table->slots);
    mem_free(table->entries);
}

static void table_grow(struct table *table, uint32_t count) {
    size_t size = table->slots ? 4 * (table->mask + 1) : 1024;
    mem_free(table->slots);
    table->slots = memset(mem_alloc(size * sizeof *table->slots), 0, size * sizeof *table->slots);
    table->entries = mem_resize(table->entries, size / 4 * sizeof *table->entries);
    table->mask = size - 1;
    for (uint32_t i = 0; i < count; i++) {
        size_t at = table->entries[i].hash & table->mask;
        while (table->slots[at]) at = (at + 1) & table->mask;
        table->slots[at] = i + 1;
    }
}

/* A string's length comes first, so padding makes no two values alike. It reads into the buffer's slack. */
static ALWAYS_INLINE struct summary summary_of(struct str value) {
    static const char ones_then_zeros[2 * SHORT_BYTES] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                                          -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    if (value.length > SHORT_BYTES) return (struct summary){{(uint32_t)word_load(value.data), hash_bytes(value)}};
    const char *mask = ones_then_zeros + SHORT_BYTES - value.length;
    return (struct summary){{word_load(value.data) & word_load(mask), word_load(value.data + 8) & word_load(mask + 8),
                             word_load(value.data + 16) & word_load(mask + 16)}};
}

static ALWAYS_INLINE uint32_t hash_of(struct summary summary) {
    uint128_t product =
        (uint128_t)(summary.words[0] ^ UINT64_C(0x9e3779b97f4a7c15)) *
        (summary.words[1] + summary.words[2] * UINT64_C(0xd6e8feb86659fd93) + UINT64_C(0xa0761d6478bd642f));
    return (uint32_t)((((uint64_t)product ^ (uint64_t)(product >> 64)) * UINT64_C(0xe7037ed1a0b428db)) >> 32);
}

/* The slot that holds the value, or the free one where it belongs. */
static ALWAYS_INLINE uint32_t *find_slot(struct table table, const struct dictionary *dictionary, struct str value,
                                         struct summary summary) {
    for (size_t at = hash_of(summary);; at++) {
        uint32_t *slot = &table.slots[at & table.mask];
        if (!*slot) return slot;
        const struct entry *entry = &table.entries[*slot - 1];
        const uint64_t *words = entry->summary.words;
        if (!((words[0] ^ summary.words[0]) | (words[1] ^ summary.words[1]) | (words[2] ^ summary.words[2])) &&
            (value.length <= SHORT_BYTES || !memcmp(value.data, dictionary->values.data + entry->offset, value.length)))
            return slot;
    }
}

static void add_value(struct table *table, struct dictionary *dictionary, uint32_t *slot, struct str value) {
    struct summary summary = summary_of(value);
    table->entries[dictionary->count] = (struct entry){summary, (uint32_t)dictionary->values.length, hash_of(summary)};
    *slot = ++dictionary->count;
    buffer_append(&dictionary->values, value.data, value.length);
    if (dictionary->count > table->mask / 4) table_grow(table, dictionary->count);
}

/* Inlined with a constant `width`, which makes the summary of a number one load. */
static ALWAYS_INLINE bool index_values(size_t width, const struct leaf_data *data, struct dictionary *dictionary) {
    CLEANUP(table_free) struct table table = {0};
    table_grow(&table, 0);
    uint32_t *indices = dictionary->indices = mem_alloc(data->value_count * sizeof *indices);
    const char *at = data->values.data;
    for (size_t i = 0, count = data->value_count; i < count; i++) {
        struct str value = plain_value(width, at);
        at += value.length;
        uint32_t *slot = find_slot(table, dictionary, value, summary_of(value));
        indices[i] = *slot - 1;
        if (LIKELY(*slot)) continue;
        if (dictionary->values.length + value.length > MAX_DICTIONARY_BYTES) return false;
        indices[i] = dictionary->count;
        add_value(&table, dictionary, slot, value);
        if (dictionary->count == TRIAL_VALUES / 8 * 7 && i < TRIAL_VALUES && count > TRIAL_VALUES) return false;
    }
    return true;
}

bool dictionary_build(const struct leaf *leaf, const struct leaf_data *data, struct dictionary *dictionary) {
    if (leaf->physical == PHYSICAL_BOOLEAN || !data->value_count) return false;
    bool indexed = leaf->width == 8   ? index_values(8, data, dictionary)
                   : leaf->width == 0 ? index_values(0, data, dictionary)
                                      : index_values(leaf->width, data, dictionary);
    return indexed &&
           dictionary->values.length + data->value_count * dictionary_width(dictionary) / 8 < data->values.length;
}

void dictionary_free(struct dictionary *dictionary) {
    buffer_free(&dictionary->values);
    mem_free(dictionary->indices);
}

unsigned dictionary_width(const struct dictionary *dictionary) { return MAX(1, bits_for(dictionary->count - 1)); }
