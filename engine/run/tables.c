/*
 * Loads tables into the joins that read them, at the start and whenever they change. A new version replaces the old one
 * only when all of it has been read, so no row is ever joined with part of a table. While a new version cannot be read,
 * the joins keep the last good one. table_load.c does the reading.
 *
 * Tables may be combined by unions and joins before a stream is joined with them. Such a tree is loaded as a whole.
 */
#include "engine/run/table_load.h"

/* A slow load that fails twice is not tried for every batch, but after PAUSE_FACTOR times as long as it took. */
#define SLOW_TRY_US (250 * US_PER_MS)
#define PAUSE_FACTOR 10
#define LONGEST_PAUSE_US (60 * US_PER_SECOND)
/* The shortest pause for a table that has never been loaded. */
#define SHORTEST_PAUSE_US US_PER_SECOND
#define LOOK_GAP_US (100 * US_PER_MS)

struct table_status {
    struct scan *scan;
    struct table_load *load;
    struct lookup_group *joins; /* The same for all. */
    const struct op *top;       /* The root of its tree, which a join with a stream reads. */
    bool has_version;           /* That join holds a complete version. */
    bool has_failed;            /* The last attempt to ask or load it failed. */
    int64_t next_try_us;        /* On the steady clock. */
    struct error failure;       /* Why the latest version cannot be read; otherwise its message is empty. */
};

#define FOR_EACH_TABLE(table, run)                                                                                     \
    for (struct table_status * (table) = (run)->tables; (table) != (run)->tables + (run)->pipeline->plan->table_count; \
         (table)++)
#define FOR_EACH_IN_TREE(table, run, tree_top)                                                                         \
    FOR_EACH_TABLE(table, run)                                                                                         \
    if ((table)->top == (tree_top))

static void list_tables(struct run *run) {
    run->tables = ARENA_ARRAY(run->arena, struct table_status, run->plan->table_count + 1);
    struct lookup_group *joins = ARENA_NEW(run->arena, struct lookup_group);
    *joins = (struct lookup_group){{run->pipeline->settings.checkpoint, run_cancelled(run)},
                                   .has_keyed_state = run->plan->stateful_count > 0};
    FOR_EACH_TABLE(table, run) {
        table->scan = run->plan->tables[table - run->tables];
        table->joins = joins;
        table->load = table_load_new(table->scan, joins, run->arena);
        for (table->top = &table->scan->op; table->top->outputs[0].op->is_table;)
            table->top = table->top->outputs[0].op;
    }
}

static bool starts_tree(const struct run *run, const struct table_status *table) {
    const struct table_status *first = run->tables;
    while (first->top != table->top) first++;
    return first == table;
}

static bool can_be_waited_out(const struct error *err) { return err->kind != ERR_CANCELLED && err->kind != ERR_CONFIG; }

/* Records a table's failure, warns if it is new, and lets the run go on. False when the run has to end with it. */
static bool tolerate(struct run *run, struct table_status *table, const struct error *err) {
    if (!can_be_waited_out(err) || (!table->has_version && run->options.available_now)) return false;
    if (strcmp(table->failure.message, err->message) != 0)
        report(run->options.reporter, REPORT_WARNING, "%s; %s", err->message,
               table->has_version ? "until then, joins use its last good version" : "the pipeline waits until then");
    table->failure = *err;
    return true;
}

/* The same after a connector's call has failed: the table is closed, to be opened again after a pause. */
static bool tolerate_failure(struct run *run, struct table_status *table, int64_t started_us, const struct error *err) {
    int64_t now_us = clock_steady_us(), spent_us = now_us - started_us;
    int64_t pause_us =
        spent_us < SLOW_TRY_US || !table->has_failed ? 0 : MIN(PAUSE_FACTOR * spent_us, LONGEST_PAUSE_US);
    table->next_try_us = now_us + MAX(pause_us, table->has_version ? 0 : SHORTEST_PAUSE_US);
    table->has_failed = true;
    scan_close(table->scan);
    table->scan->run->offer = (struct offer){0};
    return tolerate(run, table, err);
}

/* Asks a table for its offer. A table that is pausing after a failure stays closed. */
static bool ask(struct run *run, struct table_status *table, struct error *err) {
    struct scan *scan = table->scan;
    int64_t started_us = clock_steady_us();
    if (!scan->run->opened && started_us < table->next_try_us) return true;
    if (!((scan->run->opened || scan_open(run, scan, err)) && scan_offer(scan, false, err)))
        return tolerate_failure(run, table, started_us, err);
    if (!scan->run->offer.unreadable) return true;
    table->has_failed = false;
    error_set(err, ERR_FATAL, "%s", scan->run->offer.unreadable);
    blame(&scan->op, err);
    return tolerate(run, table, err);
}

struct tree_offer {
    bool has_changed, is_unreadable, is_not_ready;
};

static struct tree_offer offer_of(const struct run *run, const struct op *top) {
    struct tree_offer tree = {0};
    FOR_EACH_IN_TREE(table, run, top) {
        const struct offer *offer = &table->scan->run->offer;
        tree.has_changed |= offer->has_data;
        tree.is_unreadable |= !table->scan->run->opened || offer->unreadable;
        tree.is_not_ready |= !offer->has_data && !offer->unreadable && (offer->not_ready || offer->unreachable);
    }
    return tree;
}

/* A tree is loaded as a whole, so if one table has changed, the others are reopened to offer their rows again. */
static bool ask_tree(struct run *run, const struct op *top, struct tree_offer *tree, struct error *err) {
    FOR_EACH_IN_TREE(table, run, top) {
        if (!ask(run, table, err)) return false;
    }
    *tree = offer_of(run, top);
    if (!tree->has_changed || tree->is_unreadable || tree->is_not_ready) return true;
    FOR_EACH_IN_TREE(table, run, top) {
        if (table->scan->run->offer.has_data || !table->scan->run->loaded) continue;
        scan_close(table->scan);
        if (!ask(run, table, err)) return false;
    }
    *tree = offer_of(run, top);
    return true;
}

static void show_if_waiting(struct run *run) {
    FOR_EACH_TABLE(table, run) {
        if (!table->has_version && table->failure.message[0]) progress_phase(run, PHASE_UNREACHABLE);
    }
}

static void note_read(struct run *run, const struct op *top) {
    FOR_EACH_IN_TREE(table, run, top) {
        if (table->failure.message[0])
            report(run->options.reporter, REPORT_INFO, "table '%s' is whole again", table->scan->name);
        table->failure.message[0] = '\0';
        table->has_failed = false;
        table->has_version = table->scan->run->loaded = true;
    }
}

bool tables_offer(struct run *run, bool *ready, struct error *err) {
    if (!run->tables) list_tables(run);
    show_if_waiting(run);
    *ready = true;
    FOR_EACH_TABLE(first, run) {
        if (!starts_tree(run, first)) continue;
        struct tree_offer tree;
        if (!ask_tree(run, first->top, &tree, err)) return false;
        if (!tree.is_unreadable && !tree.is_not_ready) {
            if (!tree.has_changed) note_read(run, first->top);
            continue;
        }
        FOR_EACH_IN_TREE(table, run, first->top) table->scan->run->offer.has_data = false;
        /* A daemon goes on with the old version. A finite run has no later batch, so it waits for the new one. */
        if (!first->has_version || (!tree.is_unreadable && run->options.available_now)) *ready = false;
    }
    show_if_waiting(run);
    return true;
}

static void end_tree(const struct run *run, const struct op *top, bool whole) {
    FOR_EACH_IN_TREE(table, run, top) {
        table_load_end(table->load, whole);
        if (!whole) scan_close(table->scan);
    }
}

static bool load_tree(struct run *run, const struct op *top, struct error *err) {
    int64_t started_us = clock_steady_us();
    FOR_EACH_IN_TREE(table, run, top) {
        if (table_load_begin(table->load, err)) continue;
        end_tree(run, top, false);
        return tolerate_failure(run, table, started_us, err);
    }
    /* Backwards, so that in a join of two tables the right one is indexed before the left one is looked up in it. */
    for (size_t i = run->plan->table_count; i-- > 0;) {
        struct table_status *table = &run->tables[i];
        if (table->top != top || !table->scan->run->offer.has_data) continue;
        bool read = table_load_read(table->load, run, err);
        if (!read || !table_load_review(table->load, err)) {
            end_tree(run, top, false);
            return (read || run->batch.input_failed) && tolerate_failure(run, table, started_us, err);
        }
        if (!infer_schema(run, table->scan, err)) return false;
    }
    end_tree(run, top, true);
    note_read(run, top);
    return true;
}

static bool has_rejected(const struct run *run) {
    for (size_t i = 0; i < REJECT_REASONS; i++)
        if (run->batch.rejected[i]) return true;
    return false;
}

/* Waits for a table that has no version yet. The batch has read nothing so far, so a stop may abandon it. */
static bool wait_for_offers(struct run *run, struct error *err) {
    bool mid_batch = run->pipeline->stop.mid_batch;
    pipeline_set_mid_batch(run->pipeline, false);
    progress_busy(run, false);
    show_if_waiting(run);
    for (bool ready = false; !ready;) {
        if (!run_sleep(run, LOOK_GAP_US)) return error_cancelled(err);
        if (!tables_offer(run, &ready, err)) return false;
    }
    pipeline_set_mid_batch(run->pipeline, mid_batch);
    progress_busy(run, true);
    progress_phase(run, PHASE_FLOWING);
    batch_read_clock(run);
    return true;
}

bool tables_load(struct run *run, struct error *err) {
    if (run->plan->table_count && !lookup_group_fit(run->tables->joins, err)) return false;
    for (;;) {
        const struct table_status *lacking = NULL;
        FOR_EACH_TABLE(table, run) {
            if (starts_tree(run, table) && offer_of(run, table->top).has_changed && !load_tree(run, table->top, err))
                return false;
        }
        FOR_EACH_TABLE(table, run) {
            if (!table->has_version && table->failure.message[0]) lacking = table;
        }
        if (!lacking) return true;
        /*
         * The failed load has left rejects in this batch, and another attempt would repeat them, so the run starts
         * over.
         */
        if (has_rejected(run)) return error_set(err, ERR_TRANSIENT, "%s", lacking->failure.message);
        if (!wait_for_offers(run, err)) return false;
    }
}

bool tables_save(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->table_count; i++) {
        const struct scan *scan = run->plan->tables[i];
        if (scan->run->opened && scan->source->type->save && !scan->source->type->save(scan->source, err))
            return blame(&scan->op, err);
    }
    return true;
}

bool table_await(struct run *run, struct scan *scan, struct arena *arena, struct error *err) {
    if (!scan->op.is_table || run->options.available_now || !can_be_waited_out(err)) return false;
    const char *name = arena_printf(arena, "table '%s': ", scan->name);
    size_t named = strncmp(err->message, name, strlen(name)) == 0 ? strlen(name) : 0;
    const char *reason = arena_strdup(arena, err->message + named);
    scan_close(scan);
    if (!scan_open(run, scan, err)) return false;
    scan->run->offer = (struct offer){.unreadable = reason, .retry_us = SHORTEST_PAUSE_US};
    return true;
}
