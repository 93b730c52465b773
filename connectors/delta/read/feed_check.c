/* It reads the pipeline files' YAML, because a pipeline whose table does not exist yet has no sinks bound. */
#include "connectors/common/storage/storage.h"
#include "connectors/delta/peek.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/read/read.h"

static const char *text_of(const struct node *connector, const char *key) {
    const struct node *value = node_get(connector, key);
    return value && value->kind == NODE_SCALAR ? value->scalar.text : "";
}

static bool is_true(const struct node *value, struct arena *arena) {
    bool set = false;
    struct diagnostics *ignored = diagnostics_new();
    if (value) option_read_value(value, &(struct option_def){.name = "", .type = OPT_BOOL}, &set, arena, ignored);
    diagnostics_free(ignored);
    return set;
}

/* False unless it is a Delta connector with a good path. */
static bool locate(const struct node *connector, struct storage_place *place, struct arena *arena) {
    if (strcmp(text_of(connector, "type"), "delta") != 0 || !*text_of(connector, "path")) return false;
    struct storage_options *options = ARENA_NEW(arena, struct storage_options);
    options->path = node_get(connector, "path")->scalar;
    struct error ignored;
    return storage_locate(place, options->path.text, options, arena, &ignored);
}

static bool has_feed(const struct node *sink, const struct storage_place *place, struct arena *arena) {
    if (is_true(node_get(sink, "change_feed"), arena)) return true;
    AUTO_DELTA_PEEK struct delta_peek table = delta_peek_open(place);
    if (table.snapshot && table.snapshot->version >= 0)
        return delta_property_flag(table.snapshot->metadata, DELTA_CHANGE_FEED, false);
    const struct node *properties = node_get(sink, "table_properties");
    for (size_t i = 0; properties && properties->kind == NODE_MAP && i < properties->count; i++)
        if (name_equal(properties->entries[i].key->scalar.text, DELTA_CHANGE_FEED))
            return is_true(properties->entries[i].value, arena);
    return false;
}

static void check_pair(struct node_entry source, struct node_entry sink, const struct storage_place *place,
                       struct arena *arena, struct diagnostics *diagnostics) {
    bool merges = node_get(sink.value, "merge"), skips = is_true(node_get(source.value, "skip_change_commits"), arena);
    if (!merges && strcmp(text_of(sink.value, "mode"), "complete") != 0) return;
    bool reads_feed = is_true(node_get(source.value, "change_feed"), arena),
         writes_feed = has_feed(sink.value, place, arena);
    if (reads_feed && writes_feed) return;
    diagnose_warning(
        diagnostics, node_pos(source.value, "path"),
        "sink '%s' in %s %s this table, so source '%s' will %s; set `change_feed: true` on %s", sink.key->scalar.text,
        sink.key->pos.file, merges ? "merges into" : "overwrites", source.key->scalar.text,
        skips ? "miss every commit that changes a row, with the rows that it adds" : "stop at the first changed row",
        reads_feed    ? "the sink"
        : writes_feed ? "the source"
                      : "both");
}

void delta_check_feeds(const struct node *sources, const struct node *sinks, struct diagnostics *diagnostics) {
    if (!sources || !sinks || sources->kind != NODE_MAP || sinks->kind != NODE_MAP) return;
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < sources->count; i++) {
        struct storage_place read, written;
        if (!locate(sources->entries[i].value, &read, arena)) continue;
        for (size_t j = 0; j < sinks->count; j++) {
            if (locate(sinks->entries[j].value, &written, arena) && strcmp(read.root, written.root) == 0)
                check_pair(sources->entries[i], sinks->entries[j], &written, arena, diagnostics);
        }
    }
}
