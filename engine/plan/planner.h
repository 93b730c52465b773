/* The state of binding one file, shared by planner.c (names and steps) and ends.c (sources, tables and sinks). */
#pragma once

#include "engine/plan/plan.h"

enum named_kind { NAMED_SOURCE, NAMED_TABLE, NAMED_STREAM };

struct named {
    enum named_kind kind;
    const struct node *key, *node;
    bool binding, bound, used;
    struct op *op; /* NULL when binding has failed; its reason is reported once. */
};

struct planner {
    struct pipeline *pipeline;
    const struct connector_list *connectors;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct named *names;
    size_t name_count;
    size_t depth, step_count;
};

/* A binding for operators that stand under `key` in the file. */
struct step_binding planner_binding(struct planner *planner, const struct node *key);
/* Reads a step's options, if it has a table, and binds it. `step` has everything else set. */
struct op *planner_bind_step(const struct step_type *type, struct step_binding step);

/* Each reports its own errors, and returns NULL after one. */
struct op *bind_source(struct planner *planner, const struct named *named);
struct sink_op *bind_sink(struct planner *planner, const struct node_entry *entry);
struct sink_op *bind_rejects_folder(struct planner *planner, const struct node *key, struct op *const *inputs,
                                    size_t input_count);
