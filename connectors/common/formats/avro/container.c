/*
 * Avro's container files. Only a block's header says where the next one starts, so `claim` reads a few whole blocks,
 * which are then unpacked and decoded in parallel. Memory depends on the size of a block, not on that of the file.
 */
#include "connectors/common/formats/avro/binary.h"
#include "connectors/common/formats/avro/decoder.h"
#include "connectors/common/formats/avro/plan.h"
#include "connectors/common/formats/compression.h"
#include "core/base/memory.h"
#include "core/json/json_write.h"
#include "core/values/value_read.h"

#include <inttypes.h>
#include <zlib.h>

#define MAGIC STR("Obj\x01")
#define SYNC_SIZE 16
/* A split ends with the block that reaches one of these. It takes fewer compressed blocks, since those expand. */
#define SPLIT_SIZE (256 * 1024)
#define SPLIT_RECORDS (2 * BATCH_ROWS)
#define SPLIT_BLOCKS 256
#define SPLIT_PACKED_BLOCKS 8
/* Records of no bytes, as of a schema without fields. */
#define MAX_EMPTY_RECORDS 65536

struct avro_container {
    const struct decoder *decoder;
    struct file_input input;
    int64_t offset, records; /* Claimed so far. */
    struct buffer header;
    struct str schema, sync; /* Views of `header`. */
    enum compression compression;
    struct legacy_calendar calendar;
    bool is_broken, read_failed, is_claimed;
    struct error problem; /* Why the file cannot be read from `offset` on. */
};

struct block {
    struct str bytes;
    int64_t offset, count, first; /* `first` numbers its first record in the file, from 1. */
    bool too_large;               /* It has no `bytes`. */
};

struct avro_split {
    const struct avro_reading *plan;
    struct block *blocks;
    size_t count;
    const char *problem; /* Why the file cannot be read beyond these blocks, or NULL. */
};

static bool read_exactly(struct avro_container *container, void *out, size_t length, int64_t offset) {
    ssize_t got = container->input.read_at(container->input.context, out, length, offset, &container->problem);
    container->read_failed |= got < 0;
    return got == (ssize_t)length ||
           (got >= 0 && error_set(&container->problem, ERR_DATA, "the file shrank while it was being read"));
}

/* The header */

/* False when the bytes end before the header does. */
static bool parse_header(struct avro_container *container, struct str *codec) {
    const char *at = container->header.data + MAGIC.length, *end = container->header.data + container->header.length;
    for (int64_t count = 1, size; count != 0;) {
        if (!avro_get_long(&at, end, &count) || (count < 0 && !avro_get_long(&at, end, &size))) return false;
        for (int64_t left = count; left != 0; left += left < 0 ? 1 : -1) {
            struct str key, value;
            if (!avro_get_bytes(&at, end, &key) || !avro_get_bytes(&at, end, &value)) return false;
            if (str_equal(key, STR("avro.schema"))) container->schema = value;
            if (str_equal(key, STR("avro.codec"))) *codec = value;
            legacy_calendar_note(&container->calendar, key, value);
        }
    }
    container->sync = (struct str){at, SYNC_SIZE};
    container->offset = at - container->header.data + SYNC_SIZE;
    return end - at >= SYNC_SIZE;
}

static bool find_codec(struct str name, enum compression *compression) {
    static const char *const names[] = {[COMPRESSION_NONE] = "null",
                                        [COMPRESSION_ZSTD] = "zstandard",
                                        [COMPRESSION_SNAPPY] = "snappy",
                                        [COMPRESSION_DEFLATE] = "deflate"};
    for (*compression = 0; *compression < COUNT_OF(names); ++*compression)
        if (names[*compression] && str_equal(name, str_of(names[*compression]))) return true;
    return false;
}

static bool read_header(struct avro_container *container) {
    struct buffer *header = &container->header;
    struct error *problem = &container->problem;
    struct str codec = STR("null");
    for (int64_t wanted = 4096;; wanted *= 4) {
        size_t length = (size_t)MIN(wanted, container->input.size);
        header->length = 0;
        if (!read_exactly(container, buffer_reserve(header, length), length, 0)) return false;
        header->length = length;
        if (length < MAGIC.length || memcmp(header->data, MAGIC.data, MAGIC.length) != 0)
            return error_set(problem, ERR_DATA, "the file is no Avro container, since it does not start with 'Obj'");
        if (parse_header(container, &codec)) break;
        if (wanted >= MIN(container->input.size, MAX_SCHEMA_SIZE))
            return error_set(problem, ERR_DATA, "the file's header is %s",
                             wanted >= container->input.size ? "cut short or damaged"
                                                             : "damaged, or longer than 4 MiB");
    }
    AUTO_ARENA struct arena *arena = arena_new();
    return find_codec(codec, &container->compression) ||
           error_set(problem, ERR_DATA, "the file's codec is %s; write it with null, deflate, snappy or zstandard",
                     value_excerpt(arena, codec));
}

static bool open_file(const struct decoder *decoder, struct file_input input, void **file, struct error *err) {
    (void)err; /* The first split reports a bad header. */
    struct avro_container *container = *file = mem_alloc(sizeof *container);
    *container = (struct avro_container){decoder, input, .calendar.zone = decoder->rules.zone};
    container->is_broken = !read_header(container);
    if (input.named->has && !container->is_broken)
        avro_decoder_name_columns(decoder->state, container->schema, input.named);
    return true;
}

static void close_file(void *file) {
    buffer_free(&((struct avro_container *)file)->header);
    mem_free(file);
}

/* Claiming */

static bool claim_block(struct avro_container *container, struct arena *arena, struct block *block) {
    struct error *problem = &container->problem;
    char head[2 * VARINT_MAX_SIZE], sync[SYNC_SIZE];
    int64_t left = container->input.size - container->offset, size;
    const char *at = head, *end = head + MIN(left, (int64_t)sizeof head);
    *block = (struct block){.offset = container->offset, .first = container->records + 1};
    if (!read_exactly(container, head, (size_t)(end - head), block->offset)) return false;
    if (!avro_get_long(&at, end, &block->count) || !avro_get_long(&at, end, &size) ||
        size > left - (at - head) - SYNC_SIZE)
        return error_set(problem, ERR_DATA, "the file ends inside a block, so it is cut short or damaged");
    if (size < 0 || block->count < 0 || block->count > INT32_MAX)
        return error_set(problem, ERR_DATA, "a block's header is damaged");

    int64_t start = block->offset + (at - head);
    block->too_large = (size_t)size > decoder_record_limit(container->decoder);
    char *bytes = block->too_large ? sync : arena_alloc(arena, (size_t)size + SYNC_SIZE);
    size_t length = block->too_large ? 0 : (size_t)size;
    if (!read_exactly(container, bytes, length + SYNC_SIZE, start + size - (int64_t)length)) return false;
    if (memcmp(bytes + length, container->sync.data, SYNC_SIZE) != 0)
        return error_set(problem, ERR_DATA, "a block does not end with the file's sync marker, so the file is damaged");
    if (!block->too_large) block->bytes = (struct str){bytes, length};
    container->offset = start + size + SYNC_SIZE;
    container->records += block->count;
    return true;
}

static enum claim claim_blocks(void *file, struct piece *piece, void **work) {
    struct avro_container *container = file;
    const struct file_input *input = &container->input;
    struct arena *arena = piece->arena;
    if (container->is_claimed) return CLAIM_END;
    struct avro_split *split = *work = ARENA_NEW(arena, struct avro_split);
    if (container->is_broken)
        split->problem = arena_strdup(arena, container->problem.message);
    else
        split->plan = avro_decoder_plan(container->decoder->state, arena, container->schema,
                                        (struct input_origin){input->rank, input->path}, &split->problem);
    size_t most = container->compression == COMPRESSION_NONE ? SPLIT_BLOCKS : SPLIT_PACKED_BLOCKS;
    int64_t start = container->offset, records = container->records;
    while (split->plan && !split->problem && container->offset < container->input.size && split->count < most &&
           container->offset - start < SPLIT_SIZE && container->records - records < SPLIT_RECORDS) {
        struct block block;
        if (claim_block(container, arena, &block))
            ARENA_PUSH(arena, split->blocks, split->count, block);
        else
            split->problem = arena_printf(
                arena, "only %" PRId64 " records, in the first %" PRId64 " of %" PRId64 " bytes, were read: %s",
                container->records, container->offset, container->input.size, container->problem.message);
    }
    container->is_claimed = !split->plan || split->problem || container->offset == input->size;
    return input->check(input->context, container->read_failed ? &container->problem : NULL, piece->err) ? CLAIM_PIECE
                                                                                                         : CLAIM_FAILED;
}

/* Reading */

/* The rows read so far for one batch, which may come from several blocks. */
struct pending_batch {
    struct column *rows; /* NULL when there is none. */
    struct str *records;
    int64_t *positions;
    const char **problems;
    uint32_t count;
    struct column_room room; /* The batch ends with the record that exceeds it. */
};

struct reading {
    const struct avro_container *container; /* Only the members that its header set. */
    const struct avro_split *split;
    struct piece *piece;
    int64_t records_left;
    uint32_t batch_rows;
    struct pending_batch pending;
};

static void start_batch(struct reading *reading) {
    struct arena *arena = reading->piece->arena;
    uint32_t size = (uint32_t)MIN(reading->records_left, reading->batch_rows);
    struct pending_batch *pending = &reading->pending;
    *pending = (struct pending_batch){.rows = column_new(arena, reading->split->plan->step->type, size),
                                      .records = ARENA_ARRAY(arena, struct str, size),
                                      .positions = ARENA_ARRAY(arena, int64_t, size),
                                      .problems = ARENA_ARRAY(arena, const char *, size),
                                      .room = column_room_of_batch()};
}

static struct avro_cursor cursor_over(const struct avro_container *container, struct arena *arena, struct str bytes) {
    struct avro_cursor cursor = avro_cursor(arena, bytes);
    if (container->calendar.has_datetimes) cursor.legacy = &container->calendar;
    return cursor;
}

/* A record's bytes say little without the file's schema, so the reject has its fields as JSON where it can. */
static void reject_misfit(const struct reading *reading, struct pending_batch pending, uint32_t slot,
                          const char *problem) {
    AUTO_ARENA struct arena *scratch = arena_new();
    const struct avro_step *whole = reading->split->plan->whole;
    struct column *row = whole ? column_new(scratch, whole->type, 1) : NULL;
    struct avro_cursor cursor = cursor_over(reading->container, scratch, pending.records[slot]);
    struct str record = pending.records[slot];
    struct origin origin = {
        .file = reading->container->input.path, .records = &record, .positions = &pending.positions[slot]};
    if (row && avro_read(&cursor, whole, row, 0) && !cursor.problem) {
        struct buffer json = {.arena = scratch};
        json_append_value(&json, row, 0, (struct json_style){0});
        record = buffer_str(&json);
        origin.format = "row";
    }
    piece_reject_record(reading->piece, &origin, 0, REJECT_MALFORMED, problem);
}

static bool emit_batch(struct reading *reading) {
    struct pending_batch pending = reading->pending;
    struct arena *arena = reading->piece->arena;
    if (!pending.rows) return true;
    reading->pending.rows = NULL;
    const struct avro_reading *plan = reading->split->plan;
    const char **misfits = ARENA_ARRAY(arena, const char *, pending.rows->size);
    struct origin origin = {
        .file = reading->container->input.path, .records = pending.records, .positions = pending.positions};
    struct batch *batch =
        avro_reading_convert(plan, arena, (struct input_origin){.file = origin.file}, pending.rows, misfits);
    uint32_t *selected = arena_alloc(arena, pending.count * sizeof *selected), kept = 0;
    for (uint32_t slot = 0; slot < pending.count; slot++) {
        if (pending.problems[slot])
            piece_reject_record(reading->piece, &origin, slot, REJECT_MALFORMED, pending.problems[slot]);
        else if (plan->mismatch || misfits[slot])
            reject_misfit(reading, pending, slot, plan->mismatch ? plan->mismatch : misfits[slot]);
        else
            selected[kept++] = slot;
    }
    batch->origin = arena_copy(arena, &origin, sizeof origin);
    batch->selection = (struct selection){selected, kept};
    return kept == 0 || piece_emit(reading->piece, batch);
}

static bool reject_bytes(struct reading *reading, const char *message) {
    return file_input_reject(&reading->container->input, reading->piece, REJECT_MALFORMED, message);
}

/* One reject accounts for the block's records from number `position` on. */
static const char *rest_of_block(struct arena *arena, const struct block *block, int64_t position, const char *cause) {
    return arena_printf(arena,
                        "records %" PRId64 " to %" PRId64 ", in the block at byte %" PRId64 ", were not read: %s",
                        position, block->first + block->count - 1, block->offset, cause);
}

/*
 * Replaces `*block` with its contents. A block need not say how large those are, and may lie, so the room is a guess
 * that grows to `limit`. A snappy block ends with a checksum of its contents.
 */
static enum block_result decompress_up_to(enum compression compression, struct arena *arena, size_t limit,
                                          struct str *block) {
    size_t trailer = compression == COMPRESSION_SNAPPY ? sizeof(uint32_t) : 0;
    if (compression == COMPRESSION_NONE) return BLOCK_OK;
    if (block->length < trailer) return BLOCK_DAMAGED;
    struct str packed = {block->data, block->length - trailer};
    for (size_t room = MIN(MAX(8 * block->length, 128 * 1024), limit);; room = MIN(4 * room, limit)) {
        size_t size = room, mark = arena_used(arena);
        char *out = arena_alloc(arena, room);
        enum block_result result = decompress_block(compression, packed, out, &size);
        size_t kept = result == BLOCK_OK ? (size + ARENA_SLACK + 15) / 16 * 16 : 0;
        if (kept < room) arena_rewind(arena, mark + kept);
        if (result == BLOCK_TOO_LARGE && room < limit) continue;
        if (result != BLOCK_OK) return result;
        *block = (struct str){out, size};
        uint32_t checksum = trailer ? htobe32((uint32_t)crc32_z(0, (const Bytef *)out, size)) : 0;
        return memcmp(&checksum, packed.data + packed.length, trailer) == 0 ? BLOCK_OK : BLOCK_DAMAGED;
    }
}

static const char *unpack_block(const struct reading *reading, struct block *block) {
    size_t limit = decoder_record_limit(reading->container->decoder);
    struct arena *arena = reading->piece->arena;
    enum block_result result = block->too_large
                                   ? BLOCK_TOO_LARGE
                                   : decompress_up_to(reading->container->compression, arena, limit, &block->bytes);
    if (result == BLOCK_DAMAGED) return "its compressed bytes are damaged";
    if (result == BLOCK_TOO_LARGE)
        return arena_printf(arena, "it is longer than %s",
                            decoder_record_limit_text(reading->container->decoder, arena));
    return block->count > MAX((int64_t)block->bytes.length, MAX_EMPTY_RECORDS) ? "it is too short for so many" : NULL;
}

static bool read_block(struct reading *reading, struct block block) {
    struct arena *arena = reading->piece->arena;
    const char *problem = unpack_block(reading, &block);
    if (problem) return reject_bytes(reading, rest_of_block(arena, &block, block.first, problem));
    struct avro_cursor cursor = cursor_over(reading->container, arena, block.bytes);
    struct pending_batch *pending = &reading->pending;
    size_t arena_start = arena_used(arena);
    size_t growth = reading->split->plan->growth;
    const struct column_room room = {cursor.room.left / growth};
    bool intact = true;
    for (int64_t position = block.first; intact && position < block.first + block.count; position++) {
        if (!pending->rows) start_batch(reading);
        const char *start = cursor.at;
        cursor.room = room;
        intact = avro_read(&cursor, reading->split->plan->step, pending->rows, pending->count);
        column_room_take(&pending->room, room.left - cursor.room.left, growth);
        if (!intact) {
            *reading->container->input.partly_kept = true;
            cursor.at = cursor.end;
            cursor.problem = rest_of_block(arena, &block, position, cursor.problem);
            if (reading->container->input.must_be_whole) return reject_bytes(reading, cursor.problem);
        }
        pending->records[pending->count] = (struct str){start, (size_t)(cursor.at - start)};
        pending->positions[pending->count] = position;
        pending->problems[pending->count++] = cursor.problem;
        reading->records_left--;
        if ((pending->count == pending->rows->size || pending->room.is_exceeded) &&
            !(emit_batch(reading) && piece_reclaim(reading->piece, arena_start)))
            return false;
    }
    return cursor.at >= cursor.end ||
           reject_bytes(reading,
                        arena_printf(arena,
                                     "the block at byte %" PRId64 " is damaged: %td bytes follow its last record",
                                     block.offset, cursor.end - cursor.at));
}

static bool read_blocks(void *file, struct piece *piece, void *work) {
    const struct avro_split *split = work;
    struct reading reading = {file, split, piece};
    for (size_t i = 0; i < split->count; i++) reading.records_left += split->blocks[i].count;
    if (split->count)
        reading.batch_rows =
            MIN(column_batch_rows(split->plan->step->type), column_batch_rows(reading.container->decoder->needed));
    size_t mark = arena_used(piece->arena), most = budget_share(32, SIZE_MAX);
    for (size_t i = 0; i < split->count; i++) {
        if (arena_used(piece->arena) - mark > most && !(emit_batch(&reading) && piece_reclaim(piece, mark)))
            return false;
        if (!read_block(&reading, split->blocks[i])) return false;
    }
    if (!emit_batch(&reading)) return false;
    return !split->problem || reject_bytes(&reading, split->problem);
}

const struct file_reader_type avro_file_reader = {
    .open = open_file, .claim = claim_blocks, .read = read_blocks, .close = close_file};
