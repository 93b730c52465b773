#include "engine/aggregates/tally_runs.h"

#include "core/base/budget.h"

/* Of each chunk but a run's last. It is part of the checkpoint's format. */
#define CHUNK_TALLIES 2048
/* How many runs of a size are merged into one. */
#define FAN_IN 16
/* A search in a stored run costs about as much as reading and sorting this many tallies. */
#define TALLIES_FOR_A_SEARCH 64

static size_t run_length(const struct chunks *run) { return run->bytes / sizeof(struct tally); }

/* ---- sorting ---- */

static void insertion_sort(struct tallies all) {
    for (size_t i = 1; i < all.count; i++) {
        struct tally tally = all.items[i];
        size_t at = i;
        for (; at > 0 && all.items[at - 1].rank > tally.rank; at--) all.items[at] = all.items[at - 1];
        all.items[at] = tally;
    }
}

static uint8_t digit_of(struct tally tally, unsigned shift) {
    return (uint8_t)((uint64_t)(tally.rank ^ INT64_MIN) >> shift);
}

/* Every row of a hot key passes through here, and qsort would take most of its time. Returns where they ended up. */
static struct tally *radix_sort(struct tallies all, struct tally *spare) {
    uint64_t differing = 0;
    for (size_t i = 1; i < all.count; i++) differing |= (uint64_t)(all.items[i].rank ^ all.items[0].rank);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift)) continue;
        uint32_t next[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < all.count; i++) next[digit_of(all.items[i], shift) + 1]++;
        for (size_t digit = 0; digit < UINT8_MAX; digit++) next[digit + 1] += next[digit];
        for (size_t i = 0; i < all.count; i++) spare[next[digit_of(all.items[i], shift)]++] = all.items[i];
        struct tally *sorted = spare;
        spare = all.items;
        all.items = sorted;
    }
    return all.items;
}

/* One tally for each rank, in order and summed. It overwrites `all`. */
static struct tallies sort_tallies(struct tallies all, struct arena *scratch) {
    enum { FEW = 48 };
    if (all.count <= FEW)
        insertion_sort(all);
    else
        all.items = radix_sort(all, arena_alloc(scratch, all.count * sizeof(struct tally)));
    size_t kept = 0;
    int64_t total = 0;
    for (size_t i = 0; i < all.count; i++) {
        total = saturating_add(total, all.items[i].count);
        kept -= kept && all.items[kept - 1].rank == all.items[i].rank;
        all.items[kept++] = (struct tally){all.items[i].rank, total};
    }
    return (struct tallies){all.items, kept};
}

/* Undoes the summing. `before` is the count of the tally before them, and becomes that of their last. */
static void copy_unsummed(struct tally *out, struct str chunk, int64_t *before) {
    const struct tally *in = (const void *)chunk.data;
    for (size_t i = 0; i < chunk.length / sizeof(*in); *before = in[i++].count)
        out[i] = (struct tally){in[i].rank, in[i].count - *before};
}

/* ---- writing and merging runs ---- */

static bool write_tallies(struct chunks *run, struct tallies sorted, const struct heap *heap) {
    for (size_t first = 0; first < sorted.count; first += CHUNK_TALLIES) {
        size_t bytes = MIN(sorted.count - first, CHUNK_TALLIES) * sizeof(struct tally);
        char *out = chunks_add(run, bytes, heap);
        if (!out) return false;
        memcpy(out, sorted.items + first, bytes);
    }
    return true;
}

/* It deletes each chunk that it has read. */
struct run_reader {
    const struct chunks *run;
    uint64_t next_chunk;
    int64_t before;
    struct tally *room, *at, *end;
};

/* At the run's end it gives a rank above all others. */
static bool read_chunk(struct run_reader *reader, const struct heap *heap) {
    reader->at = reader->room;
    reader->at->rank = INT64_MAX;
    if (reader->next_chunk == reader->run->count) return true;
    struct str chunk;
    if (!chunks_read(reader->run, reader->next_chunk, &chunk, heap)) return false;
    copy_unsummed(reader->room, chunk, &reader->before);
    reader->end = reader->room + chunk.length / sizeof(struct tally);
    return chunks_delete(reader->run, reader->next_chunk++, heap);
}

static bool merge_runs(const struct chunks *runs, size_t count, struct chunks *merged, const struct heap *heap) {
    struct run_reader *readers = arena_alloc(heap->scratch, count * sizeof(*readers));
    int64_t lowest = INT64_MAX, total = 0;
    for (size_t i = 0; i < count; i++) {
        readers[i] =
            (struct run_reader){&runs[i], .room = arena_alloc(heap->scratch, CHUNK_TALLIES * sizeof(struct tally))};
        if (!read_chunk(&readers[i], heap)) return false;
        lowest = MIN(lowest, readers[i].at->rank);
    }
    struct tallies out = {arena_alloc(heap->scratch, CHUNK_TALLIES * sizeof(struct tally)), 0};
    while (lowest != INT64_MAX) {
        int64_t next = INT64_MAX;
        for (struct run_reader *reader = readers; reader < readers + count; reader++) {
            /* Without a branch, which would be mispredicted. */
            int64_t is_lowest = reader->at->rank == lowest;
            total = saturating_add(total, reader->at->count & -is_lowest);
            reader->at += is_lowest;
            if (UNLIKELY(reader->at == reader->end) && !read_chunk(reader, heap)) return false;
            next = MIN(next, reader->at->rank);
        }
        out.items[out.count++] = (struct tally){lowest, total};
        lowest = next;
        if (out.count < CHUNK_TALLIES && lowest != INT64_MAX) continue;
        if (!write_tallies(merged, out, heap)) return false;
        out.count = 0;
    }
    return true;
}

/*
 * The largest run that the smaller ones together are about FAN_IN - 1 times as large as, or that has at most
 * `cheap_bytes` and is not the last; or `count`.
 */
static size_t first_to_merge(const struct chunks *runs, size_t count, uint64_t cheap_bytes) {
    size_t first = count;
    uint64_t smaller = 0;
    for (size_t i = count; i-- > 0; smaller += runs[i].bytes)
        if (runs[i].bytes * (FAN_IN - 2) < smaller || (smaller && runs[i].bytes <= cheap_bytes)) first = i;
    return first;
}

static bool insert_run(struct cell cell, struct blob_ref ref, struct chunks run, const struct heap *heap) {
    for (uint64_t read_bytes = 0;;) {
        if (!blob_extend(heap, ref, sizeof(run))) return false;
        struct chunks *runs = (void *)blob_data(ref);
        size_t count = blob_of(ref)->length / sizeof(run), at = count - 1;
        for (; at > 0 && runs[at - 1].bytes < run.bytes; at--) runs[at] = runs[at - 1];
        runs[at] = run;

        /* Where a merge has found many repeats, the other runs will hold the same numbers, and waste room. */
        size_t first = first_to_merge(runs, count, run.bytes < read_bytes / 4 * 3 ? 2 * read_bytes : 0);
        if (first == count) return true;
        read_bytes = 0;
        for (size_t i = first; i < count; i++) read_bytes += runs[i].bytes;
        size_t mark = arena_used(heap->scratch);
        run = chunks_new(cell, heap);
        if (!merge_runs(runs + first, count - first, &run, heap) || !blob_resize(heap, ref, first * sizeof(run)))
            return false;
        arena_rewind(heap->scratch, mark);
    }
}

bool tally_runs_add(struct cell cell, struct blob_ref runs, struct tallies unsorted, const struct heap *heap) {
    struct chunks run = chunks_new(cell, heap);
    return write_tallies(&run, sort_tallies(unsorted, heap->scratch), heap) && insert_run(cell, runs, run, heap);
}

bool tally_runs_take(struct cell cell, struct blob_ref runs, struct blob_ref from, const struct heap *heap) {
    for (size_t i = 0; i < blob_of(from)->length / sizeof(struct chunks); i++)
        if (!insert_run(cell, runs, ((const struct chunks *)(const void *)blob_data(from))[i], heap)) return false;
    return blob_resize(heap, from, 0);
}

/* ---- searching ---- */

struct searched_run {
    const struct chunks *stored; /* Or NULL, if it is in `items`. */
    const struct tally *items;
    size_t length;
    /* The tallies from `low` up to `high` are those that may still be the one that is sought. */
    size_t low, high;
    int64_t before; /* The count of the tally before `low`. */
    /* What those become if the one that is sought is above, or else below, the rank that is being tried. */
    size_t tried_low, tried_high;
    int64_t tried_before;
};

static bool tally_at(const struct searched_run *run, size_t index, struct tally *tally, const struct heap *heap) {
    if (!run->stored) {
        *tally = run->items[index];
        return true;
    }
    struct str chunk;
    if (!chunks_read(run->stored, index / CHUNK_TALLIES, &chunk, heap)) return false;
    *tally = ((const struct tally *)(const void *)chunk.data)[index % CHUNK_TALLIES];
    return true;
}

/* Appends whole runs to the tallies, in new room. */
static bool read_runs(const struct chunks *runs, size_t count, struct tallies *all, const struct heap *heap) {
    size_t room = all->count;
    for (size_t i = 0; i < count; i++) room += run_length(&runs[i]);
    struct tally *items = arena_alloc(heap->scratch, room * sizeof(*items));
    all->items = memcpy(items, all->items, all->count * sizeof(*items));
    for (size_t i = 0; i < count; i++) {
        int64_t before = 0;
        struct str chunk;
        for (uint64_t number = 0; number < runs[i].count; number++, all->count += chunk.length / sizeof(*items)) {
            if (!chunks_read(&runs[i], number, &chunk, heap)) return false;
            copy_unsummed(items + all->count, chunk, &before);
        }
    }
    return true;
}

bool distribution_open(struct distribution *all, struct str runs, struct tallies unsorted, size_t searches,
                       const struct heap *heap) {
    const struct chunks *stored = (const void *)runs.data;
    size_t count = runs.length / sizeof(*stored), searched = count;
    size_t longest_read = MIN(searches * TALLIES_FOR_A_SEARCH, budget_share(256, SIZE_MAX) / sizeof(struct tally));
    while (searched && run_length(&stored[searched - 1]) <= longest_read) searched--;
    if (searched < count && !read_runs(stored + searched, count - searched, &unsorted, heap)) return false;
    struct tallies sorted = sort_tallies(unsorted, heap->scratch);

    *all = (struct distribution){ARENA_ARRAY(heap->scratch, struct searched_run, searched + 1), searched + 1,
                                 sorted.count ? sorted.items[sorted.count - 1].count : 0, heap};
    all->runs[searched] = (struct searched_run){.items = sorted.items, .length = sorted.count};
    for (size_t i = 0; i < searched; i++) {
        struct tally last;
        all->runs[i] = (struct searched_run){&stored[i], .length = run_length(&stored[i])};
        if (!tally_at(&all->runs[i], all->runs[i].length - 1, &last, heap)) return false;
        all->total = saturating_add(all->total, last.count);
    }
    return true;
}

static bool try_rank(struct searched_run *run, int64_t rank, const struct heap *heap) {
    run->tried_low = run->low;
    run->tried_high = run->high;
    run->tried_before = run->before;
    while (run->tried_low < run->tried_high) {
        size_t middle = run->tried_low + (run->tried_high - run->tried_low) / 2;
        struct tally tally;
        if (!tally_at(run, middle, &tally, heap)) return false;
        if (tally.rank >= rank) run->tried_high = middle;
        if (tally.rank <= rank) {
            run->tried_low = middle + 1;
            run->tried_before = tally.count;
        }
    }
    return true;
}

static struct searched_run *widest_run(const struct distribution *all) {
    struct searched_run *widest = all->runs;
    for (struct searched_run *run = all->runs; run < all->runs + all->run_count; run++)
        if (run->high - run->low > widest->high - widest->low) widest = run;
    return widest;
}

/* Each round tries the middle rank of the run that has most left, and so halves that one at least. */
bool distribution_rank_at(struct distribution *all, double position, int64_t *rank) {
    struct searched_run *end = all->runs + all->run_count, *run;
    for (run = all->runs; run < end; run++)
        *run = (struct searched_run){run->stored, run->items, run->length, .high = run->length};
    for (struct searched_run *widest; widest = widest_run(all), widest->low < widest->high;) {
        size_t middle = widest->low + (widest->high - widest->low) / 2;
        struct tally tried;
        if (!tally_at(widest, middle, &tried, all->heap)) return false;
        int64_t through = 0;
        for (run = all->runs; run < end; run++) {
            if (!try_rank(run, tried.rank, all->heap)) return false;
            through = saturating_add(through, run->tried_before);
        }
        /* A huge count may have been rounded up, past the last position. */
        bool reaches = (double)through > position || through == all->total;
        for (run = all->runs; run < end; run++) {
            if (reaches) {
                run->high = run->tried_high;
            } else {
                run->low = run->tried_low;
                run->before = run->tried_before;
            }
        }
        if (reaches) *rank = tried.rank;
    }
    return true;
}
