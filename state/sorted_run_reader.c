#include "state/sorted_run_reader.h"

#include "core/base/memory.h"
#include "state/blobs.h"
#include "state/database.h"

struct sorted_run_cursor {
    struct record record;
    bool is_consumed, has_ended; /* Consumed: `record` has been returned or skipped. */
    bool loaded_directory;
    bool is_waiting; /* Before a large block, of which `record` has only the first hash. */
    struct sorted_run *run;
    size_t segment, next_block;
    struct buffer block;
    const char *at, *end;
};

struct sorted_run_reader sorted_run_reader_start(struct sorted_run *const *runs, size_t count, enum read_mode mode,
                                                 int64_t bound_us) {
    struct sorted_run_reader reader = {
        .mode = mode, .bound_us = mode == READ_DUE ? bound_us : INT64_MAX, .count = count};
    reader.cursors = mem_alloc(count * sizeof *reader.cursors);
    for (size_t i = 0; i < count; i++)
        reader.cursors[i] = (struct sorted_run_cursor){
            .run = runs[i], .is_consumed = true, .has_ended = !sorted_run_may_hold_due(runs[i], reader.bound_us)};
    return reader;
}

void sorted_run_reader_free(struct sorted_run_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) buffer_free(&reader->cursors[i].block);
    mem_free(reader->cursors);
    *reader = (struct sorted_run_reader){0};
}

static bool leave_segment(const struct sorted_run_reader *reader, struct sorted_run_cursor *cursor, struct error *err) {
    struct sorted_run *run = cursor->run;
    struct checkpoint *checkpoint = run->context->catalog.checkpoint;
    size_t segment = cursor->segment++;
    /* Due records are sought in every batch, so that mode keeps the directories. */
    if (reader->mode == READ_AND_DELETE || (reader->mode == READ_LIVE && cursor->loaded_directory))
        sorted_run_forget_directory(run, segment);
    cursor->next_block = 0;
    cursor->loaded_directory = false;
    cursor->has_ended = cursor->segment == run->segment_count;
    if (!database_keep_going(checkpoint, err)) return false;
    return reader->mode != READ_AND_DELETE || blob_delete(checkpoint, run->segments[segment].blob_id, err);
}

static int64_t min_live_expiry(const struct sorted_run_cursor *cursor) {
    int64_t min_us = EXPIRES_NEVER;
    for (const char *at = cursor->at; at < cursor->end;) {
        struct record record;
        at = record_decode(cursor->run, at, &record);
        if (record_is_live(cursor->run, &record)) min_us = MIN(min_us, record.key.expiry_us);
    }
    return min_us;
}

/*
 * Reads the next block, or skips a block or a segment that holds nothing wanted. A large block takes two calls, so that
 * it can wait for its turn, and memory does not hold one for each run.
 */
static bool step_block(const struct sorted_run_reader *reader, struct sorted_run_cursor *cursor, struct error *err) {
    struct sorted_run *run = cursor->run;
    const struct segment_header *segment = &run->segments[cursor->segment];
    if (cursor->block.capacity > LARGE_BLOCK_BYTES) {
        buffer_free(&cursor->block);
        cursor->at = cursor->end = NULL;
    }
    bool has_waited = cursor->is_waiting;
    cursor->is_waiting = false;
    if (cursor->next_block == segment->block_count || segment->min_expiry_us > reader->bound_us)
        return leave_segment(reader, cursor, err);
    cursor->loaded_directory |= !run->directories[cursor->segment].filter;
    struct directory *directory = sorted_run_directory(run, cursor->segment, err);
    if (!directory) return false;
    size_t block = cursor->next_block++;
    int64_t *min_expiry_us = &directory->blocks[block].min_expiry_us;
    if (*min_expiry_us > reader->bound_us) return true;
    if (directory->blocks[block].plain_bytes > LARGE_BLOCK_BYTES && !has_waited) {
        cursor->record.key.hash = directory->blocks[--cursor->next_block].first_hash;
        cursor->is_waiting = true;
        return true;
    }
    if (!sorted_run_read_block(run, cursor->segment, block, &cursor->block, err)) return false;
    cursor->at = cursor->block.data;
    cursor->end = cursor->at + cursor->block.length;
    if (reader->mode == READ_DUE && *min_expiry_us < run->header.live_from_us) *min_expiry_us = min_live_expiry(cursor);
    return true;
}

/* A dead record that `hides` is given as a tombstone. Others need not hide older versions: by the rule in keyed.h those
 * are dead too. */
static bool advance(const struct sorted_run_reader *reader, struct sorted_run_cursor *cursor, struct error *err) {
    struct state_key *key = &cursor->record.key;
    cursor->is_consumed = false;
    while (!cursor->has_ended) {
        if (UNLIKELY(cursor->at == cursor->end)) {
            if (!step_block(reader, cursor, err)) return false;
            if (cursor->is_waiting) return true;
            continue;
        }
        cursor->at = record_decode(cursor->run, cursor->at, &cursor->record);
        if (!record_is_live(cursor->run, &cursor->record)) {
            if (!cursor->record.hides) continue;
            cursor->record =
                (struct record){{key->bytes, .expiry_us = EXPIRES_NEVER}, .hides = true, .is_tombstone = true};
        }
        if (key->expiry_us > reader->bound_us) continue;
        key->hash = hash_in_shard(cursor->run->context, key->bytes);
        return true;
    }
    key->hash = UINT64_MAX;
    return true;
}

/* Among the cursors at `hash`, finds the newest one with the least key, and consumes the older versions of that key. */
static struct sorted_run_cursor *break_tie(struct sorted_run_reader *reader, uint64_t hash) {
    struct sorted_run_cursor *best = NULL, *end = reader->cursors + reader->count;
    for (struct sorted_run_cursor *cursor = reader->cursors; cursor < end; cursor++)
        if (cursor->record.key.hash == hash && !cursor->has_ended &&
            (!best || str_compare(cursor->record.key.bytes, best->record.key.bytes) <= 0))
            best = cursor;
    for (struct sorted_run_cursor *cursor = reader->cursors; best && cursor < best; cursor++) {
        cursor->is_consumed = cursor->record.key.hash == hash && !cursor->has_ended &&
                              str_equal(cursor->record.key.bytes, best->record.key.bytes);
        best->record.hides |= cursor->is_consumed && cursor->record.hides;
    }
    return best;
}

/* Reads a waiting cursor's block, and lets go of it at once if a newer run has the same key. */
static bool stop_waiting(const struct sorted_run_reader *reader, struct sorted_run_cursor *cursor, struct error *err) {
    if (!advance(reader, cursor, err)) return false;
    if (cursor->is_waiting || cursor->has_ended) return true;
    for (struct sorted_run_cursor *newer = cursor + 1; newer < reader->cursors + reader->count; newer++) {
        if (newer->is_waiting || newer->has_ended || newer->record.key.hash != cursor->record.key.hash ||
            !str_equal(newer->record.key.bytes, cursor->record.key.bytes))
            continue;
        newer->record.hides |= cursor->record.hides;
        return advance(reader, cursor, err);
    }
    return true;
}

/* The newest cursor that waits at `hash`, or NULL. */
static struct sorted_run_cursor *waiting_at(const struct sorted_run_reader *reader, uint64_t hash) {
    for (size_t i = reader->count; i-- > 0;)
        if (reader->cursors[i].is_waiting && reader->cursors[i].record.key.hash == hash) return &reader->cursors[i];
    return NULL;
}

bool sorted_run_reader_next(struct sorted_run_reader *reader, struct error *err) {
    if (reader->record && !advance(reader, &reader->cursors[reader->source], err)) return false;
    for (;;) {
        uint64_t least = UINT64_MAX;
        size_t source = 0;
        bool has_tie = false, some_wait = false;
        for (size_t i = 0; i < reader->count; i++) {
            if (UNLIKELY(reader->cursors[i].is_consumed) && !advance(reader, &reader->cursors[i], err)) return false;
            uint64_t hash = reader->cursors[i].record.key.hash;
            some_wait |= reader->cursors[i].is_waiting;
            has_tie |= hash == least;
            source = hash < least ? i : source;
            least = MIN(least, hash);
        }
        struct sorted_run_cursor *waiting = UNLIKELY(some_wait) ? waiting_at(reader, least) : NULL;
        if (waiting) {
            if (!stop_waiting(reader, waiting, err)) return false;
            continue;
        }
        struct sorted_run_cursor *best =
            has_tie || least == UINT64_MAX ? break_tie(reader, least) : &reader->cursors[source];
        reader->record = best ? &best->record : NULL;
        reader->source = best ? (size_t)(best - reader->cursors) : 0;
        return true;
    }
}
