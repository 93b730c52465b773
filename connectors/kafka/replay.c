#include "connectors/kafka/replay.h"

#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/text/byte_order_mark.h"

#define LARGEST_FILE ((size_t)1 << 30)
#define PIECE_BYTES ((size_t)256 << 10)

static struct partition *partition_named(struct replay_records *given, const char *topic, int32_t id) {
    return arena_copy(given->arena, &(struct partition){.topic = topic, .id = id}, sizeof(struct partition));
}

static void add_value(struct replay_records *given, struct partition *partition, int64_t offset, struct str value) {
    struct record record = {.partition = partition,
                            .offset = offset,
                            .timestamp_ms = clock_wall_us() / US_PER_MS,
                            .size = (sizeof record + value.length + 7) / 8 * 8,
                            .value_length = (int32_t)value.length,
                            .key_length = -1};
    bytes_put(bytes_put(buffer_reserve(&given->records, record.size), &record, sizeof record), value.data,
              value.length);
    given->records.length += record.size;
}

static bool add_lines(struct replay_records *given, const char *path, struct error *err) {
    AUTO_BUFFER struct buffer text = {0};
    if (!fs_read_file(path, LARGEST_FILE, &text, err)) return false;
    struct partition *partition = partition_named(given, path, 0);
    struct str rest = without_byte_order_mark(buffer_str(&text)), line;
    for (int64_t number = 1; str_take_line(&rest, &line); number++)
        if (line.length) add_value(given, partition, number, line);
    return true;
}

bool replay_records_open(struct replay_records *given, const struct replay_item *items, size_t count,
                         struct error *err) {
    given->arena = arena_new();
    for (const struct replay_item *item = items; item < items + count; item++) {
        if (item->record.data)
            add_value(given, partition_named(given, item->topic ? item->topic : item->file, item->partition),
                      item->position, item->record);
        else if (!add_lines(given, item->file, err))
            return false;
    }
    return true;
}

void replay_records_close(struct replay_records *given) {
    arena_free(given->arena);
    buffer_free(&given->records);
    *given = (struct replay_records){0};
}

enum claim replay_records_claim(struct replay_records *given, struct piece *piece, void **work) {
    size_t start = given->claimed;
    while (given->claimed < given->records.length && given->claimed - start < PIECE_BYTES)
        given->claimed += record_at(&given->records, given->claimed)->size;
    if (given->claimed == start) return CLAIM_END;
    struct buffer *records = *work = ARENA_NEW(piece->arena, struct buffer);
    records->arena = piece->arena;
    buffer_append(records, given->records.data + start, given->claimed - start);
    return CLAIM_PIECE;
}
