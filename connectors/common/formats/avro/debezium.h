/* Change events in Avro. Connect's converters keep each type's name in `connect.name`. */
#pragma once

#include "connectors/common/formats/avro/schema.h"
#include "connectors/common/formats/decoder.h"

/* How one writer's events become rows. Read-only, so threads share it. */
struct debezium_avro;

/* `wire` is the writer's natural type. */
const struct debezium_avro *debezium_avro_new(const struct decoder *decoder, struct arena *arena,
                                              const struct avro_node *writer, const struct type *wire);
/* As writer_changes_schema. */
bool debezium_avro_changes_schema(const struct debezium_avro *avro, struct arena *arena, struct input_origin origin);
/* As conversion_apply, for a STRUCT of `wire`, which it changes. */
struct batch *debezium_avro_convert(const struct debezium_avro *avro, struct arena *arena, struct input_origin origin,
                                    struct column *events, const char **problems);
