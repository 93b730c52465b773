/*
 * Each file fills one row group at a time. When all of those together pass the writer's bound, the larger ones are
 * sealed: their columns become encoding jobs for any thread, and they are written when the next ones are sealed. So
 * where a group ends does not depend on the number of threads, and memory holds at most one set of groups that fill and
 * one that is sealed.
 *
 * A row group costs memory and a place in the footer for each leaf, however few its rows. So a file's rows wait in
 * packed form until they are worth one. With thousands of files, they wait in the overflow.
 */
#include "connectors/common/formats/parquet/draft.h"
#include "connectors/common/formats/parquet/slab.h"
#include "core/base/memory.h"
#include "core/os/wait.h"
#include "engine/sink_memory.h"

#define MOST_FILLING_BYTES ((size_t)16 << 20)
#define LEAST_FILLING_BYTES ((size_t)64 << 10)
/* For each leaf: the memory of an empty row group, and the values that make one worthwhile. */
#define EMPTY_LEAF_BYTES 512
#define WORTHWHILE_LEAF_BYTES 4096
/* One more thread may encode for each so much of memory_limit, since each has its own dictionary and compressor. */
#define LIMIT_FOR_AN_ENCODER ((size_t)16 << 20)

struct row_group {
    struct file *file;
    int64_t rows;
    size_t size;
    bool is_reused; /* A lone file's groups are large and alike, so each gets the memory of an earlier one. */
    struct chunk *chunks;
    struct leaf_data leaves[];
};

struct file {
    struct draft draft;
    struct row_group *filling;
    struct overflow_buffer waiting; /* Packed slabs, while there is no such group. */
};

struct parquet_writer {
    const struct parquet_layout *layout;
    struct room room;
    struct arena *arena;
    struct overflow *overflow;
    struct file **files;
    size_t file_count;
    size_t filling_bytes;
    atomic_size_t encoders;

    pthread_mutex_t lock; /* For what follows. Job j is leaf j % leaf_count of sealed group j / leaf_count. */
    pthread_cond_t all_done;
    struct row_group **sealed;
    size_t sealed_count, jobs_taken, jobs_done;
};

struct parquet_writer *parquet_writer_new(const struct parquet_layout *layout, struct room room) {
    struct arena *arena = arena_new();
    struct parquet_writer writer = {layout,
                                    room,
                                    arena,
                                    overflow_new_in(arena, room_part(room, 8)),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .all_done = PTHREAD_COND_INITIALIZER};
    return arena_copy(arena, &writer, sizeof writer);
}

/* The rest of the room is for the sealed groups, their pages, and the overflow. */
static size_t filling_bound(const struct parquet_writer *writer) {
    size_t least = MAX(LEAST_FILLING_BYTES, 3 * EMPTY_LEAF_BYTES * writer->layout->leaf_count);
    return MAX(room_bytes(room_part(writer->room, 4), MOST_FILLING_BYTES), least);
}

/* A reused block stays as large as it has ever been, which only a roomy writer can afford. */
static bool reuses_memory(const struct parquet_writer *writer) {
    return writer->file_count == 1 && room_bytes(room_part(writer->room, 4), SIZE_MAX) >= MOST_FILLING_BYTES;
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

static struct row_group *new_group(const struct parquet_writer *writer, struct file *file) {
    size_t leaf_count = writer->layout->leaf_count;
    struct row_group *group = mem_zalloc(sizeof *group + leaf_count * sizeof(struct leaf_data));
    group->file = file;
    group->chunks = mem_zalloc(leaf_count * sizeof(struct chunk));
    for (size_t i = 0; i < leaf_count && reuses_memory(writer); i++) {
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
    for (size_t i = 0; i < writer->file_count; i++) free_group(writer->layout, writer->files[i]->filling);
    mem_free(writer->sealed);
    arena_free(writer->arena);
}

struct parquet_written_file *parquet_begin(struct parquet_writer *writer, struct parquet_output output) {
    struct file *file = ARENA_NEW(writer->arena, struct file);
    file->draft = (struct draft){.output = output, writer->layout, writer->overflow};
    ARENA_PUSH(writer->arena, writer->files, writer->file_count, file);
    return &file->draft.base;
}

/* Encodes one column chunk. False when no job was left. */
static bool run_job(struct parquet_writer *writer) {
    const struct parquet_layout *layout = writer->layout;
    pthread_mutex_lock(&writer->lock);
    size_t job = writer->jobs_taken, total = writer->sealed_count * layout->leaf_count;
    struct row_group *group = job < total ? writer->sealed[writer->jobs_taken++ / layout->leaf_count] : NULL;
    pthread_mutex_unlock(&writer->lock);
    if (!group) return false;

    size_t leaf = job % layout->leaf_count;
    group->chunks[leaf].rows = group->rows;
    chunk_encode(&layout->leaves[leaf], layout->codec, &group->leaves[leaf], &group->chunks[leaf]);
    if (!group->is_reused) free_data(&group->leaves[leaf]);
    pthread_mutex_lock(&writer->lock);
    if (++writer->jobs_done == total) pthread_cond_signal(&writer->all_done);
    pthread_mutex_unlock(&writer->lock);
    return true;
}

void parquet_encode_pending(struct parquet_writer *writer) {
    if (writer->encoders++ < budget_share(1, SIZE_MAX) / LIMIT_FOR_AN_ENCODER)
        while (run_job(writer)) continue;
    writer->encoders--;
}

static void encode_in_pool(void *writer, size_t index) {
    (void)index;
    parquet_encode_pending(writer);
}

/* Finishes encoding the sealed groups and writes them. Then seals those with at least `least` bytes. */
static bool write_and_seal(struct parquet_writer *writer, size_t least, struct pool *pool, struct error *err) {
    const struct parquet_layout *layout = writer->layout;
    struct row_group **next = mem_alloc((writer->file_count + 1) * sizeof(struct row_group *));
    size_t next_count = 0;
    for (size_t i = 0; i < writer->file_count; i++) {
        struct row_group *group = writer->files[i]->filling;
        if (!group || group->size < least) continue;
        group->is_reused = reuses_memory(writer);
        writer->filling_bytes -= group->size;
        writer->files[i]->filling = NULL;
        next[next_count++] = group;
    }

    if (pool && writer->sealed_count) pool_for(pool, pool_threads(pool), encode_in_pool, writer);
    while (run_job(writer)) continue;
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
        written = written && draft_write_group(&done[i]->file->draft, done[i]->chunks, err);
        free_group(layout, done[i]);
    }
    return written;
}

static void count_bytes(struct parquet_writer *writer, struct row_group *group, size_t bytes) {
    group->size += bytes;
    writer->filling_bytes += bytes;
}

/* Gives the file a row group, with the rows that have waited for one. */
static bool start_group(struct parquet_writer *writer, struct file *file, struct error *err) {
    AUTO_BUFFER struct buffer packed = {0};
    if (!overflow_take(writer->overflow, &file->waiting, &packed, err)) return false;
    struct row_group *group = file->filling = new_group(writer, file);
    if (packed.length) group->rows = slab_add_packed(writer->layout, buffer_str(&packed), group->leaves);
    count_bytes(writer, group, packed.length + EMPTY_LEAF_BYTES * writer->layout->leaf_count);
    return true;
}

/* Rows that have gone to the disk may as well wait there for a large group. */
static bool is_worth_a_group(const struct parquet_writer *writer, const struct file *file, size_t more) {
    size_t size = file->waiting.size + more;
    return size >= filling_bound(writer) / 2 || (size >= WORTHWHILE_LEAF_BYTES * writer->layout->leaf_count &&
                                                 !overflow_has_spilled(writer->overflow, &file->waiting));
}

static bool keep_waiting(const struct parquet_writer *writer, struct file *file, const struct parquet_shredded *slab,
                         struct error *err) {
    AUTO_BUFFER struct buffer packed = {0};
    if (slab->leaves) slab_pack(writer->layout, slab, &packed);
    struct str bytes = slab->leaves ? buffer_str(&packed) : (struct str){slab->packed, slab->size};
    return overflow_append(writer->overflow, &file->waiting, bytes, err);
}

static bool make_room(struct parquet_writer *writer, struct pool *pool, struct error *err) {
    size_t bound = filling_bound(writer), bytes = writer->filling_bytes;
    if (bytes < bound) return true;
    /* The groups below half the average hold less than half of the bytes, so each round frees the greater part. */
    return write_and_seal(writer, bytes / writer->file_count / 2, pool, err) &&
           (bytes < 2 * bound || write_and_seal(writer, SIZE_MAX, pool, err));
}

bool parquet_append(struct parquet_writer *writer, struct parquet_written_file *base,
                    const struct parquet_shredded *slab, struct error *err) {
    struct file *file = (struct file *)base;
    if (!slab->rows) return true;
    if (!sink_check_file_list(writer->file_count, writer->file_count * SINK_FILE_BYTES, err)) return false;
    base->rows += slab->rows;
    if (!file->filling && !is_worth_a_group(writer, file, slab->size)) return keep_waiting(writer, file, slab, err);
    if (!file->filling && !start_group(writer, file, err)) return false;
    file->filling->rows += slab_add(writer->layout, slab, file->filling->leaves);
    count_bytes(writer, file->filling, slab->size);
    return make_room(writer, NULL, err);
}

bool parquet_finish(struct parquet_writer *writer, struct pool *pool, struct error *err) {
    for (size_t i = 0; i < writer->file_count; i++)
        if (writer->files[i]->waiting.size &&
            !(start_group(writer, writer->files[i], err) && make_room(writer, pool, err)))
            return false;
    if (!write_and_seal(writer, 0, pool, err) || !write_and_seal(writer, SIZE_MAX, pool, err)) return false;
    for (size_t i = 0; i < writer->file_count; i++)
        if (!draft_complete(&writer->files[i]->draft, err)) return false;
    writer->files = NULL;
    writer->file_count = 0;
    return true;
}
