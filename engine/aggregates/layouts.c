/*
 * In the step's key-value space, "layout/<n>" holds the size and definition of each accumulator, and "compute" holds
 * each entry's name, its calls and an empty text. Every text ends with a NUL.
 */
#include "engine/aggregates/layouts.h"

#include "core/base/buffer.h"
#include "engine/aggregates/functions.h"

#include <stdlib.h>

#define ENTRIES_KEY STR("compute")

static struct str layout_key(struct arena *arena, uint32_t number) {
    return str_of(arena_printf(arena, "layout/%u", number));
}

static void put_text(struct buffer *out, const char *text) { buffer_append(out, text, strlen(text) + 1); }

/* The text at `*at`, which moves past it; "" at the end. */
static const char *take_text(struct str record, size_t *at) {
    if (*at >= record.length) return "";
    const char *text = record.data + *at;
    *at += strlen(text) + 1;
    return text;
}

static struct definitions texts_of(const struct groups *groups, const struct computed *entries, size_t count,
                                   struct arena *arena) {
    struct definitions texts = {0};
    for (size_t i = 0; i < groups->count; i++)
        ARENA_PUSH(arena, texts.items, texts.count, groups->accumulators[i].call);
    for (size_t i = 0; i < count; i++) ARENA_PUSH(arena, texts.items, texts.count, entries[i].name);
    return texts;
}

static struct str spell_accumulators(const struct groups *groups, struct arena *arena) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < groups->count; i++) {
        put_text(&out, arena_printf(arena, "%u", groups->accumulators[i].kind->size));
        put_text(&out, groups->accumulators[i].definition);
    }
    put_text(&out, "");
    return buffer_str(&out);
}

static struct str spell_entries(const struct computed *entries, size_t count, struct arena *arena) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        put_text(&out, entries[i].name);
        for (size_t j = 0; j < entries[i].call_count; j++) put_text(&out, entries[i].calls[j]);
        put_text(&out, "");
    }
    return buffer_str(&out);
}

enum number_rank { RANK_NONE, RANK_TINYINT, RANK_SMALLINT, RANK_INT, RANK_BIGINT, RANK_DOUBLE };

/* The rank of the argument's type in a definition of `call`, such as "min(x) of int". */
static enum number_rank rank_of(const char *call, const char *definition) {
    static const char *const endings[] = {"", " of tinyint", " of smallint", " of int", " of bigint", " of double"};
    size_t length = strlen(call);
    for (enum number_rank rank = RANK_TINYINT; rank <= RANK_DOUBLE; rank++)
        if (strncmp(definition, call, length) == 0 && strcmp(definition + length, endings[rank]) == 0) return rank;
    return RANK_NONE;
}

/* Whether `accumulator` can continue from the stored one. `*converted` says that its bytes need from_integer. */
static bool continues(const struct accumulator *accumulator, const char *stored_definition, uint32_t stored_size,
                      bool *converted) {
    enum number_rank before = rank_of(accumulator->call, stored_definition);
    enum number_rank now = rank_of(accumulator->call, accumulator->definition);
    bool is_wider = before != RANK_NONE && before < now && accumulator->kind->from_integer;
    *converted = is_wider && (now == RANK_DOUBLE || stored_size != accumulator->kind->size);
    return is_wider || strcmp(accumulator->definition, stored_definition) == 0;
}

/*
 * Whether the accumulator was stored while its argument's type was still unknown, so that it has seen only nulls. A
 * function that skips nulls has then stored nothing, and first or last has stored a null, as it would for any type.
 */
static bool had_no_type(const struct accumulator *accumulator, const char *stored_definition) {
    size_t length = strlen(accumulator->call);
    return (strncmp(stored_definition, accumulator->call, length) == 0 &&
            strcmp(stored_definition + length, " of void") == 0) ||
           definition_gains_types(stored_definition, accumulator->definition);
}

static bool is_kept(const struct groups *groups, const struct cell_layout *layout, uint32_t offset) {
    for (size_t i = 0; i < groups->count; i++)
        if (layout->places[i].offset == offset) return true;
    return false;
}

static struct cell_layout read_layout(const struct groups *groups, struct str record, uint32_t number,
                                      struct arena *arena) {
    struct cell_layout layout = {.places = ARENA_ARRAY(arena, struct stored_place, groups->count)};
    for (size_t i = 0; i < groups->count; i++) layout.places[i].offset = NOT_STORED;
    uint32_t count = 0;
    for (size_t at = 0; *take_text(record, &at); take_text(record, &at)) count++;

    /* No accumulator of the first layout can have missed a row. */
    layout.missed_size = number ? (count + 63) / 64 * 8 : 0;
    layout.cell_size = groups_bounds_size(groups) + layout.missed_size;
    size_t at = 0;
    for (uint32_t bit = 0; bit < count; bit++) {
        uint32_t size = (uint32_t)strtoul(take_text(record, &at), NULL, 10);
        const char *definition = take_text(record, &at);
        for (size_t i = 0; i < groups->count; i++) {
            const struct accumulator *accumulator = &groups->accumulators[i];
            bool widened;
            if (continues(accumulator, definition, size, &widened))
                layout.places[i] = (struct stored_place){layout.cell_size, bit, widened ? size : 0};
            else if (had_no_type(accumulator, definition))
                layout.places[i] =
                    (struct stored_place){layout.cell_size, bit, .is_empty = size != accumulator->kind->size};
        }
        struct dropped_place dropped = {layout.cell_size, bit, stored_accumulator_release(definition, arena)};
        if (dropped.release && !is_kept(groups, &layout, dropped.offset))
            ARENA_PUSH(arena, layout.dropped, layout.dropped_count, dropped);
        layout.cell_size += size;
    }
    return layout;
}

static struct computed *read_entries(struct str record, struct arena *arena, size_t *count) {
    struct computed *entries = NULL;
    *count = 0;
    for (size_t at = 0; at < record.length;) {
        struct computed entry = {.name = take_text(record, &at)};
        for (const char *call; *(call = take_text(record, &at));)
            ARENA_PUSH(arena, entry.calls, entry.call_count, call);
        ARENA_PUSH(arena, entries, *count, entry);
    }
    return entries;
}

/* A call of `entry` that none of `others` has, or NULL. */
static const char *call_not_in(const struct computed *entry, const struct computed *others, size_t other_count) {
    for (size_t i = 0; i < entry->call_count; i++) {
        bool found = false;
        for (size_t j = 0; j < other_count; j++)
            for (size_t k = 0; k < others[j].call_count; k++) found |= strcmp(entry->calls[i], others[j].calls[k]) == 0;
        if (!found) return entry->calls[i];
    }
    return NULL;
}

static bool check_entries(const struct groups *groups, const struct computed *entries, size_t count, struct str stored,
                          struct arena *arena, struct error *err) {
    size_t old_count;
    const struct computed *old = read_entries(stored, arena, &old_count);
    for (size_t i = 0; i < count; i++) {
        const char *added = call_not_in(&entries[i], old, old_count);
        for (size_t j = 0; added && j < old_count; j++) {
            const char *dropped =
                name_equal(old[j].name, entries[i].name) ? call_not_in(&old[j], entries, count) : NULL;
            if (dropped)
                return error_at(err, entries[i].pos,
                                "step '%s' has stored %s for '%s', which is now %s%s; under a new name that column "
                                "would be accepted, and be null for the groups that are already open",
                                groups->step_id, dropped, entries[i].name, added,
                                definition_difference(dropped, added));
        }
    }
    return true;
}

static void place_accumulators(struct groups *groups) {
    for (uint32_t i = 0; i < groups->count; i++) {
        struct accumulator *accumulator = &groups->accumulators[i];
        accumulator->offset = groups->layouts[groups->layout].places[i].offset;
        accumulator->number = i;
        groups->has_blobs |= accumulator->kind->blob_count > 0;
        groups->has_chunks |= accumulator->kind->release != NULL;
        for (size_t j = 0; j < groups->shortcut_count; j++) {
            if (strcmp(groups->shortcuts[j].definition, accumulator->definition) != 0) continue;
            groups->shortcuts[j].offset = accumulator->offset;
            groups->shortcuts[j].number = i;
        }
    }
}

bool layouts_load(struct groups *groups, const struct computed *entries, size_t entry_count, struct kv kv,
                  struct arena *arena, struct unsaved_layout *unsaved, struct error *err) {
    struct str record, current = spell_accumulators(groups, arena);
    bool found, is_stored = false;
    struct definitions texts = texts_of(groups, entries, entry_count, arena);
    if (!definitions_get(kv, ENTRIES_KEY, texts, arena, &record, NULL, err)) return false;
    if (!check_entries(groups, entries, entry_count, record, arena, err)) return false;
    *unsaved = (struct unsaved_layout){.entries = spell_entries(entries, entry_count, arena), .texts = texts};
    if (str_equal(record, unsaved->entries)) unsaved->entries = (struct str){0};

    uint32_t count = 0;
    groups->layouts = NULL;
    for (;;) {
        if (!definitions_get(kv, layout_key(arena, count), texts, arena, &record, &found, err)) return false;
        if (!found) break;
        is_stored = str_equal(record, current);
        ARENA_PUSH(arena, groups->layouts, count, read_layout(groups, record, count, arena));
    }
    if (!is_stored) {
        unsaved->accumulators = current;
        ARENA_PUSH(arena, groups->layouts, count, read_layout(groups, current, count, arena));
    }

    groups->layout = count - 1;
    groups->cell_size = groups->layouts[groups->layout].cell_size;
    place_accumulators(groups);
    return true;
}

bool layouts_check_types(const struct groups *groups, struct kv kv, const struct unsaved_layout *unsaved,
                         struct pos pos, struct error *err) {
    if (!unsaved->accumulators.data || !groups->layout) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct str record;
    if (!definitions_get(kv, ENTRIES_KEY, unsaved->texts, arena, &record, NULL, err)) return false;
    size_t old_count;
    const struct computed *old = read_entries(record, arena, &old_count);
    for (size_t i = 0; i < groups->count; i++) {
        const char *call = groups->accumulators[i].call;
        if (groups->layouts[groups->layout - 1].places[i].offset == NOT_STORED &&
            !call_not_in(&(struct computed){.calls = &call, .call_count = 1}, old, old_count))
            return error_at(err, pos, "step '%s' has stored %s of another type, which cannot become %s",
                            groups->step_id, call, groups->accumulators[i].definition);
    }
    return true;
}

bool layouts_save(const struct groups *groups, struct kv kv, struct reporter *reporter, struct unsaved_layout *unsaved,
                  struct error *err) {
    if (unsaved->accumulators.data) {
        AUTO_ARENA struct arena *arena = arena_new();
        if (!definitions_put(kv, layout_key(arena, groups->layout), unsaved->accumulators, err)) return false;
        for (size_t i = 0; groups->layout && i < groups->count; i++)
            if (groups->layouts[groups->layout - 1].places[i].offset == NOT_STORED)
                report(reporter, REPORT_INFO,
                       "step '%s': %s is new, so it is null for the groups that are already open", groups->step_id,
                       groups->accumulators[i].definition);
    }
    if (unsaved->entries.data && !definitions_put(kv, ENTRIES_KEY, unsaved->entries, err)) return false;
    *unsaved = (struct unsaved_layout){0};
    return true;
}
