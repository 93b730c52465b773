/* An event's metadata, which become the change columns. It is the same for JSON and Avro. */
#pragma once

#include "connectors/common/formats/decoder.h"

/* The fields of an event's `source` that say where in the database's log, and when, the change was. */
enum source_field {
    SOURCE_SNAPSHOT,
    SOURCE_TS_MS,
    SOURCE_TS_US,
    SOURCE_LSN, /* PostgreSQL */
    SOURCE_SEQUENCE,
    SOURCE_FILE, /* MySQL and MariaDB */
    SOURCE_POS,
    SOURCE_ROW,
    SOURCE_COMMIT_LSN, /* SQL Server, Db2 and Informix */
    SOURCE_CHANGE_LSN,
    SOURCE_EVENT_SERIAL_NO,
    SOURCE_COMMIT_SCN, /* Oracle */
    SOURCE_SCN,
    SOURCE_TX_SEQ,
    SOURCE_RS_ID,
    SOURCE_SSN,
    SOURCE_LCR_POSITION,
    SOURCE_COMMIT_TS_MS,
    SOURCE_FIELD_COUNT,
};

/* SOURCE_FIELD_COUNT for any other name. */
enum source_field source_field_named(struct str name);

/* Each value as text without quotes, and empty for null. */
struct change {
    struct str op;
    struct str ts_ms; /* When the connector handled it. */
    struct str source[SOURCE_FIELD_COUNT];
    bool has_before, has_after;
};

static inline bool change_is_delete(const struct change *change) { return str_equal(change->op, STR("d")); }
/* Why the event gives no row, or NULL. */
const char *change_problem(const struct change *change, struct arena *arena);

/* The columns of `enum change_column`, all null. */
struct column *change_columns_new(const struct decoder *decoder, struct arena *arena, uint32_t size);
/* For a change without a problem. */
void change_store(const struct change *change, struct arena *arena, struct column *columns, uint32_t slot);
void change_columns_attach(struct column *columns, struct batch *batch);

/* Text whose order is that of one key's changes. Empty when the event has neither a position nor a time. */
struct str change_sequence(const struct change *change, struct arena *arena);
