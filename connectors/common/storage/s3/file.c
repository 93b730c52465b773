/*
 * Reads an object as blocks, each one ranged request, fetched in parallel and ahead of the reader. Wherever reads go
 * from one block into the next, more are fetched ahead, so each column of a Parquet file has a run of its own.
 */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/memory.h"

#include <inttypes.h>
#include <pthread.h>

#define BLOCK_SIZE (INT64_C(1) << 20)
/* Opening fetches so many, and the last, where a footer would be. */
#define FIRST_BLOCKS (STORAGE_OPENING_SIZE / BLOCK_SIZE - 1)
#define MAX_AHEAD 16
/* Beyond this, the one that was used longest ago goes. */
#define MAX_BLOCKS 64

struct block {
    struct background_call call;
    struct s3_file *file;
    struct block *next;
    int64_t index;
    int64_t run;    /* How many blocks before it were read in a row. */
    int64_t unread; /* Bytes. At 0 it is let go. */
    uint64_t used_at;
    size_t readers;
    struct cancel dropped;

    /* Set by the background call. */
    enum storage_access access;
    struct buffer bytes;
    struct error problem;
};

struct s3_file {
    struct storage_file base;
    char *url;
    int64_t size;
    _Atomic uint64_t version; /* 0 until it is known. Every block must be of this one. */

    pthread_mutex_t lock;
    struct block *blocks;
    size_t block_count;
    uint64_t clock;
};

static int64_t block_length(const struct s3_file *file, int64_t index) {
    return MIN(file->size - index * BLOCK_SIZE, BLOCK_SIZE);
}

static int64_t last_index(const struct s3_file *file) { return (file->size - 1) / BLOCK_SIZE; }

static enum storage_access replaced(const struct s3_file *file, struct error *err) {
    error_set(err, ERR_DATA, "%s was replaced, or has fewer than %" PRId64 " bytes", file->url, file->size);
    return STORAGE_REPLACED;
}

static enum storage_access judge_failure(const struct s3_file *file, const struct aws_answer *answer,
                                         struct error *err) {
    if (aws_refused_with(answer, 416)) return replaced(file, err);
    if (s3_is_absent(answer)) {
        error_set(err, ERR_DATA, "cannot read %s: there is no such object", file->url);
        return STORAGE_GONE;
    }
    bool own_fault = answer->refused && err->kind == ERR_FATAL &&
                     (strcmp(answer->code, "AccessDenied") == 0 || strcmp(answer->code, "InvalidObjectState") == 0 ||
                      strcmp(answer->code, "InvalidRequest") == 0 || strncmp(answer->code, "KMS.", 4) == 0);
    return own_fault ? STORAGE_REFUSED : STORAGE_FAILED;
}

static enum storage_access request_block(struct block *block, struct aws_answer *answer) {
    struct s3_file *file = block->file;
    int64_t start = block->index * BLOCK_SIZE, length = block_length(file, block->index);
    AUTO_FREE char *range = mem_printf("range: bytes=%" PRId64 "-%" PRId64, start, start + length - 1);
    struct aws_request request = {"GET", .headers = (const char *[]){range, NULL}, .answer_limit = (size_t)length,
                                  .stopping = &block->dropped};
    buffer_reserve(&answer->http.body, (size_t)length);
    if (!s3_send((struct s3 *)file->base.storage, "read", file->url, request, answer, &block->problem))
        return judge_failure(file, answer, &block->problem);
    if (answer->http.status != 206 && start > 0) {
        error_set(&block->problem, ERR_FATAL, "cannot read %s: the store ignores the Range header", file->url);
        return STORAGE_FAILED;
    }
    uint64_t version = s3_version_of(http_header(&answer->http, "ETag")), known = 0;
    bool same = !version || atomic_compare_exchange_strong(&file->version, &known, version) || known == version;
    return same && answer->http.body.length >= (size_t)length ? STORAGE_READABLE : replaced(file, &block->problem);
}

static void fetch_block(struct background_call *call) {
    struct block *block = (struct block *)call;
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    block->access = request_block(block, &answer);
    block->bytes = answer.http.body;
    answer.http.body = (struct buffer){0};
}

static void drop_block(struct s3_file *file, struct block *block) {
    struct block **link = &file->blocks;
    while (*link != block) link = &(*link)->next;
    *link = block->next;
    file->block_count--;
    cancel_set(&block->dropped);
    background_withdraw(&block->call);
    buffer_free(&block->bytes);
    mem_free(block);
}

static void make_room(struct s3_file *file) {
    struct block *oldest = NULL;
    for (struct block *block = file->blocks; block; block = block->next)
        if (!block->readers && (!oldest || block->used_at < oldest->used_at)) oldest = block;
    if (oldest) drop_block(file, oldest);
}

/* Finds the block, or starts to fetch it. */
static struct block *want_block(struct s3_file *file, int64_t index, int64_t run, bool urgent) {
    struct block *block = file->blocks;
    while (block && block->index != index) block = block->next;
    if (block) return block;
    if (file->block_count >= MAX_BLOCKS) make_room(file);
    block = mem_alloc(sizeof *block);
    *block = (struct block){{fetch_block, &file->base.storage->requests},
                            file,
                            file->blocks,
                            index,
                            run,
                            block_length(file, index),
                            ++file->clock};
    file->blocks = block;
    file->block_count++;
    background_start(&block->call, urgent);
    return block;
}

static struct block *enter_block(struct s3_file *file, int64_t index) {
    wait_lock(&file->lock);
    struct block *block = want_block(file, index, 0, true);
    bool is_first_read = block->readers++ == 0 && block->unread == block_length(file, index);
    block->used_at = ++file->clock;
    int64_t ahead = is_first_read ? MIN(MIN(2 * block->run + 1, MAX_AHEAD), last_index(file) - index) : 0;
    /* What is fetched ahead never pushes out a block that a column is still reading. */
    for (int64_t step = 1; step <= ahead && (step == 1 || file->block_count < MAX_BLOCKS / 2); step++)
        want_block(file, index + step, block->run + step, false);
    pthread_mutex_unlock(&file->lock);
    return block;
}

/* A footer and a header are often read twice, so the first block and the last stay. */
static void leave_block(struct s3_file *file, struct block *block, int64_t bytes_read) {
    wait_lock(&file->lock);
    block->unread -= bytes_read;
    bool stays = block->index == 0 || block->index == last_index(file);
    if (--block->readers == 0 && block->unread <= 0 && !stays) drop_block(file, block);
    pthread_mutex_unlock(&file->lock);
}

static enum storage_access read_in_block(struct s3_file *file, void *out, int64_t length, int64_t offset,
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

struct storage_file *s3_file_open(struct storage *storage, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct s3_file *file = mem_alloc(sizeof *file);
    *file = (struct s3_file){
        {storage}, storage_path(storage, entry->name), entry->size, entry->version, PTHREAD_MUTEX_INITIALIZER};
    if (file->size <= 0) return &file->base;
    for (int64_t index = 0; index < MIN(FIRST_BLOCKS, last_index(file)); index++) want_block(file, index, index, false);
    want_block(file, last_index(file), 0, false);
    return &file->base;
}

enum storage_access s3_file_await(struct storage_file *base, struct error *err) {
    struct s3_file *file = (struct s3_file *)base;
    char nothing;
    return file->size <= 0 ? STORAGE_READABLE : read_in_block(file, &nothing, 0, 0, err);
}

bool s3_read_at(struct storage_file *base, void *out, size_t length, int64_t offset, struct error *err) {
    struct s3_file *file = (struct s3_file *)base;
    int64_t end = saturating_add(offset, (int64_t)length);
    if (offset < 0 || end > file->size) return error_set(err, ERR_DATA, "%s ends before byte %" PRId64, file->url, end);
    for (int64_t at = offset, step; at < end; at += step) {
        step = MIN(end - at, BLOCK_SIZE - at % BLOCK_SIZE);
        if (read_in_block(file, (char *)out + (at - offset), step, at, err) != STORAGE_READABLE) return false;
    }
    return true;
}

void s3_file_close(struct storage_file *base) {
    struct s3_file *file = (struct s3_file *)base;
    for (struct block *block = file->blocks; block; block = block->next) cancel_set(&block->dropped);
    while (file->blocks) drop_block(file, file->blocks);
    mem_free(file->url);
    mem_free(file);
}
