#include "engine/scratch/scratch_file.h"

#include "core/base/varint.h"

#define WRITE_BYTES ((size_t)256 << 10)
/* A record is the lengths of its key and its value, and its tag, as varints; and then the key and the value. */
#define LONGEST_HEADER ((size_t)3 * VARINT_MAX_SIZE)

static void append_up_to_value(struct buffer *out, struct scratch_record record) {
    char *at = buffer_reserve(out, LONGEST_HEADER + record.key.length);
    at = varint_put(varint_put(varint_put(at, record.key.length), record.value.length), record.tag);
    buffer_end_at(out, bytes_put(at, record.key.data, record.key.length));
}

void scratch_record_append(struct buffer *out, struct scratch_record record) {
    append_up_to_value(out, record);
    buffer_append(out, record.value.data, record.value.length);
}

static const char *read_header(const char *bytes, struct scratch_record *record) {
    uint64_t key_length, value_length, tag;
    bytes = varint_get(varint_get(varint_get(bytes, &key_length), &value_length), &tag);
    *record = (struct scratch_record){{NULL, key_length}, {NULL, value_length}, (uint32_t)tag};
    return bytes;
}

struct scratch_record scratch_record_at(const char *bytes) {
    struct scratch_record record;
    record.key.data = read_header(bytes, &record);
    record.value.data = record.key.data + record.key.length;
    return record;
}

/* Writes what is pending, and then `more`. */
static bool write_out(struct scratch_file *file, struct str more, struct error *err) {
    if (cancel_is_set(file->place.stopping)) return error_cancelled(err);
    struct str pending = buffer_str(&file->pending);
    file->pending.length = 0;
    return !pending.length || (temp_file_open(&file->written, file->place.checkpoint_path, err) &&
                               temp_file_write(&file->written, file->written.size, pending, more, err));
}

bool scratch_append(struct scratch_file *file, struct scratch_record record, struct error *err) {
    size_t before = file->pending.length;
    append_up_to_value(&file->pending, record);
    file->size += (int64_t)(file->pending.length - before + record.value.length);
    if (file->pending.length + record.value.length >= WRITE_BYTES) return write_out(file, record.value, err);
    buffer_append(&file->pending, record.value.data, record.value.length);
    return true;
}

bool scratch_flush(struct scratch_file *file, struct error *err) {
    bool written = write_out(file, STR(""), err);
    buffer_free(&file->pending);
    return written;
}

void scratch_close(struct scratch_file *file) {
    temp_file_close(&file->written);
    buffer_free(&file->pending);
    *file = (struct scratch_file){file->place};
}

static bool read_at(const struct scratch_file *file, char *out, size_t length, int64_t offset, struct error *err) {
    if (cancel_is_set(file->place.stopping)) return error_cancelled(err);
    return temp_file_read(&file->written, offset, out, length, err);
}

static const char *in_window(const struct scratch_cursor *cursor, int64_t offset, size_t length) {
    int64_t place = offset - cursor->window_at;
    return place >= 0 && (size_t)place + length <= cursor->window.length ? cursor->window.data + place : NULL;
}

/* The first `length` bytes at `next`. NULL on failure. */
static const char *look_ahead(struct scratch_cursor *cursor, size_t length, struct error *err) {
    const char *bytes = in_window(cursor, cursor->next, length);
    if (bytes) return bytes;
    length = MIN(MAX(length, SCRATCH_WINDOW_BYTES), (size_t)(cursor->end - cursor->next));
    cursor->window.length = 0;
    if (!read_at(cursor->file, buffer_reserve(&cursor->window, length), length, cursor->next, err)) return NULL;
    cursor->window.length = length;
    cursor->window_at = cursor->next;
    return cursor->window.data;
}

bool scratch_next(struct scratch_cursor *cursor, struct error *err) {
    cursor->has_record = cursor->next < cursor->end;
    if (!cursor->has_record) return true;
    struct scratch_record *record = &cursor->record;
    const char *bytes = look_ahead(cursor, MIN(LONGEST_HEADER, (size_t)(cursor->end - cursor->next)), err);
    if (!bytes) return false;
    size_t header = (size_t)(read_header(bytes, record) - bytes);
    bytes = look_ahead(cursor, header + record->key.length, err);
    if (!bytes) return false;
    record->key.data = bytes + header;
    cursor->next += (int64_t)(header + record->key.length + record->value.length);
    return true;
}

bool scratch_copy_value(const struct scratch_cursor *cursor, char *out, struct error *err) {
    size_t length = cursor->record.value.length;
    int64_t offset = cursor->next - (int64_t)length;
    const char *bytes = in_window(cursor, offset, length);
    if (bytes) bytes_put(out, bytes, length);
    return bytes || read_at(cursor->file, out, length, offset, err);
}
