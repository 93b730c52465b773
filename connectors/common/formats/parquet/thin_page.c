#include "connectors/common/formats/parquet/thin_page.h"

#include "connectors/common/formats/parquet/snappy_cut.h"
#include "connectors/common/formats/parquet/unpack.h"

#include <zlib.h>

/* A bound may have been shortened, so a string that starts with so many of its bytes counts as it. */
#define BOUND_PREFIX ((size_t)32)
/* Closer cuts spoil too many of a Snappy block's copies. */
#define BYTES_FOR_A_CUT 2048
/* A block that was cut may take one such part more for its contents than it did. */
#define LOOSENESS_PARTS 64

struct thinning {
    const struct thin_pass *pass;
    struct thin_page *page;
    struct thin_workspace *space;
    struct str levels, block;
    enum parquet_codec codec; /* Of the block. */
    struct wire in;           /* What is left of it, unpacked. */
    uint32_t value_count;     /* Those that are not null. space->gone has the places among them of those that go. */
    uint32_t kept_count;      /* Of its rows, or of a dictionary's entries. */
};

void thin_workspace_free(struct thin_workspace *space) {
    struct buffer *buffers[] = {&space->pages, &space->plain, &space->levels, &space->numbers,
                                &space->gone,  &space->cuts,  &space->body,   &space->packed};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
    compressor_free(&space->compressor);
}

static uint32_t *numbers_in(struct buffer *buffer, size_t count) {
    buffer->length = 0;
    return (uint32_t *)buffer_reserve(buffer, count * sizeof(uint32_t));
}

/* In version 2, the levels come before the block and are not compressed, and the values need not be. */
static bool unpack(struct thinning *job) {
    const struct thin_page *page = job->page;
    const struct page_header *header = &page->header;
    struct wire packed = wire_of(page->packed);
    wire_take(&packed, (uint32_t)header->repetition_size);
    job->levels = wire_take(&packed, (uint32_t)header->definition_size);
    job->block = wire_take(&packed, wire_left(&packed));
    job->codec = header->is_stored ? PARQUET_UNCOMPRESSED : job->pass->codec;
    size_t before = page->packed.length - job->block.length, size = (size_t)header->size - before;
    if (packed.bad || before > (size_t)header->size ||
        (header->has_crc && crc32_z(0, (const Bytef *)page->packed.data, page->packed.length) != (uint32_t)header->crc))
        return false;
    char *plain = page_buffer_renew(&job->space->plain, size);
    job->space->plain.length = size;
    job->in = wire_of((struct str){plain, size});
    struct error ignored;
    if (!unpack_page(&(struct unpacking){.err = &ignored}, (int)job->codec, job->block, plain, size)) return false;
    if (header->type == PAGE_DATA) job->levels = wire_take(&job->in, wire_fixed(&job->in, sizeof(uint32_t)));
    return !job->in.bad;
}

static void note_gone(struct thinning *job, uint32_t place) { buffer_append(&job->space->gone, &place, sizeof place); }

/* Finds the values that go, and starts the new body with the levels that stay. */
static bool thin_levels(struct thinning *job) {
    const struct row_marks *marks = job->pass->marks;
    uint8_t most = job->pass->leaf->max_definition;
    int64_t first = job->page->first_row, next = row_marks_next(marks, first) - first;
    uint32_t count = (uint32_t)job->page->header.count, *levels = numbers_in(&job->space->numbers, count);
    struct rle_reader runs = {wire_of(job->levels), bits_for(most)};
    if (!rle_read(&runs, levels, 1)) return false;
    char *kept = (char *)numbers_in(&job->space->levels, count / sizeof(uint32_t) + 1);
    if (!runs.packed && runs.value == most && runs.left >= count - 1) {
        job->value_count = job->kept_count = count;
        for (; next < count; next = row_marks_next(marks, first + next + 1) - first, job->kept_count--)
            note_gone(job, (uint32_t)next);
        memset(kept, most, count);
    } else {
        if (!rle_read(&runs, levels + 1, count - 1)) return false;
        for (uint32_t row = 0; row < count; job->value_count += levels[row++] == most) {
            if (levels[row] > most) return false;
            if (LIKELY(row != next)) {
                kept[job->kept_count++] = (char)levels[row];
                continue;
            }
            next = row_marks_next(marks, first + row + 1) - first;
            job->page->nulls_gone += levels[row] != most;
            if (levels[row] == most) note_gone(job, job->value_count);
        }
    }
    if (job->kept_count && job->pass->writes) chunk_put_levels(&job->space->body, kept, job->kept_count, most);
    return true;
}

/* Closes the gaps in an array with an item for each value, and returns how many stay. */
static size_t drop_gone(const struct thinning *job, void *items, size_t width) {
    const uint32_t *gone = (const uint32_t *)job->space->gone.data;
    size_t count = job->space->gone.length / sizeof *gone;
    for (size_t i = 0; i < count; i++) {
        size_t from = gone[i] + 1, end = i + 1 < count ? gone[i + 1] : job->value_count;
        memmove((char *)items + (from - i - 1) * width, (char *)items + from * width, (end - from) * width);
    }
    return job->value_count - count;
}

static void put_packed(const struct thinning *job, enum encoding encoding, size_t size, struct str packed) {
    struct thin_page *page = job->page;
    struct buffer *out = &job->space->pages;
    page->written = out;
    page->start = out->length;
    if (job->kept_count)
        page->unpacked_size = chunk_put_page(out, page->header.type == PAGE_DICTIONARY ? PAGE_DICTIONARY : PAGE_DATA,
                                             encoding, job->kept_count, size, packed);
    page->length = out->length - page->start;
}

static void put_body(const struct thinning *job, enum encoding encoding) {
    struct str body = {buffer_text(&job->space->body), job->space->body.length};
    job->space->compressor.compression = parquet_compression(job->pass->codec);
    put_packed(job, encoding, body.length, compress_block(&job->space->compressor, body));
}

static void note_entries(const struct thin_pass *pass, const uint32_t *indices, size_t count) {
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += !atomic_load_explicit(&pass->used[indices[i]], memory_order_relaxed) &&
                 !atomic_exchange(&pass->used[indices[i]], true);
    *pass->used_count += found;
}

static bool thin_indices(struct thinning *job) {
    const struct thin_pass *pass = job->pass;
    uint32_t *indices = numbers_in(&job->space->numbers, job->value_count);
    unsigned width = job->value_count ? (unsigned)wire_fixed(&job->in, 1) : 0;
    if (job->in.bad || width > 32 || !rle_read(&(struct rle_reader){job->in, width}, indices, job->value_count))
        return false;
    size_t count = drop_gone(job, indices, sizeof *indices);
    for (size_t i = 0, entries = pass->entry_count; i < count; i++)
        if (indices[i] >= entries) return false;
    if (pass->notes_entries) note_entries(pass, indices, count);
    if (!pass->writes) return true;
    for (size_t i = 0; pass->renumbered && i < count; i++) indices[i] = pass->renumbered[indices[i]];
    if (pass->kept_entry_count) {
        width = MAX(1, bits_for(pass->kept_entry_count - 1));
        buffer_append_char(&job->space->body, (char)width);
        rle_append(&job->space->body, indices, count, width);
    }
    put_body(job, pass->kept_entry_count ? (enum encoding)job->page->header.encoding : ENCODING_PLAIN);
    return true;
}

static void measure(const struct thinning *job, struct str values) {
    if (!job->pass->measures) return;
    struct bounds bounds = bounds_of(job->pass->leaf, values);
    bounds_merge(job->pass->leaf, &job->page->bounds, &bounds);
    job->page->nans += count_nans(job->pass->leaf, values);
}

static bool thin_booleans(struct thinning *job, bool rewrites) {
    uint32_t *numbers = numbers_in(&job->space->numbers, job->value_count);
    char *values = (char *)numbers_in(&job->space->levels, job->value_count / sizeof(uint32_t) + 1);
    bool has_runs = job->page->header.encoding == ENCODING_RLE && job->value_count;
    struct str bits =
        wire_take(&job->in, has_runs ? wire_fixed(&job->in, sizeof(uint32_t)) : (job->value_count + 7) / 8);
    struct rle_reader runs = {wire_of(bits), 1, has_runs ? 0 : job->value_count, (const uint8_t *)bits.data};
    if (job->in.bad || !rle_read(&runs, numbers, job->value_count)) return false;
    for (uint32_t i = 0; i < job->value_count; i++) values[i] = (char)(numbers[i] & 1);
    size_t count = drop_gone(job, values, 1);
    measure(job, (struct str){values, count});
    if (!rewrites) return true;
    chunk_put_booleans(&job->space->body, values, count);
    put_body(job, ENCODING_PLAIN);
    return true;
}

static struct str take_values(struct wire *in, size_t width, size_t count) {
    size_t size = count * width, left = wire_left(in);
    for (; !width && count && size + sizeof(uint32_t) <= left; count--)
        size += plain_value(0, (const char *)in->at + size).length;
    return wire_take(in, width || !count ? size : SIZE_MAX);
}

static bool is_at(const struct bound *bound, struct str value) {
    size_t length = MIN(value.length, BOUND_PREFIX);
    return length == MIN(bound->length, BOUND_PREFIX) && memcmp(bound->bytes, value.data, length) == 0;
}

/* Between `start` and where the page has been read to. */
static void add_cut(struct thinning *job, const char *start) {
    struct buffer *list = &job->space->cuts;
    const char *plain = job->space->plain.data;
    struct cut cut = {(uint32_t)(start - plain), (uint32_t)((const char *)job->in.at - plain)};
    cut.total = cut.end - cut.start + (list->length ? ((struct cut *)(list->data + list->length))[-1].total : 0);
    buffer_append(list, &cut, sizeof cut);
}

/* The new body has its levels. */
static void put_plain(const struct thinning *job) {
    struct thin_workspace *space = job->space;
    const struct cut *cuts = (const struct cut *)space->cuts.data;
    size_t count = space->cuts.length / sizeof *cuts,
           size = space->body.length + space->plain.length - cuts[count - 1].total;
    enum encoding encoding = (enum encoding)job->page->header.encoding;
    if (job->codec == PARQUET_SNAPPY && count <= space->plain.length / BYTES_FOR_A_CUT) {
        space->packed.length = 0;
        snappy_cut(job->block, buffer_str(&space->plain), buffer_str(&space->body), cuts, count, &space->packed);
        size_t fair = job->block.length * size / space->plain.length + space->body.length;
        if (space->packed.length <= fair + fair / LOOSENESS_PARTS) {
            put_packed(job, encoding, size, buffer_str(&space->packed));
            return;
        }
    }
    for (size_t i = 0; i + 1 < count; i++)
        buffer_append(&space->body, space->plain.data + cuts[i].end, cuts[i + 1].start - cuts[i].end);
    put_body(job, encoding);
}

static bool thin_plain(struct thinning *job, bool rewrites) {
    const struct thin_pass *pass = job->pass;
    const uint32_t *gone = (const uint32_t *)job->space->gone.data;
    size_t count = job->space->gone.length / sizeof *gone, width = pass->leaf->width,
           skip = width ? 0 : sizeof(uint32_t);
    add_cut(job, job->space->plain.data);
    for (size_t i = 0, place = 0; i <= count; place = i < count ? gone[i] + 1 : 0, i++) {
        struct str kept = take_values(&job->in, width, (i < count ? gone[i] : job->value_count) - place);
        struct str value = take_values(&job->in, width, i < count);
        if (job->in.bad) return false;
        measure(job, kept);
        if (i == count) break;
        add_cut(job, value.data);
        value = (struct str){value.data + skip, value.length - skip};
        job->page->loses_bound |= is_at(&pass->bounds.min, value) || is_at(&pass->bounds.max, value);
    }
    job->in.at += wire_left(&job->in); /* Some writers pad. */
    add_cut(job, (const char *)job->in.at);
    if (rewrites) put_plain(job);
    return true;
}

static bool thin_dictionary(struct thinning *job) {
    const struct thin_pass *pass = job->pass;
    bool rewrites = pass->writes && pass->renumbered;
    if (!rewrites && !pass->measures) return true;
    job->value_count = pass->entry_count;
    job->kept_count = pass->kept_entry_count;
    for (uint32_t i = 0; pass->renumbered && i < pass->entry_count; i++)
        if (!pass->used[i]) note_gone(job, i);
    return unpack(job) && thin_plain(job, rewrites);
}

bool thin_page(const struct thin_pass *pass, struct thin_page *page, struct thin_workspace *space) {
    struct thinning job = {pass, page, space};
    space->gone.length = space->cuts.length = space->body.length = 0;
    if (page->header.type == PAGE_DICTIONARY) return thin_dictionary(&job);
    bool loses_rows =
        pass->writes && row_marks_next(pass->marks, page->first_row) - page->first_row < page->header.count;
    bool has_indices = page_has_indices(&page->header);
    bool rewrites = loses_rows || (pass->writes && has_indices && pass->renumbered);
    bool notes = pass->notes_entries && (!pass->used || *pass->used_count < pass->entry_count);
    if (!rewrites && !(has_indices ? notes : pass->measures)) return true;
    if (!unpack(&job) || !thin_levels(&job)) return false;
    if (has_indices) return thin_indices(&job);
    return pass->leaf->physical == PHYSICAL_BOOLEAN ? thin_booleans(&job, rewrites) : thin_plain(&job, rewrites);
}
