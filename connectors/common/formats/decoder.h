/* The inside of a decoder, and the step from whole records to a batch. */
#pragma once

#include "connectors/common/formats/format.h"
#include "core/json/json_read.h"
#include "core/values/value_read.h"

struct decoder {
    enum format_id format;
    const struct type *schema;
    const struct type *output; /* `schema`, then the rescued data column if there is one. */
    const struct type *needed; /* The fields of `schema` that are converted, in its order. */
    struct value_rules rules;
    const struct time_zone *clock_zone; /* Between TIMESTAMP and TIMESTAMP_NTZ: the source's own zone, or UTC. */
    const char *encoding;               /* NULL for UTF-8. */
    size_t max_record_size;
    struct arena *arena;

    struct drift *drift;       /* NULL when the schema is declared and simply holds. */
    const char *owner;         /* "source 'clicks'" */
    struct reporter *reporter; /* NULL until `open`. */
    struct notices *notices;

    const struct envelope_options *envelope; /* NULL unless records are change events; `output` then has more. */
    struct avro_decoder *avro;
    struct csv_rules csv;
};

/*
 * Decodes records into a batch whose slot i is record i. A line break follows each, then ARENA_SLACK readable bytes.
 * A record is left out when its `data` is NULL or failures[i] is set, before the call or by it. NULL when the
 * records call for another schema, and are to be passed over.
 */
struct batch *decode_records(const struct decoder *decoder, const struct csv_layout *layout, struct arena *arena,
                             struct input_origin origin, const struct str *records, uint32_t count,
                             const char **failures);
/* Why a valid JSON object is no record of the schema; NULL if it has one of its keys, or no key at all. */
const char *json_unrelated_message(const struct decoder *decoder, struct arena *arena, struct str record);
/* Fills `rows`, a STRUCT of decoder->needed, and returns the reader that did. The rest is as for decode_records. */
const struct json_reader *decode_json(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                                      const struct str *records, uint32_t count, struct column *rows,
                                      const char **failures);
