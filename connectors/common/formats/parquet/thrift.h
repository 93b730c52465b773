/* Thrift's compact protocol, in which Parquet spells its footer and page headers. */
#pragma once

#include "connectors/common/formats/parquet/wire.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

struct thrift_field {
    int id;
    enum thrift_type type;
    const uint8_t *value; /* Where its value starts. */
};

/*
 * Steps through the fields of a value of type `outer`, which must be a struct. A field that the body does not read is
 * skipped.
 */
#define THRIFT_FIELDS(field, in, outer) for (struct thrift_field field = {0}; thrift_next(in, outer, &(field));)
bool thrift_next(struct wire *in, enum thrift_type outer, struct thrift_field *field);
int64_t thrift_i64(struct wire *in, enum thrift_type type);
int32_t thrift_i32(struct wire *in, enum thrift_type type);
struct str thrift_binary(struct wire *in, enum thrift_type type);
/* The length of a list of `wanted`, which is no more than the bytes that are left. */
size_t thrift_list(struct wire *in, enum thrift_type type, enum thrift_type wanted);

/* Zeroed but for `out`, it is inside a struct that has no field yet. An `id` of 0 writes an element of a list. */
struct thrift_writer {
    struct buffer *out;
    int last_ids[8];
    int depth;
};

void thrift_put_int(struct thrift_writer *writer, int id, enum thrift_type type, int64_t value);
void thrift_put_bool(struct thrift_writer *writer, int id, bool value);
void thrift_put_binary(struct thrift_writer *writer, int id, struct str value);
void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type element, size_t count);
void thrift_begin(struct thrift_writer *writer, int id);
void thrift_end(struct thrift_writer *writer);
