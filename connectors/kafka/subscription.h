/* Which partitions a source reads, and where it starts in each. */
#pragma once

#include "connectors/kafka/settings.h"

struct subscription_options {
    struct snippet_list topics;
    struct snippet topic_pattern;
    const struct node *assign, *starting_offsets;
};
extern const struct option_def subscription_option_defs[];

struct assigned {
    const char *topic;
    int32_t partition;
};

struct subscription {
    const char **topics; /* Those named by `topics` or `assign`; none under a pattern. */
    size_t topic_count;
    struct assigned *assigned; /* When there are any, no other partition is read. */
    size_t assigned_count;
    const char *pattern;
    const void *compiled;
};

/* False after a diagnostic. */
bool subscription_bind(struct subscription *subscription, const struct connector_binding *binding,
                       const struct subscription_options *options, const char *default_topic);
bool subscription_has_topic(const struct subscription *subscription, const char *topic);
/* For a topic that it has. */
bool subscription_has_partition(const struct subscription *subscription, const char *topic, int32_t partition);

enum start_kind { START_EARLIEST, START_LATEST, START_TIME, START_OFFSET };

#define EVERY_PARTITION (-1)

struct start {
    enum start_kind kind;
    int64_t value;     /* Milliseconds since 1970, or an offset. */
    const char *topic; /* NULL for every topic. */
    int32_t partition;
    struct pos pos;
};

struct starts {
    struct start *items;
    size_t count;
};

/* Reads `starting_offsets`, which may be NULL. */
bool starts_read(struct starts *starts, const struct node *node, const struct subscription *subscription,
                 const struct time_zone *zone, struct arena *arena, struct error *err);
/* The earliest offset for a partition that `starts` does not name. */
struct start start_of(const struct starts *starts, const char *topic, int32_t partition);
