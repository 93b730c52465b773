/* It reads the pipeline files' YAML, because a pipeline whose table does not exist yet has no sinks bound. */
#include "connectors/common/storage/storage.h"
#include "connectors/delta/read/read.h"

static const char *text_of(const struct node *connector, const char *key) {
    const struct node *value = node_get(connector, key);
    return value && value->kind == NODE_SCALAR ? value->scalar.text : "";
}

static bool is_set(const struct node *connector, const char *key, struct arena *arena) {
    const struct node *value = node_get(connector, key);
    bool set = false;
    struct diagnostics *ignored = diagnostics_new();
    if (value) option_read_value(value, &(struct option_def){.name = key, .type = OPT_BOOL}, &set, arena, ignored);
    diagnostics_free(ignored);
    return set;
}

/* NULL unless it is a Delta connector with a good path. */
static const char *root_of(const struct node *connector, struct arena *arena) {
    if (strcmp(text_of(connector, "type"), "delta") != 0 || !*text_of(connector, "path")) return NULL;
    struct storage_options options = {node_get(connector, "path")->scalar};
    struct storage_place place;
    struct error ignored;
    return storage_locate(&place, options.path.text, &options, arena, &ignored) ? place.root : NULL;
}

static void check_pair(struct node_entry source, struct node_entry sink, struct arena *arena,
                       struct diagnostics *diagnostics) {
    bool merges = node_get(sink.value, "merge"), skips = is_set(source.value, "skip_change_commits", arena);
    if (!merges && strcmp(text_of(sink.value, "mode"), "complete") != 0) return;
    bool reads_feed = is_set(source.value, "change_feed", arena),
         writes_feed = is_set(sink.value, "change_feed", arena);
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
        const char *read = root_of(sources->entries[i].value, arena);
        for (size_t j = 0; read && j < sinks->count; j++) {
            const char *written = root_of(sinks->entries[j].value, arena);
            if (written && strcmp(read, written) == 0)
                check_pair(sources->entries[i], sinks->entries[j], arena, diagnostics);
        }
    }
}
