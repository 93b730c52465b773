/* What is learned is the bundles of the schemas that changed the columns, one a line. Later versions read this. */
#include "connectors/formats/avro/decoder.h"

#include "connectors/formats/avro/binary.h"
#include "connectors/formats/avro/plan.h"
#include "connectors/formats/framing.h"
#include "core/clock.h"
#include "core/ddl.h"

#include <inttypes.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Beyond these, a schema is looked up and planned again for each batch that has it. */
#define MAX_WRITERS 4096
#define MAX_CACHE_SIZE (32 << 20)
/* An id that was bad is asked about again after this long, since its schema may have been imported meanwhile. */
#define PROBLEM_LIFETIME_US (10 * US_PER_SECOND)
#define RECENT_IDS 32

struct writer {
    int64_t id;      /* The registry's; -1 for a file's. */
    struct str text; /* A file's schema; or the subject under which to look for the id. */
    int64_t seen_us; /* For registry_schema. */
    const struct avro_step *plan;
    const char *problem; /* In place of `plan`. */
    bool is_news;        /* In place of both: its records wait for the columns that it calls for. */
    bool is_raw;         /* Confluent writes a message whose schema is `bytes` without their length. */
    int64_t expires_us;
};

struct news {
    int64_t rank; /* Orders the news, so that the columns do not depend on which thread came first. */
    struct str line;
};

struct avro_decoder {
    struct registry *registry;
    size_t max_record_size;
    const struct time_zone *zone;
    bool learns;
    struct str learned;
    struct avro_column root;
    const struct type *schema;

    struct arena *arena; /* Holds what follows, until the next avro_decoder_select. */
    const bool *needed;
    const struct type *needed_type;
    pthread_mutex_t lock; /* Guards the arena and the rest. */
    struct writer *writers;
    size_t writer_count;
    struct news *news;
    size_t news_count;
};

/* Learning */

static bool merge_lines(struct arena *arena, struct str lines, struct avro_column *root, bool *changed,
                        struct error *err) {
    *root = (struct avro_column){.name = "", .id = TYPE_STRUCT};
    for (size_t start = 0; start < lines.length;) {
        const char *line = lines.data + start, *end = memchr(line, '\n', lines.length - start);
        size_t length = end ? (size_t)(end - line) : lines.length - start;
        AUTO_JSON json_t *bundle = avro_json_parse((struct str){line, length}, err);
        const struct avro_node *writer = bundle ? avro_schema_parse(bundle, arena, err) : NULL;
        if (!writer || !avro_columns_merge(arena, root, writer, changed, err)) return false;
        start += length + 1;
    }
    return true;
}

/* Appends the line if it changes the columns. */
static bool try_line(struct buffer *lines, struct str line, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    size_t before = lines->length;
    buffer_append(lines, line.data, line.length);
    buffer_append_char(lines, '\n');
    struct avro_column root;
    bool changed = false, good = merge_lines(scratch, buffer_str(lines), &root, &changed, err);
    if (!good || !changed) lines->length = before;
    return good;
}

static int append_json(const char *bytes, size_t length, void *out) {
    buffer_append(out, bytes, length);
    return 0;
}

static bool take_note(struct avro_decoder *decoder, const json_t *bundle, int64_t rank, bool *is_news,
                      struct error *err) {
    if (!decoder->learns) return true;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer lines = {0};
    json_dump_callback(bundle, append_json, &line, JSON_COMPACT);
    buffer_append(&lines, decoder->learned.data, decoder->learned.length);
    if (!try_line(&lines, buffer_str(&line), err)) {
        size_t length = strlen(err->message);
        snprintf(err->message + length, sizeof err->message - length, "; declare the columns to read with `schema`");
        return false;
    }
    *is_news = lines.length > decoder->learned.length;
    if (!*is_news) return true;
    for (size_t i = 0; i < decoder->news_count; i++)
        if (str_equal(decoder->news[i].line, buffer_str(&line))) return true;
    /* What finds no room is met again when the batch is read again. */
    if (decoder->news_count && arena_used(decoder->arena) > 2 * MAX_CACHE_SIZE) return true;
    struct news news = {rank, {arena_copy(decoder->arena, line.data, line.length), line.length}};
    ARENA_PUSH(decoder->arena, decoder->news, decoder->news_count, news);
    return true;
}

bool avro_decoder_consult(struct avro_decoder *decoder, const char *subject, struct error *err) {
    if (decoder->schema) return true;
    AUTO_JSON json_t *bundle = registry_latest(decoder->registry, subject, err);
    bool is_news;
    return (bundle && take_note(decoder, bundle, -1, &is_news, err)) || err->kind == ERR_DATA;
}

bool avro_decoder_has_news(const struct avro_decoder *decoder) { return decoder->news_count > 0; }

static int compare_news(const void *left, const void *right) {
    const struct news *a = left, *b = right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : str_compare(a->line, b->line);
}

static void report_columns(const struct avro_decoder *decoder, struct str lines, struct reporter *reporter,
                           const char *owner) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct avro_column root;
    struct error err;
    bool changed;
    if (!merge_lines(arena, lines, &root, &changed, &err)) return;
    const struct type *schema = avro_column_type(arena, &root);
    if (!decoder->schema || !type_equal(schema, decoder->schema))
        report(reporter, REPORT_INFO, "%s: the Avro schemas %sgive the columns %s", owner,
               decoder->schema ? "now " : "", ddl_schema_text(arena, schema));
}

void avro_decoder_learn(struct avro_decoder *decoder, struct buffer *out, struct reporter *reporter,
                        const char *owner) {
    if (!decoder->news_count) return;
    AUTO_BUFFER struct buffer lines = {0};
    buffer_append(&lines, decoder->learned.data, decoder->learned.length);
    qsort(decoder->news, decoder->news_count, sizeof(struct news), compare_news);
    struct error ignored; /* A schema that does not go with the other news has its records rejected next time. */
    for (size_t i = 0; i < decoder->news_count; i++) try_line(&lines, decoder->news[i].line, &ignored);
    buffer_append(out, lines.data, lines.length);
    report_columns(decoder, buffer_str(&lines), reporter, owner);
}

/* Binding */

static void release(void *object) {
    struct avro_decoder *decoder = object;
    arena_free(decoder->arena);
    pthread_mutex_destroy(&decoder->lock);
}

struct avro_decoder *avro_decoder_bind(const struct connector_binding *binding, const struct type *declared,
                                       bool reads_messages, size_t max_record_size) {
    struct avro_decoder *decoder = ARENA_NEW(binding->arena, struct avro_decoder);
    *decoder = (struct avro_decoder){
        .max_record_size = max_record_size, .zone = binding->zone, .learns = !declared, .schema = declared};
    if (reads_messages && !(decoder->registry = registry_bind(binding))) return NULL;
    if (declared) {
        decoder->root = avro_columns_declared(binding->arena, declared);
    } else {
        struct error err;
        bool changed;
        decoder->learned = binding->learned;
        if (!merge_lines(binding->arena, decoder->learned, &decoder->root, &changed, &err)) {
            /* It was learned in another format. */
            decoder->learned = (struct str){0};
            decoder->root = (struct avro_column){.name = "", .id = TYPE_STRUCT};
        }
        if (decoder->root.count) decoder->schema = avro_column_type(binding->arena, &decoder->root);
    }
    pthread_mutex_init(&decoder->lock, NULL);
    arena_on_free(binding->arena, release, decoder);
    avro_decoder_select(decoder, NULL);
    return decoder;
}

const struct type *avro_decoder_schema(const struct avro_decoder *decoder) { return decoder->schema; }
bool avro_decoder_learns(const struct avro_decoder *decoder) { return decoder->learns; }
bool avro_decoder_is_bare(const struct avro_decoder *decoder) {
    return decoder->root.is_bare && decoder->root.count == 1;
}
size_t avro_decoder_max_record_size(const struct avro_decoder *decoder) { return decoder->max_record_size; }
const struct time_zone *avro_decoder_zone(const struct avro_decoder *decoder) { return decoder->zone; }

void avro_decoder_open(struct avro_decoder *decoder, const atomic_bool *stopping) {
    if (decoder->registry) registry_open(decoder->registry, stopping);
}

void avro_decoder_select(struct avro_decoder *decoder, const bool *needed) {
    arena_free(decoder->arena);
    decoder->arena = arena_new();
    decoder->writers = NULL;
    decoder->news = NULL;
    decoder->writer_count = decoder->news_count = 0;
    bool *flags = ARENA_ARRAY(decoder->arena, bool, decoder->root.count);
    struct field *fields = ARENA_ARRAY(decoder->arena, struct field, decoder->root.count);
    size_t count = 0;
    for (size_t i = 0; i < decoder->root.count; i++) {
        flags[i] = !needed || needed[i];
        if (flags[i]) fields[count++] = decoder->schema->fields[i];
    }
    decoder->needed = flags;
    decoder->needed_type = type_struct(decoder->arena, fields, count);
}

/* Plans */

static json_t *file_bundle(struct str text, struct error *err) {
    json_t *schema = avro_json_parse(text, err);
    return schema ? json_pack("[o]", schema) : NULL;
}

static json_t *fetch_bundle(struct avro_decoder *decoder, const struct writer *writer, struct error *err) {
    if (writer->id >= 0)
        return registry_schema(decoder->registry, (uint32_t)writer->id, writer->text, writer->seen_us, err);
    return file_bundle(writer->text, err);
}

static bool plan_writer(struct avro_decoder *decoder, struct arena *arena, struct writer *writer, int64_t rank,
                        struct error *err) {
    AUTO_JSON json_t *bundle = fetch_bundle(decoder, writer, err);
    const struct avro_node *node = bundle ? avro_schema_parse(bundle, arena, err) : NULL;
    if (node && take_note(decoder, bundle, rank, &writer->is_news, err) && !writer->is_news)
        writer->plan = avro_plan(arena, node, &decoder->root, decoder->needed, err);
    writer->is_raw = node && node->kind == AVRO_BYTES;
    if (writer->plan || writer->is_news) return true;
    if (err->kind != ERR_DATA) return false;
    writer->problem = writer->id < 0
                          ? arena_printf(arena, "the file's schema cannot be used: %s", err->message)
                          : arena_printf(arena, "schema %" PRId64 " cannot be used: %s", writer->id, err->message);
    writer->expires_us = clock_steady_us() + PROBLEM_LIFETIME_US;
    return true;
}

/* Fills in the rest of `writer` from its id and text. */
static bool resolve_locked(struct avro_decoder *decoder, struct arena *arena, struct writer *writer, int64_t rank,
                           struct error *err) {
    struct writer *known = NULL;
    for (size_t i = 0; i < decoder->writer_count && !known; i++)
        if (decoder->writers[i].id == writer->id && str_equal(decoder->writers[i].text, writer->text))
            known = &decoder->writers[i];
    if (known && (!known->problem || known->id < 0 || clock_steady_us() < known->expires_us)) {
        *writer = *known;
        return true;
    }
    if (known) writer->seen_us = known->seen_us; /* It has been waited for. */
    bool has_room = arena_used(decoder->arena) < MAX_CACHE_SIZE;
    if (!plan_writer(decoder, has_room ? decoder->arena : arena, writer, rank, err)) return false;
    /* Garbage that looks like ids must leave room for real schemas. */
    if (!has_room || (!known && decoder->writer_count >= (writer->problem ? MAX_WRITERS / 2 : MAX_WRITERS)))
        return true;
    if (writer->text.length) writer->text.data = arena_copy(decoder->arena, writer->text.data, writer->text.length);
    if (known)
        *known = *writer;
    else
        ARENA_PUSH(decoder->arena, decoder->writers, decoder->writer_count, *writer);
    return true;
}

static bool resolve(struct avro_decoder *decoder, struct arena *arena, struct writer *writer, int64_t rank,
                    struct error *err) {
    pthread_mutex_lock(&decoder->lock);
    bool answered = resolve_locked(decoder, arena, writer, rank, err);
    pthread_mutex_unlock(&decoder->lock);
    return answered;
}

const struct avro_step *avro_decoder_plan(struct avro_decoder *decoder, struct arena *arena, struct str schema,
                                          int64_t rank, const char **problem) {
    struct writer writer = {.id = -1, .text = schema};
    struct error unused; /* Only a registry can fail to answer. */
    resolve(decoder, arena, &writer, rank, &unused);
    *problem = writer.problem;
    return writer.plan;
}

void avro_decoder_name_columns(const struct avro_decoder *decoder, struct str schema, struct named_columns *named) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error ignored; /* avro_decoder_plan reports it. */
    AUTO_JSON json_t *bundle = file_bundle(schema, &ignored);
    const struct avro_node *node = bundle ? avro_schema_parse(bundle, arena, &ignored) : NULL;
    if (!node || node->kind != AVRO_RECORD) return;
    const int *places = avro_match_fields(arena, &decoder->root, node);
    for (size_t i = 0; i < node->count; i++)
        if (places[i] != AVRO_NO_COLUMN) named->has[places[i]] = true;
    named->is_known = true;
}

/* Decoding */

struct column *avro_decoder_rows(const struct avro_decoder *decoder, struct arena *arena, uint32_t count) {
    return column_new(arena, decoder->needed_type, count);
}

struct batch *avro_decoder_batch(const struct avro_decoder *decoder, struct arena *arena, struct column *rows) {
    struct batch *batch = batch_new(arena, decoder->schema ? decoder->schema : decoder->needed_type, rows->size);
    for (size_t i = 0, next = 0; i < decoder->root.count; i++)
        if (decoder->needed[i]) batch->columns[i] = &rows->children[next++];
    return batch;
}

static const char *framing_problem(const struct avro_decoder *decoder, struct arena *arena, struct str message) {
    if (message.length > decoder->max_record_size) return too_long_message(decoder->max_record_size, arena);
    if (message.length >= AVRO_WIRE_HEADER_SIZE && message.data[0] == 0) return NULL;
    return message.length && message.data[0] == '{'
               ? "it looks like JSON, not like Avro in Confluent's wire format"
               : "it is not in Confluent's wire format, which starts with a zero byte and a schema's id in four bytes";
}

static const char *read_message(struct arena *arena, const struct writer *writer, struct str message,
                                struct column *rows, uint32_t slot) {
    if (!writer->plan) return writer->problem;
    struct str value = {message.data + AVRO_WIRE_HEADER_SIZE, message.length - AVRO_WIRE_HEADER_SIZE};
    if (writer->is_raw) {
        struct buffer sized = {.arena = arena};
        avro_put_bytes(&sized, value);
        value = buffer_str(&sized);
    }
    /* Bytes after the value are ignored, as by Confluent's deserializers and Spark's from_avro. */
    struct avro_cursor cursor = avro_cursor(arena, value);
    if (LIKELY(avro_read(&cursor, writer->plan, rows, slot))) return cursor.problem;
    return arena_printf(arena, "it is not a value of schema %" PRId64 ": %s", writer->id, cursor.problem);
}

bool avro_decode_messages(struct avro_decoder *decoder, struct arena *arena, const char *subject,
                          const struct str *messages, uint32_t count, struct batch **batch, const char ***failures,
                          struct error *err) {
    bool has_news = false;
    int64_t seen_us = clock_steady_us();
    const char **problems = *failures = ARENA_ARRAY(arena, const char *, count);
    struct column *rows = avro_decoder_rows(decoder, arena, count);
    uint32_t *selected = arena_alloc(arena, count * sizeof *selected), kept = 0;
    struct writer recent[RECENT_IDS]; /* They spare the lock. */
    for (size_t i = 0; i < RECENT_IDS; i++) recent[i].id = -1;
    for (uint32_t slot = 0; slot < count; slot++) {
        struct str message = messages[slot];
        if (!message.data || (problems[slot] = framing_problem(decoder, arena, message))) continue;
        uint32_t id;
        memcpy(&id, message.data + 1, sizeof id);
        id = be32toh(id);
        struct writer *writer = &recent[id % RECENT_IDS];
        if (UNLIKELY(writer->id != id)) {
            *writer = (struct writer){.id = id, .text = str_of(subject), .seen_us = seen_us};
            if (!resolve(decoder, arena, writer, id, err)) return false;
            has_news |= writer->is_news;
        }
        if (has_news) continue;
        problems[slot] = read_message(arena, writer, message, rows, slot);
        selected[kept] = slot;
        kept += !problems[slot];
    }
    *batch = has_news ? NULL : avro_decoder_batch(decoder, arena, rows);
    if (*batch) (*batch)->selection = (struct selection){selected, kept};
    return true;
}
