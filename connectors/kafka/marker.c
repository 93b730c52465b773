#include "connectors/kafka/marker.h"

#include "connectors/kafka/cluster.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/time/interval_text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The brokers' default offsets.retention.minutes. */
#define LIFETIME_US (7 * US_PER_DAY)
/* The metadata is "weir CHECKPOINT_ID TOKEN", or has this in place of the token. */
#define NO_BATCH_TEXT "none"

/* A marker that another checkpoint left under a transactional.id of the user's counts as none. */
bool kafka_marker_read(struct kafka_marker *marker, struct kafka_client *reader, struct error *err) {
    if (!marker->group || !marker->topic) return true;
    const char *text = NULL;
    int64_t offset = -1;
    if (!cluster_committed(reader, marker->topic, &offset, &text, err)) return false;
    AUTO_FREE char *prefix = mem_printf("weir %s ", marker->context->checkpoint_id);
    AUTO_FREE char *place = mem_printf("group '%s'", marker->group);
    struct marker_reading reading = {NO_COMMIT_MARKER, "Kafka", "cluster", place, .may_expire = true, .may_lag = true};
    marker->exists = offset >= 0 && text_starts_with(text, prefix);
    if (marker->exists && strcmp(text + strlen(prefix), NO_BATCH_TEXT) != 0)
        reading.found = (struct commit_marker){NULL, offset, strtoull(text + strlen(prefix), NULL, 16)};
    bool has_pending;
    if (!marker_judge(marker->context, &reading, &has_pending, err)) return false;
    marker->arrived_batch_id = has_pending ? offset : -1;
    return true;
}

/* An old checkpoint has no MARKER_EXPECTED_KEY, so there the batch's age tells whether its marker may have expired. */
static bool check_is_kept(const struct kafka_marker *marker, int64_t batch_id, int64_t staged_us, struct error *err) {
    int64_t age_us = clock_wall_us() - staged_us;
    if (marker->exists || batch_id != marker->in_doubt_batch_id || (!marker->is_expected && age_us < LIFETIME_US))
        return true;
    error_set(err, ERR_FATAL,
              "cannot tell whether batch %" PRId64 " reached Kafka: its commit marker in group '%s' is gone. The group "
              "or topic '%s' was deleted, or 7 days have passed. The batch was made %s ago: look for its rows at the "
              "end of the topic, with a read_committed consumer. If they are not there, run once with delivery: "
              "at_least_once, which sends them",
              batch_id, marker->group, marker->topic,
              duration_text(MAX(age_us / US_PER_SECOND, 1) * US_PER_SECOND).text);
    return sink_offer_reset(marker->context, false, "If they are there", err);
}

/*
 * Brokers refuse a transaction's first request until they have completed the transaction before. The library repeats an
 * offset's request after retry.backoff.ms, but a record's only after a fixed 20 ms, so the marker goes first.
 */
static bool begin(const struct kafka_marker *marker, struct producer *producer, struct commit_marker batch,
                  struct error *err) {
    const char *checkpoint = marker->context->checkpoint_id;
    AUTO_FREE char *text = batch.batch_id < 0 ? mem_printf("weir %s " NO_BATCH_TEXT, checkpoint)
                                              : mem_printf("weir %s %016" PRIx64, checkpoint, batch.token);
    if (!producer_topic(producer, str_of(marker->topic), err) || !producer_begin(producer, err) ||
        !producer_add_offset(producer, marker->topic, MAX(batch.batch_id, 0), text, err))
        return false;
    CRASH_POINT("kafka_marked");
    return true;
}

/*
 * A missing marker must have only one meaning. So Kafka gets a marker before any batch can arrive, and the checkpoint
 * records that. From then on, a batch that did not arrive leaves an older marker, and none means that it was deleted.
 */
static bool establish(struct kafka_marker *marker, struct producer *producer, struct error *err) {
    if (!marker->exists) {
        if (!begin(marker, producer, NO_COMMIT_MARKER, err) || !producer_commit(producer, err)) return false;
        marker->exists = true;
        CRASH_POINT("kafka_first_mark");
    }
    struct kv kv = marker->context->kv;
    if (!marker->is_expected)
        marker->is_expected = kv_put(kv, MARKER_EXPECTED_KEY, STR("yes"), err) && kv_sync(kv, err);
    return marker->is_expected;
}

bool kafka_marker_begin(struct kafka_marker *marker, struct producer *producer, struct commit_marker batch,
                        int64_t staged_us, struct error *err) {
    return check_is_kept(marker, batch.batch_id, staged_us, err) && establish(marker, producer, err) &&
           begin(marker, producer, batch, err);
}
