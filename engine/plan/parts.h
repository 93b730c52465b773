/*
 * How the checkpoint knows a pipeline's parts: its sources, stateful steps and sinks. A part is named "<kind>/<id>".
 * The space "parts" maps that name to its definition, the space of that name is the part's own, and "marks/<name>"
 * holds what the engine keeps about it. This is part of the checkpoint's format.
 */
#pragma once

#include "engine/plan/plan.h"

struct part {
    const char *kind, *id;
    const char *name;
    const char *definition;
};

struct part part_of(struct arena *arena, const struct op *op);
/* The operator that is this part in the pipeline as it stands now, or NULL. */
struct op *part_find(const struct pipeline *pipeline, const char *kind, const char *id);
bool parts_stored(struct checkpoint *checkpoint, struct arena *arena, struct part **parts, size_t *count,
                  struct error *err);

static inline struct kv parts_space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "parts"}; }
static inline struct kv pipeline_space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "pipeline"}; }
/* Tables are no parts. They share one space, in which each key says what it is about. */
static inline struct kv tables_space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "tables"}; }
static inline struct kv part_space(struct checkpoint *checkpoint, struct part part) {
    return (struct kv){checkpoint, part.name};
}
static inline struct kv part_records(struct checkpoint *checkpoint, struct arena *arena, struct part part) {
    return (struct kv){checkpoint, arena_printf(arena, "marks/%s", part.name)};
}

/* Records which file runs this checkpoint. */
static inline bool checkpoint_claim(struct checkpoint *checkpoint, const struct pipeline *pipeline, struct error *err) {
    return kv_put(pipeline_space(checkpoint), STR("file"), str_of(pipeline->path), err);
}

/* Deletes all that the checkpoint holds for a part. */
bool part_forget(struct checkpoint *checkpoint, struct arena *arena, struct part part, struct error *err);

/* A sink's last published batch and its pending one. Either has a batch id of -1 when there is none. */
bool sink_markers_load(struct kv records, struct commit_marker *published, struct commit_marker *pending,
                       struct buffer *receipt, struct error *err);
bool sink_markers_save(struct kv records, struct commit_marker published, struct commit_marker pending,
                       struct str receipt, struct error *err);

#define SINK_RESET_KEY "reset"
#define STEP_WATERMARK_KEY "evicted through"

/* edits.c. Refuses (ERR_CONFIG) an edit that changes what the checkpoint means, and may `record` the others. */
bool edits_check(const struct pipeline *pipeline, struct checkpoint *checkpoint, struct arena *arena, bool record,
                 struct error *err);
/* With a batch: records the types that a stateful step's columns have got, so that they commit with their schema. */
bool edits_record_types(struct op *op, struct checkpoint *checkpoint, struct arena *arena, struct error *err);
/* Appends to a refusal the `weir reset` that allows it, and returns false. */
bool edits_refuse(const struct pipeline *pipeline, struct part part, struct error *err);
