#include "connectors/delta/read/times.h"

#include "connectors/delta/protocol.h"
#include "core/os/clock.h"
#include "core/text/number_text.h"
#include "core/time/time_text.h"

bool delta_start_parse_version(const char *text, struct delta_start *start) {
    *start = (struct delta_start){strcmp(text, "earliest") == 0 ? START_EARLIEST
                                  : strcmp(text, "latest") == 0 ? START_LATEST
                                                                : START_VERSION};
    return start->kind != START_VERSION || (int64_parse(str_of(text), &start->value) && start->value >= 0);
}

bool delta_start_parse_time(const char *text, const struct time_zone *zone, struct delta_start *start) {
    start->kind = START_TIME;
    /* A bare number would pass as a year. */
    return strchr(text, '-') && timestamp_parse_dated(str_of(text), zone, &start->value);
}

/* The first version whose commit is there, with all later ones, and whose schema can still be known. */
static int64_t earliest_version(struct delta_listing listing, int64_t latest) {
    int64_t first = latest + 1;
    for (size_t i = listing.count; i-- > 0;)
        if (listing.files[i].kind == DELTA_LOG_COMMIT && listing.files[i].version == first - 1) first--;
    int64_t earliest = first ? latest + 1 : 0;
    for (const struct delta_log_file *checkpoint; earliest > first &&
                                                  (checkpoint = delta_listing_checkpoint(listing, earliest - 1)) &&
                                                  checkpoint->version >= first - 1;)
        earliest = MAX(checkpoint->version, first);
    return earliest;
}

/*
 * In-commit timestamps only rise, so they are searched by halves. Files' times need not, so the first commit that is
 * late enough counts.
 */
static bool find_time(const struct delta_snapshot *latest, struct delta_listing listing, int64_t time_us,
                      int64_t *version, struct error *err) {
    int64_t low = *version, high = latest->version + 1, since = high;
    if (delta_property_flag(latest->metadata, DELTA_IN_COMMIT_TIMES, false))
        since = MIN(delta_property_number(latest->metadata, DELTA_TIMES_SINCE_VERSION, 0), high);
    for (low = MAX(low, since); low < high;) {
        int64_t middle = low + (high - low) / 2, middle_us;
        if (!delta_commit_time(latest->storage, middle, NULL, &middle_us, err)) return false;
        if (middle_us < time_us)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = 0; i < listing.count && low <= since; i++) {
        const struct delta_log_file *file = &listing.files[i];
        if (file->kind == DELTA_LOG_COMMIT && file->version >= *version && file->version < low &&
            file->modified_us >= time_us)
            low = file->version;
    }
    *version = low;
    return true;
}

bool delta_start_resolve(struct delta_start start, const struct delta_snapshot *latest, int64_t *version,
                         struct error *err) {
    *version = latest->version + (start.kind == START_LATEST);
    if (start.kind == START_SNAPSHOT || start.kind == START_LATEST) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_listing listing;
    if (!delta_log_list(latest->storage, 0, arena, &listing, err)) return false;
    *version = earliest_version(listing, latest->version);
    if (start.kind == START_EARLIEST) return true;
    if (start.kind == START_TIME && start.value > clock_wall_us())
        return error_set(err, ERR_FATAL, "the time to start from is in the future; `latest` starts from now");
    if (start.kind == START_TIME) return find_time(latest, listing, start.value, version, err);
    if (start.value < *version || start.value > latest->version + 1)
        return error_set(err, ERR_FATAL,
                         "it cannot start from version %" PRId64 "; the table's log allows %" PRId64 " to %" PRId64,
                         start.value, *version, latest->version + 1);
    *version = start.value;
    return true;
}

bool delta_version_at(const struct delta_snapshot *latest, int64_t time_us, int64_t *version, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_listing listing;
    if (!delta_log_list(latest->storage, 0, arena, &listing, err)) return false;
    int64_t earliest = earliest_version(listing, latest->version), next = earliest;
    /* Commits' times count to the millisecond. */
    int64_t after_us = saturating_add(time_us, US_PER_MS - (time_us % US_PER_MS + US_PER_MS) % US_PER_MS);
    if (!find_time(latest, listing, after_us, &next, err)) return false;
    *version = next - 1;
    return next > earliest || error_set(err, ERR_FATAL,
                                        "that time is before version %" PRId64
                                        ", the oldest that the table's log has; `weir delta history` "
                                        "lists the times",
                                        earliest);
}
