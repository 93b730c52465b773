#include "connectors/delta/write/commit_cost.h"

#include "connectors/delta/vector.h"
#include "core/base/name_index.h"

struct commit_cost delta_commit_cost(const struct delta_actions *actions) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct name_index removed = {arena}, vector_files = {arena};
    const struct delta_action *end = actions->items + actions->count;
    int64_t files = 1, removed_bytes = 0, added_bytes = 0, vector_bytes = 0, change_bytes = 0;
    for (const struct delta_action *action = actions->items; action < end; action++) {
        if (action->kind != DELTA_REMOVE) continue;
        name_index_add(&removed, str_of(action->file.path));
        removed_bytes += MAX(action->file.size, 0);
    }
    for (const struct delta_action *action = actions->items; action < end; action++) {
        if (action->kind != DELTA_ADD && action->kind != DELTA_CDC) continue;
        const struct lake_file *file = &action->file;
        const char *vector = delta_vector_name(&file->vector, arena);
        if (vector) name_index_add(&vector_files, str_of(vector));
        if (file->vector.storage_type) vector_bytes += file->vector.size;
        if (name_index_has(&removed, str_of(file->path))) { /* It stays, with a new vector. */
            removed_bytes -= file->size;
        } else {
            files++;
            *(action->kind == DELTA_CDC ? &change_bytes : &added_bytes) += file->size;
        }
    }
    return (struct commit_cost){
        {files + (int64_t)vector_files.count, MAX(MIN(added_bytes, removed_bytes), 0) + vector_bytes},
        added_bytes + vector_bytes + change_bytes};
}
