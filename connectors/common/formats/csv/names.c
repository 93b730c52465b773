#include "connectors/common/formats/csv/names.h"

#include <ctype.h>
#include <stdlib.h>

const char *csv_name_by_place(struct arena *arena, size_t cell) { return arena_printf(arena, "_c%zu", cell); }

struct place {
    uint64_t key; /* The same for names that differ only in letter case. */
    size_t cell;
};

static uint64_t key_of(const char *name) {
    uint64_t key = 0;
    for (; *name; name++)
        if ((uint8_t)*name < 0x80) key = key * 257 + (uint64_t)tolower((uint8_t)*name);
    return key;
}

static int compare_keys(const void *a, const void *b) {
    uint64_t left = ((const struct place *)a)->key, right = ((const struct place *)b)->key;
    return (left > right) - (left < right);
}

/* Returns whether any name was repeated. A header may have very many cells, so they are sorted first. */
static bool number_repeats(struct arena *arena, const char **names, size_t count) {
    struct place *places = ARENA_ARRAY(arena, struct place, count);
    bool *repeated = ARENA_ARRAY(arena, bool, count), any = false;
    for (size_t i = 0; i < count; i++) places[i] = (struct place){key_of(names[i]), i};
    qsort(places, count, sizeof(*places), compare_keys);
    for (const struct place *a = places; a < places + count; a++) {
        if (repeated[a->cell]) continue;
        for (const struct place *b = a + 1; b < places + count && b->key == a->key; b++)
            if (name_equal(names[a->cell], names[b->cell])) any = repeated[a->cell] = repeated[b->cell] = true;
    }
    for (size_t i = 0; i < count; i++)
        if (repeated[i]) names[i] = arena_printf(arena, "%s%zu", names[i], i);
    return any;
}

/* Whether the user named the column, and not the data. */
static bool is_declared(const struct decoder *decoder, int field) {
    return !decoder->drift || decoder->drift->known->fields[field]->fixed;
}

static bool is_spelled(const struct decoder *decoder, int field, const char *name) {
    return field >= 0 && strcmp(decoder->schema->fields[field].name, name) == 0;
}

/* Of cells whose names differ only in letter case, a column takes the one that is spelled as it is. */
static const char *match_repeats(const struct decoder *decoder, const char *const *written, size_t count,
                                 struct arena *arena, const char **names) {
    const struct type *schema = decoder->schema;
    size_t *spellings = ARENA_ARRAY(arena, size_t, schema->field_count);
    for (size_t i = 0; i < count; i++) {
        int field = type_find_field(schema, written[i]);
        if (is_spelled(decoder, field, written[i])) spellings[field]++;
    }
    for (size_t i = 0; i < count; i++) {
        if (!written[i][0] || names[i] == written[i]) continue;
        int numbered = type_find_field(schema, names[i]), field = type_find_field(schema, written[i]);
        if (numbered >= 0 && !is_declared(decoder, numbered) && !is_spelled(decoder, numbered, names[i]))
            return arena_printf(arena,
                                "the header repeats '%s', and in that place an earlier file had another letter case "
                                "(column '%s'); give these cells names of their own",
                                written[i], schema->fields[numbered].name);
        if (field >= 0 && decoder->drift &&
            inferred_has_spelling(decoder->drift->known->fields[field]->inferred, str_of(written[i])))
            return arena_printf(
                arena,
                "the header has '%s' beside '%s', and the pipeline uses the first name, but the column is the second; "
                "spell it as you mean it in schema_hints, or give these cells names of their own",
                written[i], schema->fields[field].name);
        if (numbered >= 0 || field < 0) continue;
        if (spellings[field] == 1 && is_spelled(decoder, field, written[i])) names[i] = written[i];
        /* The column would be null in silence, since its cells get other names. */
        if (spellings[field] != 1 && is_declared(decoder, field) && type_find_field(decoder->needed, written[i]) >= 0)
            return arena_printf(arena,
                                "the header names column '%s' twice; rename one, or call it by its place, such as '%s'",
                                schema->fields[field].name, names[i]);
    }
    return NULL;
}

const char *csv_name_columns(const struct decoder *decoder, const char *const *written, size_t count,
                             struct arena *arena, const char **names) {
    for (size_t i = 0; i < count; i++) names[i] = written[i][0] ? written[i] : csv_name_by_place(arena, i);
    if (!number_repeats(arena, names, count)) return NULL;
    /* `a,a,a0` takes a second round. */
    while (number_repeats(arena, names, count)) continue;
    return match_repeats(decoder, written, count, arena, names);
}
