/* A pipeline file, bound: its settings and its graph of operators. engine/run/ runs it. */
#pragma once

#include "engine/description.h"
#include "engine/operators/watermark.h"
#include "engine/pipeline.h"

enum trigger { TRIGGER_DEFAULT, TRIGGER_AT_ONCE, TRIGGER_INTERVAL, TRIGGER_AVAILABLE_NOW, TRIGGER_REAL_TIME };
enum on_error { ON_ERROR_REJECT, ON_ERROR_FAIL };
enum late_rows { LATE_ROWS_KEEP, LATE_ROWS_DROP };

/* How many of a batch's rows may be so. */
struct row_limit {
    int64_t count; /* -1 when the limit is a share. */
    double share;
};

struct settings {
    const char *name, *checkpoint;
    bool enabled;
    enum trigger trigger;
    int64_t interval_us, checkpoint_interval_us;
    const struct time_zone *zone;
    enum on_error on_error;
    struct row_limit max_rejects, max_late;
    struct pos max_late_pos;
    enum late_rows late_rows;
    int64_t rejects_limit, memory_limit, disk_reserve;
    bool has_memory_limit; /* The file states it. Otherwise the daemon may give the budget less. */
    const struct node *sources, *tables, *streams, *sinks; /* Mappings of names, or NULL. */
};

/* Where the rows of a source or a table enter. Each use of a table has its own. */
struct scan {
    struct op op;
    const char *name;
    struct source *source;
    struct scan_run *run; /* NULL unless the pipeline is running. */
};

static inline bool scan_lacks_schema(const struct scan *scan) { return !scan->source->schema || scan->source->samples; }

/* Where rows leave for a sink. */
struct sink_op {
    struct op op;
    const char *name;
    struct sink *sink;
    const struct type *sink_schema;
    bool adds_batch_id;
    struct twins *twins;  /* NULL unless the data has brought a column whose name another has. */
    struct sink_run *run; /* NULL unless the pipeline is running. */
};

/* A stateful step, and what its watermark is made of. */
struct stateful {
    struct op *op;
    struct watermark_group *group;
    bool direct;             /* A watermark reaches it through stateless steps alone. */
    struct stateful **feeds; /* The nearest stateful steps upstream that a watermark reaches. */
    size_t feed_count;
    int64_t next_us; /* The watermark that its next micro-batch would evict by. */
};

/* A group's watermarks that wait for rows which pipelines upstream keep back; see engine/run/spacing_holds.c. */
struct spacing_hold {
    int64_t released_us;
    size_t count;
    struct noted_watermark {
        int64_t offered_us; /* On the steady clock. */
        int64_t watermark_us;
    } waiting[128];
};

/* The taps upstream of a sink. The lowest is the watermark that the sink would have as a query of its own. */
struct watermark_group {
    struct watermark_tap **taps;
    size_t tap_count;
    int64_t watermark_us; /* By the rows so far. Unread input may hold back the one that is used. */
    int64_t moved_at_us;  /* On the steady clock. */
    int64_t held_batches; /* In which a tap has moved since. */
    bool reported;
    struct spacing_hold spacing;
};

/* A source's inferred schema, in the source's own encoding. */
struct inferred_schema {
    const char *source_id;
    struct buffer bytes;
    bool fresh; /* The checkpoint does not have it yet. */
};

/* The graph of operators. It is made anew, in a new arena, whenever an inferred schema changes. */
struct plan {
    struct arena *arena;
    struct scan **inferring; /* The sources and tables that infer their schema. */
    size_t inferring_count;
    struct declaration *declarations; /* As in struct description. */
    size_t declaration_count;
    bool unbound; /* A source or table has no schema yet, so the rest of this struct is empty. */

    /* Only what leads to a sink. Inputs come before their readers, and readers of rejects after all others. */
    struct op **ops;
    size_t op_count;
    struct scan **sources, **tables;
    size_t source_count, table_count;
    struct sink_op **sink_ops;
    size_t sink_op_count;
    struct stateful **statefuls;
    size_t stateful_count;
    struct watermark_tap **taps;
    size_t tap_count;
    struct hold **holds;
    size_t hold_count;
    struct watermark_group **groups;
    size_t group_count;

    struct op *rejects;          /* The stream of that name. */
    struct op *leftover_rejects; /* What the readers of that stream reject in turn. */
    struct sink_op *rejects_folder;
};

/* How other threads stop a running pipeline. */
struct stop_request {
    struct cancel token;
    atomic_bool winding_down; /* The token is to be set when the batch ends. */
    atomic_bool mid_batch;    /* Stopping now would throw work away. */
};

/* A loaded pipeline file. It outlives its plans and its runs. */
struct pipeline {
    struct arena *file_arena;
    const char *path; /* Absolute. */
    const char *shown_path;
    const char *state_dir;
    bool had_checkpoint; /* A checkpoint has been opened, so a missing one is lost and is not made anew. */
    bool has_told_of_spacing, has_told_of_small_batches;
    struct settings settings;
    const char *rejects_path;
    const struct connector_list *connectors;
    struct inferred_schema *schemas;
    size_t schema_count;
    struct plan *plan;
    struct stop_request stop;
    struct budget *budget;
};

/* pipeline.c: makes the plan from the settings and the inferred schemas. */
void pipeline_bind(struct pipeline *pipeline, struct diagnostics *diagnostics);
/* stop.c, for the driver. Leaving a batch carries out a pipeline_wind_down that was waiting for it. */
void pipeline_set_mid_batch(struct pipeline *pipeline, bool mid_batch);

/* inferred_schemas.c: the first pipeline_bind. A checkpoint that cannot be read is reported when the pipeline runs. */
void pipeline_bind_with_inferred_schemas(struct pipeline *pipeline, bool infers, struct diagnostics *diagnostics);
/* engine/run/inference.c: samples the local sources that have no schema. True if one has a schema now. */
bool pipeline_infer_local(struct pipeline *pipeline);
/* Its `bytes` are empty until the source has inferred a schema. The next call may move it. */
struct inferred_schema *pipeline_inferred_schema(struct pipeline *pipeline, const char *source_id);
/* The first that no batch has committed yet, or NULL. */
const struct inferred_schema *pipeline_fresh_inferred_schema(const struct pipeline *pipeline);
/* Loads the checkpoint's inferred schemas, and says whether any differs from what the plan was made with. */
bool pipeline_load_inferred_schemas(struct pipeline *pipeline, struct checkpoint *checkpoint, bool *changed,
                                    struct error *err);
bool pipeline_store_inferred_schemas(struct pipeline *pipeline, struct checkpoint *checkpoint, struct error *err);

/* settings.c. Fills in what it can even when it reports errors. */
void settings_read(struct pipeline *pipeline, const struct node *root, const char *state_dir,
                   struct diagnostics *diagnostics);

struct connector_options {
    const char *connection; /* Its options were merged in when the file was read. */
    struct snippet type;
    const char *id;
    const struct node *watermark; /* Sources. */
    struct snippet from;          /* Sinks, as are the rest. */
    enum output_mode mode;
    struct snippet batch_id_column;
};

struct stream_options {
    struct snippet from, sql;
    const struct node *steps;
    struct snippet_list ids;
};

extern const struct option_def source_option_defs[], table_option_defs[], sink_option_defs[], stream_option_defs[];
extern const char *const mode_names[];

/* False when the pipeline's own sinks take the rejects instead. */
static inline bool keeps_rejects_in_folder(const struct plan *plan) { return plan->rejects_folder->op.input_count > 1; }

/* planner.c: binds every name, and fills `sink_ops` and the rejects. */
void plan_bind(struct pipeline *pipeline, struct diagnostics *diagnostics);
/* analysis.c: orders the operators, refuses what Spark refuses, and prunes columns. */
void plan_analyse(struct plan *plan, struct diagnostics *diagnostics);
/* "source", "step" or "sink" for an operator that the checkpoint knows by its id; otherwise NULL. */
const char *part_kind(const struct op *op);
/* taps.c: decides which filters count for which watermark, and which watermark each stateful step sees. */
void plan_watermarks(struct plan *plan, struct diagnostics *diagnostics);
/* event_times.c: gives each tap its holds, and their sources their `event_time`. */
void plan_event_times(struct plan *plan, struct diagnostics *diagnostics);
/* guards.c: follows each source's columns through the plan, for the calls below. */
struct guard_plan *guard_plan_new(const struct plan *bound);
/*
 * Puts guards on the edges into `op`, and marks the columns that they need. Call it after pruning `op`, from the sinks
 * upward.
 */
void guard_plan_inputs(struct guard_plan *plan, struct op *op);

/* The operators at the ends of the graph, from engine/run/. */
extern const struct op_type scan_type, sink_op_type, rejects_type;
const struct type *rejects_schema(struct arena *arena);
