/*
 * Groups by keys and a session window. An entry holds the sessions of one key, a cell for each, until they are too many
 * (session_pages.c). They are sorted, and neither overlap nor touch, so the first one's end is the entry's expiry.
 */
#include "engine/operators/aggregate/sessions.h"

#include "core/data/row_codec.h"
#include "core/time/calendar.h"
#include "core/time/time_zone.h"

/* A new entry has room for as many sessions as fit in this. They then lie beside the key, which spares a cache miss. */
#define FIRST_SESSIONS_BYTES 96
#define ENTRIES_AHEAD 8
/* An entry may gain this many sessions before it is seen to need pages. */
#define ROWS_AT_ONCE 256

/* ---- gaps ---- */

/* As Spark adds an interval: months and days on the zone's calendar, then the rest. False on overflow. */
static bool add_gap(int64_t time_us, const struct interval *gap, const struct time_zone *zone, int64_t *end_us) {
    if (gap->months || gap->days) {
        int32_t offset_s = time_zone_offset(zone, time_us);
        int64_t local_us = time_zone_to_local(zone, time_us), day = floor_div(local_us, US_PER_DAY), shift_us;
        if (__builtin_mul_overflow(calendar_add_months(day, gap->months) + gap->days - day, US_PER_DAY, &shift_us) ||
            __builtin_add_overflow(local_us, shift_us, &local_us))
            return false;
        time_us = time_zone_to_utc_keeping(zone, local_us, offset_s);
    }
    return !__builtin_add_overflow(time_us, gap->us, end_us) && *end_us < FINAL_WATERMARK;
}

static bool read_gap(const struct column *gaps, uint32_t row, struct pos pos, struct interval *gap, struct error *err) {
    if (gaps->type->id == TYPE_STRING) return interval_parse(gaps->str[row], pos, gap, err);
    bool is_months = gaps->type->id == TYPE_INTERVAL_MONTH;
    *gap = is_months ? (struct interval){.months = (int32_t)gaps->i64[row]} : (struct interval){.us = gaps->i64[row]};
    return true;
}

bool session_window_bind(const struct step_binding *step, struct time_key *key, struct column_trait *trait) {
    const struct ast *call = key->call;
    if (call->arg_count != 2 || call->distinct || call->filter || call->ignore_nulls)
        return diagnose(step->diagnostics, call->pos,
                        "write a session window as session_window(time, gap), such as session_window(ts, '5 minutes')");
    if (!window_bind_time(step, step->input, call, &key->time, trait)) return false;
    trait->window = WINDOW_SESSION;
    key->zone = key->time->type->id == TYPE_TIMESTAMP ? step->zone : NULL;

    struct pos pos = call->args[1]->pos;
    struct error err;
    const struct expr *gap = step_bind(step, step->input, call->args[1]);
    if (!gap) return false;
    if (gap->type->id != TYPE_STRING && gap->type->id != TYPE_INTERVAL_TIME && gap->type->id != TYPE_INTERVAL_MONTH)
        return diagnose(step->diagnostics, pos,
                        "a session's gap must be text such as '5 minutes', or an interval, not %s",
                        type_name(step->arena, gap->type));
    if (gap->kind != EXPR_LITERAL) {
        key->row_gap = gap;
        return true;
    }
    if (gap->value->valid[0] && !read_gap(gap->value, 0, pos, &key->gap, &err))
        return diagnose_error(step->diagnostics, &err);
    int64_t end_us;
    if (!add_gap(0, &key->gap, NULL, &end_us) || end_us > MAX_WINDOW_US || end_us <= 0)
        return diagnose(step->diagnostics, pos, "a session's gap must be above zero and under 10,000 years");
    return true;
}

/* Remembers the last gap that it parsed, since a CASE gives few different ones. */
struct gap_reader {
    const struct column *gaps;
    struct str text;
    struct interval gap;
};

static bool read_row_gap(struct gap_reader *reader, struct eval *eval, uint32_t row) {
    const struct column *gaps = reader->gaps;
    if (!gaps->valid[row]) {
        eval_fail(eval, row, "the session's gap is null, so the row belongs to no window");
        return false;
    }
    bool is_text = gaps->type->id == TYPE_STRING;
    if (is_text && reader->text.length && str_equal(reader->text, gaps->str[row])) return true;
    struct error err;
    bool ok = read_gap(gaps, row, (struct pos){0}, &reader->gap, &err);
    if (!ok) eval_fail(eval, row, "the session's gap: %s", err.message);
    reader->text = ok && is_text ? gaps->str[row] : (struct str){0};
    return ok;
}

/* Leaves the end of each row's own window in `prepared->places`. */
static void session_check_rows(const struct aggregate_op *self, struct eval *eval, struct selection rows,
                               struct prepared_rows *prepared) {
    const struct time_key *key = &self->window;
    struct gap_reader reader = {.gaps = key->row_gap ? expr_eval(key->row_gap, eval, rows) : NULL, .gap = key->gap};
    int64_t *ends = arena_alloc(eval->arena, eval->batch->size * sizeof(*ends));
    FOR_EACH_ROW (row, rows) {
        if (reader.gaps && !read_row_gap(&reader, eval, row)) continue;
        if (UNLIKELY(!add_gap(prepared->times[row], &reader.gap, key->zone, &ends[row])))
            eval_fail(eval, row, WINDOW_EXTREME_TIME);
        else if (UNLIKELY(ends[row] <= prepared->times[row]))
            eval_fail(eval, row, "the session's gap is not above zero, so the row belongs to no window");
    }
    prepared->places = ends;
}

/* ---- rows in ---- */

static uint32_t first_room(const struct groups *groups) { return MAX(FIRST_SESSIONS_BYTES / groups->cell_size, 1); }

/* A row is late if its own window has closed, even when it would fit an open session, and in complete mode too. */
static void session_place_rows(struct aggregate_op *self, struct piece *piece, const struct batch *batch,
                               struct selection rows, struct prepared_rows *prepared) {
    const int64_t *ends = prepared->places;
    const struct str *encoded =
        rows_encode(piece->arena, prepared->keys, self->stored_key_count, rows, batch->size, CODEC_KEY);
    struct state_key *keys = arena_alloc(piece->arena, rows.count * sizeof(*keys));
    uint32_t *tags = arena_alloc(piece->arena, rows.count * sizeof(*tags)), count = 0;
    int64_t late_us = self->op.traits[self->window.column].event_time ? self->op.run->late_us : NO_WATERMARK;
    bool closes = aggregate_closes(self);
    FOR_EACH_ROW (row, rows) {
        if (UNLIKELY(ends[row] <= late_us)) {
            op_reject_late(&self->op, piece, batch, row, "its time plus the session's gap", ends[row]);
            continue;
        }
        keys[count] = (struct state_key){.bytes = encoded[row], .expiry_us = closes ? ends[row] : EXPIRES_NEVER};
        tags[count++] = row;
    }
    prepared->keyed.new_length = groups_cell_offset(&self->groups, first_room(&self->groups));
    keyed_defer(&self->op, piece, &prepared->keyed, keys, tags, count);
}

/* The first session that ends at or after the time; the count when none does. */
static uint32_t first_reaching(const struct groups *groups, const struct state_entry *entry, int64_t time_us) {
    uint32_t low = 0, high = group_header(entry)->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (session_at(groups, entry, middle)->end_us >= time_us)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Resizes an entry for `count` sessions. Without blobs it needs no spare cells, since state_resize amortises growth. */
static void set_room(const struct groups *groups, struct state_entry *entry, uint32_t count, const struct heap *heap) {
    uint32_t room = group_header(entry)->room;
    if (!groups->has_blobs) {
        state_resize(heap->shard, entry, groups_cell_offset(groups, count));
        group_header(entry)->room = count;
    } else if (count > room || count < room / 4) {
        groups_repack(groups, entry, count + count / 2, heap);
    }
}

static void insert_session(const struct groups *groups, struct state_entry *entry, uint32_t index,
                           struct window_bounds window, const struct heap *heap) {
    uint32_t count = group_header(entry)->count;
    set_room(groups, entry, count + 1, heap);
    struct window_bounds *session = session_at(groups, entry, index);
    memmove((char *)session + groups->cell_size, session, (size_t)(count - index) * groups->cell_size);
    memset(session, 0, groups->cell_size);
    *session = window;
    group_header(entry)->count++;
}

static void remove_sessions(const struct groups *groups, struct state_entry *entry, uint32_t index, uint32_t removed,
                            const struct heap *heap) {
    for (uint32_t i = 0; i < removed; i++) groups_clear(groups, entry, index + i);
    uint32_t count = group_header(entry)->count -= removed;
    memmove(session_at(groups, entry, index), session_at(groups, entry, index + removed),
            (size_t)(count - index) * groups->cell_size);
    memset(session_at(groups, entry, count), 0, (size_t)removed * groups->cell_size);
    set_room(groups, entry, count, heap);
    groups_tidy(groups, entry, heap);
}

bool sessions_cover(const struct groups *groups, struct state_entry *entry, const struct window_bounds *window,
                    const struct heap *heap) {
    uint32_t index = first_reaching(groups, entry, window->start_us), count = group_header(entry)->count;
    if (index == count || session_at(groups, entry, index)->start_us > window->end_us) {
        insert_session(groups, entry, index, *window, heap);
        return true;
    }

    uint32_t last = index;
    for (; last + 1 < count && session_at(groups, entry, last + 1)->start_us <= window->end_us; last++)
        if (!groups_merge(groups, (struct cell){entry, groups_cell_offset(groups, index), 0},
                          (struct cell){entry, groups_cell_offset(groups, last + 1), 0}, heap))
            return false;
    struct window_bounds *session = session_at(groups, entry, index);
    session->start_us = MIN(session->start_us, window->start_us);
    session->end_us = MAX(session_at(groups, entry, last)->end_us, window->end_us);
    if (last > index) remove_sessions(groups, entry, index + 1, last - index, heap);
    return true;
}

struct cell session_cell(const struct groups *groups, struct state_entry *entry, struct window_bounds window,
                         uint32_t row) {
    return (struct cell){entry, groups_cell_offset(groups, first_reaching(groups, entry, window.end_us)), row};
}

void sessions_set_expiry(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap) {
    int64_t expiry_us = session_at(&self->groups, entry, 0)->end_us;
    if (aggregate_closes(self) && expiry_us != entry->expiry_us) state_set_expiry(heap->shard, entry, expiry_us);
}

/*
 * Cells move while sessions are made and joined, so the rows go into them only once all of that is done. The rows of a
 * key with pages go in one at a time.
 */
static bool apply_some(const struct aggregate_op *self, const struct shard_work *work, uint32_t first, uint32_t end,
                       const struct heap *heap) {
    const struct prepared_rows *prepared = (const void *)work->rows;
    const struct groups *groups = &self->groups;
    struct cell cells[ROWS_AT_ONCE];
    uint32_t count = 0, room = first_room(groups);
    for (uint32_t i = first; i < end; i++) {
        /* Most rows go to their key's last session or after it, and the store has fetched only the value's start. */
        const struct state_entry *ahead = work->entries[MIN(i + ENTRIES_AHEAD, work->count - 1)];
        __builtin_prefetch(ahead->value + ahead->value_length - 1);
        __builtin_prefetch(ahead->value + ahead->value_length + groups->cell_size - 1);
        struct state_entry *entry = work->entries[i];
        uint32_t row = work->tags[i];
        if (!groups_open(groups, entry, work->created[i], room, heap)) return false;
        if (UNLIKELY(sessions_are_paged(entry))) {
            if (!sessions_add_to_pages(self, entry, prepared, row, heap)) return false;
            continue;
        }
        struct window_bounds window = session_window_of(prepared, row);
        if (!sessions_cover(groups, entry, &window, heap)) return false;
        cells[count++] = (struct cell){entry, .row = row};
    }

    if (!count) return true;
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        *cell = session_cell(groups, cell->entry, session_window_of(prepared, cell->row), cell->row);
        sessions_set_expiry(self, cell->entry, heap);
    }
    if (!groups_update(groups, prepared->inputs, cells, count, heap)) return false;
    for (uint32_t i = 0; i < count; i++)
        if (!sessions_page_if_large(self, cells[i].entry, heap)) return false;
    return true;
}

static bool session_apply(const struct aggregate_op *self, const struct shard_work *work, const struct heap *heap) {
    /* In a checkpoint of format 1 an entry may have any size, and then has no room to grow. */
    for (uint32_t i = 0; i < work->count; i++)
        if (UNLIKELY(work->entries[i]->value_length > MOST_SESSIONS_BYTES) &&
            !(groups_open(&self->groups, work->entries[i], work->created[i], first_room(&self->groups), heap) &&
              sessions_page_if_large(self, work->entries[i], heap)))
            return false;
    for (uint32_t first = 0; first < work->count; first += ROWS_AT_ONCE)
        if (!apply_some(self, work, first, MIN(first + ROWS_AT_ONCE, work->count), heap)) return false;
    return true;
}

/* ---- rows out ---- */

static void session_list(const struct aggregate_op *self, const struct state_entry *entry, struct state_entry *view,
                         enum group_choice choice, struct group_list *list) {
    const struct groups *groups = &self->groups;
    uint32_t count =
        choice == GROUPS_ALL ? group_header(entry)->count : first_reaching(groups, view, self->op.run->evict_us + 1);
    for (uint32_t i = 0; i < count; i++)
        group_list_add(list, view, groups_cell_offset(groups, i), *session_at(groups, view, i));
}

static bool session_evict(const struct aggregate_op *self, struct state_entry *entry, const struct heap *heap) {
    const struct groups *groups = &self->groups;
    if (group_header(entry)->layout != groups->layout && !groups_convert(groups, entry, heap)) return false;
    uint32_t closed = first_reaching(groups, entry, self->op.run->evict_us + 1);
    for (uint32_t i = 0; i < closed; i++)
        if (!groups_release(groups, (struct cell){entry, groups_cell_offset(groups, i)}, heap)) return false;
    if (closed == group_header(entry)->count) /* The commit drops a key's own entry. */
        return state_family_of(heap->shard) == FAMILY_KEYS ||
               page_retire(heap->shard, entry, 1, heap->scratch, heap->err);
    state_set_expiry(heap->shard, entry, session_at(groups, entry, closed)->end_us);
    remove_sessions(groups, entry, 0, closed, heap);
    return true;
}

const struct grouping session_grouping = {
    .check_rows = session_check_rows,
    .place_rows = session_place_rows,
    .apply = session_apply,
    .list = session_list,
    .evict = session_evict,
};
