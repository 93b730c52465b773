/* The engine as the daemon sees it: load a pipeline file, run it on a thread, stop it. */
#pragma once

#include "core/base/budget.h"
#include "core/os/pool.h"
#include "engine/connector.h"

#include <stdio.h>

struct pipeline;

/*
 * Reads and binds one file, without network or writes. NULL when `diagnostics` got an error. `state_dir` is where
 * its checkpoint goes unless the file names another place.
 */
struct pipeline *pipeline_load(const char *path, const char *state_dir, const struct connector_list *connectors,
                               struct diagnostics *diagnostics);
/* The same for a pipeline that is only checked: local sources without a schema are sampled to infer one. */
struct pipeline *pipeline_load_inferring(const char *path, const char *state_dir,
                                         const struct connector_list *connectors, struct diagnostics *diagnostics);
void pipeline_free(struct pipeline *pipeline);

const char *pipeline_name(const struct pipeline *pipeline);
const char *pipeline_checkpoint_path(const struct pipeline *pipeline);
const char *pipeline_rejects_path(const struct pipeline *pipeline);
/* Its memory_limit, and what it holds now. */
struct budget *pipeline_budget(const struct pipeline *pipeline);
bool pipeline_enabled(const struct pipeline *pipeline);
/* Whether its own trigger is `available_now`. */
bool pipeline_is_finite(const struct pipeline *pipeline);
/* The mappings of the file, or NULL. */
const struct node *pipeline_source_nodes(const struct pipeline *pipeline);
const struct node *pipeline_table_nodes(const struct pipeline *pipeline);
const struct node *pipeline_sink_nodes(const struct pipeline *pipeline);

#define NOTHING_HELD INT64_MAX

/* What is known of the other pipelines that write what a source reads. */
struct upstream_lag {
    bool is_behind;   /* A writer, or a pipeline upstream of it, has input whose rows are not published yet. */
    int64_t rounds;   /* Changes when a writer has finished its backlog and a new one as large is waiting. */
    int64_t delay_us; /* For how long rows may be waiting upstream, where small batches are being spaced. */
    int64_t held_us;  /* On the steady clock: since when the oldest of them have; or NOTHING_HELD. */
    bool has_writers;
    char pipeline[208]; /* The name of a writer that is behind, or else of the one that `held_us` is of. */
};

/* How a pipeline asks about those, and reports its own lag. The driver's thread calls it. Embed it first. */
struct chain {
    void (*set_behind)(struct chain *chain, bool is_behind);
    void (*set_delay)(struct chain *chain, int64_t delay_us);
    void (*count_round)(struct chain *chain);
    /* The default trigger has made a batch wait since then. That holds for all pipelines downstream too. */
    void (*hold_back)(struct chain *chain, int64_t since_us);
    /* All that was there at the last `begin_asking` is published. `upstream_us` is the least `held_us` of then. */
    void (*end_holding)(struct chain *chain, int64_t upstream_us);
    /* Before upstream_lag is called for each source. `follows` is false in a finite run, which stops asking. */
    void (*begin_asking)(struct chain *chain, bool follows);
    /* The source sees what had been published by `seen_us`, on the steady clock. */
    void (*upstream_lag)(struct chain *chain, const char *source, int64_t seen_us, struct upstream_lag *lag);
};

struct run_options {
    struct pool *pool;
    struct reporter *reporter;
    bool available_now;  /* In place of the file's trigger. */
    bool flush;          /* When the input is drained, emit all open windows and seal the checkpoint. */
    struct chain *chain; /* Or NULL. */
};

/*
 * Recovers, then runs micro-batches on the calling thread. True when the input is drained (`available_now`) or
 * pipeline_stop was called. After a failure everything is closed, and it may be called again.
 */
bool pipeline_run(struct pipeline *pipeline, const struct run_options *options, struct error *err);
/* From any thread. A batch that has not committed is abandoned, and is planned afresh at the next start. */
void pipeline_stop(struct pipeline *pipeline);
/* From any thread: pipeline_stop, once the batch that is running has ended or has to wait for a sink. */
void pipeline_wind_down(struct pipeline *pipeline);
/* For a new version of a pipeline that has run: if its checkpoint is gone, pipeline_run fails and makes none. */
void pipeline_expect_checkpoint(struct pipeline *pipeline);
/* Lets a pipeline that was stopped run again. No thread may be running it. */
void pipeline_rearm(struct pipeline *pipeline);

/* For `weir check`: fails on an edit that the checkpoint would refuse. An unreadable checkpoint is skipped. */
bool pipeline_check_edits(struct pipeline *pipeline, struct error *err);
/* For `weir check`: reports each sink whose local table would refuse its columns. */
bool pipeline_check_sinks(const struct pipeline *pipeline, struct diagnostics *diagnostics);

/* Writes a stateful `step`'s state, or else the rows that `sink` keeps, as JSON lines. A daemon may be running. */
bool pipeline_dump_rows(struct pipeline *pipeline, const char *step, const char *sink, FILE *out, struct error *err);

/* Ids, or NULL. */
struct reset_request {
    const char *source, *to;
    const char *step, *sink;
    bool all;
    bool dry_run;
};

/* Clears or moves what is named, in one transaction, and appends a line about each to `changes`. */
bool pipeline_reset(struct pipeline *pipeline, const struct reset_request *request, struct buffer *changes,
                    struct error *err);

/* The option tables of the file itself, for the reference. Each list ends with a NULL name. */
struct option_topic {
    const char *name, *doc;
    const struct option_def *options; /* NULL when `doc` says it all. */
    bool takes_id;                    /* Of a step. */
};
enum { TOPIC_FILE, TOPIC_SOURCE, TOPIC_TABLE, TOPIC_STREAM, TOPIC_SINK };
/* The top level, and what all sources, tables, streams and sinks take, in that order. */
const struct option_topic *pipeline_file_topics(void);
/* The step at `index` in the list of steps; its name is NULL past the end. */
struct option_topic pipeline_step_topic(size_t index);
