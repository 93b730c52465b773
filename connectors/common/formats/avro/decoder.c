#include "connectors/common/formats/avro/decoder.h"

#include "connectors/common/formats/avro/binary.h"
#include "connectors/common/formats/avro/debezium.h"
#include "connectors/common/formats/avro/inferred.h"
#include "connectors/common/formats/avro/plan.h"
#include "connectors/common/formats/inference/conversion.h"
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/registry/client.h"
#include "core/os/clock.h"
#include "core/os/wait.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Beyond these, a schema is looked up and planned again for each batch that has it. */
#define MAX_WRITERS 4096
#define MAX_CACHE_SIZE (32 << 20)
/* An id that was bad is asked about again after this long, since its schema may have been imported meanwhile. */
#define PROBLEM_LIFETIME_US (10 * US_PER_SECOND)

struct writer {
    int64_t id;      /* The registry's; -1 for a file's. */
    struct str text; /* A file's schema; or the subject under which to look for the id. */
    int64_t seen_us; /* For registry_schema. */
    const struct avro_reading *plan;
    const char *problem; /* In place of `plan`. */
    bool changes_schema; /* In place of both: its records wait for the schema change. */
    bool is_raw;         /* Confluent writes a message whose schema is `bytes` without their length. */
    int64_t expires_us;
};

/* A writer with new names or defaults. Its types are noted once those of all others are known. */
struct new_writer {
    struct input_origin origin; /* Its `piece` sorts new writers, whatever the threads. */
    struct str bundle;
};

struct avro_decoder {
    const struct decoder *source;
    struct registry *registry;
    bool infers;
    struct avro_inferred inferred;
    struct avro_column root;

    struct arena *arena;  /* Holds what follows, until the next avro_decoder_open. */
    pthread_mutex_t lock; /* Guards the arena and the rest. */
    struct writer *writers;
    size_t writer_count;
    struct new_writer *new_writers;
    size_t new_writer_count;
    bool has_change; /* A writer has brought new names, defaults or types. */
};

/* Inference */

static bool note_types(const struct avro_decoder *decoder, const struct avro_column *root,
                       const struct avro_node *writer, struct input_origin origin, bool *changes_schema,
                       struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    const struct decoder *source = decoder->source;
    const struct avro_step *plan = avro_plan_whole(scratch, writer, source->envelope ? NULL : root, err);
    if (plan && source->envelope)
        *changes_schema =
            debezium_avro_changes_schema(debezium_avro_new(source, scratch, writer, plan->type), scratch, origin);
    else
        *changes_schema = plan && writer_changes_schema(source, origin, plan->type, scratch);
    return plan != NULL;
}

static bool note_names(struct avro_decoder *decoder, const struct json_t *bundle, struct input_origin origin,
                       bool *changes_schema, struct error *err) {
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer lines = {0};
    avro_bundle_append(&line, bundle);
    buffer_append(&lines, decoder->inferred.bundles.data, decoder->inferred.bundles.length);
    if (!avro_bundles_add(&lines, buffer_str(&line), err)) return false;
    *changes_schema = lines.length > decoder->inferred.bundles.length;
    /* A writer that is not recorded for lack of room is met again when the batch runs again. */
    if (!*changes_schema || (decoder->new_writer_count && arena_used(decoder->arena) > 2 * MAX_CACHE_SIZE)) return true;
    for (size_t i = 0; i < decoder->new_writer_count; i++)
        if (str_equal(decoder->new_writers[i].bundle, buffer_str(&line))) return true;
    if (origin.file) origin.file = arena_strdup(decoder->arena, origin.file);
    if (origin.topic) origin.topic = arena_strdup(decoder->arena, origin.topic);
    struct new_writer added = {origin, {arena_copy(decoder->arena, line.data, line.length), line.length}};
    ARENA_PUSH(decoder->arena, decoder->new_writers, decoder->new_writer_count, added);
    return true;
}

static bool note_writer(struct avro_decoder *decoder, const struct json_t *bundle, const struct avro_node *writer,
                        struct input_origin origin, bool *changes_schema, struct error *err) {
    *changes_schema = false;
    if (!drift_may_change_schema(decoder->source->drift)) return true;
    bool good = (!decoder->infers || note_names(decoder, bundle, origin, changes_schema, err)) &&
                (*changes_schema || note_types(decoder, &decoder->root, writer, origin, changes_schema, err));
    decoder->has_change |= *changes_schema;
    size_t length = good ? 0 : strlen(err->message);
    if (!good && decoder->infers)
        snprintf(err->message + length, sizeof err->message - length, "; declare the columns to read with `schema`");
    return good;
}

static const char *subject_of(const struct decoder *source, const char *topic, struct arena *arena) {
    return arena_printf(arena, "%s-%s", topic, source->is_key ? "key" : "value");
}

bool avro_fetch_schema(const struct decoder *source, const char *topic, bool *has_change, struct error *err) {
    struct avro_decoder *decoder = source->state;
    if (decoder->infers && source->drift->sampling) {
        AUTO_ARENA struct arena *scratch = arena_new();
        AUTO_JSON struct json_t *bundle = registry_latest(decoder->registry, subject_of(source, topic, scratch), err);
        const struct avro_node *writer = bundle ? avro_schema_parse(bundle, scratch, err) : NULL;
        bool is_noted =
            writer && note_writer(decoder, bundle, writer, (struct input_origin){.topic = topic}, &(bool){false}, err);
        if (!is_noted && err->kind != ERR_DATA) return false;
    }
    *has_change |= decoder->has_change;
    return true;
}

static int compare_new_writers(const void *left, const void *right) {
    const struct new_writer *a = left, *b = right;
    uint32_t first = a->origin.piece, second = b->origin.piece;
    return first != second ? (first > second) - (first < second) : str_compare(a->bundle, b->bundle);
}

/*
 * Adds the new writers' schemas to `bundles`. If one conflicts with the others, its records are rejected when the batch
 * runs again.
 */
static void add_new_writers(struct avro_decoder *decoder, struct buffer *bundles) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error ignored;
    qsort(decoder->new_writers, decoder->new_writer_count, sizeof(struct new_writer), compare_new_writers);
    bool *is_taken = ARENA_ARRAY(arena, bool, decoder->new_writer_count), changes_schema;
    for (size_t i = 0; i < decoder->new_writer_count; i++)
        is_taken[i] = avro_bundles_add(bundles, decoder->new_writers[i].bundle, &ignored);
    struct avro_column root;
    if (!avro_bundles_columns(arena, buffer_str(bundles), &root, &changes_schema, &ignored)) return;
    for (size_t i = 0; i < decoder->new_writer_count; i++) {
        const struct avro_node *writer =
            is_taken[i] ? avro_bundle_parse(arena, decoder->new_writers[i].bundle, &ignored) : NULL;
        if (writer) note_types(decoder, &root, writer, decoder->new_writers[i].origin, &changes_schema, &ignored);
    }
}

bool avro_decoder_infer(const struct decoder *source, struct buffer *inferred, struct error *err) {
    struct avro_decoder *decoder = source->state;
    AUTO_BUFFER struct buffer bundles = {0};
    AUTO_BUFFER struct buffer grown = {0};
    buffer_append(&bundles, decoder->inferred.bundles.data, decoder->inferred.bundles.length);
    if (decoder->new_writer_count) add_new_writers(decoder, &bundles);
    if (!drift_infer(decoder->source, &grown, err)) return false;
    struct str schema = grown.length ? buffer_str(&grown) : decoder->inferred.schema;
    if (!schema.length || (!grown.length && !decoder->new_writer_count)) return true;
    buffer_append(inferred, bundles.data, bundles.length);
    buffer_append(inferred, schema.data, schema.length);
    return true;
}

/* Binding */

static void release(void *decoder) { arena_free(((struct avro_decoder *)decoder)->arena); }

bool avro_decoder_bind(const struct connector_binding *binding, const struct read_options *options,
                       struct decoder *source) {
    struct avro_inferred inferred = avro_inferred_read(binding->arena, binding->inferred_schema);
    struct connector_binding own = *binding;
    own.inferred_schema = inferred.schema;
    if (!decoder_bind_schema(&own, options, source)) return false;
    struct avro_decoder *decoder = source->state = ARENA_NEW(binding->arena, struct avro_decoder);
    *decoder = (struct avro_decoder){
        .source = source, .infers = source->drift && source->drift->inferred, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (source->framing == FRAMING_MESSAGES && !(decoder->registry = registry_bind(binding))) return false;
    if (decoder->infers) decoder->inferred = inferred;
    decoder->root = decoder->infers ? inferred.root : avro_columns_declared(binding->arena, source->schema);
    source->is_bare = decoder->root.is_bare && source->schema->field_count == 1;
    decoder->arena = arena_new();
    arena_on_free(binding->arena, release, decoder);
    return true;
}

void avro_decoder_open(struct decoder *source, const struct connector_context *context) {
    struct avro_decoder *decoder = source->state;
    if (decoder->registry) registry_open(decoder->registry, context->stopping);
    arena_free(decoder->arena);
    decoder->arena = arena_new();
    decoder->writers = NULL;
    decoder->new_writers = NULL;
    decoder->writer_count = decoder->new_writer_count = 0;
    decoder->has_change = false;
}

/* Plans */

static const struct avro_reading *plan_reading(const struct avro_decoder *decoder, struct arena *arena,
                                               const struct avro_node *writer, bool is_of_file, struct error *err) {
    struct avro_reading plan = {.growth = 1};
    if (decoder->source->envelope) {
        plan.whole = plan.step = avro_plan_whole(arena, writer, NULL, err);
        if (plan.step) plan.changes = debezium_avro_new(decoder->source, arena, writer, plan.step->type);
        int after = plan.step ? type_find_field(plan.step->type, "after") : -1;
        if (after >= 0) plan.growth = conversion_growth(decoder->source, plan.step->type->fields[after].type);
        return plan.step ? arena_copy(arena, &plan, sizeof plan) : NULL;
    }
    plan.step = avro_plan(decoder->source, arena, writer, &decoder->root, &plan.mismatch, err);
    if (!plan.step) return NULL;
    plan.conversion = conversion_new(decoder->source, arena, plan.step->type);
    plan.growth = conversion_growth(decoder->source, plan.step->type);
    struct error ignored;
    if (is_of_file) plan.whole = avro_plan_whole(arena, writer, NULL, &ignored);
    return arena_copy(arena, &plan, sizeof plan);
}

static bool plan_writer(struct avro_decoder *decoder, struct arena *arena, struct writer *writer,
                        struct input_origin origin, struct error *err) {
    AUTO_JSON struct json_t *bundle =
        writer->id < 0 ? avro_file_bundle(writer->text, err)
                       : registry_schema(decoder->registry, (uint32_t)writer->id, writer->text, writer->seen_us, err);
    const struct avro_node *node = bundle ? avro_schema_parse(bundle, arena, err) : NULL;
    if (node && note_writer(decoder, bundle, node, origin, &writer->changes_schema, err) && !writer->changes_schema)
        writer->plan = plan_reading(decoder, arena, node, writer->id < 0, err);
    writer->is_raw = node && node->kind == AVRO_BYTES;
    if (writer->plan || writer->changes_schema) return true;
    if (err->kind != ERR_DATA) return false;
    writer->problem = writer->id < 0
                          ? arena_printf(arena, "the file's schema cannot be used: %s", err->message)
                          : arena_printf(arena, "schema %" PRId64 " cannot be used: %s", writer->id, err->message);
    writer->expires_us = clock_steady_us() + PROBLEM_LIFETIME_US;
    return true;
}

/* Fills in the rest of `writer` from its id and text. */
static bool resolve_locked(struct avro_decoder *decoder, struct arena *arena, struct writer *writer,
                           struct input_origin origin, struct error *err) {
    struct writer *known = NULL;
    for (size_t i = 0; i < decoder->writer_count && !known; i++)
        if (decoder->writers[i].id == writer->id && str_equal(decoder->writers[i].text, writer->text))
            known = &decoder->writers[i];
    if (known && (!known->problem || known->id < 0 || clock_steady_us() < known->expires_us)) {
        *writer = *known;
        return true;
    }
    if (known) writer->seen_us = known->seen_us; /* So the wait for a replica is not repeated. */
    bool has_room = arena_used(decoder->arena) < MAX_CACHE_SIZE;
    if (!plan_writer(decoder, has_room ? decoder->arena : arena, writer, origin, err)) return false;
    /* Bad ids may fill only half of the cache, which leaves room for real schemas. */
    if (!has_room || (!known && decoder->writer_count >= (writer->problem ? MAX_WRITERS / 2 : MAX_WRITERS)))
        return true;
    if (writer->text.length) writer->text.data = arena_copy(decoder->arena, writer->text.data, writer->text.length);
    if (known)
        *known = *writer;
    else
        ARENA_PUSH(decoder->arena, decoder->writers, decoder->writer_count, *writer);
    return true;
}

static bool resolve(struct avro_decoder *decoder, struct arena *arena, struct writer *writer,
                    struct input_origin origin, struct error *err) {
    wait_lock(&decoder->lock); /* Its holder may be waiting for the registry. */
    bool answered = resolve_locked(decoder, arena, writer, origin, err);
    pthread_mutex_unlock(&decoder->lock);
    return answered;
}

const struct avro_reading *avro_decoder_plan(struct avro_decoder *decoder, struct arena *arena, struct str schema,
                                             struct input_origin origin, const char **problem) {
    struct writer writer = {.id = -1, .text = schema};
    struct error unused; /* Only a registry can fail to answer. */
    resolve(decoder, arena, &writer, origin, &unused);
    *problem = writer.problem;
    return writer.plan;
}

void avro_decoder_name_columns(const struct avro_decoder *decoder, struct str schema, struct named_columns *named) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error ignored; /* avro_decoder_plan reports it. */
    AUTO_JSON struct json_t *bundle = avro_file_bundle(schema, &ignored);
    const struct avro_node *node = bundle ? avro_schema_parse(bundle, arena, &ignored) : NULL;
    if (!node || node->kind != AVRO_RECORD) return;
    const int *places = avro_match_fields(arena, &decoder->root, node);
    for (size_t i = 0; i < node->count; i++) {
        const char *name = places[i] < 0 ? node->fields[i].names.items[0] : decoder->root.children[places[i]].name;
        int column = type_find_field(decoder->source->schema, name);
        if (column >= 0) named->has[column] = true;
    }
    named->is_known = true;
}

/* Decoding */

struct batch *avro_reading_convert(const struct avro_reading *reading, struct arena *arena, struct input_origin origin,
                                   struct column *rows, const char **problems) {
    return reading->changes ? debezium_avro_convert(reading->changes, arena, origin, rows, problems)
                            : conversion_apply(reading->conversion, arena, origin, rows, &problems);
}

static const char *framing_problem(const struct decoder *source, struct arena *arena, struct str message) {
    if (message.length > decoder_record_limit(source)) return too_long_message(source, arena);
    if (message.length >= AVRO_WIRE_HEADER_SIZE && message.data[0] == 0) return NULL;
    return message.length && message.data[0] == '{'
               ? "it looks like JSON, not like Avro in Confluent's wire format"
               : "it is not in Confluent's wire format, which starts with a zero byte and a schema's id in four bytes";
}

static const char *read_message(struct arena *arena, const struct writer *writer, struct str message,
                                struct column *rows, uint32_t slot, struct column_room *room) {
    struct str value = {message.data + AVRO_WIRE_HEADER_SIZE, message.length - AVRO_WIRE_HEADER_SIZE};
    if (writer->is_raw) {
        struct buffer sized = {.arena = arena};
        avro_put_bytes(&sized, value);
        value = buffer_str(&sized);
    }
    /* Bytes after the value are ignored, as by Confluent's deserializers and Spark's from_avro. */
    struct avro_cursor cursor = avro_cursor(arena, value);
    size_t left = cursor.room.left = (room ? room->left : cursor.room.left) / writer->plan->growth;
    bool is_whole = avro_read(&cursor, writer->plan->step, rows, slot);
    if (room)
        column_room_take(room, cursor.room.is_exceeded ? SIZE_MAX : left - cursor.room.left, writer->plan->growth);
    if (LIKELY(is_whole)) return cursor.problem ? cursor.problem : writer->plan->mismatch;
    return arena_printf(arena, "it is not a value of schema %" PRId64 ": %s", writer->id, cursor.problem);
}

/* The messages that become one batch. */
struct message_set {
    struct arena *arena;
    struct input_origin origin;
    const struct str *messages;
    uint32_t count;
    const char **problems;
    struct piece *piece;
    struct column_room *room;
    struct writer *writers; /* Each once. */
    size_t writer_count;
    uint32_t *writer_of; /* For each message; NO_ROW for one that cannot be read. */
};

static bool find_writers(struct avro_decoder *decoder, const char *subject, struct message_set *set,
                         struct error *err) {
    int64_t seen_us = clock_steady_us();
    for (uint32_t slot = 0, at = 0; slot < set->count; slot++) {
        struct str message = set->messages[slot];
        set->writer_of[slot] = NO_ROW;
        if (!message.data || set->problems[slot] ||
            (set->problems[slot] = framing_problem(decoder->source, set->arena, message)))
            continue;
        uint32_t id;
        memcpy(&id, message.data + 1, sizeof id);
        id = be32toh(id);
        if (UNLIKELY(!set->writer_count || set->writers[at].id != id))
            for (at = 0; at < set->writer_count && set->writers[at].id != id;) at++;
        if (UNLIKELY(at == set->writer_count)) {
            struct writer writer = {.id = id, .text = str_of(subject), .seen_us = seen_us};
            if (set->piece) set->piece->holds_lock = true;
            bool answered =
                resolve(decoder, set->arena, &writer, (struct input_origin){id + 1, .topic = set->origin.topic}, err);
            if (set->piece) set->piece->holds_lock = false;
            if (!answered) return false;
            ARENA_PUSH(set->arena, set->writers, set->writer_count, writer);
        }
        set->problems[slot] = set->writers[at].problem;
        if (set->writers[at].plan) set->writer_of[slot] = at;
    }
    return true;
}

/*
 * Reads the messages `slots` into a batch of `size`. They keep their slots if `size` is the set's, and are otherwise
 * packed from slot 0.
 */
static struct batch *read_messages(struct message_set *set, const struct writer *writer, struct selection slots,
                                   uint32_t size) {
    struct column *rows = column_new(set->arena, writer->plan->step->type, size);
    bool is_in_place = size == set->count;
    const char **problems = is_in_place ? set->problems : ARENA_ARRAY(set->arena, const char *, size);
    for (uint32_t i = 0; i < slots.count; i++) {
        uint32_t row = is_in_place ? slots.rows[i] : i;
        problems[row] = read_message(set->arena, writer, set->messages[slots.rows[i]], rows, row, set->room);
    }
    struct batch *batch = avro_reading_convert(writer->plan, set->arena, set->origin, rows, problems);
    for (uint32_t i = 0; !is_in_place && i < slots.count; i++) set->problems[slots.rows[i]] = problems[i];
    return batch;
}

/* Each writer has types of its own, so several are converted apart, and their rows are then put back in order. */
static struct batch *read_set(const struct avro_decoder *decoder, struct message_set *set) {
    const struct selection *groups =
        selection_split(set->arena, selection_all(set->arena, set->count), set->writer_of, set->writer_count);
    if (set->writer_count == 1 && groups->count) return read_messages(set, set->writers, *groups, set->count);
    struct batch *batch = conversion_null_batch(decoder->source, set->arena, set->count);
    for (size_t writer = 0; writer < set->writer_count; writer++) {
        struct selection slots = groups[writer];
        const struct batch *own = slots.count ? read_messages(set, &set->writers[writer], slots, slots.count) : NULL;
        for (size_t i = 0; own && i < batch->schema->field_count; i++)
            for (uint32_t row = 0; batch->columns[i] && row < slots.count; row++)
                column_copy_value(set->arena, batch->columns[i], slots.rows[row], own->columns[i], row);
    }
    return batch;
}

bool avro_decode_messages(const struct record_set *messages, struct batch **batch, struct error *err) {
    struct avro_decoder *decoder = messages->decoder->state;
    struct arena *arena = messages->arena;
    uint32_t count = messages->count;
    struct message_set set = {arena,
                              {.topic = messages->origin.topic},
                              messages->records,
                              count,
                              messages->failures,
                              messages->piece,
                              messages->room,
                              .writer_of = arena_alloc(arena, count * sizeof(uint32_t))};
    *batch = NULL;
    if (!find_writers(decoder, subject_of(decoder->source, set.origin.topic, arena), &set, err)) return false;
    for (size_t i = 0; i < set.writer_count; i++)
        if (set.writers[i].changes_schema) return true;
    for (size_t i = 0; set.room && i < set.writer_count; i++)
        if (set.writers[i].plan &&
            !column_room_take(set.room, count / set.writer_count, column_slot_bytes(set.writers[i].plan->step->type)))
            return true;
    *batch = read_set(decoder, &set);
    (*batch)->selection = decoded_slots(arena, set.messages, set.problems, count);
    return true;
}
