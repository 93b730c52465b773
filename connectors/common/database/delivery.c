#include "connectors/common/database/delivery.h"

#include "connectors/common/database/targets.h"
#include "connectors/common/merge/fitting.h"

/* The most that a merge reduces in memory before it hands that to the database. */
#define ROUND_BYTES ((size_t)32 << 20)

bool attempt_begin(struct database *db, struct error *err) {
    return cancel_is_set(db->context->stopping) ? error_cancelled(err) : database_run(db, "SAVEPOINT attempt", err);
}

bool attempt_end(struct database *db, bool done, bool keep, struct error *err) {
    if (!done && err->kind != ERR_DATA) return false;
    struct error own;
    if (((done && keep) || database_run(db, "ROLLBACK TO attempt", &own)) && database_run(db, "RELEASE attempt", &own))
        return done;
    *err = own;
    return database_fail(db, err);
}

/* Rows of a slab, or changes of a round, on their way to a table. */
struct bisection {
    const struct delivery *delivery;
    const struct target *target;
    const struct merge_round *round;
    const struct row_record *slab;
    const struct batch *rows;
    uint64_t first;
    bool table_takes_writes; /* A write without rows has succeeded, so failures are the rows' fault. */
};

static bool refuse_row(const struct bisection *bisection, uint32_t row, struct error *err) {
    const struct connector_context *context = bisection->delivery->db->context;
    if (bisection->round) return merge_refuse(context, bisection->round, row, err->message, err);
    struct refusal refusal = {bisection->first + row, bisection->slab->provenance, row, .message = err->message};
    return refusals_add_row(context, bisection->slab->rows, row, refusal, err);
}

static bool leave_the_same(const struct merge_round *round, uint32_t a, uint32_t b) {
    for (size_t i = 0; i < round->shape.schema->field_count; i++)
        if (merge_leaves(round, a, i) != merge_leaves(round, b, i)) return false;
    return true;
}

/* Applies each key's earlier changes first, and then these, in groups that leave the same columns unchanged. */
static bool merge_partial(const struct bisection *bisection, struct selection changes, struct error *err) {
    const struct merge_round *round = bisection->round;
    struct database *db = bisection->delivery->db;
    AUTO_ARENA struct arena *arena = arena_new();
    uint32_t *group = ARENA_ARRAY(arena, uint32_t, changes.count), *rest = ARENA_ARRAY(arena, uint32_t, changes.count);
    uint32_t count = 0;
    FOR_EACH_ROW (change, changes)
        if (round->earlier[change] != NO_ROW) group[count++] = round->earlier[change];
    if (count && !merge_partial(bisection, (struct selection){group, count}, err)) return false;
    for (uint32_t rest_count; changes.count; changes = (struct selection){rest, rest_count}) {
        uint32_t first = changes.rows[0];
        count = rest_count = 0;
        FOR_EACH_ROW (change, changes) {
            if (leave_the_same(round, first, change))
                group[count++] = change;
            else
                rest[rest_count++] = change;
        }
        if (!db->dialect->merge(db, bisection->target, round, (struct selection){group, count}, err)) return false;
    }
    return true;
}

static bool write_rows(const struct bisection *bisection, struct selection rows, struct error *err) {
    struct database *db = bisection->delivery->db;
    if (bisection->round && bisection->round->earlier && rows.count) return merge_partial(bisection, rows, err);
    if (bisection->round) return db->dialect->merge(db, bisection->target, bisection->round, rows, err);
    struct batch some = *bisection->rows;
    some.selection = rows;
    return target_load(db, bisection->target, &some, err);
}

static bool try_rows(const struct bisection *bisection, struct selection rows, bool keep, struct error *err) {
    struct database *db = bisection->delivery->db;
    if (!attempt_begin(db, err)) return false;
    bool done =
        write_rows(bisection, rows, err) && (bisection->target->is_temporary || db->dialect->check_deferred(db, err));
    return attempt_end(db, done, keep, err);
}

/* `err` says how the table refused a row. A trigger for whole statements would refuse any, and the batch then waits. */
static bool row_is_to_blame(const struct bisection *bisection, struct error *err) {
    struct error own;
    if (bisection->target->is_temporary || try_rows(bisection, (struct selection){0}, false, &own)) return true;
    *err = own;
    if (err->kind != ERR_DATA) return false;
    err->kind = ERR_TRANSIENT;
    return error_prefix(err, "the table %s fails a write even without any row, so no row is to blame",
                        bisection->target->table);
}

static bool bisect(struct bisection *bisection, struct selection rows, struct error *err) {
    if (try_rows(bisection, rows, true, err)) return true;
    if (err->kind != ERR_DATA || (!bisection->table_takes_writes && !row_is_to_blame(bisection, err))) return false;
    bisection->table_takes_writes = true;
    if (rows.count == 1) return refuse_row(bisection, rows.rows[0], err);
    uint32_t half = rows.count / 2;
    return bisect(bisection, (struct selection){rows.rows, half}, err) &&
           bisect(bisection, (struct selection){rows.rows + half, rows.count - half}, err);
}

bool delivery_load_bisecting(const struct delivery *delivery, const struct target *target,
                             const struct row_record *slab, const struct batch *rows, uint64_t first,
                             struct error *err) {
    struct bisection bisection = {delivery, target, .slab = slab, .rows = rows, .first = first};
    return !rows->selection.count || bisect(&bisection, rows->selection, err);
}

/*
 * Replaces the slab's rows by those that the table takes. `spooled` is as for a merge_filter, and NULL without a merge.
 * A batch may be read several times, and its rows must count towards `max_rejects` only once.
 */
static bool fit_slab(const void *context, struct arena *arena, struct row_record *slab, const struct type *spooled,
                     uint64_t first, struct error *err) {
    const struct delivery *delivery = context;
    const char **faults;
    struct batch rows = *slab->rows;
    rows.schema = delivery->shape.schema;
    slab->rows = spooled ? merge_fit_rows(delivery->fit, arena, slab->rows, spooled, &faults)
                         : fit_rows(delivery->fit, arena, slab->rows, NULL, &faults);
    if (first < *delivery->fitted_count) return true;
    *delivery->fitted_count = first + rows.size;
    FOR_EACH_ROW (row, rows.selection) {
        struct refusal refusal = {first + row, slab->provenance, row, .message = faults[row], .is_drift = true};
        if (faults[row] && !refusals_add_row(delivery->db->context, &rows, row, refusal, err)) return false;
    }
    return true;
}

struct walk {
    const struct delivery *delivery;
    slab_visitor *visit;
    void *context;
    struct arena *arena;
    uint64_t first;
};

static bool visit_record(void *context, struct str record, struct error *err) {
    struct walk *walk = context;
    if (cancel_is_set(walk->delivery->db->context->stopping)) return error_cancelled(err);
    arena_reset(walk->arena);
    struct row_record slab = row_record_read(walk->arena, walk->delivery->shape.schema, record);
    bool visited = (!walk->delivery->fit || fit_slab(walk->delivery, walk->arena, &slab, NULL, walk->first, err)) &&
                   walk->visit(walk->context, walk->arena, &slab, walk->first, err);
    walk->first += slab.rows->size;
    return visited;
}

bool delivery_visit(const struct delivery *delivery, slab_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct walk walk = {delivery, visit, context, arena};
    return spool_read(delivery->spool, delivery->marker, delivery->receipt, visit_record, &walk, err);
}

static bool stream_slab(void *context, struct arena *arena, const struct row_record *slab, uint64_t first,
                        struct error *err) {
    (void)arena;
    (void)first;
    const struct bisection *whole = context;
    return whole->delivery->db->dialect->load_rows(whole->delivery->db, whole->target, slab->rows, err);
}

bool delivery_load_whole(const struct delivery *delivery, const struct target *target, struct error *err) {
    struct database *db = delivery->db;
    if (!db->dialect->load_begin(db, target, err)) return false;
    bool loaded = delivery_visit(delivery, stream_slab, &(struct bisection){delivery, target}, err);
    return db->dialect->load_end(db, !loaded, err) && loaded;
}

static bool bisect_slab(void *context, struct arena *arena, const struct row_record *slab, uint64_t first,
                        struct error *err) {
    (void)arena;
    const struct bisection *whole = context;
    return delivery_load_bisecting(whole->delivery, whole->target, slab, slab->rows, first, err);
}

bool deliver_rows(const struct delivery *delivery, const struct target *target, struct error *err) {
    struct database *db = delivery->db;
    if (!attempt_begin(db, err)) return false;
    if (attempt_end(db, delivery_load_whole(delivery, target, err) && db->dialect->check_deferred(db, err), true, err))
        return true;
    return err->kind == ERR_DATA && delivery_visit(delivery, bisect_slab, &(struct bisection){delivery, target}, err);
}

static bool bisect_round(void *context, const struct merge_round *round, struct error *err) {
    struct bisection *bisection = context;
    bisection->round = round;
    return bisect(bisection, round->changes->selection, err);
}

bool deliver_changes(const struct delivery *delivery, const struct target *target, const struct merge_shape *shape,
                     struct error *err) {
    struct database *db = delivery->db;
    if (db->dialect->merge_prepare && !db->dialect->merge_prepare(db, target, shape, err)) return false;
    struct merge_filter filter = {delivery->held, fit_slab, delivery};
    struct merge_reading reading = {delivery->spool, delivery->marker, delivery->receipt,
                                    ROUND_BYTES,     db->zone,         delivery->fit ? &filter : NULL};
    return merge_read(&reading, bisect_round, &(struct bisection){delivery, target}, err);
}
