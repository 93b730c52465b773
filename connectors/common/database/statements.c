/*
 * Runs the user's statements over the table `batch`. They may count on seeing a batch once and whole, so the search
 * for bad rows undoes every trial, and the statements then run for good over all the other rows together.
 */
#include "connectors/common/database/delivery.h"
#include "connectors/common/database/sql_text.h"
#include "connectors/common/database/targets.h"
#include "core/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#define NUMBERED "_weir_rows"
#define NUMBER "_weir_number"

struct bad_row {
    uint64_t number;
    const char *message;
};

struct search {
    const struct delivery *delivery;
    struct database *db;
    struct statements statements;
    struct arena *arena;
    struct target batch, numbered;
    const char *fill_sql;
    uint64_t row_count;
    struct bad_row *bad_rows;
    size_t bad_row_count, refused_count;
};

static bool run_statements(const struct search *search, struct error *err) {
    AUTO_FREE char *batch_id = mem_printf("%" PRId64, search->delivery->marker.batch_id);
    for (size_t i = 0; i < search->statements.count; i++) {
        const struct statement *statement = &search->statements.items[i];
        const char *values[] = {statement->takes_batch_id ? batch_id : NULL, NULL};
        if (!search->db->dialect->execute(search->db, statement->sql, values, NULL, err))
            return error_prefix(err, "the statement on line %d", statement->pos.line);
    }
    return search->db->dialect->check_deferred(search->db, err);
}

static bool run_on_range(const struct search *search, const char *sql, uint64_t from, uint64_t to, struct error *err) {
    AUTO_FREE char *low = mem_printf("%" PRIu64, from), *high = mem_printf("%" PRIu64, to);
    return search->db->dialect->execute(search->db, sql, (const char *[]){low, high, NULL}, NULL, err);
}

/* Runs the statements over the rows from `from` up to `to`, less the bad rows found so far. */
static bool try_range(const struct search *search, uint64_t from, uint64_t to, bool keep, struct error *err) {
    return attempt_begin(search->db, err) &&
           attempt_end(search->db, run_on_range(search, search->fill_sql, from, to, err) && run_statements(search, err),
                       keep, err);
}

static bool add_bad_row(struct search *search, uint64_t number, const char *message, struct error *err) {
    ARENA_PUSH(search->arena, search->bad_rows, search->bad_row_count,
               (struct bad_row){number, arena_strdup(search->arena, message)});
    return run_on_range(search, "DELETE FROM " NUMBERED " WHERE " NUMBER " >= $1 AND " NUMBER " < $2", number,
                        number + 1, err);
}

/* Takes out rows until the statements succeed on the range. */
static bool clear_range(struct search *search, uint64_t from, uint64_t to, struct error *err) {
    if (try_range(search, from, to, false, err)) return true;
    if (err->kind != ERR_DATA) return false;
    if (to - from == 1) return add_bad_row(search, from, err->message, err);
    uint64_t good = from + (to - from) / 2;
    size_t known = search->bad_row_count;
    struct error fault = *err;
    if (!clear_range(search, from, good, err) || !clear_range(search, good, to, err)) return false;

    /* Rows that succeed apart can fail together, as two with one key do. The later row is then refused. */
    while (good < to) {
        if (search->bad_row_count > known) {
            if (try_range(search, from, to, false, err)) return true;
            if (err->kind != ERR_DATA) return false;
            fault = *err;
        }
        uint64_t bad = to;
        while (bad - good > 1) {
            uint64_t middle = good + (bad - good) / 2;
            if (try_range(search, from, middle, false, err)) {
                good = middle;
            } else {
                if (err->kind != ERR_DATA) return false;
                fault = *err;
                bad = middle;
            }
        }
        if (!add_bad_row(search, good++, fault.message, err)) return false;
    }
    return true;
}

static bool load_numbered(void *context, struct arena *arena, const struct row_record *slab, uint64_t first,
                          struct error *err) {
    struct search *search = context;
    struct batch *rows = batch_reshape(arena, slab->rows, search->numbered.schema);
    size_t last = rows->schema->field_count - 1;
    for (size_t i = 0; i < last; i++) rows->columns[i] = slab->rows->columns[i];
    rows->columns[last] = column_new(arena, type_of(TYPE_BIGINT), rows->size);
    for (uint32_t row = 0; row < rows->size; row++) column_set_i64(rows->columns[last], row, (int64_t)(first + row));
    search->row_count = first + rows->size;
    return delivery_load_bisecting(search->delivery, &search->numbered, slab, rows, first, err);
}

static bool make_numbered(struct search *search, struct error *err) {
    const struct type *schema = search->delivery->held;
    struct field *fields = ARENA_ARRAY(search->arena, struct field, schema->field_count + 1);
    memcpy(fields, schema->fields, schema->field_count * sizeof(*fields));
    fields[schema->field_count] = (struct field){NUMBER, type_of(TYPE_BIGINT)};
    search->fill_sql = arena_printf(search->arena,
                                    "INSERT INTO batch SELECT %s FROM " NUMBERED " WHERE " NUMBER " >= $1 AND " NUMBER
                                    " < $2 ORDER BY " NUMBER,
                                    sql_column_list(search->arena, &search->batch));
    return target_make_temporary(search->db, search->arena, NUMBERED,
                                 type_struct(search->arena, fields, schema->field_count + 1), &search->numbered, err) &&
           delivery_visit(search->delivery, load_numbered, search, err) &&
           database_run(search->db, "CREATE INDEX _weir_numbers ON " NUMBERED " (" NUMBER ")", err);
}

static int compare_bad_rows(const void *a, const void *b) {
    const struct bad_row *left = a, *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

static bool refuse_bad_rows(void *context, struct arena *arena, const struct row_record *slab, uint64_t first,
                            struct error *err) {
    (void)arena;
    struct search *search = context;
    for (; search->refused_count < search->bad_row_count; search->refused_count++) {
        const struct bad_row *bad_row = &search->bad_rows[search->refused_count];
        if (bad_row->number >= first + slab->rows->size) break;
        uint32_t row = (uint32_t)(bad_row->number - first);
        struct refusal refusal = {bad_row->number, slab->provenance, row, .message = bad_row->message};
        if (!refusals_add_row(search->db->context, slab->rows, row, refusal, err)) return false;
    }
    return true;
}

/* `err` says how the whole batch failed. */
static bool run_without_bad_rows(struct search *search, struct error *err) {
    struct error whole = *err;
    if (!make_numbered(search, err)) return false;
    if (!try_range(search, 0, 0, false, err)) {
        if (err->kind != ERR_DATA) return false;
        if (!search->row_count || strcmp(err->message, whole.message) == 0)
            return error_prefix(err, "`sql` fails even without any row, so no row is to blame");
    }
    if (!clear_range(search, 0, search->row_count, err)) return false;
    if (search->bad_row_count) {
        qsort(search->bad_rows, search->bad_row_count, sizeof(struct bad_row), compare_bad_rows);
        if (!delivery_visit(search->delivery, refuse_bad_rows, search, err)) return false;
    }
    return (search->bad_row_count >= search->row_count || try_range(search, 0, search->row_count, true, err)) &&
           database_run(search->db, "DROP TABLE " NUMBERED, err);
}

bool deliver_to_statements(const struct delivery *delivery, struct statements statements, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct database *db = delivery->db;
    struct search search = {delivery, db, statements, arena};
    if (!target_make_temporary(db, arena, "batch", delivery->held, &search.batch, err) || !attempt_begin(db, err))
        return false;
    bool done = delivery_load_whole(delivery, &search.batch, err) && run_statements(&search, err);
    if (!attempt_end(db, done, true, err) && !(err->kind == ERR_DATA && run_without_bad_rows(&search, err)))
        return false;
    return database_run(db, "DROP TABLE batch", err);
}
