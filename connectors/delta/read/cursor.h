/* Walks a table's log from a position, a version at a time, and queues the files to read. */
#pragma once

#include "connectors/delta/read/changes.h"
#include "connectors/delta/read/columns.h"

struct delta_cursor {
    /* The owner sets these, and zeroes the rest. */
    struct storage *storage;
    struct delta_columns *columns;
    struct delta_rules rules;
    struct reporter *reporter;
    const char *owner;                /* For reports: "source 'a'". */
    struct delta_position next;       /* Where the queue ends. */
    struct buffer unread;             /* Of that version, as position.h has it. The cursor frees it. */
    int64_t batch_files, batch_bytes; /* A version with more is read in order of event time. */

    struct delta_inputs queue; /* The owner sets its `event_time` and `zone`. */
    size_t taken;              /* The inputs before this one are done with. */

    struct delta_snapshot *snapshot; /* At the version of `next` while `is_pending`, else at the one before. */
    bool is_pending;
    struct delta_commit commit;
    struct arena *commit_arena, *view_arena;
    const struct lake_schema *rows_view, *changes_view; /* NULL when the snapshot's schema is yet to be checked. */
};

/* Finds its place in the log, at first and after DELTA_NEEDS_LISTING. `next` is at most one past the latest version. */
bool delta_cursor_attach(struct delta_cursor *cursor, int64_t latest_version, struct error *err);
/*
 * Queues the next version, which may move the queue's inputs. A version that brings other columns is DELTA_CURRENT,
 * with a schema change in `columns`. After a failure it may be asked again.
 */
bool delta_cursor_step(struct delta_cursor *cursor, enum delta_next *outcome, struct error *err);
/* After a step has failed: a version from which a source that is reset would miss and repeat no row, or -1. */
int64_t delta_cursor_resume_version(const struct delta_cursor *cursor);
void delta_cursor_free(struct delta_cursor *cursor);

static inline size_t delta_cursor_waiting(const struct delta_cursor *cursor) {
    return cursor->queue.count - cursor->taken;
}
/* The position after `count` more inputs. It fills the empty `unread`, as position.h has that. */
struct delta_position delta_cursor_position(const struct delta_cursor *cursor, size_t count, struct buffer *unread);
/* Takes `count` inputs off the queue, which may move the others. */
void delta_cursor_take(struct delta_cursor *cursor, size_t count);
