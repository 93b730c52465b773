#include "connectors/kafka/subscription.h"

#include "core/text/number_text.h"
#include "core/time/time_text.h"

#include <strings.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

const struct option_def subscription_option_defs[] = {
    {.name = "topics",
     .type = OPT_LIST,
     .offset = offsetof(struct subscription_options, topics),
     .doc = "The topics to read. Give one of `topics`, `topic_pattern` and `assign`."},
    {.name = "topic_pattern",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct subscription_options, topic_pattern),
     .doc = "A regular expression. Every topic whose whole name matches is read, also one that is made later."},
    {.name = "assign",
     .type = OPT_NODE,
     .offset = offsetof(struct subscription_options, assign),
     .doc = "The partitions to read, as `{clicks: [0, 1]}`."},
    {.name = "starting_offsets",
     .type = OPT_NODE,
     .offset = offsetof(struct subscription_options, starting_offsets),
     .doc = "Where a new source or a newly listed topic starts: `earliest` (the default), `latest`, a timestamp, or "
            "one of these or an offset for each partition, as `{clicks: {0: 1500, 1: latest}}`."},
    {0},
};

static bool read_partition(const struct node *node, int32_t *partition, struct error *err) {
    int64_t value = 0;
    if (node->kind != NODE_SCALAR || !int64_parse(str_of(node->scalar.text), &value) || value < 0 || value > INT32_MAX)
        return error_at(err, node->pos, "a partition is a number from 0");
    *partition = (int32_t)value;
    return true;
}

/* Spark takes its mappings as JSON in a string, and so do we. Errors inside it point at the string. */
static const struct node *unquote_mapping(const struct node *node, struct arena *arena) {
    if (node->kind != NODE_SCALAR || node->scalar.text[0] != '{') return node;
    struct diagnostics *ignored = diagnostics_new();
    const struct node *parsed = config_parse("", node->scalar.text, strlen(node->scalar.text), arena, ignored);
    bool good = parsed && diagnostics_error_count(ignored) == 0;
    diagnostics_free(ignored);
    return good ? parsed : node;
}

static bool add_topic(struct subscription *subscription, const char *name, struct pos pos, struct arena *arena,
                      struct error *err) {
    const char *fault = kafka_topic_name_fault(str_of(name));
    if (fault)
        return error_at(err, pos, "'%s' is no topic: %s%s", name, fault,
                        strpbrk(name, "*^") ? "; for a pattern, use 'topic_pattern'" : "");
    if (!subscription_has_topic(subscription, name))
        ARENA_PUSH(arena, subscription->topics, subscription->topic_count, name);
    return true;
}

static bool read_assignment(struct subscription *subscription, const struct node *map, struct arena *arena,
                            struct error *err) {
    if (map->kind != NODE_MAP || map->count == 0)
        return error_at(err, map->pos, "assign maps topics to their partitions, as in {clicks: [0, 1]}");
    for (size_t i = 0; i < map->count; i++) {
        const struct node *key = map->entries[i].key, *list = map->entries[i].value;
        if (!add_topic(subscription, key->scalar.text, key->pos, arena, err)) return false;
        size_t count = list->kind == NODE_LIST ? list->count : 1;
        if (count == 0) return error_at(err, list->pos, "assign names no partition of '%s'", key->scalar.text);
        for (size_t j = 0; j < count; j++) {
            struct assigned assigned = {.topic = key->scalar.text};
            if (!read_partition(list->kind == NODE_LIST ? list->entries[j].value : list, &assigned.partition, err))
                return false;
            ARENA_PUSH(arena, subscription->assigned, subscription->assigned_count, assigned);
        }
    }
    return true;
}

static void *allocate_in_arena(size_t size, void *arena) { return arena_alloc(arena, size); }
static void leave_to_arena(void *block, void *arena) { (void)block, (void)arena; }

static bool compile_pattern(struct subscription *subscription, struct snippet pattern, struct arena *arena,
                            struct error *err) {
    pcre2_general_context *memory = pcre2_general_context_create(allocate_in_arena, leave_to_arena, arena);
    int code = 0;
    size_t offset = 0;
    subscription->pattern = pattern.text;
    subscription->compiled =
        pcre2_compile((PCRE2_SPTR)pattern.text, PCRE2_ZERO_TERMINATED, PCRE2_ANCHORED | PCRE2_ENDANCHORED, &code,
                      &offset, pcre2_compile_context_create(memory));
    if (subscription->compiled) return true;
    PCRE2_UCHAR reason[200];
    pcre2_get_error_message(code, reason, sizeof reason);
    return error_at(err, snippet_pos(pattern, offset), "topic_pattern is not a regular expression: %s", reason);
}

static bool read_subscription(struct subscription *subscription, const struct connector_binding *binding,
                              const struct subscription_options *options, const char *default_topic,
                              struct error *err) {
    struct arena *arena = binding->arena;
    int given = (options->topics.count > 0) + (options->topic_pattern.text != NULL) + (options->assign != NULL);
    if (given == 0 && default_topic)
        return add_topic(subscription, default_topic, node_pos(binding->node, "event_hubs"), arena, err);
    if (given != 1)
        return error_at(err, node_pos(binding->node, options->assign ? "assign" : "topic_pattern"),
                        "source '%s' %s one of 'topics', 'topic_pattern' and 'assign'", binding->name,
                        given ? "takes only" : "needs");
    if (options->topic_pattern.text) return compile_pattern(subscription, options->topic_pattern, arena, err);
    if (options->assign) {
        const struct node *map = unquote_mapping(options->assign, arena);
        if (read_assignment(subscription, map, arena, err)) return true;
        if (map != options->assign) err->pos = options->assign->pos;
        return false;
    }
    for (size_t i = 0; i < options->topics.count; i++) {
        struct snippet topic = options->topics.items[i];
        if (!add_topic(subscription, topic.text, snippet_pos(topic, 0), arena, err)) return false;
    }
    return true;
}

bool subscription_bind(struct subscription *subscription, const struct connector_binding *binding,
                       const struct subscription_options *options, const char *default_topic) {
    struct error err = {0};
    return read_subscription(subscription, binding, options, default_topic, &err) ||
           diagnose_error(binding->diagnostics, &err);
}

static bool pattern_matches(const struct subscription *subscription, const char *topic) {
    if (strcmp(topic, "__consumer_offsets") == 0 || strcmp(topic, "__transaction_state") == 0 ||
        strcmp(topic, "__share_group_state") == 0)
        return false;
    /* The pattern's own allocator would grow the pipeline's arena with every match. */
    AUTO_ARENA struct arena *arena = arena_new();
    pcre2_general_context *memory = pcre2_general_context_create(allocate_in_arena, leave_to_arena, arena);
    return pcre2_match(subscription->compiled, (PCRE2_SPTR)topic, PCRE2_ZERO_TERMINATED, 0, 0,
                       pcre2_match_data_create(1, memory), pcre2_match_context_create(memory)) >= 0;
}

bool subscription_has_topic(const struct subscription *subscription, const char *topic) {
    if (subscription->compiled) return pattern_matches(subscription, topic);
    for (size_t i = 0; i < subscription->topic_count; i++)
        if (strcmp(subscription->topics[i], topic) == 0) return true;
    return false;
}

bool subscription_has_partition(const struct subscription *subscription, const char *topic, int32_t partition) {
    for (size_t i = 0; i < subscription->assigned_count; i++)
        if (subscription->assigned[i].partition == partition && strcmp(subscription->assigned[i].topic, topic) == 0)
            return true;
    return subscription->assigned_count == 0;
}

struct starts_reader {
    struct starts *starts;
    const struct subscription *subscription;
    const struct time_zone *zone;
    struct arena *arena;
    struct pos quoted_at; /* Stands in for the positions inside a quoted mapping. */
    struct error *err;
};

static struct pos place_of(const struct starts_reader *reader, const struct node *node) {
    return reader->quoted_at.file ? reader->quoted_at : node->pos;
}

/* -2 and -1 are Spark's spellings of earliest and latest. */
static bool add_start(struct starts_reader *reader, const struct node *node, const char *topic, int32_t partition) {
    struct start start = {.topic = topic, .partition = partition, .pos = place_of(reader, node)};
    const char *text = node->kind == NODE_SCALAR ? node->scalar.text : "";
    bool is_number = int64_parse(str_of(text), &start.value);
    if (strcasecmp(text, "earliest") == 0 || (is_number && start.value == -2)) {
        start.kind = START_EARLIEST;
    } else if (strcasecmp(text, "latest") == 0 || (is_number && start.value == -1)) {
        start.kind = START_LATEST;
    } else if (is_number && start.value >= 0 && partition != EVERY_PARTITION) {
        start.kind = START_OFFSET;
    } else if (!is_number && timestamp_parse_dated(str_of(text), reader->zone, &start.value)) {
        start.kind = START_TIME;
        start.value = MAX(0, -floor_div(-start.value, US_PER_MS));
    } else {
        return error_at(reader->err, start.pos,
                        "a start is 'earliest', 'latest', a timestamp such as 2026-03-01T12:00:00Z, or an offset for "
                        "each partition, as in {clicks: {0: 1500, 1: 900}}");
    }
    ARENA_PUSH(reader->arena, reader->starts->items, reader->starts->count, start);
    return true;
}

static bool add_topic_starts(struct starts_reader *reader, const struct node *key, const struct node *value) {
    const char *topic = key->scalar.text;
    if (!subscription_has_topic(reader->subscription, topic))
        return error_at(reader->err, place_of(reader, key), "the source does not read topic '%s'", topic);
    if (value->kind != NODE_MAP) return add_start(reader, value, topic, EVERY_PARTITION);
    for (const struct node_entry *entry = value->entries; entry < value->entries + value->count; entry++) {
        int32_t partition = 0;
        if (!read_partition(entry->key, &partition, reader->err)) {
            reader->err->pos = place_of(reader, entry->key);
            return false;
        }
        if (!subscription_has_partition(reader->subscription, topic, partition))
            return error_at(reader->err, place_of(reader, entry->key), "partition %d of '%s' is not in 'assign'",
                            partition, topic);
        if (!add_start(reader, entry->value, topic, partition)) return false;
    }
    return true;
}

bool starts_read(struct starts *starts, const struct node *node, const struct subscription *subscription,
                 const struct time_zone *zone, struct arena *arena, struct error *err) {
    *starts = (struct starts){0};
    if (!node) return true;
    const struct node *value = unquote_mapping(node, arena);
    struct starts_reader reader = {starts, subscription, zone, arena, value == node ? (struct pos){0} : node->pos, err};
    if (value->kind != NODE_MAP) return add_start(&reader, value, NULL, EVERY_PARTITION);
    for (size_t i = 0; i < value->count; i++)
        if (!add_topic_starts(&reader, value->entries[i].key, value->entries[i].value)) return false;
    return true;
}

struct start start_of(const struct starts *starts, const char *topic, int32_t partition) {
    for (size_t i = 0; i < starts->count; i++) {
        const struct start *start = &starts->items[i];
        if ((!start->topic || strcmp(start->topic, topic) == 0) &&
            (start->partition == EVERY_PARTITION || start->partition == partition))
            return *start;
    }
    return (struct start){.kind = START_EARLIEST};
}
