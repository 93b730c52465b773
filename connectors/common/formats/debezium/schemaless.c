#include "connectors/common/formats/debezium/schemaless.h"

#include "connectors/common/formats/debezium/connect_values.h"
#include "connectors/common/formats/debezium/typed_rows.h"
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/notices.h"
#include "connectors/common/formats/records/json_members.h"
#include "connectors/common/formats/records/records.h"
#include "core/data/unavailable.h"
#include "core/json/json_read.h"
#include "core/text/base64.h"
#include "core/text/ddl.h"
#include "core/text/decimal.h"
#include "core/text/number_text.h"
#include "core/time/time_text.h"

#include <inttypes.h>

struct rewriter {
    const struct decoder *decoder;
    struct arena *arena;
    struct buffer out;
    const char *copied; /* The row up to here is in `out`. */
    const char *problem;
    bool has_scale_notice;
};

/* Where a value is going. */
struct target {
    const struct type *type; /* VOID where the schema has none. */
    const struct value_rules *rules;
    const struct target *parent; /* NULL for the row. */
    const char *name;            /* NULL for an element. */
};

static const char *path_of(struct arena *arena, const struct target *target) {
    if (!target->parent) return "";
    const char *parent = path_of(arena, target->parent);
    return target->name ? outline_path(arena, parent, target->name) : parent;
}

static void replace(struct rewriter *rewriter, struct str value, struct str text, bool in_quotes) {
    buffer_append(&rewriter->out, rewriter->copied, (size_t)(value.data - rewriter->copied));
    buffer_append(&rewriter->out, "\"", in_quotes);
    buffer_append(&rewriter->out, text.data, text.length);
    buffer_append(&rewriter->out, "\"", in_quotes);
    rewriter->copied = value.data + value.length;
}

/* Decimals */

/* Empty unless it is base64 as Connect writes it, with its padding. */
static struct str decimal_of_base64(struct arena *arena, struct str text, int64_t scale) {
    char *bytes = arena_alloc(arena, base64_decoded_max_size(text.length));
    const char *end = text.length % 4 || str_equal(text, STR("Infinity")) ? NULL : base64_decode(bytes, text);
    size_t length = end ? (size_t)(end - bytes) : 0;
    if (base64_encoded_size(length) != text.length) return (struct str){0};
    return connect_decimal_text(arena, (struct str){bytes, length}, scale);
}

static bool is_all_digits(struct str text) {
    for (size_t i = 0; i < text.length; i++)
        if (!is_digit(text.data[i])) return false;
    return true;
}

static bool fits(struct str number, const struct type *type) {
    int128_t unscaled;
    return decimal_parse(number, type->precision, type->scale, &unscaled) == DECIMAL_OK;
}

static void notice_scale(struct rewriter *rewriter, const struct target *target) {
    const struct decoder *decoder = rewriter->decoder;
    rewriter->has_scale_notice = true;
    if (notice_is_due(decoder, STR("the scale of a decimal")))
        report(decoder->reporter, REPORT_WARNING,
               "%s: the events have no schema, so decimals such as '%s' are read with their column's scale, here %d, "
               "which has to be the database's; set the connector's value.converter.schemas.enable to true",
               decoder->owner, path_of(rewriter->arena, target), target->type->scale);
}

/* A string in a column whose numeric type the user chose. */
static void rewrite_number(struct rewriter *rewriter, const struct target *target, struct str value) {
    struct arena *arena = rewriter->arena;
    const struct decoder *decoder = rewriter->decoder;
    const struct type *type = target->type;
    struct str text = json_string_text(arena, value);
    if (decoder->envelope->decimals == DECIMALS_STRING) {
        struct json_scanner scanner = {.end = text.data + text.length};
        bool is_number = text.length && is_digit(text.data[text.length - 1]) &&
                         is_digit(text.data[text.data[0] == '-']) && text.data == value.data + 1 &&
                         json_skip_value(&scanner, text.data, 0) == scanner.end;
        if (is_number) replace(rewriter, value, text, false);
        return;
    }
    struct str number = decimal_of_base64(arena, text, type->scale);
    if (!number.length) return;
    if (type->id != TYPE_DECIMAL) {
        if (decoder->drift && decoder->drift->rescued_column) return;
        rewriter->problem = arena_printf(
            arena,
            "column '%s' wants %s, but has \"%s\"; if that is Debezium's base64 for a decimal, declare the column as "
            "DECIMAL with the database's scale, and if it is a number in quotes, set decimal_handling: string",
            path_of(arena, target), ddl_type_text(arena, type), value_excerpt(arena, text));
    } else if (decoder->envelope->decimals == DECIMALS_PRECISE || !is_all_digits(text) || !fits(text, type)) {
        replace(rewriter, value, number, false);
        if (!rewriter->has_scale_notice) notice_scale(rewriter, target);
    } else if (fits(number, type)) {
        rewriter->problem =
            arena_printf(arena,
                         "column '%s' has \"%.*s\", which as base64 is %.*s; set decimal_handling to the connector's "
                         "decimal.handling.mode: precise, its default, or string",
                         path_of(arena, target), STR_ARGS(text), STR_ARGS(number));
    }
}

/* An object of just `scale` and `value` can be nothing else, as a database's own JSON comes as text. */
static bool rewrite_variable_decimal(struct rewriter *rewriter, struct str object) {
    struct str bytes = {0};
    int64_t scale = INT64_MIN;
    for (struct json_members members = json_members_of(object); json_next_member(&members, rewriter->arena);) {
        if (str_equal(members.key, STR("value")) && members.value.data[0] == '"')
            bytes = json_string_text(rewriter->arena, members.value);
        else if (!str_equal(members.key, STR("scale")) || !int64_parse(members.value, &scale))
            return false;
    }
    struct str number = scale == (int32_t)scale ? decimal_of_base64(rewriter->arena, bytes, scale) : (struct str){0};
    if (number.length) replace(rewriter, object, number, false);
    return number.length;
}

/* Times */

static const char *unit_problem(struct arena *arena, const struct target *target, int64_t count) {
    const char *path = path_of(arena, target);
    int digits = decimal_digits(count);
    return arena_printf(
        arena,
        "column '%s' has the count %" PRId64 ", and the event has no schema to say its unit; most "
        "likely, set timestamp_format: {%s%s%s: %s}. Debezium counts epoch_millis for a type with up to 3 "
        "digits of a second, epoch_micros for up to 6, and epoch_nanos for more",
        path, count, strchr(path, '`') ? "\"" : "", path, strchr(path, '`') ? "\"" : "",
        digits <= 13   ? "epoch_millis"
        : digits <= 16 ? "epoch_micros"
                       : "epoch_nanos");
}

/* The count is on the database's clock, so no zone moves it, unless the column is a TIMESTAMP. */
static void rewrite_count(struct rewriter *rewriter, const struct target *target, struct str value, struct str count) {
    const struct time_spelling *days = &epoch_spellings[EPOCH_DAYS];
    enum type_id id = target->type->id;
    struct value_rules rules = *target->rules;
    rules.zone = time_zone_utc();
    if (!rules.date) rules.date = days;
    int64_t whole = 0, time = 0;
    bool is_whole = int64_parse(count, &whole);
    const char *infinity = connect_infinity(whole, id == TYPE_DATE && rules.date == days);
    struct column column = {target->type, 1, .valid = &(uint8_t){0}, .i64 = &time};
    char text[TIME_TEXT_MAX];
    if (infinity) {
        replace(rewriter, value, str_of(infinity), true);
    } else if (id != TYPE_DATE && !rules.timestamp && (whole || !is_whole)) {
        if (is_whole) rewriter->problem = unit_problem(rewriter->arena, target, whole);
    } else if ((is_whole && !whole) || value_read_time(&rules, count, &column, 0)) {
        if (id == TYPE_TIMESTAMP) time = time_zone_to_utc(rewriter->decoder->clock_zone, time);
        char *end = id == TYPE_DATE        ? date_put(text, time)
                    : id == TYPE_TIMESTAMP ? timestamp_put_iso(text, time, rules.zone, TIME_MICROS)
                                           : timestamp_ntz_put_iso(text, time, TIME_MICROS);
        replace(rewriter, value, (struct str){text, (size_t)(end - text)}, true);
    } else {
        rewriter->problem = value_misfit_message(rewriter->arena, &rules, path_of(rewriter->arena, target),
                                                 target->type, value_excerpt(rewriter->arena, value), count, NULL);
    }
}

static void rewrite_time(struct rewriter *rewriter, const struct target *target, struct str value) {
    const struct time_spelling *spelling =
        target->type->id == TYPE_DATE ? target->rules->date : target->rules->timestamp;
    if (spelling && spelling->pattern) return;
    struct str text = value.data[0] == '"' ? (struct str){value.data + 1, value.length - 2} : value;
    double number;
    if ((spelling || text.data == value.data) && double_parse(text, &number))
        rewrite_count(rewriter, target, value, text);
    else if (target->type->id == TYPE_DATE && text.length == strlen("2026-03-01Z") && text.data[text.length - 1] == 'Z')
        replace(rewriter, value, (struct str){text.data, text.length - 1}, true);
}

/* The same rules without units, since every count has become text. */
static struct value_rules rules_for_text(struct arena *arena, struct value_rules rules) {
    if (rules.timestamp && !rules.timestamp->pattern) rules.timestamp = NULL;
    if (rules.date && !rules.date->pattern) rules.date = NULL;
    rules.fields = arena_copy(arena, rules.fields, rules.field_count * sizeof *rules.fields);
    for (size_t i = 0; i < rules.field_count; i++) rules.fields[i] = rules_for_text(arena, rules.fields[i]);
    if (!rules.others) return rules;
    struct value_rules others = rules_for_text(arena, *rules.others);
    rules.others = arena_copy(arena, &others, sizeof others);
    return rules;
}

/* Rows */

/* The placeholder of an array or a map could pass for a value of another type. False for anything else. */
static bool rewrite_placeholder(struct rewriter *rewriter, const struct target *target, struct str value) {
    struct arena *arena = rewriter->arena;
    const struct type *text = type_of(TYPE_STRING), *type = target->type;
    struct json_members members = json_members_of(value);
    if (type->id == TYPE_VOID || !json_next_member(&members, arena)) return false;
    bool is_text = members.value.data[0] == '"';
    if (is_text ? !text_is_unavailable(json_string_text(arena, members.value)) : !str_equal(members.value, STR("95")))
        return false;
    const struct type *natural =
        members.closer == '}' ? type_map(arena, text, text) : type_array(arena, is_text ? text : type_of(TYPE_BIGINT));
    struct column *column = column_new(arena, natural, 1);
    json_read(json_reader_new(arena, natural, &(struct json_read_options){.zone = time_zone_utc()}), value, column, 0);
    if (!value_is_unavailable(column, 0)) return false;
    if (type->id == TYPE_STRING)
        replace(rewriter, value, STR(UNAVAILABLE_VALUE), true);
    else if (type_can_be_unavailable(type) && type->id == natural->id &&
             is_text == (type->fields[0].type->layout == LAYOUT_STR))
        return false;
    else
        rewriter->problem = arena_printf(arena, PLACEHOLDER_PROBLEM, target->name);
    return true;
}

static void rewrite(struct rewriter *rewriter, const struct target *target, struct str value);

static struct target field_target(const struct target *parent, struct str key, size_t *next) {
    const struct type *type = parent->type;
    for (size_t left = type->id == TYPE_STRUCT ? type->field_count : 0; left--; ++*next) {
        if (*next >= type->field_count) *next = 0;
        struct field field = type->fields[*next];
        if (!str_equal(str_of(field.name), key)) continue;
        ++*next;
        return (struct target){field.type, value_rules_for(parent->rules, field.name), parent, field.name};
    }
    return (struct target){type_of(TYPE_VOID), parent->rules, parent};
}

static void rewrite_members(struct rewriter *rewriter, const struct target *target, struct str value) {
    const struct type *type = target->type;
    size_t next = 0;
    for (struct json_members members = json_members_of(value);
         !rewriter->problem && json_next_member(&members, rewriter->arena);) {
        struct target member = type->layout == LAYOUT_SPAN
                                   ? (struct target){type->fields[type->field_count - 1].type, target->rules, target}
                                   : field_target(target, members.key, &next);
        char first = members.value.data[0];
        if (!target->parent && !member.name)
            rewriter->problem =
                envelope_name_clash(rewriter->decoder, rewriter->arena,
                                    arena_strndup(rewriter->arena, members.key.data, members.key.length));
        if (target->parent || (first != '[' && first != '{') || !rewrite_placeholder(rewriter, &member, members.value))
            rewrite(rewriter, &member, members.value);
    }
}

static void rewrite(struct rewriter *rewriter, const struct target *target, struct str value) {
    const struct type *type = target->type;
    char first = value.data[0];
    if (first == '{' && !type_is_nested(type) && rewrite_variable_decimal(rewriter, value)) return;
    if (first == '{' || first == '[')
        rewrite_members(rewriter, target, value);
    else if (type_is_datetime(type))
        rewrite_time(rewriter, target, value);
    else if (first == '"' && type_is_numeric(type) && !type_is_inferred(type))
        rewrite_number(rewriter, target, value);
}

static bool has_hints(const struct outline *known) {
    for (size_t i = 0; i < known->field_count; i++)
        if (known->fields[i]->fixed) return true;
    return false;
}

struct batch *schemaless_decode(struct record_set set) {
    const struct decoder *decoder = set.decoder;
    struct arena *arena = set.arena;
    const struct str *rows = set.records;
    if (decoder->drift && decoder->drift->inferred && !decoder->drift->sampling && !decoder->is_key &&
        notice_is_due(decoder, STR("events without a schema")))
        report(decoder->reporter, has_hints(decoder->drift->known) ? REPORT_INFO : REPORT_WARNING,
               "%s: the events of %s have no schema, so a decimal stays base64 text, and a date or a time a number, "
               "unless schema_hints gives its type. If you add a hint, start over, since earlier rows stay as they "
               "are; or set the connector's value.converter.schemas.enable to true",
               decoder->owner, origin_text(set.origin, arena));
    struct rewriter rewriter = {decoder, arena, .out.arena = arena};
    struct str *records = ARENA_ARRAY(arena, struct str, set.count);
    for (uint32_t slot = 0; slot < set.count; slot++) {
        if (!rows[slot].data) continue;
        rewriter.out.length = 0;
        rewriter.copied = rows[slot].data;
        rewriter.problem = NULL;
        rewrite_members(&rewriter, &(struct target){decoder->schema, &decoder->rules}, rows[slot]);
        replace(&rewriter, (struct str){rows[slot].data + rows[slot].length}, STR("\n"), false);
        records[slot] =
            (struct str){arena_copy(arena, rewriter.out.data, rewriter.out.length), rewriter.out.length - 1};
        set.failures[slot] = rewriter.problem;
    }
    struct decoder plain = *decoder;
    plain.envelope = NULL;
    plain.rules = rules_for_text(arena, decoder->rules);
    set.decoder = &plain;
    set.records = records;
    return decode_records(set);
}
