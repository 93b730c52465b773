#include "connectors/files/fields.h"

#include "core/base/varint.h"

void fields_append(struct buffer *out, const uint64_t *fields, size_t count) {
    for (size_t i = 0; i < count; i++) varint_append(out, fields[i]);
}

bool fields_take(struct str key, struct str *value, uint64_t *fields, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++)
        if (!varint_take(value, &fields[i]))
            return error_set(err, ERR_FATAL, "the checkpoint's record '%.*s' is damaged; restore a backup",
                             STR_ARGS(key));
    return true;
}
