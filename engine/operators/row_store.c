#include "engine/operators/row_store.h"

void row_store_append(struct row_store *store, struct column *const *columns, size_t column_count,
                      struct selection rows) {
    if (!store->arena) {
        store->arena = arena_new();
        store->columns = ARENA_ARRAY(store->arena, struct column *, column_count);
    }
    for (size_t i = 0; i < column_count; i++) {
        if (!columns[i]) continue;
        if (!store->columns[i]) store->columns[i] = column_new(store->arena, columns[i]->type, 0);
        column_grow(store->arena, store->columns[i], store->count + rows.count);
        uint32_t place = store->count;
        FOR_EACH_ROW (row, rows) column_keep_value(store->arena, store->columns[i], place++, columns[i], row);
    }
    store->count += rows.count;
    store->bytes = arena_used(store->arena);
}

void row_store_clear(struct row_store *store) {
    arena_free(store->arena);
    store->arena = NULL;
    store->columns = NULL;
    store->count = 0;
    store->bytes = 0;
}

bool row_store_fits(const struct row_store *store, int64_t limit) {
    return store->bytes <= (size_t)limit && store->count < INT32_MAX / 2;
}
