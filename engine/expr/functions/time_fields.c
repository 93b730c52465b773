/* Taking dates and timestamps apart, building them from parts, and cutting, moving and subtracting them by a unit. */
#include "engine/expr/functions/arithmetic.h"
#include "engine/expr/functions/text.h"

#include "core/time/calendar.h"
#include "core/time/time_zone.h"

#include <math.h>
#include <strings.h>

enum time_field {
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    MILLISECOND,
    MICROSECOND,
    WEEK_YEAR,
    DAY_OF_YEAR,
    DAY_FROM_SUNDAY,
    DAY_FROM_MONDAY,
    WEEKDAY,
    NO_FIELD,
};

static const int64_t field_us[] = {
    [WEEK] = 7 * US_PER_DAY,  [DAY] = US_PER_DAY,        [HOUR] = US_PER_HOUR, [MINUTE] = US_PER_MINUTE,
    [SECOND] = US_PER_SECOND, [MILLISECOND] = US_PER_MS, [MICROSECOND] = 1};
static const int64_t field_months[] = {[YEAR] = 12, [QUARTER] = 3, [MONTH] = 1};

/* Spark spells fields differently for each use. */
enum use { FOR_EXTRACT = 1, FOR_TRUNC = 2, FOR_STEP = 4, FOR_ALL = 7 };

static const struct {
    const char *word;
    enum time_field field;
    int uses;
} field_words[] = {
    {"hour", HOUR, FOR_ALL},
    {"day", DAY, FOR_ALL},
    {"minute", MINUTE, FOR_ALL},
    {"second", SECOND, FOR_ALL},
    {"month", MONTH, FOR_ALL},
    {"year", YEAR, FOR_ALL},
    {"week", WEEK, FOR_ALL},
    {"quarter", QUARTER, FOR_ALL},
    {"millisecond", MILLISECOND, FOR_TRUNC | FOR_STEP},
    {"microsecond", MICROSECOND, FOR_TRUNC | FOR_STEP},
    {"yyyy", YEAR, FOR_TRUNC},
    {"yy", YEAR, FOR_TRUNC},
    {"mm", MONTH, FOR_TRUNC},
    {"dd", DAY, FOR_TRUNC},
    {"mon", MONTH, FOR_TRUNC | FOR_EXTRACT},
    {"dayofyear", DAY, FOR_STEP},
    {"y", YEAR, FOR_EXTRACT},
    {"years", YEAR, FOR_EXTRACT},
    {"yr", YEAR, FOR_EXTRACT},
    {"yrs", YEAR, FOR_EXTRACT},
    {"yearofweek", WEEK_YEAR, FOR_EXTRACT},
    {"qtr", QUARTER, FOR_EXTRACT},
    {"mons", MONTH, FOR_EXTRACT},
    {"months", MONTH, FOR_EXTRACT},
    {"w", WEEK, FOR_EXTRACT},
    {"weeks", WEEK, FOR_EXTRACT},
    {"d", DAY, FOR_EXTRACT},
    {"days", DAY, FOR_EXTRACT},
    {"dayofweek", DAY_FROM_SUNDAY, FOR_EXTRACT},
    {"dow", DAY_FROM_SUNDAY, FOR_EXTRACT},
    {"dayofweek_iso", DAY_FROM_MONDAY, FOR_EXTRACT},
    {"dow_iso", DAY_FROM_MONDAY, FOR_EXTRACT},
    {"doy", DAY_OF_YEAR, FOR_EXTRACT},
    {"h", HOUR, FOR_EXTRACT},
    {"hours", HOUR, FOR_EXTRACT},
    {"hr", HOUR, FOR_EXTRACT},
    {"hrs", HOUR, FOR_EXTRACT},
    {"m", MINUTE, FOR_EXTRACT},
    {"min", MINUTE, FOR_EXTRACT},
    {"mins", MINUTE, FOR_EXTRACT},
    {"minutes", MINUTE, FOR_EXTRACT},
    {"s", SECOND, FOR_EXTRACT},
    {"sec", SECOND, FOR_EXTRACT},
    {"secs", SECOND, FOR_EXTRACT},
    {"seconds", SECOND, FOR_EXTRACT},
};

static enum time_field find_field(struct str word, enum use use) {
    for (size_t i = 0; i < COUNT_OF(field_words); i++)
        if ((field_words[i].uses & (int)use) && str_is_word(word, field_words[i].word)) return field_words[i].field;
    return NO_FIELD;
}

static int64_t local_time(const struct call *call, size_t arg, uint32_t row) {
    return time_zone_to_local(arg_zone(call, arg), arg_i64(call, arg, row));
}

static int64_t field_of_date(int64_t days, enum time_field field) {
    int week_year;
    switch (field) {
    case YEAR: return civil_from_days(days).year;
    case QUARTER: return (civil_from_days(days).month + 2) / 3;
    case MONTH: return civil_from_days(days).month;
    case DAY: return civil_from_days(days).day;
    case WEEK: return calendar_iso_week(days, NULL);
    case WEEK_YEAR: calendar_iso_week(days, &week_year); return week_year;
    case DAY_OF_YEAR: return calendar_day_of_year(days);
    case DAY_FROM_SUNDAY: return (calendar_weekday(days) + 1) % 7 + 1;
    default: return calendar_weekday(days) + (field == DAY_FROM_MONDAY);
    }
}

static void date_field(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, field_of_date(arg_i64(call, 0, row), call_variant(call)));
}

/* Also for an interval, whose parts have its sign. A DECIMAL result keeps the fraction of the second. */
static void clock_field(const struct call *call, uint32_t row) {
    enum time_field field = call_variant(call);
    int64_t value = arg_i64(call, 0, row);
    if (!type_is_interval(arg_type(call, 0))) value = floor_mod(local_time(call, 0, row), US_PER_DAY);
    if (call->expr->type->id == TYPE_DECIMAL)
        column_set_i128(call->out, row, value % US_PER_MINUTE);
    else if (field <= MONTH)
        column_set_i64(call->out, row, field == YEAR ? value / 12 : value % 12);
    else
        column_set_i64(call->out, row, (field == DAY ? value : value % field_us[field - 1]) / field_us[field]);
}

static void set_kernel(struct binding *binding, struct kernel kernel) {
    binding->expr->kernel = arena_copy(binding->arena, &kernel, sizeof kernel);
}

static bool interval_has(const struct type *type, enum time_field field) {
    if (field != YEAR && field != MONTH && (field < DAY || field > SECOND)) return false;
    int unit = field == YEAR ? UNIT_YEAR : field == MONTH ? UNIT_MONTH : UNIT_DAY + ((int)field - DAY);
    return unit >= (int)type->first_unit && unit <= (int)type->last_unit;
}

static bool bind_extract(struct binding *binding) {
    struct expr *expr = binding->expr;
    const char *word = binding_constant_text(binding, 0, "the field");
    if (!word) return false;
    enum time_field field = find_field(str_of(word), FOR_EXTRACT);
    const struct type *source = binding_type(binding, 1);
    bool interval = type_is_interval(source), clock = field >= HOUR && field <= SECOND;
    if (field == NO_FIELD)
        return binding_error(binding,
                             "unknown field '%s'; use YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, "
                             "HOUR, MINUTE or SECOND",
                             word);
    if (interval ? !interval_has(source, field) : !type_can_coerce(source, type_of(TYPE_DATE)))
        return binding_error(binding, "%s has no field '%s'", type_name(binding->arena, source), word);
    expr->args[0] = expr->args[--expr->arg_count];
    expr->type = field == SECOND ? type_decimal(binding->arena, 8, 6)
                                 : type_of(interval && field != YEAR && field != DAY ? TYPE_TINYINT : TYPE_INT);
    set_kernel(binding, (struct kernel){interval || clock ? clock_field : date_field, .variant = field});
    if (interval || (clock && source->id == TYPE_TIMESTAMP_NTZ)) return true;
    return binding_cast(binding, 0, type_of(clock ? TYPE_TIMESTAMP : TYPE_DATE));
}

static void short_name(const struct call *call, uint32_t row) {
    int64_t days = arg_i64(call, 0, row);
    const char *name = call_variant(call) == MONTH ? calendar_month_name(civil_from_days(days).month)
                                                   : calendar_weekday_name(calendar_weekday(days));
    column_set_str(call->out, row, (struct str){name, 3});
}

static int64_t first_day_of(int64_t days, enum time_field field) {
    if (field == WEEK) return days - calendar_weekday(days);
    struct civil_date date = civil_from_days(days);
    return days_from_civil((struct civil_date){date.year, date.month - (date.month - 1) % (int)field_months[field], 1});
}

static void put_date(const struct call *call, uint32_t row, int64_t days) {
    call_set_checked(call, row, i64_fits(days, TYPE_DATE), days);
}

static void trunc_date(const struct call *call, uint32_t row) {
    enum time_field field = find_field(arg_str(call, 1, row), FOR_TRUNC);
    if (field <= WEEK) put_date(call, row, first_day_of(arg_i64(call, 0, row), field));
}

static bool truncate_time(const struct time_zone *zone, int64_t us, enum time_field field, int64_t *result) {
    int64_t local = time_zone_to_local(zone, us);
    if (field <= WEEK) return time_zone_day_start(zone, first_day_of(floor_div(local, US_PER_DAY), field), result);
    if (field >= SECOND || !zone || !zone->rules)
        return !__builtin_sub_overflow(us, floor_mod(local, field_us[field]), result);
    *result = time_zone_to_utc_keeping(zone, saturating_add(local, -floor_mod(local, field_us[field])),
                                       time_zone_offset(zone, us));
    return true;
}

static void trunc_timestamp(const struct call *call) {
    enum time_field field = NO_FIELD;
    FOR_EACH_ROW (row, call->rows) {
        if (field == NO_FIELD || call->args[0].mask) field = find_field(arg_str(call, 0, row), FOR_TRUNC);
        int64_t result = 0;
        if (field == NO_FIELD) continue;
        bool fits = truncate_time(call->expr->zone, arg_i64(call, 1, row), field, &result);
        call_set_checked(call, row, fits, result);
    }
}

static void last_day(const struct call *call, uint32_t row) {
    struct civil_date date = civil_from_days(arg_i64(call, 0, row));
    put_date(call, row, arg_i64(call, 0, row) + days_in_month(date.year, date.month) - date.day);
}

static void next_day(const struct call *call, uint32_t row) {
    struct str word = arg_str(call, 1, row);
    int64_t days = arg_i64(call, 0, row);
    for (int step = 1; step <= 7; step++) {
        const char *name = calendar_weekday_name(calendar_weekday(days + step));
        bool cut = (word.length == 2 || word.length == 3) && strncasecmp(word.data, name, word.length) == 0;
        if (!cut && !str_is_word(word, name)) continue;
        put_date(call, row, days + step);
        return;
    }
    call_fail(call, row, "ILLEGAL_DAY_OF_WEEK", NULL, "%s is no day of the week", arg_shown(call, 1, row));
}

/* The variant is the sign. */
static void add_days(const struct call *call, uint32_t row) {
    put_date(call, row, arg_i64(call, 0, row) + call_variant(call) * arg_i64(call, 1, row));
}

static void add_months(const struct call *call, uint32_t row) {
    put_date(call, row, calendar_add_months(arg_i64(call, 0, row), arg_i64(call, 1, row)));
}

static void months_between(const struct call *call, uint32_t row) {
    int64_t times[2] = {local_time(call, 0, row), local_time(call, 1, row)};
    struct civil_date a = civil_from_days(floor_div(times[0], US_PER_DAY)),
                      b = civil_from_days(floor_div(times[1], US_PER_DAY));
    double months = (a.year - b.year) * 12 + a.month - b.month;
    bool both_last = a.day == days_in_month(a.year, a.month) && b.day == days_in_month(b.year, b.month);
    if (a.day != b.day && !both_last) {
        int64_t seconds = (a.day - b.day) * INT64_C(86400);
        for (size_t i = 0; i < 2; i++) {
            int64_t midnight =
                time_zone_to_utc(call->expr->zone, saturating_add(times[i], -floor_mod(times[i], US_PER_DAY)));
            seconds += (i ? -1 : 1) * ((arg_i64(call, i, row) - midnight) / US_PER_SECOND);
        }
        months += (double)seconds / (31 * 86400);
        if (arg_i64(call, 2, row)) months = floor(months * 1e8 + 0.5) / 1e8;
    }
    column_set_f64(call->out, row, months);
}

static void timestamp_add(const struct call *call, uint32_t row) {
    enum time_field field = call_variant(call);
    const struct time_zone *zone = field <= DAY ? arg_zone(call, 2) : NULL; /* Shorter units are elapsed time. */
    int64_t amount, result;
    bool fits =
        !__builtin_mul_overflow(arg_i64(call, 1, row), field <= MONTH ? field_months[field] : field_us[field],
                                &amount) &&
        (field <= MONTH ? timestamp_add_months : timestamp_add_time)(zone, arg_i64(call, 2, row), amount, &result);
    if (fits)
        column_set_i64(call->out, row, result);
    else
        call_fail(call, row, "DATETIME_OVERFLOW", NULL, "adding %s to %s leaves the range of timestamps",
                  arg_shown(call, 1, row), arg_shown(call, 2, row));
}

static int64_t whole_months(int64_t from, int64_t to) {
    int64_t first = floor_div(from, US_PER_DAY), last = floor_div(to, US_PER_DAY);
    int64_t ahead = floor_mod(to, US_PER_DAY) - floor_mod(from, US_PER_DAY);
    last += (last < first && ahead > 0) - (last > first && ahead < 0);
    struct civil_date a = civil_from_days(first), b = civil_from_days(last);
    return ((((int64_t)b.year - a.year) * 12 + b.month - a.month) * 32 + b.day - a.day) / 32;
}

static void timestamp_diff(const struct call *call, uint32_t row) {
    enum time_field field = call_variant(call);
    int64_t from = local_time(call, 1, row), to = local_time(call, 2, row);
    int128_t count =
        field <= MONTH ? whole_months(from, to) / field_months[field] : ((int128_t)to - from) / field_us[field];
    call_set_checked(call, row, count == (int64_t)count, (int64_t)count);
}

int64_t time_step_unit_us(const struct expr *call) {
    bool is_step = call->kernel && (call->kernel->row == timestamp_add || call->kernel->row == timestamp_diff);
    return is_step ? field_us[call->kernel->variant] : 0;
}

static bool bind_step(struct binding *binding) {
    const char *word = binding_constant_text(binding, 0, "the unit");
    if (!word) return false;
    enum time_field field = find_field(str_of(word), FOR_STEP);
    if (field == NO_FIELD)
        return binding_error(
            binding,
            "unknown unit '%s'; use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND",
            word);
    if (binding->expr->kernel->row == timestamp_add) binding->expr->type = binding_type(binding, 2);
    set_kernel(binding, (struct kernel){binding->expr->kernel->row, .variant = field});
    return true;
}

static void fail_parts(const struct call *call, uint32_t row) {
    struct buffer parts = {.arena = call->arena};
    for (size_t i = 0; i < call->expr->arg_count; i++)
        buffer_printf(&parts, "%s%s", i ? ", " : "", arg_shown(call, i, row));
    call_fail(call, row, "DATETIME_FIELD_OUT_OF_BOUNDS", NULL, "(%s) is not a valid %s", buffer_text(&parts),
              type_name(call->arena, call->expr->type));
}

static bool read_date(const struct call *call, uint32_t row, int64_t *days) {
    struct civil_date date = {(int)arg_i64(call, 0, row), (int)arg_i64(call, 1, row), (int)arg_i64(call, 2, row)};
    if (!civil_is_valid(date)) return false;
    *days = days_from_civil(date);
    return i64_fits(*days, TYPE_DATE);
}

static void make_date(const struct call *call, uint32_t row) {
    int64_t days;
    if (read_date(call, row, &days))
        column_set_i64(call->out, row, days);
    else
        fail_parts(call, row);
}

static void make_timestamp(const struct call *call, uint32_t row) {
    int64_t days = 0, hour = arg_i64(call, 3, row), minute = arg_i64(call, 4, row);
    int128_t us = arg_decimal(call, 5, row).unscaled;
    bool valid = read_date(call, row, &days) && hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && us >= 0 &&
                 us <= US_PER_MINUTE;
    us += ((int128_t)(days * 24 + hour) * 60 + minute) * US_PER_MINUTE;
    const struct time_zone *zone = call->expr->type->id == TYPE_TIMESTAMP ? call->expr->zone : NULL;
    if (call->expr->arg_count > 6 && !(zone = arg_named_zone(call, 6, row))) return;
    if (valid && us == (int64_t)us)
        column_set_i64(call->out, row, time_zone_to_utc(zone, (int64_t)us));
    else
        fail_parts(call, row);
}

static void make_interval(const struct call *call, uint32_t row) {
    int128_t value = arg_i64(call, 0, row);
    if (call->expr->type->id == TYPE_INTERVAL_MONTH)
        value = value * 12 + arg_i64(call, 1, row);
    else
        value = ((value * 24 + arg_i64(call, 1, row)) * 60 + arg_i64(call, 2, row)) * US_PER_MINUTE +
                arg_decimal(call, 3, row).unscaled;
    if (value == (int64_t)value && i64_fits((int64_t)value, call->expr->type->id))
        column_set_i64(call->out, row, (int64_t)value);
    else
        fail_parts(call, row);
}

static void days_between(const struct call *call, uint32_t row) {
    put_date(call, row, arg_i64(call, 0, row) - arg_i64(call, 1, row));
}

#define TIME_PARTS "year INT, month INT, day INT, hour INT, minute INT, second DECIMAL(16,6)"

static const struct function functions[] = {
    {"year", "date DATE -> INT", "The year.", {date_field, .variant = YEAR}},
    {"quarter", "date DATE -> INT", "1 to 4.", {date_field, .variant = QUARTER}},
    {"month", "date DATE -> INT", "1 to 12.", {date_field, .variant = MONTH}},
    {"weekofyear", "date DATE -> INT", "The ISO week, 1 to 53.", {date_field, .variant = WEEK}},
    {"day dayofmonth", "date DATE -> INT", "1 to 31.", {date_field, .variant = DAY}},
    {"dayofyear", "date DATE -> INT", "1 to 366.", {date_field, .variant = DAY_OF_YEAR}},
    {"dayofweek", "date DATE -> INT", "1 for Sunday to 7 for Saturday.", {date_field, .variant = DAY_FROM_SUNDAY}},
    {"weekday", "date DATE -> INT", "0 for Monday to 6 for Sunday.", {date_field, .variant = WEEKDAY}},
    {"dayname", "date DATE -> STRING", "Mon to Sun.", {short_name, .variant = DAY}},
    {"monthname", "date DATE -> STRING", "Jan to Dec.", {short_name, .variant = MONTH}},
    {"hour", "time ANY_TIMESTAMP -> INT", "0 to 23.", {clock_field, .variant = HOUR}},
    {"minute", "time ANY_TIMESTAMP -> INT", "0 to 59.", {clock_field, .variant = MINUTE}},
    {"second", "time ANY_TIMESTAMP -> INT", "0 to 59.", {clock_field, .variant = SECOND}},
    {"extract date_part datepart",
     "field STRING, source ANY -> a number",
     "`extract(field FROM source)`, of a date, a timestamp or an interval.",
     {0},
     bind_extract},
    {"trunc",
     "date DATE, unit STRING -> DATE",
     "The first day of the 'YEAR', 'QUARTER', 'MONTH' or 'WEEK'; null for another unit.",
     {trunc_date}},
    {"date_trunc",
     "unit STRING, time TIMESTAMP -> TIMESTAMP",
     "The start of the unit, from 'YEAR' to 'MICROSECOND'; null for another unit.",
     {.loop = trunc_timestamp}},
    {"last_day", "date DATE -> DATE", "The last day of the month.", {last_day}},
    {"next_day", "date DATE, weekday STRING -> DATE", "The first later date on this day of the week.", {next_day}},
    {"date_add dateadd", "date DATE, days INT -> DATE", "So many days later.", {add_days, .variant = 1}},
    {"date_sub", "date DATE, days INT -> DATE", "So many days earlier.", {add_days, .variant = -1}},
    {"add_months", "date DATE, months INT -> DATE", "A day that the new month lacks becomes its last.", {add_months}},
    {"datediff date_diff", "end DATE, start DATE -> INT", "The days from start to end.", {days_between}},
    {"months_between",
     "end TIMESTAMP, start TIMESTAMP, rounded BOOLEAN = true -> DOUBLE",
     "A part of a month counts in 31 days.",
     {months_between}},
    {"timestampadd",
     "unit STRING, count BIGINT, time ANY_TIMESTAMP -> as time",
     "`timestampadd(HOUR, 2, time)`.",
     {timestamp_add},
     bind_step},
    {"timestampdiff",
     "unit STRING, start TIMESTAMP, end TIMESTAMP -> BIGINT",
     "`timestampdiff(HOUR, start, end)`: whole units, by the wall clock.",
     {timestamp_diff},
     bind_step},
    {"make_date", "year INT, month INT, day INT -> DATE", "From its parts.", {make_date}},
    {"make_timestamp make_timestamp_ltz",
     TIME_PARTS ", [zone STRING] -> TIMESTAMP",
     "From its parts.",
     {make_timestamp}},
    {"try_make_timestamp try_make_timestamp_ltz",
     TIME_PARTS ", [zone STRING] -> TIMESTAMP",
     "Null for parts that make none.",
     {make_timestamp},
     NULL,
     true},
    {"make_timestamp try_make_timestamp", "date DATE -> TIMESTAMP", "Its midnight.", .means = "timestamp(date)"},
    {"make_timestamp_ntz", TIME_PARTS " -> TIMESTAMP_NTZ", "From its parts.", {make_timestamp}},
    {"make_dt_interval",
     "days INT = 0, hours INT = 0, minutes INT = 0, seconds DECIMAL(18,6) = 0 -> INTERVAL DAY TO SECOND",
     "From its parts.",
     {make_interval}},
    {"make_ym_interval", "years INT = 0, months INT = 0 -> INTERVAL YEAR TO MONTH", "From its parts.", {make_interval}},
    {0},
};

const struct function_family time_field_functions = {"Parts of dates and times", functions};
