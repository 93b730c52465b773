#include "connectors/common/lake/table.h"

#include "connectors/common/storage/store.h"
#include "core/os/clock.h"
#include "core/text/hex.h"
#include "core/text/percent.h"

const char *string_map_get(struct string_map map, const char *key) {
    for (size_t i = map.count; i-- > 0;)
        if (strcmp(map.items[i].key, key) == 0) return map.items[i].value;
    return NULL;
}

static const char *copy_text(struct arena *arena, const char *text) { return text ? arena_strdup(arena, text) : NULL; }

struct string_map string_map_copy(struct arena *arena, struct string_map map) {
    struct string_pair *items = map.count ? ARENA_ARRAY(arena, struct string_pair, map.count) : NULL;
    for (size_t i = 0; i < map.count; i++)
        items[i] = (struct string_pair){copy_text(arena, map.items[i].key), copy_text(arena, map.items[i].value)};
    return (struct string_map){items, map.count};
}

struct lake_file lake_file_copy(struct arena *arena, struct lake_file file) {
    const char **texts[] = {&file.path, &file.stats, &file.vector.storage_type, &file.vector.location,
                            &file.clustering_provider};
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = copy_text(arena, *texts[i]);
    file.partition_values = string_map_copy(arena, file.partition_values);
    file.tags = string_map_copy(arena, file.tags);
    return file;
}

struct lake_file *lake_file_copy_bare(struct arena *arena, const struct lake_file *file) {
    struct lake_file *bare = arena_copy(arena, file, sizeof *file);
    bare->stats = NULL;
    *bare = lake_file_copy(arena, *bare);
    return bare;
}

int lake_file_compare_ages(const struct lake_file *left, const struct lake_file *right) {
    if (left->time_ms != right->time_ms) return left->time_ms < right->time_ms ? -1 : 1;
    return strcmp(left->path, right->path);
}

void lake_files_add(struct lake_files *list, const struct lake_file *file) {
    ARENA_PUSH(list->arena, list->items, list->count, lake_file_copy(list->arena, *file));
}

void lake_files_add_all(struct lake_files *list, const struct lake_files *more) {
    for (size_t i = 0; i < more->count; i++) lake_files_add(list, &more->items[i]);
}

const char *lake_path_decode(struct arena *arena, const char *path) {
    struct buffer name = {.arena = arena};
    if (text_starts_with(path, "file:/") && (path[6] != '/' || path[7] == '/')) path += path[6] == '/' ? 7 : 5;
    const struct store_type *store = store_of_url(path, &path);
    if (store) buffer_append_text(&name, *store->schemes);
    (void)percent_decode(&name, str_of(path), PERCENT_PATH);
    return buffer_text(&name);
}

const char *lake_new_id(struct arena *arena) {
    uint64_t bits[] = {random_u64(), random_u64()};
    char *text = arena_zalloc(arena, UUID_TEXT_LENGTH + 1);
    hex_encode_uuid(text, bits);
    text[14] = '4';                 /* The version, */
    text[19] = "89ab"[bits[1] & 3]; /* and the variant. */
    return text;
}

int64_t lake_now_ms(void) { return clock_wall_us() / US_PER_MS; }
