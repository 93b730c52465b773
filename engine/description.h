/*
 * The one description of a pipeline, as plain data. `weir explain`, `inspect`, `status` and `export`, the log and the
 * metrics are all rendered from it, in daemon/. Its texts point into the pipeline, so it lasts no longer than the plan
 * that it was made from. Identities and options may hold secrets, which whoever prints them has to redact.
 */
#pragma once

#include "config/options.h"
#include "engine/report.h"
#include "state/checkpoint.h"

struct pipeline;
struct settings;

/* A mapping of options as it was written, and as its option tables parsed it, with their defaults. */
struct bound_options {
    const struct node *node;
    struct option_set sets[2];
};

/* The parsed value, of the C type that config/options.h gives for the option; NULL when there is no such option. */
const void *option_parsed(const struct bound_options *options, const char *name);
/* The options inside an OPT_SECTION. Their `node` is NULL when it was not given. */
struct bound_options option_section(const struct bound_options *options, const char *name);

/* Whether the option was written as this word, in any letter case. */
static inline bool option_is(const struct node *map, const char *name, const char *word) {
    const struct node *node = node_get(map, name);
    return node && node->scalar.text && strcasecmp(node->scalar.text, word) == 0;
}

struct text_list {
    const char **items;
    size_t count;
};

static inline void text_list_add(struct text_list *list, const char *text, struct arena *arena) {
    ARENA_PUSH(arena, list->items, list->count, text);
}

/* An entry of the pipeline file, as the planner read it. Unlike a plan_node, it is known while the plan is unbound. */
struct declaration {
    enum plan_kind kind;
    const struct node *key; /* Its name; for a step, the name of its type. */
    struct bound_options options;
    struct declaration *steps; /* A stream's steps, or a source's watermark. */
    size_t step_count;
    struct text_list inputs; /* The names that it reads. Those of a step after a source without a schema are missing. */

    /* Sources and tables. */
    const struct type *schema;  /* Without hidden columns; NULL until it is known. */
    bool infers_schema;         /* Its columns follow the data. */
    struct str inferred_schema; /* In the source's own encoding. */
};

struct watermark_details {
    const char *column;                            /* NULL unless the step is a watermark. */
    int64_t delay_us, idle_after_us, max_ahead_us; /* The last two are 0 for off. */
    bool ignores_future, per_partition;
    struct text_list
        filtered_readers; /* The steps and sinks for which rows that a later filter removes do not count. */
};

/* What binding has decided about a plan_node. */
struct plan_details {
    struct pos pos;
    struct text_list inputs;   /* Sources and tables by name, and steps by id. */
    const struct type *schema; /* NULL for a source that has none yet, and for a step that keeps its input's columns. */

    /* Sources, tables and sinks. */
    const char *identity;   /* What it reads or writes; NULL or empty when there is nothing to say. */
    const char *local_path; /* What a source or a table reads, if that is on a disk of this machine. */
    const struct declaration *declaration;
    struct text_list unused_columns;
    const char *mode, *delivery;
    bool merges;
    const struct sink *sink;

    /* Steps. */
    struct text_list expressions;  /* As SQL. */
    const char *state, *retention; /* What a stateful step keeps and for how long, in words. */
    struct text_list watermarks;   /* The ids of the watermark steps of which the lowest bounds that state. */
    struct watermark_details watermark;
};

struct description {
    const struct settings *settings;
    struct declaration *declarations; /* Sources, tables, streams and sinks, each kind in the file's order. */
    size_t declaration_count;
    bool is_bound;           /* False while a source has no schema. `nodes` then has only the sources that infer one. */
    struct plan_node *nodes; /* Inputs come before their readers. A table comes once for each reader. */
    size_t node_count;
    bool has_watermark;
    const char *rejects_folder; /* NULL when a sink reads the rejects. */
};

/* Not while the pipeline runs: then its reporter gets the nodes, with their counters, after each batch. */
struct description pipeline_describe(const struct pipeline *pipeline, struct arena *arena);

/* A source, stateful step or sink that a checkpoint knows. */
struct stored_node {
    struct plan_node node;  /* Its kind and id, and the size of a step's state. */
    const char *definition; /* Without secrets. */
    enum { STORED_CURRENT, STORED_EDITED, STORED_REMOVED } status; /* What the pipeline file now says of it. */
    const char *position;             /* A current source's, as lines for a person; otherwise empty. */
    int64_t watermark_us;             /* A step's. */
    int64_t published_id, pending_id; /* A sink's batches, or -1. */
};

struct checkpoint_description {
    const char *id;
    bool sealed;
    struct stored_node *nodes; /* Sources, then steps, then sinks. */
    size_t node_count;
    struct batch_record batches[10]; /* Newest first. */
    size_t batch_count;
};

/* One snapshot of the pipeline's checkpoint. A daemon may be running on it. */
bool pipeline_describe_checkpoint(struct pipeline *pipeline, struct arena *arena, struct checkpoint_description *out,
                                  struct error *err);
