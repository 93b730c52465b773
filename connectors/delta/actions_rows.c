/* Actions from the rows of a checkpoint. */
#include "connectors/delta/action_fields.h"
#include "connectors/delta/stats_parsed.h"

static const struct type *type_of_field(struct arena *arena, const struct action_field *field);

static const struct type *type_of_fields(struct arena *arena, const struct action_field *fields, size_t limit) {
    struct field *list = NULL;
    size_t count = 0;
    for (const struct action_field *field = fields; field->name && count < limit; field++)
        ARENA_PUSH(arena, list, count, (struct field){field->name, type_of_field(arena, field)});
    return type_struct(arena, list, count);
}

static const struct type *type_of_field(struct arena *arena, const struct action_field *field) {
    const struct type *string = type_of(TYPE_STRING);
    switch (field->type) {
    case FIELD_TEXT: return string;
    case FIELD_INT: return type_of(TYPE_INT);
    case FIELD_LONG: return type_of(TYPE_BIGINT);
    case FIELD_BOOL: return type_of(TYPE_BOOLEAN);
    case FIELD_NAMES: return type_array(arena, string);
    case FIELD_MAP: return type_map(arena, string, string);
    default: return type_of_fields(arena, field->fields, SIZE_MAX);
    }
}

const struct type *delta_action_schema(struct arena *arena, enum delta_action_kind last) {
    return type_of_fields(arena, action_kinds, (size_t)last + 1);
}

struct parser {
    struct arena *arena;
    struct delta_action action;
    struct error *err;
};

/* Leaves `*text` alone for a null. */
static bool read_text(const struct parser *parser, const struct action_field *field, const struct column *column,
                      uint32_t row, const char **text) {
    return !column->valid[row] || (*text = action_text(parser->arena, column->str[row], field, parser->err));
}

static bool read_names(const struct parser *parser, const struct action_field *field, const struct column *column,
                       struct span span, struct delta_names *names) {
    const char **items = ARENA_ARRAY(parser->arena, const char *, span.count);
    *names = (struct delta_names){items, span.count};
    for (uint32_t i = 0; i < span.count; i++) {
        items[i] = "";
        if (!read_text(parser, field, column->children, span.start + i, &items[i])) return false;
    }
    return true;
}

static bool read_map(const struct parser *parser, const struct action_field *field, const struct column *column,
                     struct span span, struct delta_map *map) {
    struct delta_pair *items = ARENA_ARRAY(parser->arena, struct delta_pair, span.count);
    *map = (struct delta_map){items, span.count};
    for (uint32_t i = 0; i < span.count; i++) {
        items[i].key = "";
        if (!read_text(parser, field, &column->children[0], span.start + i, &items[i].key) ||
            !read_text(parser, field, &column->children[1], span.start + i, &items[i].value))
            return false;
    }
    return true;
}

static bool read_field(struct parser *parser, const struct action_field *field, const struct column *column,
                       uint32_t row) {
    if (!column->valid[row]) return true;
    void *place = field_place(&parser->action, field);
    switch (field->type) {
    case FIELD_TEXT: return read_text(parser, field, column, row, place);
    case FIELD_INT:
    case FIELD_LONG: *(int64_t *)place = column->i64[row]; return true;
    case FIELD_BOOL: *(bool *)place = column->i64[row]; return true;
    case FIELD_NAMES: return read_names(parser, field, column, column->spans[row], place);
    case FIELD_MAP: return !field->offset || read_map(parser, field, column, column->spans[row], place);
    case FIELD_STRUCT: break;
    }
    for (size_t i = 0; field->fields[i].name; i++)
        if (!read_field(parser, &field->fields[i], &column->children[i], row)) return false;
    return true;
}

bool delta_actions_from_rows(const struct batch *batch, int64_t first_row, struct stats_parsed *parsed,
                             struct arena *arena, delta_visitor *visit, void *context, struct error *err) {
    struct parser parser = {.arena = arena, .err = err};
    FOR_EACH_ROW (row, batch->selection) {
        for (size_t kind = 0; kind < batch->schema->field_count; kind++) {
            const struct column *column = batch->columns[kind];
            if (!column || !column->valid[row]) continue;
            parser.action = action_blank((enum delta_action_kind)kind);
            if (!read_field(&parser, &action_kinds[kind], column, row) || !action_check(&parser.action, err))
                return false;
            const char **stats = &parser.action.file.stats;
            if (kind == DELTA_ADD && !*stats && !stats_parsed_text(parsed, first_row + row, arena, stats, err))
                return false;
            if (!visit(context, &parser.action, err)) return false;
        }
    }
    return true;
}
