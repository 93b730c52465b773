#include "connectors/delta/sameness.h"

/* Of two equal types: whether their fields also have the same ids and physical names. */
static bool same_mapping(const struct type *a, const struct type *b) {
    for (size_t i = 0; i < a->field_count; i++)
        if (a->fields[i].id != b->fields[i].id || !same_mapping(a->fields[i].type, b->fields[i].type) ||
            !name_equal(field_physical_name(&a->fields[i]), field_physical_name(&b->fields[i])))
            return false;
    return true;
}

/* A CHAR(n) is padded when it is read. */
static bool same_lengths(const struct lake_rules *a, const struct lake_rules *b) {
    for (size_t i = 0; i < a->length_count && i < b->length_count; i++)
        if (a->lengths[i].is_char != b->lengths[i].is_char || a->lengths[i].characters != b->lengths[i].characters ||
            strcmp(a->lengths[i].path, b->lengths[i].path) != 0)
            return false;
    return a->length_count == b->length_count;
}

bool delta_same_columns(const struct lake_schema *a, const struct lake_schema *b) {
    return a->mapping == b->mapping && type_equal(a->type, b->type) && same_mapping(a->type, b->type) &&
           same_lengths(&a->rules, &b->rules);
}

static bool same_properties(struct string_map a, struct string_map b) {
    for (const struct string_pair *pair = a.items; pair < a.items + a.count; pair++) {
        const char *other = string_map_get(b, pair->key);
        if (other && pair->value ? strcmp(other, pair->value) != 0 : other != pair->value) return false;
    }
    return a.count == b.count;
}

bool delta_same_metadata(const struct delta_snapshot *old, const struct delta_metadata *metadata,
                         const struct lake_schema *schema) {
    return old->schema && strcmp(old->metadata->id, metadata->id) == 0 && delta_same_columns(old->schema, schema) &&
           old->schema->rules.digest == schema->rules.digest &&
           delta_names_equal(old->metadata->partition_columns, metadata->partition_columns) &&
           same_properties(old->metadata->configuration, metadata->configuration);
}
