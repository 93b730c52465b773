/*
 * The `http` sink. A batch is cut into requests before it commits, so a repeat has the same key and the same rows even
 * after the pipeline was edited. A spooled request is a byte for its `enum body`, and for each row a `row_head`, its
 * JSON and its provenance. The checkpoint keeps `struct send_position`, with a key for each member.
 */
#include "connectors/common/formats/encoder.h"
#include "connectors/common/staging/spooled_sink.h"
#include "connectors/http/endpoint.h"
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "engine/refusals.h"

#include <inttypes.h>

extern const struct sink_type http_sink;

enum body { BODY_LINES, BODY_ARRAY, BODY_ROW };

struct http_options {
    struct endpoint_options endpoint;
    enum body body;
    int64_t max_rows, max_bytes;
};

static const struct option_def option_defs[] = {
    {"body", OPT_CHOICE, offsetof(struct http_options, body), .fallback = "lines",
     .choices = (const char *const[]){"lines", "array", "row", NULL},
     .doc = "JSON objects one a line (`application/x-ndjson`), a JSON array of them, or a request for each row."},
    {"max_rows", OPT_INT, offsetof(struct http_options, max_rows), .fallback = "1000", .min = 1,
     .doc = "The most rows in one request."},
    {"max_bytes", OPT_SIZE, offsetof(struct http_options, max_bytes), .fallback = "4 MiB", .min = 1, .max = 1 << 28,
     .doc = "The longest body. A row that is longer is sent alone."},
    {"The server", OPT_GROUP, offsetof(struct http_options, endpoint), .table = endpoint_option_defs},
    {0},
};

struct row_head {
    uint32_t json_length, provenance_length;
};

struct spooled_row {
    struct str whole, json, provenance;
};

struct http_sink {
    struct spooled_sink spooled;
    const struct http_options *options;
    const struct encoder *encoder;
    enum output_mode mode;
    struct endpoint endpoint;

    struct buffer request; /* The one that is being filled. */
    int64_t request_rows, request_bytes;
    bool warned_of_size, warned_of_redirect;
};

static struct sink *http_bind(const struct connector_binding *binding) {
    struct http_sink *sink = ARENA_NEW(binding->arena, struct http_sink);
    /* It keeps no commit marker outside, so the URL may be edited. */
    sink->spooled.base = (struct sink){.type = &http_sink,
                                       .identity = "HTTP",
                                       .delivery = "at least once: a repeat has the same Idempotency-Key and rows"};
    sink->options = binding->options;
    sink->mode = binding->mode;
    sink->encoder = encoder_bind(binding, &(struct option_choice){&json_format}, NULL, FRAMING_STREAM);
    bool good = endpoint_bind(&sink->endpoint, &sink->options->endpoint, binding);
    if (sink->options->body == BODY_ROW && sink->options->max_rows != 1 && node_get(binding->node, "max_rows"))
        good = diagnose(binding->diagnostics, node_pos(binding->node, "max_rows"),
                        "`body: row` sends one row a request; remove max_rows, or use `body: lines` or `array`");
    return good ? &sink->spooled.base : NULL;
}

static bool http_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                      struct error *err) {
    ((struct http_sink *)base)->endpoint.stopping = context->stopping;
    return spooled_open(base, context, recovery, err);
}

static void start_request(struct http_sink *sink) {
    sink->request.length = 0;
    sink->request_rows = 0;
    sink->request_bytes = sink->options->body == BODY_ARRAY;
    buffer_append_char(&sink->request, (char)sink->options->body);
}

static void http_begin(struct sink *base, struct commit_marker marker) {
    start_request((struct http_sink *)base);
    spooled_begin(base, marker);
}

struct chunk {
    const struct str *objects;
    uint32_t count;
    struct buffer provenance;
};

static bool http_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **result) {
    struct chunk *chunk = *result = ARENA_NEW(piece->arena, struct chunk);
    *chunk = (struct chunk){encode_messages(((struct http_sink *)base)->encoder, piece->arena, batch, batch->selection),
                            batch->selection.count,
                            {.arena = piece->arena}};
    provenance_append(&chunk->provenance, batch);
    return true;
}

static bool take_row(struct str *rest, struct spooled_row *row) {
    if (!rest->length) return false;
    struct row_head head;
    memcpy(&head, rest->data, sizeof head);
    row->json = (struct str){rest->data + sizeof head, head.json_length};
    row->provenance = (struct str){row->json.data + head.json_length, head.provenance_length};
    row->whole = (struct str){rest->data, sizeof head + head.json_length + head.provenance_length};
    *rest = (struct str){rest->data + row->whole.length, rest->length - row->whole.length};
    return true;
}

static bool end_request(struct http_sink *sink, struct error *err) {
    bool spooled = spool_append(&sink->spooled.spool, buffer_str(&sink->request), err);
    start_request(sink);
    return spooled;
}

static void add_row(struct buffer *request, const struct chunk *chunk, uint32_t index) {
    struct row_head head = {(uint32_t)chunk->objects[index].length};
    size_t start = request->length;
    buffer_append(request, &head, sizeof head);
    buffer_append(request, chunk->objects[index].data, head.json_length);
    provenance_append_one(request, buffer_str(&chunk->provenance), index);
    head.provenance_length = (uint32_t)(request->length - start - sizeof head - head.json_length);
    memcpy(request->data + start, &head, sizeof head);
}

static bool http_append(struct sink *base, void *encoded, struct error *err) {
    struct http_sink *sink = (struct http_sink *)base;
    const struct chunk *chunk = encoded;
    int64_t max_rows = sink->options->body == BODY_ROW ? 1 : sink->options->max_rows;
    const struct connector_context *context = sink->spooled.spool.context;
    size_t most_held = room_bytes(room_part(context->room, 2), SIZE_MAX);
    for (uint32_t i = 0; i < chunk->count; i++) {
        if (cancel_is_set(context->stopping)) return error_cancelled(err);
        int64_t bytes = (int64_t)chunk->objects[i].length + 1;
        bool full = sink->request_rows == max_rows || sink->request_bytes + bytes > sink->options->max_bytes ||
                    sink->request.length > most_held;
        if (full && sink->request_rows && !end_request(sink, err)) return false;
        add_row(&sink->request, chunk, i);
        sink->request_rows++;
        sink->request_bytes += bytes;
    }
    return true;
}

static bool http_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct http_sink *sink = (struct http_sink *)base;
    bool sends = sink->request_rows || (sink->mode == MODE_COMPLETE && sink->options->body != BODY_ROW);
    if (sends && !end_request(sink, err)) return false;
    buffer_free(&sink->request);
    return spooled_stage(base, receipt, err);
}

/* How far the sending of a batch has come. */
struct send_position {
    int64_t batch_id;
    int64_t requests;   /* How many the server has answered for good. */
    int64_t rows;       /* Likewise, of the next request, when that is sent in parts. */
    int64_t part_bytes; /* Once the server has found a body too large: the longest to send. Until then 0. */
};

struct delivery {
    struct http_sink *sink;
    const struct connector_context *context;
    struct commit_marker marker;
    struct send_position done;
    int64_t number; /* Of the current request, from 1. */
    bool has_refused;
};

static bool load_position(struct kv kv, int64_t batch_id, struct send_position *done, struct error *err) {
    int64_t counted = -1;
    *done = (struct send_position){.batch_id = batch_id};
    if (!kv_get_i64(kv, "batch", &counted, err)) return false;
    return counted != batch_id ||
           (kv_get_i64(kv, "sent", &done->requests, err) && kv_get_i64(kv, "rows", &done->rows, err) &&
            kv_get_i64(kv, "part bytes", &done->part_bytes, err));
}

static bool save_position(struct kv kv, const struct send_position *done, struct error *err) {
    return kv_put_i64(kv, "batch", done->batch_id, err) && kv_put_i64(kv, "sent", done->requests, err) &&
           kv_put_i64(kv, "rows", done->rows, err) && kv_put_i64(kv, "part bytes", done->part_bytes, err);
}

/* The rows of a request that go out together: all, unless the server has asked for less. */
struct part {
    enum body style;
    struct str rows;
    int64_t count, bytes;
    bool is_last;
};

static struct part first_part(enum body style, struct str rows, int64_t most_bytes) {
    struct part part = {style, {rows.data, 0}, .bytes = style == BODY_ARRAY};
    struct spooled_row row;
    for (struct str rest = rows; take_row(&rest, &row); part.count++) {
        int64_t bytes = part.bytes + (int64_t)row.json.length + 1;
        if (part.count && most_bytes && bytes > most_bytes) break;
        part.bytes = bytes;
        part.rows.length += row.whole.length;
    }
    part.is_last = part.rows.length == rows.length;
    return part;
}

static void append_body(struct buffer *out, enum body body, struct str rows) {
    if (body == BODY_ARRAY) buffer_append_char(out, '[');
    for (struct spooled_row row; take_row(&rows, &row);) {
        buffer_append(out, row.json.data, row.json.length);
        if (body == BODY_LINES) buffer_append_char(out, '\n');
        if (body == BODY_ARRAY && rows.length) buffer_append_char(out, ',');
    }
    if (body == BODY_ARRAY) buffer_append_char(out, ']');
}

/*
 * Beyond `max_rejects` the engine undoes all since the last kv_sync, so that a mended server gets the refused rows
 * again. The sync before the first refusal keeps the requests that were delivered from being undone too.
 */
static bool refuse_rows(struct delivery *delivery, struct str rows, const char *message, struct error *err) {
    const struct connector_context *context = delivery->context;
    if (!rows.length)
        report(context->reporter, REPORT_WARNING, "sink '%s': to an empty result, %s", context->id, message);
    if (!delivery->has_refused && !kv_sync(context->kv, err)) return false;
    delivery->has_refused = true;
    uint64_t number = ((uint64_t)delivery->number << 32) + (uint64_t)delivery->done.rows;
    for (struct spooled_row row; take_row(&rows, &row); number++)
        if (!refusals_add(context, &(struct refusal){number, row.provenance, 0, row.json, message}, err)) return false;
    return true;
}

static bool send_part(const struct delivery *delivery, const struct part *part, enum outcome *outcome,
                      struct buffer *message, struct error *err) {
    struct http_sink *sink = delivery->sink;
    AUTO_BUFFER struct buffer body = {0}, key = {0};
    append_body(&body, part->style, part->rows);
    buffer_printf(&key, "%016" PRIx64 "-%" PRId64 "-%" PRId64,
                  delivery->marker.token ^ hash_bytes(str_of(delivery->context->id)), delivery->marker.batch_id,
                  delivery->number);
    if (delivery->done.rows || !part->is_last)
        buffer_printf(&key, "-%" PRId64 "-%" PRId64, delivery->done.rows, part->count);
    const char *content_type = part->style == BODY_LINES ? "application/x-ndjson" : "application/json";
    bool is_answered =
        endpoint_send(&sink->endpoint, buffer_str(&body), content_type, buffer_text(&key), outcome, message, err);
    sink->spooled.base.retry_at_us = sink->endpoint.retry_at_us;
    if (!is_answered) return false;
    CRASH_POINT("http_answered");
    if (*outcome != OUTCOME_REDIRECTED || sink->warned_of_redirect) return true;
    sink->warned_of_redirect = true;
    report(delivery->context->reporter, REPORT_WARNING,
           "sink '%s': %s, which is taken to mean that it has the rows; if it has moved instead, correct `url`",
           delivery->context->id, buffer_text(message));
    return true;
}

/* The new size is durable before any smaller part is sent, so that a restart makes the same parts, with the same keys.
 */
static bool halve_parts(struct delivery *delivery, const struct part *too_large, const char *message,
                        struct error *err) {
    const struct connector_context *context = delivery->context;
    if (!delivery->sink->warned_of_size)
        report(context->reporter, REPORT_WARNING,
               "sink '%s': %s to %" PRId64 " rows in %" PRId64 " bytes, so they are sent in parts; lower max_rows or "
               "max_bytes to spare that",
               context->id, message, too_large->count, too_large->bytes);
    delivery->sink->warned_of_size = true;
    delivery->done.part_bytes = too_large->bytes / 2;
    return save_position(context->kv, &delivery->done, err) && kv_sync(context->kv, err);
}

static bool send_request(void *context, struct str record, struct error *err) {
    struct delivery *delivery = context;
    struct send_position *done = &delivery->done;
    if (++delivery->number <= done->requests) return true;
    struct str rest = {record.data + 1, record.length - 1};
    struct spooled_row row;
    for (int64_t i = 0; i < done->rows; i++) take_row(&rest, &row);

    while (done->requests < delivery->number) {
        struct part part = first_part((enum body)record.data[0], rest, done->part_bytes);
        AUTO_BUFFER struct buffer message = {0};
        enum outcome outcome;
        if (!send_part(delivery, &part, &outcome, &message, err)) return false;
        if (outcome == OUTCOME_TOO_LARGE && part.count > 1) {
            if (!halve_parts(delivery, &part, buffer_text(&message), err)) return false;
            continue;
        }
        if (outcome == OUTCOME_TOO_LARGE) buffer_append_text(&message, "; the row alone is too large for it");
        bool is_refused = outcome == OUTCOME_TOO_LARGE || outcome == OUTCOME_REFUSED;
        if (is_refused && !refuse_rows(delivery, part.rows, buffer_text(&message), err)) return false;
        rest = (struct str){rest.data + part.rows.length, rest.length - part.rows.length};
        done->rows = part.is_last ? 0 : done->rows + part.count;
        done->requests += part.is_last;
        if (!save_position(delivery->context->kv, done, err)) return false;
    }
    return true;
}

static bool http_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    struct http_sink *sink = (struct http_sink *)base;
    const struct spool *spool = &sink->spooled.spool;
    struct delivery delivery = {sink, spool->context, marker};
    if (!load_position(spool->context->kv, marker.batch_id, &delivery.done, err)) return false;
    if (spool_read(spool, marker, receipt, send_request, &delivery, err)) return true;
    /* The batch stays pending, and a restart should not send again what has arrived. */
    struct error unsaved;
    if (!kv_sync(spool->context->kv, &unsaved)) *err = unsaved;
    return false;
}

static void http_close(struct sink *base) {
    struct http_sink *sink = (struct http_sink *)base;
    spooled_close(base);
    buffer_free(&sink->request);
    http_client_close(&sink->endpoint.client);
}

const struct sink_type http_sink = {
    .name = "http",
    .doc = "Sends rows as JSON to a [URL](calls.md#http), at least once.",
    .options = option_defs,
    .options_size = sizeof(struct http_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .bind = http_bind,
    .open = http_open,
    .begin = http_begin,
    .encode = http_encode,
    .append = http_append,
    .stage = http_stage,
    .publish = http_publish,
    .release = spooled_release,
    .close = http_close,
};
