/* libpq without blocking: every wait ends within a moment of the pipeline being told to stop. */
#pragma once

#include "connectors/database/database.h"

#include <libpq-fe.h>

/* The first key of weir's advisory locks: "weir" in ASCII. */
#define ADVISORY_KEY "2003134834"

struct postgres {
    struct database base;
    const char *url, *password; /* `password` may be NULL. */
    PGconn *connection;
    struct buffer lines, scratch; /* For COPY. */
    bool met_duplicate;           /* The last statement that failed broke a unique index. */
    bool may_lock, has_locked;    /* The table of this transaction's merge. */
    bool warned_of_lock;
};

static inline void result_free(PGresult **result) { PQclear(*result); }
#define AUTO_RESULT CLEANUP(result_free)

/* Of a column of the first row. */
static inline bool result_is_true(const PGresult *result, int column) {
    return PQntuples(result) && *PQgetvalue(result, 0, column) == 't';
}

/* connection.c */
bool postgres_begin(struct database *db, bool writes, struct error *err);
void postgres_disconnect(struct database *db);
/* NULL on failure. For COPY it returns when the server is ready for rows. */
PGresult *postgres_query(struct postgres *pg, const char *sql, const char *const *values, struct error *err);
bool postgres_execute(struct database *db, const char *sql, const char *const *values, struct cells *result,
                      struct error *err);
bool postgres_copy_send(struct postgres *pg, struct str bytes, struct error *err);
bool postgres_copy_end(struct database *db, bool abandon, struct error *err);

/* copy.c */
bool postgres_copy_begin(struct database *db, const struct target *target, struct error *err);
bool postgres_copy_rows(struct database *db, const struct target *target, const struct batch *rows, struct error *err);

/* merge.c */
bool postgres_merge_prepare(struct database *db, const struct target *target, const struct merge_shape *shape,
                            struct error *err);
bool postgres_merge(struct database *db, const struct target *target, const struct merge_round *round,
                    struct selection changes, struct error *err);

/* types.c */
const char *postgres_column_type(struct arena *arena, const struct type *type);
bool postgres_describe_table(struct database *db, struct arena *arena, struct table_name table,
                             struct table_column **columns, size_t *count, struct error *err);
bool postgres_describe_query(struct database *db, struct arena *arena, const char *sql, struct result_column **columns,
                             size_t *count, struct error *err);

/* cursor.c */
bool postgres_read_begin(struct database *db, const char *sql, struct error *err);
bool postgres_read_rows(struct database *db, struct arena *arena, struct column *const *columns,
                        const char *const *names, size_t count, uint32_t *rows, struct error *err);
