/* A SQLite file of the user's, which other programs may read and write meanwhile. */
#pragma once

#include "connectors/common/database/database.h"

#include <sqlite3.h>
#include <sys/stat.h>

struct sqlite_file {
    struct database base;
    sqlite3 *handle;
    struct stat opened; /* The file, when `handle` was opened. */
    struct stat locked; /* The file, when a read began. */
    bool is_immutable;  /* During that read, no program that uses SQLite can change it. */
    uint32_t openings;  /* SQLite's data_version starts over with each. */
    int64_t busy_at_us; /* On the steady clock: since when it has waited for a lock. */
    struct backoff busy_backoff;
    sqlite3_stmt *active; /* The statement of the current load or read. */
    bool warned_of_scan;
};

static inline void statement_free(sqlite3_stmt **statement) { (void)sqlite3_finalize(*statement); }
#define AUTO_STATEMENT CLEANUP(statement_free)

/* connection.c */
bool sqlite_begin(struct database *db, bool writes, struct error *err);
/* After a read's last row: fails if the file was overwritten meanwhile. */
bool sqlite_confirm_read(const struct sqlite_file *file, struct error *err);
/* As a dialect's `peek`. */
bool sqlite_peek(struct database *db);
void sqlite_disconnect(struct database *db);
/* Fills `err` from the last call that failed, and returns false. */
bool sqlite_fail(const struct sqlite_file *file, struct error *err);
/* The same after sqlite3_step, where a plain error comes from a value, as when json_extract() is given no JSON. */
bool sqlite_fail_step(const struct sqlite_file *file, struct error *err);
sqlite3_stmt *sqlite_prepare(const struct sqlite_file *file, const char *sql, struct error *err);
/* Finalizes `active`, if there is one. */
void sqlite_end_statement(struct sqlite_file *file);
bool sqlite_execute(struct database *db, const char *sql, const char *const *values, struct cells *result,
                    struct error *err);
bool sqlite_check_deferred(struct database *db, struct error *err);
bool sqlite_version(struct database *db, const char *table, uint64_t *version, struct error *err);

/* values.c */
const char *sqlite_column_type(struct arena *arena, const struct type *type);
/* NULL when the declaration says nothing. */
const struct type *sqlite_declared_type(struct arena *arena, const char *declared);
/* As a column's `stored`: by its affinity, or by its type where that is `enforced`. */
const struct type *sqlite_stored_type(const char *declared, bool enforced);
const struct type *sqlite_held_type(struct arena *arena, const struct table_column *column, const struct type *given);
/* Strings are not copied. Returns SQLite's code. */
int sqlite_bind_value(sqlite3_stmt *statement, int parameter, const struct column *column, uint32_t row);
/* Into a null slot. False when it does not fit. */
bool sqlite_read_value(struct arena *arena, sqlite3_value *value, struct column *column, uint32_t row);

/* write.c */
bool sqlite_describe_table(struct database *db, struct arena *arena, struct table_name table,
                           struct table_column **columns, size_t *count, struct error *err);
bool sqlite_load_begin(struct database *db, const struct target *target, struct error *err);
bool sqlite_load_rows(struct database *db, const struct target *target, const struct batch *rows, struct error *err);
bool sqlite_load_end(struct database *db, bool abandon, struct error *err);
bool sqlite_merge(struct database *db, const struct target *target, const struct merge_round *round,
                  struct selection changes, struct error *err);

/* read.c */
bool sqlite_describe_query(struct database *db, struct arena *arena, const char *sql, struct result_column **columns,
                           size_t *count, struct error *err);
bool sqlite_read_begin(struct database *db, const char *sql, struct error *err);
bool sqlite_read_rows(struct database *db, struct row_slab *slab, struct error *err);
