#include "core/text/ddl.h"

#include "core/base/buffer.h"
#include "core/text/number_text.h"
#include "core/text/sql_quoting.h"
#include "core/text/suggest.h"
#include "core/text/utf8.h"

#include <ctype.h>
#include <strings.h>

/* The first name of each type is the one that is printed. */
static const struct type_word {
    const char *name;
    enum type_id id;
    bool has_length;
} type_words[] = {
    {"STRING", TYPE_STRING},
    {"VARCHAR", TYPE_STRING, true},
    {"CHAR", TYPE_STRING, true},
    {"CHARACTER", TYPE_STRING, true},
    {"BOOLEAN", TYPE_BOOLEAN},
    {"INT", TYPE_INT},
    {"INTEGER", TYPE_INT},
    {"BIGINT", TYPE_BIGINT},
    {"LONG", TYPE_BIGINT},
    {"TINYINT", TYPE_TINYINT},
    {"BYTE", TYPE_TINYINT},
    {"SMALLINT", TYPE_SMALLINT},
    {"SHORT", TYPE_SMALLINT},
    {"FLOAT", TYPE_FLOAT},
    {"REAL", TYPE_FLOAT},
    {"DOUBLE", TYPE_DOUBLE},
    {"DECIMAL", TYPE_DECIMAL},
    {"DEC", TYPE_DECIMAL},
    {"NUMERIC", TYPE_DECIMAL},
    {"BINARY", TYPE_BINARY},
    {"DATE", TYPE_DATE},
    {"TIMESTAMP", TYPE_TIMESTAMP},
    {"TIMESTAMP_LTZ", TYPE_TIMESTAMP},
    {"TIMESTAMP_NTZ", TYPE_TIMESTAMP_NTZ},
    {"INTERVAL", TYPE_INTERVAL_TIME},
    {"ARRAY", TYPE_ARRAY},
    {"MAP", TYPE_MAP},
    {"STRUCT", TYPE_STRUCT},
    {"VOID", TYPE_VOID},
};

/* What other systems call a type, and what to write in its place. */
static const char *const foreign_words[][2] = {
    {"text", "STRING"},           {"str", "STRING"},    {"uuid", "STRING"},    {"json", "STRING"},
    {"variant", "STRING"},        {"time", "STRING"},   {"bool", "BOOLEAN"},   {"int32", "INT"},
    {"int64", "BIGINT"},          {"float32", "FLOAT"}, {"float64", "DOUBLE"}, {"number", "DOUBLE"},
    {"bytes", "BINARY"},          {"blob", "BINARY"},   {"bytea", "BINARY"},   {"datetime", "TIMESTAMP"},
    {"timestamptz", "TIMESTAMP"}, {"list", "ARRAY"},    {"dict", "MAP"},       {"object", "STRUCT"},
    {"record", "STRUCT"},
};

struct parser {
    struct snippet source;
    size_t at; /* Just past the last token taken. */
    int depth;
    struct arena *arena;
    struct error *err;
};

static size_t word_length(const char *text) {
    size_t length = 0;
    while (is_identifier_byte(text[length])) length++;
    return length;
}

/* The next token, past spaces and comments. */
static const char *peek(const struct parser *p) {
    const char *at = p->source.text + p->at;
    for (;;) {
        const char *comment_end = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (comment_end)
            at = comment_end + 2;
        else if (strncmp(at, "--", 2) == 0)
            at += strcspn(at, "\n");
        else if (isspace((uint8_t)*at))
            at++;
        else
            return at;
    }
}

static void move_to(struct parser *p, const char *at) { p->at = (size_t)(at - p->source.text); }

static struct pos pos_of(const struct parser *p, const char *at) {
    return snippet_pos(p->source, (size_t)(at - p->source.text));
}

static bool take(struct parser *p, char symbol) {
    const char *at = peek(p);
    if (*at == symbol) move_to(p, at + 1);
    return *at == symbol;
}

static bool take_keyword(struct parser *p, const char *keyword) {
    const char *at = peek(p);
    size_t length = strlen(keyword);
    if (strncasecmp(at, keyword, length) != 0 || is_identifier_byte(at[length])) return false;
    move_to(p, at + length);
    return true;
}

static bool expected(struct parser *p, const char *what) {
    const char *at = peek(p);
    if (!*at) return error_at(p->err, pos_of(p, at), "expected %s, but the text ends here", what);
    size_t length = utf8_offset((struct str){at, MAX(word_length(at), 1)}, 60);
    return error_at(p->err, pos_of(p, at), "expected %s, not '%.*s'", what, (int)length, at);
}

static bool require(struct parser *p, char symbol, const char *what) { return take(p, symbol) || expected(p, what); }

static bool parse_number(struct parser *p, const char *what, int64_t low, int64_t high, int *number) {
    const char *at = peek(p);
    struct str word = {at, word_length(at)};
    int64_t value;
    if (!int64_parse(word, &value)) return expected(p, what);
    if (value < low || value > high)
        return error_at(p->err, pos_of(p, at), "%s must be from %d to %d, not %.*s", what, (int)low, (int)high,
                        STR_ARGS(word));
    move_to(p, at + word.length);
    *number = (int)value;
    return true;
}

static const struct type *parse_decimal(struct parser *p) {
    int precision = 10, scale = 0;
    if (take(p, '(')) {
        if (!parse_number(p, "the precision of a DECIMAL", 1, DECIMAL_MAX_PRECISION, &precision)) return NULL;
        if (take(p, ',') && !parse_number(p, "the scale of this DECIMAL", 0, precision, &scale)) return NULL;
        if (!require(p, ')', "')'")) return NULL;
    }
    return type_decimal(p->arena, precision, scale);
}

static bool parse_unit(struct parser *p, enum interval_unit low, enum interval_unit high, const char *what,
                       enum interval_unit *unit) {
    for (*unit = low; *unit <= high; ++*unit)
        if (take_keyword(p, interval_unit_name(*unit))) return true;
    return expected(p, what);
}

static const struct type *parse_interval(struct parser *p) {
    static const char *const may_follow[] = {[UNIT_YEAR] = "MONTH",
                                             [UNIT_DAY] = "HOUR, MINUTE or SECOND",
                                             [UNIT_HOUR] = "MINUTE or SECOND",
                                             [UNIT_MINUTE] = "SECOND",
                                             [UNIT_SECOND] = NULL};
    enum interval_unit first, last;
    if (!parse_unit(p, UNIT_YEAR, UNIT_SECOND, "the units of the INTERVAL, such as DAY TO SECOND", &first)) return NULL;
    if (!may_follow[first] || !take_keyword(p, "TO")) return type_interval(p->arena, first, first);
    if (!parse_unit(p, first + 1, first == UNIT_YEAR ? UNIT_MONTH : UNIT_SECOND, may_follow[first], &last)) return NULL;
    return type_interval(p->arena, first, last);
}

static bool parse_quoted_name(struct parser *p, const char **name) {
    const char *start = peek(p), *at = start + 1;
    struct buffer text = {.arena = p->arena};
    for (; *at != '`' || at[1] == '`'; at += *at == '`' ? 2 : 1) {
        if (!*at) return error_at(p->err, pos_of(p, start), "this backquote is never closed");
        buffer_append_char(&text, *at);
    }
    move_to(p, at + 1);
    *name = buffer_text(&text);
    return true;
}

static bool parse_name(struct parser *p, const char **name) {
    const char *at = peek(p);
    if (*at == '`') return parse_quoted_name(p, name);
    if (*at == '"' || *at == '\'')
        return error_at(p->err, pos_of(p, at), "a column name is quoted with backquotes, as in `my column`");
    size_t length = word_length(at), meant = strcspn(at, " \t\r\n:,<>()`");
    if (meant > length && peek(&(struct parser){p->source, (size_t)(at - p->source.text) + length}) == at + length)
        return error_at(p->err, pos_of(p, at), "a column name with '%c' in it needs backquotes: `%.*s`", at[length],
                        (int)MIN(meant, 200), at);
    if (length == 0) return expected(p, "a column name");
    *name = arena_strndup(p->arena, at, length);
    move_to(p, at + length);
    return true;
}

static bool skip_comment_text(struct parser *p) {
    const char *start = peek(p), *at = start + 1;
    if (*start != '\'' && *start != '"') return expected(p, "the comment's text in quotes");
    for (; *at != *start || at[1] == *start; at += *at == *start || (*at == '\\' && at[1]) ? 2 : 1)
        if (!*at) return error_at(p->err, pos_of(p, start), "this quote is never closed");
    move_to(p, at + 1);
    return true;
}

static const struct type *parse_type(struct parser *p);

static bool parse_field(struct parser *p, struct field *field) {
    if (!parse_name(p, &field->name)) return false;
    take(p, ':');
    if (!is_identifier_byte(*peek(p))) return expected(p, arena_printf(p->arena, "the type of '%s'", field->name));
    field->type = parse_type(p);
    if (!field->type) return false;
    for (;;) {
        if (take_keyword(p, "NOT")) {
            if (!take_keyword(p, "NULL")) return expected(p, "NULL after NOT");
        } else if (take_keyword(p, "COMMENT")) {
            if (!skip_comment_text(p)) return false;
        } else {
            return true;
        }
    }
}

static const struct type *parse_fields(struct parser *p) {
    struct field *fields = NULL;
    size_t count = 0;
    do {
        const char *start = peek(p);
        struct field field = {0};
        if (!parse_field(p, &field)) return NULL;
        for (size_t i = 0; i < count; i++) {
            if (!name_equal(fields[i].name, field.name)) continue;
            error_at(p->err, pos_of(p, start), "the column '%s' is declared twice%s", field.name,
                     strcmp(fields[i].name, field.name) != 0 ? " (names ignore letter case)" : "");
            return NULL;
        }
        ARENA_PUSH(p->arena, fields, count, field);
    } while (take(p, ','));
    return type_struct(p->arena, fields, count);
}

static const struct type *parse_array(struct parser *p) {
    if (!require(p, '<', "'<' and the type of the elements, as in ARRAY<STRING>")) return NULL;
    const struct type *element = parse_type(p);
    return element && require(p, '>', "'>' to close the ARRAY") ? type_array(p->arena, element) : NULL;
}

static const struct type *parse_map(struct parser *p) {
    if (!require(p, '<', "'<' and the types of keys and values, as in MAP<STRING, INT>")) return NULL;
    const struct type *key = parse_type(p);
    if (!key || !require(p, ',', "',' and the type of the MAP's values")) return NULL;
    const struct type *value = parse_type(p);
    return value && require(p, '>', "'>' to close the MAP") ? type_map(p->arena, key, value) : NULL;
}

static const struct type *parse_struct(struct parser *p) {
    if (!require(p, '<', "'<' and the fields, as in STRUCT<a: INT, b: STRING>")) return NULL;
    if (take(p, '>')) return type_struct(p->arena, NULL, 0);
    const struct type *type = parse_fields(p);
    return type && require(p, '>', "',' or '>' to close the STRUCT") ? type : NULL;
}

static bool unknown_type(struct parser *p) {
    const char *at = peek(p);
    size_t length = word_length(at);
    if (length == 0) return expected(p, "a type");
    struct suggestion suggestion = {.wanted = arena_strndup(p->arena, at, utf8_offset((struct str){at, length}, 60))};
    for (size_t i = 0; i < COUNT_OF(type_words); i++) suggestion_offer(&suggestion, type_words[i].name);
    for (size_t i = 0; i < COUNT_OF(foreign_words); i++)
        if (strcasecmp(suggestion.wanted, foreign_words[i][0]) == 0) suggestion.best = foreign_words[i][1];
    return error_at(p->err, pos_of(p, at), "unknown type '%s'%s", suggestion.wanted,
                    suggestion.best ? suggestion_hint(&suggestion)
                                    : "; the types are STRING, BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, "
                                      "DECIMAL(p,s), BINARY, DATE, TIMESTAMP, TIMESTAMP_NTZ, ARRAY, MAP and STRUCT");
}

static const struct type_word *take_type_word(struct parser *p) {
    for (size_t i = 0; i < COUNT_OF(type_words); i++)
        if (take_keyword(p, type_words[i].name)) return &type_words[i];
    return NULL;
}

static const struct type *parse_nested(struct parser *p, const char *start,
                                       const struct type *(*parse)(struct parser *)) {
    if (p->depth == DDL_MAX_DEPTH) {
        error_at(p->err, pos_of(p, start), "types may nest at most %d deep", DDL_MAX_DEPTH);
        return NULL;
    }
    p->depth++;
    const struct type *type = parse(p);
    p->depth--;
    return type;
}

/* The n of VARCHAR(n), which Spark too ignores outside its tables. */
static bool skip_length(struct parser *p) {
    int length;
    return !take(p, '(') || (parse_number(p, "the length", 0, INT32_MAX, &length) && require(p, ')', "')'"));
}

static const struct type *parse_type(struct parser *p) {
    const char *start = peek(p);
    const struct type_word *word = take_type_word(p);
    if (!word) {
        unknown_type(p);
        return NULL;
    }
    switch (word->id) {
    case TYPE_DECIMAL: return parse_decimal(p);
    case TYPE_INTERVAL_TIME: return parse_interval(p);
    case TYPE_ARRAY: return parse_nested(p, start, parse_array);
    case TYPE_MAP: return parse_nested(p, start, parse_map);
    case TYPE_STRUCT: return parse_nested(p, start, parse_struct);
    default: return !word->has_length || skip_length(p) ? type_of(word->id) : NULL;
    }
}

static const struct type *at_end(struct parser *p, const struct type *type, const char *what) {
    return type && (!*peek(p) || expected(p, what)) ? type : NULL;
}

const struct type *ddl_parse_type(struct snippet text, struct arena *arena, struct error *err) {
    struct parser p = {.source = text, .arena = arena, .err = err};
    return at_end(&p, parse_type(&p), "nothing after the type");
}

const struct type *ddl_parse_schema(struct snippet text, struct arena *arena, struct error *err) {
    text = sql_quote_variables(text, SQL_SPARK, arena);
    struct parser p = {.source = text, .arena = arena, .err = err}, ahead = p;
    if (take_keyword(&ahead, "STRUCT") && take(&ahead, '<')) return ddl_parse_type(text, arena, err);
    return at_end(&p, parse_fields(&p), "',' before the next column");
}

const struct type *ddl_parse_type_or_schema(struct snippet text, struct arena *arena, struct error *err) {
    const struct type *type = ddl_parse_type(text, arena, err);
    if (type) return type;
    /* A column may be named like a type, but no bracket follows a column's name. */
    struct parser ahead = {.source = text};
    move_to(&ahead, peek(&ahead) + word_length(peek(&ahead)));
    return strchr("<(", *peek(&ahead)) ? NULL : ddl_parse_schema(text, arena, err);
}

const struct type *ddl_parse_type_at(struct snippet text, size_t *offset, struct arena *arena, struct error *err) {
    struct parser p = {.source = text, .at = *offset, .arena = arena, .err = err};
    const struct type *type = parse_type(&p);
    if (type) *offset = p.at;
    return type;
}

static void append_type(struct buffer *out, const struct type *type);

static void append_name(struct buffer *out, const char *name) {
    if (*name && !is_digit(*name) && !name[word_length(name)] && utf8_is_ascii(str_of(name)))
        buffer_append_text(out, name);
    else
        buffer_append_quoted(out, name, '`');
}

static void append_fields(struct buffer *out, const struct type *type, const char *after_name) {
    for (size_t i = 0; i < type->field_count; i++) {
        if (i) buffer_append_text(out, ", ");
        if (type->id == TYPE_STRUCT) {
            append_name(out, type->fields[i].name);
            buffer_append_text(out, after_name);
        }
        append_type(out, type->fields[i].type);
    }
}

static void append_type(struct buffer *out, const struct type *type) {
    if (type->id == TYPE_INTERVAL_TIME || type->id == TYPE_INTERVAL_MONTH) {
        buffer_printf(out, "INTERVAL %s", interval_unit_name(type->first_unit));
        if (type->last_unit != type->first_unit) buffer_printf(out, " TO %s", interval_unit_name(type->last_unit));
        return;
    }
    const struct type_word *word = type_words;
    while (word->id != type->id) word++;
    buffer_append_text(out, word->name);
    if (type->id == TYPE_DECIMAL) buffer_printf(out, "(%d,%d)", type->precision, type->scale);
    if (!type_is_nested(type)) return;
    buffer_append_char(out, '<');
    append_fields(out, type, ": ");
    buffer_append_char(out, '>');
}

const char *ddl_type_text(struct arena *arena, const struct type *type) {
    struct buffer out = {.arena = arena};
    append_type(&out, type);
    return buffer_text(&out);
}

const char *ddl_schema_text(struct arena *arena, const struct type *schema) {
    if (schema->field_count == 0) return ddl_type_text(arena, schema);
    struct buffer out = {.arena = arena};
    append_fields(&out, schema, " ");
    return buffer_text(&out);
}
