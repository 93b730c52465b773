#include "connectors/delta/write/receipt.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/features.h"

#include <strings.h>

/* Before the key of each of the sink's `table_properties`. */
#define OWN_PROPERTY "property."
#define OPTIONAL_COLUMN "optional."

static const char *const mode_names[] = {"append", "complete", "merge"};

struct settings {
    struct arena *arena;
    struct string_pair *items;
    size_t count;
};

static void put(struct settings *settings, const char *key, const char *value) {
    if (value) ARENA_PUSH(settings->arena, settings->items, settings->count, (struct string_pair){key, value});
}

static void put_flag(struct settings *settings, const char *key, bool flag) {
    put(settings, key, flag ? "true" : "false");
}

static void put_number(struct settings *settings, const char *key, int64_t number) {
    put(settings, key, arena_printf(settings->arena, "%" PRId64, number));
}

static void put_requirements(struct settings *settings, const struct delta_requirements *required) {
    put_flag(settings, "merge_schema", required->columns.may_add);
    put_flag(settings, "widens", required->columns.widens);
    put_flag(settings, "change_feed", required->change_feed);
    put_number(settings, "known_id", required->columns.known_id);
    for (size_t i = 0; i < required->optional_columns.count; i++)
        put_flag(settings, arena_printf(settings->arena, OPTIONAL_COLUMN "%s", required->optional_columns.items[i]),
                 true);
    put(settings, "cluster_by", required->cluster_by);
    if (required->deletion_vectors != WISH_AS_TABLE)
        put_flag(settings, "deletion_vectors", required->deletion_vectors == WISH_ON);
    for (const struct string_pair *own = required->properties.items;
         own < required->properties.items + required->properties.count; own++)
        put(settings, arena_printf(settings->arena, OWN_PROPERTY "%s", own->key), own->value);
}

static void put_identities(struct settings *settings, const struct delta_receipt *receipt) {
    struct buffer flags = {.arena = settings->arena};
    for (size_t i = 0; i < receipt->staged_schema->type->field_count; i++)
        buffer_append_char(&flags, receipt->identities.draws[i] ? '1' : '0');
    put(settings, "identity_columns", buffer_text(&flags));
    put_number(settings, "first_identity", receipt->identities.first);
    put_number(settings, "next_identity", receipt->identities.next);
}

void delta_receipt_write(const struct delta_receipt *receipt, const struct delta_metadata *staged, struct buffer *out) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct settings settings = {arena};
    put(&settings, "mode", mode_names[receipt->mode]);
    put_requirements(&settings, &receipt->required);
    if (receipt->identities.draws) put_identities(&settings, receipt);
    if (receipt->staged_schema->mapping)
        put(&settings, DELTA_MAPPING_MODE, string_map_get(staged->configuration, DELTA_MAPPING_MODE));
    for (size_t i = 0; i < staged->configuration.count; i++) {
        struct string_pair property = staged->configuration.items[i];
        if (strncasecmp(property.key, DELTA_CONSTRAINT_PREFIX, strlen(DELTA_CONSTRAINT_PREFIX)) == 0)
            put(&settings, property.key, property.value);
    }
    delta_action_append(
        out, &(struct delta_action){DELTA_METADATA, .metadata = {.id = "receipt",
                                                                 .schema = staged->schema,
                                                                 .partition_columns = staged->partition_columns,
                                                                 .configuration = {settings.items, settings.count},
                                                                 .created_ms = receipt->staged_ms}});
    for (size_t i = 0; i < receipt->files.count; i++)
        delta_action_append(out,
                            &(struct delta_action){DELTA_ADD, .file = receipt->files.items[i], .data_change = true});
    buffer_append_char(out, '\0');
    buffer_append(out, receipt->changes.data, receipt->changes.length);
}

static struct delta_requirements read_requirements(const struct delta_metadata *header, const struct type *columns,
                                                   struct arena *arena) {
    struct settings own = {arena};
    struct delta_names optional = {0};
    for (size_t i = 0; i < header->configuration.count; i++) {
        struct string_pair setting = header->configuration.items[i];
        if (text_starts_with(setting.key, OPTIONAL_COLUMN))
            delta_names_add(&optional, setting.key + strlen(OPTIONAL_COLUMN), arena);
        if (text_starts_with(setting.key, OWN_PROPERTY)) put(&own, setting.key + strlen(OWN_PROPERTY), setting.value);
    }
    bool names_vectors = string_map_get(header->configuration, "deletion_vectors");
    return (struct delta_requirements){
        .columns = {columns, true, delta_property_flag(header, "merge_schema", false),
                    delta_property_flag(header, "widens", false), delta_property_number(header, "known_id", 0)},
        .partition_columns = header->partition_columns,
        .cluster_by = string_map_get(header->configuration, "cluster_by"),
        .optional_columns = optional,
        .properties = {own.items, own.count},
        .deletion_vectors = !names_vectors                                           ? WISH_AS_TABLE
                            : delta_property_flag(header, "deletion_vectors", false) ? WISH_ON
                                                                                     : WISH_OFF,
        .change_feed = delta_property_flag(header, "change_feed", false)};
}

static void read_identities(const struct delta_metadata *header, struct arena *arena, struct delta_receipt *receipt) {
    const char *flags = string_map_get(header->configuration, "identity_columns");
    if (!flags) return;
    bool *draws = ARENA_ARRAY(arena, bool, receipt->staged_schema->type->field_count);
    for (size_t i = 0; i < receipt->staged_schema->type->field_count && flags[i]; i++) draws[i] = flags[i] == '1';
    receipt->identities.draws = draws;
    receipt->identities.first = delta_property_number(header, "first_identity", 0);
    receipt->identities.next = delta_property_number(header, "next_identity", 0);
}

bool delta_receipt_read(struct str bytes, struct arena *arena, struct delta_receipt *receipt, struct error *err) {
    size_t length = strnlen(bytes.data, bytes.length);
    struct delta_actions actions = {.arena = arena};
    if (!delta_actions_from_json((struct str){bytes.data, length}, &actions, err)) return false;
    if (length == bytes.length || !actions.count || actions.items->kind != DELTA_METADATA)
        return error_set(err, ERR_FATAL, "the checkpoint's record of a batch for a Delta table is damaged");
    const struct delta_metadata *header = &actions.items->metadata;
    const struct lake_schema *schema =
        delta_schema_parse(&(struct delta_protocol){.reader_version = 2}, header, arena, err);
    if (!schema) return false;
    *receipt = (struct delta_receipt){.required = read_requirements(header, schema->type, arena),
                                      .staged_schema = schema,
                                      .staged_ms = header->created_ms,
                                      .files = {.arena = arena},
                                      .changes = {bytes.data + length + 1, bytes.length - length - 1}};
    const char *mode = string_map_get(header->configuration, "mode");
    for (size_t i = 0; mode && i < COUNT_OF(mode_names); i++)
        if (strcmp(mode, mode_names[i]) == 0) receipt->mode = (enum delta_write_mode)i;
    receipt->required.removes_rows = receipt->mode != DELTA_APPENDS;
    read_identities(header, arena, receipt);
    for (size_t i = 1; i < actions.count; i++)
        ARENA_PUSH(arena, receipt->files.items, receipt->files.count, actions.items[i].file);
    return true;
}
