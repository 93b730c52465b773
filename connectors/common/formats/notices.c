#include "connectors/common/formats/notices.h"

#include "connectors/common/formats/inference/drift.h"
#include "core/base/hash.h"

bool notice_is_due(const struct decoder *decoder, struct str subject) {
    uint64_t hash = hash_bytes(subject) | 1;
    for (size_t i = 0; decoder->reporter && i < COUNT_OF(decoder->notices->hashes); i++) {
        uint64_t found = decoder->notices->hashes[i];
        if (!found && atomic_compare_exchange_strong(&decoder->notices->hashes[i], &found, hash)) return true;
        if (found == hash) break;
    }
    return false;
}

const char *origin_text(struct input_origin origin, struct arena *arena) {
    if (origin.file) return origin.file;
    return origin.topic ? arena_printf(arena, "topic %s", origin.topic) : "a message";
}

void notice_missing_columns(const struct decoder *decoder, const struct csv_layout *layout, struct input_origin origin,
                            struct arena *arena) {
    /* With an inferred schema, a column is often in some files only. */
    if (!layout->names || (decoder->drift && decoder->drift->inferred)) return;
    bool *present = ARENA_ARRAY(arena, bool, decoder->needed->field_count);
    for (size_t i = 0; i < layout->cell_count; i++)
        if (layout->fields[i] != CELL_UNUSED) present[layout->fields[i]] = true;
    struct buffer missing = {.arena = arena};
    for (size_t i = 0; i < decoder->needed->field_count; i++)
        if (!present[i]) buffer_printf(&missing, "%s'%s'", missing.length ? ", " : "", decoder->needed->fields[i].name);
    if (missing.length && notice_is_due(decoder, buffer_str(&missing)))
        report(decoder->reporter, REPORT_WARNING,
               "%s: the header of %s lacks %s, so its rows have null there; if that is not meant, correct the schema "
               "or the header. Other such files are not mentioned",
               decoder->owner, origin_text(origin, arena), buffer_text(&missing));
}

void notice_title(const struct decoder *decoder, const char *file, int64_t header_line) {
    if (notice_is_due(decoder, STR("a title")))
        report(decoder->reporter, REPORT_INFO,
               "%s: the header of %s is on line %lld, and what stands above it is skipped as a title; if that is "
               "wrong, set skip_rows. Other such files are not mentioned",
               decoder->owner, file, (long long)header_line);
}

void notice_letter_case(const struct decoder *decoder, const struct json_reader *reader, struct input_origin origin,
                        struct arena *arena) {
    if (decoder->drift && decoder->drift->rescued_column) return;
    size_t count;
    const struct json_near_key *keys = json_reader_near_keys(reader, &count);
    for (size_t i = 0; i < count; i++)
        if (notice_is_due(decoder, str_of(keys[i].key)))
            report(decoder->reporter, REPORT_WARNING,
                   "%s: %s has the key '%s', which is not read, because column '%s' is in another letter case; spell "
                   "the column as the data does, or set rescued_data_column to keep such values",
                   decoder->owner, origin_text(origin, arena), keys[i].key, keys[i].field);
}
