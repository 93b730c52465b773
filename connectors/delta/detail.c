#include "connectors/delta/detail.h"

#include "connectors/common/lake/row_rules.h"
#include "connectors/delta/clustering.h"
#include "connectors/delta/json.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/stats.h"
#include "core/time/time_zone.h"

#include <stdlib.h>

static bool count_file(void *context, const struct lake_file *file, struct error *err) {
    (void)err;
    struct delta_detail *detail = context;
    int64_t rows = delta_stats_rows(file), deleted = file->vector.storage_type ? MAX(file->vector.cardinality, 0) : 0;
    detail->files++;
    detail->bytes = saturating_add(detail->bytes, file->size);
    detail->rows = rows < 0 || detail->rows < 0 ? -1 : saturating_add(detail->rows, rows - deleted);
    return true;
}

static const char *identity_of(struct str metadata, struct arena *arena) {
    struct str start = json_member(arena, metadata, "delta.identity.start");
    struct str step = json_member(arena, metadata, "delta.identity.step");
    if (!start.length || !step.length) return NULL;
    bool takes_values = str_equal(json_member(arena, metadata, "delta.identity.allowExplicitInsert"), STR("true"));
    return arena_printf(arena, "GENERATED %s AS IDENTITY (START WITH %.*s INCREMENT BY %.*s)",
                        takes_values ? "BY DEFAULT" : "ALWAYS", STR_ARGS(start), STR_ARGS(step));
}

static void read_columns(const struct delta_snapshot *snapshot, struct arena *arena, struct delta_detail *detail) {
    const struct type *table = snapshot->schema->type;
    struct str schema = {0}, key, json;
    json_parse(arena, str_of(snapshot->metadata->schema), &schema);
    struct str fields = json_member(arena, schema, "fields");
    for (const struct field *field = table->fields; field < table->fields + table->field_count; field++) {
        bool has_json = fields.length && json_next(arena, &fields, &key, &json);
        struct str metadata = has_json ? json_member(arena, json, "metadata") : (struct str){0};
        const char *sized = json_member_text(arena, metadata, "__CHAR_VARCHAR_TYPE_STRING");
        struct delta_column_detail column = {field->name,
                                             sized ? sized : type_name(arena, field->type),
                                             field->not_null,
                                             json_member_text(arena, metadata, "comment"),
                                             json_member_text(arena, metadata, "CURRENT_DEFAULT"),
                                             json_member_text(arena, metadata, "delta.generationExpression"),
                                             identity_of(metadata, arena)};
        ARENA_PUSH(arena, detail->columns, detail->column_count, column);
    }
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(((const struct string_pair *)left)->key, ((const struct string_pair *)right)->key);
}

static struct string_map select_properties(struct string_map all, bool constraints, struct arena *arena) {
    struct string_pair *items = ARENA_ARRAY(arena, struct string_pair, all.count + 1);
    size_t count = 0, prefix = strlen(DELTA_CONSTRAINT_PREFIX);
    for (const struct string_pair *pair = all.items; pair < all.items + all.count; pair++)
        if ((strncmp(pair->key, DELTA_CONSTRAINT_PREFIX, prefix) == 0) == constraints)
            items[count++] = (struct string_pair){pair->key + (constraints ? prefix : 0), pair->value};
    qsort(items, count, sizeof *items, compare_keys);
    return (struct string_map){items, count};
}

/* For rows that bring every column but the generated ones and the identities. */
static bool check_rules(const struct lake_schema *schema, struct arena *arena, struct error *err) {
    struct given_column *given = lake_given_columns(schema->type, schema->type, arena);
    for (size_t i = 0; i < schema->rules.supplied_count; i++)
        if (schema->rules.supplied[i].kind != LAKE_DEFAULT) given[schema->rules.supplied[i].column].field = NULL;
    return row_rules_bind(schema, given, time_zone_utc(), arena, err) != NULL;
}

bool delta_detail_read(const struct delta_snapshot *snapshot, struct arena *arena, struct delta_detail *detail,
                       struct error *err) {
    *detail = (struct delta_detail){.features = delta_features_of(snapshot->protocol, arena),
                                    .constraints = select_properties(snapshot->metadata->configuration, true, arena),
                                    .properties = select_properties(snapshot->metadata->configuration, false, arena)};
    read_columns(snapshot, arena, detail);
    struct error refusal;
    if (!delta_check_writable(snapshot, &refusal) || !check_rules(snapshot->schema, arena, &refusal))
        detail->refusal = arena_strdup(arena, refusal.message);
    struct lake_columns clustering;
    if (!delta_clustering_read(snapshot, arena, &clustering, err)) return false;
    const char **names = ARENA_ARRAY(arena, const char *, clustering.count);
    for (size_t i = 0; i < clustering.count; i++) names[i] = clustering.items[i].name;
    detail->clustering = (struct delta_names){names, clustering.count};
    return delta_commit_time(snapshot->storage, snapshot->version, NULL, &detail->modified_us, err) &&
           delta_list_files(snapshot->storage, snapshot->version, count_file, detail, err);
}
