#include "connectors/common/formats/parquet/thrift.h"

#define MAX_SKIP_DEPTH 32
/* A list's first byte holds a shorter length itself. */
#define LONG_LIST 15

static void skip(struct wire *in, enum thrift_type type, int depth);

bool thrift_next(struct wire *in, enum thrift_type outer, struct thrift_field *field) {
    if (outer != THRIFT_STRUCT) return wire_fail(in);
    if (field->value == in->at) skip(in, field->type, 0);
    unsigned byte = (unsigned)wire_fixed(in, 1);
    field->type = byte & 15;
    if (field->type == THRIFT_STOP) return false;
    field->id = (uint16_t)(byte >> 4 ? field->id + (byte >> 4) : wire_zigzag(in));
    field->value = in->at;
    return !in->bad;
}

int64_t thrift_i64(struct wire *in, enum thrift_type type) {
    if (type == THRIFT_I8) return (int8_t)wire_fixed(in, 1);
    return type >= THRIFT_I16 && type <= THRIFT_I64 ? wire_zigzag(in) : wire_fail(in);
}

int32_t thrift_i32(struct wire *in, enum thrift_type type) {
    int64_t value = thrift_i64(in, type);
    return value == (int32_t)value ? (int32_t)value : wire_fail(in);
}

struct str thrift_binary(struct wire *in, enum thrift_type type) {
    return wire_take(in, type == THRIFT_BINARY ? wire_varint(in) : wire_fail(in));
}

static size_t list_header(struct wire *in, enum thrift_type *element) {
    uint64_t byte = wire_fixed(in, 1), count = byte >> 4 == LONG_LIST ? wire_varint(in) : byte >> 4;
    *element = byte & 15;
    return count <= wire_left(in) ? count : wire_fail(in);
}

size_t thrift_list(struct wire *in, enum thrift_type type, enum thrift_type wanted) {
    enum thrift_type element;
    size_t count = list_header(in, &element);
    return type == THRIFT_LIST && (element == wanted || !count) ? count : wire_fail(in);
}

/* A boolean is part of its field's header, but a byte of its own in a container. */
static enum thrift_type as_element(unsigned type) {
    return type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_I8 : type;
}

static void skip(struct wire *in, enum thrift_type type, int depth) {
    enum thrift_type element;
    switch (depth > MAX_SKIP_DEPTH ? THRIFT_STOP : type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE: break;
    case THRIFT_I8:
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64: thrift_i64(in, type); break;
    case THRIFT_DOUBLE: wire_take(in, 8); break;
    case THRIFT_UUID: wire_take(in, 16); break;
    case THRIFT_BINARY: thrift_binary(in, type); break;
    case THRIFT_LIST:
    case THRIFT_SET:
        for (size_t left = list_header(in, &element); left && !in->bad; left--)
            skip(in, as_element(element), depth + 1);
        break;
    case THRIFT_MAP: {
        uint64_t left = wire_varint(in);
        for (unsigned types = left ? (unsigned)wire_fixed(in, 1) : 0; left && !in->bad; left--) {
            skip(in, as_element(types >> 4), depth + 1);
            skip(in, as_element(types & 15), depth + 1);
        }
        break;
    }
    case THRIFT_STRUCT: THRIFT_FIELDS(field, in, type) skip(in, field.type, depth + 1); break;
    default: wire_fail(in);
    }
}

static void put_header(struct thrift_writer *writer, int id, enum thrift_type type) {
    if (!id) return;
    int step = id - writer->last_ids[writer->depth];
    ASSERT(step > 0 && step <= 15);
    buffer_append_char(writer->out, (char)(step << 4 | (int)type));
    writer->last_ids[writer->depth] = id;
}

void thrift_put_int(struct thrift_writer *writer, int id, enum thrift_type type, int64_t value) {
    put_header(writer, id, type);
    if (type == THRIFT_I8)
        buffer_append_char(writer->out, (char)value);
    else
        varint_append(writer->out, zigzag_encode(value));
}

void thrift_put_bool(struct thrift_writer *writer, int id, bool value) {
    put_header(writer, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_binary(struct thrift_writer *writer, int id, struct str value) {
    put_header(writer, id, THRIFT_BINARY);
    varint_append(writer->out, value.length);
    buffer_append(writer->out, value.data, value.length);
}

void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type element, size_t count) {
    put_header(writer, id, THRIFT_LIST);
    buffer_append_char(writer->out, (char)(MIN(count, LONG_LIST) << 4 | element));
    if (count >= LONG_LIST) varint_append(writer->out, count);
}

void thrift_begin(struct thrift_writer *writer, int id) {
    put_header(writer, id, THRIFT_STRUCT);
    ASSERT(writer->depth + 1 < (int)COUNT_OF(writer->last_ids));
    writer->last_ids[++writer->depth] = 0;
}

void thrift_end(struct thrift_writer *writer) {
    buffer_append_char(writer->out, THRIFT_STOP);
    writer->depth--;
}
