#include "connectors/delta/peek.h"

struct delta_peek delta_peek_open(const struct storage_place *place) {
    struct error unread; /* A run reports it. */
    struct storage *storage = place->capabilities & STORE_REMOTE ? NULL : storage_open(place, NULL, &unread);
    return (struct delta_peek){storage, storage ? delta_snapshot_load(storage, DELTA_LATEST, &unread) : NULL};
}

void delta_peek_close(struct delta_peek *peek) {
    delta_snapshot_free(peek->snapshot);
    if (peek->storage) storage_close(peek->storage);
}
