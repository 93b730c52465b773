#include "connectors/common/formats/csv/names.h"

#include "core/base/name_index.h"
#include "core/text/utf8.h"

#include <utf8proc.h>

const char *csv_name_by_place(struct arena *arena, size_t cell) { return arena_printf(arena, "_c%zu", cell); }

/* The same for all names that name_equal takes for one. `name` is valid UTF-8. */
static struct str in_lower_case(struct arena *arena, struct str name) {
    char *start = arena_alloc(arena, name.length * UTF8_MAX_SIZE), *out = start;
    for (const char *at = name.data, *end = at + name.length; at < end;) {
        uint32_t letter;
        at = utf8_decode(at, end, &letter);
        out = utf8_encode(out, (uint32_t)utf8proc_tolower((int32_t)letter));
    }
    return (struct str){start, (size_t)(out - start)};
}

/* Returns whether any name was repeated. */
static bool number_repeats(struct arena *arena, const char **names, size_t count) {
    struct name_index index = {.arena = arena};
    uint32_t *numbers = ARENA_ARRAY(arena, uint32_t, count), *uses = ARENA_ARRAY(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = name_index_add(&index, in_lower_case(arena, str_of(names[i])));
        uses[numbers[i]]++;
    }
    for (size_t i = 0; i < count; i++)
        if (uses[numbers[i]] > 1) names[i] = arena_printf(arena, "%s%zu", names[i], i);
    return index.count < count;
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
