#include "connectors/delta/read/position.h"

#include <inttypes.h>

#define TABLE_ID_KEY STR("table_id")
#define UNREAD_KEY STR("unread")

bool delta_position_load(struct kv kv, struct buffer *table_id, struct delta_position *position, struct error *err) {
    int64_t in_snapshot = 0;
    bool found;
    *position = (struct delta_position){-1};
    bool loaded = kv_get(kv, TABLE_ID_KEY, table_id, &found, err) &&
                  kv_get_i64(kv, "version", &position->version, err) &&
                  kv_get_i64(kv, "index", &position->index, err) && kv_get_i64(kv, "in_snapshot", &in_snapshot, err);
    position->in_snapshot = in_snapshot;
    return loaded;
}

bool delta_position_store(struct kv kv, const char *table_id, struct delta_position position, struct str unread,
                          struct error *err) {
    return (unread.length ? kv_put(kv, UNREAD_KEY, unread, err) : kv_delete(kv, UNREAD_KEY, err)) &&
           kv_put(kv, TABLE_ID_KEY, str_of(table_id), err) && kv_put_i64(kv, "version", position.version, err) &&
           kv_put_i64(kv, "index", position.index, err) && kv_put_i64(kv, "in_snapshot", position.in_snapshot, err);
}

bool delta_unread_load(struct kv kv, struct buffer *unread, struct error *err) {
    bool found;
    return kv_get(kv, UNREAD_KEY, unread, &found, err);
}

bool delta_position_describe(const struct source *base, struct kv kv, struct buffer *out, struct error *err) {
    (void)base;
    AUTO_BUFFER struct buffer table_id = {0}, unread = {0};
    struct delta_position position;
    if (!delta_position_load(kv, &table_id, &position, err) || !delta_unread_load(kv, &unread, err)) return false;
    if (position.version < 0) {
        buffer_append_text(out, "nothing was read yet\n");
        return true;
    }
    buffer_printf(out, "table id: %s\nnext: the %s of version %" PRId64, buffer_text(&table_id),
                  position.in_snapshot ? "rows" : "commit", position.version);
    int64_t left = 0;
    for (size_t i = 0; i < unread.length; i++) left += __builtin_popcount((uint8_t)unread.data[i]);
    if (left)
        buffer_printf(out, ", by event time, with %" PRId64 " file%s left", left, left == 1 ? "" : "s");
    else if (position.index)
        buffer_printf(out, ", from file %" PRId64, position.index + 1);
    buffer_append_char(out, '\n');
    return true;
}
