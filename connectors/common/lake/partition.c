#include "connectors/common/lake/partition.h"

#include "core/base/name_index.h"
#include "core/data/inferred_column.h"
#include "core/text/percent.h"
#include "core/text/suggest.h"
#include "core/values/value_text.h"

#include <limits.h>

/* The punctuation that Hive leaves unescaped. */
#define KEPT_IN_FOLDERS " !$&()+,-.;<>@_`|}~"

static void escape(struct buffer *out, struct str text, bool escapes_first) {
    if (escapes_first) percent_encode(out, (struct str){text.data, 1}, "");
    percent_encode_keeping_utf8(out, (struct str){text.data + escapes_first, text.length - escapes_first},
                                KEPT_IN_FOLDERS);
}

void partition_escape(struct buffer *out, struct str value) {
    escape(out, value, str_equal(value, STR(NULL_PARTITION)));
}

static struct str unescape(struct arena *arena, const char *at, const char *end) {
    struct buffer out = {.arena = arena};
    (void)percent_decode(&out, (struct str){at, (size_t)(end - at)}, PERCENT_BYTES);
    const char *text = buffer_text(&out);
    return (struct str){text, out.length};
}

bool partition_parse(struct str folder, struct arena *arena, struct str *key, struct str *value) {
    const char *equals = memchr(folder.data, '=', folder.length), *end = folder.data + folder.length;
    if (!equals) return false;
    struct str spelled = {equals + 1, (size_t)(end - equals - 1)};
    bool is_null = !spelled.length || str_equal(spelled, STR(NULL_PARTITION));
    *key = unescape(arena, folder.data, equals);
    *value = is_null ? (struct str){0} : unescape(arena, spelled.data, end);
    return true;
}

static bool bind_column(struct partitioning *partitioning, struct snippet name,
                        const struct connector_binding *binding) {
    const struct type *schema = binding->schema;
    struct pos pos = snippet_pos(name, 0);
    size_t length = strlen(name.text);
    bool quoted = length > 2 && name.text[0] == '`' && name.text[length - 1] == '`';
    const char *bare = quoted ? arena_strndup(binding->arena, name.text + 1, length - 2) : name.text;
    int index = type_find_field(schema, bare);
    if (index < 0) {
        struct suggestion suggestion = {.wanted = name.text};
        for (size_t i = 0; i < schema->field_count; i++) suggestion_offer(&suggestion, schema->fields[i].name);
        return diagnose(binding->diagnostics, pos, "partition_by names '%s', which is not a column of this sink%s",
                        name.text, suggestion_hint(&suggestion));
    }
    const struct field *field = &schema->fields[index];
    inferred_note_name(field->type, bare);
    if (!partitioning->written[index])
        return diagnose(binding->diagnostics, pos, "partition_by names '%s' twice", name.text);
    if (type_is_nested(field->type))
        return diagnose(binding->diagnostics, pos,
                        "cannot partition by '%s', which is %s; make a plain column from it with a 'set' step",
                        name.text, type_name(binding->arena, field->type));
    struct buffer prefix = {.arena = binding->arena};
    /* Readers would take a folder whose name starts with a dot for a hidden one. */
    escape(&prefix, str_of(field->name), *field->name == '.' || strcmp(field->name, NULL_PARTITION) == 0);
    buffer_append_char(&prefix, '=');
    partitioning->written[index] = false;
    partitioning->is_key[index] = true;
    partitioning->prefixes[partitioning->count] = buffer_str(&prefix);
    partitioning->columns[partitioning->count++] = (size_t)index;
    return true;
}

bool partitioning_bind(struct partitioning *partitioning, struct snippet_list names, const char *root,
                       const struct connector_binding *binding) {
    size_t field_count = binding->schema->field_count, reserved = strlen(root) + NAME_MAX;
    *partitioning = (struct partitioning){.zone = binding->zone,
                                          .columns = ARENA_ARRAY(binding->arena, size_t, names.count),
                                          .prefixes = ARENA_ARRAY(binding->arena, struct str, names.count),
                                          .written = ARENA_ARRAY(binding->arena, bool, field_count),
                                          .is_key = ARENA_ARRAY(binding->arena, bool, field_count),
                                          .max_length = PATH_MAX - MIN(reserved, PATH_MAX)};
    for (size_t i = 0; i < field_count; i++) partitioning->written[i] = true;
    bool valid = true;
    for (size_t i = 0; i < names.count; i++) valid &= bind_column(partitioning, names.items[i], binding);
    if (names.count && partitioning->count == field_count)
        return diagnose(binding->diagnostics, node_pos(binding->node, "partition_by"),
                        "partition_by names every column, which leaves none for the files");
    return valid;
}

static void append_value(struct buffer *out, const struct column *column, uint32_t row, const struct time_zone *zone) {
    char text[VALUE_TEXT_MAX];
    struct str value = {0};
    if (column->valid[row] && column->type->layout == LAYOUT_STR) {
        value = column->str[row];
    } else if (column->valid[row]) {
        value = (struct str){text, (size_t)(value_text_put(text, column, row, zone) - text)};
    }
    if (value.length == 0) {
        buffer_append_text(out, NULL_PARTITION);
    } else {
        partition_escape(out, (struct str){value.data, MIN(value.length, NAME_MAX)});
    }
}

/* Cutting a long value short would lose it, since the files do not hold it; so its row is rejected. */
static bool name_folder(const struct partitioning *partitioning, struct piece *piece, const struct batch *batch,
                        uint32_t row, struct buffer *out) {
    out->length = 0;
    for (size_t i = 0; i < partitioning->count; i++) {
        size_t index = partitioning->columns[i];
        if (i > 0) buffer_append_char(out, '/');
        size_t start = out->length;
        buffer_append(out, partitioning->prefixes[i].data, partitioning->prefixes[i].length);
        append_value(out, batch->columns[index], row, partitioning->zone);
        if (out->length - start <= NAME_MAX && out->length <= partitioning->max_length) continue;
        piece_reject_row(piece, batch, row, REJECT_SINK,
                         arena_printf(piece->arena,
                                      "the value of partition column '%s' is too long for a folder's name, "
                                      "which holds %d bytes; shorten it, or partition by another column",
                                      batch->schema->fields[index].name, NAME_MAX));
        return false;
    }
    return true;
}

struct partition *partition_rows(const struct partitioning *partitioning, struct piece *piece,
                                 const struct batch *batch, size_t *count) {
    struct arena *arena = piece->arena;
    if (partitioning->count == 0) {
        *count = 1;
        return arena_copy(arena, &(struct partition){STR(""), batch->selection}, sizeof(struct partition));
    }
    struct name_index folders = {.arena = arena};
    struct buffer name = {.arena = arena};
    struct selection rows = batch->selection;
    uint32_t *numbers = arena_alloc(arena, rows.count * sizeof *numbers);
    for (uint32_t i = 0; i < rows.count; i++) {
        bool named = name_folder(partitioning, piece, batch, rows.rows[i], &name);
        numbers[i] = named ? name_index_add(&folders, buffer_str(&name)) : NO_ROW;
    }
    const struct selection *parts = selection_split(arena, rows, numbers, folders.count);
    struct partition *partitions = ARENA_ARRAY(arena, struct partition, folders.count);
    for (size_t i = 0; i < folders.count; i++) partitions[i] = (struct partition){folders.names[i], parts[i]};
    *count = folders.count;
    return partitions;
}
