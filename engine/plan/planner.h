/* The state of binding one file, shared by planner.c (names and steps) and ends.c (sources, tables and sinks). */
#pragma once

#include "engine/plan/plan.h"

/* A source, table or stream. */
struct named {
    struct declaration *declaration;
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
    struct declaration *current; /* The entry that is being bound. */
};

/* A binding for operators that stand under `key` in the file. */
struct step_binding planner_binding(struct planner *planner, const struct node *key);
/* Reads a step's options, if it has a table, and binds it. `step` has everything else set, and `key` names it. */
struct op *planner_bind_step(const struct step_type *type, const struct node *key, struct step_binding step);

/* Each reports its own errors, and returns NULL after one. The first two bind `planner->current`. */
struct op *bind_source(struct planner *planner);
struct sink_op *bind_sink(struct planner *planner);
struct sink_op *bind_rejects_folder(struct planner *planner, const struct node *key, struct op *const *inputs,
                                    size_t input_count);
