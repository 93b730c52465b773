#include "connectors/common/formats/envelope.h"

#include "connectors/common/formats/inference/drift.h"

#define AT(member) offsetof(struct envelope_options, member)

const struct option_def envelope_option_defs[] = {
    {"envelope", OPT_CHOICE, AT(kind), .choices = (const char *const[]){"none", "debezium", NULL}, .fallback = "none",
     .doc = "[`debezium`](debezium.md) reads change events in JSON or Avro. The columns are the changed row's, and "
            "`_change_type`, `_sequence` and `_commit_timestamp`."},
    {"decimal_handling", OPT_CHOICE, AT(decimals), .choices = (const char *const[]){"auto", "precise", "string", NULL},
     .fallback = "auto",
     .doc = "The connector's `decimal.handling.mode`, for Debezium's JSON without a schema. `auto` goes by each value, "
            "and rejects one such as `\"1234\"`, which is also base64."},
    {0},
};

const char *const change_column_names[] = {"_change_type", "_sequence", "_commit_timestamp"};

static bool add_change_columns(const struct connector_binding *binding, struct decoder *decoder) {
    for (size_t i = 0; i < CHANGE_COLUMN_COUNT; i++) {
        const char *name = change_column_names[i];
        if (type_find_field(decoder->output, name) >= 0)
            return DIAGNOSE_OPTION(
                binding, "envelope",
                "envelope: debezium adds the column '%s' itself; name only the table's columns in %s", name,
                node_get(binding->node, "schema") ? "schema" : "schema_hints");
        struct field field = {name, type_of(i == CHANGE_COMMIT_TIMESTAMP ? TYPE_TIMESTAMP : TYPE_STRING)};
        decoder->output = type_with_field(binding->arena, decoder->output, field);
    }
    return true;
}

bool envelope_bind(const struct connector_binding *binding, const struct envelope_options *options,
                   struct decoder *decoder) {
    bool carries_changes = decoder->format->capabilities & FORMAT_CARRIES_CHANGES;
    if (node_get(binding->node, "decimal_handling") && !(options->kind && carries_changes && decoder->format->records))
        return DIAGNOSE_OPTION(binding, "decimal_handling",
                               "decimal_handling is for format: json with envelope: debezium; remove it");
    if (!options->kind) return true;
    struct pos pos = node_pos(binding->node, "envelope");
    if (binding->is_table)
        return diagnose(binding->diagnostics, pos,
                        "a table holds rows, not changes; read the events in a source, merge them into a Delta table, "
                        "and name that here");
    if (!carries_changes)
        return diagnose(binding->diagnostics, pos, "envelope: debezium needs format: json or avro, not %s",
                        decoder->format->name);
    decoder->envelope = arena_copy(binding->arena, options, sizeof *options);
    return add_change_columns(binding, decoder);
}

const char *envelope_name_clash(const struct decoder *decoder, struct arena *arena, const char *name) {
    for (size_t i = 0; *name == '_' && decoder->drift && decoder->drift->inferred && i < CHANGE_COLUMN_COUNT; i++)
        if (name_equal(name, change_column_names[i]))
            return arena_printf(arena,
                                "the table has a column '%s', and envelope: debezium adds one of that name; declare "
                                "`schema` with the other columns",
                                name);
    return NULL;
}

bool looks_like_envelope(const struct field *fields, size_t count) {
    static const char *const pairs[][2] = {{"op", "after"}, {"schema", "payload"}};
    for (size_t pair = 0; pair < COUNT_OF(pairs); pair++) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++)
            found += strcmp(fields[i].name, pairs[pair][0]) == 0 || strcmp(fields[i].name, pairs[pair][1]) == 0;
        if (found >= 2) return true;
    }
    return false;
}
