/* libpq without blocking: every wait ends within a moment of a stop. */
#pragma once

#include "connectors/common/database/database.h"

#include <libpq-fe.h>

/* The first key of weir's advisory locks: "weir" in ASCII. */
#define ADVISORY_KEY "2003134834"
/* Where rows wait for a table that `needs_insert`. */
#define STAGED "pg_temp._weir_staged"

#define TRAIT_SIZE 64

/* Of the table that this transaction writes to. */
struct table_traits {
    bool needs_insert;         /* COPY would skip its rules, or refuse it as a view or for its row-level security. */
    bool has_row_security;     /* That applies to this user. */
    char policies[TRAIT_SIZE]; /* The commands for which a policy lets this user at some rows. */
    bool may_lock, has_locked;
};

struct postgres {
    struct database base;
    const char *url, *password; /* `password` may be NULL. */
    PGconn *connection;
    struct buffer lines, scratch; /* For COPY. */
    bool met_duplicate;           /* The last statement that failed broke a unique index. */
    struct table_traits table;
    char serial_index[TRAIT_SIZE]; /* The unique index on a column that the table numbers itself, if any. */
    bool knows_serial_index;
    const struct target *loading; /* From the start of a load to its end. */
    bool warned_of_lock, warned_of_null;
    enum { FETCH_DUE, FETCH_GIVING, FETCH_ENDED } fetch; /* It has ended when one gives no row. */
};

static inline void result_free(PGresult **result) { PQclear(*result); }
#define AUTO_RESULT CLEANUP(result_free)

/* Of a column of the first row. */
static inline bool result_is_true(const PGresult *result, int column) {
    return PQntuples(result) && *PQgetvalue(result, 0, column) == 't';
}

/* connect.c */
/* Sets `connection`, which the caller closes even after a failure. */
bool postgres_connect(struct postgres *pg, struct error *err);
/* Asks the server to give up the running statement, and waits half a second at most. */
void postgres_cancel(const struct postgres *pg);

/* connection.c */
bool postgres_begin(struct database *db, bool writes, struct error *err);
void postgres_disconnect(struct database *db);
/* NULL on failure. For COPY it returns when the server is ready for rows. */
PGresult *postgres_query(struct postgres *pg, const char *sql, const char *const *values, struct error *err);
/* Starts a query whose rows come one at a time. After the last, `*row` is NULL; the caller clears the others. */
bool postgres_query_by_row(struct postgres *pg, const char *sql, struct error *err);
bool postgres_next_row(struct postgres *pg, PGresult **row, struct error *err);
bool postgres_execute(struct database *db, const char *sql, const char *const *values, struct cells *result,
                      struct error *err);
/*
 * By the simple protocol, which takes several statements. COPY needs it too: by the extended one, a COPY that fails
 * before it has read anything is answered twice, and libpq then takes each answer for that of the next statement.
 */
bool postgres_run_simply(struct postgres *pg, const char *sql, struct error *err);
bool postgres_copy_send(struct postgres *pg, struct str bytes, struct error *err);
bool postgres_copy_finish(struct postgres *pg, struct error *err);

/* failures.c. Each fills `err`, and returns false. */
bool postgres_fail(struct postgres *pg, const PGresult *result, struct error *err);
bool postgres_fail_as_lost(const struct postgres *pg, struct error *err);
bool postgres_fail_to_connect(const struct postgres *pg, struct error *err);

/* traits.c */
bool postgres_examine(struct database *db, const struct target *target, bool replaces, struct error *err);
/* Without a policy, INSERT refuses every row, and the other commands silently find none. */
bool postgres_require_policy(const struct postgres *pg, const struct target *target, const char *command,
                             struct error *err);
/* The columns at `places`, or else the first `count`, as one text that parse_ident() makes an array of. */
const char *postgres_name_list(struct arena *arena, const struct target *target, const size_t *places, size_t count);

/* copy.c */
/* Makes a temporary table, until the commit, with the types that `table` has for these columns. */
bool postgres_create_like(struct database *db, const char *name, const struct target *columns, const char *table,
                          struct error *err);
bool postgres_copy_end(struct database *db, bool abandon, struct error *err);
bool postgres_copy_begin(struct database *db, const struct target *target, struct error *err);
bool postgres_copy_rows(struct database *db, const struct target *target, const struct batch *rows, struct error *err);

/* merge.c */
bool postgres_merge_prepare(struct database *db, const struct target *target, const struct merge_shape *shape,
                            struct error *err);
bool postgres_merge(struct database *db, const struct target *target, const struct merge_round *round,
                    struct selection changes, struct error *err);

/* types.c */
const char *postgres_column_type(struct arena *arena, const struct type *type);
const struct type *postgres_held_type(struct arena *arena, const struct table_column *column, const struct type *given);
bool postgres_describe_table(struct database *db, struct arena *arena, struct table_name table,
                             struct table_column **columns, size_t *count, struct error *err);
bool postgres_describe_query(struct database *db, struct arena *arena, const char *sql, struct result_column **columns,
                             size_t *count, struct error *err);

/* cursor.c */
bool postgres_version(struct database *db, const char *table, uint64_t *version, struct error *err);
bool postgres_read_begin(struct database *db, const char *sql, struct error *err);
bool postgres_read_rows(struct database *db, struct row_slab *slab, struct error *err);
