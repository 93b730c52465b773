#include "connectors/delta/read/cursor.h"

#include "connectors/delta/read/order.h"

static void forget_views(struct delta_cursor *cursor) { cursor->rows_view = cursor->changes_view = NULL; }

bool delta_cursor_attach(struct delta_cursor *cursor, int64_t latest_version, struct error *err) {
    if (!cursor->queue.arena) {
        cursor->queue.arena = arena_new();
        cursor->commit_arena = arena_new();
        cursor->view_arena = arena_new();
    }
    int64_t version = cursor->next.version;
    bool exists = version <= latest_version, found = true;
    cursor->is_pending = false;
    delta_snapshot_free(cursor->snapshot);
    cursor->snapshot = NULL;
    forget_views(cursor);
    arena_reset(cursor->commit_arena);
    if (exists && !cursor->next.in_snapshot &&
        !delta_commit_read(cursor->storage, version, cursor->commit_arena, &cursor->commit, &found, err))
        return false;
    if (!found)
        return error_set(err, ERR_FATAL,
                         "version %" PRId64
                         " is next, but its commit is gone from the table's log, which is cleaned up "
                         "after delta.logRetentionDuration",
                         version);
    cursor->snapshot = delta_snapshot_load(cursor->storage, exists ? version : version - 1, err);
    cursor->is_pending = exists && cursor->snapshot;
    return cursor->snapshot != NULL;
}

/* Leaves the views NULL when the pipeline must be bound again. */
static bool check_schema(struct delta_cursor *cursor, struct error *err) {
    struct delta_columns *columns = cursor->columns;
    const struct delta_snapshot *snapshot = cursor->snapshot;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *conflict = delta_columns_conflict(columns, snapshot, arena);
    if (conflict && snapshot->version > columns->version)
        return error_set(err, ERR_FATAL, "%s by version %" PRId64 ", and the pipeline uses it", conflict,
                         snapshot->version);
    if (conflict)
        return error_set(err, ERR_FATAL,
                         "version %" PRId64 " cannot be read with the table's present columns: %s after it",
                         snapshot->version, conflict);
    if (snapshot->version > columns->version) delta_columns_accept(columns, snapshot);
    if (columns->schema_change.length) return true;
    cursor->rows_view = delta_columns_view(columns, snapshot->schema, false, cursor->view_arena);
    if (cursor->rules.change_feed)
        cursor->changes_view = delta_columns_view(columns, snapshot->schema, true, cursor->view_arena);
    return true;
}

/* Of the inputs from `first` on, which are those of the version `next`, leaves only the unread ones. */
static void drop_read(struct delta_cursor *cursor, size_t first) {
    struct delta_inputs *queue = &cursor->queue;
    struct str unread = buffer_str(&cursor->unread);
    size_t kept = first;
    for (size_t i = first + (size_t)cursor->next.index, bit = 0; i < queue->count; i++, bit++) {
        if (unread.length && !(bit / 8 < unread.length && ((uint8_t)unread.data[bit / 8] >> bit % 8) & 1)) continue;
        queue->items[kept] = queue->items[i];
        queue->items[kept++].is_reordered = unread.length > 0;
    }
    queue->count = kept;
    buffer_free(&cursor->unread);
}

static void order_if_large(struct delta_cursor *cursor, size_t first) {
    struct delta_inputs *queue = &cursor->queue;
    int64_t bytes = 0;
    for (size_t i = first; i < queue->count; i++) bytes = saturating_add(bytes, queue->items[i].file.size);
    /* A version that was begun in order of event time goes on in that order, however little is left. */
    if (first < queue->count && (queue->items[first].is_reordered ||
                                 (int64_t)(queue->count - first) > cursor->batch_files || bytes > cursor->batch_bytes))
        delta_order_by_time(queue->items + first, queue->count - first);
}

static bool queue_pending(struct delta_cursor *cursor, struct error *err) {
    struct delta_changes changes = {cursor->rules, cursor->snapshot, cursor->rows_view, cursor->changes_view,
                                    &cursor->queue};
    struct delta_position at = cursor->next;
    size_t first = cursor->queue.count;
    bool skipped = false;
    if (!(at.in_snapshot ? delta_changes_of_snapshot(&changes, err)
                         : delta_changes_of_commit(&changes, &cursor->commit, &skipped, err)))
        return false;
    if (skipped)
        report(cursor->reporter, REPORT_INFO, "%s: skipping version %" PRId64 ", which updates or deletes rows",
               cursor->owner, at.version);
    drop_read(cursor, first);
    order_if_large(cursor, first);
    cursor->next = (struct delta_position){at.version + 1};
    cursor->is_pending = false;
    return true;
}

bool delta_cursor_step(struct delta_cursor *cursor, enum delta_next *outcome, struct error *err) {
    *outcome = cursor->snapshot ? DELTA_MOVED : DELTA_NEEDS_LISTING;
    if (!cursor->snapshot) return true;
    if (!cursor->is_pending) {
        arena_reset(cursor->commit_arena);
        if (!delta_snapshot_next(cursor->snapshot, cursor->commit_arena, &cursor->commit, outcome, err)) return false;
        if (*outcome != DELTA_MOVED) return true;
        if (!delta_snapshot_apply(cursor->snapshot, &cursor->commit, err)) return false;
        if (cursor->snapshot->defined_since == cursor->commit.version) forget_views(cursor);
        cursor->is_pending = true;
    }
    if (!cursor->rows_view && !check_schema(cursor, err)) return false;
    if (cursor->rows_view) return queue_pending(cursor, err);
    *outcome = DELTA_CURRENT;
    return true;
}

int64_t delta_cursor_resume_version(const struct delta_cursor *cursor) {
    if (!cursor->is_pending || cursor->next.in_snapshot || cursor->rows_view) return -1;
    return cursor->next.version > cursor->columns->version ? cursor->next.version : -1;
}

struct delta_position delta_cursor_position(const struct delta_cursor *cursor, size_t count, struct buffer *unread) {
    if (count >= delta_cursor_waiting(cursor)) {
        buffer_append(unread, cursor->unread.data, cursor->unread.length);
        return cursor->next;
    }
    const struct delta_input *first = cursor->queue.items + cursor->taken + count, *end = first;
    struct delta_position position = first->position;
    if (!first->is_reordered) return position;
    for (; end < cursor->queue.items + cursor->queue.count && end->position.version == position.version; end++)
        position.index = MIN(position.index, end->position.index);
    for (const struct delta_input *input = first; input < end; input++) {
        size_t bit = (size_t)(input->position.index - position.index);
        while (unread->length <= bit / 8) buffer_append_char(unread, 0);
        ((uint8_t *)unread->data)[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    return position;
}

void delta_cursor_take(struct delta_cursor *cursor, size_t count) {
    cursor->taken += count;
    if (!cursor->taken || cursor->taken < delta_cursor_waiting(cursor)) return;
    struct delta_inputs rest = {arena_new(), cursor->queue.event_time, cursor->queue.zone};
    for (size_t i = cursor->taken; i < cursor->queue.count; i++) delta_inputs_keep(&rest, cursor->queue.items[i]);
    delta_inputs_free(&cursor->queue);
    cursor->queue = rest;
    cursor->taken = 0;
}

void delta_cursor_free(struct delta_cursor *cursor) {
    delta_snapshot_free(cursor->snapshot);
    buffer_free(&cursor->unread);
    delta_inputs_free(&cursor->queue);
    arena_free(cursor->commit_arena);
    arena_free(cursor->view_arena);
    *cursor = (struct delta_cursor){0};
}
