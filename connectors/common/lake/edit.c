#include "connectors/common/lake/edit.h"

#include "connectors/common/lake/row_ids.h"
#include "core/base/name_index.h"

bool lake_edit_start(struct lake_edit *edit, const struct lake_reading *table, int64_t version, bool has_feed,
                     struct pool *pool, struct arena *arena, struct error *err) {
    *edit = (struct lake_edit){{arena}, {arena}, {arena}, *table, version, pool};
    edit->table.schema = lake_with_row_ids(table->schema, arena);
    edit->layout = lake_layout_new(edit->table.schema, false, arena, err);
    /* No reader takes row ids from the feed. */
    if (edit->layout && has_feed) edit->feed_layout = lake_layout_new(table->schema, true, arena, err);
    return has_feed ? edit->feed_layout != NULL : edit->layout != NULL;
}

void lake_edit_add(struct lake_edit *edit, const struct lake_files *files) {
    lake_files_add_all(&edit->added, files);
    for (size_t i = 0; i < files->count; i++)
        if (!files->items[i].vector.storage_type)
            lake_files_add(&edit->written, &(struct lake_file){files->items[i].path, .size = files->items[i].size});
}

/* Moves the files whose paths are in `paths` out of `list`. */
static struct lake_files take_out(struct lake_files *list, const struct name_index *paths) {
    struct lake_files taken = {paths->arena};
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (name_index_has(paths, str_of(list->items[i].path)))
            lake_files_add(&taken, &list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    return taken;
}

void lake_edit_remove(struct lake_edit *edit, const struct lake_file *const *files, size_t count) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct name_index paths = {arena}, own = {arena};
    for (size_t i = 0; i < count; i++) name_index_add(&paths, str_of(files[i]->path));
    struct lake_files taken = take_out(&edit->added, &paths);
    for (size_t i = 0; i < taken.count; i++) name_index_add(&own, str_of(taken.items[i].path));
    for (size_t i = 0; i < count; i++) {
        struct lake_file bare = *files[i];
        bare.stats = NULL;
        if (!name_index_has(&own, str_of(bare.path))) lake_files_add(&edit->removed, &bare);
    }
}

void lake_edit_prune(struct lake_edit *edit) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct lake_format *format = edit->table.schema->format;
    struct name_index needed = {arena}, unneeded = {arena};
    for (const struct lake_file *file = edit->added.items; file != edit->added.items + edit->added.count; file++) {
        name_index_add(&needed, str_of(file->path));
        if (file->vector.storage_type) name_index_add(&needed, str_of(format->vector_name(&file->vector, arena)));
    }
    for (size_t i = 0; i < edit->written.count; i++)
        if (!name_index_has(&needed, str_of(edit->written.items[i].path)))
            name_index_add(&unneeded, str_of(edit->written.items[i].path));
    struct lake_files taken = take_out(&edit->written, &unneeded);
    lake_discard(edit->table.storage, &taken);
}

void lake_edit_discard(struct lake_edit *edit) {
    lake_discard(edit->table.storage, &edit->written);
    edit->removed.count = edit->added.count = edit->written.count = 0;
}

struct edit_writers edit_writers_new(const struct lake_edit *edit, struct room room) {
    struct storage *storage = edit->table.storage;
    bool has_feed = edit->feed_layout && edit->needs_change_files;
    room = room_part(room, 1 + has_feed);
    return (struct edit_writers){edit, lake_writer_new(storage, edit->layout, room),
                                 has_feed ? lake_writer_new(storage, edit->feed_layout, room) : NULL};
}

bool edit_writers_add_changes(struct edit_writers writers, const struct batch *batch, struct selection rows,
                              const char *type, struct arena *arena, struct error *err) {
    if (!writers.feed || !rows.count) return true;
    const struct lake_layout *layout = writers.edit->feed_layout;
    struct batch *changes = batch_reshape(arena, batch, layout->type);
    size_t count = layout->schema->type->field_count;
    bytes_put(changes->columns, batch->columns, count * sizeof(struct column *));
    changes->columns[count] = column_new(arena, type_of(TYPE_STRING), batch->size);
    FOR_EACH_ROW (row, rows) column_set_str(changes->columns[count], row, str_of(type));
    return lake_writer_add_rows(writers.feed, NULL, changes, rows, arena, err);
}

bool edit_writers_finish(struct edit_writers writers, struct lake_files *out, struct error *err) {
    return lake_writer_finish(writers.data, writers.edit->pool, out, err) &&
           (!writers.feed || lake_writer_finish(writers.feed, writers.edit->pool, out, err));
}

void edit_writers_free(struct edit_writers *writers) {
    lake_writer_free(writers->data);
    lake_writer_free(writers->feed);
}
