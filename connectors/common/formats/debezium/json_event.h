/* The parts of one change event in JSON, with or without Connect's wrapper of `schema` and `payload`. */
#pragma once

#include "connectors/common/formats/debezium/change.h"

struct json_event {
    struct change change;
    struct str schema; /* Empty without the wrapper. */
    struct str row;    /* A valid object, or empty for a tombstone. */
};

/*
 * Returns why the record gives no row, or NULL. A line break follows it. `event` is zeroed or holds an earlier one,
 * whose schema is most likely repeated, and is then the same `data`. Of a key, only `schema` and `row` are read.
 */
const char *json_event_read(struct arena *arena, struct str record, bool is_key, struct json_event *event);
