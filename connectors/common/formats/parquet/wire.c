#include "connectors/common/formats/parquet/wire.h"

uint64_t wire_varint(struct wire *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    return wire_fail(in);
}

int64_t wire_zigzag(struct wire *in) {
    uint64_t value = wire_varint(in);
    return (int64_t)((value >> 1) ^ -(value & 1));
}
