#include "connectors/common/lake/columns.h"

#include "core/text/suggest.h"
#include "engine/expr/parser.h"

static bool find_field(const struct type *type, const char *name, bool is_physical, const char *path, size_t *place,
                       struct error *err) {
    struct suggestion suggestion = {.wanted = name};
    for (*place = 0; type->id == TYPE_STRUCT && *place < type->field_count; ++*place) {
        const struct field *field = &type->fields[*place];
        if (name_equal(is_physical ? field_physical_name(field) : field->name, name)) return true;
        suggestion_offer(&suggestion, field->name);
    }
    if (!path) return error_set(err, ERR_CONFIG, "the table has no column '%s'%s", name, suggestion_hint(&suggestion));
    return error_set(err, ERR_CONFIG, "column '%s' has no field '%s'%s", path, name, suggestion_hint(&suggestion));
}

bool lake_column_find(const struct type *table, struct lake_path names, bool is_physical, struct arena *arena,
                      struct lake_column *column, struct error *err) {
    size_t *places = ARENA_ARRAY(arena, size_t, names.count);
    *column = (struct lake_column){NULL, places, names.count, table};
    for (size_t i = 0; i < names.count; i++) {
        if (!find_field(column->type, names.names[i], is_physical, column->name, &places[i], err)) return false;
        const struct field *field = &column->type->fields[places[i]];
        column->name = arena_printf(arena, "%s%s%s", i ? column->name : "", i ? "." : "", name_sql(field->name, arena));
        column->type = field->type;
    }
    return !type_contains(column->type, TYPE_MAP) ||
           error_set(err, ERR_CONFIG, "column '%s' holds a MAP, which has no order", column->name);
}

static bool parse_column(struct parser *parser, const struct type *table, struct lake_column *column) {
    const char **names = NULL;
    size_t count = 0;
    do {
        const char *name = parse_name(parser);
        if (!name) return false;
        ARENA_PUSH(parser->arena, names, count, name);
    } while (parser_accept(parser, "."));
    return lake_column_find(table, (struct lake_path){names, count}, false, parser->arena, column, parser->err);
}

bool lake_columns_parse(const struct type *table, const char *text, struct arena *arena, struct lake_columns *columns,
                        struct error *err) {
    struct parser parser;
    if (!parser_open(&parser, snippet_of(text), arena, err)) return false;
    parser.whole = "list of columns";
    bool is_bracketed = parser_accept(&parser, "(");
    do {
        struct lake_column column;
        if (!parse_column(&parser, table, &column)) return false;
        for (size_t i = 0; i < columns->count; i++)
            if (strcmp(columns->items[i].name, column.name) == 0)
                return error_set(err, ERR_CONFIG, "column '%s' is named twice", column.name);
        ARENA_PUSH(arena, columns->items, columns->count, column);
    } while (parser_accept(&parser, ","));
    if (is_bracketed && !parser_close_list(&parser)) return false;
    return parser.token->kind == TOKEN_END || parser_unexpected(&parser, "a comma");
}

static size_t count_leaves(const struct type *type) {
    size_t count = type->id != TYPE_STRUCT;
    for (size_t i = 0; type->id == TYPE_STRUCT && i < type->field_count; i++)
        count += count_leaves(type->fields[i].type);
    return count;
}

/* Whether one of the two is inside the other, or they are the same. */
static bool overlaps(const struct type *type, const struct lake_column *column, struct lake_path path) {
    for (size_t i = 0; i < MIN(column->depth, path.count); i++) {
        const struct field *field = &type->fields[column->places[i]];
        if (strcmp(field_physical_name(field), path.names[i]) != 0) return false;
        type = field->type;
    }
    return true;
}

bool lake_column_has_stats(const struct lake_schema *schema, const struct lake_column *column) {
    for (size_t i = 0; i < schema->stats_path_count; i++)
        if (overlaps(schema->type, column, schema->stats_paths[i])) return true;
    size_t before = 0;
    const struct type *type = schema->type;
    for (size_t level = 0; level < column->depth; type = type->fields[column->places[level++]].type)
        for (size_t i = 0; i < column->places[level]; i++)
            if (level || schema->in_files[i]) before += count_leaves(type->fields[i].type);
    return !schema->stats_paths && before < schema->stats_columns;
}

const struct column *lake_column_values(const struct lake_column *column, const struct batch *batch) {
    const struct column *values = batch->columns[column->places[0]];
    for (size_t i = 1; i < column->depth; i++) values = &values->children[column->places[i]];
    return values;
}
