#include "connectors/common/lake/lengths.h"

#include "core/text/utf8.h"

/* The slots of a nested column's children that belong to one of its own. */
static struct span slots_in(const struct column *column, uint32_t slot) {
    return column->type->id == TYPE_STRUCT ? (struct span){slot, 1} : column->spans[slot];
}

/* The number of characters in the first value that has too many, or 0. */
static size_t find_excess(const struct lake_length *length, const struct column *column, size_t depth, uint32_t slot) {
    if (!column->valid[slot]) return 0;
    if (depth == length->depth) {
        size_t count = column->str[slot].length > length->characters ? utf8_length(column->str[slot]) : 0;
        return count > length->characters ? count : 0;
    }
    size_t found = 0;
    struct span span = slots_in(column, slot);
    for (uint32_t at = span.start; !found && at < span.start + span.count; at++)
        found = find_excess(length, &column->children[length->fields[depth]], depth + 1, at);
    return found;
}

const char *lake_length_fault(const struct lake_length *length, const struct column *column, uint32_t row,
                              struct arena *arena) {
    size_t count = find_excess(length, column, 0, row);
    if (!count) return NULL;
    return arena_printf(arena, "column '%s' holds %zu characters where the table has %s(%zu)", length->path, count,
                        length->is_char ? "CHAR" : "VARCHAR", length->characters);
}

static struct str spell(struct str text, size_t characters, enum char_spelling spelling, struct arena *arena) {
    while (spelling == CHAR_TRIMMED && text.length && text.data[text.length - 1] == ' ') text.length--;
    size_t missing = spelling == CHAR_PADDED ? characters - MIN(characters, utf8_length(text)) : 0;
    if (!missing) return text;
    char *padded = arena_alloc(arena, text.length + missing);
    memset(bytes_put(padded, text.data, text.length), ' ', missing);
    return (struct str){padded, text.length + missing};
}

static void spell_slot(const struct lake_length *length, struct column *column, size_t depth, uint32_t slot,
                       enum char_spelling spelling, struct arena *arena) {
    if (!column->valid[slot]) return;
    if (depth == length->depth) {
        column->str[slot] = spell(column->str[slot], length->characters, spelling, arena);
        return;
    }
    struct span span = slots_in(column, slot);
    for (uint32_t at = span.start; at < span.start + span.count; at++)
        spell_slot(length, &column->children[length->fields[depth]], depth + 1, at, spelling, arena);
}

/* Columns are shared, so those on the way to the strings are copied, and the strings' views with them. */
static struct column *copy_path(const struct lake_length *length, const struct column *column, struct arena *arena) {
    struct column *copy = arena_copy(arena, column, sizeof *column), *inner = copy;
    for (size_t i = 0; i < length->depth; i++) {
        inner->children = arena_copy(arena, inner->children, inner->type->field_count * sizeof *inner->children);
        inner = &inner->children[length->fields[i]];
    }
    inner->str = arena_copy(arena, inner->str, inner->size * sizeof *inner->str);
    return copy;
}

struct column *lake_spell_chars(const struct lake_schema *schema, size_t index, struct column *column,
                                struct selection rows, enum char_spelling spelling, struct arena *arena) {
    for (size_t i = 0; i < schema->rules.length_count; i++) {
        const struct lake_length *length = &schema->rules.lengths[i];
        if (length->column != index || !length->is_char) continue;
        column = copy_path(length, column, arena);
        FOR_EACH_ROW (row, rows) spell_slot(length, column, 0, row, spelling, arena);
    }
    return column;
}

void lake_spell_all_chars(const struct lake_schema *schema, struct batch *batch, enum char_spelling spelling,
                          struct arena *arena) {
    for (size_t i = 0; schema->rules.length_count && i < schema->type->field_count; i++)
        if (batch->columns[i])
            batch->columns[i] = lake_spell_chars(schema, i, batch->columns[i], batch->selection, spelling, arena);
}

/* Padding lowers no value. It lifts one above the padded greatest only if that goes on with a byte below the space. */
void lake_pad_bounds(const struct lake_schema *schema, size_t index, struct lake_bounds *bounds, struct arena *arena) {
    static const uint32_t greatest = 1;
    if (!bounds->values || bounds->values->type->id != TYPE_STRING || !bounds->values->valid[greatest]) return;
    struct column *padded =
        lake_spell_chars(schema, index, bounds->values, (struct selection){&greatest, 1}, CHAR_PADDED, arena);
    for (size_t i = 0; padded != bounds->values && i < padded->str[greatest].length; i++)
        if ((unsigned char)padded->str[greatest].data[i] < ' ') column_set_null(padded, greatest);
    bounds->values = padded;
}
