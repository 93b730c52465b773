/*
 * The base of a sink that keeps each batch in a spool until it has committed. Such a sink writes `bind`, `encode`,
 * which makes each part one record, and `publish`, which gets the records from spool_read. For the other calls its
 * table names the functions here. A sink that has more to do in one of them calls it from its own.
 */
#pragma once

#include "connectors/common/staging/spool.h"

/* Embed it first. */
struct spooled_sink {
    struct sink base;
    struct rescuer *rescuer;  /* Optional: from rescuer_bind. */
    const struct str *header; /* Optional: the first record of each batch. */
    bool publishes_empty;     /* A batch without rows is published too, as its header alone. */
    struct spool spool;
    bool has_header; /* This batch's is in the spool. */
};

bool spooled_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                  struct error *err);
void spooled_begin(struct sink *base, struct commit_marker marker);
/* `chunk` is a `struct str`. An empty one makes no record. */
bool spooled_append(struct sink *base, void *chunk, struct error *err);
bool spooled_stage(struct sink *base, struct buffer *receipt, struct error *err);
bool spooled_release(struct sink *base, struct commit_marker marker, struct error *err);
void spooled_close(struct sink *base);
