/* Bytes to columns, for every source. A decoder is read-only once decoder_select has returned, so threads share it. */
#pragma once

#include "connectors/common/formats/envelope.h"
#include "connectors/common/formats/format.h"
#include "connectors/common/formats/time_options.h"
#include "core/data/column_room.h"

enum schema_evolution { EVOLUTION_NONE, EVOLUTION_ADD_NEW_COLUMNS, EVOLUTION_RESCUE, EVOLUTION_FAIL_ON_NEW_COLUMNS };

struct evolution_options {
    struct snippet hints;
    enum schema_evolution mode;
    const char *rescued_column;
    int64_t max_columns;
};

/* The options that several formats share. A format's table has the groups that apply to it, and the rest stay zero. */
struct read_options {
    const struct node *node; /* Tells a declared option from a default. NULL for a key, which declares none. */
    struct snippet schema;
    struct time_options times;
    struct evolution_options evolution;
    const char *encoding;
    int64_t max_record_size;
};
extern const struct option_def schema_option_defs[], encoding_option_defs[], record_size_option_defs[];
#define SCHEMA_OPTIONS "Schema", OPT_GROUP, .table = schema_option_defs
#define ENCODING_OPTIONS "Encoding", OPT_GROUP, .table = encoding_option_defs
#define RECORD_SIZE_OPTIONS "Record size", OPT_GROUP, .table = record_size_option_defs

/* A source embeds this as an OPT_GROUP, with one of the three tables. */
struct decoder_options {
    struct option_choice format;
    struct envelope_options envelope;
};
extern const struct option_def file_decoder_option_defs[], table_decoder_option_defs[], message_decoder_option_defs[];

struct decoder {
    const struct format_type *format;
    void *state; /* The format's own. */
    enum framing framing;
    bool is_key;               /* It reads the keys of messages. */
    bool is_bare;              /* Values are no records, so the one column is the value itself. */
    bool has_header;           /* Files start with lines that are no records, without which a record cannot be read. */
    const struct type *schema; /* While the source samples, only the hinted columns. */
    const struct type *output; /* `schema`, then any rescued data column and change columns. */
    const struct type *needed; /* The fields of `schema` that are converted, in its order. */
    struct value_rules rules;
    const struct time_zone *clock_zone; /* Between TIMESTAMP and TIMESTAMP_NTZ: the source's own zone, or UTC. */
    const char *encoding;               /* NULL for UTF-8. */
    size_t max_record_size;             /* The option. Go by decoder_record_limit. */
    struct arena *arena;

    struct drift *drift;         /* NULL when the schema is declared and simply holds. */
    const char *owner;           /* "source 'clicks'" */
    struct reporter *reporter;   /* NULL until `open`. */
    const char *checkpoint_path; /* Likewise. */
    struct notices *notices;
    const struct envelope_options *envelope; /* NULL unless records are change events. */
};

/* NULL after a diagnostic. The decoder lives in binding->arena. */
struct decoder *decoder_bind(const struct connector_binding *binding, const struct decoder_options *options,
                             enum framing framing);
/* The same for the keys of messages. They share the encoding, times and dialect of `values`. */
struct decoder *decoder_bind_key(const struct connector_binding *binding, const struct decoder_options *values,
                                 const struct format_type *format, struct snippet schema);
/* For a source that may go without `format` and does: diagnoses each option that needs one. True if there is none. */
bool decoder_refuse_options(const struct connector_binding *binding, const struct decoder_options *options);
/* For a format with SCHEMA_OPTIONS, as its `bind_decoder` or a part of that: binds the declared or inferred schema. */
bool decoder_bind_schema(const struct connector_binding *binding, const struct read_options *options,
                         struct decoder *decoder);
/* Parses DDL into `*schema`, which stays when there is no text. False after a diagnostic. */
bool schema_bind(const struct connector_binding *binding, struct snippet text, const struct type **schema);

/* Call it from `open`. The decoder then warns of nulls that are seldom meant, and logs schema changes. */
void decoder_open(struct decoder *decoder, const struct connector_context *context);
/* Copies which columns to convert, one flag for each of the schema's. Until then, all are. Call it from `open`. */
void decoder_select(struct decoder *decoder, const bool *needed);
/* Whether rows need column `column` of decoder->schema. */
bool decoder_reads_column(const struct decoder *decoder, size_t column);

/* The longest record: max_record_size, or what memory_limit allows for a record that is held twice. */
static inline size_t decoder_record_limit(const struct decoder *decoder) {
    return MIN(decoder->max_record_size, budget_largest_item() / 2);
}
/* That limit for a message, after "longer than", with what to do about it. */
const char *decoder_record_limit_text(const struct decoder *decoder, struct arena *arena);
/* Why a longer record is rejected. */
const char *too_long_message(const struct decoder *decoder, struct arena *arena);

/* For `bind`: sets `infers_schema` and `samples`. */
void decoder_describe_inference(const struct decoder *decoder, struct source *source);
/* The source's `infer`. Records that call for another schema have given neither rows nor rejects. */
bool decoder_infer(const struct decoder *decoder, struct buffer *inferred, struct error *err);

/* Where records come from. */
struct input_origin {
    uint32_t piece;           /* Its number. */
    const char *file, *topic; /* Either or both are NULL. */
};

/* Records on their way to a batch, whose slot i is record i. */
struct record_set {
    const struct decoder *decoder;
    struct arena *arena;
    struct input_origin origin;
    const struct str *records; /* One whose `data` is NULL is left out with no failure. */
    uint32_t count;
    const char **failures;       /* For each record that is left out, why. The caller may have set some. */
    const struct stream *stream; /* Their file; NULL for messages. */
    struct piece *piece;         /* Whose arena it is, or NULL. */
    struct column_room *room;    /* For all of them together. If it is NULL, each has that of a record. */

    /* Set by decode_records, for the format to fill. */
    struct column *rows;    /* A STRUCT of decoder->needed. */
    struct column *rescued; /* NULL without such a column. */
};

/* Takes room for the copies of a record that is rewritten before it is read. False when there is none. */
static inline bool record_set_take_copies(const struct record_set *set, struct str record) {
    return !set->room || column_room_take(set->room, 2, record.length);
}

/*
 * Lowers set->count until `decode` stays within set->room, which this sets. A record that exceeds it alone gets a
 * failure, and `decode` is called once more. What earlier calls allocated in the arena, and their failures, are undone.
 */
void decode_as_many_as_fit(struct record_set *set, void (*decode)(const struct record_set *set, void *context),
                           void *context);

/* The slots that have a record and no failure. */
struct selection decoded_slots(struct arena *arena, const struct str *records, const char **failures, uint32_t size);

/* Which of the decoder's columns a file's CSV header, its Parquet or Avro schema, or its JSON keys name. */
struct named_columns {
    atomic_bool *has; /* Zeroed by whoever wants to know, and otherwise NULL. */
    atomic_bool is_known;
};

#define WHOLE_FILE_ADVICE "write the whole file again"
#define EMPTY_TABLE_ADVICE "write the table again, or set `allow_empty: true` if that means no rows"
