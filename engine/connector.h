/*
 * What sources, tables and sinks implement. A connector is static functions and one exported const table; its instance
 * embeds the base struct first. Calls come from the pipeline's driver thread unless they say otherwise. A call that any
 * thread may make must wait only through core/os/wait.h, or inside a BLOCKING_SECTION.
 *
 * There is no rollback. When a micro-batch fails or is cancelled, the engine closes every connector and the checkpoint,
 * and may open them again: that is the same path as recovery after a crash.
 */
#pragma once

#include "config/options.h"
#include "core/os/overflow.h"
#include "engine/commit_marker.h"
#include "engine/event_time.h"
#include "engine/piece.h"
#include "engine/report.h"
#include "state/kv.h"

struct sink_op;
struct pool;
struct time_zone;
struct table_parts;

enum output_mode { MODE_APPEND, MODE_UPDATE, MODE_COMPLETE };

#define DEFAULT_RESCUED_COLUMN "_rescued_data"

/* What `bind` gets. Binding is all that `weir check` does, so it checks what it can without network or writes. */
struct connector_binding {
    const char *name;
    const struct node *node; /* For positions in errors. */
    const void *options;     /* Filled from the connector's table. */
    const struct time_zone *zone;
    bool real_time;      /* The file's trigger is real_time. */
    struct arena *arena; /* Lives as long as the pipeline, as do `options` and the instance. */
    struct diagnostics *diagnostics;
    struct str inferred_schema; /* Sources: what `infer` last gave, in `arena`; empty before that. */
    bool is_table;
    const struct type *schema;           /* Sinks: the columns that it will get. */
    enum output_mode mode;               /* Sinks. */
    bool after_aggregate;                /* Sinks: as in `struct op`. */
    bool schema_is_inferred;             /* Sinks: a schema upstream is inferred, so more columns may come. */
    const struct type *inferred_columns; /* Sinks: the schema of each source or table that infers one, as a field. */
};

/* What `open` gets. It lasts until `close`. */
struct connector_context {
    const char *id; /* Under which the checkpoint knows this connector. */
    const char *pipeline_name, *checkpoint_path, *checkpoint_id;
    /*
     * Its own space. What `save` and `stage` write commits with the batch. What a source writes in `open`, `plan` or
     * `release`, and a sink in `publish`, is made durable when that call has succeeded.
     */
    struct kv kv;
    struct reporter *reporter;
    struct pool *pool;             /* For work of its own between pieces, such as in `stage`. It may be NULL. */
    bool available_now;            /* A source offers only what was there when it was first asked. */
    bool real_time;                /* Rows are offered as they arrive, and an `eager` sink emits them at once. */
    const struct cancel *stopping; /* No call may block for more than a second after this is set. */
    struct sink_op *sink_op;       /* Sinks: for engine/refusals.h. */
    int64_t disk_reserve;          /* No batch starts with fewer bytes free on a local disk. */
    struct room room;              /* Sinks: their own share of memory_limit, for buffers and open writers. */
};

/* A source's answer to "what would the next batch read?". The engine zeroes it before asking. */
struct offer {
    bool has_data;     /* The position would move, even if no row comes of it. */
    bool not_ready;    /* Input is there that cannot be offered yet; `available_now` waits for it. */
    bool unreachable;  /* The source cannot tell what is there. It has said why; `available_now` waits. */
    bool is_small;     /* Reading it takes less time than waking other threads would. */
    bool is_update;    /* A table can list how its parts have changed since it was last read. */
    int64_t lag;       /* What waits beyond this offer, in the type's `lag_unit`. */
    bool lag_is_vague; /* There may be much more than that. */
    int64_t size;      /* Optional: what this offer holds, in the same unit. */
    int64_t bytes;     /* Optional: the same in bytes. By these two the default trigger tells a large batch. */
    int64_t retry_us;  /* Ask again after this long even if `wake_fd` is silent; 0 for never. */
    /*
     * Why nothing can be read until somebody acts, such as a missing folder or a refused login, and what to do; or
     * NULL. It lasts until the source is next called. A finite run fails with it, and a daemon warns and waits.
     */
    const char *unreadable;
    /*
     * All of the source's partitions, or one entry for the whole source. Required with `event_time`. They last until
     * the next `plan`, `extend` or `close`.
     */
    const struct unread *unread;
    size_t unread_count;
    bool holds_watermark; /* There is input of which `unread` cannot tell. */
};

/*
 * Replay input, from `weir replay` or `weir test`: a whole file, or one record with the place that it first came from.
 */
struct replay_item {
    const char *file, *topic; /* At least one. */
    int32_t partition;
    int64_t position;  /* Its line, or its offset. */
    struct str record; /* NULL `data` for the whole of `file`. */
};

enum claim { CLAIM_PIECE, CLAIM_AGAIN, CLAIM_END, CLAIM_FAILED };

struct source {
    const struct source_type *type;
    const struct type *schema; /* NULL until the source has inferred it. */
    const char *identity;      /* What it reads, without secrets: "folder /data/in". Another under one id is refused. */
    int wake_fd;               /* Set by `open`: readable when there may be more input; or -1. `plan` drains it. */
    bool infers_schema;        /* Its schema comes from its data or a registry, or may grow, so `infer` is called. */
    bool keeps_schema;         /* It infers only how its values are written: its columns never change. */
    /* `schema` is provisional. The first range is read as a sample, whose rows and rejects are dropped. */
    bool samples;
    bool adds_metadata;       /* A last column `_metadata` is its own and not the data's, so `*` leaves it out. */
    bool has_declared_schema; /* Its schema is read from a table or a registry, not inferred from rows. */
    bool has_left_input;    /* `available_now`: it has put off some input, which it could not read, to the next run. */
    bool may_read_again;    /* Set by the engine before `open`: if a batch fails, none of it is written, and the engine
                               calls `find_damage`. */
    bool has_partitions;    /* Its rows come from topics. */
    const char *local_path; /* What it reads, if that is on a disk of this machine. */
    /* Set by the plan if a stateful step judges its rows by a watermark. Its offers then say what is `unread`. */
    struct event_time *event_time;
    const bool *is_key; /* Set for a table before `plan`: for each column, whether a join matches rows by it. */
    /* Optional: whether a value only stands for one that a change left as it was, so that no step may read it. */
    bool (*is_placeholder)(const struct column *column, uint32_t row);
};

enum source_capability {
    /* It can offer more before its last range has committed, which overlapping batches and real_time need. */
    SOURCE_PLANS_AHEAD = 1 << 0,
};

/*
 * A source resumes from any committed position. A table is a source without one: it offers all its rows when first
 * asked and whenever they have changed. Its `save` is optional, and is called in every batch in which it is open.
 */
struct source_type {
    const char *name, *doc;
    const struct option_def *options;
    size_t options_size;
    unsigned capabilities;
    const char *lag_unit;

    /* NULL after a diagnostic. */
    struct source *(*bind)(const struct connector_binding *binding);
    /* needed[i] says whether the pipeline reads column i. `close` is called even when this fails. */
    bool (*open)(struct source *source, const struct connector_context *context, const bool *needed, struct error *err);
    /* Fixes the next range, in place of an earlier offer that was not read. */
    bool (*plan)(struct source *source, struct offer *offer, struct error *err);
    /*
     * Optional, with SOURCE_PLANS_AHEAD: what to call in place of `plan` while the ranges so far are saved but not
     * committed. It must do nothing that rests on their being committed, and kv_sync may have no effect.
     */
    bool (*extend)(struct source *source, struct offer *offer, struct error *err);
    /*
     * Takes the next stretch of the range, in source order, and describes it in `*work`. Any thread calls it, one at
     * a time, so it should be quick. CLAIM_AGAIN: nothing came within a short wait. Where stretches end must not
     * depend on the number of threads.
     */
    enum claim (*claim)(struct source *source, struct piece *piece, void **work);
    /* Optional, after `claim`: how much of the range is claimed, from 0 to 1. Without it, rows count towards `size`. */
    double (*share_claimed)(const struct source *source);
    /* Decodes a claimed stretch, in parallel with others, into piece_emit and piece_reject_record. */
    bool (*read)(struct source *source, struct piece *piece, void *work);
    /*
     * For a source that `infers_schema`: reports a schema change. It appends to `schema`, in an encoding of its own,
     * all that `bind` needs to know the new schema, or nothing if there is no change. After a change the engine
     * abandons the batch, binds the whole pipeline again with those bytes, and reads the range again.
     *
     * It is called after each range has been read, since `read` skips the records that cause a change. While the source
     * has no schema it is also called in place of `plan`: `open` then gets no `needed`, and `offer` says how to wait.
     */
    bool (*infer)(struct source *source, struct buffer *schema, struct offer *offer, struct error *err);
    /*
     * Optional, for a table, before the first `claim`: adds all its parts to `parts`, or if that `is_update`, adds and
     * removes those that have changed. The added ones become the range. It may be called again for the same offer.
     */
    bool (*list_parts)(struct source *source, struct table_parts *parts, struct offer *offer, struct error *err);
    /*
     * Optional, for a table whose rows have all been read: false refuses this version. When it is not `good`, `err`
     * already says why, and the table only takes note.
     */
    bool (*review)(struct source *source, bool good, struct error *err);
    /*
     * Optional, before `close`, after a failure that trying again would not mend: whether the range turns out to hold
     * damaged input, whose rows may have caused it. The engine then opens everything again at once, and the source
     * rejects that input unread.
     */
    bool (*find_damage)(struct source *source);
    /* The whole range was read: writes the new position into the context's `kv`. The next `plan` starts there. */
    bool (*save)(struct source *source, struct error *err);
    /*
     * Optional. The batch is committed and published. Also called after recovery, so it must be idempotent.
     * After `extend` it may come between two pieces of the next range.
     */
    bool (*release)(struct source *source, struct error *err);
    /* Leaves the instance ready for another `open`. */
    void (*close)(struct source *source);

    /* For `weir inspect`, without `open`: appends the committed position in `kv`, as lines for a person. */
    bool (*describe)(const struct source *source, struct kv kv, struct buffer *out, struct error *err);
    /* Optional. For `weir reset --to`, without `open`: writes into the emptied `kv` that it starts at `when`. */
    bool (*move)(const struct source *source, struct kv kv, const char *when, struct error *err);
    /*
     * Optional. For `weir replay` and `weir test`, in place of `open` and `plan`: makes these the range, without
     * reaching its own system. `claim`, `read`, `infer` and `close` follow, and the items last until then.
     */
    bool (*open_replay)(struct source *source, const struct connector_context *context, const bool *needed,
                        const struct replay_item *items, size_t count, struct error *err);
};

/* What the checkpoint knows of a sink at start-up. */
struct sink_recovery {
    struct commit_marker published; /* The last batch with output for this sink that is known to be published. */
    struct commit_marker pending;   /* A committed batch that may not be; `publish` is called for it next. */
    struct str receipt;             /* The pending batch's. */
};

/* What publishing a batch has left in a destination, by which the default trigger spaces batches. */
struct batch_cost {
    int64_t files;           /* Every file that was made, also those of a log. */
    int64_t rewritten_bytes; /* Written in place of what the destination had. */
};

struct sink {
    const struct sink_type *type;
    const char *identity;   /* What it writes to, without secrets. Another under one id is refused. */
    const char *local_path; /* Where it writes, if that is on a disk of this machine. */
    bool eager;             /* Under real_time it emits during the batch, and `stage` waits until all has arrived. */
    bool backed_up;         /* It is eager, but has had to stage rows for `publish`, so the batch should close. */
    const char *delivery;   /* Optional, for `weir explain`: its promise, in more words than its capabilities. */
    int64_t retry_at_us;    /* On the steady clock: its system has asked not to be tried again before then. */
    /* It only adds rows to a table, so an aggregate's updates are refused; this names what would take them. */
    const char *update_needs;
    /* A rescued value leaves a null, which must neither overwrite a stored value nor say where a row goes. */
    bool merges;        /* It overwrites rows by key. */
    const bool *is_key; /* For each column, whether it chooses a row's partition or key; or NULL. */

    bool catches_up;        /* The engine sets it before `publish`: the batch is of a backlog or a finite run. */
    struct batch_cost cost; /* The engine zeroes it before `publish`, and a sink with SINK_PACED sets it there. */
};

struct fit;

/* A sink's judgement of rows, without its destination. Embed it first. */
struct rehearsal {
    /* Any thread, in parallel: rejects the rows that `encode` would, and returns the others. */
    struct selection (*admit)(const struct rehearsal *self, struct piece *piece, const struct batch *batch);
};

/* Lines for `weir explain`, in `arena`. An empty label goes on from the line before. */
struct sink_facts {
    struct arena *arena;
    struct sink_fact {
        const char *label, *text;
    } * items;
    size_t count;
};

enum sink_capability {
    /* Each batch leaves files behind, and `publish` says how many in `cost`. */
    SINK_PACED = 1 << 0,
    /*
     * The next batch's `begin`, `encode` and `append` may run while another thread is in this batch's `sync`, `publish`
     * or `release`. The two sides must share nothing that changes, and the first must not use `kv`. The next `stage`
     * comes only after `release`.
     */
    SINK_OVERLAPS = 1 << 1,
    /* It stores a commit marker with each batch, and so never publishes one twice. */
    SINK_EXACTLY_ONCE = 1 << 2,
};

struct sink_type {
    const char *name, *doc;
    const struct option_def *options;
    size_t options_size;
    unsigned modes; /* Bit 1 << mode for each that it takes. */
    unsigned capabilities;

    struct sink *(*bind)(const struct connector_binding *binding);
    /*
     * Optional. For `weir check` and a reload, without `open`, network or writes: fails if its table is on this machine
     * and would refuse the columns. A table that is missing or cannot be read now is left for `open`. Where
     * they have drifted from the table, it sets `*fit`, in `arena`.
     */
    bool (*check)(const struct sink *sink, struct arena *arena, const struct fit **fit, struct error *err);
    /* Optional, after a `check` that has passed, and under its terms: warns of options that the table will not follow.
     */
    void (*warn)(const struct sink *sink, struct diagnostics *diagnostics);
    /* Optional, under the same terms: adds what it does beside writing the rows. */
    void (*explain)(const struct sink *sink, struct sink_facts *facts);
    /*
     * Optional. For `weir test` and `weir preview`, in place of `open`, and without reaching its destination: the rules
     * of the one that its own options would create, in `arena`. NULL, with `err`, when they create none.
     */
    const struct rehearsal *(*rehearse)(struct sink *sink, const struct connector_context *context, struct arena *arena,
                                        struct error *err);
    /*
     * Deletes what was staged but never committed. If the destination holds a commit marker, reads it for
     * marker_judge. `close` is called even when this fails.
     */
    bool (*open)(struct sink *sink, const struct connector_context *context, const struct sink_recovery *recovery,
                 struct error *err);
    /* Starts a micro-batch. It must be cheap: many have no rows for this sink. */
    void (*begin)(struct sink *sink, struct commit_marker marker);
    /* Any thread, in parallel: turns the selected rows into `*chunk`, in the piece's arena. It may reject rows. */
    bool (*encode)(struct sink *sink, struct piece *piece, const struct batch *batch, void **chunk);
    /* Any thread, one at a time and in row order: adds a chunk to the staged output. */
    bool (*append)(struct sink *sink, void *chunk, struct error *err);
    /* Optional. A real_time batch has no more rows for now: an eager sink emits what it has held back. */
    bool (*end_round)(struct sink *sink, struct error *err);
    /*
     * Makes the staged output durable but not visible, and writes into `receipt` what `publish` needs, in this process
     * or a later one. The receipt commits with the batch. An empty one means that there is nothing to publish.
     */
    bool (*stage)(struct sink *sink, struct buffer *receipt, struct error *err);
    /* Optional: waits for the disk in place of `stage`, before the commit, and off the driver's thread if it can. */
    bool (*sync)(struct sink *sink, struct commit_marker marker, struct str receipt, struct error *err);
    /* Makes a committed batch visible. It may be asked twice, and is asked again after ERR_TRANSIENT. */
    bool (*publish)(struct sink *sink, struct commit_marker marker, struct str receipt, struct error *err);
    /* Optional. The checkpoint knows that the batch is published, so what was staged for it can be deleted. */
    bool (*release)(struct sink *sink, struct commit_marker marker, struct error *err);
    /*
     * Optional, between batches while none is pending: starts background work that is due by the clock, and returns how
     * soon to call it again, or WAIT_FOREVER.
     */
    int64_t (*tend)(struct sink *sink);
    /* Leaves the instance ready for another `open`. It must not delete staged output, which may have committed. */
    void (*close)(struct sink *sink);

    /* Optional. For `weir inspect --sink`, without `open`: appends the rows that it keeps in `kv`, as JSON lines. */
    bool (*show)(struct kv kv, struct buffer *out, struct error *err);
};

/* For a command that runs a pipeline on other input, or without its sinks. Embed it first. Each call is optional. */
struct stand_ins {
    /* The tree to load in place of the file's. */
    const struct node *(*edit)(struct stand_ins *self, const struct node *root, struct arena *arena);
    /* The options of a source or table, with those of its connection among them, to bind in place of those. */
    const struct node *(*edit_source)(struct stand_ins *self, const char *name, const struct node *source,
                                      bool is_table, struct arena *arena);
    /* In place of the type's `bind`, for a source or a table. */
    struct source *(*bind_source)(struct stand_ins *self, const struct source_type *type,
                                  const struct connector_binding *binding);
    /* In place of a sink that has been bound. The rejects folder's binding has no `node`. */
    struct sink *(*replace_sink)(struct stand_ins *self, struct sink *real, const struct connector_binding *binding);
    /* The step or sink that had rejected `*rows` rows of this run's input, and alone gets it; NULL for all. */
    const char *(*route)(struct stand_ins *self, int64_t *rows);
};

/* The daemon hands this to the engine, which knows no connector by name. The lists end with NULL. */
struct connector_list {
    const struct source_type *const *sources;
    const struct source_type *const *tables;
    const struct sink_type *const *sinks;
    /* The sink for rejects that no sink of the user's takes: JSON lines in `folder`, made when first needed. */
    struct sink *(*bind_rejects)(const struct connector_binding *binding, const char *folder);
    struct stand_ins *stand_ins; /* Or NULL. */
};
