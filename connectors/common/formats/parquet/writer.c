/*
 * Each file fills one row group at a time. When all of those together pass FILLING_BYTES, the larger ones are sealed:
 * their columns become encoding jobs for any thread, and they are written when the next ones are sealed. So where a
 * group ends does not depend on the number of threads, and memory holds at most one set of groups that fill and one
 * that is sealed.
 */
#include "connectors/common/formats/legacy_calendar.h"
#include "connectors/common/formats/parquet/chunk.h"
#include "core/base/memory.h"
#include "core/os/wait.h"

#define FILLING_BYTES ((size_t)16 << 20)
/* Readers use it to work around faults of old writers. Raise it with the fix of such a fault. */
#define WRITER_VERSION "1.0.0"

struct row_group {
    struct draft *file;
    int64_t rows;
    size_t size;
    bool is_reused; /* A lone file's groups are large and alike, so each gets the memory of an earlier one. */
    struct chunk *chunks;
    struct leaf_data leaves[];
};

struct draft {
    struct parquet_written_file base;
    struct parquet_output output;
    struct row_group *filling;
    struct buffer groups; /* The footer's list of those that are written. */
    size_t group_count;
    struct bounds *bounds;
};

struct parquet_writer {
    const struct parquet_layout *layout;
    struct arena *arena;
    struct draft **files;
    size_t file_count;
    size_t filling_bytes;

    pthread_mutex_t lock; /* For what follows. Job j is leaf j % leaf_count of sealed group j / leaf_count. */
    pthread_cond_t all_done;
    struct row_group **sealed;
    size_t sealed_count, jobs_taken, jobs_done;
};

struct parquet_writer *parquet_writer_new(const struct parquet_layout *layout) {
    struct parquet_writer writer = {layout, arena_new(), .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .all_done = PTHREAD_COND_INITIALIZER};
    return arena_copy(writer.arena, &writer, sizeof writer);
}

static void free_data(struct leaf_data *data) {
    buffer_free(&data->definitions);
    buffer_free(&data->repetitions);
    buffer_free(&data->values);
}

/* The cache is a stack, and new_group takes buffers in the reverse order. So each must be cached, even an empty one. */
static void cache_buffer(struct buffer *buffer) {
    buffer_reserve(buffer, 0);
    mem_cache_put(buffer->data, buffer->capacity);
    *buffer = (struct buffer){0};
}

static void reuse_buffer(struct buffer *buffer) { buffer->data = mem_cache_take(&buffer->capacity); }

static struct row_group *new_group(const struct parquet_writer *writer, struct draft *file) {
    size_t leaf_count = writer->layout->leaf_count;
    struct row_group *group = mem_zalloc(sizeof *group + leaf_count * sizeof(struct leaf_data));
    group->file = file;
    group->chunks = mem_zalloc(leaf_count * sizeof(struct chunk));
    for (size_t i = 0; i < leaf_count && writer->file_count == 1; i++) {
        reuse_buffer(&group->leaves[i].definitions);
        reuse_buffer(&group->leaves[i].values);
        reuse_buffer(&group->chunks[i].pages);
    }
    return group;
}

static void free_group(const struct parquet_layout *layout, struct row_group *group) {
    if (!group) return;
    for (size_t i = layout->leaf_count; i-- > 0;) {
        if (group->is_reused) {
            cache_buffer(&group->chunks[i].pages);
            cache_buffer(&group->leaves[i].values);
            cache_buffer(&group->leaves[i].definitions);
        }
        free_data(&group->leaves[i]);
        buffer_free(&group->chunks[i].pages);
    }
    mem_free(group->chunks);
    mem_free(group);
}

void parquet_writer_free(struct parquet_writer *writer) {
    if (!writer) return;
    for (size_t i = 0; i < writer->sealed_count; i++) free_group(writer->layout, writer->sealed[i]);
    for (size_t i = 0; i < writer->file_count; i++) {
        free_group(writer->layout, writer->files[i]->filling);
        buffer_free(&writer->files[i]->groups);
    }
    mem_free(writer->sealed);
    arena_free(writer->arena);
}

struct parquet_written_file *parquet_begin(struct parquet_writer *writer, struct parquet_output output) {
    size_t count = writer->layout->leaf_count;
    struct draft *file = ARENA_NEW(writer->arena, struct draft);
    file->output = output;
    file->bounds = ARENA_ARRAY(writer->arena, struct bounds, count);
    file->base.statistics = ARENA_ARRAY(writer->arena, struct parquet_statistics, count);
    file->base.statistics_count = count;
    ARENA_PUSH(writer->arena, writer->files, writer->file_count, file);
    return &file->base;
}

/* Encodes one column chunk. False when no job was left. */
static bool run_job(void *context) {
    struct parquet_writer *writer = context;
    const struct parquet_layout *layout = writer->layout;
    pthread_mutex_lock(&writer->lock);
    size_t job = writer->jobs_taken, total = writer->sealed_count * layout->leaf_count;
    struct row_group *group = job < total ? writer->sealed[writer->jobs_taken++ / layout->leaf_count] : NULL;
    pthread_mutex_unlock(&writer->lock);
    if (!group) return false;

    size_t leaf = job % layout->leaf_count;
    chunk_encode(&layout->leaves[leaf], layout->codec, &group->leaves[leaf], &group->chunks[leaf]);
    if (!group->is_reused) free_data(&group->leaves[leaf]);
    pthread_mutex_lock(&writer->lock);
    if (++writer->jobs_done == total) pthread_cond_signal(&writer->all_done);
    pthread_mutex_unlock(&writer->lock);
    return true;
}

void parquet_encode_pending(struct parquet_writer *writer) {
    while (run_job(writer)) continue;
}

static bool put_bytes(struct draft *file, struct str bytes, struct error *err) {
    file->base.size += (int64_t)bytes.length;
    return file->output.append(file->output.context, bytes, err);
}

static bool start_file(struct draft *file, struct error *err) {
    return file->base.size || put_bytes(file, STR(PARQUET_MAGIC), err);
}

static bool write_group(const struct parquet_layout *layout, const struct row_group *group, struct error *err) {
    struct draft *file = group->file;
    if (!start_file(file, err)) return false;
    int64_t start = file->base.size, unpacked_size = 0;
    struct thrift_writer out = {.out = &file->groups};
    thrift_put_list(&out, 1, THRIFT_STRUCT, layout->leaf_count);
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const struct chunk *chunk = &group->chunks[i];
        chunk_describe(&layout->leaves[i], layout->codec, chunk, file->base.size, &out);
        if (!put_bytes(file, buffer_str(&chunk->pages), err)) return false;
        unpacked_size += chunk->unpacked_size;
        bounds_merge(&layout->leaves[i], &file->bounds[i], &chunk->bounds);
        file->base.statistics[i].values += chunk->values;
        file->base.statistics[i].nulls += chunk->nulls;
        file->base.statistics[i].nans += chunk->nans;
    }
    thrift_put_int(&out, 2, THRIFT_I64, unpacked_size);
    thrift_put_int(&out, 3, THRIFT_I64, group->rows);
    thrift_put_int(&out, 5, THRIFT_I64, start);
    thrift_put_int(&out, 6, THRIFT_I64, file->base.size - start);
    thrift_end(&out);
    file->group_count++;
    return true;
}

/* Finishes encoding the sealed groups and writes them. Then seals those with at least `least` bytes. */
static bool write_and_seal(struct parquet_writer *writer, size_t least, struct pool *pool, struct error *err) {
    const struct parquet_layout *layout = writer->layout;
    struct row_group **next = mem_alloc((writer->file_count + 1) * sizeof(struct row_group *));
    size_t next_count = 0;
    for (size_t i = 0; i < writer->file_count; i++) {
        struct row_group *group = writer->files[i]->filling;
        if (!group || !group->rows || group->size < least) continue;
        group->is_reused = writer->file_count == 1;
        writer->filling_bytes -= group->size;
        writer->files[i]->filling = NULL;
        next[next_count++] = group;
    }

    pool_run(pool, run_job, writer);
    pthread_mutex_lock(&writer->lock);
    while (writer->jobs_done < writer->jobs_taken) wait_condition(NULL, &writer->all_done, &writer->lock, WAIT_FOREVER);
    AUTO_FREE struct row_group **done = writer->sealed;
    size_t done_count = writer->sealed_count;
    writer->sealed = next;
    writer->sealed_count = next_count;
    writer->jobs_taken = writer->jobs_done = 0;
    pthread_mutex_unlock(&writer->lock);

    bool written = true;
    for (size_t i = 0; i < done_count; i++) {
        written = written && write_group(layout, done[i], err);
        free_group(layout, done[i]);
    }
    return written;
}

static size_t add_bytes(struct buffer *to, const struct buffer *from) {
    if (from->length) buffer_append(to, from->data, from->length);
    return from->length;
}

bool parquet_append(struct parquet_writer *writer, struct parquet_written_file *base,
                    const struct parquet_shredded *slab, struct error *err) {
    struct draft *file = (struct draft *)base;
    size_t leaf_count = writer->layout->leaf_count, size = 0;
    if (!slab->rows) return true;
    if (!file->filling) file->filling = new_group(writer, file);
    struct row_group *group = file->filling;
    for (size_t i = 0; i < leaf_count; i++) {
        struct leaf_data *to = &group->leaves[i];
        const struct leaf_data *from = &slab->leaves[i];
        size += add_bytes(&to->definitions, &from->definitions) + add_bytes(&to->repetitions, &from->repetitions) +
                add_bytes(&to->values, &from->values);
        to->value_count += from->value_count;
    }
    group->rows += slab->rows;
    group->size += size;
    base->rows += slab->rows;
    writer->filling_bytes += size;
    if (writer->filling_bytes < FILLING_BYTES) return true;
    /* The groups below half the average hold less than half of the bytes, so each round frees the greater part. */
    return write_and_seal(writer, writer->filling_bytes / writer->file_count / 2, NULL, err);
}

static bool write_footer(const struct parquet_layout *layout, struct draft *file, struct error *err) {
    AUTO_BUFFER struct buffer footer = {0};
    struct thrift_writer out = {.out = &footer};
    thrift_put_int(&out, 1, THRIFT_I32, 1);
    thrift_put_list(&out, 2, THRIFT_STRUCT, layout->element_count);
    buffer_append(&footer, layout->elements.data, layout->elements.length);
    thrift_put_int(&out, 3, THRIFT_I64, file->base.rows);
    thrift_put_list(&out, 4, THRIFT_STRUCT, file->group_count);
    add_bytes(&footer, &file->groups);
    buffer_free(&file->groups);
    /* Without it, Spark goes by its session's rebase modes, which may refuse early dates or shift them. */
    thrift_put_list(&out, 5, THRIFT_STRUCT, 1);
    thrift_begin(&out, 0);
    thrift_put_binary(&out, 1, STR(SPARK_VERSION_KEY));
    thrift_put_binary(&out, 2, STR(FIRST_PROLEPTIC_SPARK));
    thrift_end(&out);
    thrift_put_binary(&out, 6, STR("weir version " WRITER_VERSION));
    /* Without an order for each column, readers ignore its bounds. */
    thrift_put_list(&out, 7, THRIFT_STRUCT, layout->leaf_count);
    for (size_t i = 0; i < layout->leaf_count; i++) {
        thrift_begin(&out, 0);
        thrift_begin(&out, 1);
        thrift_end(&out);
        thrift_end(&out);
    }
    thrift_end(&out);
    buffer_append(&footer, &(uint32_t){(uint32_t)footer.length}, sizeof(uint32_t));
    buffer_append_text(&footer, PARQUET_MAGIC);
    return start_file(file, err) && put_bytes(file, buffer_str(&footer), err);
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

bool parquet_finish(struct parquet_writer *writer, struct pool *pool, struct error *err) {
    const struct parquet_layout *layout = writer->layout;
    if (!write_and_seal(writer, 0, pool, err) || !write_and_seal(writer, SIZE_MAX, pool, err)) return false;
    for (size_t i = 0; i < writer->file_count; i++) {
        struct draft *file = writer->files[i];
        free_group(layout, file->filling);
        file->filling = NULL;
        if (!write_footer(layout, file, err)) return false;
        for (size_t j = 0; j < layout->leaf_count; j++)
            complete_statistics(&layout->leaves[j], &file->bounds[j], &file->base.statistics[j]);
    }
    writer->files = NULL;
    writer->file_count = 0;
    return true;
}
