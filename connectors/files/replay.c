#include "connectors/files/replay.h"

#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/text/byte_order_mark.h"

#include <errno.h>

static bool add_file(struct reader *reader, const char *path, struct error *err) {
    struct stamp stamp;
    AUTO_CLOSE int fd = input_open(path, &stamp);
    if (fd < 0) return error_system(err, errno, "cannot open %s", path);
    reader_add(reader, path, stamp);
    return true;
}

/* It keeps its file's name and its line, so columns from folders are filled, and a second reject points there too. */
static bool add_record(struct reader *reader, const struct replay_item *item, struct error *err) {
    const struct decoder *decoder = reader->decoder;
    if (!decoder->format->records)
        return error_set(err, ERR_FATAL, "it reads %s only as whole files; give it a corrected file",
                         decoder->format->name);
    if (decoder->has_header)
        return error_set(err, ERR_FATAL,
                         "a rejected record lacks its file's header, so its cells cannot be named; make a CSV file of "
                         "that header and the records of one `step` (jq -r .record prints them), and replay that with "
                         "--step STEP, so that no other branch gets them twice");
    struct stamp stamp = {.size = (int64_t)item->record.length, .modified_ns = clock_wall_us() * 1000};
    struct input *input = reader_add(reader, item->file ? item->file : item->topic, stamp);
    struct buffer lines = {.arena = reader->arena};
    /* A reject's text is UTF-8 whatever its file was, which only a byte-order mark at the start of a file can say. */
    if (decoder->encoding)
        buffer_append_text(&lines, UTF8_BYTE_ORDER_MARK);
    else
        input->lines_left_out = MAX(item->position - 1, 0);
    buffer_append(&lines, item->record.data, item->record.length);
    buffer_append_char(&lines, '\n');
    input->lines = buffer_str(&lines);
    return true;
}

bool reader_add_replay(struct reader *reader, const struct replay_item *items, size_t count, struct error *err) {
    reader->strict = true; /* Nothing would try a file again that was skipped. */
    for (size_t i = 0; i < count; i++)
        if (!(items[i].record.data ? add_record(reader, &items[i], err) : add_file(reader, items[i].file, err)))
            return false;
    for (size_t i = 0; i < reader->count; i++) reader->inputs[i].rejects_damage = true;
    return true;
}
