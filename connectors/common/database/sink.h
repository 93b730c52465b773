/* The sink that every SQL database has. A product adds the options that say where it is. */
#pragma once

#include "connectors/common/database/database.h"
#include "connectors/common/staging/spooled_sink.h"

extern const struct option_def database_sink_option_defs[];
#define DATABASE_SINK_OPTIONS                                                                                          \
    { "Writing to a database", OPT_GROUP, .table = database_sink_option_defs }

struct sink *database_sink_bind(const struct connector_binding *binding, const struct sink_type *type,
                                struct database *db);
bool database_sink_check(const struct sink *base, struct arena *arena, const struct fit **fit, struct error *err);
bool database_sink_open(struct sink *base, const struct connector_context *context,
                        const struct sink_recovery *recovery, struct error *err);
bool database_sink_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **chunk);
bool database_sink_stage(struct sink *base, struct buffer *receipt, struct error *err);
bool database_sink_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err);
void database_sink_close(struct sink *base);

/* All of a sink_type but its name, its options and `bind`. */
#define DATABASE_SINK_CALLS                                                                                            \
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,                                              \
    .capabilities = SINK_OVERLAPS | SINK_EXACTLY_ONCE, .check = database_sink_check, .open = database_sink_open,       \
    .begin = spooled_begin, .encode = database_sink_encode, .append = spooled_append, .stage = database_sink_stage,    \
    .publish = database_sink_publish, .release = spooled_release, .close = database_sink_close
