/* Times to and from numbers, text and other zones; and the batch's clock. */
#include "engine/expr/functions/arithmetic.h"

#include "core/time/time_pattern.h"

#include <math.h>

static void read_clock(const struct call *call, uint32_t row) {
    int64_t us = call->eval->clock_us;
    enum type_id id = call->expr->type->id;
    if (id != TYPE_TIMESTAMP) us = time_zone_to_local(call->expr->zone, us);
    column_set_i64(call->out, row,
                   id == TYPE_BIGINT ? call->eval->clock_us / US_PER_SECOND
                   : id == TYPE_DATE ? floor_div(us, US_PER_DAY)
                                     : us);
}

static bool bind_clock(struct binding *binding) {
    binding->expr->reads_clock = true;
    return true;
}

static bool bind_zone_name(struct binding *binding) {
    const struct time_zone *zone = binding->expr->zone;
    return binding_replace(binding, literal_str(binding->arena, str_of(zone ? zone->name : "UTC")));
}

static void window_time(const struct call *call, uint32_t row) {
    const struct column *end = &arg_children(call, 0)[1];
    uint32_t slot = arg_slot(call, 0, row);
    if (end->valid[slot]) column_set_i64(call->out, row, saturating_add(end->i64[slot], -1));
}

static bool bind_window_time(struct binding *binding) {
    const struct type *window = binding_type(binding, 0);
    const struct type *end =
        window->field_count == 2 && name_equal(window->fields[1].name, "end") ? window->fields[1].type : window;
    binding->expr->type = end;
    return end->id == TYPE_TIMESTAMP || end->id == TYPE_TIMESTAMP_NTZ ||
           binding_error(binding, "expected a window column, not %s,", type_name(binding->arena, window));
}

/* The variant of these is the microseconds in the unit. */

static void to_units(const struct call *call) {
    int64_t unit = call_variant(call);
    FOR_EACH_ROW (row, call->rows) column_set_i64(call->out, row, floor_div(arg_i64(call, 0, row), unit));
}

static void from_units(const struct call *call, uint32_t row) {
    int64_t us;
    if (__builtin_mul_overflow(arg_i64(call, 0, row), call_variant(call), &us))
        call_overflow(call, row, "the number may count a smaller unit");
    else
        column_set_i64(call->out, row, us);
}

static void from_fractional_seconds(const struct call *call, uint32_t row) {
    if (type_is_floating(arg_type(call, 0))) {
        double seconds = arg_f64(call, 0, row);
        if (isfinite(seconds)) column_set_i64(call->out, row, double_to_i64(seconds * US_PER_SECOND));
        return;
    }
    struct decimal seconds = arg_decimal(call, 0, row);
    int128_t us;
    if (!decimal_rescale(seconds, DECIMAL_MAX_PRECISION, 6, ROUND_DOWN, &us) || us != (int64_t)us)
        call_overflow(call, row, NULL);
    else if (decimal_compare(seconds, (struct decimal){us, 6}) != 0)
        call_fail(call, row, "ROUNDING_NECESSARY", "round it to 6 digits", "%s is finer than a microsecond",
                  arg_shown(call, 0, row));
    else
        column_set_i64(call->out, row, (int64_t)us);
}

static bool bind_seconds(struct binding *binding) {
    static const struct kernel fractional = {from_fractional_seconds};
    if (!type_is_integer(binding_type(binding, 0))) binding->expr->kernel = &fractional;
    return true;
}

const struct time_zone *arg_named_zone(const struct call *call, size_t arg, uint32_t row) {
    const struct time_zone *zone = time_zone_find(arg_str(call, arg, row));
    if (!zone)
        call_fail(call, row, "INVALID_TIMEZONE", "use a name such as Europe/Paris, or an offset such as +05:30",
                  "unknown time zone %s", arg_shown(call, arg, row));
    return zone;
}

enum { FROM_UTC, TO_UTC };

static void shift_zone(const struct call *call, uint32_t row) {
    const struct time_zone *zone = arg_named_zone(call, 1, row);
    if (zone)
        column_set_i64(
            call->out, row,
            (call_variant(call) == TO_UTC ? time_zone_to_utc : time_zone_to_local)(zone, arg_i64(call, 0, row)));
}

static void convert_timezone(const struct call *call, uint32_t row) {
    size_t last = call->expr->arg_count - 1;
    const struct time_zone *from = call->expr->zone, *to = arg_named_zone(call, last - 1, row);
    if (to && (last == 1 || (from = arg_named_zone(call, 0, row))))
        column_set_i64(call->out, row, time_zone_to_local(to, time_zone_to_utc(from, arg_i64(call, last, row))));
}

/* Refuses a constant zone that does not exist. */
static bool bind_zones(struct binding *binding) {
    for (size_t i = 0; i < binding->expr->arg_count; i++) {
        const struct expr *arg = binding->expr->args[i];
        if (!expr_is_constant(arg) || arg->type->id != TYPE_STRING ||
            time_zone_require(arg->value->str[0], ERR_CONFIG, binding->binder->err))
            continue;
        binding->binder->err->pos = arg->pos;
        return false;
    }
    return true;
}

/* The pattern is always argument 1. When it is a constant, `prepared` holds it. */
static bool bind_pattern(struct binding *binding, enum pattern_use use) {
    const struct expr *arg = binding->expr->args[1];
    if (!expr_is_constant(arg)) return true;
    struct error *err = binding->binder->err;
    binding->expr->prepared =
        time_pattern_compile(snippet_of(binding_constant_text(binding, 1, "the pattern")), use, binding->arena, err);
    if (!binding->expr->prepared) err->pos = arg->pos;
    return binding->expr->prepared != NULL;
}

static const struct time_pattern *row_pattern(const struct call *call, uint32_t row, enum pattern_use use) {
    if (call->expr->prepared) return call->expr->prepared;
    struct error err;
    struct str text = arg_str(call, 1, row);
    const struct time_pattern *pattern =
        time_pattern_compile(snippet_of(arena_strndup(call->arena, text.data, text.length)), use, call->arena, &err);
    if (!pattern)
        call_fail(call, row, "INVALID_DATETIME_PATTERN", NULL, "%s",
                  call->expr->near_secret ? "the pattern is not valid" : err.message);
    return pattern;
}

/* The variant is the microseconds in the argument's unit. Spark lets the product wrap. */
static int64_t time_to_format(const struct call *call, uint32_t row) {
    return (int64_t)((uint64_t)arg_i64(call, 0, row) * (uint64_t)call_variant(call));
}

/* Rows mostly come in time order, so one often has the text of the row before. */
static bool repeats_last_text(const struct call *call, uint32_t row) {
    return row && call->out->valid[row - 1] && call->expr->prepared &&
           !time_pattern_has_fraction(call->expr->prepared) &&
           floor_div(time_to_format(call, row), US_PER_SECOND) ==
               floor_div(time_to_format(call, row - 1), US_PER_SECOND);
}

static void format_time(const struct call *call, uint32_t row) {
    if (repeats_last_text(call, row)) {
        column_set_str(call->out, row, call->out->str[row - 1]);
        return;
    }
    const struct time_pattern *pattern = row_pattern(call, row, PATTERN_FORMAT);
    if (!pattern) return;
    int64_t us = time_to_format(call, row);
    char *out = arena_alloc(call->arena, time_pattern_max_size(pattern));
    column_set_str(call->out, row, str_between(out, time_pattern_put(out, pattern, us, call->expr->zone)));
}

static bool bind_format(struct binding *binding) { return bind_pattern(binding, PATTERN_FORMAT); }

static void parse_time(const struct call *call, uint32_t row) {
    const struct time_pattern *pattern = row_pattern(call, row, PATTERN_PARSE);
    if (!pattern) return;
    const struct time_zone *zone = call->expr->zone;
    enum type_id id = call->expr->type->id;
    struct str text = arg_str(call, 0, row);
    int64_t us;
    if (!(id == TYPE_TIMESTAMP_NTZ ? time_pattern_parse_ntz(pattern, text, &us)
                                   : time_pattern_parse(pattern, text, zone, &us)))
        call_fail(call, row, "CANNOT_PARSE_TIMESTAMP",
                  id == TYPE_DATE ? "try_to_date gives null instead" : "try_to_timestamp gives null instead",
                  "%s does not match the pattern %s", arg_shown(call, 0, row), arg_shown(call, 1, row));
    else if (id == TYPE_DATE)
        column_set_i64(call->out, row, floor_div(time_zone_to_local(zone, us), US_PER_DAY));
    else
        column_set_i64(call->out, row, id == TYPE_BIGINT ? us / US_PER_SECOND : us);
}

/* Without a pattern, and for what is a time already, it is a cast. */
static bool bind_parse(struct binding *binding) {
    struct expr *expr = binding->expr;
    const struct type *given = binding_type(binding, 0);
    bool text = expr->arg_count == 2 ? !type_is_datetime(given) : expr->type->id == TYPE_DATE && type_is_numeric(given);
    if (text && !type_can_coerce(given, type_of(TYPE_STRING)))
        return binding_error(binding, "%s is not a time", type_name(binding->arena, given));
    if (text && !binding_cast(binding, 0, type_of(TYPE_STRING))) return false;
    if (text && expr->arg_count == 2) return bind_pattern(binding, PATTERN_PARSE);
    return binding_replace(binding, bind_cast(binding->binder, binding->ast, expr->args[0], expr->type, expr->lenient));
}

/* Toward zero, unlike unix_seconds. */
static void whole_seconds(const struct call *call) {
    FOR_EACH_ROW (row, call->rows) column_set_i64(call->out, row, arg_i64(call, 0, row) / US_PER_SECOND);
}

static bool bind_unix_timestamp(struct binding *binding) {
    static const struct kernel of_time = {.loop = whole_seconds};
    const struct type *given = binding_type(binding, 0);
    if (!type_is_datetime(given)) return bind_parse(binding);
    binding->expr->kernel = &of_time;
    binding->expr->arg_count = 1;
    return given->id != TYPE_DATE || binding_cast(binding, 0, type_of(TYPE_TIMESTAMP));
}

static const struct function functions[] = {
    {"current_timestamp now",
     "-> TIMESTAMP",
     "The micro-batch's clock: the same for all of its rows.",
     {read_clock},
     bind_clock},
    {"current_date curdate", "-> DATE", "The date by that clock.", {read_clock}, bind_clock},
    {"localtimestamp", "-> TIMESTAMP_NTZ", "That clock in the pipeline's time zone.", {read_clock}, bind_clock},
    {"current_timezone", "-> STRING", "The pipeline's time zone.", {0}, bind_zone_name},
    {"window_time",
     "window STRUCT -> a timestamp",
     "A window's event time: a microsecond before its end.",
     {window_time},
     bind_window_time},
    {"to_timestamp to_timestamp_ltz",
     "x ANY, [pattern STRING] -> TIMESTAMP",
     "Reads text by a pattern such as 'dd/MM/yyyy HH:mm', or as CAST does.",
     {parse_time},
     bind_parse},
    {"try_to_timestamp",
     "x ANY, [pattern STRING] -> TIMESTAMP",
     "Null for text that does not match.",
     {parse_time},
     bind_parse,
     true},
    {"to_timestamp_ntz",
     "x ANY, [pattern STRING] -> TIMESTAMP_NTZ",
     "As to_timestamp, ignoring any zone.",
     {parse_time},
     bind_parse},
    {"to_date",
     "x ANY, [pattern STRING] -> DATE",
     "Reads text by a pattern, or as CAST does.",
     {parse_time},
     bind_parse},
    {"try_to_date",
     "x ANY, [pattern STRING] -> DATE",
     "Null for text that does not match.",
     {parse_time},
     bind_parse,
     true},
    {"date_format",
     "time TIMESTAMP, pattern STRING -> STRING",
     "Writes a time by a pattern.",
     {format_time, .variant = 1},
     bind_format},
    {"from_unixtime",
     "seconds BIGINT, pattern STRING = 'yyyy-MM-dd HH:mm:ss' -> STRING",
     "Writes seconds since 1970 by a pattern.",
     {format_time, .variant = US_PER_SECOND},
     bind_format},
    {"unix_timestamp to_unix_timestamp",
     "x ANY, pattern STRING = 'yyyy-MM-dd HH:mm:ss' -> BIGINT",
     "A time, or text by a pattern, as seconds since 1970.",
     {parse_time},
     bind_unix_timestamp},
    {"unix_timestamp", "-> BIGINT", "The micro-batch's clock, as seconds since 1970.", {read_clock}, bind_clock},
    {"unix_seconds",
     "time TIMESTAMP -> BIGINT",
     "Seconds since 1970, rounded down.",
     {.loop = to_units, .variant = US_PER_SECOND}},
    {"unix_millis",
     "time TIMESTAMP -> BIGINT",
     "Milliseconds since 1970, rounded down.",
     {.loop = to_units, .variant = US_PER_MS}},
    {"unix_micros", "time TIMESTAMP -> BIGINT", "Microseconds since 1970.", {.loop = to_units, .variant = 1}},
    {"unix_date", "date DATE -> INT", "Days since 1970.", {.loop = to_units, .variant = 1}},
    {"timestamp_seconds",
     "seconds NUMBER -> TIMESTAMP",
     "From seconds since 1970.",
     {from_units, .variant = US_PER_SECOND},
     bind_seconds},
    {"timestamp_millis",
     "milliseconds INTEGRAL -> TIMESTAMP",
     "From milliseconds since 1970.",
     {from_units, .variant = US_PER_MS}},
    {"timestamp_micros",
     "microseconds INTEGRAL -> TIMESTAMP",
     "From microseconds since 1970.",
     {from_units, .variant = 1}},
    {"date_from_unix_date", "days INT -> DATE", "From days since 1970.", {from_units, .variant = 1}},
    {"from_utc_timestamp",
     "time TIMESTAMP, zone STRING -> TIMESTAMP",
     "Moves a time ahead by the zone's offset.",
     {shift_zone, .variant = FROM_UTC},
     bind_zones},
    {"to_utc_timestamp",
     "time TIMESTAMP, zone STRING -> TIMESTAMP",
     "Moves a time back by the zone's offset.",
     {shift_zone, .variant = TO_UTC},
     bind_zones},
    {"convert_timezone",
     "from STRING, to STRING, time TIMESTAMP_NTZ -> TIMESTAMP_NTZ",
     "A wall-clock time in another zone.",
     {convert_timezone},
     bind_zones},
    {"convert_timezone",
     "to STRING, time TIMESTAMP_NTZ -> TIMESTAMP_NTZ",
     "The same from the pipeline's zone.",
     {convert_timezone},
     bind_zones},
    {0},
};

const struct function_family time_conversion_functions = {"Converting dates and times", functions};
