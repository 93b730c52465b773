/* Reading JSON text that has no schema. */
#include "engine/expr/functions/collection.h"
#include "engine/expr/functions/text.h"

#include "core/json/json_read.h"
#include "core/text/number_text.h"

enum step_kind { STEP_END, STEP_KEY, STEP_INDEX, STEP_EVERY };

struct step {
    enum step_kind kind;
    struct str key;
    int64_t index;
};

/* Reads .key, ['key'], [1] or [*] and returns its end, or NULL. The text ends in a NUL. */
static const char *read_step(const char *at, struct step *step) {
    if (strncmp(at, "[*]", 3) == 0) {
        step->kind = STEP_EVERY;
        return at + 3;
    }
    bool quoted = strncmp(at, "['", 2) == 0;
    if (quoted || *at == '.') {
        at += 1 + quoted;
        *step = (struct step){STEP_KEY, {at, strcspn(at, quoted ? "'" : ".[")}};
        at += step->key.length;
        if (!step->key.length || *step->key.data == '*') return NULL; /* Spark's wildcard for keys never matches. */
        return !quoted ? at : strncmp(at, "']", 2) == 0 ? at + 2 : NULL;
    }
    if (*at++ != '[') return NULL;
    struct str digits = {at, strspn(at, "0123456789")};
    step->kind = STEP_INDEX;
    return at[digits.length] == ']' && int64_parse(digits, &step->index) ? at + digits.length + 1 : NULL;
}

/* The steps up to a STEP_END, or NULL for a path that can match nothing. */
static const struct step *read_path(struct arena *arena, struct str path) {
    const char *at = arena_strndup(arena, path.data, path.length);
    struct step *steps = NULL;
    size_t count = 0;
    if (*at++ != '$') return NULL;
    while (*at) {
        struct step step = {0};
        if (!(at = read_step(at, &step))) return NULL;
        ARENA_PUSH(arena, steps, count, step);
    }
    ARENA_PUSH(arena, steps, count, (struct step){STEP_END});
    return steps;
}

/* A string found alone loses its quotes; under [*][*], arrays that are found are spliced. */
enum style { BARE, QUOTED, SPLICED };

static void separate(struct buffer *out) {
    if (out->length && out->data[out->length - 1] != '[') buffer_append_char(out, ',');
}

static bool follow(struct buffer *out, struct str value, const struct step *path, enum style style);

static size_t follow_each(struct buffer *out, struct str array, const struct step *path, enum style style) {
    size_t found = 0;
    for (struct str key, element; json_next(out->arena, &array, &key, &element);)
        found += follow(out, element, path, style);
    return found;
}

/* The outermost [*] gives a single match without brackets. */
static bool follow_every(struct buffer *out, struct str array, const struct step *path, enum style style) {
    bool twice = path[1].kind == STEP_EVERY, bracketed = twice || style == QUOTED;
    struct buffer matches = {.arena = out->arena};
    size_t found = follow_each(&matches, array, path + 1 + twice, twice || style == SPLICED ? SPLICED : QUOTED);
    if (!found && !bracketed) return false;
    separate(out);
    buffer_printf(out, bracketed || found > 1 ? "[%.*s]" : "%.*s", STR_ARGS(buffer_str(&matches)));
    return found > 0;
}

/* Appends what the path finds in the value, and says whether it found anything. */
static bool follow(struct buffer *out, struct str value, const struct step *path, enum style style) {
    enum json_kind kind = json_kind_of(value);
    if (path->kind == STEP_END) {
        if (kind == JSON_ARRAY && style == SPLICED) return follow_each(out, value, path, style) > 0;
        separate(out);
        buffer_append_str(out,
                          (kind == JSON_STRING && style == BARE ? json_string_text : json_compact)(out->arena, value));
        return true;
    }
    if (kind != (path->kind == STEP_KEY ? JSON_OBJECT : JSON_ARRAY)) return false;
    if (path->kind == STEP_EVERY) return follow_every(out, value, path, style);
    struct str key, member;
    for (int64_t index = 0; json_next(out->arena, &value, &key, &member); index++) {
        if (path->kind == STEP_INDEX && index == path->index)
            return follow(out, member, path + 1, path[1].kind == STEP_EVERY ? QUOTED : style);
        if (path->kind == STEP_KEY && str_equal(key, path->key) && json_kind_of(member) != JSON_NULL &&
            follow(out, member, path + 1, style))
            return true;
    }
    return false;
}

static void get_json_object(const struct call *call, uint32_t row) {
    const struct step *path =
        call->expr->prepared ? call->expr->prepared : read_path(call->arena, arg_str(call, 1, row));
    struct buffer out = {.arena = call->arena};
    struct str document;
    if (path && json_parse(call->arena, arg_str(call, 0, row), &document) && follow(&out, document, path, BARE))
        column_set_str(call->out, row, buffer_str(&out));
}

static bool bind_path(struct binding *binding) {
    const struct expr *path = binding->expr->args[1];
    if (expr_is_constant(path)) binding->expr->prepared = read_path(binding->arena, path->value->str[0]);
    return true;
}

/* The variant is the kind of document. */
static void list_members(const struct call *call, uint32_t row) {
    struct str rest, key, member;
    if (!json_parse(call->arena, arg_str(call, 0, row), &rest) || (int)json_kind_of(rest) != call_variant(call)) return;
    call->out->valid[row] = 1;
    while (json_next(call->arena, &rest, &key, &member)) {
        if (call_variant(call) == JSON_OBJECT)
            result_add_str(call, row, key);
        else
            call->out->i64[row]++;
    }
}

static const struct function functions[] = {
    {"get_json_object",
     "json STRING, path STRING -> STRING",
     "What a path such as `$.a[0].b` or `$.a[*].b` finds, or null.",
     {get_json_object},
     bind_path},
    {"json_array_length", "json STRING -> INT", "Null when it is no array.", {list_members, .variant = JSON_ARRAY}},
    {"json_object_keys",
     "json STRING -> ARRAY<STRING>",
     "Null when it is no object.",
     {list_members, .variant = JSON_OBJECT}},
    {0},
};

const struct function_family json_path_functions = {"JSON without a schema", functions};
