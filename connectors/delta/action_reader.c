/*
 * Actions from the rows of a checkpoint. A commit's lines are read into rows of the same schema, by the strict reader
 * that sources use: there is a line for each file, so building a tree of each with jansson would be far too slow.
 */
#include "connectors/delta/action_fields.h"
#include "connectors/delta/stats_parsed.h"
#include "core/json/json_read.h"

/* The lines that were read are freed whenever they take this much. */
#define SCRATCH_BYTES ((size_t)1 << 20)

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
    if (!column->valid[row]) return true;
    struct str value = column->str[row];
    *text = arena_strndup(parser->arena, value.data, value.length);
    return strlen(*text) == value.length ||
           error_set(parser->err, ERR_FATAL, "`%s` holds the character U+0000, which weir cannot read there",
                     field->name);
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
                     struct span span, struct string_map *map) {
    struct string_pair *items = ARENA_ARRAY(parser->arena, struct string_pair, span.count);
    *map = (struct string_map){items, span.count};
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
    case FIELD_MAP: return read_map(parser, field, column, column->spans[row], place);
    case FIELD_STRUCT: break;
    }
    for (size_t i = 0; field->fields[i].name; i++)
        if (!read_field(parser, &field->fields[i], &column->children[i], row)) return false;
    return true;
}

static void blank_numbers(struct delta_action *action, const struct action_field *field) {
    if (field->type == FIELD_INT || field->type == FIELD_LONG) *(int64_t *)field_place(action, field) = -1;
    for (const struct action_field *inner = field->fields; inner && inner->name; inner++) blank_numbers(action, inner);
}

static struct delta_action action_blank(enum delta_action_kind kind) {
    struct delta_action action;
    memset(&action, 0, sizeof action);
    action.kind = kind;
    blank_numbers(&action, &action_kinds[kind]);
    /* Rows must not be skipped because a writer left this out. */
    action.data_change = kind == DELTA_ADD || kind == DELTA_REMOVE;
    return action;
}

static bool action_check(struct delta_action *action, struct error *err) {
    const struct action_field *kind = &action_kinds[action->kind];
    for (const struct action_field *field = kind->fields; field && field->name; field++) {
        const void *place = field_place(action, field);
        if (field->required && (field->type == FIELD_TEXT ? !*(const char *const *)place : *(const int64_t *)place < 0))
            return error_set(err, ERR_FATAL, "the action `%s` lacks its `%s`", kind->name, field->name);
    }
    /* To treat an incomplete deletion vector as absent would bring deleted rows back. */
    const struct deletion_vector *vector = &action->file.vector;
    if ((action->kind != DELTA_ADD && action->kind != DELTA_REMOVE) || !vector->storage_type == !vector->location)
        return true;
    return error_set(err, ERR_FATAL, "the action `%s` has an incomplete `deletionVector`", kind->name);
}

static bool read_action(struct parser *parser, size_t kind, const struct column *column, uint32_t row) {
    parser->action = action_blank((enum delta_action_kind)kind);
    return read_field(parser, &action_kinds[kind], column, row) && action_check(&parser->action, parser->err);
}

bool delta_actions_from_rows(const struct batch *batch, int64_t first_row, struct stats_parsed *parsed,
                             struct arena *arena, delta_visitor *visit, void *context, struct error *err) {
    struct parser parser = {.arena = arena, .err = err};
    FOR_EACH_ROW (row, batch->selection) {
        for (size_t kind = 0; kind < batch->schema->field_count; kind++) {
            const struct column *column = batch->columns[kind];
            if (!column || !column->valid[row]) continue;
            if (!read_action(&parser, kind, column, row)) return false;
            const char **stats = &parser.action.file.stats;
            if (kind == DELTA_ADD && !*stats && !stats_parsed_text(parsed, first_row + row, arena, stats, err))
                return false;
            if (!visit(context, &parser.action, err)) return false;
        }
    }
    return true;
}

bool delta_actions_from_json(struct str lines, struct delta_actions *out, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct parser parser = {.arena = out->arena, .err = err};
    struct json_reader *reader = NULL;
    struct column *row = NULL; /* One slot, which is null again after each line. */
    struct str line;
    for (size_t number = 1; str_take_line(&lines, &line); number++) {
        if (!row || arena_used(scratch) > SCRATCH_BYTES) {
            arena_reset(scratch);
            row = column_new(scratch, delta_action_schema(scratch, DELTA_COMMIT_INFO), 1);
            reader = json_reader_new(scratch, row->type, &(struct json_read_options){0});
        }
        enum json_outcome outcome = json_read(reader, line, row, 0);
        if (outcome == JSON_MALFORMED) return error_set(err, ERR_FATAL, "line %zu is not a JSON object", number);
        if (outcome == JSON_MISFIT) {
            const char *problem = json_reader_problem(reader); /* Its advice, after the ';', is about sources. */
            return error_set(err, ERR_FATAL, "line %zu: %.*s", number, (int)strcspn(problem, ";"), problem);
        }
        for (size_t kind = 0; kind <= DELTA_COMMIT_INFO; kind++) {
            if (!row->children[kind].valid[0]) continue;
            if (!read_action(&parser, kind, &row->children[kind], 0)) return error_prefix(err, "line %zu", number);
            ARENA_PUSH(out->arena, out->items, out->count, parser.action);
            column_set_null(&row->children[kind], 0);
        }
    }
    return true;
}
