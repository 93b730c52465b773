/* Loads tables into the joins that read them, at first and whenever they have changed. */
#include "engine/run/run.h"

/* Each use of a table is a tree of its own. This is the top of that tree, which a join with a stream reads. */
static const struct op *top_of(const struct op *op) {
    while (op->outputs[0].op->is_table) op = op->outputs[0].op;
    return op;
}

/* A union or a join of tables is filled as a whole, so the unchanged tables beside a changed one start over too. */
static bool offer_neighbours(struct run *run, const struct scan *changed, struct error *err) {
    for (size_t i = 0; i < run->pipeline->table_count; i++) {
        struct scan *table = run->pipeline->tables[i];
        if (!table->loaded || table->offer.has_data || top_of(&table->op) != top_of(&changed->op)) continue;
        scan_close(table);
        if (!scan_open(run, table, err) || !scan_offer(table, err)) return false;
    }
    return true;
}

bool tables_offer(struct run *run, bool *ready, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (!scan_offer(pipeline->tables[i], err)) return false;
    for (size_t i = 0; i < pipeline->table_count; i++)
        if (pipeline->tables[i]->offer.has_data && !offer_neighbours(run, pipeline->tables[i], err)) return false;

    *ready = true;
    for (size_t i = 0; i < pipeline->table_count; i++) {
        const struct scan *table = pipeline->tables[i];
        bool waiting = !table->offer.has_data && (table->offer.unsettled || table->offer.unreachable);
        /* A daemon goes on with the version that it has; a run that will not look again waits for the new one. */
        if (waiting && (!table->loaded || run->options.available_now)) *ready = false;
    }
    return true;
}

bool tables_load(struct run *run, struct error *err) {
    const struct pipeline *pipeline = run->pipeline;
    for (size_t i = 0; i < pipeline->table_count; i++) {
        const struct scan *table = pipeline->tables[i];
        for (const struct op *op = &table->op; table->offer.has_data && op->is_table; op = op->outputs[0].op) {
            struct op_edge reader = op->outputs[0];
            if (reader.op->type->reload) reader.op->type->reload(reader.op, reader.input);
        }
    }
    /* Backwards, so that in a join of two tables the right one is indexed before the left one is looked up in it. */
    for (size_t i = pipeline->table_count; i-- > 0;) {
        struct scan *table = pipeline->tables[i];
        if (table->offer.has_data && !(flow_scan(run, table, err) && learn_from(run, table, err))) return false;
        table->loaded = true;
    }
    return true;
}
