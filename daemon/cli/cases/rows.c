#include "daemon/cli/cases/rows.h"

#include "connectors/common/formats/format.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/suggest.h"

#include <math.h>
#include <stdlib.h>

#define ROWS_SHOWN 20

static bool is_bare_json(const char *text, struct arena *arena) {
    struct str value;
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) return true;
    return !text[strspn(text, "-+.0123456789eE")] && json_parse(arena, str_of(text), &value) &&
           value.length == strlen(text);
}

static void append_as_json(struct buffer *out, const struct node *node) {
    if (node->kind == NODE_NULL) {
        buffer_append_text(out, "null");
    } else if (node->kind == NODE_SCALAR && !node->quoted && is_bare_json(node->scalar.text, out->arena)) {
        buffer_append_text(out, node->scalar.text);
    } else if (node->kind == NODE_SCALAR) {
        json_append_string(out, str_of(node->scalar.text));
    } else {
        buffer_append_char(out, node->kind == NODE_MAP ? '{' : '[');
        for (size_t i = 0; i < node->count; i++) {
            if (i) buffer_append_char(out, ',');
            if (node->kind == NODE_MAP) json_append_string(out, str_of(node->entries[i].key->scalar.text));
            if (node->kind == NODE_MAP) buffer_append_char(out, ':');
            append_as_json(out, node->entries[i].value);
        }
        buffer_append_char(out, node->kind == NODE_MAP ? '}' : ']');
    }
}

static bool add_row(struct rows *rows, struct str text, struct arena *arena) {
    struct str row;
    if (!json_parse(arena, text, &row) || json_kind_of(row) != JSON_OBJECT) return false;
    ARENA_PUSH(arena, rows->items, rows->count, row);
    return true;
}

bool rows_from_node(const struct node *node, struct arena *arena, struct rows *rows, struct error *err) {
    if (node->kind == NODE_MAP)
        return error_at(err, node->pos, "rows are a list, or JSON lines; put '- ' before each row");
    for (size_t i = 0; i < node->count; i++) {
        struct buffer json = {.arena = arena};
        append_as_json(&json, node->entries[i].value);
        if (!add_row(rows, buffer_str(&json), arena))
            return error_at(err, node->entries[i].value->pos,
                            "a row is a mapping of columns to values, such as {id: 1}");
    }
    if (node->kind != NODE_SCALAR) return true;
    for (struct str rest = str_of(node->scalar.text), line; str_take_line(&rest, &line);)
        if (line.length && !add_row(rows, line, arena))
            return error_at(err, snippet_pos(node->scalar, (size_t)(line.data - node->scalar.text)),
                            "this line is no JSON object; bad input for a source goes under `records`");
    return true;
}

void rows_add_captured(struct rows *rows, const struct captured_batch *batch, struct arena *arena) {
    for (struct str rest = buffer_str(&batch->lines), line; str_take_line(&rest, &line);) add_row(rows, line, arena);
}

struct rows rows_of_capture(const struct capture *capture, struct arena *arena) {
    struct rows rows = {0};
    for (size_t i = capture_first_batch(capture); i < capture->batch_count; i++)
        rows_add_captured(&rows, &capture->batches[i], arena);
    return rows;
}

struct str row_member(struct str object, struct str wanted, struct arena *arena) {
    for (struct str key, value; json_next(arena, &object, &key, &value);)
        if (str_equal(key, wanted)) return value;
    return STR("");
}

/* Its sign, its significant digits and its power of ten, so that equal numbers have equal text. */
static const char *exact_number(const char *text, struct arena *arena) {
    struct buffer digits = {.arena = arena};
    const char *at = text + (*text == '-'), *end = at + strcspn(at, "eE"), *point = memchr(at, '.', (size_t)(end - at));
    long long power =
        (*end ? MAX(MIN(strtoll(end + 1, NULL, 10), INT32_MAX), INT32_MIN) : 0) - (point ? end - point - 1 : 0);
    for (; at < end; at++)
        if (*at != '.' && (digits.length || *at != '0')) buffer_append_char(&digits, *at);
    for (; digits.length && digits.data[digits.length - 1] == '0'; digits.length--) power++;
    return digits.length ? arena_printf(arena, "%s%se%lld", *text == '-' ? "-" : "", buffer_text(&digits), power) : "0";
}

static bool same_number(const char *a, const char *b, bool exact, struct arena *arena) {
    bool whole = !strpbrk(a, ".eE");
    if (whole != !strpbrk(b, ".eE")) return false;
    if (whole || exact) return strcmp(exact_number(a, arena), exact_number(b, arena)) == 0;
    double x = strtod(a, NULL), y = strtod(b, NULL);
    return isfinite(x - y) && fabs(x - y) <= fmax(1e-12 * fmax(fabs(x), fabs(y)), 1e-14);
}

static size_t member_count(struct str value, struct arena *arena) {
    size_t count = 0;
    for (struct str key, item; json_next(arena, &value, &key, &item);) count++;
    return count;
}

static bool same_objects(struct str a, struct str b, bool exact, const struct type *schema, struct arena *arena) {
    for (struct str rest = a, key, value; json_next(arena, &rest, &key, &value);) {
        int field = schema ? type_find_field(schema, arena_strndup(arena, key.data, key.length)) : -1;
        bool has_decimal = field >= 0 && type_contains(schema->fields[field].type, TYPE_DECIMAL);
        if (!json_same(value, row_member(b, key, arena), exact || has_decimal, arena)) return false;
    }
    return member_count(a, arena) == member_count(b, arena);
}

bool json_same(struct str a, struct str b, bool exact, struct arena *arena) {
    if (str_equal(a, b)) return true;
    if (!a.length || !b.length || json_kind_of(a) != json_kind_of(b)) return false;
    struct str key, x, y;
    switch (json_kind_of(a)) {
    case JSON_NUMBER:
        return same_number(arena_strndup(arena, a.data, a.length), arena_strndup(arena, b.data, b.length), exact,
                           arena);
    case JSON_STRING: return str_equal(json_string_text(arena, a), json_string_text(arena, b));
    case JSON_OBJECT: return same_objects(a, b, exact, NULL, arena);
    case JSON_ARRAY:
        if (member_count(a, arena) != member_count(b, arena)) return false;
        while (json_next(arena, &a, &key, &x) && json_next(arena, &b, &key, &y))
            if (!json_same(x, y, exact, arena)) return false;
        return true;
    default: return false;
    }
}

static bool mark_named(struct str row, const struct type *schema, bool *named, struct pos pos, struct arena *arena,
                       struct error *err) {
    for (struct str key, value; json_next(arena, &row, &key, &value);) {
        struct suggestion suggestion = {.wanted = arena_strndup(arena, key.data, key.length)};
        struct buffer all = {.arena = arena};
        size_t i = 0;
        for (; i < schema->field_count && strcmp(schema->fields[i].name, suggestion.wanted) != 0; i++) {
            suggestion_offer(&suggestion, schema->fields[i].name);
            buffer_printf(&all, "%s%s", i ? ", " : "; it has ", schema->fields[i].name);
        }
        if (i == schema->field_count)
            return error_at(err, pos, "the sink has no column '%s'%s", suggestion.wanted,
                            suggestion.best ? suggestion_hint(&suggestion) : buffer_text(&all));
        named[i] = true;
    }
    return true;
}

static void respell(struct str *row, const struct type *type, const struct capture *capture, struct arena *arena,
                    const char **problem) {
    struct json_reader *reader = json_reader_new(arena, type, &(struct json_read_options){capture->zone});
    struct column *column = column_new(arena, type, 1);
    if (json_read(reader, *row, column, 0) != JSON_READ) {
        *problem = json_reader_problem(reader);
        return;
    }
    if (json_reader_met_unknown_key(reader)) *problem = "it has a field that its STRUCT lacks";
    struct buffer json = {.arena = arena};
    json_append_value(&json, column, 0, (struct json_style){.zone = capture->zone});
    json_parse(arena, buffer_str(&json), row);
}

static struct str narrowed(struct str row, const struct type *type, struct arena *arena) {
    struct buffer json = {.arena = arena};
    buffer_append_char(&json, '{');
    for (size_t i = 0; i < type->field_count; i++) {
        if (i) buffer_append_char(&json, ',');
        json_append_string(&json, str_of(type->fields[i].name));
        struct str value = row_member(row, str_of(type->fields[i].name), arena);
        buffer_printf(&json, ":%.*s", STR_ARGS(value));
    }
    buffer_append_char(&json, '}');
    json_parse(arena, buffer_str(&json), &row);
    return row;
}

bool rows_align(struct rows *want, struct rows *got, const struct capture *capture, struct pos pos, struct arena *arena,
                struct error *err) {
    const struct type *schema = capture->schema;
    bool *named = ARENA_ARRAY(arena, bool, schema->field_count);
    for (size_t i = 0; i < want->count; i++)
        if (!mark_named(want->items[i], schema, named, pos, arena, err)) return false;
    const struct type *type = schema_subset(arena, schema, named);
    if (!type->field_count) type = schema;

    for (size_t i = 0; i < want->count; i++) {
        const char *problem = NULL;
        /* JSON has no spelling of an interval to read, so those are compared as they are written. */
        if (!type_contains(type, TYPE_INTERVAL_TIME) && !type_contains(type, TYPE_INTERVAL_MONTH))
            respell(&want->items[i], type, capture, arena, &problem);
        if (problem) return error_at(err, pos, "expected row %zu can never come out: %s", i + 1, problem);
    }
    for (size_t i = 0; i < got->count; i++) got->items[i] = narrowed(got->items[i], type, arena);
    return true;
}

static void append_unmatched(struct buffer *diff, char sign, struct rows rows, const bool *matched) {
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++)
        if (!matched[i] && count++ < ROWS_SHOWN) buffer_printf(diff, "    %c %.*s\n", sign, STR_ARGS(rows.items[i]));
    if (count > ROWS_SHOWN) buffer_printf(diff, "    %c and %zu more\n", sign, count - ROWS_SHOWN);
}

bool rows_differ(struct rows want, struct rows got, bool ordered, const struct type *schema, struct buffer *diff) {
    AUTO_ARENA struct arena *arena = arena_new();
    bool *found = ARENA_ARRAY(arena, bool, want.count + 1), *expected = ARENA_ARRAY(arena, bool, got.count + 1);
    size_t matches = 0, misplaced = SIZE_MAX, mark = arena_used(arena);
    for (size_t i = 0; i < want.count; i++) {
        for (size_t j = 0; j < got.count && !found[i]; j++) {
            if (expected[j]) continue;
            found[i] = expected[j] = same_objects(want.items[i], got.items[j], false, schema, arena);
            if (found[i] && i != j) misplaced = MIN(misplaced, i);
            arena_rewind(arena, mark);
        }
        matches += found[i];
    }
    if (matches < want.count || matches < got.count) {
        buffer_printf(diff, "%zu missing (-), %zu unexpected (+), %zu as expected\n", want.count - matches,
                      got.count - matches, matches);
        append_unmatched(diff, '-', want, found);
        append_unmatched(diff, '+', got, expected);
        return true;
    }
    if (!ordered || misplaced == SIZE_MAX) return false;
    buffer_printf(diff, "the rows are out of order, from row %zu\n    - %.*s\n    + %.*s\n", misplaced + 1,
                  STR_ARGS(want.items[misplaced]), STR_ARGS(got.items[misplaced]));
    return true;
}
