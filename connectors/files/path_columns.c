#include "connectors/files/path_columns.h"

#include "connectors/common/lake/partition.h"
#include "connectors/files/folder_keys.h"
#include "core/os/fs.h"
#include "core/text/ddl.h"
#include "core/text/percent.h"
#include "core/text/utf8.h"

enum { FILE_PATH, FILE_NAME, FILE_SIZE, BLOCK_START, BLOCK_LENGTH, MODIFICATION_TIME, METADATA_COUNT };

static const struct type *metadata_type(struct arena *arena) {
    const struct field fields[METADATA_COUNT] = {
        [FILE_PATH] = {"file_path", type_of(TYPE_STRING)},
        [FILE_NAME] = {"file_name", type_of(TYPE_STRING)},
        [FILE_SIZE] = {"file_size", type_of(TYPE_BIGINT)},
        [BLOCK_START] = {"file_block_start", type_of(TYPE_BIGINT)},
        [BLOCK_LENGTH] = {"file_block_length", type_of(TYPE_BIGINT)},
        [MODIFICATION_TIME] = {"file_modification_time", type_of(TYPE_TIMESTAMP)},
    };
    return type_struct(arena, fields, METADATA_COUNT);
}

static bool can_be_a_folder(const struct type *type) { return !type_is_nested(type) && type->id != TYPE_BINARY; }

static bool check_added(const struct type *own, struct field field, struct snippet text,
                        const struct connector_binding *binding) {
    if (type_find_field(own, field.name) >= 0)
        return diagnose(binding->diagnostics, snippet_pos(text, 0),
                        "'%s' is in the schema too; a folder fills it there, so remove it from one of the two",
                        field.name);
    return can_be_a_folder(field.type) ||
           diagnose(binding->diagnostics, snippet_pos(text, 0),
                    "a folder's name cannot hold column '%s' of type %s; read it as STRING", field.name,
                    ddl_type_text(binding->arena, field.type));
}

bool path_columns_bind(struct path_columns *columns, const struct type *own, const char *root,
                       const struct folder_options *options, bool with_metadata,
                       const struct connector_binding *binding) {
    struct arena *arena = binding->arena;
    struct snippet text = options->partition_columns;
    const char *inferred_ddl = folder_keys_inferred(binding);
    const struct type *schema = type_struct(arena, own->fields, own->field_count), *added = NULL, *inferred = NULL;
    if (!schema_bind(binding, text, &added) || !schema_bind(binding, (struct snippet){.text = inferred_ddl}, &inferred))
        return false;
    for (size_t i = 0; added && i < added->field_count; i++) {
        /* The files turned out to have it too. A folder fills it there. */
        if (!node_get(binding->node, "schema") && type_find_field(own, added->fields[i].name) >= 0) continue;
        if (!check_added(own, added->fields[i], text, binding)) return false;
        schema = type_with_field(arena, schema, added->fields[i]);
    }
    for (size_t i = 0; inferred && i < inferred->field_count; i++)
        if (type_find_field(schema, inferred->fields[i].name) < 0)
            schema = type_with_field(arena, schema, inferred->fields[i]);
    *columns = (struct path_columns){.own_count = own->field_count,
                                     .inferred_ddl = inferred_ddl,
                                     .fillable_count = schema->field_count,
                                     .root = root,
                                     .root_length = strlen(root),
                                     .rules = {.zone = binding->zone}};
    /* As in Spark, data that has a column of this name keeps it. */
    if (with_metadata && type_find_field(schema, "_metadata") < 0)
        schema = type_with_field(arena, schema, (struct field){"_metadata", metadata_type(arena)});
    columns->schema = schema;
    return true;
}

bool path_next_key(const struct path_columns *columns, const char *path, struct arena *arena, struct path_key *at) {
    if (strncmp(path, columns->root, columns->root_length) != 0) return false;
    const char *start = at->folder.data ? at->folder.data + at->folder.length + 1 : path + columns->root_length;
    for (const char *slash; (slash = strchr(start, '/')); start = slash + 1) {
        at->folder = (struct str){start, (size_t)(slash - start)};
        if (partition_parse(at->folder, arena, &at->key, &at->value)) return true;
    }
    return false;
}

/* Copies slot 0 of a column that is not nested into the others. */
static void spread(struct column *column) {
    if (!column->valid[0]) return;
    memset(column->valid, 1, column->size);
    enum layout layout = column->type->layout;
    size_t width = layout == LAYOUT_STR ? sizeof(struct str) : layout == LAYOUT_I128 ? sizeof(int128_t) : 8;
    char *values = column->values;
    for (size_t done = width, total = width * column->size; done < total; done *= 2)
        memcpy(values + done, values, MIN(done, total - done));
}

static struct column *make_metadata(const struct path_filler *filler, struct arena *arena, const struct type *type,
                                    uint32_t size) {
    struct buffer uri = {.arena = arena};
    if (*filler->path == '/') buffer_append_text(&uri, "file:");
    percent_encode_keeping_utf8(&uri, str_of(filler->path), "/_-!.~'()*,;:$&+=@"); /* As java.net.URI does. */
    const char *text = buffer_text(&uri);
    struct column *metadata = column_new(arena, type, size), *parts = metadata->children;
    memset(metadata->valid, 1, size);
    column_set_str(&parts[FILE_PATH], 0, str_of(text));
    column_set_str(&parts[FILE_NAME], 0, str_of(path_name(text)));
    column_set_i64(&parts[FILE_SIZE], 0, filler->stamp.size);
    column_set_i64(&parts[BLOCK_START], 0, 0);
    column_set_i64(&parts[BLOCK_LENGTH], 0, filler->stamp.size);
    column_set_i64(&parts[MODIFICATION_TIME], 0, stamp_modified_us(filler->stamp));
    for (size_t i = 0; i < METADATA_COUNT; i++) spread(&parts[i]);
    return metadata;
}

/* Fills the column that one folder of the path names, if any. Returns why it cannot, or NULL. */
static const char *fill_from_folder(const struct path_columns *columns, struct arena *arena, struct path_key at,
                                    struct batch *batch) {
    int index = type_find_field(columns->schema, at.key.data);
    if (index < 0 || (size_t)index >= columns->fillable_count || !columns->needed[index]) return NULL;
    struct field field = columns->schema->fields[index];
    struct column *column = batch->columns[index] = column_new(arena, field.type, batch->size);
    if (!at.value.data) return NULL;
    if (!can_be_a_folder(field.type) || !utf8_is_valid(at.value) ||
        !value_read_text(&columns->rules, at.value, column, 0))
        return arena_printf(arena, "column '%s' wants %s, but its folder is %s; rename the folder, or change the type",
                            field.name, ddl_type_text(arena, field.type), value_excerpt(arena, at.folder));
    spread(column);
    return NULL;
}

static const struct batch *finish(const struct finisher *finisher, struct piece *piece, const struct batch *own) {
    const struct path_filler *filler = (const struct path_filler *)finisher;
    const struct path_columns *columns = filler->columns;
    const struct type *schema = columns->schema;
    struct batch *batch = batch_reshape(piece->arena, own, schema);
    for (size_t i = 0; i < columns->own_count; i++) batch->columns[i] = own->columns[i];
    for (struct path_key at = {0}; path_next_key(columns, filler->path, piece->arena, &at);) {
        const char *problem = fill_from_folder(columns, piece->arena, at, batch);
        if (!problem) continue;
        FOR_EACH_ROW (row, own->selection) piece_reject_record(piece, own->origin, row, REJECT_MALFORMED, problem);
        return NULL;
    }
    for (size_t i = columns->own_count; i < schema->field_count; i++) {
        if (!columns->needed[i] || batch->columns[i]) continue;
        const struct type *type = schema->fields[i].type;
        batch->columns[i] = i < columns->fillable_count ? column_new(piece->arena, type, batch->size)
                                                        : make_metadata(filler, piece->arena, type, batch->size);
    }
    return batch;
}

struct path_filler path_filler_of(const struct path_columns *columns, const char *path, struct stamp stamp) {
    return (struct path_filler){{finish}, columns, path, stamp};
}
