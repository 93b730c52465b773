#include "connectors/delta/write/explanation.h"

#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/properties.h"
#include "core/time/interval_text.h"

#include <strings.h>

/* Nothing for a NULL text. */
static void add(struct sink_facts *facts, const char *label, const char *text) {
    if (text) ARENA_PUSH(facts->arena, facts->items, facts->count, (struct sink_fact){label, text});
}

static void add_layout(struct sink_facts *facts, const struct delta_requirements *required,
                       const struct delta_snapshot *table) {
    struct delta_names partitions = table ? table->metadata->partition_columns : required->partition_columns;
    struct buffer names = {.arena = facts->arena};
    for (size_t i = 0; i < partitions.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "partitioned by ", partitions.items[i]);
    struct lake_columns clustering = {0};
    struct error ignored; /* A run reports it. */
    if (required->cluster_by)
        buffer_printf(&names, "%sclustered by %s", names.length ? "; " : "", required->cluster_by);
    else if (table && delta_clustering_read(table, facts->arena, &clustering, &ignored))
        for (size_t i = 0; i < clustering.count; i++)
            buffer_printf(&names, "%s%s", i ? ", " : "clustered by ", clustering.items[i].name);
    add(facts, "layout", names.length ? buffer_text(&names) : NULL);
}

static void add_properties(struct sink_facts *facts, struct string_map wanted, const struct delta_snapshot *table) {
    for (size_t i = 0; i < wanted.count; i++) {
        struct string_pair property = wanted.items[i];
        bool is_lacking = table && !text_starts_with(property.key, DELTA_FEATURE_PREFIX) &&
                          !delta_property_holds(table->metadata, property);
        add(facts, i ? "" : "properties",
            arena_printf(facts->arena, "%s = %s%s", property.key, property.value,
                         is_lacking ? " (for a new table; this one does not have it)" : ""));
    }
}

/* `metadata` is NULL when it is not known. */
static const char *compaction_text(enum delta_wish wish, const struct delta_metadata *metadata) {
    const char *stated = metadata ? string_map_get(metadata->configuration, "delta.autoOptimize.autoCompact") : NULL;
    if (wish == WISH_AS_TABLE && !metadata)
        return "in the background, unless the table has delta.autoOptimize.autoCompact = false";
    bool is_off = wish == WISH_AS_TABLE ? stated && strcasecmp(stated, "false") == 0 : wish == WISH_OFF;
    return is_off ? "off" : "in the background";
}

static const char *vacuum_text(enum delta_wish wish, const struct delta_metadata *metadata, struct arena *arena) {
    if (wish == WISH_OFF) return "off";
    if (!metadata)
        return arena_printf(arena, "%sdeletes the files that only versions older than the table's retention need",
                            wish == WISH_ON ? "" : "if the table has " DELTA_AUTO_VACUUM ", as a new one does: ");
    if (wish == WISH_AS_TABLE && !delta_property_flag(metadata, DELTA_AUTO_VACUUM, false))
        return "off, since the table does not have " DELTA_AUTO_VACUUM " = true";
    int64_t retention_ms = delta_retention_ms(metadata);
    if (retention_ms == INT64_MAX) return "off, since the table's delta.deletedFileRetentionDuration is no duration";
    return arena_printf(arena,
                        "deletes the files that only versions older than %s need (delta.deletedFileRetentionDuration)",
                        duration_text(retention_ms * US_PER_MS).text);
}

void delta_explain(const struct delta_requirements *required, struct upkeep_wishes wishes,
                   const struct delta_snapshot *snapshot, struct sink_facts *facts) {
    const struct delta_snapshot *table = snapshot && snapshot->version >= 0 ? snapshot : NULL;
    struct delta_definition definition;
    struct error ignored; /* `weir check` reports it. */
    if (!delta_define_settings(snapshot, required, facts->arena, &definition, &ignored)) return;
    const struct delta_metadata *metadata = &definition.metadata;
    add_layout(facts, required, table);
    if (delta_property_flag(metadata, DELTA_CHANGE_FEED, false)) add(facts, "feed", "the change feed is on");
    if (required->deletion_vectors == WISH_OFF)
        add(facts, "vectors", "the sink writes no deletion vectors");
    else if (delta_property_flag(metadata, DELTA_DELETION_VECTORS, false))
        add(facts, "vectors", "deletion vectors are on");
    add_properties(facts, required->properties, table);
    add(facts, "compaction", compaction_text(wishes.compaction, snapshot ? metadata : NULL));
    add(facts, "vacuum", vacuum_text(wishes.vacuum, snapshot ? metadata : NULL, facts->arena));
}
