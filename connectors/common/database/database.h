/*
 * A connection to a SQL database, and what differs between products. One thread uses it at a time.
 *
 * ERR_DATA means that a row was at fault, and that the transaction can go on after a rollback to a savepoint. After
 * any other failure, disconnect, which also rolls back.
 */
#pragma once

#include "connectors/common/merge/merge.h"
#include "core/text/sql_quoting.h"

/* What every product's sink and table take. A product's own options start with these, and say where the database is. */
struct database_options {
    struct snippet table;
    const struct merge_options *merge; /* These three are a sink's. */
    bool merge_schema;
    const struct node *sql;
    struct snippet query, schema; /* These three are a table's. */
    int64_t refresh_us;           /* The least time between two checks for changes. */
};

struct database {
    const struct dialect *dialect;
    const struct time_zone *zone;
    const struct connector_context *context; /* Set while its sink or table is open. */
    const char *path;                        /* Its file; NULL for a server. */
    bool writes_by_users_sql;                /* A sink with `sql`, in place of `table`. */
};

struct table_name {
    const char *schema, *name; /* `schema` may be NULL. */
    const char *sql;           /* Both, quoted. */
};

/* Sets of types, with the bit 1 << id for each. */
#define TYPES_OF_TIMES (1U << TYPE_DATE | 1U << TYPE_TIMESTAMP | 1U << TYPE_TIMESTAMP_NTZ)
#define TYPES_NESTED (1U << TYPE_ARRAY | 1U << TYPE_MAP | 1U << TYPE_STRUCT)

/* How a column wants its values spelled. */
struct column_form {
    bool is_array;       /* Otherwise a nested value is written as JSON. */
    bool holds_instants; /* It, or each of its elements, would read a time without a zone in the server's. */
};

struct table_column {
    const char *name, *type; /* `type` is in the database's words. */
    unsigned refused_types;  /* The set of types whose every value the column refuses. */
    bool required;           /* It takes no null, and nothing fills it in. */
    struct column_form form;
    const struct type *stored; /* What it turns values into, if that can change a number or a time; or NULL. */
};

/* Where rows of `schema` go. Names are quoted. */
struct target {
    const char *table;
    const struct type *schema;
    const char **columns;
    struct column_form *forms;
    bool is_temporary;
};

/* A column of a query. */
struct result_column {
    const char *name;
    const struct type *type; /* The nearest to its own. */
    bool needs_json;         /* To be read as a nested type, it has to go through to_json(). */
};

/* A small result, as text, row after row. A null is NULL. */
struct cells {
    struct arena *arena;
    const char **items;
    size_t count;
};

struct row_slab;

struct dialect {
    enum sql_syntax syntax;
    bool has_schemas;               /* A table's name may have one before a dot. */
    bool has_rights;                /* It has users with privileges. */
    size_t longest_name;            /* In bytes. */
    bool floats_are_digits;         /* As in `struct exactness`. */
    const char *widest_number;      /* Optional: a type to which ALTER TABLE can change any numeric column. */
    const char *may_alter_sql;      /* Optional: has a row if this user may add columns to the table $1. */
    const char *creation_sql;       /* Optional: keeps two sinks from creating or widening one table at once. */
    const char *replaceable_clause; /* Optional: of an ALTER TABLE that a new table needs for its rows to be deleted. */
    /* The length of the quoted text, name or comment at `at`, or 0; SIZE_MAX if it has no end. */
    size_t (*quoted_length)(const char *at);
    /* Optional: whether the semicolon that ends `sql` ends a statement. */
    bool (*is_complete)(const char *sql);
    const char *(*column_type)(struct arena *arena, const struct type *type);
    /* Optional: as in `struct target_rules`. */
    bool (*takes_name)(const char *name, bool is_nested);
    /* The type that a value of type `given` must fit for the column to keep it unchanged; `given` if all are kept. */
    const struct type *(*held_type)(struct arena *arena, const struct table_column *column, const struct type *given);

    /* Connects if need be, and starts a transaction. */
    bool (*begin)(struct database *db, bool writes, struct error *err);
    /* Optional, for a database on this machine: connects without a write, for `describe_table`. False if it cannot. */
    bool (*peek)(struct database *db);
    /* For a server, while connected: which it is, and which database on it, without secrets. */
    const char *(*describe_connection)(const struct database *db, struct arena *arena);
    void (*disconnect)(struct database *db);
    /* One statement. `values`, which ends with NULL, are its $1, $2 and so on. It and `result` may be NULL. */
    bool (*execute)(struct database *db, const char *sql, const char *const *values, struct cells *result,
                    struct error *err);
    /* No columns when there is no such table. */
    bool (*describe_table)(struct database *db, struct arena *arena, struct table_name table,
                           struct table_column **columns, size_t *count, struct error *err);

    /* Optional: once in a transaction, before the sink's table is written to. `replaces` if it is emptied first. */
    bool (*examine)(struct database *db, const struct target *target, bool replaces, struct error *err);

    /* After a load has begun, its end is always called; when `abandon` is set, that leaves `err` alone. */
    bool (*load_begin)(struct database *db, const struct target *target, struct error *err);
    bool (*load_rows)(struct database *db, const struct target *target, const struct batch *rows, struct error *err);
    bool (*load_end)(struct database *db, bool abandon, struct error *err);
    /* Optional: once in a transaction, before any `merge`. */
    bool (*merge_prepare)(struct database *db, const struct target *target, const struct merge_shape *shape,
                          struct error *err);
    /* The changes have different keys, and all leave the same columns as they were. */
    bool (*merge)(struct database *db, const struct target *target, const struct merge_round *round,
                  struct selection changes, struct error *err);
    /* Fails now what a deferred constraint would fail at the commit. None may be deferred again until a rollback. */
    bool (*check_deferred)(struct database *db, struct error *err);

    /* Outside a transaction: a number that changes whenever the rows may have. `table` is quoted; NULL for a query. */
    bool (*version)(struct database *db, const char *table, uint64_t *version, struct error *err);
    bool (*describe_query)(struct database *db, struct arena *arena, const char *sql, struct result_column **columns,
                           size_t *count, struct error *err);
    bool (*read_begin)(struct database *db, const char *sql, struct error *err);
    /* Adds rows while the slab has room; none at the end. */
    bool (*read_rows)(struct database *db, struct row_slab *slab, struct error *err);
};

/* For messages, while connected. */
static inline const char *database_name(const struct database *db, struct arena *arena) {
    return db->path ? db->path : db->dialect->describe_connection(db, arena);
}

static inline bool database_run(struct database *db, const char *sql, struct error *err) {
    return db->dialect->execute(db, sql, NULL, NULL, err);
}

/* Outside the search for bad rows, a fault in the data is one that a person has to mend. Returns false. */
static inline bool database_fail(struct database *db, struct error *err) {
    db->dialect->disconnect(db);
    if (err->kind == ERR_DATA) err->kind = ERR_FATAL;
    return false;
}
