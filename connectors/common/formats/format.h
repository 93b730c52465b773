/* Bytes to columns and back, for every connector. README.md explains the model. */
#pragma once

#include "connectors/common/formats/csv/options.h"
#include "connectors/common/formats/debezium/envelope.h"
#include "connectors/common/formats/time_options.h"

/* Reading */

enum schema_evolution { EVOLUTION_NONE, EVOLUTION_ADD_NEW_COLUMNS, EVOLUTION_RESCUE, EVOLUTION_FAIL_ON_NEW_COLUMNS };

struct evolution_options {
    struct snippet hints;
    enum schema_evolution mode;
    const char *rescued_column;
    int64_t max_columns;
};

/* Embed as {.name = "Formats", .type = OPT_GROUP, .offset = offsetof(...), .table = decoder_option_defs}. */
struct decoder_options {
    enum format_id format;
    struct snippet schema;
    struct time_options times;
    const char *encoding;
    int64_t max_record_size;
    struct csv_read_options csv;
    struct evolution_options evolution;
    struct envelope_options envelope;
};
extern const struct option_def decoder_option_defs[];

/* Read-only once `decoder_select` has returned, so that any number of threads may use it. */
struct decoder;

/* NULL after a diagnostic. `format` must be given in binding->node. The decoder lives in binding->arena. */
struct decoder *decoder_bind(const struct connector_binding *binding, const struct decoder_options *options,
                             enum framing framing);
/* For a source that may go without `format` and does: diagnoses each option that needs one. True if none is given. */
bool decoder_refuse_options(const struct connector_binding *binding);

const struct type *decoder_schema(const struct decoder *decoder);
enum format_id decoder_format(const struct decoder *decoder);
/* NULL in any other format. Avro is read through avro/decoder.h and avro/container.h, not as streams or messages. */
struct avro_decoder *decoder_avro(const struct decoder *decoder);
/* Copies which columns to convert, one flag for each of the schema's. Until then, all are. Call it from `open`. */
void decoder_select(struct decoder *decoder, const bool *needed);
/* Call it from `open`. The decoder then warns of nulls that are seldom meant, and logs what it learns. */
void decoder_open(struct decoder *decoder, const struct connector_context *context);

/* For `bind`: sets `infers_schema` and `samples`. While the source samples, decoder_schema has only the hinted columns.
 */
void decoder_describe_inference(const struct decoder *decoder, struct source *source);
/* The source's `infer`. Records that call for another schema have given neither rows nor rejects. */
bool decoder_infer(const struct decoder *decoder, struct buffer *inferred, struct error *err);

/* Where records come from. */
struct input_origin {
    uint32_t piece;           /* Its number. */
    const char *file, *topic; /* Either or both are NULL. */
};

/*
 * Decodes messages of one record each into a batch whose slot i is message i. The selection holds those that decoded.
 * For each of the others (*failures)[i] says why, except that a message whose `data` is NULL is left out with no
 * failure. The batch has no origin, and holds no view of `messages`. NULL when they call for another schema: pass over
 * them all.
 */
struct batch *decode_messages(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                              const struct str *messages, uint32_t count, const char ***failures);

/* A file is fed to its stream in consecutive ranges. Any length works, 0 too; this one is fastest. */
#define STREAM_RANGE_SIZE (256 * 1024)

enum range_end {
    RANGE_MORE,   /* Another range follows. */
    RANGE_LAST,   /* The file ends here. */
    RANGE_BROKEN, /* The rest cannot be read: an unfinished record is rejected, and later ranges are ignored. */
};

struct range {
    uint32_t index; /* From 0 in each file. Every index must be fed, in a piece no earlier than the one before it. */
    char *bytes;    /* From stream_range_buffer. The reader may write into it, and rows are views of it. */
    size_t length;  /* At most what was asked of stream_range_buffer. */
    enum range_end end;
};

/* Which of the decoder's columns a file's CSV header, its Parquet or Avro schema, or its JSON keys name. */
struct named_columns {
    atomic_bool *has; /* Zeroed by whoever wants to know, and otherwise NULL. */
    atomic_bool is_known;
};

/* What one file's ranges hand to each other: an unfinished record, the line number and the CSV header. */
struct stream;

/* `file` names it in origins; it is not copied, and must outlive the pieces. */
struct stream *stream_new(const struct decoder *decoder, const char *file);
/*
 * Before the first range, for a log that is read bit by bit: the ranges are text, and `lines_left_out` lines of the
 * file are missing before their first record.
 */
void stream_resume(struct stream *stream, int64_t lines_left_out);
/*
 * Before the first range, for a table's file: stream_read fails with ERR_DATA, and does not reject, when the file is
 * cut short, unreadable as a whole, without its header or, unless it `may_be_empty`, without any text. It fills in
 * `named`.
 */
void stream_require_whole(struct stream *stream, bool may_be_empty, struct named_columns *named);
#define WHOLE_FILE_ADVICE "write the whole file again"
#define EMPTY_TABLE_ADVICE "write the table again, or set `allow_empty: true` if that means no rows"
/* False when a reject has kept only the start of a record or of the file. */
bool stream_kept_all(const struct stream *stream);
/* Call it once no stream_read is under way. Rows that were emitted stay valid. */
void stream_free(struct stream *stream);
/* Room for `length` bytes of a range, with the margins that the reader needs. */
char *stream_range_buffer(struct arena *arena, size_t length);
/*
 * Decodes the records that end in this range into piece_emit and piece_reject_record. Ranges of one file may be read
 * in parallel. Bad input is rejected, never a failure: false means that piece_await or piece_emit was, or that
 * the file had to be whole.
 */
bool stream_read(struct stream *stream, struct piece *piece, struct range range);

/* Writing */

/* Embed as an OPT_GROUP with .table = encoder_option_defs. `format` defaults to json. */
struct encoder_options {
    enum format_id format;
    struct csv_options csv;
    bool escape_formulas;
};
extern const struct option_def encoder_option_defs[];

/* Read-only, so that any number of threads may use it. */
struct encoder;

/*
 * Writes the columns i of binding->schema for which written[i] is set; NULL means all. NULL after a diagnostic. For
 * JSON lines without any option, pass zeroed options; binding->node may then be NULL.
 */
struct encoder *encoder_bind(const struct connector_binding *binding, const struct encoder_options *options,
                             const bool *written, enum framing framing);
/* NULL in any other format. Its messages still lack their schema's id. */
struct avro_encoder *encoder_avro(const struct encoder *encoder);
/* With its dot, such as ".json". Parquet has only this here: its rows go through parquet/writer.h. */
const char *encoder_extension(const struct encoder *encoder);
/* What each file starts with: CSV's header line, else nothing. */
struct str encoder_header(const struct encoder *encoder);
/* Appends the slots `rows` of the batch, each ended by a newline. */
void encode_lines(const struct encoder *encoder, const struct batch *batch, struct selection rows, struct buffer *out);
/* One message for each of `rows`, in their order and without a newline. A null of format text has NULL `data`. */
struct str *encode_messages(const struct encoder *encoder, struct arena *arena, const struct batch *batch,
                            struct selection rows);
