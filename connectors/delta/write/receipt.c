#include "connectors/delta/write/receipt.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"

static const char *const mode_names[] = {"append", "complete", "merge"};

void delta_receipt_write(const struct delta_receipt *receipt, struct buffer *out) {
    const struct string_pair settings[] = {{"mode", mode_names[receipt->mode]},
                                           {"merge_schema", receipt->required.columns.may_add ? "true" : "false"},
                                           {"widens", receipt->required.columns.widens ? "true" : "false"},
                                           {"change_feed", receipt->required.change_feed ? "true" : "false"}};
    delta_action_append(out, &(struct delta_action){
                                 DELTA_METADATA, .metadata = {.id = "receipt",
                                                              .schema = receipt->schema,
                                                              .partition_columns = receipt->required.partition_columns,
                                                              .configuration = {settings, COUNT_OF(settings)},
                                                              .created_ms = receipt->staged_ms}});
    for (size_t i = 0; i < receipt->files.count; i++)
        delta_action_append(out,
                            &(struct delta_action){DELTA_ADD, .file = receipt->files.items[i], .data_change = true});
    buffer_append_char(out, '\0');
    buffer_append(out, receipt->changes.data, receipt->changes.length);
}

bool delta_receipt_read(struct str bytes, struct arena *arena, struct delta_receipt *receipt, struct error *err) {
    size_t length = strnlen(bytes.data, bytes.length);
    struct delta_actions actions = {.arena = arena};
    if (!delta_actions_from_json((struct str){bytes.data, length}, &actions, err)) return false;
    if (length == bytes.length || !actions.count || actions.items->kind != DELTA_METADATA)
        return error_set(err, ERR_FATAL, "the checkpoint's record of a batch for a Delta table is damaged");
    const struct delta_metadata *header = &actions.items->metadata;
    const struct lake_schema *schema = delta_schema_parse(&(struct delta_protocol){1, 2}, header, arena, err);
    if (!schema) return false;
    *receipt = (struct delta_receipt){
        .required = {.columns = {schema->type, true, delta_property_flag(header, "merge_schema", false),
                                 delta_property_flag(header, "widens", false)},
                     .partition_columns = header->partition_columns,
                     .change_feed = delta_property_flag(header, "change_feed", false)},
        .schema = header->schema,
        .staged_ms = header->created_ms,
        .files = {.arena = arena},
        .changes = {bytes.data + length + 1, bytes.length - length - 1}};
    const char *mode = string_map_get(header->configuration, "mode");
    for (size_t i = 0; mode && i < COUNT_OF(mode_names); i++)
        if (strcmp(mode, mode_names[i]) == 0) receipt->mode = (enum delta_write_mode)i;
    receipt->required.removes_rows = receipt->mode != DELTA_APPENDS;
    for (size_t i = 1; i < actions.count; i++)
        ARENA_PUSH(arena, receipt->files.items, receipt->files.count, actions.items[i].file);
    return true;
}
