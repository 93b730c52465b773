/* The job while it is being written. Every `const char *` that stands for a value is Python source text. */
#pragma once

#include "connectors/common/formats/format.h"
#include "engine/description.h"
#include "engine/plan/plan.h"

enum helper {
    HELPER_SECRET_FILE,
    HELPER_KAFKA_LOGIN,
    HELPER_EVENT_HUBS,
    HELPER_HEADERS,
    HELPER_SPELLING,
    HELPER_COLUMNS,
    HELPER_ESCAPE_FORMULAS,
    HELPER_CREATE_TABLE,
    HELPER_MERGE,
    HELPER_COUNT,
};

/* For Spark 4.1.2, which has Hadoop 3.4.2. */
#define PACKAGE_KAFKA "spark-sql-kafka-0-10"
#define PACKAGE_DELTA "io.delta:delta-spark_4.1_2.13:4.4.0"

/* A source, table or stream, as a variable that holds a DataFrame. */
struct frame {
    const struct declaration *declaration;
    const struct node *key, *node; /* The declaration's, as are `options`. */
    const struct bound_options *options;
    const char *variable;
    const char *resume_start; /* With --resume: a source's position, as the value of Spark's option for its start. */
    bool streams, watermarked;
    bool has_metadata; /* Spark cannot hide a column, so `_metadata` is dropped wherever weir would not show it. */
};

struct job {
    struct pipeline *pipeline;
    struct description plan;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct buffer body; /* Of the function `start`. */
    int depth;          /* Levels of indentation. */
    const char *owner;  /* The name whose options are being written. */
    struct frame *frames;
    size_t frame_count;
    struct text_list variables, packages;
    bool helpers[HELPER_COUNT];
    bool reads_environment, reads_files, reads_metadata, spells_variable;
};

/*
 * job.c. Appends the job to `out`. What Spark cannot express is an error in `diagnostics`, and what the user has to do
 * about the job is a warning. With `resume`, its sources start where the checkpoint stands. False, with `err`, when the
 * checkpoint allows no such start.
 */
bool export_spark(struct pipeline *pipeline, bool resume, struct diagnostics *diagnostics, struct buffer *out,
                  struct error *err);

/* python.c: source text. Users' words reach it only as literals and comments. */
void words_add(struct job *job, struct text_list *words, const char *item);
bool words_have(struct text_list words, const char *item);
/* Has spark-submit fetch the package, unless it is NULL. One of Spark's own is named without group and version. */
void need_package(struct job *job, const char *package);
/* Adds a name and its value, unless that is NULL. */
void words_add_pair(struct job *job, struct text_list *words, const char *name, const char *value);
const char *py_string(struct job *job, const char *text);
const char *py_number(struct job *job, int64_t number);
const char *py_joined(struct job *job, struct text_list words, const char *between);
const char *py_list(struct job *job, struct text_list items);
const char *py_dict(struct job *job, struct text_list names_and_values);
/* A variable like `name` that nothing else has. */
const char *py_variable(struct job *job, const char *name);
PRINTF_LIKE(2) void py_line(struct job *job, const char *format, ...);
PRINTF_LIKE(2) void py_comment(struct job *job, const char *format, ...);
/* "function(arguments)", on one line where that fits. */
void py_call(struct job *job, const char *function, struct text_list arguments);
/* The same as a value, for an argument of py_call. */
const char *py_nested_call(struct job *job, const char *function, struct text_list arguments);
/* Nothing for a NULL value. */
void py_option(struct job *job, const char *name, const char *value);
void py_options(struct job *job, struct text_list names_and_values);
/* "variable = (" and ")" around a chain of calls. */
void py_open_chain(struct job *job, const char *variable);
void py_close_chain(struct job *job);

/* values.c: options as values. */
/* A scalar, with its variables and secrets as references; NULL for NULL. `name` is the option's. */
const char *value_of(struct job *job, const struct node *node, const char *name);
/* The same for Spark SQL, in which a reference between quotes is escaped. */
const char *value_of_sql(struct job *job, const struct node *node);
const char *option_value(struct job *job, const struct node *map, const char *name);
/* For a text that the job has to spell out: "" after a diagnostic when it is a secret. NULL for NULL. */
const char *plain_text(struct job *job, const struct node *node);
const char *option_text(struct job *job, const struct node *map, const char *name);
/* The option's parsed value, or its default. A secret is refused, since the job spells the value out. */
bool option_flag(struct job *job, const struct bound_options *options, const char *name);
int64_t option_number(struct job *job, const struct bound_options *options, const char *name);
/* Whether an OPT_CHOICE is `word`, as written or by default. */
bool option_chose(const struct bound_options *options, const char *name, const char *word);
/* Writes an option_number as Spark's option `spark_name`. */
void py_number_option(struct job *job, const char *spark_name, const struct bound_options *options, const char *name);
/* A list's items as scalars, however it was written. */
struct items {
    const struct node *nodes;
    size_t count;
};
struct items items_of(struct job *job, const struct node *list);
/* A list of columns, each as a string without its backquotes. */
struct text_list option_names(struct job *job, const struct bound_options *options, const char *name);
/* Refuses the job if the option is given. */
void refuse_option(struct job *job, const struct node *map, const char *name, const char *reason);

/* What becomes of an option in the file. One that has no row is refused, so that none is ever lost unseen. */
struct treatment {
    const char *name; /* Several, with spaces between them. */
    const char *note, *refusal;
};
/* `tables` ends with NULL, and each table with {0}. */
void treat_options(struct job *job, const struct node *map, const struct treatment *const *tables);
#define TREAT_OPTIONS(job, map, ...) treat_options(job, map, (const struct treatment *const[]){__VA_ARGS__, NULL})

/* sql_text.c: expressions and queries. */
const char *sql_value(struct job *job, const struct node *node);
/* F.expr(...) */
const char *sql_column(struct job *job, const struct node *node);
/* `text` without its backquotes. With `qualifier`, it may follow a stream's name, which goes there. */
const char *sql_name(struct job *job, const char *text, const struct frame **qualifier);
/* F.col(...) of a column's name, which may follow a stream's. */
const char *py_column(struct job *job, const char *qualifier, const char *name);
bool sql_has_word(struct job *job, const struct node *node, const char *word);
/* Whether a `*` in it stands for all columns. */
bool sql_has_star(struct job *job, const struct node *node);

/* streams.c. Writes the name's frame and all that it reads, once. NULL after a diagnostic. */
struct frame *frame_write(struct job *job, const char *name, struct pos pos);
struct frame *frame_find(const struct job *job, const char *name);
/* The frame as weir shows it: without `_metadata`. */
const char *frame_visible(struct job *job, const struct frame *frame);

/* steps.c. A step adds to the open chain of `frame`. */
void write_step(struct job *job, struct frame *frame, const struct declaration *step);
void note_aggregate(struct job *job, const struct frame *frame);
void note_stream_join(struct job *job);

/* sources.c and sinks.c */
void write_source(struct job *job, struct frame *frame);
/* Returns the variable of its query, or NULL. */
const char *write_sink(struct job *job, const struct declaration *declaration);

/* places.c: `path`, and the options of an object store. */
struct place {
    const char *path;
    const char *settings; /* Hadoop's, as a dict; NULL when it needs none. */
    const struct treatment *treatments;
};
/* Refuses a store that Hadoop has no name for. With `is_pattern`, Spark will take the path for a glob. */
struct place place_of(struct job *job, const struct bound_options *options, bool is_pattern);

/* formats.c */
struct decoding {
    const struct format_type *format;
    const char *schema;         /* What Spark reads. */
    struct text_list options;   /* Names and values in turn. */
    struct text_list afterward; /* Calls that turn those columns into weir's. */
};
extern const struct treatment decoding_treatments[], encoding_treatments[];
enum format_use { USE_READ_FILES, USE_WRITE_FILES, USE_MESSAGES };
/* The format that the option `key` chose, or NULL. One that has no translation for this use is refused. */
const struct format_type *format_of(struct job *job, const struct bound_options *options, const char *key,
                                    enum format_use use);
/* With `marks_corrupt`, the schema gains Spark's column for malformed records. */
#define CORRUPT "_corrupt_record"
struct decoding decoding_of(struct job *job, const struct frame *frame, const struct format_type *format,
                            bool marks_corrupt);
struct text_list csv_writing_options(struct job *job, const struct node *options);

/* times.c. The schema for Spark to read instead of `schema`. The calls that make times of it go to `decoding`. */
const struct type *times_to_read(struct job *job, const struct node *source, const struct type *schema,
                                 struct decoding *decoding);

/* kafka_source.c */
/* Builds {"topic": {"0": 5}} or {"topic": [0]}, from entries that come topic by topic. */
void topics_json_add(struct buffer *json, const char **last_topic, const char *topic, const char *brackets,
                     const char *entry);
void write_kafka_source(struct job *job, struct frame *frame);

/* kafka_sink.c */

/* The body of a function that turns `rows` into records. */
void write_kafka_records(struct job *job, const struct bound_options *sink);
void write_kafka_destination(struct job *job, const struct node *options);
/* kafka_client.c */
void write_kafka_client(struct job *job, const struct node *options);
/* The topic that the connection string in `event_hubs` names. */
const char *event_hub_name(struct job *job, const struct node *options);

/* resume.c */
#define STATE_STAYS                                                                                                    \
    "state does not move, so open windows, stored keys and waiting rows start empty in Spark. Either end them here "   \
    "with `weir run --available-now --flush` and accept a split at that point, or export without --resume, from a "    \
    "start that is early enough to rebuild them, into a new output"
bool resume_read(struct job *job, struct error *err);

/* helpers.c */
extern const char *const helper_texts[HELPER_COUNT];
