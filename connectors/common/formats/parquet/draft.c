#include "connectors/common/formats/parquet/draft.h"

#include "connectors/common/formats/legacy_calendar.h"

/* Readers use it to work around faults of old writers. Raise it with the fix of such a fault. */
#define WRITER_VERSION "1.0.0"
/* Each write to a file costs several system calls, so shorter ones are joined. */
#define LEAST_WRITE_BYTES ((size_t)256 << 10)
/* A longer footer is written in parts. */
#define FOOTER_PART_BYTES ((size_t)256 << 10)

static bool put_bytes(struct draft *file, struct str bytes, struct error *err) {
    file->base.size += (int64_t)bytes.length;
    return file->output.append(file->output.context, bytes, err);
}

static bool start_file(struct draft *file, struct error *err) {
    return file->base.size || put_bytes(file, STR(PARQUET_MAGIC), err);
}

bool draft_flush(struct draft *file, struct buffer *held, struct error *err) {
    struct str bytes = buffer_str(held);
    held->length = 0;
    return !bytes.length || put_bytes(file, bytes, err);
}

bool draft_write(struct draft *file, struct buffer *held, struct str pages, struct error *err) {
    if (!file->base.size && !held->length) buffer_append_text(held, PARQUET_MAGIC);
    if (pages.length >= LEAST_WRITE_BYTES) return draft_flush(file, held, err) && put_bytes(file, pages, err);
    if (pages.length) buffer_append(held, pages.data, pages.length);
    return held->length < LEAST_WRITE_BYTES || draft_flush(file, held, err);
}

bool draft_note_group(struct draft *file, const struct chunk *chunks, struct error *err) {
    struct str described = {(const char *)chunks, file->layout->leaf_count * sizeof *chunks};
    return overflow_append(file->overflow, &file->written, described, err);
}

bool draft_write_group(struct draft *file, const struct chunk *chunks, struct error *err) {
    AUTO_BUFFER struct buffer held = {0};
    for (size_t i = 0; i < file->layout->leaf_count; i++)
        if (!draft_write(file, &held, buffer_str(&chunks[i].pages), err)) return false;
    return draft_flush(file, &held, err) && draft_note_group(file, chunks, err);
}

struct footer {
    const struct parquet_layout *layout;
    struct draft *file;
    struct buffer bytes;   /* Those that are not written yet. */
    int64_t offset;        /* Of the next row group. */
    struct bounds *bounds; /* For each leaf. */
};

static void describe_group(struct footer *footer, const struct chunk *chunks) {
    const struct parquet_layout *layout = footer->layout;
    int64_t start = footer->offset, unpacked_size = 0;
    struct thrift_writer out = {.out = &footer->bytes};
    thrift_put_list(&out, 1, THRIFT_STRUCT, layout->leaf_count);
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const struct chunk *chunk = &chunks[i];
        struct parquet_statistics *statistics = &footer->file->base.statistics[i];
        chunk_describe(&layout->leaves[i], layout->codec, chunk, footer->offset, &out);
        footer->offset += (int64_t)chunk->pages.length;
        unpacked_size += chunk->unpacked_size;
        bounds_merge(&layout->leaves[i], &footer->bounds[i], &chunk->bounds);
        statistics->values += chunk->values;
        statistics->nulls += chunk->nulls;
        statistics->nans += chunk->nans;
    }
    thrift_put_int(&out, 2, THRIFT_I64, unpacked_size);
    thrift_put_int(&out, 3, THRIFT_I64, chunks->rows);
    thrift_put_int(&out, 5, THRIFT_I64, start);
    thrift_put_int(&out, 6, THRIFT_I64, footer->offset - start);
    thrift_end(&out);
}

static bool describe_groups(void *context, struct str described, struct error *err) {
    struct footer *footer = context;
    for (size_t at = 0; at < described.length; at += footer->layout->leaf_count * sizeof(struct chunk))
        describe_group(footer, (const struct chunk *)(described.data + at));
    struct str part = buffer_str(&footer->bytes);
    if (part.length < FOOTER_PART_BYTES) return true;
    footer->bytes.length = 0;
    return put_bytes(footer->file, part, err);
}

/* The fields that follow the row groups. */
static void end_footer(const struct parquet_layout *layout, struct thrift_writer *out) {
    /* Without it, Spark goes by its session's rebase modes, which may refuse early dates or shift them. */
    thrift_put_list(out, 5, THRIFT_STRUCT, 1);
    thrift_begin(out, 0);
    thrift_put_binary(out, 1, STR(SPARK_VERSION_KEY));
    thrift_put_binary(out, 2, STR(FIRST_PROLEPTIC_SPARK));
    thrift_end(out);
    thrift_put_binary(out, 6, STR("weir version " WRITER_VERSION));
    /* Without an order for each column, readers ignore its bounds. */
    thrift_put_list(out, 7, THRIFT_STRUCT, layout->leaf_count);
    for (size_t i = 0; i < layout->leaf_count; i++) {
        thrift_begin(out, 0);
        thrift_begin(out, 1);
        thrift_end(out);
        thrift_end(out);
    }
    thrift_end(out);
}

static bool write_footer(struct footer *footer, struct overflow *overflow, struct error *err) {
    const struct parquet_layout *layout = footer->layout;
    struct draft *file = footer->file;
    int64_t start = file->base.size;
    struct thrift_writer out = {.out = &footer->bytes};
    thrift_put_int(&out, 1, THRIFT_I32, 1);
    thrift_put_list(&out, 2, THRIFT_STRUCT, layout->element_count);
    buffer_append(out.out, layout->elements.data, layout->elements.length);
    thrift_put_int(&out, 3, THRIFT_I64, file->base.rows);
    thrift_put_list(&out, 4, THRIFT_STRUCT, file->written.size / sizeof(struct chunk) / layout->leaf_count);
    if (!overflow_read(overflow, &file->written, describe_groups, footer, err)) return false;
    overflow_clear(overflow, &file->written);
    end_footer(layout, &out);
    uint32_t length = (uint32_t)(file->base.size - start) + (uint32_t)footer->bytes.length;
    buffer_append(out.out, &length, sizeof length);
    buffer_append_text(out.out, PARQUET_MAGIC);
    return put_bytes(file, buffer_str(out.out), err);
}

static void complete_statistics(const struct leaf *leaf, const struct bounds *bounds,
                                struct parquet_statistics *statistics) {
    statistics->type = leaf->type;
    statistics->path = leaf->path;
    statistics->path_length = leaf->path_length;
    statistics->repeated = leaf->max_repetition > 0;
    statistics->bounded = bounds->state == BOUNDS_KNOWN;
    if (!statistics->bounded) return;
    statistics->min = bound_value(leaf, &bounds->min);
    statistics->max = bound_value(leaf, &bounds->max);
}

bool draft_complete(struct draft *file, struct error *err) {
    const struct parquet_layout *layout = file->layout;
    AUTO_ARENA struct arena *arena = arena_new();
    size_t count = layout->leaf_count;
    struct footer footer = {
        layout, file, {.arena = arena}, (int64_t)STR(PARQUET_MAGIC).length, ARENA_ARRAY(arena, struct bounds, count)};
    file->base.statistics = ARENA_ARRAY(arena, struct parquet_statistics, count);
    file->base.statistics_count = count;
    if (!start_file(file, err) || !write_footer(&footer, file->overflow, err)) return false;
    for (size_t i = 0; i < count; i++)
        complete_statistics(&layout->leaves[i], &footer.bounds[i], &file->base.statistics[i]);
    return !file->output.completed || file->output.completed(file->output.context, &file->base, err);
}
