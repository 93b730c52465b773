#include "connectors/files/named_columns.h"

void named_columns_attach(struct reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        reader->inputs[i].named.has = ARENA_ARRAY(reader->arena, atomic_bool, reader->columns->own_count + 1);
}

static bool folder_fills(const struct reader *reader, const struct input *input, const char *column) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (struct path_key at = {0}; path_next_key(reader->columns, input->path, arena, &at);)
        if (name_equal(at.key.data, column)) return true;
    return false;
}

/* A file that is at fault for lacking the column, or NULL. */
static const struct input *find_lacking(const struct reader *reader, size_t column, bool each_needs_it) {
    const struct input *lacking = NULL;
    for (const struct input *input = reader->inputs; input != reader->inputs + reader->count; input++) {
        if (!input->named.is_known) continue;
        if (!input->named.has[column] && !folder_fills(reader, input, reader->columns->schema->fields[column].name))
            lacking = input;
        else if (!each_needs_it)
            return NULL;
    }
    return lacking;
}

bool named_columns_check(const struct reader *reader, const bool *is_key, struct error *err) {
    const struct path_columns *columns = reader->columns;

    bool omits_nulls = reader->decoder->format->capabilities & FORMAT_OMITS_NULLS;
    for (size_t i = 0; reader->count && i < columns->own_count; i++) {
        if (!columns->needed[i] || (omits_nulls && !is_key[i])) continue;
        const struct input *lacking = find_lacking(reader, i, is_key[i] && !omits_nulls);
        if (lacking)
            return error_set(
                err, ERR_DATA, "%s: it lacks column '%s', which %s; write it with that column, or %s", lacking->path,
                columns->schema->fields[i].name, is_key[i] ? "is a key of a join" : "the pipeline reads",
                is_key[i] ? "correct the table's `schema` and the join" : "give the table a `schema` without it");
    }
    return true;
}
