/* How far a source has read, as its checkpoint keeps it. */
#pragma once

#include "engine/connector.h"

/* Before file `index` of a commit, or of the snapshot of a version. */
struct delta_position {
    int64_t version, index;
    bool in_snapshot;
};

/* The version is -1 when there is no position. */
bool delta_position_load(struct kv kv, struct buffer *table_id, struct delta_position *position, struct error *err);
/*
 * Where a version's files are read by event time, bit i of `unread`, from the low bit of its first byte, is set if file
 * `index` + i is unread. It is empty where all from `index` on are. This is part of the checkpoint's format.
 */
bool delta_unread_load(struct kv kv, struct buffer *unread, struct error *err);
bool delta_position_store(struct kv kv, const char *table_id, struct delta_position position, struct str unread,
                          struct error *err);
/* Appends the stored position, as lines for a person. */
bool delta_position_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err);
