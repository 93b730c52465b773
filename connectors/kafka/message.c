#include "connectors/kafka/message.h"

#include "connectors/common/formats/registry/client.h"
#include "connectors/kafka/settings.h"
#include "connectors/kafka/sink_values.h"
#include "core/base/varint.h"
#include "core/data/inferred_column.h"
#include "core/text/base64.h"
#include "core/text/suggest.h"
#include "engine/op.h"
#include "engine/refusals.h"

#include <inttypes.h>

/*
 * A spooled message is four fields: topic, key, value and headers, which holds more fields. A field is a varint, 0 for
 * null or else its length plus one, and then its bytes. Later versions have to read this.
 */

const struct option_def message_option_defs[] = {
    {.name = "topic",
     .type = OPT_STRING,
     .offset = offsetof(struct message_options, topic),
     .doc = "The topic to write to. Give this or `topic_column`."},
    {.name = "topic_column",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct message_options, topic_column),
     .doc = "A STRING column that names each row's topic. It is left out of the value."},
    {.name = "key",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct message_options, key),
     .doc = "An expression for the key. BINARY is sent as it is, and any other simple type as text."},
    {.name = "tombstone_when",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct message_options, tombstone_when),
     .doc = "A condition. Where it is true, the key is sent with a null value."},
    {.name = "headers",
     .type = OPT_NODE,
     .offset = offsetof(struct message_options, headers),
     .doc = "Header names mapped to expressions, or one expression that gives a MAP or an ARRAY like the source's "
            "`headers`."},
    {.name = "schema_registry",
     .type = OPT_NODE,
     .offset = offsetof(struct message_options, schema_registry),
     .doc = REGISTRY_OPTION_DOC},
    {.name = "format",
     .type = OPT_VARIANT,
     .offset = offsetof(struct message_options, format),
     .fallback = "json",
     .variant = formats_to_write_messages},
    {0},
};

static const struct expr *bind_text(const struct scope *scope, struct snippet text, struct error *err) {
    const struct ast *ast = ast_parse(text, scope->arena, err);
    return ast ? expr_bind(scope, ast, err) : NULL;
}

static const struct expr *bind_bytes(const struct scope *scope, struct snippet text, const char *what,
                                     struct error *err) {
    const struct expr *expr = bind_text(scope, text, err);
    if (!expr || expr->type->layout == LAYOUT_STR) return expr;
    if (!type_is_nested(expr->type)) return expr_cast(scope, expr, type_of(TYPE_STRING), err);
    error_at(err, snippet_pos(text, 0), "%s cannot be of type %s; make text of it with to_json(...)", what,
             type_name(scope->arena, expr->type));
    return NULL;
}

/* The type whose two fields are a header's name and value, or NULL. */
static const struct type *header_pair(const struct type *list) {
    const struct type *pair = list->id == TYPE_ARRAY ? list->fields[0].type : list;
    bool fits = pair->id == (list->id == TYPE_ARRAY ? TYPE_STRUCT : TYPE_MAP) && pair->field_count == 2 &&
                pair->fields[0].type->id == TYPE_STRING && pair->fields[1].type->layout == LAYOUT_STR;
    return fits ? pair : NULL;
}

static bool bind_headers(struct message_maker *maker, const struct scope *scope, const struct node *node,
                         struct error *err) {
    if (node->kind == NODE_SCALAR) {
        maker->header_list = bind_text(scope, node->scalar, err);
        if (!maker->header_list) return false;
        return header_pair(maker->header_list->type) ||
               error_at(err, node->pos,
                        "headers is of type %s, but has to be map<string,string> or "
                        "array<struct<key:string,value:binary>>",
                        type_name(scope->arena, maker->header_list->type));
    }
    if (node->kind != NODE_MAP)
        return error_at(err, node->pos, "headers maps names to expressions, as in {trace: trace_id}");
    for (size_t i = 0; i < node->count; i++) {
        const struct node *value = node->entries[i].value;
        if (value->kind != NODE_SCALAR) return error_at(err, value->pos, "a header's value is an expression");
        struct header_expr header = {node->entries[i].key->scalar.text,
                                     bind_bytes(scope, value->scalar, "a header", err)};
        if (!header.value) return false;
        ARENA_PUSH(scope->arena, maker->headers, maker->header_count, header);
    }
    return true;
}

static bool bind_tombstones(struct message_maker *maker, const struct scope *scope,
                            const struct message_options *options, struct error *err) {
    if (!options->key.text)
        return error_at(err, snippet_pos(options->tombstone_when, 0),
                        "tombstone_when needs 'key', which says what a tombstone deletes");
    const struct ast *ast = ast_parse(options->tombstone_when, scope->arena, err);
    maker->tombstone_when = ast ? expr_bind_condition(scope, ast, "tombstone_when", err) : NULL;
    return maker->tombstone_when != NULL;
}

static bool bind_topic(struct message_maker *maker, const struct connector_binding *binding,
                       const struct message_options *options, const char *default_topic, struct error *err) {
    const char *column = options->topic_column.text;
    struct pos pos = node_pos(binding->node, column ? "topic_column" : "topic");
    maker->topic = options->topic || column ? options->topic : default_topic;
    if (!maker->topic == !column)
        return error_at(err, pos, "sink '%s' %s one of 'topic' and 'topic_column'", binding->name,
                        column ? "takes only" : "needs");
    if (maker->topic) {
        const char *fault = kafka_topic_name_fault(str_of(maker->topic));
        return !fault || error_at(err, pos, "'%s' is no topic: %s", maker->topic, fault);
    }
    const struct type *schema = binding->schema;
    int index = type_find_field(schema, column);
    if (index < 0) {
        struct suggestion suggestion = {.wanted = column};
        for (size_t i = 0; i < schema->field_count; i++) suggestion_offer(&suggestion, schema->fields[i].name);
        return error_at(err, pos, "there is no column '%s'%s", column, suggestion_hint(&suggestion));
    }
    maker->topic_column = (size_t)index;
    inferred_note_name(schema->fields[index].type, column);
    return schema->fields[index].type->id == TYPE_STRING || type_is_pending(schema->fields[index].type) ||
           error_at(err, pos, "topic_column '%s' is of type %s, but has to be a string", column,
                    type_name(binding->arena, schema->fields[index].type));
}

bool message_maker_bind(struct message_maker *maker, const struct connector_binding *binding,
                        const struct message_options *options, const char *default_topic) {
    const struct scope scope = {.arena = binding->arena, .schema = binding->schema, .zone = binding->zone};
    struct error err = {0};
    bool good = true;
    if (options->key.text) {
        maker->key = bind_bytes(&scope, options->key, "a key", &err);
        if (!maker->key) good = diagnose_error(binding->diagnostics, &err);
    }
    if (options->tombstone_when.text && !bind_tombstones(maker, &scope, options, &err))
        good = diagnose_error(binding->diagnostics, &err);
    if (options->headers && !bind_headers(maker, &scope, options->headers, &err))
        good = diagnose_error(binding->diagnostics, &err);
    if (!bind_topic(maker, binding, options, default_topic, &err)) return diagnose_error(binding->diagnostics, &err);

    bool *written = ARENA_ARRAY(binding->arena, bool, binding->schema->field_count);
    for (size_t i = 0; i < binding->schema->field_count; i++) written[i] = maker->topic || i != maker->topic_column;
    maker->values = value_maker_bind(binding, &options->format, written);
    const struct format_type *format = options->format.type;
    maker->is_json = format->capabilities & FORMAT_WRITES_JSON;
    if (!format->registry) good &= registry_refuse(binding);
    return good && maker->values;
}

static void append_field(struct buffer *out, struct str field) {
    char *at = varint_put(buffer_reserve(out, VARINT_MAX_SIZE + field.length), field.data ? field.length + 1 : 0);
    if (field.data) at = bytes_put(at, field.data, field.length);
    buffer_end_at(out, at);
}

struct str message_next_field(struct str *bytes) {
    uint64_t code = 0;
    const char *at = varint_get(bytes->data, &code);
    struct str field = code ? (struct str){at, code - 1} : (struct str){0};
    bytes->length -= (size_t)(at - bytes->data) + field.length;
    bytes->data = at + field.length;
    return field;
}

struct message message_next(struct str *bytes) {
    struct message message;
    message.topic = message_next_field(bytes);
    message.key = message_next_field(bytes);
    message.value = message_next_field(bytes);
    message.headers = message_next_field(bytes);
    return message;
}

/* An empty string may have NULL `data` in a column, which here would mean null. */
static struct str bytes_at(const struct column *column, uint32_t row) {
    if (!column || !column->valid[row]) return (struct str){0};
    return column->str[row].length ? column->str[row] : STR("");
}

/* The sink's expressions over one batch. */
struct evaluated {
    const struct column *topics, *keys, *tombstones, *header_list;
    const struct column **headers;
};

static struct evaluated evaluate(const struct message_maker *maker, struct eval *eval) {
    struct selection rows = eval->batch->selection;
    struct evaluated result = {.topics = maker->topic ? NULL : eval->batch->columns[maker->topic_column],
                               .headers = ARENA_ARRAY(eval->arena, const struct column *, maker->header_count)};
    if (maker->key) result.keys = expr_eval(maker->key, eval, rows);
    if (maker->tombstone_when) result.tombstones = expr_eval(maker->tombstone_when, eval, rows);
    if (maker->header_list) result.header_list = expr_eval(maker->header_list, eval, rows);
    for (size_t i = 0; i < maker->header_count; i++) result.headers[i] = expr_eval(maker->headers[i].value, eval, rows);
    return result;
}

/* False when a header has no name. */
static bool gather_headers(const struct message_maker *maker, const struct evaluated *columns, uint32_t row,
                           struct buffer *out) {
    out->length = 0;
    for (size_t i = 0; i < maker->header_count; i++) {
        append_field(out, str_of(maker->headers[i].name));
        append_field(out, bytes_at(columns->headers[i], row));
    }
    const struct column *list = columns->header_list;
    if (!list || !list->valid[row]) return true;
    const struct column *pair = list->type->id == TYPE_ARRAY ? list->children[0].children : list->children;
    for (uint32_t i = list->spans[row].start; i < list->spans[row].start + list->spans[row].count; i++) {
        if (!pair[0].valid[i]) return false;
        append_field(out, bytes_at(&pair[0], i));
        append_field(out, bytes_at(&pair[1], i));
    }
    return true;
}

const char *message_breach(const struct message *message, struct message_limits limits, struct arena *arena) {
    if (limits.needs_key && !message->key.data) return "its key is null, which a compacted topic does not take";
    int64_t size = message_size(message);
    if (size + RECORD_OVERHEAD <= limits.max_size) return NULL;
    if (limits.size_is_inferred)
        return arena_printf(arena,
                            "its record of %" PRId64 " bytes is too large: the topic has refused one of %" PRId64
                            " (max.message.bytes)",
                            size, limits.max_size - RECORD_OVERHEAD + 1);
    return arena_printf(arena,
                        "its record of %" PRId64 " bytes is too large: with Kafka's framing, the limit "
                        "(message.max.bytes) is %" PRId64,
                        size, limits.max_size);
}

static const char *base64_json(struct str bytes, struct arena *arena) {
    if (!bytes.data) return "null";
    char *text = arena_alloc(arena, base64_encoded_size(bytes.length));
    return arena_printf(arena, "\"%.*s\"", (int)(base64_encode(text, bytes) - text), text);
}

struct str message_as_json(const struct message_maker *maker, const struct message *message, struct arena *arena) {
    if (maker->is_json && message->value.data) return message->value;
    return str_of(arena_printf(arena, "{\"key\":%s,\"value\":%s}", base64_json(message->key, arena),
                               base64_json(message->value, arena)));
}

/* NULL when Kafka takes a message with these parts, whatever its value. */
static const char *address_fault(const struct message_maker *maker, const struct message *message, bool tombstone) {
    if (tombstone && !message->key.data) return "it is a tombstone, but its key is null";
    if (maker->topic) return NULL;
    return message->topic.data ? kafka_topic_name_fault(message->topic) : "its topic is null";
}

bool messages_make(const struct message_maker *maker, struct message_limits limits, struct piece *piece,
                   const struct batch *batch, struct buffer *out, bool *must_split) {
    struct eval eval = op_eval_splittable(piece, batch);
    struct evaluated columns = evaluate(maker, &eval);
    *must_split = eval.must_split;
    if (*must_split) return true;
    struct selection rows = op_reject_failures(piece, &eval, batch->selection);
    struct batch_values values = {maker->values, piece->arena, batch_narrow(piece->arena, batch, rows)};
    struct buffer headers = {.arena = piece->arena};
    struct str own_topic = maker->topic ? str_of(maker->topic) : (struct str){0};
    FOR_EACH_ROW (row, rows) {
        bool named = gather_headers(maker, &columns, row, &headers);
        bool tombstone = columns.tombstones && columns.tombstones->i64[row];
        struct message message = {bytes_at(columns.topics, row), bytes_at(columns.keys, row),
                                  .headers = buffer_str(&headers)};
        const char *fault = named ? address_fault(maker, &message, tombstone) : "one of its headers has no name";
        const char *drift = NULL;
        if (!fault && !tombstone &&
            !batch_value(&values, maker->topic ? own_topic : message.topic, row, &message.value, &drift, piece->err))
            return false;
        if (drift) {
            refusals_reject_drifted(piece, batch, row, drift);
            continue;
        }
        if (fault || (fault = message_breach(&message, limits, piece->arena))) {
            piece_reject_row(piece, batch, row, REJECT_SINK, fault);
            continue;
        }
        if (!out->length) buffer_reserve(out, values.size + 32 * (size_t)rows.count);
        append_field(out, message.topic);
        append_field(out, message.key);
        append_field(out, message.value);
        append_field(out, message.headers);
    }
    return true;
}
