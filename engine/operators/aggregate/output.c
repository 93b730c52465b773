/* The rows of the `aggregate` step: which groups a batch emits, and their columns, a few large groups at a time. */
#include "core/data/row_codec.h"
#include "core/json/json_write.h"
#include "core/values/value_read.h"
#include "engine/operators/aggregate/aggregate.h"
#include "engine/secret_columns.h"

/*
 * Append mode has emitted no open group. After an edit to update mode, one that gets no further row would close without
 * ever being emitted. So the checkpoint records append mode, and the first batch after it emits every group.
 */
static bool record_mode(struct aggregate_op *self, struct error *err) {
    bool is_appending = self->op.mode == MODE_APPEND;
    self->emits_all = self->is_appending && !is_appending;
    if (self->is_appending == is_appending) return true;
    self->is_appending = is_appending;
    struct kv kv = self->op.run->context.kv;
    return is_appending ? kv_put(kv, APPENDING_KEY, STR(""), err) : kv_delete(kv, APPENDING_KEY, err);
}

static enum group_choice groups_to_emit(const struct aggregate_op *self) {
    if (self->op.mode == MODE_APPEND) return GROUPS_CLOSED;
    return self->op.mode == MODE_UPDATE && !self->emits_all ? GROUPS_TOUCHED : GROUPS_ALL;
}

bool aggregate_end_input(struct op *op, enum scan_kind *kind, struct error *err) {
    struct aggregate_op *self = (void *)op;
    if (!layouts_save(&self->groups, self->op.run->context.kv, self->op.run->context.reporter, &self->unsaved, err))
        return false;
    if (!self->key_count && !touch_global_group(self, err)) return false;
    if (!record_mode(self, err)) return false;
    enum group_choice choice = groups_to_emit(self);
    bool closing = aggregate_closes(self) && op->run->evict_us != NO_WATERMARK;
    if (choice == GROUPS_TOUCHED && closing && self->entry_windows > 1 && !evict_untouched_windows(self, err))
        return false;
    *kind = choice == GROUPS_CLOSED ? SCAN_DUE : choice == GROUPS_TOUCHED ? SCAN_CHANGED : SCAN_ALL;
    return true;
}

/* The chosen groups of some entries, of which those before `next` have been made rows. */
struct listed_groups {
    struct state_entry *const *entries;
    struct group_list list;
    uint32_t *entry_of; /* For each group. */
    uint32_t next;
};

static struct listed_groups list_groups(const struct aggregate_op *self, struct state_entry *const *entries,
                                        size_t count, enum group_choice choice, struct arena *arena) {
    size_t room = 0;
    for (size_t i = 0; i < count; i++) room += group_header(entries[i])->room;
    struct group_list list = {arena_alloc(arena, room * sizeof(*list.cells)),
                              arena_alloc(arena, room * sizeof(*list.windows)), 0};
    uint32_t *entry_of = arena_alloc(arena, room * sizeof(*entry_of));
    for (uint32_t i = 0, row = 0; i < count; i++) {
        self->grouping->list(self, entries[i], groups_view(&self->groups, entries[i], arena), choice, &list);
        while (row < list.count) entry_of[row++] = i;
    }
    return (struct listed_groups){entries, list, entry_of};
}

/* Decodes each entry's key once, and repeats it for that entry's groups. It renumbers the rows' `entry_of`. */
static void set_key_columns(const struct aggregate_op *self, struct listed_groups *groups, struct batch *batch,
                            struct arena *arena) {
    uint32_t *entry_of = groups->entry_of + groups->next;
    uint32_t first = batch->size ? entry_of[0] : 0, count = batch->size ? entry_of[batch->size - 1] - first + 1 : 0;
    for (uint32_t i = 0; first && i < batch->size; i++) entry_of[i] -= first;
    struct column **keys = ARENA_ARRAY(arena, struct column *, self->stored_key_count);
    for (size_t i = 0; i < self->stored_key_count; i++) keys[i] = column_new(arena, self->stored_keys[i]->type, count);
    for (uint32_t i = 0; i < count; i++)
        row_decode(arena, state_entry_key(groups->entries[first + i]).data, keys, self->stored_key_count, i);
    for (size_t i = 0; i < self->key_count; i++)
        if (self->key_asts[i] != self->window.call)
            batch->columns[i] = column_gather(arena, *keys++, entry_of, batch->size);
}

/* The next `count` groups, with only their keys. */
static struct batch *next_keys(const struct aggregate_op *self, struct listed_groups *groups, uint32_t count,
                               struct arena *arena) {
    struct batch *batch = batch_new(arena, self->op.schema, count);
    set_key_columns(self, groups, batch, arena);
    if (self->window.kind != WINDOW_NONE) {
        const struct window_bounds *bounds = groups->list.windows + groups->next;
        struct column *windows = column_new(arena, batch->schema->fields[self->window.column].type, count);
        for (uint32_t i = 0; i < count; i++) window_set(windows, i, bounds[i].start_us, bounds[i].end_us);
        batch->columns[self->window.column] = windows;
    }
    return batch;
}

static const char *key_text(const struct field *field, struct column *key, bool is_window, struct arena *arena) {
    enum { ENOUGH_FOR_AN_EXCERPT = 1024 };
    if (field->from_secret || schema_has_secrets(field->type)) return "***";
    if (key->type->layout == LAYOUT_STR) key->str[0].length = MIN(key->str[0].length, ENOUGH_FOR_AN_EXCERPT);
    struct buffer json = {.arena = arena};
    json_append_value(&json, key, 0, (struct json_style){0});
    return is_window ? buffer_text(&json) : value_excerpt(arena, buffer_str(&json));
}

const char *aggregate_group_text(const void *owner, const struct state_entry *entry, uint32_t offset,
                                 struct arena *arena) {
    enum { MOST_BYTES = 300 };
    const struct aggregate_op *self = owner;
    if (!self->key_count) return "the one group of all rows";
    struct state_entry *stored = (struct state_entry *)groups_stored_entry(entry);
    struct listed_groups groups = list_groups(self, &stored, 1, GROUPS_ALL, arena);
    while (groups.next + 1 < groups.list.count && groups.list.cells[groups.next + 1].offset <= offset) groups.next++;
    const struct batch *keys = next_keys(self, &groups, 1, arena);
    struct buffer text = {.arena = arena};
    size_t i = 0;
    for (; i < self->key_count && text.length < MOST_BYTES; i++) {
        const struct field *field = &keys->schema->fields[i];
        buffer_printf(&text, "%s%s = %s", i ? ", " : "the group ", value_excerpt(arena, str_of(field->name)),
                      key_text(field, keys->columns[i], self->key_asts[i] == self->window.call, arena));
    }
    if (i < self->key_count) buffer_append_text(&text, ", ...");
    return buffer_text(&text);
}

/* Sets eval->batch to the rows of the next groups, and returns it; or NULL. `wanted` has a flag for each result. */
static struct batch *next_rows(const struct aggregate_op *self, struct listed_groups *groups, const bool *wanted,
                               struct eval *eval, const struct heap *heap) {
    struct cell *cells = groups->list.cells + groups->next;
    uint32_t left = groups->list.count - groups->next;
    uint32_t count = (uint32_t)groups_at_once(&self->groups, wanted, cells, left, heap);
    if (left && !count) return NULL;
    for (uint32_t i = 0; groups->next && i < count; i++) cells[i].row = i;

    struct batch *batch = next_keys(self, groups, count, eval->arena);
    eval->batch = batch;
    struct column **results = batch->columns + self->key_count;
    for (size_t i = 0; i < groups_result_count(&self->groups); i++)
        if (wanted[i] && !(results[i] = groups_results(&self->groups, i, cells, count, eval, heap))) return NULL;
    groups->next += count;
    return batch;
}

static bool emit_groups(struct op *op, struct piece *piece, struct state_entry *const *entries, size_t count,
                        const struct heap *heap) {
    const struct aggregate_op *self = (void *)op;
    struct listed_groups groups = list_groups(self, entries, count, groups_to_emit(self), piece->arena);
    size_t mark = arena_used(piece->arena);
    while (groups.next < groups.list.count) {
        struct eval eval = op_eval(piece, NULL);
        const struct batch *batch = next_rows(self, &groups, op->needed + self->key_count, &eval, heap);
        if (!batch) return false;
        struct selection rows = op_reject_failures(piece, &eval, batch->selection);
        if (!op_emit(op, piece, batch_narrow(piece->arena, batch, rows)) || !op_reclaim(op, piece, mark)) return false;
    }
    for (size_t i = 0; op->mode != MODE_COMPLETE && i < count; i++)
        if (!self->grouping->evict(self, entries[i], heap)) return false;
    return true;
}

bool aggregate_fire(struct op *op, struct piece *piece, const struct due_entries *due) {
    struct heap heap = aggregate_heap((void *)op, due->shard, piece->arena, piece->err);
    size_t mark = arena_used(piece->arena);
    for (size_t first = 0, end = 0; first < due->count; first = end) {
        for (size_t cells = 0; end < due->count && cells < BATCH_ROWS;)
            cells += group_header(due->entries[end++])->room;
        if (!emit_groups(op, piece, due->entries + first, end - first, &heap) || !op_reclaim(op, piece, mark))
            return false;
    }
    return true;
}

/* Without the shortcuts, which store nothing. */
const struct type *aggregate_state_schema(const struct op *op, struct arena *arena) {
    const struct aggregate_op *self = (const void *)op;
    return type_struct(arena, op->schema->fields, self->key_count + self->groups.count);
}

struct batch *aggregate_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                                   struct error *err) {
    const struct aggregate_op *self = (const void *)op;
    struct heap heap = aggregate_heap(self, found->shard, arena, err);
    bool *wanted = ARENA_ARRAY(arena, bool, groups_result_count(&self->groups));
    memset(wanted, true, self->groups.count);
    struct listed_groups groups = list_groups(self, found->entries, found->count, GROUPS_ALL, arena);
    groups.next = (uint32_t)*found->resume;
    struct batch *batch = next_rows(self, &groups, wanted, &(struct eval){.arena = arena}, &heap);
    *found->resume = groups.next < groups.list.count ? groups.next : 0;
    if (batch) batch->schema = aggregate_state_schema(op, arena);
    return batch;
}
