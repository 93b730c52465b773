#include "connectors/common/formats/csv/header_vote.h"

#include "core/base/hash.h"

struct header {
    const char *file;
    uint32_t piece;
    uint64_t hash;
    const char **names;
    size_t count;
};

struct csv_headers {
    pthread_mutex_t lock;
    struct arena *arena; /* NULL while there are none. */
    struct header *items;
    size_t count;
};

static void forget(void *context) {
    struct csv_headers *headers = context;
    arena_free(headers->arena);
    headers->arena = NULL;
    headers->items = NULL;
    headers->count = 0;
}

struct csv_headers *csv_headers_new(struct arena *arena) {
    struct csv_headers *headers = ARENA_NEW(arena, struct csv_headers);
    *headers = (struct csv_headers){.lock = PTHREAD_MUTEX_INITIALIZER};
    arena_on_free(arena, forget, headers);
    return headers;
}

void csv_forget_headers(const struct decoder *decoder) { forget(csv_rules_of(decoder)->headers); }

static void add_header(struct csv_headers *headers, const struct csv_layout *layout, struct input_origin origin) {
    for (size_t i = headers->count; i-- > 0;)
        if (strcmp(headers->items[i].file, origin.file) == 0) return;
    if (!headers->arena) headers->arena = arena_new();
    struct header header = {arena_strdup(headers->arena, origin.file), origin.piece};
    for (size_t i = 0; i < layout->cell_count; i++) {
        ARENA_PUSH(headers->arena, header.names, header.count, arena_strdup(headers->arena, layout->names[i]));
        header.hash = header.hash * 31 + hash_bytes(str_of(layout->names[i]));
    }
    ARENA_PUSH(headers->arena, headers->items, headers->count, header);
}

void csv_note_header(const struct decoder *decoder, const struct csv_layout *layout, struct input_origin origin) {
    struct csv_headers *headers = csv_rules_of(decoder)->headers;
    pthread_mutex_lock(&headers->lock);
    add_header(headers, layout, origin);
    pthread_mutex_unlock(&headers->lock);
}

static bool names_a_hint(const struct decoder *decoder, const struct header *header) {
    for (size_t i = 0; i < header->count; i++)
        if (type_find_field(decoder->schema, header->names[i]) >= 0) return true;
    return false;
}

static const struct header *commonest_header(const struct decoder *decoder) {
    const struct csv_headers *headers = csv_rules_of(decoder)->headers;
    const struct header *commonest = NULL;
    size_t most = 0;
    for (const struct header *header = headers->items; header < headers->items + headers->count; header++) {
        size_t votes = names_a_hint(decoder, header) ? headers->count : 0;
        for (size_t i = 0; i < headers->count; i++) votes += headers->items[i].hash == header->hash;
        if (commonest && (votes < most || (votes == most && header->piece >= commonest->piece))) continue;
        commonest = header;
        most = votes;
    }
    return commonest;
}

static bool has_name(const struct header *header, const char *name) {
    for (size_t i = 0; i < header->count; i++)
        if (name_equal(header->names[i], name)) return true;
    return false;
}

static bool shares_name(const struct header *header, const struct header *commonest) {
    for (size_t i = 0; i < header->count; i++)
        if (strncmp(header->names[i], "_c", 2) != 0 && has_name(commonest, header->names[i])) return true;
    return header->hash == commonest->hash;
}

void csv_drop_unrelated_headers(const struct decoder *decoder) {
    struct csv_headers *headers = csv_rules_of(decoder)->headers;
    if (!headers->count) return;
    struct header commonest = *commonest_header(decoder);
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (names_a_hint(decoder, &headers->items[i]) || shares_name(&headers->items[i], &commonest))
            headers->items[kept++] = headers->items[i];
    if (kept == headers->count) return;
    headers->count = kept;

    struct note *root = &decoder->drift->changes.root;
    size_t columns = 0;
    for (size_t field = 0; field < root->field_count; field++) {
        bool is_named = false;
        for (size_t i = 0; i < kept && !is_named; i++)
            is_named = has_name(&headers->items[i], root->fields[field]->name.data);
        if (is_named) root->fields[columns++] = root->fields[field];
    }
    root->field_count = columns;
}
