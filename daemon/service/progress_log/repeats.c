#include "daemon/service/progress_log/repeats.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/time/interval_text.h"
#include "daemon/service/log.h"
#include "daemon/service/terminal.h"

#include <ctype.h>

/*
 * A kind of message is logged on its first FREE_OCCASIONS occasions, in at most FREE_LINES lines, and then only
 * counted. Messages that come together, such as one for each partition, are one occasion. The span between two counts
 * doubles.
 */
#define FREE_OCCASIONS 5
#define FREE_LINES 100
#define OCCASION_GAP_US (200 * US_PER_MS)
#define FIRST_SPAN_US US_PER_MINUTE
#define LONGEST_SPAN_US (16 * US_PER_MINUTE)

static uint64_t pattern_of(const char *message) {
    char outline[512];
    size_t length = 0;
    for (const char *at = message; *at && *at != ';' && length < sizeof outline; at++)
        if (!isdigit((unsigned char)*at) && *at != ',') outline[length++] = *at;
    return hash_bytes((struct str){outline, length}) | 1;
}

static void write_count(const struct repeats *repeats, struct repeat *kind) {
    if (!kind->suppressed) return;
    int64_t seconds = MAX((clock_steady_us() - kind->since_us) / US_PER_SECOND, 1);
    log_message(kind->level, repeats->pipeline, "%s more like this in %s: %s", count_text(kind->suppressed, NULL).text,
                duration_text(seconds * US_PER_SECOND).text, kind->latest);
    mem_free(kind->latest);
    kind->latest = NULL;
    kind->suppressed = 0;
}

void repeats_tick(struct repeats *repeats) {
    int64_t now_us = clock_steady_us();
    for (struct repeat *kind = repeats->kinds; kind < repeats->kinds + REPEAT_KINDS; kind++) {
        if (!kind->pattern || now_us - kind->since_us < kind->span_us) continue;
        if (!kind->suppressed) {
            *kind = (struct repeat){0};
            continue;
        }
        write_count(repeats, kind);
        kind->since_us = now_us;
        kind->span_us = MIN(2 * kind->span_us, LONGEST_SPAN_US);
    }
}

void repeats_flush(struct repeats *repeats) {
    for (size_t i = 0; i < REPEAT_KINDS; i++) write_count(repeats, &repeats->kinds[i]);
}

/* A new kind takes the place of the one that has been silent longest. */
static struct repeat *find_kind(struct repeats *repeats, uint64_t pattern) {
    struct repeat *oldest = repeats->kinds;
    for (struct repeat *kind = repeats->kinds; kind < repeats->kinds + REPEAT_KINDS; kind++) {
        if (kind->pattern == pattern) return kind;
        if (kind->last_us < oldest->last_us) oldest = kind;
    }
    write_count(repeats, oldest);
    *oldest = (struct repeat){.pattern = pattern, .since_us = clock_steady_us(), .span_us = FIRST_SPAN_US};
    return oldest;
}

void repeats_add(struct repeats *repeats, enum report_level level, const char *message, int64_t batch) {
    repeats_tick(repeats);
    struct repeat *kind = find_kind(repeats, pattern_of(message));
    int64_t now_us = clock_steady_us();
    uint64_t whole = hash_bytes(str_of(message));
    bool is_echo = kind->lines && whole == repeats->last_message;
    repeats->last_message = whole;
    if (kind->occasions <= FREE_OCCASIONS && !is_echo)
        kind->occasions += !kind->lines || batch != kind->last_batch || now_us - kind->last_us >= OCCASION_GAP_US;
    kind->level = level;
    kind->last_us = now_us;
    kind->last_batch = batch;
    if (!is_echo && kind->occasions <= FREE_OCCASIONS && kind->lines < FREE_LINES) {
        kind->lines++;
        log_message(level, repeats->pipeline, "%s", message);
        return;
    }
    kind->suppressed++;
    mem_free(kind->latest);
    kind->latest = mem_strdup(message);
}
