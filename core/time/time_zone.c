#include "core/time/time_zone.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "core/text/number_text.h"
#include "core/text/suggest.h"
#include "core/time/zone_rules.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_NAME = 64, MAX_FILE_SIZE = 1 << 20, BUCKETS = 512 };

static const struct time_zone utc = {"UTC"};

/* Java's ZoneId.SHORT_IDS. They go before the system's files of the same name. */
static const char *const short_ids[][2] = {
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"EST", "-05:00"},
    {"HST", "-10:00"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"MST", "-07:00"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
};

/* Entries are only ever put at the head of a bucket, so readers need no lock. */
struct cached_zone {
    struct str spelling;
    struct time_zone zone;
    const struct cached_zone *next;
};
static const struct cached_zone *_Atomic cache[BUCKETS];
static struct arena *cache_arena;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

const struct time_zone *time_zone_utc(void) { return &utc; }

/* The length of a leading "UTC", "GMT" or "UT". */
static size_t prefix_length(struct str name) {
    if (name.length >= 3 && (memcmp(name.data, "UTC", 3) == 0 || memcmp(name.data, "GMT", 3) == 0)) return 3;
    return name.length >= 2 && memcmp(name.data, "UT", 2) == 0 ? 2 : 0;
}

/* Whether the text has the shape, in which h, m and s stand for digits of hours, minutes and seconds. */
static bool match_offset(const char *text, const char *shape, int32_t *offset_s) {
    int hours = 0, minutes = 0, seconds = 0;
    for (; *shape; shape++, text++) {
        if (*shape == ':' ? *text != ':' : !is_digit(*text)) return false;
        if (*shape == 'h') hours = hours * 10 + (*text - '0');
        if (*shape == 'm') minutes = minutes * 10 + (*text - '0');
        if (*shape == 's') seconds = seconds * 10 + (*text - '0');
    }
    *offset_s = hours * 3600 + minutes * 60 + seconds;
    return minutes < 60 && seconds < 60 && *offset_s <= 18 * 3600;
}

bool time_zone_parse_offset(struct str name, int32_t *offset_s) {
    static const struct str shapes[] = {{"hh:mm", 5}, {"hhmm", 4}, {"hh", 2},       {"h", 1},       {"h:mm", 4},
                                        {"hh:m", 4},  {"h:m", 3},  {"hh:mm:ss", 8}, {"h:mm:ss", 7}, {"hhmmss", 6}};
    *offset_s = 0;
    size_t prefix = prefix_length(name);
    if (name.length == prefix) return prefix > 0;
    char sign = name.data[prefix];
    if (sign != '+' && sign != '-') return name.length == 1 && sign == 'Z';
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (shapes[i].length != name.length - prefix - 1 ||
            !match_offset(name.data + prefix + 1, shapes[i].data, offset_s))
            continue;
        if (sign == '-') *offset_s = -*offset_s;
        return true;
    }
    return false;
}

static const char *offset_name(struct str name, int32_t offset_s, struct arena *arena) {
    struct buffer text = {.arena = arena};
    buffer_append(&text, name.data, prefix_length(name));
    int size = abs(offset_s);
    if (size) buffer_printf(&text, "%c%02d:%02d", offset_s < 0 ? '-' : '+', size / 3600, size / 60 % 60);
    if (size % 60) buffer_printf(&text, ":%02d", size % 60);
    return text.length ? arena_strndup(arena, text.data, text.length) : "Z";
}

static const char *zone_folder(void) {
    const char *folder = getenv("TZDIR");
    return folder && *folder ? folder : "/usr/share/zoneinfo";
}

/* With no dot, a name stays inside the folder. The capitals rule out its other files: localtime, posix/, right/. */
static bool is_region_name(struct str name) {
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.data[i];
        bool starts_part = i == 0 || name.data[i - 1] == '/';
        if (starts_part ? !isupper((uint8_t)byte) : !isalnum((uint8_t)byte) && !memchr("/_+-", byte, 4)) return false;
    }
    return true;
}

static bool read_zone_file(struct str name, struct buffer *file) {
    AUTO_FREE char *path = mem_printf("%s/%.*s", zone_folder(), STR_ARGS(name));
    struct error ignored;
    return fs_read_file(path, MAX_FILE_SIZE, file, &ignored);
}

static bool make_zone(struct str name, struct time_zone *zone, struct arena *arena) {
    for (size_t i = 0; i < COUNT_OF(short_ids); i++)
        if (str_equal(name, str_of(short_ids[i][0]))) name = str_of(short_ids[i][1]);
    if (time_zone_parse_offset(name, &zone->fixed_offset_s)) {
        zone->name = offset_name(name, zone->fixed_offset_s, arena);
        return true;
    }
    AUTO_BUFFER struct buffer file = {0};
    if (!is_region_name(name) || !read_zone_file(name, &file)) return false;
    const struct zone_rules *rules = zone_rules_read(buffer_str(&file), arena);
    if (!rules) return false;
    *zone = (struct time_zone){arena_strndup(arena, name.data, name.length), rules->periods[0].offset_s,
                               rules->count > 1 ? rules : NULL};
    return true;
}

static const struct time_zone *find_cached(size_t bucket, struct str name) {
    for (const struct cached_zone *entry = cache[bucket]; entry; entry = entry->next)
        if (str_equal(entry->spelling, name)) return &entry->zone;
    return NULL;
}

static const struct time_zone *add_cached(size_t bucket, struct str name) {
    if (!cache_arena) cache_arena = arena_new();
    size_t used = arena_used(cache_arena);
    struct cached_zone *entry = ARENA_NEW(cache_arena, struct cached_zone);
    if (!make_zone(name, &entry->zone, cache_arena)) {
        arena_rewind(cache_arena, used);
        return NULL;
    }
    entry->spelling = (struct str){arena_copy(cache_arena, name.data, name.length), name.length};
    entry->next = cache[bucket];
    cache[bucket] = entry;
    return &entry->zone;
}

const struct time_zone *time_zone_find(struct str name) {
    if (name.length == 0 || name.length > MAX_NAME) return NULL;
    if (str_equal(name, STR("UTC"))) return &utc;
    size_t bucket = hash_bytes(name) % BUCKETS;
    const struct time_zone *zone = find_cached(bucket, name);
    if (zone) return zone;
    pthread_mutex_lock(&cache_lock);
    zone = find_cached(bucket, name);
    if (!zone) zone = add_cached(bucket, name);
    pthread_mutex_unlock(&cache_lock);
    return zone;
}

/* Offers the third column of zone.tab. The names point into `table`. */
static void offer_zones(struct suggestion *suggestion, struct buffer *table) {
    suggestion_offer(suggestion, "UTC");
    if (!read_zone_file(STR("zone.tab"), table)) return;
    buffer_text(table);
    for (char *rest = table->data, *line; (line = strsep(&rest, "\n"));) {
        if (*line == '#' || !strsep(&line, "\t") || !strsep(&line, "\t") || !line) continue;
        suggestion_offer(suggestion, strsep(&line, "\t"));
    }
}

const struct time_zone *time_zone_require(struct str name, enum error_kind kind, struct error *err) {
    const struct time_zone *zone = time_zone_find(name);
    if (zone) return zone;
    char wanted[MAX_NAME + 1];
    (void)snprintf(wanted, sizeof wanted, "%.*s", STR_ARGS(name));
    struct suggestion suggestion = {.wanted = wanted};
    AUTO_BUFFER struct buffer table = {0};
    if (kind == ERR_CONFIG) offer_zones(&suggestion, &table); /* Too slow to do for every bad row. */
    if (!time_zone_find(STR("Etc/UTC")))
        error_set(err, kind, "unknown time zone '%s': %s holds no zones; install the tzdata package", wanted,
                  zone_folder());
    else
        error_set(err, kind, "unknown time zone '%s'%s", wanted,
                  suggestion.best ? suggestion_hint(&suggestion)
                                  : "; use a name such as Europe/Paris or UTC, or an offset such as +05:30");
    return NULL;
}

int32_t zone_rules_offset(const struct zone_rules *rules, int64_t utc_us) {
    return zone_rules_period(rules, floor_div(utc_us, US_PER_SECOND))->offset_s;
}

int32_t zone_rules_local_offset(const struct zone_rules *rules, int64_t local_us) {
    return zone_rules_local_period(rules, floor_div(local_us, US_PER_SECOND))->offset_s;
}

int64_t time_zone_to_utc_keeping(const struct time_zone *zone, int64_t local_us, int32_t offset_s) {
    int64_t kept_us = saturating_add(local_us, -offset_s * US_PER_SECOND);
    return time_zone_offset(zone, kept_us) == offset_s ? kept_us : time_zone_to_utc(zone, local_us);
}

bool time_zone_day_start(const struct time_zone *zone, int64_t days, int64_t *utc_us) {
    int64_t midnight_s = days * (US_PER_DAY / US_PER_SECOND), start_s = midnight_s - (zone ? zone->fixed_offset_s : 0);
    if (zone && zone->rules) {
        const struct zone_period *period = zone_rules_local_period(zone->rules, midnight_s);
        start_s = midnight_s - period->offset_s;
        /* A day whose midnight is skipped starts at the change. Only old, listed gaps begin before midnight. */
        const struct zone_period *later = zone_rules_period(zone->rules, start_s);
        if (later->offset_s != period->offset_s && start_s <= zone->rules->cycle_start_s) start_s = later->start_s;
    }
    return !__builtin_mul_overflow(start_s, US_PER_SECOND, utc_us);
}

const char *time_zone_abbreviation(const struct time_zone *zone, int64_t utc_us) {
    if (!zone) return "UTC";
    if (!zone->rules) return zone->fixed_offset_s == 0 ? strstr(zone->name, "GMT") ? "GMT" : "UTC" : NULL;
    const char *name = zone_rules_period(zone->rules, floor_div(utc_us, US_PER_SECOND))->abbreviation;
    return isalpha((uint8_t)*name) ? name : NULL;
}
