/* One pass checks the syntax and finds the parts. Most of a wrapped event is its schema, which is only compared. */
#include "connectors/common/formats/debezium/json_event.h"

#include "core/json/json_scan.h"
#include "core/text/byte_order_mark.h"
#include "core/text/utf8.h"

enum level { IN_RECORD, IN_PAYLOAD, IN_SOURCE };

struct walk {
    struct json_scanner scanner;
    struct arena *arena;
    struct json_event *event;
    struct str last_schema, payload, before, after;
    bool has_schema_key, has_members;
};

static struct str plain_text(struct str value) {
    if (value.data[0] == '"') return (struct str){value.data + 1, value.length - 2};
    return value.data[0] == 'n' ? (struct str){0} : value;
}

static void take_member(struct walk *walk, enum level level, struct str key, struct str value) {
    struct change *change = &walk->event->change;
    if (level == IN_SOURCE) {
        enum source_field field = source_field_named(key);
        if (field < SOURCE_FIELD_COUNT) change->source[field] = plain_text(value);
    } else if (str_equal(key, STR("op"))) {
        change->op = plain_text(value);
    } else if (str_equal(key, STR("ts_ms"))) {
        change->ts_ms = plain_text(value);
    } else if (str_equal(key, STR("before"))) {
        walk->before = value;
    } else if (str_equal(key, STR("after"))) {
        walk->after = value;
    } else if (level == IN_RECORD && str_equal(key, STR("payload"))) {
        walk->payload = value;
    }
}

static const char *walk_schema(struct walk *walk, const char *at) {
    struct str last = walk->last_schema;
    walk->has_schema_key = true;
    if (last.length && last.length <= (size_t)(walk->scanner.end - at) && memcmp(at, last.data, last.length) == 0) {
        walk->event->schema = last;
        return at + last.length;
    }
    const char *end = json_skip_value(&walk->scanner, at, 1);
    if (end && *at == '{') walk->event->schema = (struct str){at, (size_t)(end - at)};
    return end;
}

static const char *walk_object(struct walk *walk, const char *at, enum level level) {
    bool closed;
    for (at = json_scan_opening(&walk->scanner, at, '}', &closed); at && !closed;) {
        struct str key;
        const char *start = json_scan_key(&walk->scanner, at, walk->arena, &key);
        if (!start) return NULL;
        walk->has_members = true;
        if (level == IN_RECORD && str_equal(key, STR("schema")))
            at = walk_schema(walk, start);
        else if (*start == '{' && level == IN_RECORD && str_equal(key, STR("payload")))
            at = walk_object(walk, start, IN_PAYLOAD);
        else if (*start == '{' && level != IN_SOURCE && str_equal(key, STR("source")))
            at = walk_object(walk, start, IN_SOURCE);
        else
            at = json_skip_value(&walk->scanner, start, 1);
        if (!at) return NULL;
        take_member(walk, level, key, (struct str){start, (size_t)(at - start)});
        at = json_scan_separator(&walk->scanner, at, '}', &closed);
    }
    return at;
}

static bool starts_with(struct str value, char byte) { return value.length && value.data[0] == byte; }

const char *json_event_read(struct arena *arena, struct str record, bool is_key, struct json_event *event) {
    record = without_byte_order_mark(record);
    struct walk walk = {{.end = record.data + record.length}, arena, event, event->schema};
    *event = (struct json_event){0};
    const char *start = json_skip_space(&walk.scanner, record.data);
    const char *end = *start == '{' ? walk_object(&walk, start, IN_RECORD) : json_skip_value(&walk.scanner, start, 0);
    if (end && json_skip_space(&walk.scanner, end) != walk.scanner.end)
        end = json_fault(&walk.scanner, json_skip_space(&walk.scanner, end), "the end of the record");
    if (!end)
        return arena_printf(arena, "%s%s", json_fault_message(&walk.scanner, record.data, arena),
                            utf8_is_valid(record) ? "" : "; if the data is in another encoding, set encoding");
    if (*start != '{' && *start != 'n') return "the record is no object, so it is no change event of Debezium's";
    if (!walk.has_members || (starts_with(walk.payload, 'n') && walk.has_schema_key)) return NULL;
    if (is_key) {
        bool is_wrapped = walk.has_schema_key && starts_with(walk.payload, '{');
        event->row = is_wrapped ? walk.payload : (struct str){start, (size_t)(end - start)};
        if (!is_wrapped) event->schema = (struct str){0};
        return NULL;
    }
    if (starts_with(walk.after, '"') || starts_with(walk.before, '"'))
        return "the event has its row as text, as Debezium writes MongoDB's documents; remove `envelope`, and read "
               "`after` with from_json";
    event->change.has_before = starts_with(walk.before, '{');
    event->change.has_after = starts_with(walk.after, '{');
    event->row = change_is_delete(&event->change) ? walk.before : walk.after;
    return change_problem(&event->change, arena);
}
