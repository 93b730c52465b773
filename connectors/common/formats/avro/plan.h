/*
 * How the values of one writer's schema go into columns of its own types, by Spark's mapping: decided once by plan.c,
 * and followed by read.c. conversion.h takes them from there to the source's types.
 */
#pragma once

#include "connectors/common/formats/avro/columns.h"
#include "connectors/common/formats/legacy_calendar.h"
#include "core/data/column_room.h"

struct decoder;

enum avro_action {
    AVRO_SKIP,
    AVRO_READ_BOOLEAN,
    AVRO_READ_LONG,
    AVRO_READ_INT,
    AVRO_READ_SCALED, /* A count of `factor` microseconds. */
    AVRO_READ_NANOS,
    AVRO_READ_FLOAT,
    AVRO_READ_DOUBLE,
    AVRO_READ_TEXT,
    AVRO_READ_BINARY,
    AVRO_READ_DECIMAL,
    AVRO_READ_ENUM,
    AVRO_READ_ITEMS,
    AVRO_READ_UNION,
    AVRO_READ_STRUCT,  /* Each of `steps` fills its child. */
    AVRO_READ_DEFAULT, /* Its one step reads `bytes` in place of the input. */
};

struct avro_step {
    enum avro_action action;
    uint32_t child; /* Under AVRO_READ_STRUCT; 0 for a step that skips. */
    const struct avro_node *node;
    const struct avro_step *steps;
    size_t count;
    int64_t factor; /* For AVRO_READ_ITEMS, column_item_bytes of its type. */
    struct str bytes;
    const char *path;        /* For messages. */
    const struct type *type; /* Of the column that it fills. */
};

/*
 * A plan that fills a STRUCT of the fields that the source has a use for. `*mismatch` is as writer_schema_mismatch
 * says. NULL with an ERR_DATA.
 */
const struct avro_step *avro_plan(const struct decoder *decoder, struct arena *arena, const struct avro_node *writer,
                                  const struct avro_column *root, const char **mismatch, struct error *err);
/* The same for all of the writer's fields. With `root`, they go by its names, and its type is one to infer from. */
const struct avro_step *avro_plan_whole(struct arena *arena, const struct avro_node *writer,
                                        const struct avro_column *root, struct error *err);

struct avro_cursor {
    const char *at, *end;
    struct arena *arena;     /* The columns'. */
    struct column_room room; /* For items. A value that exceeds it is read to its end, and has a `problem`. */
    const char *problem;     /* Why the last value was not taken. */
    const char *path;
    const struct legacy_calendar *legacy; /* NULL unless dates and timestamps are to be rebased. */
};

static inline struct avro_cursor avro_cursor(struct arena *arena, struct str bytes) {
    return (struct avro_cursor){bytes.data, bytes.data + bytes.length, arena, column_room_of_record()};
}

/*
 * Reads one value into a null slot. Strings are views of the input or of the plan. False when the bytes are no such
 * value. `problem` says why, and is also set for a value that was read to its end but does not fit its type.
 */
bool avro_read(struct avro_cursor *cursor, const struct avro_step *plan, struct column *rows, uint32_t row);
