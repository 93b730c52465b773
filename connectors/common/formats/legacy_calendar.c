#include "connectors/common/formats/legacy_calendar.h"

#include "core/time/calendar.h"

/* 1582-10-15 and 1900-01-01, from which the two ways agree on dates and on timestamps. */
#define FIRST_GREGORIAN_DAY (-141427)
#define FIRST_SHARED_US (-25567 * US_PER_DAY)
/* The Julian 1 March of the year 0. */
#define JULIAN_EPOCH_DAY (-719470)
#define FOUR_YEARS_DAYS 1461

/* Spark hands the name to java.util.TimeZone, which takes an offset only after "GMT", and any other for UTC. */
static const struct time_zone *zone_named(struct str name) {
    int32_t offset_s;
    bool is_gmt = name.length >= 3 && memcmp(name.data, "GMT", 3) == 0;
    return !is_gmt && time_zone_parse_offset(name, &offset_s) ? time_zone_utc() : time_zone_find(name);
}

void legacy_calendar_note(struct legacy_calendar *calendar, struct str key, struct str value) {
    if (str_equal(key, STR(SPARK_VERSION_KEY))) {
        /* Spark compares these as text too. */
        calendar->has_datetimes |= str_compare(value, STR("3.0.0")) < 0;
        calendar->has_int96 |= str_compare(value, STR(FIRST_PROLEPTIC_SPARK)) < 0;
    } else if (str_equal(key, STR("org.apache.spark.legacyDateTime"))) {
        calendar->has_datetimes = true;
    } else if (str_equal(key, STR("org.apache.spark.legacyINT96"))) {
        calendar->has_int96 = true;
    } else if (str_equal(key, STR("org.apache.spark.timeZone"))) {
        calendar->zone = zone_named(value);
        calendar->zone_is_unknown = !calendar->zone;
    }
}

/* Years start in March here, so a 29 February that only the Julian calendar has becomes 1 March, as in Spark. */
int64_t legacy_date_rebase(int64_t days) {
    if (days >= FIRST_GREGORIAN_DAY) return days;
    int64_t julian = days - JULIAN_EPOCH_DAY, year = floor_div(4 * julian + 3, FOUR_YEARS_DAYS);
    return days_from_civil((struct civil_date){(int)year, 3, 1}) + julian - floor_div(year * FOUR_YEARS_DAYS, 4);
}

/* The lesser of winter's and summer's, in a year after every change that is planned. */
static int32_t standard_offset(const struct time_zone *zone) {
    int64_t january_us = days_from_civil((struct civil_date){2100, 1, 1}) * US_PER_DAY;
    return MIN(time_zone_offset(zone, january_us), time_zone_offset(zone, january_us + 181 * US_PER_DAY));
}

bool legacy_timestamp_rebase(const struct legacy_calendar *calendar, int64_t *utc_us) {
    if (*utc_us >= FIRST_SHARED_US) return true;
    if (calendar->zone_is_unknown) return false;
    const struct time_zone *zone = calendar->zone;
    int64_t local_us = saturating_add(*utc_us, standard_offset(zone) * US_PER_SECOND);
    int64_t day = floor_div(local_us, US_PER_DAY);
    local_us += (legacy_date_rebase(day) - day) * US_PER_DAY;
    /* Of a time that the clock showed twice, Spark takes the later. */
    int32_t later_offset_s = time_zone_offset(zone, time_zone_to_utc(zone, local_us) + US_PER_DAY);
    *utc_us = time_zone_to_utc_keeping(zone, local_us, later_offset_s);
    return true;
}
