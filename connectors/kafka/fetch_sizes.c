#include "connectors/kafka/fetch_sizes.h"

#define MOST_FETCH_BYTES ((size_t)4 << 20)
#define LEAST_FETCH_BYTES 1000 /* The library's. A broker sends one record batch however large that is. */
/* About what zstd makes of a producer's batch of one repeated byte. */
#define HIGHEST_RATIO 4096
/* What the library spends on each message. */
#define MESSAGE_BYTES 400
#define MOST_QUEUED_MESSAGES 20000
#define CLEAR_MARGIN 4
#define WANTED_BYTES_PER_US 32 /* From each broker. */

/* For one fetch from each broker, unpacked. */
static size_t unpacked_share(void) { return budget_share(8, SIZE_MAX); }

/*
 * Records may pack far better from one fetch to the next, which shows only afterwards. So the smaller the limit, the
 * less is risked for speed: 4 MiB under 1 GiB, 256 KiB under 256 MiB, and 16 KiB under 64 MiB. But a broker answers
 * one fetch at a time, so a distant one needs more not to crawl.
 */
static size_t most_fetch_bytes(int64_t round_trip_us) {
    size_t limit_mib = budget_share(1, (size_t)1 << 30) >> 20;
    return MIN(MAX(4 * limit_mib * limit_mib, (size_t)round_trip_us * WANTED_BYTES_PER_US), MOST_FETCH_BYTES);
}

static struct fetch_sizes sizes_of(size_t fetch_bytes, size_t other_bytes_each, int64_t round_trip_us) {
    size_t queue_bytes = budget_share(16, (size_t)8 << 20);
    size_t messages = budget_share(16, SIZE_MAX) / other_bytes_each;
    return (struct fetch_sizes){MAX(MIN(fetch_bytes, most_fetch_bytes(round_trip_us)), LEAST_FETCH_BYTES), queue_bytes,
                                MAX(MIN(messages, MOST_QUEUED_MESSAGES), 1)};
}

struct fetch_sizes fetch_sizes_cautious(void) {
    return sizes_of(unpacked_share() / HIGHEST_RATIO, MESSAGE_BYTES, 0);
}

static size_t header_bytes(const rd_kafka_message_t *message) {
    rd_kafka_headers_t *headers = NULL;
    if (message->err || rd_kafka_message_headers(message, &headers)) return 0;
    size_t bytes = 0;
    const char *name = NULL;
    const void *value = NULL;
    for (size_t i = 0, size = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        bytes += strlen(name) + size;
    return bytes;
}

void fetch_tally_add(struct fetch_tally *tally, rd_kafka_message_t *const *messages, size_t count) {
    tally->messages += count;
    tally->other_bytes += count * (MESSAGE_BYTES + header_bytes(messages[0]));
    for (size_t i = 0; i < count; i++) {
        tally->value_bytes += messages[i]->len;
        tally->other_bytes += messages[i]->key_len;
    }
}

bool fetch_sizes_adapt(struct fetch_sizes *sizes, struct fetch_tally *tally, struct kafka_fetches fetches) {
    size_t unpacked = tally->value_bytes + tally->other_bytes, brokers = MAX(fetches.brokers, 1);
    size_t count = fetches.count - tally->before.count, packed = fetches.bytes - tally->before.bytes;
    /* One fetch that is still being taken from the queue says only that the ratio is at least this. */
    bool is_certain = count >= 8 * brokers;
    /*
     * Fetches are counted when they arrive and messages when they leave the queue, so the tally must outweigh that.
     * Where the queue runs empty, fetches are what holds the source back, and they may grow sooner.
     */
    bool is_ample = unpacked >= 4 * sizes->queue_bytes;
    if (!is_ample && !(is_certain && tally->has_drained && tally->messages)) return false;
    size_t ratio = MAX(unpacked / MAX(packed, sizes->fetch_bytes), 1);
    struct fetch_sizes wanted =
        sizes_of(unpacked_share() / brokers / ratio, tally->other_bytes / tally->messages, fetches.round_trip_us);
    /* Fetches that are not full keep up as they are, and so do those of one record batch that is larger anyway. */
    bool would_gain = is_certain && packed / count >= sizes->fetch_bytes / CLEAR_MARGIN &&
                      wanted.fetch_bytes >= packed / count && wanted.fetch_bytes >= CLEAR_MARGIN * sizes->fetch_bytes;
    if (!is_ample && !would_gain) return false;
    bool is_too_large =
        2 * wanted.fetch_bytes <= sizes->fetch_bytes || CLEAR_MARGIN * wanted.queue_messages <= sizes->queue_messages;
    if (!is_too_large && !is_certain) return false;
    *tally = (struct fetch_tally){fetches};
    if (!is_certain) wanted.fetch_bytes = MIN(wanted.fetch_bytes, fetch_sizes_cautious().fetch_bytes);
    if (!is_too_large && !would_gain && wanted.queue_messages < CLEAR_MARGIN * sizes->queue_messages) return false;
    *sizes = wanted;
    return true;
}
