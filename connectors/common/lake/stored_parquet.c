#include "connectors/common/lake/stored_parquet.h"

#include "core/base/memory.h"

static bool read_bytes(void *file, void *out, size_t length, int64_t offset, struct error *err) {
    return storage_read_at(file, out, length, offset, err);
}

bool stored_parquet_fetch(struct stored_parquet *parquet, struct storage *storage, const char *name, int64_t size,
                          struct error *err) {
    *parquet = (struct stored_parquet){storage_path(storage, name), size, storage_file_open(storage, name, size, err),
                                       .spill_beside = storage_room(storage).beside};
    return parquet->file != NULL;
}

struct parquet_input stored_parquet_input(const struct stored_parquet *parquet) {
    return (struct parquet_input){read_bytes,
                                  parquet->file,
                                  parquet->size,
                                  parquet->path,
                                  parquet->zone,
                                  parquet->spill_beside,
                                  parquet->keeps_statistics};
}

bool stored_parquet_start(struct stored_parquet *parquet, struct error *err) {
    parquet->reader = parquet_open(stored_parquet_input(parquet), err);
    return parquet->reader || stored_parquet_blame(parquet, err);
}

void stored_parquet_close(struct stored_parquet *parquet) {
    parquet_close(parquet->reader);
    storage_file_close(parquet->file);
    mem_free(parquet->path);
    *parquet = (struct stored_parquet){0};
}

bool stored_parquet_blame(const struct stored_parquet *parquet, struct error *err) {
    if (err->kind != ERR_DATA || strstr(err->message, parquet->path)) return false;
    /* The reader's advice is about the options of a `files` source. */
    char *advice = strstr(err->message, "; ");
    if (advice && strchr(advice, '`')) *advice = '\0';
    return error_prefix(err, "cannot read %s", parquet->path);
}
