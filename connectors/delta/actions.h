/* The actions of a Delta log, from the two forms that hold them: lines of JSON, and rows of a checkpoint. */
#pragma once

#include "connectors/common/lake/table.h"

/* Throughout, a string that the log lacks is NULL, and such a number is -1. */

struct delta_names {
    const char *const *items;
    size_t count;
};

bool delta_names_have(struct delta_names names, const char *name);
bool delta_names_equal(struct delta_names a, struct delta_names b);

struct delta_protocol {
    int64_t reader_version, writer_version;
    struct delta_names reader_features, writer_features;
};

struct delta_metadata {
    const char *id, *name, *description;
    const char *provider;
    const char *schema; /* JSON. */
    struct delta_names partition_columns;
    struct string_map configuration;
    int64_t created_ms;
    struct string_map format_options;
};

struct delta_txn {
    const char *app_id;
    int64_t version, updated_ms;
};

struct delta_domain {
    const char *name, *configuration;
    bool removed;
};

enum delta_action_kind {
    DELTA_TXN,
    DELTA_ADD,
    DELTA_REMOVE,
    DELTA_METADATA,
    DELTA_PROTOCOL,
    DELTA_DOMAIN,
    DELTA_CDC,
    DELTA_SIDECAR,
    DELTA_COMMIT_INFO,
};

struct delta_action {
    enum delta_action_kind kind;
    union {
        struct lake_file file; /* Of an `add`, `remove`, `cdc` or `sidecar`. */
        struct delta_protocol protocol;
        struct delta_metadata metadata;
        struct delta_txn txn;
        struct delta_domain domain;
        const char *commit_info; /* JSON. */
    };
    bool data_change;           /* Of an `add` or a `remove`. */
    bool has_extended_metadata; /* Of a `remove`: it has its file's size and partition values. */
};

/* A deep copy. */
struct delta_action *delta_action_copy(struct arena *arena, const struct delta_action *action);

/* The action lasts for the call, unless its reader says otherwise. */
typedef bool delta_visitor(void *context, const struct delta_action *action, struct error *err);

/* Zeroed but for `arena`, it is empty. */
struct delta_actions {
    struct arena *arena;
    struct delta_action *items;
    size_t count;
};

/* A deep copy. */
void delta_actions_add(struct delta_actions *list, const struct delta_action *action);
/* Adds the actions of a log file to `out`. Unknown actions and fields are skipped. */
bool delta_actions_from_json(struct str lines, struct delta_actions *out, struct error *err);

/* Column i holds the actions of kind i. A checkpoint that we write has the kinds up to DELTA_DOMAIN. */
const struct type *delta_action_schema(struct arena *arena, enum delta_action_kind last);
struct stats_parsed;
/*
 * Visits the actions of a batch with that schema, in which columns may be NULL, and whose slot 0 is `first_row` of its
 * file. An `add` without `stats` gets them from `parsed`.
 */
bool delta_actions_from_rows(const struct batch *batch, int64_t first_row, struct stats_parsed *parsed,
                             struct arena *arena, delta_visitor *visit, void *context, struct error *err);
