/* Versions by their times, and where a source starts. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "core/time/time_zone.h"

struct delta_start {
    enum { START_SNAPSHOT, START_VERSION, START_EARLIEST, START_LATEST, START_TIME } kind;
    int64_t value; /* The version, or microseconds. */
};

/* A version, `earliest` or `latest`. */
bool delta_start_parse_version(const char *text, struct delta_start *start);
bool delta_start_parse_time(const char *text, const struct time_zone *zone, struct delta_start *start);
/* The first version to read, which is at most one past `latest`. */
bool delta_start_resolve(struct delta_start start, const struct delta_snapshot *latest, int64_t *version,
                         struct error *err);
/* The version that the table had at a time. */
bool delta_version_at(const struct delta_snapshot *latest, int64_t time_us, int64_t *version, struct error *err);
