#include "connectors/files/fields.h"

#include "core/base/varint.h"

void fields_append(struct buffer *out, const uint64_t *fields, size_t count) {
    char *end = buffer_reserve(out, count * VARINT_MAX_SIZE);
    for (size_t i = 0; i < count; i++) end = varint_put(end, fields[i]);
    out->length = (size_t)(end - out->data);
}

bool fields_take(struct str key, struct str *value, uint64_t *fields, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        size_t last = 0, most = MIN(value->length, VARINT_MAX_SIZE);
        while (last < most && (value->data[last] & 0x80)) last++;
        if (last == most)
            return error_set(err, ERR_FATAL, "the checkpoint's record '%.*s' is damaged; restore a backup",
                             STR_ARGS(key));
        *value = (struct str){varint_get(value->data, &fields[i]), value->length - last - 1};
    }
    return true;
}
