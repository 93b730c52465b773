/* Typed values from and to JSON and CSV text. */
#include "engine/expr/functions/text.h"

#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "core/text/number_text.h"
#include "core/time/time_pattern.h"
#include "core/values/value_read.h"

#include <strings.h>

struct settings {
    struct value_rules rules;
    bool fails; /* On a malformed record. */
    bool keeps_nulls;
    const struct time_pattern *written[2]; /* As `patterns` of a json_style. */
    struct str separator, null_text;
    char quote, escape;
};

static bool set_spelling(struct binding *binding, struct settings *settings, bool is_date, const char *value) {
    struct error *err = binding->binder->err;
    const struct time_spelling **read = is_date ? &settings->rules.date : &settings->rules.timestamp;
    if (ast_is_call(binding->ast, "to_json"))
        settings->written[is_date] = time_pattern_compile(snippet_of(value), PATTERN_FORMAT, binding->arena, err);
    else
        *read = time_spelling_parse(snippet_of(value), binding->arena, err);
    if (!*read && !settings->written[is_date]) err->pos = binding->ast->pos;
    return *read || settings->written[is_date];
}

static bool set_option(struct binding *binding, struct settings *settings, struct str name, const char *value) {
    struct str text = str_of(value);
    bool is_date = str_is_word(name, "dateFormat");
    if (is_date || str_is_word(name, "timestampFormat")) return set_spelling(binding, settings, is_date, value);
    bool valid = true;
    if (str_is_word(name, "mode")) {
        settings->fails = str_is_word(text, "FAILFAST");
        valid = settings->fails || str_is_word(text, "PERMISSIVE");
    } else if (str_is_word(name, "timeZone")) {
        settings->rules.zone = time_zone_find(text);
        valid = settings->rules.zone != NULL;
    } else if (str_is_word(name, "ignoreNullFields")) {
        settings->keeps_nulls = str_is_word(text, "false");
        valid = settings->keeps_nulls || str_is_word(text, "true");
    } else if (str_is_word(name, "nullValue")) {
        settings->null_text = text;
    } else if (str_is_word(name, "quote") || str_is_word(name, "escape")) {
        *(str_is_word(name, "quote") ? &settings->quote : &settings->escape) = *value;
        valid = text.length == 1;
    } else {
        settings->separator = strcmp(value, "\\t") == 0 ? STR("\t") : text;
        valid = text.length > 0;
    }
    return valid || binding_error(binding, "option %.*s cannot be '%s'", STR_ARGS(name), value);
}

/* Reads the map of options at `arg`, if there is one, into `prepared`. `known` is a list with ", " between. */
static bool bind_options(struct binding *binding, size_t arg, const char *known) {
    struct arena *arena = binding->arena;
    struct settings *settings = ARENA_NEW(arena, struct settings);
    *settings = (struct settings){
        {binding->expr->zone, .like_spark = true}, .separator = STR(","), .quote = '"', .escape = '\\'};
    binding->expr->prepared = settings;
    if (arg >= binding->expr->arg_count) return true;
    const struct expr *options = binding->expr->args[arg];
    if (!expr_is_constant(options)) return binding_error(binding, "the options must be a constant map");
    const struct column *sides = options->value->children;
    struct span span = options->value->spans[0];
    for (uint32_t slot = span.start; slot < span.start + span.count; slot++) {
        struct str name = sides[0].str[slot];
        if (!strcasestr(arena_printf(arena, " %s,", known), arena_printf(arena, " %.*s,", STR_ARGS(name))))
            return binding_error(binding, "unknown option '%.*s'; the options are %s", STR_ARGS(name), known);
        if (!set_option(binding, settings, name, arena_printf(arena, "%.*s", STR_ARGS(sides[1].str[slot]))))
            return false;
    }
    return true;
}

static bool bind_schema(struct binding *binding) {
    const char *text = binding_constant_text(binding, 1, "the schema");
    if (!text) return false;
    struct error *err = binding->binder->err;
    binding->expr->type = ddl_parse_type_or_schema(snippet_of(text), binding->arena, err);
    if (!binding->expr->type) {
        err->pos = binding->expr->args[1]->pos;
        return error_prefix(err, "in the schema");
    }
    return type_is_nested(binding->expr->type) ||
           binding_error(binding, "the schema must list columns, or be an ARRAY or a MAP,");
}

static void fail_malformed(const struct call *call, uint32_t row, const char *problem) {
    if (call->expr->near_secret) problem = NULL; /* It quotes a value. */
    call_fail(call, row, "MALFORMED_RECORD_IN_PARSING", problem, "%s does not fit the schema", arg_shown(call, 0, row));
}

static void from_json(const struct call *call) {
    const struct settings *settings = call->expr->prepared;
    struct json_read_options options = {.lenient = !settings->fails, .rules = &settings->rules};
    struct json_reader *reader = json_reader_new(call->arena, call->expr->type, &options);
    FOR_EACH_ROW (row, call->rows) {
        enum json_outcome outcome = json_read(reader, arg_str(call, 0, row), call->out, row);
        if (outcome == JSON_READ || outcome == JSON_BLANK) continue;
        if (settings->fails)
            fail_malformed(call, row, json_reader_problem(reader));
        else
            call->out->valid[row] = call->expr->type->id == TYPE_STRUCT;
    }
}

static bool bind_from_json(struct binding *binding) {
    return bind_schema(binding) && bind_options(binding, 2, "mode, timestampFormat, dateFormat, timeZone");
}

static void to_json(const struct call *call, uint32_t row) {
    const struct settings *settings = call->expr->prepared;
    struct buffer out = {.arena = call->arena};
    json_append_value(&out, call->args[0].column, arg_slot(call, 0, row),
                      (struct json_style){settings->rules.zone, .like_spark = true,
                                          .keeps_nulls = settings->keeps_nulls, .patterns = settings->written});
    column_set_str(call->out, row, buffer_str(&out));
}

static bool bind_to_json(struct binding *binding) {
    if (!type_is_nested(binding_type(binding, 0)))
        return binding_error(binding, "expected a struct, an array or a map, not %s,",
                             type_name(binding->arena, binding_type(binding, 0)));
    return bind_options(binding, 1, "ignoreNullFields, timestampFormat, dateFormat, timeZone");
}

/* The contents of the quoted cell at `*at`, which moves past its closing quote. */
static struct str read_quoted(struct arena *arena, const struct settings *settings, const char **at, const char *end) {
    struct buffer cell = {.arena = arena};
    const char *next = *at + 1;
    for (; next < end; next++) {
        if (*next == settings->escape && next + 1 < end && (next[1] == settings->quote || next[1] == settings->escape))
            next++;
        else if (*next == settings->quote)
            break;
        buffer_append_char(&cell, *next);
    }
    *at = MIN(next + 1, end);
    return buffer_str(&cell);
}

/* Takes a cell off `rest`, whose data is NULL after the last. One that goes on after its quotes is taken as it is. */
static struct str next_cell(struct arena *arena, const struct settings *settings, struct str *rest) {
    const char *start = rest->data, *at = start, *end = str_end(*rest);
    struct str quoted = at < end && *at == settings->quote ? read_quoted(arena, settings, &at, end) : (struct str){0};
    const char *separator = text_find(at, end, settings->separator), *stop = separator ? separator : end;
    *rest = separator ? str_between(separator + settings->separator.length, end) : (struct str){0};
    return at == stop ? quoted : str_between(start, stop);
}

static void from_csv(const struct call *call, uint32_t row) {
    const struct settings *settings = call->expr->prepared;
    struct str rest = arg_str(call, 0, row);
    size_t count = 0;
    bool fits = true;
    call->out->valid[row] = 1;
    for (; rest.data && count < call->expr->type->field_count; count++) {
        struct str cell = next_cell(call->arena, settings, &rest);
        struct column *field = &call->out->children[count];
        if (!cell.length || str_equal(cell, settings->null_text)) continue;
        /* Unlike a source, Spark allows no space around an integer. */
        bool spaced = type_is_integer(field->type) && str_trim_blanks(cell).length != cell.length;
        fits &= !spaced && value_read_text(&settings->rules, cell, field, row);
    }
    if (settings->fails && (!fits || rest.data || count < call->expr->type->field_count))
        fail_malformed(call, row, NULL);
}

static bool bind_from_csv(struct binding *binding) {
    if (!bind_schema(binding)) return false;
    const struct type *type = binding->expr->type;
    for (size_t i = 0; i < type->field_count; i++)
        if (type->id != TYPE_STRUCT || type_is_nested(type->fields[i].type))
            return binding_error(binding, "CSV cannot hold a nested type");
    return bind_options(binding, 2,
                        "mode, sep, delimiter, quote, escape, nullValue, timestampFormat, dateFormat, timeZone");
}

static const struct function functions[] = {
    {"from_json",
     "json STRING, schema STRING, [options MAP<STRING,STRING>] -> as the schema",
     "What does not fit is null. Options: mode, timestampFormat, dateFormat, timeZone.",
     {.loop = from_json},
     bind_from_json},
    {"to_json",
     "x ANY, [options MAP<STRING,STRING>] -> STRING",
     "Of a struct, an array or a map. Options: ignoreNullFields, timestampFormat, dateFormat, timeZone.",
     {to_json},
     bind_to_json},
    {"from_csv",
     "line STRING, schema STRING, [options MAP<STRING,STRING>] -> a struct",
     "With the options of from_json, and sep, quote, escape and nullValue.",
     {from_csv},
     bind_from_csv},
    {0},
};

const struct function_family record_text_functions = {"JSON and CSV", functions};
