#include "core/time/time_abbreviations.h"

#include <ctype.h>

/*
 * An abbreviation with several rows is ambiguous. A row with a `region` is also ambiguous for part of the year: people
 * write CET in July for Paris time, which is then +02:00. So it is accepted only while the region is at that offset.
 */
static const struct meaning {
    const char *name, *offset, *region;
} known[] = {
    {"ACDT", "+10:30"},
    {"ACST", "+09:30", "Australia/Adelaide"},
    {"ADT", "-03:00"},
    {"AEDT", "+11:00"},
    {"AEST", "+10:00", "Australia/Sydney"},
    {"AKDT", "-08:00"},
    {"AKST", "-09:00", "America/Anchorage"},
    {"AST", "-04:00", "America/Halifax"},
    {"AST", "-04:00", "America/Puerto_Rico"},
    {"AST", "+03:00", "Asia/Riyadh"},
    {"AWST", "+08:00"},
    {"BRT", "-03:00", "America/Sao_Paulo"},
    {"BST", "+01:00", "Europe/London"},
    {"BST", "+06:00", "Asia/Dhaka"},
    {"CAT", "+02:00"},
    {"CDT", "-05:00", "America/Chicago"},
    {"CDT", "-04:00", "America/Havana"},
    {"CEST", "+02:00"},
    {"CET", "+01:00", "Europe/Paris"},
    {"CST", "-06:00", "America/Chicago"},
    {"CST", "+08:00", "Asia/Shanghai"},
    {"CST", "-06:00", "America/Mexico_City"},
    {"CST", "-05:00", "America/Havana"},
    {"EAT", "+03:00"},
    {"EDT", "-04:00"},
    {"EEST", "+03:00"},
    {"EET", "+02:00", "Europe/Athens"},
    {"EST", "-05:00", "America/New_York"},
    {"GST", "+04:00", "Asia/Dubai"},
    {"GST", "-02:00", "Atlantic/South_Georgia"},
    {"HKT", "+08:00"},
    {"HST", "-10:00"},
    {"IDT", "+03:00"},
    {"IST", "+05:30", "Asia/Kolkata"},
    {"IST", "+01:00", "Europe/Dublin"},
    {"IST", "+02:00", "Asia/Jerusalem"},
    {"JST", "+09:00"},
    {"KST", "+09:00"},
    {"MDT", "-06:00"},
    {"MET", "+01:00", "Europe/Paris"},
    {"MSK", "+03:00", "Europe/Moscow"},
    {"MST", "-07:00", "America/Denver"},
    {"NDT", "-02:30"},
    {"NST", "-03:30", "America/St_Johns"},
    {"NZDT", "+13:00"},
    {"NZST", "+12:00", "Pacific/Auckland"},
    {"PDT", "-07:00"},
    {"PKT", "+05:00"},
    {"PST", "-08:00", "America/Los_Angeles"},
    {"PST", "+08:00", "Asia/Manila"},
    {"SAST", "+02:00"},
    {"SGT", "+08:00"},
    {"SST", "-11:00", "Pacific/Pago_Pago"},
    {"SST", "+08:00", "Asia/Singapore"},
    {"WAT", "+01:00"},
    {"WEST", "+01:00"},
    {"WET", "+00:00", "Europe/Lisbon"},
    {"WIB", "+07:00"},
};

bool is_zone_abbreviation(struct str name) {
    if (name.length < 3 || name.length > 5 || !isalpha((uint8_t)name.data[0])) return false;
    size_t upper = 0, lower = 0;
    for (size_t i = 0; i < name.length; i++) {
        upper += isupper((uint8_t)name.data[i]) != 0;
        lower += islower((uint8_t)name.data[i]) != 0;
    }
    return (upper == name.length || lower == name.length) && !str_is_word(name, "UTC") && !str_is_word(name, "GMT");
}

static const struct meaning *find_meanings(struct str name, size_t *count) {
    const struct meaning *first = known, *end = known + COUNT_OF(known);
    int initial = toupper((uint8_t)name.data[0]);
    while (first < end && (first->name[0] != initial || !str_is_word(name, first->name))) first++;
    for (*count = 0; first + *count < end && str_is_word(name, first[*count].name);) ++*count;
    return first;
}

/* In the hour that a zone's clocks repeat, the name tells which of the two is meant. */
static int64_t time_in_zone(const struct time_zone *zone, struct str name, int64_t local_us) {
    int64_t first_us = time_zone_to_utc(zone, local_us);
    int32_t later_offset_s = time_zone_offset(zone, saturating_add(first_us, US_PER_DAY));
    int64_t second_us = time_zone_to_utc_keeping(zone, local_us, later_offset_s);
    const char *second_name = second_us == first_us ? NULL : time_zone_abbreviation(zone, second_us);
    return second_name && str_is_word(name, second_name) ? second_us : first_us;
}

bool abbreviated_time_to_utc(const struct zone_abbreviations *declared, struct str name, int64_t local_us,
                             int64_t *utc_us) {
    for (size_t i = 0; declared && i < declared->count; i++) {
        if (!str_is_word(name, declared->items[i].name)) continue;
        *utc_us = time_in_zone(declared->items[i].zone, name, local_us);
        return true;
    }
    size_t count;
    const struct meaning *meaning = find_meanings(name, &count);
    int32_t offset_s;
    if (count != 1 || !time_zone_parse_offset(str_of(meaning->offset), &offset_s)) return false;
    *utc_us = saturating_add(local_us, -offset_s * US_PER_SECOND);
    return !meaning->region || time_zone_offset(time_zone_find(str_of(meaning->region)), *utc_us) == offset_s;
}

size_t abbreviation_meanings(struct str name, const char *meanings[MOST_ABBREVIATION_MEANINGS]) {
    size_t count;
    const struct meaning *found = find_meanings(name, &count);
    for (size_t i = 0; i < count; i++) meanings[i] = found[i].region ? found[i].region : found[i].offset;
    if (count == 1 && found->region) meanings[count++] = found->offset;
    return count;
}
