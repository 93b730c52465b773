#include "connectors/common/formats/parquet/thinning.h"

#include "connectors/common/formats/parquet/assemble.h"
#include "connectors/common/formats/parquet/draft.h"
#include "connectors/common/formats/parquet/thin_page.h"
#include "core/base/memory.h"

/* A window is the pages that are in memory together. It has about this many bytes for each thread. */
#define WINDOW_BYTES ((size_t)512 << 10)
#define WINDOW_PAGES 64
/* One more thread may work for each so much room. A page may need a quarter of a thread's. */
#define ROOM_FOR_A_THREAD ((size_t)16 << 20)
#define BYTES_PER_LEVEL 8
/* Rows that are added to a thinned file make a small row group. A file with more of those is better written anew. */
#define MOST_SMALL_GROUPS 16
#define SMALL_GROUP_BYTES (INT64_C(1) << 20)

static bool is_stored_alike(const struct leaf *leaf, struct used_leaf used, const struct legacy_calendar *calendar) {
    const struct element *element = used.shape->element;
    if (used.levels_only || leaf->max_repetition || used.shape->definition != leaf->max_definition ||
        element->physical != (int)leaf->physical || element->is_unsigned || !type_equal(used.shape->type, leaf->type))
        return false;
    if (leaf->physical == PHYSICAL_FIXED) return (size_t)element->length == leaf->width;
    return !type_is_datetime(leaf->type) ||
           (!calendar->has_datetimes && (leaf->type->id == TYPE_DATE || element->resolution == RESOLUTION_MICROS));
}

bool parquet_may_thin(const struct parquet_layout *layout, const struct parquet_reader *from) {
    const struct footer *footer = parquet_footer(from);
    const struct matching *matching = parquet_matching(from);
    if (matching->leaf_count != layout->leaf_count) return false;
    for (size_t i = 0; i < layout->leaf_count; i++)
        if (!is_stored_alike(&layout->leaves[i], matching->leaves[i], &footer->calendar)) return false;
    size_t small_groups = 0;
    for (size_t group = 0; group < footer->group_count; group++) {
        int64_t bytes = 0;
        for (size_t i = 0; i < layout->leaf_count; i++) {
            const struct chunk_metadata *chunk = &footer->groups[group].chunks[matching->leaves[i].shape->first_leaf];
            if (chunk->codec != (int)layout->codec || !chunk->statistics || !chunk->statistics->has_nulls) return false;
            bytes = saturating_add(bytes, chunk->unpacked_size);
        }
        small_groups += bytes < SMALL_GROUP_BYTES;
    }
    return small_groups <= MOST_SMALL_GROUPS;
}

struct job {
    const struct parquet_thinning *request;
    struct draft *to;
    size_t threads, largest_page;
    struct thin_workspace *workspaces; /* One for each thread. */
    struct buffer held;                /* For draft_write. */

    /* Of the chunk at hand. */
    const struct chunk_metadata *source;
    int64_t first_row;
    struct thin_pass pass;
    struct buffer used, renumbered;
    _Atomic uint32_t used_count;
    struct chunk *chunk;
    bool loses_bound;

    /* Of the pass. */
    int64_t offset, row; /* Of the first byte that is not fetched, and of the next page. */
    struct buffer fetched;
    size_t fetched_used;
    bool has_plain_pages;
    struct thin_page *pages; /* The window. */
    size_t page_count;
    atomic_size_t next_page;
    atomic_bool failed;
};

static bool give_up(struct error *err) { return error_set(err, ERR_DATA, "a page cannot be copied as it is"); }

static size_t unfetched(const struct job *job) {
    return (size_t)(job->source->start + job->source->size - job->offset);
}

static bool fetch_more(struct job *job, struct error *err) {
    struct buffer *fetched = &job->fetched;
    size_t held = fetched->length - job->fetched_used, more = MIN(unfetched(job), job->threads * WINDOW_BYTES);
    if (!more || held > job->largest_page) return give_up(err);
    if (held) memmove(fetched->data, fetched->data + job->fetched_used, held);
    fetched->length = held;
    job->fetched_used = 0;
    const struct parquet_input *input = parquet_input_of(job->request->from);
    if (!input->read(input->context, buffer_reserve(fetched, more + ARENA_SLACK), more, job->offset, err)) return false;
    fetched->length += more;
    job->offset += (int64_t)more;
    return true;
}

static size_t memory_for(const struct page_header *header) {
    return (size_t)header->size + BYTES_PER_LEVEL * (size_t)header->count;
}

static bool take_dictionary(struct job *job, const struct page_header *header) {
    if (job->page_count || job->row != job->first_row || job->pass.leaf->physical == PHYSICAL_BOOLEAN ||
        (header->encoding != ENCODING_PLAIN && header->encoding != ENCODING_PLAIN_DICTIONARY))
        return false;
    if (job->pass.used) return (uint32_t)header->count == job->pass.entry_count;
    job->pass.entry_count = job->pass.kept_entry_count = (uint32_t)header->count;
    job->pass.used = memset(buffer_reserve(&job->used, (size_t)header->count), 0, (size_t)header->count);
    return true;
}

/* Whether thin_page knows its kind. The pages with indices must come first. */
static bool take_page(struct job *job, const struct page_header *header) {
    if ((header->size | header->count) < 0 || memory_for(header) > job->largest_page) return false;
    if (header->type == PAGE_DICTIONARY) return take_dictionary(job, header);
    job->row += header->count;
    job->has_plain_pages |= !page_has_indices(header);
    bool has_runs = header->encoding == ENCODING_RLE && job->pass.leaf->physical == PHYSICAL_BOOLEAN;
    return (header->type == PAGE_DATA_V2 ||
            (header->type == PAGE_DATA && header->definition_encoding == ENCODING_RLE)) &&
           header->count && (!job->has_plain_pages || header->encoding == ENCODING_PLAIN || has_runs);
}

/* Of the whole pages that have been fetched. */
static bool fill_window(struct job *job) {
    job->page_count = 0;
    job->next_page = 0;
    for (size_t bytes = 0; job->page_count < WINDOW_PAGES && bytes < 8 * job->threads * WINDOW_BYTES;) {
        struct str rest = {job->fetched.data + job->fetched_used, job->fetched.length - job->fetched_used};
        struct wire in = wire_of(rest);
        struct thin_page page = {page_header_parse(&in), .first_row = job->row};
        page.packed = wire_take(&in, (uint32_t)page.header.packed_size);
        if (in.bad) break;
        if (!take_page(job, &page.header)) return false;
        page.whole = (struct str){rest.data, rest.length - wire_left(&in)};
        job->fetched_used += page.whole.length;
        job->pages[job->page_count++] = page;
        bytes += memory_for(&page.header);
    }
    return true;
}

static void thin_pages(void *context, size_t thread) {
    struct job *job = context;
    job->workspaces[thread].pages.length = 0;
    for (size_t index; (index = job->next_page++) < job->page_count;)
        if (!thin_page(&job->pass, &job->pages[index], &job->workspaces[thread])) job->failed = true;
}

/* Pages that lie side by side are written together. */
static bool write_window(struct job *job, struct error *err) {
    struct chunk *chunk = job->chunk;
    struct str run = {0};
    for (const struct thin_page *page = job->pages; page < job->pages + job->page_count; page++) {
        struct str bytes = page->written ? (struct str){"", page->length} : page->whole;
        if (page->written && page->length) bytes.data = page->written->data + page->start;
        chunk->pages.length += bytes.length;
        if (page->header.type == PAGE_DICTIONARY) chunk->dictionary_size = bytes.length;
        chunk->unpacked_size += page->written ? page->unpacked_size
                                              : (int64_t)(page->whole.length - page->packed.length) + page->header.size;
        chunk->nulls -= page->nulls_gone;
        job->loses_bound |= page->loses_bound;
        if (run.length && bytes.data != run.data + run.length) {
            if (!draft_write(job->to, &job->held, run, err)) return false;
            run.length = 0;
        }
        run = (struct str){run.length ? run.data : bytes.data, run.length + bytes.length};
    }
    return !run.length || draft_write(job->to, &job->held, run, err);
}

static bool measure_window(const struct job *job) {
    for (const struct thin_page *page = job->pages; page < job->pages + job->page_count; page++) {
        /* A dictionary does not say how often its NaN occurs. */
        if (page->nans && page->header.type == PAGE_DICTIONARY) return false;
        job->chunk->nans += page->nans;
        bounds_merge(job->pass.leaf, &job->chunk->bounds, &page->bounds);
    }
    if (job->chunk->nans) job->chunk->bounds.state = BOUNDS_UNKNOWN;
    return true;
}

static bool run_pass(struct job *job, bool notes_entries, bool writes, bool measures, struct error *err) {
    job->pass.notes_entries = notes_entries;
    job->pass.writes = writes;
    job->pass.measures = measures;
    job->offset = job->source->start;
    job->row = job->first_row;
    job->fetched.length = job->fetched_used = job->page_count = 0;
    job->has_plain_pages = false;
    if (measures) job->chunk->bounds = (struct bounds){0};
    while (job->row - job->first_row < job->source->levels) {
        if (notes_entries && job->has_plain_pages) return true;
        if (!job->page_count && !fetch_more(job, err)) return false;
        if (!fill_window(job)) return give_up(err);
        pool_for(job->request->pool, MIN(job->threads, job->page_count), thin_pages, job);
        if (job->failed || (measures && !measure_window(job))) return give_up(err);
        if (writes && !write_window(job, err)) return false;
    }
    return job->row - job->first_row == job->source->levels || give_up(err);
}

/* BOUNDS_UNKNOWN unless they can be trusted: writers have differed on NaN, and on the order of large decimals. */
static struct bounds stated_bounds(const struct leaf *leaf, const struct chunk_statistics *stated) {
    struct str ends[] = {stated->min, stated->max};
    AUTO_BUFFER struct buffer values = {0};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        bool is_integer = leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
        if (!ends[i].data || (is_integer ? ends[i].length != leaf->width : leaf->physical != PHYSICAL_BYTES))
            return (struct bounds){BOUNDS_UNKNOWN};
        if (!is_integer) buffer_append(&values, &(uint32_t){(uint32_t)ends[i].length}, sizeof(uint32_t));
        buffer_append(&values, ends[i].data, ends[i].length);
    }
    struct bounds bounds = bounds_of(leaf, buffer_str(&values));
    bounds.min.exact &= !stated->min_is_loose;
    bounds.max.exact &= !stated->max_is_loose;
    return bounds;
}

static void renumber_entries(struct job *job) {
    struct thin_pass *pass = &job->pass;
    uint32_t *numbers = (uint32_t *)buffer_reserve(&job->renumbered, pass->entry_count * sizeof *numbers), count = 0;
    for (uint32_t i = 0; i < pass->entry_count; count += pass->used[i++]) numbers[i] = count;
    pass->kept_entry_count = count;
    if (count < pass->entry_count) pass->renumbered = numbers;
}

/* The chunk starts zeroed, but for `rows`. */
static bool thin_chunk(struct job *job, const struct leaf *leaf, struct error *err) {
    struct chunk *chunk = job->chunk;
    chunk->nulls = job->source->nulls;
    chunk->bounds = stated_bounds(leaf, job->source->statistics);
    job->pass = (struct thin_pass){leaf, job->to->layout->codec, job->request->marks, .bounds = chunk->bounds,
                                   .used_count = &job->used_count};
    job->used_count = 0;
    job->loses_bound = false;
    bool measures = chunk->bounds.state != BOUNDS_KNOWN;
    if (measures || chunk->rows < job->source->levels) {
        if (!run_pass(job, true, false, false, err)) return false;
        renumber_entries(job);
    }
    if (!run_pass(job, false, true, measures, err) ||
        (job->loses_bound && !measures && !run_pass(job, false, false, true, err)))
        return false;
    chunk->values = chunk->rows - chunk->nulls;
    if (!chunk->values) chunk->bounds = (struct bounds){0};
    return (chunk->values | chunk->nulls) >= 0 || give_up(err);
}

static bool thin_group(struct job *job, const struct group_metadata *group, struct error *err) {
    const struct parquet_layout *layout = job->to->layout;
    const struct row_marks *marks = job->request->marks;
    int64_t rows = group->rows;
    for (int64_t row = job->first_row; (row = row_marks_next(marks, row)) - job->first_row < group->rows; row++) rows--;
    if (!rows) return true;
    AUTO_FREE struct chunk *chunks = mem_zalloc(layout->leaf_count * sizeof *chunks);
    for (size_t i = 0; i < layout->leaf_count; i++) {
        job->source = &group->chunks[parquet_matching(job->request->from)->leaves[i].shape->first_leaf];
        job->chunk = &chunks[i];
        chunks[i].rows = rows;
        if (!thin_chunk(job, &layout->leaves[i], err)) return false;
    }
    job->to->base.rows += rows;
    return draft_flush(job->to, &job->held, err) && draft_note_group(job->to, chunks, err);
}

bool parquet_thin(const struct parquet_thinning *thinning, struct parquet_written_file *to, struct error *err) {
    size_t room = room_bytes(thinning->room, SIZE_MAX);
    size_t threads = MAX(1, MIN(pool_threads(thinning->pool), room / ROOM_FOR_A_THREAD));
    AUTO_FREE struct thin_workspace *workspaces = mem_zalloc(threads * sizeof *workspaces);
    AUTO_FREE struct thin_page *pages = mem_alloc(WINDOW_PAGES * sizeof *pages);
    struct job job = {thinning, (struct draft *)to, threads, room / threads / 4, workspaces, .pages = pages};
    const struct footer *footer = parquet_footer(thinning->from);
    bool thinned = true;
    for (size_t i = 0; thinned && i < footer->group_count; job.first_row += footer->groups[i++].rows)
        thinned = thin_group(&job, &footer->groups[i], err);
    for (size_t i = 0; i < threads; i++) thin_workspace_free(&workspaces[i]);
    buffer_free(&job.held);
    buffer_free(&job.fetched);
    buffer_free(&job.used);
    buffer_free(&job.renumbered);
    return thinned;
}
