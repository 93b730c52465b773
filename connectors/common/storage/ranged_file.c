/*
 * Reads an object as blocks, each one ranged request, fetched in parallel and ahead of the reader. Read-ahead grows
 * wherever reads go from one block into the next, so each column of a Parquet file gets its own.
 */
#include "connectors/common/storage/store.h"

#include "core/base/budget.h"
#include "core/base/memory.h"

#include <inttypes.h>
#include <pthread.h>

#define BLOCK_SIZE (INT64_C(1) << 20)
/* Opening fetches this many blocks, and also the last, where a footer would be. */
#define FIRST_BLOCKS (STORAGE_OPENING_SIZE / BLOCK_SIZE - 1)
#define MAX_AHEAD 16
/* Beyond this many, the least recently used block is dropped. */
#define MAX_BLOCKS (budget_share(8, 64 * BLOCK_SIZE) / BLOCK_SIZE)

struct block {
    struct background_call call;
    struct ranged_file *file;
    struct block *next;
    int64_t index;
    int64_t streak; /* How many blocks before it were read in a row. */
    int64_t unread; /* Bytes. At 0 the block is dropped. */
    uint64_t used_at;
    size_t readers;
    struct cancel dropped;

    /* Set by the background call. */
    enum storage_access access;
    struct buffer bytes;
    struct error problem;
};

struct ranged_file {
    struct storage_file base;
    int64_t size;
    _Atomic uint64_t version; /* 0 until it is known. Every block must be of this one. */

    pthread_mutex_t lock;
    struct block *blocks;
    size_t block_count;
    uint64_t clock;
};

static int64_t block_length(const struct ranged_file *file, int64_t index) {
    return MIN(file->size - index * BLOCK_SIZE, BLOCK_SIZE);
}

static int64_t last_index(const struct ranged_file *file) { return (file->size - 1) / BLOCK_SIZE; }

static void fetch_block(struct background_call *call) {
    struct block *block = (struct block *)call;
    struct ranged_file *file = block->file;
    struct storage_range range = {file->base.path, block->index * BLOCK_SIZE, block_length(file, block->index),
                                  &block->dropped};
    block->access = file->base.storage->type->read_range(file->base.storage, &range, &block->problem);
    block->bytes = range.bytes;
    if (block->access == STORAGE_READABLE) {
        uint64_t known = 0;
        bool same = !range.version || atomic_compare_exchange_strong(&file->version, &known, range.version) ||
                    known == range.version;
        if (!same || range.bytes.length < (size_t)range.length) block->access = STORAGE_REPLACED;
    }
    if (block->access == STORAGE_GONE)
        error_set(&block->problem, ERR_DATA, "cannot read %s: there is no such object", file->base.path);
    if (block->access == STORAGE_REPLACED)
        error_set(&block->problem, ERR_DATA, "%s was replaced, or has fewer than %" PRId64 " bytes", file->base.path,
                  file->size);
}

static void drop_block(struct ranged_file *file, struct block *block) {
    struct block **link = &file->blocks;
    while (*link != block) link = &(*link)->next;
    *link = block->next;
    file->block_count--;
    cancel_set(&block->dropped);
    background_withdraw(&block->call);
    buffer_free(&block->bytes);
    mem_free(block);
}

/* False when every block is being read. */
static bool make_room(struct ranged_file *file) {
    struct block *oldest = NULL;
    for (struct block *block = file->blocks; block; block = block->next)
        if (!block->readers && (!oldest || block->used_at < oldest->used_at)) oldest = block;
    if (oldest) drop_block(file, oldest);
    return oldest != NULL;
}

/* Finds the block, or starts to fetch it. */
static struct block *want_block(struct ranged_file *file, int64_t index, int64_t streak, bool urgent) {
    struct block *block = file->blocks;
    while (block && block->index != index) block = block->next;
    if (block) return block;
    while (file->block_count >= MAX_BLOCKS && make_room(file)) continue;
    block = mem_alloc(sizeof *block);
    *block = (struct block){{fetch_block, &file->base.storage->requests},
                            file,
                            file->blocks,
                            index,
                            streak,
                            block_length(file, index),
                            ++file->clock};
    file->blocks = block;
    file->block_count++;
    background_start(&block->call, urgent);
    return block;
}

static struct block *enter_block(struct ranged_file *file, int64_t index) {
    wait_lock(&file->lock);
    struct block *block = want_block(file, index, 0, true);
    bool is_first_read = block->readers++ == 0 && block->unread == block_length(file, index);
    block->used_at = ++file->clock;
    int64_t ahead = is_first_read ? MIN(MIN(2 * block->streak + 1, MAX_AHEAD), last_index(file) - index) : 0;
    /* What is fetched ahead never pushes out a block that a column is still reading. */
    for (int64_t step = 1; step <= ahead && (step == 1 || file->block_count < MAX_BLOCKS / 2); step++)
        want_block(file, index + step, block->streak + step, false);
    pthread_mutex_unlock(&file->lock);
    return block;
}

/* A footer and a header are often read twice, so the first block and the last stay. */
static void leave_block(struct ranged_file *file, struct block *block, int64_t bytes_read) {
    wait_lock(&file->lock);
    block->unread -= bytes_read;
    bool stays = block->index == 0 || block->index == last_index(file);
    if (--block->readers == 0 && block->unread <= 0 && !stays) drop_block(file, block);
    pthread_mutex_unlock(&file->lock);
}

static enum storage_access read_in_block(struct ranged_file *file, void *out, int64_t length, int64_t offset,
                                         struct error *err) {
    struct block *block = enter_block(file, offset / BLOCK_SIZE);
    enum storage_access access = STORAGE_FAILED;
    if (!background_await(&block->call, file->base.storage->stopping, WAIT_FOREVER)) {
        error_cancelled(err);
    } else if ((access = block->access) == STORAGE_READABLE) {
        bytes_put(out, block->bytes.data + offset % BLOCK_SIZE, (size_t)length);
    } else {
        *err = block->problem;
    }
    leave_block(file, block, length);
    return access;
}

struct storage_file *ranged_file_open(struct storage *storage, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct ranged_file *file = mem_alloc(sizeof *file);
    *file = (struct ranged_file){
        {storage, storage_path(storage, entry->name), -1}, entry->size, entry->version, PTHREAD_MUTEX_INITIALIZER};
    if (file->size <= 0) return &file->base;
    for (int64_t index = 0; index < MIN(FIRST_BLOCKS, last_index(file)); index++) want_block(file, index, index, false);
    want_block(file, last_index(file), 0, false);
    return &file->base;
}

enum storage_access ranged_file_await(struct storage_file *base, struct error *err) {
    struct ranged_file *file = (struct ranged_file *)base;
    char nothing;
    return file->size <= 0 ? STORAGE_READABLE : read_in_block(file, &nothing, 0, 0, err);
}

ssize_t ranged_file_read_at(struct storage_file *base, void *out, size_t length, int64_t offset, struct error *err) {
    struct ranged_file *file = (struct ranged_file *)base;
    int64_t end = MAX(offset, MIN(saturating_add(offset, (int64_t)length), file->size));
    for (int64_t at = offset, step; at < end; at += step) {
        step = MIN(end - at, BLOCK_SIZE - at % BLOCK_SIZE);
        if (read_in_block(file, (char *)out + (at - offset), step, at, err) != STORAGE_READABLE) return -1;
    }
    return end - offset;
}

void ranged_file_close(struct storage_file *base) {
    struct ranged_file *file = (struct ranged_file *)base;
    for (struct block *block = file->blocks; block; block = block->next) cancel_set(&block->dropped);
    while (file->blocks) drop_block(file, file->blocks);
}
