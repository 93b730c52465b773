#include "connectors/delta/write/options.h"

#include "connectors/common/lake/partition.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/properties.h"

#define AT(member) offsetof(struct delta_sink_options, member)

const struct option_def delta_sink_option_defs[] = {
    {.name = "Storage", .type = OPT_GROUP, .offset = AT(storage), .table = storage_option_defs},
    {.name = "partition_by",
     .type = OPT_LIST,
     .offset = AT(partition_by),
     .doc = "The partition columns of a new table. One that exists keeps its own, and these must then be the same."},
    {.name = "cluster_by",
     .type = OPT_LIST,
     .offset = AT(cluster_by),
     .doc = "Up to four columns by which compaction clusters the rows, as `CLUSTER BY` does. A table that exists takes "
            "them too, unless it is partitioned."},
    MERGE_OPTION(AT(merge)),
    {.name = "merge_schema",
     .type = OPT_BOOL,
     .offset = AT(merge_schema),
     .doc = "Adds the columns and fields that the table lacks, and widens types where it allows that, where otherwise "
            "the pipeline stops, or an inferred one "
            "is rescued. By default it is on "
            "when a source infers its schema."},
    {.name = "change_feed",
     .type = OPT_BOOL,
     .offset = AT(change_feed),
     .doc = "Turns on the table's change data feed, so that readers can follow updates and deletes."},
    {.name = "deletion_vectors",
     .type = OPT_BOOL,
     .offset = AT(deletion_vectors),
     .doc = "Turns on the table's deletion vectors, so that a merge writes only the rows that change. Its readers must "
            "then support them. With `false` the sink writes none. By default it does as the table says."},
    {.name = "table_properties",
     .type = OPT_MAP,
     .offset = AT(table_properties),
     .doc = "The properties of a new table, such as `delta.enableRowTracking`. One that exists keeps its own, and "
            "takes only `delta.feature.NAME: supported`."},
    {.name = "auto_compact",
     .type = OPT_BOOL,
     .offset = AT(auto_compact),
     .doc = "Joins small files, drops deleted rows and clusters, in the background. By default it is on, unless the "
            "table has `delta.autoOptimize.autoCompact = false`."},
    {.name = "auto_vacuum",
     .type = OPT_BOOL,
     .offset = AT(auto_vacuum),
     .doc = "Deletes, in the background, the files that only versions older than the table's retention need. By "
            "default it is on for a table that weir has created."},
    {0},
};

static enum delta_wish wish_of(const struct connector_binding *binding, const char *option, bool is_on) {
    const struct node *value = node_get(binding->node, option);
    return !value || value->kind == NODE_NULL ? WISH_AS_TABLE : is_on ? WISH_ON : WISH_OFF;
}

struct upkeep_wishes delta_upkeep_wishes(const struct connector_binding *binding) {
    const struct delta_sink_options *options = binding->options;
    return (struct upkeep_wishes){
        binding->mode == MODE_COMPLETE ? WISH_OFF : wish_of(binding, "auto_compact", options->auto_compact),
        wish_of(binding, "auto_vacuum", options->auto_vacuum)};
}

static bool bind_partitions(struct delta_requirements *required, const struct connector_binding *binding) {
    const struct delta_sink_options *options = binding->options;
    struct connector_binding of_table = *binding;
    of_table.schema = required->columns.type;
    struct partitioning partitioning;
    if (!partitioning_bind(&partitioning, options->partition_by, "", &of_table)) return false;
    const char **names = ARENA_ARRAY(binding->arena, const char *, partitioning.count);
    for (size_t i = 0; i < partitioning.count; i++) names[i] = of_table.schema->fields[partitioning.columns[i]].name;
    required->partition_columns = (struct delta_names){names, partitioning.count};
    return true;
}

static bool bind_clustering(struct delta_requirements *required, const struct connector_binding *binding) {
    const struct delta_sink_options *options = binding->options;
    struct buffer list = {.arena = binding->arena};
    for (size_t i = 0; i < options->cluster_by.count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", options->cluster_by.items[i].text);
    if (options->cluster_by.count) required->cluster_by = buffer_text(&list);
    return !options->cluster_by.count || !options->partition_by.count ||
           diagnose(binding->diagnostics, node_pos(binding->node, "cluster_by"),
                    "a table is either clustered or partitioned; remove `partition_by` or `cluster_by`");
}

/* The option that sets the same as a property and says the opposite, or NULL. */
static const char *contradicting_option(const struct connector_binding *binding, struct string_pair property) {
    const struct delta_sink_options *options = binding->options;
    bool is_on = strcmp(property.value, "true") == 0;
    if (strcmp(property.key, DELTA_CHANGE_FEED) == 0 && options->change_feed && !is_on) return "change_feed";
    return strcmp(property.key, DELTA_DELETION_VECTORS) == 0 && options->deletion_vectors && !is_on ? "deletion_vectors"
                                                                                                    : NULL;
}

static bool bind_property(struct delta_requirements *required, const struct connector_binding *binding,
                          struct node_entry entry) {
    if (entry.value->secret)
        return diagnose(binding->diagnostics, entry.value->pos,
                        "a table property cannot hold a secret, since every reader of the table sees it");
    struct string_pair property = {entry.key->scalar.text, entry.value->scalar.text};
    struct error err;
    if (!delta_property_normalize(&property, binding->arena, &err))
        return diagnose(binding->diagnostics, entry.key->pos, "%s", err.message);
    const char *option = contradicting_option(binding, property);
    if (option)
        return diagnose(binding->diagnostics, entry.key->pos, "%s says the opposite of `%s`; remove one of them",
                        property.key, option);
    delta_property_set(&required->properties, property.key, property.value, binding->arena);
    return true;
}

bool delta_requirements_bind(struct delta_requirements *required, const struct connector_binding *binding,
                             const struct type *columns) {
    const struct delta_sink_options *options = binding->options;
    *required = (struct delta_requirements){
        .columns = {.type = columns,
                    .may_add =
                        node_get(binding->node, "merge_schema") ? options->merge_schema : binding->schema_is_inferred},
        .deletion_vectors = wish_of(binding, "deletion_vectors", options->deletion_vectors),
        .change_feed = options->change_feed,
        .removes_rows = options->merge || binding->mode == MODE_COMPLETE};
    /* Another sink of the table must not undo this one's choice. */
    if (wish_of(binding, "auto_vacuum", options->auto_vacuum) == WISH_OFF)
        delta_property_set(&required->properties, DELTA_AUTO_VACUUM, "false", binding->arena);
    bool valid = bind_partitions(required, binding);
    valid &= bind_clustering(required, binding);
    for (size_t i = 0; options->table_properties && i < options->table_properties->count; i++)
        valid &= bind_property(required, binding, options->table_properties->entries[i]);
    return valid;
}
