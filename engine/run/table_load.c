#include "engine/run/table_load.h"

#include "engine/run/table_keys.h"

#include <inttypes.h>

struct table_load {
    struct scan *scan;
    struct table_keys *keys;
    bool is_alone;               /* No other table is combined with it. */
    const char *never_updates;   /* Why it is always loaded whole, or NULL. */
    struct table_parts *parts;   /* Of the version that the join holds. */
    struct table_parts *loading; /* Of the one that is being read: the same in an update. */
};

/* The edges from a table to its join with a stream. */
#define FOR_EACH_READER(reader, scan)                                                                                  \
    for (const struct op_edge *reader = (scan)->op.outputs; (reader);                                                  \
         (reader) = (reader)->op->is_table ? (reader)->op->outputs : NULL)

/* Whether the reader makes the same of a row whenever it gets it. */
static bool is_repeatable(const struct op_edge *reader, struct arena *arena) {
    const struct op *op = reader->op;
    for (size_t i = 0; i < op->read_count; i++) {
        const struct expr *expr = op->reads[i].expr;
        if (op->reads[i].input == reader->input && (expr->random || expr->reads_clock)) return false;
    }
    for (size_t i = 0; op->type->trace && i < op->schema->field_count; i++) {
        const struct expr *expr = op->needed[i] ? op->type->trace(op, reader->input, i, arena) : NULL;
        if (expr && (expr->random || expr->reads_clock)) return false;
    }
    return true;
}

static void free_parts(void *object) {
    const struct table_load *load = object;
    if (load->loading != load->parts) table_parts_free(load->loading);
    table_parts_free(load->parts);
}

struct table_load *table_load_new(struct scan *scan, struct lookup_group *joins, struct arena *arena) {
    struct table_load *load = ARENA_NEW(arena, struct table_load);
    *load = (struct table_load){scan, table_keys_find(scan, arena), .is_alone = true};
    FOR_EACH_READER(reader, scan) {
        lookup_group_add(joins, *reader, arena);
        load->is_alone &= !reader->op->is_table || reader->op->input_count == 1;
        if (!is_repeatable(reader, arena)) load->never_updates = "a step on its rows reads the clock or is random";
    }
    if (!load->is_alone) load->never_updates = "it is combined with another table";
    arena_on_free(arena, free_parts, load);
    return load;
}

static bool list_parts(const struct table_load *load, struct error *err) {
    struct source *source = load->scan->source;
    struct offer *offer = &load->scan->run->offer;
    if (source->type->list_parts && offer->has_data)
        return source->type->list_parts(source, load->loading, offer, err) || blame(&load->scan->op, err);
    table_parts_add(load->loading, "", 0, "");
    return true;
}

static bool choose_parts(struct table_load *load, struct error *err) {
    const char *why_whole = load->parts ? load->never_updates : NULL;
    if (load->parts && load->scan->run->offer.is_update && !why_whole) {
        table_parts_begin_update(load->loading = load->parts);
        if (!list_parts(load, err)) return false;
        if (!table_parts_are_wasteful(load->parts)) return true;
        table_parts_end_update(load->parts, false);
        why_whole = "most of the rows that were loaded have been removed";
    }
    load->loading = table_parts_new();
    if (!list_parts(load, err)) return false;
    if (why_whole) load->loading->why_whole = why_whole;
    return true;
}

bool table_load_begin(struct table_load *load, struct error *err) {
    if (!choose_parts(load, err)) return false;
    FOR_EACH_READER(reader, load->scan) lookup_begin_load(*reader, load->is_alone ? load->loading : NULL);
    return true;
}

bool table_load_read(struct table_load *load, struct run *run, struct error *err) {
    load->keys->parts = load->loading;
    load->scan->run->keys = load->keys;
    bool read = flow_scan(run, load->scan, err);
    load->scan->run->keys = NULL;
    FOR_EACH_READER(reader, load->scan) read = read && lookup_seal(*reader, err);
    return read;
}

bool table_load_review(const struct table_load *load, struct error *err) {
    struct source *source = load->scan->source;
    bool good = table_keys_check(load->keys, err);
    return (source->type->review ? source->type->review(source, good, err) : good) || blame(&load->scan->op, err);
}

static void report_load(const struct scan *scan, const struct table_parts *parts) {
    struct reporter *reporter = scan->run->context.reporter;
    uint32_t read = parts->count - parts->first_added;
    const char *files = read == 1 ? "file" : "files";
    if (parts->is_update)
        report(reporter, REPORT_INFO,
               "table '%s': updated to version %" PRId64 " by reading %" PRIu32 " %s and dropping the rows of %" PRIu32,
               scan->name, parts->version, read, files, parts->dropped_count);
    else
        report(reporter, REPORT_INFO, "table '%s': loaded version %" PRId64 " whole, from %" PRIu32 " %s%s%s",
               scan->name, parts->version, read, files, parts->why_whole ? ", since " : "",
               parts->why_whole ? parts->why_whole : "");
}

void table_load_end(struct table_load *load, bool whole) {
    struct table_parts *loaded = load->loading;
    if (!loaded) return;
    load->loading = NULL;
    if (loaded->is_update) table_parts_end_update(loaded, whole);
    FOR_EACH_READER(reader, load->scan) lookup_end_load(*reader, whole);
    if (whole && load->scan->source->type->list_parts) report_load(load->scan, loaded);
    if (loaded->is_update) return;
    table_parts_free(whole ? load->parts : loaded);
    if (whole) load->parts = loaded;
}
