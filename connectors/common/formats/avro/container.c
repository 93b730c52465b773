#include "connectors/common/formats/avro/container.h"

#include "connectors/common/formats/avro/binary.h"
#include "connectors/common/formats/avro/codec.h"
#include "connectors/common/formats/avro/plan.h"
#include "core/base/memory.h"
#include "core/json/json_write.h"
#include "core/values/value_read.h"

#include <inttypes.h>

#define MAGIC STR("Obj\x01")
#define SYNC_SIZE 16
/* A stretch ends with the block that reaches one of these. Packed blocks count for more, since they may swell. */
#define STRETCH_SIZE (256 * 1024)
#define STRETCH_RECORDS (2 * BATCH_ROWS)
#define STRETCH_BLOCKS 256
#define STRETCH_PACKED_BLOCKS 8
/* Records of no bytes, as of a schema without fields. */
#define MAX_EMPTY_RECORDS 65536

struct avro_container {
    struct avro_decoder *decoder;
    struct avro_input input;
    int64_t rank;
    int64_t offset, records; /* Claimed so far. */
    struct buffer header;
    struct str schema, sync; /* Views of `header`. */
    enum avro_codec codec;
    struct legacy_calendar calendar;
    bool is_broken, read_failed;
    struct error problem; /* Why the file cannot be read from `offset` on. */
};

struct block {
    struct str bytes;
    int64_t offset, count, first; /* `first` numbers its first record in the file, from 1. */
    bool too_large;               /* It has no `bytes`. */
};

struct avro_stretch {
    struct avro_decoder *decoder;
    const char *path;
    const struct avro_reading *plan;
    enum avro_codec codec;
    struct legacy_calendar calendar;
    struct block *blocks;
    size_t count;
    const char *problem; /* With what follows the blocks. */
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
        if (wanted >= MIN(container->input.size, AVRO_MAX_SCHEMA_SIZE))
            return error_set(problem, ERR_DATA, "the file's header is %s",
                             wanted >= container->input.size ? "cut short or damaged"
                                                             : "damaged, or longer than 4 MiB");
    }
    AUTO_ARENA struct arena *arena = arena_new();
    return avro_codec_named(codec, &container->codec) ||
           error_set(problem, ERR_DATA, "the file's codec is %s; write it with null, deflate, snappy or zstandard",
                     value_excerpt(arena, codec));
}

struct avro_container *avro_container_open(struct avro_decoder *decoder, struct avro_input input, int64_t rank) {
    struct avro_container *container = mem_alloc(sizeof *container);
    *container = (struct avro_container){
        .decoder = decoder, .input = input, .rank = rank, .calendar.zone = avro_decoder_zone(decoder)};
    container->is_broken = input.size > 0 && !read_header(container);
    if (input.named && input.named->has && input.size > 0 && !container->is_broken)
        avro_decoder_name_columns(decoder, container->schema, input.named);
    return container;
}

const struct error *avro_container_read_failure(const struct avro_container *container) {
    return container->read_failed ? &container->problem : NULL;
}

void avro_container_close(struct avro_container *container) {
    if (container) buffer_free(&container->header);
    mem_free(container);
}

static const struct avro_reading *find_plan(struct avro_container *container, struct arena *arena,
                                            const char **problem) {
    *problem = container->is_broken ? arena_strdup(arena, container->problem.message) : NULL;
    if (container->is_broken || container->input.size == 0) return NULL;
    return avro_decoder_plan(container->decoder, arena, container->schema,
                             (struct input_origin){(uint32_t)container->rank, container->input.path}, problem);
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
    block->too_large = (size_t)size > avro_decoder_max_record_size(container->decoder);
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

struct avro_stretch *avro_container_claim(struct avro_container *container, struct arena *arena, bool *is_last) {
    struct avro_stretch *stretch = ARENA_NEW(arena, struct avro_stretch);
    *stretch = (struct avro_stretch){.decoder = container->decoder,
                                     .path = container->input.path,
                                     .codec = container->codec,
                                     .calendar = container->calendar};
    stretch->plan = find_plan(container, arena, &stretch->problem);
    size_t most = container->codec == AVRO_CODEC_NULL ? STRETCH_BLOCKS : STRETCH_PACKED_BLOCKS;
    int64_t start = container->offset, records = container->records;
    while (stretch->plan && !stretch->problem && container->offset < container->input.size && stretch->count < most &&
           container->offset - start < STRETCH_SIZE && container->records - records < STRETCH_RECORDS) {
        struct block block;
        if (claim_block(container, arena, &block))
            ARENA_PUSH(arena, stretch->blocks, stretch->count, block);
        else
            stretch->problem = arena_printf(
                arena, "only %" PRId64 " records, in the first %" PRId64 " of %" PRId64 " bytes, were read: %s",
                container->records, container->offset, container->input.size, container->problem.message);
    }
    *is_last = !stretch->plan || stretch->problem || container->offset == container->input.size;
    return stretch;
}

/* Reading */

/* Rows on their way to a batch, which may take them from several blocks. */
struct slab {
    struct column *rows; /* NULL when there is none. */
    struct origin *origin;
    struct str *records;
    int64_t *positions;
    const char **problems;
    uint32_t count;
};

struct reading {
    const struct avro_stretch *stretch;
    struct piece *piece;
    int64_t records_left;
    atomic_bool *partly_kept;
    struct slab slab;
};

static void start_slab(struct reading *reading) {
    struct arena *arena = reading->piece->arena;
    uint32_t size = (uint32_t)MIN(reading->records_left, BATCH_ROWS);
    struct slab *slab = &reading->slab;
    *slab = (struct slab){.rows = column_new(arena, reading->stretch->plan->step->type, size),
                          .origin = ARENA_NEW(arena, struct origin),
                          .records = ARENA_ARRAY(arena, struct str, size),
                          .positions = ARENA_ARRAY(arena, int64_t, size),
                          .problems = ARENA_ARRAY(arena, const char *, size)};
    *slab->origin =
        (struct origin){.file = reading->stretch->path, .records = slab->records, .positions = slab->positions};
}

static struct avro_cursor cursor_over(const struct avro_stretch *stretch, struct arena *arena, struct str bytes) {
    struct avro_cursor cursor = avro_cursor(arena, bytes);
    if (stretch->calendar.has_datetimes) cursor.legacy = &stretch->calendar;
    return cursor;
}

/* A record's bytes say little without the file's schema, so the reject has its fields as JSON where it can. */
static void reject_misfit(const struct reading *reading, struct slab slab, uint32_t slot, const char *problem) {
    AUTO_ARENA struct arena *scratch = arena_new();
    const struct avro_step *whole = reading->stretch->plan->whole;
    struct column *row = whole ? column_new(scratch, whole->type, 1) : NULL;
    struct avro_cursor cursor = cursor_over(reading->stretch, scratch, slab.records[slot]);
    struct str record = slab.records[slot];
    struct origin origin = {.file = slab.origin->file, .records = &record, .positions = &slab.positions[slot]};
    if (row && avro_read(&cursor, whole, row, 0) && !cursor.problem) {
        struct buffer json = {.arena = scratch};
        json_append_value(&json, row, 0, (struct json_style){0});
        record = buffer_str(&json);
        origin.format = "row";
    }
    piece_reject_record(reading->piece, &origin, 0, REJECT_MALFORMED, problem);
}

static bool emit_slab(struct reading *reading) {
    struct slab slab = reading->slab;
    struct arena *arena = reading->piece->arena;
    if (!slab.rows) return true;
    reading->slab.rows = NULL;
    const struct avro_reading *plan = reading->stretch->plan;
    const char **misfits;
    struct batch *batch =
        avro_reading_convert(plan, arena, (struct input_origin){.file = slab.origin->file}, slab.rows, &misfits);
    uint32_t *selected = arena_alloc(arena, slab.count * sizeof *selected), kept = 0;
    for (uint32_t slot = 0; slot < slab.count; slot++) {
        if (slab.problems[slot])
            piece_reject_record(reading->piece, slab.origin, slot, REJECT_MALFORMED, slab.problems[slot]);
        else if (plan->mismatch || (misfits && misfits[slot]))
            reject_misfit(reading, slab, slot, plan->mismatch ? plan->mismatch : misfits[slot]);
        else
            selected[kept++] = slot;
    }
    batch->origin = slab.origin;
    batch->selection = (struct selection){selected, kept};
    return kept == 0 || piece_emit(reading->piece, batch);
}

/* For bytes that the reject does not hold. A table cannot go without them, so its read fails. */
static bool reject_bytes(struct reading *reading, const char *message) {
    if (reading->piece->loads_table)
        return error_set(reading->piece->err, ERR_DATA, "%s: %s; write the whole file again", reading->stretch->path,
                         message);
    *reading->partly_kept = true;
    piece_reject_record(reading->piece, &(struct origin){.file = reading->stretch->path}, 0, REJECT_MALFORMED, message);
    return true;
}

/* One reject accounts for the block's records from number `position` on. */
static const char *rest_of_block(struct arena *arena, const struct block *block, int64_t position, const char *cause) {
    return arena_printf(arena,
                        "records %" PRId64 " to %" PRId64 ", in the block at byte %" PRId64 ", were not read: %s",
                        position, block->first + block->count - 1, block->offset, cause);
}

static const char *unpack_block(const struct reading *reading, struct block *block) {
    size_t limit = avro_decoder_max_record_size(reading->stretch->decoder);
    struct arena *arena = reading->piece->arena;
    enum avro_unpacked result =
        block->too_large ? AVRO_TOO_LARGE : avro_unpack(reading->stretch->codec, arena, limit, &block->bytes);
    if (result == AVRO_DAMAGED) return "its compressed bytes are damaged";
    if (result == AVRO_TOO_LARGE)
        return arena_printf(arena, "it is longer than max_record_size (%zu bytes); raise that if it is meant to be",
                            limit);
    return block->count > MAX((int64_t)block->bytes.length, MAX_EMPTY_RECORDS) ? "it is too short for so many" : NULL;
}

static bool read_block(struct reading *reading, struct block block) {
    struct arena *arena = reading->piece->arena;
    const char *problem = unpack_block(reading, &block);
    if (problem) return reject_bytes(reading, rest_of_block(arena, &block, block.first, problem));
    struct avro_cursor cursor = cursor_over(reading->stretch, arena, block.bytes);
    struct slab *slab = &reading->slab;
    size_t mark = arena_used(arena);
    bool intact = true;
    for (int64_t position = block.first; intact && position < block.first + block.count; position++) {
        if (!slab->rows) start_slab(reading);
        const char *start = cursor.at;
        intact = avro_read(&cursor, reading->stretch->plan->step, slab->rows, slab->count);
        if (!intact) {
            *reading->partly_kept = true;
            cursor.at = cursor.end;
            cursor.problem = rest_of_block(arena, &block, position, cursor.problem);
            if (reading->piece->loads_table) return reject_bytes(reading, cursor.problem);
        }
        slab->records[slab->count] = (struct str){start, (size_t)(cursor.at - start)};
        slab->positions[slab->count] = position;
        slab->problems[slab->count++] = cursor.problem;
        reading->records_left--;
        if (slab->count == slab->rows->size && !(emit_slab(reading) && piece_reclaim(reading->piece, mark)))
            return false;
    }
    return cursor.at >= cursor.end ||
           reject_bytes(reading,
                        arena_printf(arena,
                                     "the block at byte %" PRId64 " is damaged: %td bytes follow its last record",
                                     block.offset, cursor.end - cursor.at));
}

bool avro_stretch_read(const struct avro_stretch *stretch, struct piece *piece, atomic_bool *partly_kept) {
    struct reading reading = {stretch, piece, .partly_kept = partly_kept};
    for (size_t i = 0; i < stretch->count; i++) reading.records_left += stretch->blocks[i].count;
    for (size_t i = 0; i < stretch->count; i++)
        if (!read_block(&reading, stretch->blocks[i])) return false;
    if (!emit_slab(&reading)) return false;
    return !stretch->problem || reject_bytes(&reading, stretch->problem);
}
