/* Actions from the lines of a commit. */
#include "connectors/delta/action_fields.h"
#include "connectors/delta/json_members.h"

struct parser {
    struct arena *arena;
    struct delta_action action;
    struct error *err;
};

static bool misfit(const struct parser *parser, const struct action_field *field) {
    return error_set(parser->err, ERR_FATAL, "`%s` has a value of the wrong type", field->name);
}

static bool read_text(const struct parser *parser, const struct action_field *field, struct str value,
                      const char **text) {
    if (!json_is(value, JSON_STRING)) return misfit(parser, field);
    return (*text = action_text(parser->arena, json_string_text(parser->arena, value), field, parser->err)) != NULL;
}

static bool read_names(const struct parser *parser, const struct action_field *field, struct str list,
                       struct delta_names *names) {
    if (!json_is(list, JSON_ARRAY)) return misfit(parser, field);
    const char **items = NULL;
    size_t count = 0;
    for (struct str key, value; json_next(parser->arena, &list, &key, &value);) {
        const char *name = NULL;
        if (!read_text(parser, field, value, &name)) return false;
        ARENA_PUSH(parser->arena, items, count, name);
    }
    *names = (struct delta_names){items ? items : ARENA_NEW(parser->arena, const char *), count};
    return true;
}

static bool read_map(const struct parser *parser, const struct action_field *field, struct str object,
                     struct delta_map *map) {
    if (!json_is(object, JSON_OBJECT)) return misfit(parser, field);
    struct delta_pair *items = NULL;
    size_t count = 0;
    for (struct str key, value; json_next(parser->arena, &object, &key, &value);) {
        struct delta_pair pair = {action_text(parser->arena, key, field, parser->err)};
        if (!pair.key) return false;
        /* Spark takes a bare number or boolean as its text. */
        if (json_is(value, JSON_NUMBER) || json_is(value, JSON_BOOLEAN))
            pair.value = arena_strndup(parser->arena, value.data, value.length);
        else if (!json_is(value, JSON_NULL) && !read_text(parser, field, value, &pair.value))
            return false;
        ARENA_PUSH(parser->arena, items, count, pair);
    }
    *map = (struct delta_map){items ? items : ARENA_NEW(parser->arena, struct delta_pair), count};
    return true;
}

static const struct action_field *find_field(const struct action_field *fields, struct str name) {
    for (const struct action_field *field = fields; field->name; field++)
        if (str_equal(name, str_of(field->name))) return field;
    return NULL;
}

static bool read_field(struct parser *parser, const struct action_field *field, struct str value) {
    void *place = field_place(&parser->action, field);
    switch (field->type) {
    case FIELD_TEXT: return read_text(parser, field, value, place);
    case FIELD_INT:
    case FIELD_LONG: return int64_parse(value, place) || misfit(parser, field);
    case FIELD_BOOL:
        *(bool *)place = value.data[0] == 't';
        return json_is(value, JSON_BOOLEAN) || misfit(parser, field);
    case FIELD_NAMES: return read_names(parser, field, value, place);
    case FIELD_MAP: return !field->offset || read_map(parser, field, value, place);
    case FIELD_STRUCT: break;
    }
    if (!json_is(value, JSON_OBJECT)) return misfit(parser, field);
    for (struct str key, member; json_next(parser->arena, &value, &key, &member);) {
        const struct action_field *inner = find_field(field->fields, key);
        if (inner && !json_is(member, JSON_NULL) && !read_field(parser, inner, member)) return false;
    }
    return true;
}

static bool read_action(struct parser *parser, enum delta_action_kind kind, struct str value) {
    parser->action = action_blank(kind);
    /* Rows are not to be passed over because a writer left this out. */
    if (kind == DELTA_ADD || kind == DELTA_REMOVE) parser->action.file.data_change = true;
    return read_field(parser, &action_kinds[kind], value) && action_check(&parser->action, parser->err);
}

bool delta_actions_from_json(struct str lines, struct arena *arena, delta_visitor *visit, void *context,
                             struct error *err) {
    struct parser parser = {.arena = arena, .err = err};
    for (size_t start = 0, number = 1; start < lines.length; number++) {
        const char *end = memchr(lines.data + start, '\n', lines.length - start);
        size_t length = end ? (size_t)(end - lines.data) - start : lines.length - start;
        struct str line = str_trim_blanks((struct str){lines.data + start, length}), object;
        start += length + 1;
        if (!line.length && !memchr(lines.data + start - length - 1, '\0', length)) continue;
        if (!json_parse(arena, line, &object) || object.length != line.length || !json_is(object, JSON_OBJECT))
            return error_set(err, ERR_FATAL, "line %zu is not a JSON object", number);
        for (struct str key, value; json_next(arena, &object, &key, &value);) {
            const struct action_field *kind = find_field(action_kinds, key);
            if (str_equal(key, STR("commitInfo")) && json_is(value, JSON_OBJECT))
                parser.action = (struct delta_action){DELTA_COMMIT_INFO,
                                                      .commit_info = arena_strndup(arena, value.data, value.length)};
            else if (!kind || json_is(value, JSON_NULL))
                continue;
            else if (!read_action(&parser, (enum delta_action_kind)(kind - action_kinds), value))
                return error_prefix(err, "line %zu", number);
            if (!visit(context, &parser.action, err)) return false;
        }
    }
    return true;
}
