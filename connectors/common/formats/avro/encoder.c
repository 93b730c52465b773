#include "connectors/common/formats/avro/encoder.h"

#include "connectors/common/formats/avro/binary.h"
#include "connectors/common/formats/avro/plan.h"
#include "connectors/common/formats/registry/client.h"
#include "core/base/memory.h"
#include "core/os/wait.h"
#include "core/text/ddl.h"
#include "core/text/utf8.h"

#include <jansson.h>
#include <pthread.h>

/* Spark's name for it. */
#define RECORD_NAME "topLevelRecord"

struct avro_encoder {
    struct registry *registry;
    const char *schema_text;
    pthread_mutex_t lock;
    json_t *ids; /* By subject. */
};

/* The schema. Every field is nullable with the default null, so that adding or dropping one is compatible. */

struct schema_writer {
    const struct connector_binding *binding;
    struct buffer out;
    bool good;
};

static void write_nullable(struct schema_writer *schema_writer, const struct type *type, const char *name,
                           const char *space);

static void write_record(struct schema_writer *schema_writer, const struct type *type, const char *name,
                         const char *space) {
    struct buffer *out = &schema_writer->out;
    const char *full_name = *space ? arena_printf(out->arena, "%s.%s", space, name) : name;
    /* A field may be called `long` or `record`, which a type may not. */
    buffer_printf(out, "{\"type\":\"record\",\"name\":\"%s%s\",\"fields\":[", full_name, *space ? ".Record" : "");
    for (size_t i = 0; i < type->field_count; i++) {
        struct field field = type->fields[i];
        const char *fault = !avro_name_is_valid(field.name)
                                ? "takes only ASCII letters, digits and _ in a name, and no "
                                  "digit first"
                            : type_find_field(type, field.name) != (int)i ? "takes a name only once"
                                                                          : NULL;
        if (fault)
            schema_writer->good =
                DIAGNOSE_OPTION(schema_writer->binding, "format", "Avro %s; rename '%s' with AS", fault, field.name);
        buffer_printf(out, "%s{\"name\":\"%s\",\"type\":", i ? "," : "", field.name);
        write_nullable(schema_writer, field.type, field.name, full_name);
        buffer_append_text(out, ",\"default\":null}");
    }
    buffer_append_text(out, "]}");
}

static void write_type(struct schema_writer *schema_writer, const struct type *type, const char *name,
                       const char *space) {
    static const char *const simple[TYPE_STRUCT + 1] = {
        [TYPE_BOOLEAN] = "\"boolean\"",
        [TYPE_TINYINT] = "\"int\"",
        [TYPE_SMALLINT] = "\"int\"",
        [TYPE_INT] = "\"int\"",
        [TYPE_BIGINT] = "\"long\"",
        [TYPE_FLOAT] = "\"float\"",
        [TYPE_DOUBLE] = "\"double\"",
        [TYPE_STRING] = "\"string\"",
        [TYPE_BINARY] = "\"bytes\"",
        [TYPE_DATE] = "{\"type\":\"int\",\"logicalType\":\"date\"}",
        [TYPE_TIMESTAMP] = "{\"type\":\"long\",\"logicalType\":\"timestamp-micros\"}",
        [TYPE_TIMESTAMP_NTZ] = "{\"type\":\"long\",\"logicalType\":\"local-timestamp-micros\"}",
        [TYPE_INTERVAL_TIME] = "\"long\"",
        [TYPE_INTERVAL_MONTH] = "\"int\"",
    };
    struct buffer *out = &schema_writer->out;
    if (simple[type->id]) {
        buffer_append_text(out, simple[type->id]);
    } else if (type->id == TYPE_DECIMAL) {
        buffer_printf(out, "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}",
                      type->precision, type->scale);
    } else if (type->id == TYPE_STRUCT) {
        write_record(schema_writer, type, name, space);
    } else {
        if (type->id == TYPE_MAP && type->fields[0].type->id != TYPE_STRING)
            schema_writer->good = DIAGNOSE_OPTION(schema_writer->binding, "format",
                                                  "the keys of an Avro map are strings, but '%s' has %s; cast it", name,
                                                  ddl_type_text(out->arena, type));
        buffer_append_text(out,
                           type->id == TYPE_MAP ? "{\"type\":\"map\",\"values\":" : "{\"type\":\"array\",\"items\":");
        write_nullable(schema_writer, type->fields[type->field_count - 1].type, name, space);
        buffer_append_char(out, '}');
    }
}

static void write_nullable(struct schema_writer *schema_writer, const struct type *type, const char *name,
                           const char *space) {
    buffer_append_text(&schema_writer->out, "[\"null\"");
    if (type->id != TYPE_VOID) {
        buffer_append_char(&schema_writer->out, ',');
        write_type(schema_writer, type, name, space);
    }
    buffer_append_char(&schema_writer->out, ']');
}

static void release_ids(void *ids) { json_decref(ids); }

bool avro_encoder_bind(const struct connector_binding *binding, const void *options, struct encoder *base) {
    (void)options;
    struct schema_writer schema_writer = {binding, {.arena = binding->arena}, true};
    write_record(&schema_writer, base->schema, RECORD_NAME, "");
    struct registry *registry = registry_bind(binding);
    if (!registry || !schema_writer.good) return false;
    struct avro_encoder *encoder = base->state = ARENA_NEW(binding->arena, struct avro_encoder);
    *encoder = (struct avro_encoder){registry, buffer_text(&schema_writer.out), PTHREAD_MUTEX_INITIALIZER,
                                     mem_or_abort(json_object())};
    arena_on_free(binding->arena, release_ids, encoder->ids);
    return true;
}

void avro_encoder_open(const struct encoder *base, const struct cancel *stopping) {
    struct avro_encoder *encoder = base->state;
    registry_open(encoder->registry, stopping);
    json_object_clear(encoder->ids);
}

bool avro_register_schema(const struct encoder *base, struct str topic, uint32_t *id, struct error *err) {
    struct avro_encoder *encoder = base->state;
    AUTO_FREE char *subject = mem_printf("%.*s-value", STR_ARGS(topic));
    wait_lock(&encoder->lock);
    const json_t *known = json_object_get(encoder->ids, subject);
    *id = (uint32_t)json_integer_value(known);
    bool good = known || registry_register(encoder->registry, subject, encoder->schema_text, id, err);
    if (good && !known) json_object_set_new(encoder->ids, subject, json_integer(*id));
    pthread_mutex_unlock(&encoder->lock);
    return good;
}

const struct type *avro_latest_schema(const struct encoder *base, struct str topic, struct arena *arena,
                                      struct error *err) {
    const struct avro_encoder *encoder = base->state;
    AUTO_JSON json_t *bundle =
        registry_latest(encoder->registry, arena_printf(arena, "%.*s-value", STR_ARGS(topic)), err);
    const struct avro_node *root = bundle ? avro_schema_parse(bundle, arena, err) : NULL;
    const struct avro_step *plan = root ? avro_plan_whole(arena, root, NULL, err) : NULL;
    return plan ? plan->type : NULL;
}

/* Values */

/* Big-endian two's complement, as short as it can be. */
static void put_decimal(struct buffer *out, int128_t value) {
    char bytes[sizeof value];
    size_t start = sizeof bytes;
    for (bool more = true; more; value >>= 8) {
        bytes[--start] = (char)value;
        more = value != (int8_t)value;
    }
    avro_put_bytes(out, (struct str){bytes + start, sizeof bytes - start});
}

/* Readers refuse a string that is not UTF-8, so bad bytes become U+FFFD, as they do in JSON. */
static void put_text(struct buffer *out, struct str text) {
    if (LIKELY(utf8_is_valid(text))) {
        avro_put_bytes(out, text);
        return;
    }
    AUTO_FREE char *repaired = mem_alloc(text.length * UTF8_MAX_SIZE);
    char *next = repaired;
    for (const char *at = text.data, *end = at + text.length; at < end;) {
        uint32_t code;
        at = utf8_decode(at, end, &code);
        next = utf8_encode(next, code);
    }
    avro_put_bytes(out, (struct str){repaired, (size_t)(next - repaired)});
}

static void put_nullable(struct buffer *out, const struct column *column, uint32_t row);

static void put_items(struct buffer *out, const struct column *column, struct span span) {
    bool is_map = column->type->id == TYPE_MAP;
    if (span.count) avro_put_long(out, span.count);
    for (uint32_t slot = span.start; slot < span.start + span.count; slot++) {
        if (is_map) put_text(out, column->children[0].str[slot]);
        put_nullable(out, &column->children[is_map], slot);
    }
    avro_put_long(out, 0);
}

static void put_nullable(struct buffer *out, const struct column *column, uint32_t row) {
    buffer_append_char(out, column->valid[row] ? 2 : 0); /* The union's branch, 1 or 0. */
    if (!column->valid[row]) return;
    switch (column->type->id) {
    case TYPE_BOOLEAN: buffer_append_char(out, (char)column->i64[row]); break;
    case TYPE_FLOAT: avro_put_float(out, (float)column->f64[row]); break;
    case TYPE_DOUBLE: avro_put_double(out, column->f64[row]); break;
    case TYPE_DECIMAL: put_decimal(out, column->i128[row]); break;
    case TYPE_STRING: put_text(out, column->str[row]); break;
    case TYPE_BINARY: avro_put_bytes(out, column->str[row]); break;
    case TYPE_ARRAY:
    case TYPE_MAP: put_items(out, column, column->spans[row]); break;
    case TYPE_STRUCT:
        for (size_t i = 0; i < column->type->field_count; i++) put_nullable(out, &column->children[i], row);
        break;
    default: avro_put_long(out, column->i64[row]); break;
    }
}

static bool append_row(const struct encoder *base, struct column *const *columns, uint32_t row, struct buffer *out) {
    buffer_append(out, (char[AVRO_WIRE_HEADER_SIZE]){0}, AVRO_WIRE_HEADER_SIZE);
    for (size_t i = 0; i < base->schema->field_count; i++) put_nullable(out, columns[i], row);
    return true;
}

void avro_encode(const struct encoder *base, const struct batch *batch, struct buffer *out, struct str *messages) {
    encode_rows(base, batch, out, messages, append_row);
}
