#include "connectors/common/lake/net_changes.h"

#include "connectors/common/lake/lengths.h"
#include "core/data/row_codec.h"
#include "core/os/mutex.h"

/* Encoded rows. A table may have several with one key. */
struct images {
    struct str *rows;
    size_t count;
};

struct key_images {
    struct images old, new;
};

static bool take_away(struct images *images, struct str row) {
    for (size_t i = 0; i < images->count; i++) {
        if (!str_equal(images->rows[i], row)) continue;
        images->rows[i] = images->rows[--images->count];
        return true;
    }
    return false;
}

void net_changes_add(struct net_changes *net, const struct lake_schema *schema, const struct batch *batch,
                     struct selection rows, const struct str *keys, bool are_old, struct arena *arena) {
    /* A new row must equal what is read back of it. */
    struct batch *padded = batch_narrow(arena, batch, rows);
    padded->columns = arena_copy(arena, batch->columns, schema->type->field_count * sizeof(struct column *));
    lake_spell_all_chars(schema, padded, CHAR_PADDED, arena);
    const struct str *encoded =
        rows_encode(arena, padded->columns, schema->type->field_count, rows, batch->size, CODEC_EXACT);
    HOLD_MUTEX(&net->lock);
    if (!net->keys.arena) net->keys.arena = arena_new();
    struct arena *lasting = net->keys.arena;
    FOR_EACH_ROW (row, rows) {
        size_t known = net->keys.count, number = name_index_add(&net->keys, keys[row]);
        if (number == known) ARENA_PUSH(lasting, net->images, known, (struct key_images){0});
        struct key_images *key = &net->images[number];
        if (are_old && take_away(&key->new, encoded[row])) continue;
        struct images *images = are_old ? &key->old : &key->new;
        ARENA_PUSH(lasting, images->rows, images->count,
                   (struct str){arena_copy(lasting, encoded[row].data, encoded[row].length), encoded[row].length});
    }
}

/* The first `updates` of them have a counterpart. */
static bool write_images(struct images images, size_t updates, const char *as_update, const char *alone,
                         struct edit_writers writers, struct arena *arena, struct error *err) {
    const struct type *type = writers.edit->feed_layout->schema->type;
    for (size_t i = 0; i < images.count; i++, arena_reset(arena)) {
        struct batch *row = batch_new(arena, type, 1);
        for (size_t j = 0; j < type->field_count; j++) row->columns[j] = column_new(arena, type->fields[j].type, 1);
        row_decode(arena, images.rows[i].data, row->columns, type->field_count, 0);
        if (!edit_writers_add_changes(writers, row, row->selection, i < updates ? as_update : alone, arena, err))
            return false;
    }
    return true;
}

bool net_changes_write(const struct net_changes *net, struct edit_writers writers, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < net->keys.count; i++) {
        struct key_images key = net->images[i];
        size_t updates = MIN(key.old.count, key.new.count);
        if (!write_images(key.old, updates, "update_preimage", "delete", writers, arena, err) ||
            !write_images(key.new, updates, "update_postimage", "insert", writers, arena, err))
            return false;
    }
    return true;
}

void net_changes_clear(struct net_changes *net) {
    arena_free(net->keys.arena);
    net->keys = (struct name_index){0};
    net->images = NULL;
}
