/* A packed slab is its number of rows, and for each leaf its number of values and its three buffers after their
 * lengths. */
#include "connectors/common/formats/parquet/slab.h"

#include "core/base/varint.h"

static void add_bytes(struct buffer *to, const char *bytes, size_t length) {
    if (length) buffer_append(to, bytes, length);
}

static void pack_bytes(struct buffer *out, const struct buffer *bytes) {
    varint_append(out, bytes->length);
    add_bytes(out, bytes->data, bytes->length);
}

void slab_pack(const struct parquet_layout *layout, const struct parquet_shredded *slab, struct buffer *out) {
    varint_append(out, slab->rows);
    for (const struct leaf_data *leaf = slab->leaves; leaf < slab->leaves + layout->leaf_count; leaf++) {
        varint_append(out, leaf->value_count);
        pack_bytes(out, &leaf->definitions);
        pack_bytes(out, &leaf->repetitions);
        pack_bytes(out, &leaf->values);
    }
}

static const char *unpack_bytes(const char *at, struct buffer *to) {
    uint64_t length;
    at = varint_get(at, &length);
    add_bytes(to, at, length);
    return at + length;
}

int64_t slab_add_packed(const struct parquet_layout *layout, struct str packed, struct leaf_data *leaves) {
    int64_t rows = 0;
    for (const char *at = packed.data; at < packed.data + packed.length;) {
        uint64_t count;
        at = varint_get(at, &count);
        rows += (int64_t)count;
        for (struct leaf_data *leaf = leaves; leaf < leaves + layout->leaf_count; leaf++) {
            at = varint_get(at, &count);
            leaf->value_count += count;
            at = unpack_bytes(at, &leaf->definitions);
            at = unpack_bytes(at, &leaf->repetitions);
            at = unpack_bytes(at, &leaf->values);
        }
    }
    return rows;
}

int64_t slab_add(const struct parquet_layout *layout, const struct parquet_shredded *slab, struct leaf_data *leaves) {
    if (!slab->leaves) return slab_add_packed(layout, (struct str){slab->packed, slab->size}, leaves);
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const struct leaf_data *from = &slab->leaves[i];
        add_bytes(&leaves[i].definitions, from->definitions.data, from->definitions.length);
        add_bytes(&leaves[i].repetitions, from->repetitions.data, from->repetitions.length);
        add_bytes(&leaves[i].values, from->values.data, from->values.length);
        leaves[i].value_count += from->value_count;
    }
    return slab->rows;
}
