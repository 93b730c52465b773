#include "connectors/kafka/replay.h"

#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/text/byte_order_mark.h"

#define LARGEST_FILE ((size_t)1 << 30)
#define PIECE_BYTES ((size_t)256 << 10)

static struct partition *partition_named(struct replay_records *replay, const char *topic, int32_t id) {
    return arena_copy(replay->arena, &(struct partition){.topic = topic, .id = id}, sizeof(struct partition));
}

static void add_value(struct replay_records *replay, struct partition *partition, int64_t offset, struct str value) {
    struct record record = {.partition = partition,
                            .offset = offset,
                            .timestamp_ms = clock_wall_us() / US_PER_MS,
                            .size = (sizeof record + value.length + 7) / 8 * 8,
                            .value_length = (int32_t)value.length,
                            .key_length = -1};
    bytes_put(bytes_put(buffer_reserve(&replay->records, record.size), &record, sizeof record), value.data,
              value.length);
    replay->records.length += record.size;
}

static bool add_lines(struct replay_records *replay, const char *path, struct error *err) {
    AUTO_BUFFER struct buffer text = {0};
    if (!fs_read_file(path, LARGEST_FILE, &text, err)) return false;
    struct partition *partition = partition_named(replay, path, 0);
    struct str rest = without_byte_order_mark(buffer_str(&text)), line;
    for (int64_t number = 1; str_take_line(&rest, &line); number++)
        if (line.length) add_value(replay, partition, number, line);
    return true;
}

bool replay_records_open(struct replay_records *replay, const struct replay_item *items, size_t count,
                         struct error *err) {
    replay->arena = arena_new();
    for (const struct replay_item *item = items; item < items + count; item++) {
        if (item->record.data)
            add_value(replay, partition_named(replay, item->topic ? item->topic : item->file, item->partition),
                      item->position, item->record);
        else if (!add_lines(replay, item->file, err))
            return false;
    }
    return true;
}

void replay_records_close(struct replay_records *replay) {
    arena_free(replay->arena);
    buffer_free(&replay->records);
    *replay = (struct replay_records){0};
}

enum claim replay_records_claim(struct replay_records *replay, struct piece *piece, void **work) {
    size_t start = replay->claimed;
    while (replay->claimed < replay->records.length && replay->claimed - start < PIECE_BYTES)
        replay->claimed += record_at(&replay->records, replay->claimed)->size;
    if (replay->claimed == start) return CLAIM_END;
    struct buffer *records = *work = ARENA_NEW(piece->arena, struct buffer);
    records->arena = piece->arena;
    buffer_append(records, replay->records.data + start, replay->claimed - start);
    return CLAIM_PIECE;
}
