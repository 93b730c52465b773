/*
 * What a format implements. A format is a folder that exports one `format_type`, and a line in list.def. Connectors
 * know no format by name: they ask for a capability or a set of calls. README.md explains the model.
 */
#pragma once

#include "engine/connector.h"

struct decoder;
struct encoder;
struct target_rules;
struct read_options;
struct rescuer;

enum framing {
    FRAMING_STREAM,   /* Files: records follow one another. */
    FRAMING_EXCERPTS, /* The same, read as it grows: a header, then some of the records. */
    FRAMING_MESSAGES, /* Each record comes alone, without a header. */
};

enum format_capability {
    FORMAT_STATES_TYPES = 1 << 0,     /* The data comes with its writer's schema. */
    FORMAT_DELIMITED = 1 << 1,        /* Records are flat cells of text, which a header may name. */
    FORMAT_CASE_SENSITIVE = 1 << 2,   /* Names that differ in letter case are different columns. */
    FORMAT_OMITS_NULLS = 1 << 3,      /* A file that never names a column may simply have nulls there. */
    FORMAT_HIDES_TRUNCATION = 1 << 4, /* A file that is cut inside its last line still reads well. */
    FORMAT_CARRIES_CHANGES = 1 << 5,  /* It takes `envelope`. */
    FORMAT_COUNTS_MILLIS = 1 << 6,    /* As in Spark, a plain integer that is read as a timestamp is milliseconds. */
    FORMAT_WRITES_JSON = 1 << 7,      /* Each row that it writes is a JSON object. */
};

/* The formats of text that Spark can also apply to a message, and whose options the export translates. */
enum spark_syntax { SPARK_NO_SYNTAX, SPARK_TEXT, SPARK_JSON, SPARK_CSV };

/* What the format is in Spark. `weir export spark` refuses each use for which this has no translation. */
struct spark_format {
    const char *reader, *writer; /* For `.format()`, to read and to write files. */
    enum spark_syntax syntax;    /* Needed for messages, and for files if format_parses_values. */
    const char *package;         /* That Spark needs for it, or NULL. */
};

struct format_type {
    const char *name;  /* The value of the option `format`. */
    const char *title; /* For sentences: "Parquet". */
    unsigned capabilities;
    struct spark_format spark; /* Optional. */

    /* Reading. A format has `records` or `file_reader`. Messages are read through `records` or `registry`. */
    const char *read_doc;
    const struct option_def *read_options;
    size_t read_options_size; /* Of a struct that starts with `struct read_options`. */
    const char *columns;      /* As DDL, if they are always the same; otherwise `bind_decoder` binds a schema. */
    const struct record_format *records;        /* records/record_format.h: records of text. */
    const struct file_reader_type *file_reader; /* file_reader.h: files with a layout of their own. */
    /* These four are optional. The last three extend the functions of decoder.h with the same names. */
    bool (*bind_decoder)(const struct connector_binding *binding, const struct read_options *options,
                         struct decoder *decoder);
    void (*open)(struct decoder *decoder, const struct connector_context *context);
    void (*describe_inference)(const struct decoder *decoder, struct source *source);
    bool (*infer)(const struct decoder *decoder, struct buffer *inferred, struct error *err);

    /* Writing, which is optional. Messages need `encode`. Files need `file_writer`, or `encode` beside `records`. */
    const char *write_doc;
    const struct option_def *write_options;
    size_t write_options_size;
    const char *extension; /* With its dot. */
    bool (*bind_encoder)(const struct connector_binding *binding, const void *options, struct encoder *encoder);
    /* Any thread. See encode_rows in encoder.h. */
    void (*encode)(const struct encoder *encoder, const struct batch *batch, struct buffer *out, struct str *messages);
    const struct file_writer_type *file_writer; /* encoder.h */
    /* Optional, for an inferred schema: whether a column may have this name, and encoder_fit by other rules. */
    bool (*takes_name)(const char *name, bool is_nested);
    const struct fit *(*fit)(const struct rescuer *rescuer, const struct target_rules *rules,
                             struct connector_binding *binding);

    const struct registry_format *registry; /* registry/format.h: its messages name a schema in a registry. */
};

#define FORMAT(type) extern const struct format_type type;
#include "connectors/common/formats/list.def"
#undef FORMAT

/* Whether it reads typed values from text. */
static inline bool format_parses_values(const struct format_type *format) {
    return format->records && !format->columns;
}

/* diagnose() at the option `key` of the connector that is being bound. */
#define DIAGNOSE_OPTION(binding, key, ...) diagnose((binding)->diagnostics, node_pos((binding)->node, key), __VA_ARGS__)

/* The fields of `schema` whose flag is set; all of them for NULL. */
const struct type *schema_subset(struct arena *arena, const struct type *schema, const bool *is_kept);

/* For OPT_VARIANT rows: the formats that each kind of connector takes. The choice's `type` is a `format_type`. */
struct option_variant formats_to_read_files(size_t index);
struct option_variant formats_to_read_messages(size_t index);
struct option_variant formats_to_read_keys(size_t index);
struct option_variant formats_to_write_files(size_t index);
struct option_variant formats_to_write_lines(size_t index);
struct option_variant formats_to_write_messages(size_t index);
