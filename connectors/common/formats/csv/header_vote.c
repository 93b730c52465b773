#include "connectors/common/formats/csv/header_vote.h"

#include "core/base/hash.h"

struct sampled_header {
    const char *file;
    uint32_t piece;
    uint64_t hash;
    const char **names;
    size_t count;
};

static void add_header(struct csv_inferred *inferred, const struct csv_layout *layout, struct input_origin origin) {
    for (size_t i = inferred->header_count; i-- > 0;)
        if (strcmp(inferred->headers[i].file, origin.file) == 0) return;
    struct sampled_header header = {arena_strdup(inferred->arena, origin.file), origin.piece};
    for (size_t i = 0; i < layout->cell_count; i++) {
        ARENA_PUSH(inferred->arena, header.names, header.count, arena_strdup(inferred->arena, layout->names[i]));
        header.hash = header.hash * 31 + hash_bytes(str_of(layout->names[i]));
    }
    ARENA_PUSH(inferred->arena, inferred->headers, inferred->header_count, header);
}

void csv_note_header(const struct decoder *decoder, const struct csv_layout *layout, struct input_origin origin) {
    struct csv_inferred *inferred = csv_rules_of(decoder)->inferred;
    pthread_mutex_lock(&inferred->lock);
    add_header(inferred, layout, origin);
    pthread_mutex_unlock(&inferred->lock);
}

static bool names_a_hint(const struct decoder *decoder, const struct sampled_header *header) {
    for (size_t i = 0; i < header->count; i++)
        if (type_find_field(decoder->schema, header->names[i]) >= 0) return true;
    return false;
}

static const struct sampled_header *commonest_header(const struct decoder *decoder) {
    const struct csv_inferred *inferred = csv_rules_of(decoder)->inferred;
    const struct sampled_header *commonest = NULL;
    size_t most = 0;
    for (const struct sampled_header *header = inferred->headers; header < inferred->headers + inferred->header_count;
         header++) {
        size_t votes = names_a_hint(decoder, header) ? inferred->header_count : 0;
        for (size_t i = 0; i < inferred->header_count; i++) votes += inferred->headers[i].hash == header->hash;
        if (commonest && (votes < most || (votes == most && header->piece >= commonest->piece))) continue;
        commonest = header;
        most = votes;
    }
    return commonest;
}

static bool has_name(const struct sampled_header *header, const char *name) {
    for (size_t i = 0; i < header->count; i++)
        if (name_equal(header->names[i], name)) return true;
    return false;
}

static bool shares_name(const struct sampled_header *header, const struct sampled_header *commonest) {
    for (size_t i = 0; i < header->count; i++)
        if (!text_starts_with(header->names[i], "_c") && has_name(commonest, header->names[i])) return true;
    return header->hash == commonest->hash;
}

void csv_drop_unrelated_headers(const struct decoder *decoder) {
    struct csv_inferred *inferred = csv_rules_of(decoder)->inferred;
    if (!inferred->header_count) return;
    struct sampled_header commonest = *commonest_header(decoder);
    size_t kept = 0;
    for (size_t i = 0; i < inferred->header_count; i++)
        if (names_a_hint(decoder, &inferred->headers[i]) || shares_name(&inferred->headers[i], &commonest))
            inferred->headers[kept++] = inferred->headers[i];
    if (kept == inferred->header_count) return;
    inferred->header_count = kept;

    struct note *root = &decoder->drift->changes.root;
    size_t columns = 0;
    for (size_t field = 0; field < root->field_count; field++) {
        bool is_named = false;
        for (size_t i = 0; i < kept && !is_named; i++)
            is_named = has_name(&inferred->headers[i], root->fields[field]->name.data);
        if (is_named) root->fields[columns++] = root->fields[field];
    }
    root->field_count = columns;
}
