#include "connectors/delta/write/preflight.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/alteration.h"
#include "connectors/delta/write/properties.h"
#include "connectors/delta/write/upkeep.h"

/* The sink is bound, so it is valid. */
static struct string_pair property_of(struct node_entry entry, struct arena *arena) {
    struct string_pair property = {entry.key->scalar.text, entry.value->scalar.text};
    struct error ignored;
    (void)delta_property_normalize(&property, arena, &ignored);
    return property;
}

struct inquiry {
    const struct delta_snapshot *snapshot;
    const char *fault;
    struct pos mends, alters; /* The first option without which there is no fault, and another one. */
};

static void try_without(struct inquiry *inquiry, const struct delta_rows *rest, struct pos option) {
    if (inquiry->mends.file) return;
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    if (delta_target_fit(&(struct delta_target){arena}, rest, inquiry->snapshot, &err))
        inquiry->mends = option;
    else if (!inquiry->alters.file && strcmp(err.message, inquiry->fault) != 0)
        inquiry->alters = option;
}

struct pos delta_blame_option(const struct delta_rows *rows, const struct delta_snapshot *snapshot,
                              const struct node *node, const struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct inquiry inquiry = {snapshot, err->message};
    struct delta_rows rest = *rows;
    rest.required.cluster_by = NULL;
    if (rows->required.cluster_by) try_without(&inquiry, &rest, node_pos(node, "cluster_by"));
    rest = *rows;
    rest.required.partition_columns.count = 0;
    if (rows->required.partition_columns.count) try_without(&inquiry, &rest, node_pos(node, "partition_by"));
    const struct node *properties = node_get(node, "table_properties");
    for (size_t i = 0; properties && i < properties->count; i++) {
        rest = *rows;
        delta_property_set(&rest.required.properties, property_of(properties->entries[i], arena).key, NULL, arena);
        try_without(&inquiry, &rest, properties->entries[i].key->pos);
    }
    return inquiry.mends.file ? inquiry.mends : inquiry.alters;
}

const char *delta_unset_property_warning(const struct delta_snapshot *snapshot, struct node_entry entry,
                                         struct arena *arena) {
    struct string_pair property = property_of(entry, arena);
    if (snapshot->version < 0 || text_starts_with(property.key, DELTA_FEATURE_PREFIX) ||
        strcmp(property.key, DELTA_AUTO_VACUUM) == 0 || delta_property_holds(snapshot->metadata, property))
        return NULL;
    return arena_printf(arena,
                        "the table does not have %s = '%s', since `table_properties` counts only for a new table; set "
                        "it with %s, or remove it from the file",
                        property.key, property.value,
                        delta_alter_refuses(property.key) ? "ALTER TABLE in Spark"
                                                          : "`weir delta alter TABLE --set KEY=VALUE`");
}
